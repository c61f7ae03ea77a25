import { expect, test } from 'vitest';
import { evaluateHealth } from '../../../src/domain/autoscaler/health.ts';
import {
  buildAutoscaler,
  buildInitializingStatus,
  buildLease,
  buildPod,
  buildStatus,
  getTimeAgo,
  LOGS,
  NOW,
} from '../../support/domain.ts';

function evaluateScenario({ install, context, rolloutComplete = true, ...signals }) {
  const defaults = {
    pods: [buildPod({ ageSeconds: 3600 })],
    lease: buildLease({ ageSeconds: 3600 }),
    status: buildStatus(),
  };
  const health = evaluateHealth(
    {
      autoscaler: buildAutoscaler({ install, rolloutComplete }),
      version: '1.34.5',
      nowMs: NOW,
      ...defaults,
      ...signals,
    },
    context,
  );
  return [
    health.kind,
    health.failure?.reason,
    ...(health.findings ?? []).map(({ severity, code }) => `${severity} ${code}`),
  ]
    .filter(Boolean)
    .join(', ');
}

const NO_STATUS_FLAG = { flags: ['--write-status-configmap=false'] };
const EXPIRED_LEASE = buildLease({ holder: 'deleted', ageSeconds: 9000, renewedAt: getTimeAgo(3600) });
const UNSCHEDULABLE = { phase: 'pending', failure: { reason: 'unschedulable', message: '' } };
const STARTING = { pods: [buildPod({ ageSeconds: 60 })], lease: buildLease(), status: buildInitializingStatus(40) };
const NO_NODE_GROUPS = { status: buildStatus({ nodeGroups: [] }) };
const UNHEALTHY_CLUSTER = { status: buildStatus({ isClusterUnhealthy: true }) };
const FAILED_LOOPS = { leaderLog: { text: LOGS.twoFailedLoops } };
const SKIPPED_GROUP = { leaderLog: { text: `${LOGS.skippedGroup}\n${LOGS.skippedGroup}` } };
const AFTER_LOOP_FAILURE = { context: { lastReason: 'loop-failing' } };

