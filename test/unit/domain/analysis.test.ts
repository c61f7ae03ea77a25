import { expect, test } from 'vitest';
import { evaluateRollout } from '../../../src/domain/rollout/analysis.ts';
import { getAnalysisTimeouts } from '../../../src/domain/rollout/deadline.ts';
import {
  buildAnalysis,
  buildAutoscaler,
  buildInitializingStatus,
  buildLease,
  buildPod,
  buildRollout,
  buildStatus,
  getTimeAgo,
  LOGS,
  NOW,
  OLD_IMAGE,
} from '../../support/domain.ts';

const FIRST_PROBE = { observedAt: getTimeAgo(10), probedAt: getTimeAgo(11), runId: 'new/0' };
const OLD_POD = buildPod({ name: 'old', image: OLD_IMAGE, ageSeconds: 9999 });
const FAILED_LOOPS = { leaderLog: { text: LOGS.twoFailedLoops } };
const RESTARTED = { pods: [buildPod({ restartCount: 1, startedAt: NOW })] };

function evaluateScenario({ settings = {}, rollout, analysis, install, ...signals }) {
  const autoscaler = buildAutoscaler({ install });
  const result = evaluateRollout({
    autoscaler,
    version: '1.34.5',
    leaderLog: { text: LOGS.clean },
    pods: [buildPod()],
    lease: buildLease(),
    status: buildStatus(),
    nowMs: NOW,
    wasUnreachable: false,
    timeouts: getAnalysisTimeouts(autoscaler, settings),
    rollout: buildRollout({ analysis: buildAnalysis({ firstHealthyProbe: FIRST_PROBE, ...analysis }), ...rollout }),
    ...signals,
  });
  if (result.lacksLog) return `${result.kind} without the log`;
  if (result.analysis?.hasShownFailure) return `${result.kind} with a failure`;
  if (result.kind !== 'failed') return result.kind;
  return `${result.failure.reason} of the ${result.failure.causedByImage ? 'image' : 'cluster'}`;
}

/** The container started `ageSeconds` ago, took the lease 20 s later, and has completed no loop. */
const buildInitializingScenario = (ageSeconds, podLog, overrides) => ({
  rollout: { ageSeconds },
  pods: [buildPod({ ageSeconds })],
  lease: buildLease({ ageSeconds: ageSeconds - 20 }),
  status: buildInitializingStatus(ageSeconds - 20),
  podLog,
  ...overrides,
});

const buildPendingScenario = (ageSeconds, reason, overrides) => ({
  rollout: { ageSeconds },
  pods: [OLD_POD, buildPod({ ageSeconds, phase: 'pending', failure: { reason, message: 'Not started.' } })],
  lease: buildLease({ holder: 'old' }),
  ...overrides,
});

const buildNodeGroupScenario = (previousCount, count) => ({
  rollout: { previous: { wasHealthy: true, nodeGroupCount: previousCount } },
  status: buildStatus({ nodeGroups: Array.from({ length: count }, String) }),
});

