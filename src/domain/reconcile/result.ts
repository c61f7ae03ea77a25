import type { ExternalErrorReason } from '../../util/errors.ts';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import type { Outcome } from '../model/outcome.ts';
import { isPodStartFailure } from '../model/reasons.ts';
import type { Mode } from '../model/settings.ts';
import type { RolloutState } from '../rollout/state.ts';
import type { Conclusion } from './conclusion.ts';
import { type ActiveRollout, type Baseline, isLongWait, type ReconcileHistory } from './request.ts';

export interface ReconcileResult extends Omit<Conclusion, 'kind' | 'condition' | 'proposal' | 'registryFindings'> {
  outcome: Outcome;
  /** The external error that ended the reconciliation. */
  error?: { reason: ExternalErrorReason; retryable: boolean };
  activeRollout?: ActiveRollout;
  /** The Deployment and its state as last observed. */
  autoscaler?: Autoscaler;
  rollout?: RolloutState;
  /** Set if another party sets the image. `rollout` is then a passive one. */
  baseline?: Baseline;
  /** Including the effect of the cluster's tags. */
  mode?: Mode;
  /** Whether every namespace was searched for autoscalers. */
  hasSearched?: boolean;
  hasReadLog?: boolean;
  /** True if `rollout` is observed during a pause. */
  isPaused?: boolean;
  /** The image of a patch that is about to be sent. */
  pendingImage?: string;
}

/** The history to pass to the reconciliation that follows `result`. */
export function advanceHistory(history: ReconcileHistory, result: ReconcileResult, nowMs: number): ReconcileHistory {
  const { error, activeRollout, autoscaler, hasSearched, waitingFor, health } = result;
  const deploymentRef = autoscaler && { namespace: autoscaler.namespace, name: autoscaler.name };
  const { baseline, rollout, proposalRecord = history.proposalRecord } = result;
  const next = {
    ...history,
    ...(autoscaler && {
      baseline,
      passiveRollout: baseline && rollout,
      pausedRollout: result.isPaused ? rollout : undefined,
    }),
    activeRollout,
    proposalRecord,
    searchedAt: hasSearched ? nowMs : history.searchedAt,
    logReadAt: result.hasReadLog ? nowMs : history.logReadAt,
    lastPatchedImage: result.pendingImage ?? history.lastPatchedImage,
  };
  if (error) {
    return {
      ...next,
      deploymentRef: deploymentRef ?? history.deploymentRef,
      failingSince: history.failingSince ?? nowMs,
      lastUnreachableAt: error.retryable || activeRollout ? nowMs : history.lastUnreachableAt,
    };
  }
  // A degraded autoscaler keeps the time, so that it stays degraded through its next start, unless it had no pod.
  const progressingSince = {
    healthy: undefined,
    progressing: history.progressingSince ?? nowMs,
    degraded: isPodStartFailure(result.outcome.reason) ? undefined : history.progressingSince,
  }[health?.kind ?? 'healthy'];
  const { windowOpensAt } = result.outcome;
  const isStillDeferred = waitingFor !== undefined && !isLongWait(waitingFor) && !activeRollout;
  return {
    ...next,
    deploymentRef,
    waitingFor,
    failingSince: undefined,
    progressingSince,
    lastFailure: advanceLastFailure(history, result),
    canaryWaitSince: waitingFor === 'canary' ? (history.canaryWaitSince ?? nowMs) : undefined,
    ...(!isStillDeferred && { deferredTrigger: undefined, deferredForcedTag: undefined, windowOpensAt: undefined }),
    ...(windowOpensAt && { ...result.deferral, windowOpensAt: Date.parse(windowOpensAt) }),
  };
}

function advanceLastFailure(
  { lastFailure }: ReconcileHistory,
  { outcome: { status, reason, image }, health, pendingImage }: ReconcileResult,
): ReconcileHistory['lastFailure'] {
  if (status === 'unhealthy' && reason && image) return { reason, image };
  // A new rollout has its own verification.
  return pendingImage || health?.kind === 'healthy' || image !== lastFailure?.image ? undefined : lastFailure;
}

/** A paused rollout holds no canary slot, and neither does a bake that is left to the schedule. */
export const holdsCanarySlot = ({ mode, error, waitingFor }: ReconcileResult): boolean =>
  mode === 'apply' && (error !== undefined || (waitingFor !== undefined && !isLongWait(waitingFor)));
