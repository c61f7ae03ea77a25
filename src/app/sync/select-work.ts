// Which of the planned clusters `sync` works on.
import { parseImage } from '../../domain/model/image.ts';
import { buildOutcome, createFailedCondition } from '../../domain/model/outcome.ts';
import type { ReconcileRequest } from '../../domain/reconcile/request.ts';
import type { ReconcileResult } from '../../domain/reconcile/result.ts';
import { getRequestedImage, isActive, isInProgress } from '../../domain/rollout/state.ts';
import { catchExternalError, ExternalError } from '../../util/errors.ts';
import type { Canary } from '../reconcile/ports.ts';

/** A request, and the result of its dry run. */
export interface ClusterPlan {
  request: ReconcileRequest;
  result: ReconcileResult;
}

/** True for a cluster with an image to patch or to roll back, a rollout to verify, a pull request to write, or a control plane to wait for. */
export function hasWork({ result }: ClusterPlan): boolean {
  const { mode, pendingUpdate, waitingFor, rollout, activeRollout, proposalRecord } = result;
  if (proposalRecord?.result.needsWrite || result.hasPendingRollback) return true;
  const isUnverified = activeRollout !== undefined && rollout !== undefined && isInProgress(rollout);
  return mode !== 'report' && (pendingUpdate !== undefined || waitingFor !== undefined || isUnverified);
}

/** The clusters whose last rollout is of a tag that other clusters are about to get, oldest first. */
export function listRelatedRollouts(plans: ClusterPlan[]): ClusterPlan[] {
  const pendingTags = new Set(plans.flatMap(({ result }) => result.pendingUpdate?.tag ?? []));
  return plans
    .filter(({ result: { rollout, activeRollout, mode } }) => {
      if (!rollout || !pendingTags.has(parseImage(getRequestedImage(rollout)).tag ?? '')) return false;
      // An active rollout takes a slot, which only a job that completes it would release.
      return !isActive(rollout) || (activeRollout !== undefined && mode === 'apply');
    })
    .toSorted((a, b) => (a.result.rollout?.updatedAt ?? 0) - (b.result.rollout?.updatedAt ?? 0));
}

/** Counts the selected clusters' earlier rollouts toward the canary, and withdraws each update that it quarantines. */
export async function applyQuarantines(canary: Canary, plans: ClusterPlan[]): Promise<ClusterPlan[]> {
  const adoptionError = await catchExternalError(async () => {
    for (const { result } of listRelatedRollouts(plans)) {
      if (result.rollout)
        await canary.adoptRollout(result.outcome.cluster, result.rollout, { holdsSlot: true, canLiftQuarantine: true });
    }
  });

  async function applyQuarantine(plan: ClusterPlan): Promise<ClusterPlan> {
    const { outcome, pendingUpdate } = plan.result;
    if (!pendingUpdate) return plan;
    const blocker = adoptionError || (await catchExternalError(() => canary.findBlocker(pendingUpdate)));
    if (!(blocker instanceof ExternalError) && blocker?.kind !== 'quarantined') return plan;
    const condition = blocker instanceof ExternalError ? createFailedCondition(blocker) : blocker.condition;
    return {
      ...plan,
      result: {
        ...plan.result,
        pendingUpdate: undefined,
        outcome: buildOutcome(outcome, { ...outcome, ...condition }),
      },
    };
  }
  return Promise.all(plans.map(applyQuarantine));
}
