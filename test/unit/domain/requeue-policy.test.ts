import { expect, test } from 'vitest';
import { getRequeueDelayMs, WORKER_REQUEUE_POLICY } from '../../../src/domain/reconcile/requeue-policy.ts';
import { getTimeAgo, NOW } from '../../support/domain.ts';

const HOUR_SECONDS = 3600;
const [OUTAGE, DENIAL, DELETION] = [
  { reason: 'unreachable', retryable: true },
  { reason: 'access-denied', retryable: false },
  { reason: 'cluster-not-found', retryable: false },
];
const buildActiveRollout = (ageSeconds) => ({ activeRollout: { patchedAt: getTimeAgo(ageSeconds) } });

test.for([
  ['a final outcome', {}, {}, undefined],
  ['a verification', { waitingFor: 'verification' }, {}, 5],
  ['an upgrade', { waitingFor: 'control-plane' }, {}, 10],
  ['a canary', { waitingFor: 'canary' }, {}, 30],
  ['a canary, after two hours', { waitingFor: 'canary' }, { ageSeconds: 2 * HOUR_SECONDS }, undefined],
  [
    'a verification that began after two hours',
    { waitingFor: 'verification', ...buildActiveRollout(60) },
    { ageSeconds: 2 * HOUR_SECONDS },
    5,
  ],
  [
    'a verification that has taken two hours',
    { waitingFor: 'verification', ...buildActiveRollout(2 * HOUR_SECONDS) },
    { ageSeconds: 2 * HOUR_SECONDS },
    undefined,
  ],
  [
    'a bake of over two hours',
    { waitingFor: 'bake', ...buildActiveRollout(3 * HOUR_SECONDS) },
    { ageSeconds: 3 * HOUR_SECONDS },
    30,
  ],
  [
    'a verification near the receive limit',
    { waitingFor: 'verification', ...buildActiveRollout(60) },
    { attemptCount: 800 },
    30,
  ],
  ['the receive limit', { waitingFor: 'bake' }, { attemptCount: 950 }, undefined],

  ['an outage after a patch', { error: OUTAGE, ...buildActiveRollout(1) }, {}, 5],
  ['an outage of 30 s after a patch', { error: OUTAGE, ...buildActiveRollout(31) }, { failingSeconds: 30 }, 15],
  [
    'an outage of an hour after a patch',
    { error: OUTAGE, ...buildActiveRollout(HOUR_SECONDS) },
    { failingSeconds: HOUR_SECONDS, attemptCount: 130 },
    30,
  ],
  [
    'an outage of two hours after a patch',
    { error: OUTAGE, ...buildActiveRollout(2 * HOUR_SECONDS) },
    { failingSeconds: 2 * HOUR_SECONDS, attemptCount: 250 },
    undefined,
  ],
  ['a denial after a patch', { error: DENIAL, ...buildActiveRollout(1) }, {}, 5],
  ['a deleted cluster after a patch', { error: DELETION, ...buildActiveRollout(1) }, {}, undefined],
  ['a denial', { error: DENIAL }, {}, undefined],
  ['an outage', { error: OUTAGE }, { attemptCount: 2 }, 10],
  ['an outage, at the third attempt', { error: OUTAGE }, { attemptCount: 3 }, undefined],
  ['an outage that preceded the job', { error: OUTAGE }, { failingSeconds: HOUR_SECONDS }, undefined],
  [
    'an outage during a wait',
    { error: OUTAGE },
    { waitingFor: 'control-plane', attemptCount: 50, failingSeconds: 899 },
    10,
  ],
  [
    'an outage of 15 minutes during a wait',
    { error: OUTAGE },
    { waitingFor: 'control-plane', attemptCount: 50, failingSeconds: 900 },
    undefined,
  ],
])('after %s', ([, result, { ageSeconds = 0, attemptCount = 1, failingSeconds = 0, waitingFor }, expectedSeconds]) => {
  const history = { waitingFor, failingSince: getTimeAgo(failingSeconds) };
  const job = { requestedAt: getTimeAgo(ageSeconds), attemptCount, history, nowMs: NOW };
  expect(getRequeueDelayMs(result, job, WORKER_REQUEUE_POLICY)).toBe(expectedSeconds && expectedSeconds * 1000);
});
