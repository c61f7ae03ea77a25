import { expect, test } from 'vitest';
import { shouldNotify, updateClusterRecord } from '../../../src/domain/notifications/cluster-record.ts';

const UPDATED = { status: 'updated', kubernetesVersion: '1.34', image: 'ca:v1.34.5', desiredImage: 'ca:v1.34.5' };
const ROLLED_BACK = { ...UPDATED, status: 'rolled-back', reason: 'crash-loop', image: 'ca:v1.33.4' };
const CUSTOM = { status: 'blocked', reason: 'custom-image', kubernetesVersion: '1.33', image: 'ca:own' };
const QUARANTINED = { status: 'blocked', reason: 'quarantined' };

test.for([
  ['the same outcome', UPDATED, {}, false],
  ['a wait', UPDATED, { status: 'waiting', image: 'ca:v1.35.2' }, false],
  ['the steady state after an update', UPDATED, { status: 'in-sync' }, false],
  [
    'the steady state after a fallback',
    UPDATED,
    { status: 'drifted', reason: 'no-image', desiredImage: undefined },
    false,
  ],
  [
    'a missing image after an upgrade',
    UPDATED,
    { status: 'drifted', reason: 'no-image', kubernetesVersion: '1.35' },
    true,
  ],
  ['another image', UPDATED, { image: 'ca:v1.34.6' }, true],
  ['another status', UPDATED, { status: 'unhealthy', reason: 'crash-loop' }, true],
  ['another reason', ROLLED_BACK, { reason: 'not-looping' }, true],
  ['the steady state after a rollback', ROLLED_BACK, QUARANTINED, false],
  ['the wait for a retry after a rollback', ROLLED_BACK, { status: 'blocked', reason: 'retry-later' }, false],
  [
    'a quarantine of the same release with a digest',
    ROLLED_BACK,
    { ...QUARANTINED, desiredImage: 'ca:v1.34.5@sha256:1' },
    false,
  ],
  ['a quarantine of another release', ROLLED_BACK, { ...QUARANTINED, desiredImage: 'ca:v1.34.6' }, true],
  ['a rollback of another release', ROLLED_BACK, { desiredImage: 'ca:v1.34.6' }, true],
  ['a second rollback of the same release', { ...ROLLED_BACK, completedAt: 1 }, { completedAt: 2 }, true],
  ['an upgrade under a custom image', CUSTOM, { kubernetesVersion: '1.34' }, true],
  [
    'a field that the last notification lacks',
    { ...ROLLED_BACK, desiredImage: undefined },
    { desiredImage: 'ca:v1.34.5' },
    false,
  ],
])('%s', ([, last, changes, expected]) => {
  expect(shouldNotify({ ...last, ...changes }, last)).toBe(expected);
});

const OUTCOMES = {
  unhealthy: { status: 'unhealthy', reason: 'crash-loop' },
  'in-sync': { status: 'in-sync' },
  blocked: QUARANTINED,
  waiting: { status: 'waiting', reason: 'verifying' },
  failed: { status: 'failed', reason: 'api-error' },
  skipped: { status: 'skipped', reason: 'off' },
};

test.for([
  ['unhealthy unhealthy in-sync in-sync', ['unhealthy', 'in-sync, a recovery']],
  ['unhealthy waiting unhealthy waiting in-sync', ['unhealthy', 'in-sync, a recovery']],
  ['blocked unhealthy blocked', ['blocked', 'unhealthy', 'blocked, a recovery']],
  ['unhealthy failed', ['unhealthy', 'failed']],
  ['unhealthy skipped', ['unhealthy', 'skipped']],
  ['blocked in-sync', ['blocked', 'in-sync']],
])('the outcomes "%s" notify operators of %j', ([statuses, expected]) => {
  const update = { history: {}, nowMs: 0, sweepIntervalMs: 0, channels: [{ id: 'topic', isForOperators: true }] };
  const { outbox } = statuses
    .split(' ')
    .reduce(
      (record, status) => updateClusterRecord(record, { ...update, outcome: { ...UPDATED, ...OUTCOMES[status] } }),
      undefined,
    );
  expect(outbox.map(({ outcome, isRecovery }) => `${outcome.status}${isRecovery ? ', a recovery' : ''}`)).toEqual(
    expected,
  );
});
