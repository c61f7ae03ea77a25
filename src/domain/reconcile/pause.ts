// `mode: report` and `off` stop every write to a cluster. A rollout in progress is still observed, with its state in the history.
import { DAY_MS } from '../../util/time.ts';
import type { Mode } from '../model/settings.ts';
import { findLastRollout, isActive, type RolloutState } from '../rollout/state.ts';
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
