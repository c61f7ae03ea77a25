// Runs the jobs of `sync` in one process, under the same canary and requeue policy as the service.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { ReconcileHistory } from '../../domain/reconcile/request.ts';
import { CLI_REQUEUE_POLICY, getRequeueDelayMs } from '../../domain/reconcile/requeue-policy.ts';
import { advanceHistory, type ReconcileResult } from '../../domain/reconcile/result.ts';
import { type CanaryRequest, getImageKey } from '../../domain/rollout/canary-admission.ts';
import type { RolloutState } from '../../domain/rollout/state.ts';
import { runBestEffort } from '../reconcile/best-effort.ts';
import { CLUSTER_CONCURRENCY } from '../reconcile/map-clusters.ts';
import type { Canary, Ports } from '../reconcile/ports.ts';
import { reconcileCluster } from '../reconcile/reconcile.ts';
import { type ClusterPlan, hasWork, listRelatedRollouts } from './select-work.ts';

export interface SyncObserver {
  /** Called before each image patch. */
  onPendingPatch: (result: ReconcileResult) => void;
  /** Called after each reconciliation. `isFinal` marks a cluster's last. */
  onResult: (result: ReconcileResult, isFinal: boolean) => void;
}

export interface SyncSummary {
  /** The ARN of a cluster that was left unverified or unhealthy. No update was started after it. */
  stoppedAfter?: string;
  skippedCount: number;
}

// The store is in memory, so polling it costs no call.
const SLOT_POLL_INTERVAL_MS = 100;

export async function syncClusters(
  ports: Ports & { canary: Canary },
  plans: ClusterPlan[],
  observer: SyncObserver,
): Promise<SyncSummary> {
  const { canary } = ports;
  const summary: SyncSummary = { skippedCount: 0 };
  // Separate, so that clusters that wait for a Git host do not delay a rollout.
  const [limitRollouts, limitOthers] = [pLimit(CLUSTER_CONCURRENCY), pLimit(CLUSTER_CONCURRENCY)];
  const jobs: Promise<void>[] = [];
  /** The clusters that may still patch. A bake is continued only for their sake. */
  const unpatched = new Set(plans.filter((plan) => hasWork(plan) && !plan.result.activeRollout));

  async function runJob(plan: ClusterPlan): Promise<void> {
    const {
      request,
      result: {
        pendingUpdate,
        outcome: { cluster: clusterArn },
      },
    } = plan;
    const context = { ports, cluster: request.cluster };
    const jobPorts = {
      ...ports,
      recordPendingPatch: async (result: ReconcileResult) => observer.onPendingPatch(result),
    };
    let history: ReconcileHistory = { activeRollout: plan.result.activeRollout };
    let lastRollout: RolloutState | undefined;
    let hasPatched = false;

    for (let attemptCount = 1; ; attemptCount++) {
      const limitConcurrency = pendingUpdate || history.activeRollout ? limitRollouts : limitOthers;
      const result = await limitConcurrency(() => reconcileCluster(jobPorts, { ...request, history }));
      const nowMs = ports.getNowMs();
      history = advanceHistory(history, result, nowMs);
      hasPatched ||= result.activeRollout !== undefined || result.outcome.previousImage !== undefined;
      const delayMs = getRequeueDelayMs(
        result,
        { requestedAt: request.requestedAt, attemptCount, history, nowMs },
        CLI_REQUEUE_POLICY,
      );
      if (hasPatched || delayMs === undefined) unpatched.delete(plan);
      const isBakeUnneeded =
        result.waitingFor === 'bake' && (unpatched.size === 0 || summary.stoppedAfter !== undefined);
      const isFinal = delayMs === undefined || isBakeUnneeded || (!hasPatched && summary.stoppedAfter !== undefined);
      if (isFinal && hasPatched && !isSafeToContinue(result)) summary.stoppedAfter ??= clusterArn;

      // The last known state keeps the slot through an outage.
      const rollout = (lastRollout = result.rollout ?? lastRollout);
      await runBestEffort(context, 'update the canary', async () => {
        if (rollout && hasPatched) await canary.reportRollout(clusterArn, rollout, { holdsSlot: !result.isPaused });
        if (pendingUpdate && !result.activeRollout) await canary.releaseSlot(pendingUpdate);
      });
      observer.onResult(result, isFinal);
      if (isFinal) return;
      await sleep(delayMs);
    }
  }

  async function waitForSlot(request: CanaryRequest): Promise<void> {
    while (!summary.stoppedAfter && (await canary.acquireSlot(request))?.kind === 'waiting')
      await sleep(SLOT_POLL_INTERVAL_MS);
  }

  /** Starts the updates to one image, each as soon as it gets a slot. */
  async function dispatchUpdates(updates: ClusterPlan[]): Promise<void> {
    for (const plan of updates) {
      const { pendingUpdate } = plan.result;
      if (pendingUpdate) await waitForSlot(pendingUpdate);
      if (summary.stoppedAfter) summary.skippedCount++;
      else jobs.push(runJob(plan));
    }
  }

  const bakes = listRelatedRollouts(plans).filter(({ result }) => result.activeRollout);
  const work = [...new Set([...plans.filter(hasWork), ...bakes])].toSorted((a, b) => getRank(a) - getRank(b));
  const byImage = Map.groupBy(work, ({ result: { pendingUpdate } }) => pendingUpdate && getImageKey(pendingUpdate));
  await Promise.all(byImage.values().map(dispatchUpdates));
  await Promise.all(jobs);
  return summary;
}

/** Preferred canaries go first, then the autoscalers that write a status. */
const getRank = ({ result: { pendingUpdate } }: ClusterPlan): number =>
  pendingUpdate?.isPreferredCanary ? 0 : 1 + Number(pendingUpdate?.expectsStatus === false);

/** False if the cluster may be left on an image that does not work, which the canary would not count. */
const isSafeToContinue = ({ outcome: { status } }: ReconcileResult): boolean =>
  status !== 'failed' && status !== 'waiting' && status !== 'unhealthy';
