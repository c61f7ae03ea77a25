// `mode: report` and `off` stop every write to a cluster. A rollout in progress is still observed, with its state in the history.
import { DAY_MS } from '../../util/time.ts';
import { formatKubectl } from '../autoscaler/fixes/syntax.ts';
import type { Finding } from '../model/outcome.ts';
import type { Mode } from '../model/settings.ts';
import { ROLLBACK_WINDOW_MS } from '../rollout/evidence.ts';
import { findLastRollout, isActive, type RolloutState, wasRolledBack } from '../rollout/state.ts';
import type { Observation } from './observation.ts';
import type { ReconcileHistory } from './request.ts';

export const formatPause = (mode: Mode): string => `\`mode: ${mode}\` pauses every write to this cluster`;

/** Whether a cluster in `mode: off` is still read. A day of errors ends that, because its access may have been removed. */
export const isObservedWhileOff = (history: ReconcileHistory, nowMs: number): boolean =>
  (history.activeRollout ?? (history.pausedRollout && history.lastFailure)) !== undefined &&
  nowMs - (history.failingSince ?? nowMs) < DAY_MS;

/** The state to observe during a pause, given the `annotated` one and the `recorded` one. */
export function selectPausedRollout(annotated?: RolloutState, recorded?: RolloutState): RolloutState | undefined {
  const rollout = findLastRollout(recorded, annotated && [annotated]);
  return rollout && (rollout === recorded || isActive(rollout)) ? rollout : undefined;
}

/** For an unhealthy autoscaler whose image the service would have rolled back. */
export function checkPausedRollback({ autoscaler, rollout, settings, isPassive, nowMs }: Observation): Finding[] {
  if (settings.mode === 'apply' || isPassive || rollout?.image !== autoscaler.image || wasRolledBack(rollout))
    return [];
  const isRecent = isActive(rollout) || rollout.phase === 'failed' || nowMs - rollout.startedAt < ROLLBACK_WINDOW_MS;
  if (!isRecent || rollout.isAdopted) return [];
  const { kubeContext, namespace, name, container } = autoscaler;
  const target = ['--namespace', namespace, `deployment/${name}`, `${container}=${rollout.previousImage}`];
  return [
    {
      code: 'rollback-paused',
      severity: 'error',
      message: `${formatPause(settings.mode)}, so the previous image is not restored. This command restores it:`,
      fix: formatKubectl(kubeContext, 'set', 'image', ...target),
    },
  ];
}