test.for([
  ['a recent loop', {}, 'healthy'],
  ['a loop 10 minutes ago', { status: buildStatus({ ageSeconds: 600 }) }, 'healthy'],
  ['a loop over 10 minutes ago', { status: buildStatus({ ageSeconds: 601 }) }, 'degraded, not-looping'],
  [
    'the same with a scan interval of an hour',
    { status: buildStatus({ ageSeconds: 601 }), install: { flags: ['--scan-interval=1h'] } },
    'healthy',
  ],
  ['no node group', NO_NODE_GROUPS, 'degraded, no-node-groups, error no-node-groups'],
  [
    'no node group, if that is ignored',
    { ...NO_NODE_GROUPS, context: { ignoredCodes: ['no-node-groups'] } },
    'healthy, error no-node-groups',
  ],
  ['an Unhealthy cluster', UNHEALTHY_CLUSTER, 'degraded, cluster-unhealthy, error cluster-unhealthy'],
  [
    'an Unhealthy cluster, if that is ignored',
    { ...UNHEALTHY_CLUSTER, context: { ignoredCodes: ['cluster-unhealthy'] } },
    'healthy, error cluster-unhealthy',
  ],
  [
    'a spare replica that is pending',
    { rolloutComplete: false, pods: [buildPod(), buildPod({ ageSeconds: 3600, ...UNSCHEDULABLE })] },
    'healthy',
  ],
  [
    'only a pod that has been pending for an hour',
    { pods: [buildPod({ ageSeconds: 3600, ...UNSCHEDULABLE })] },
    'degraded, unschedulable',
  ],
  ['only a pod that has been pending for a minute', { pods: [buildPod(UNSCHEDULABLE)] }, 'progressing'],
  ['no pod', { rolloutComplete: false, pods: [] }, 'degraded, no-pod'],

  ['a pod that never leads', { status: undefined, lease: EXPIRED_LEASE }, 'degraded, not-looping'],
  ['a pod that never leads, with no lease', { status: undefined, lease: undefined }, 'degraded, not-looping'],
  [
    'a pod that never leads, with the status disabled',
    { status: undefined, lease: EXPIRED_LEASE, install: NO_STATUS_FLAG },
    'degraded, not-looping',
  ],
  [
    'a standby during a handover',
    { status: undefined, lease: buildLease({ holder: 'deleted', renewedAt: getTimeAgo(10) }) },
    'progressing',
  ],
  ['a leader that never writes its status', { status: undefined }, 'degraded, not-looping'],
  [
    'a leader that may not write its status',
    { status: undefined, context: { canWriteStatus: false } },
    'healthy, warning no-status',
  ],
  ['a leader with the status disabled', { status: undefined, install: NO_STATUS_FLAG }, 'healthy'],
  [
    'a status in an unknown format',
    { status: buildStatus({ phase: 'unreadable', probedAt: undefined }) },
    'healthy, warning no-status',
  ],

  ['a start', STARTING, 'progressing'],
  ['a start with a denied list call', { ...STARTING, podLog: LOGS.deniedList }, 'degraded, not-looping'],
  ['starts for 14 minutes', { ...STARTING, context: { progressingSince: getTimeAgo(14 * 60) } }, 'progressing'],
  [
    'starts for 15 minutes',
    { ...STARTING, context: { progressingSince: getTimeAgo(15 * 60) } },
    'degraded, not-looping',
  ],

  [
    'a run between crashes after 2 minutes',
    { pods: [buildPod({ restartCount: 2, lastRunMs: 120_000 })] },
    'degraded, crash-loop',
  ],
  [
    'a run of 599 s after short ones',
    { pods: [buildPod({ ageSeconds: 599, restartCount: 5, lastRunMs: 2000 })] },
    'degraded, crash-loop',
  ],
  [
    'a run of 600 s after short ones',
    { pods: [buildPod({ ageSeconds: 600, restartCount: 5, lastRunMs: 2000 })] },
    'healthy',
  ],
  [
    'a replacement pod 599 s after a crash loop',
    { pods: [buildPod({ ageSeconds: 599 })], context: { lastReason: 'crash-loop' } },
    'degraded, crash-loop',
  ],
  [
    'a replacement pod 600 s after a crash loop',
    { pods: [buildPod({ ageSeconds: 600 })], context: { lastReason: 'crash-loop' } },
    'healthy',
  ],
  ['a restart after a long run', { pods: [buildPod({ restartCount: 5, lastRunMs: 3_600_000 })] }, 'healthy'],
  ['a first restart', { pods: [buildPod({ restartCount: 1, lastRunMs: 120_000 })] }, 'healthy'],

  ['an error in two loops', FAILED_LOOPS, 'degraded, loop-failing'],
  [
    'an error in two loops, if that is ignored',
    { ...FAILED_LOOPS, context: { ignoredCodes: ['loop-failing'] } },
    'healthy, error loop-failing',
  ],
  ['an error in one loop', { leaderLog: { text: LOGS.oneFailedLoop } }, 'healthy'],
  ['an error that a later loop lacks', { leaderLog: { text: LOGS.recoveredLoops } }, 'healthy'],
  ['a group without a template before 1.35', SKIPPED_GROUP, 'degraded, loop-failing'],
  ['a group without a template in 1.35', { ...SKIPPED_GROUP, version: '1.35.0' }, 'healthy'],
  [
    'a failed refresh, with a status that is over three loops old',
    { leaderLog: { text: LOGS.failedRefresh }, status: buildStatus({ ageSeconds: 31 }) },
    'degraded, loop-failing',
  ],
  ['a failed refresh, with a status that advances', { leaderLog: { text: LOGS.failedRefresh } }, 'healthy'],
  ['an unreadable log', { leaderLog: { error: 'Forbidden' } }, 'healthy'],
  [
    'an unreadable log after failing loops',
    { ...AFTER_LOOP_FAILURE, leaderLog: { error: 'Forbidden' } },
    'degraded, loop-failing',
  ],
  [
    'an error in one loop after failing loops',
    { ...AFTER_LOOP_FAILURE, leaderLog: { text: LOGS.oneFailedLoop } },
    'degraded, loop-failing',
  ],
  ['a clean log after failing loops', { ...AFTER_LOOP_FAILURE, leaderLog: { text: LOGS.clean } }, 'healthy'],
])('%s', ([, overrides, expected]) => {
  expect(evaluateScenario(overrides)).toBe(expected);
});
