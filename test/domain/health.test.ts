import { expect, test } from 'vitest';
import { evaluateHealth } from '../../src/domain/autoscaler/health.ts';
import {
  buildAutoscaler,
  buildInitializingStatus,
  buildLease,
  buildPod,
  buildStatus,
  getTimeAgo,
  LOGS,
  NOW,
} from '../support/domain.ts';

function evaluateScenario({ install, context, rolloutComplete = true, ...signals }) {
  const defaults = {
    pods: [buildPod({ ageSeconds: 3600 })],
    lease: buildLease({ ageSeconds: 3600 }),
    status: buildStatus(),
  };
  const health = evaluateHealth(
    { autoscaler: buildAutoscaler({ install, rolloutComplete }), nowMs: NOW, ...defaults, ...signals },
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

test.for([
  ['a recent loop', {}, 'healthy'],
  ['a loop 10 minutes ago', { status: buildStatus({ ageSeconds: 600 }) }, 'healthy'],
  ['a loop over 10 minutes ago', { status: buildStatus({ ageSeconds: 601 }) }, 'degraded, not-looping'],
  [
    'the same with a scan interval of an hour',
    { status: buildStatus({ ageSeconds: 601 }), install: { flags: ['--scan-interval=1h'] } },
    'healthy',
  ],
  ['no node group', { status: buildStatus({ nodeGroups: [] }) }, 'healthy, error no-node-groups'],
  ['an Unhealthy cluster', { status: buildStatus({ isClusterUnhealthy: true }) }, 'healthy, error cluster-unhealthy'],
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
  ['a run that has outlasted short ones', { pods: [buildPod({ restartCount: 5, lastRunMs: 2000 })] }, 'healthy'],
  ['a restart after a long run', { pods: [buildPod({ restartCount: 5, lastRunMs: 3_600_000 })] }, 'healthy'],
  ['a first restart', { pods: [buildPod({ restartCount: 1, lastRunMs: 120_000 })] }, 'healthy'],
])('%s', ([, overrides, expected]) => {
  expect(evaluateScenario(overrides)).toBe(expected);
});
