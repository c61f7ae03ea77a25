import type { ExternalErrorReason } from '../../util/errors.ts';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import type { Outcome } from '../model/outcome.ts';
import type { Mode } from '../model/settings.ts';
import type { RolloutState } from '../rollout/state.ts';
import type { FinishAction } from './action.ts';
import type { ActiveRollout, Baseline, ReconcileHistory } from './request.ts';

export interface ReconcileResult extends Omit<FinishAction, 'kind' | 'condition' | 'proposal'> {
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
}

/** The history to pass to the reconciliation that follows `result`. */
export function advanceHistory(history: ReconcileHistory, result: ReconcileResult, nowMs: number): ReconcileHistory {
  const { error, activeRollout, autoscaler, hasSearched, waitingFor, health } = result;
  const deploymentRef = autoscaler && { namespace: autoscaler.namespace, name: autoscaler.name };
  const { baseline, rollout, proposalRecord = history.proposalRecord } = result;
  const next = {
    ...history,
    ...(autoscaler && { baseline, passiveRollout: baseline && rollout }),
    activeRollout,
    proposalRecord,
    searchedAt: hasSearched ? nowMs : history.searchedAt,
  };
  if (error) {
    return {
      ...next,
      deploymentRef: deploymentRef ?? history.deploymentRef,
      failingSince: history.failingSince ?? nowMs,
      lastUnreachableAt: error.retryable || activeRollout ? nowMs : history.lastUnreachableAt,
    };
  }
  // A degraded autoscaler keeps the time, so that it stays degraded through its next start.
  const progressingSince = {
    healthy: undefined,
    progressing: history.progressingSince ?? nowMs,
    degraded: history.progressingSince,
  }[health?.kind ?? 'healthy'];
  const { windowOpensAt, status } = result.outcome;
  const isStillDeferred = status === 'waiting' && !activeRollout;
  return {
    ...next,
    deploymentRef,
    waitingFor,
    failingSince: undefined,
    progressingSince,
    ...(!isStillDeferred && { deferredTrigger: undefined, deferredForcedTag: undefined, windowOpensAt: undefined }),
    ...(windowOpensAt && { ...result.deferral, windowOpensAt: Date.parse(windowOpensAt) }),
  };
}