test.for([
  ['a second loop by the same container run', {}, 'passed'],
  ['a first loop', { analysis: { firstHealthyProbe: undefined } }, 'advanced'],
  [
    'no second loop a minute after a slow start',
    {
      rollout: {
        ageSeconds: 420,
        analysis: buildAnalysis({
          firstHealthyProbe: { observedAt: getTimeAgo(60), probedAt: getTimeAgo(61), runId: 'new/0' },
        }),
      },
      pods: [buildPod({ ageSeconds: 420 })],
      lease: buildLease({ ageSeconds: 400 }),
      status: buildStatus({ ageSeconds: 61 }),
    },
    'pending',
  ],
  ['no second loop yet', { status: buildStatus({ ageSeconds: 11 }) }, 'pending'],
  [
    'a loop by a replacement pod',
    { pods: [buildPod({ name: 'other' })], lease: buildLease({ holder: 'other' }) },
    'advanced',
  ],
  ['a loop after a restart', { pods: [buildPod({ restartCount: 1 })] }, 'advanced'],
  ['a loop from before the lease was acquired', { lease: buildLease({ ageSeconds: 0 }) }, 'pending'],
  ['a loop from before the last restart', { pods: [buildPod({ startedAt: NOW })] }, 'pending'],
  ['a lease that another pod holds', { lease: buildLease({ holder: 'other' }), podLog: '' }, 'pending'],
  ['a lease that is no longer renewed', { lease: buildLease({ renewedAt: getTimeAgo(61) }), podLog: '' }, 'pending'],
  ['a previous pod that is still ready', { pods: [buildPod(), OLD_POD] }, 'pending'],
  [
    'a spare replica that stays pending',
    { pods: [buildPod(), buildPod({ name: 'spare', phase: 'pending' })] },
    'passed',
  ],
  ['two restarts', { pods: [buildPod({ restartCount: 2 })] }, 'crash-loop of the image'],
  ['two restarts during an outage', { pods: [buildPod({ restartCount: 2 })], wasUnreachable: true }, 'advanced'],
  [
    'a fourth outage',
    { pods: [buildPod({ restartCount: 2 })], wasUnreachable: true, analysis: { extensionCount: 3 } },
    'crash-loop of the image',
  ],
  [
    'CrashLoopBackOff',
    { pods: [buildPod({ phase: 'unready', failure: { reason: 'crash-loop', message: '' } })] },
    'crash-loop of the image',
  ],
  ['1 of 20 node groups', buildNodeGroupScenario(20, 1), 'no-node-groups of the image'],
  ['9 of 19 node groups', buildNodeGroupScenario(19, 9), 'no-node-groups of the image'],
  ['10 of 20 node groups', buildNodeGroupScenario(20, 10), 'passed'],
  ['no node group, as before', buildNodeGroupScenario(0, 0), 'passed'],

  ['a second loop, before the log is read', { leaderLog: undefined }, 'leaderLogRequired'],
  ['an unreadable log', { leaderLog: { error: 'Forbidden' } }, 'passed without the log'],
  ['an error in two loops', FAILED_LOOPS, 'loop-failing of the image'],
  ['an error in two loops, if that is ignored', { ...FAILED_LOOPS, ignoresLoopErrors: true }, 'passed'],
  [
    'an error that the previous image had too',
    { ...FAILED_LOOPS, rollout: { previous: { wasHealthy: true, nodeGroupCount: 2, wasLoopFailing: true } } },
    'passed',
  ],
  ['an error in one loop', { leaderLog: { text: LOGS.oneFailedLoop } }, 'pending'],
  ['an error that a later loop lacks', { leaderLog: { text: LOGS.recoveredLoops } }, 'passed'],
  [
    'a restart with the container as it was patched',
    { ...RESTARTED, rollout: { containerHash: buildAutoscaler().containerHash } },
    'advanced with a failure',
  ],
  ['a restart after a change of the container', { ...RESTARTED, rollout: { containerHash: 'other' } }, 'pending'],

  ['a leader that has initialized for 29 s', buildInitializingScenario(49), 'pending'],
  ['a leader that has initialized for 30 s', buildInitializingScenario(50), 'logRequired'],
  ['a denied list call', buildInitializingScenario(50, LOGS.deniedList), 'not-looping of the image'],
  ['an API that is not served', buildInitializingScenario(50, LOGS.unservedApi), 'not-looping of the image'],
  [
    'a denied list call and no status',
    buildInitializingScenario(50, LOGS.deniedList, { status: undefined }),
    'not-looping of the image',
  ],
  ['a denied watch call after 299 s', buildInitializingScenario(299, LOGS.deniedWatch), 'pending'],
  ['a denied watch call after 300 s', buildInitializingScenario(300, LOGS.deniedWatch), 'not-looping of the image'],
  ['a clean log after 599 s', buildInitializingScenario(599, LOGS.clean), 'pending'],
  ['a clean log after 600 s', buildInitializingScenario(600, LOGS.clean), 'not-looping of the image'],
  [
    'an explicit timeout',
    buildInitializingScenario(120, LOGS.clean, { settings: { rolloutTimeoutSeconds: 120 } }),
    'not-looping of the image',
  ],
  [
    'a slow scan interval',
    buildInitializingScenario(600, LOGS.clean, { install: { flags: ['--scan-interval=1m'] } }),
    'pending',
  ],
  [
    'a container that started 9 minutes after the patch',
    buildInitializingScenario(60, LOGS.clean, { rollout: { ageSeconds: 600 } }),
    'pending',
  ],
  [
    'replacement pods for 40 minutes',
    buildInitializingScenario(60, LOGS.clean, { rollout: { ageSeconds: 2400 } }),
    'not-looping of the image',
  ],

  ['a pull error for 599 s', buildPendingScenario(599, 'image-pull'), 'pending'],
  ['a pull error for 600 s', buildPendingScenario(600, 'image-pull'), 'image-pull of the cluster'],
  [
    'a pull error for 60 s with no previous pod',
    { ...buildPendingScenario(60, 'image-pull'), pods: buildPendingScenario(60, 'image-pull').pods.slice(1) },
    'image-pull of the cluster',
  ],
  ['no node for 599 s', buildPendingScenario(599, 'unschedulable'), 'pending'],
  ['no node for 600 s', buildPendingScenario(600, 'unschedulable'), 'unschedulable of the cluster'],
])('%s', ([, overrides, expected]) => {
  expect(evaluateScenario(overrides)).toBe(expected);
});
