import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterId } from '../../domain/model/cluster.ts';
import { createCondition, type Outcome } from '../../domain/model/outcome.ts';
import type { ReconcileHistory } from '../../domain/reconcile/request.ts';
import { CLI_REQUEUE_POLICY, getRequeueDelayMs } from '../../domain/reconcile/requeue-policy.ts';
import { advanceHistory } from '../../domain/reconcile/result.ts';
import type { Ports } from '../reconcile/ports.ts';
import { reconcileCluster } from '../reconcile/reconcile.ts';

/** Waits until the cluster's image is verified or has failed. `onWait` receives each outcome before that. */
export async function verifyCluster(
  ports: Ports,
  cluster: ClusterId,
  onWait: (outcome: Outcome) => void,
): Promise<Outcome> {
  const request = { cluster, trigger: 'manual' as const, requestedAt: ports.getNowMs(), verifiesOnly: true };
  let history: ReconcileHistory = {};
  for (let attemptCount = 1; ; attemptCount++) {
    // Without an active rollout, an error ends the job as it does before a patch: nothing is left to roll back.
    const result = { ...(await reconcileCluster(ports, { ...request, history })), activeRollout: undefined };
    const nowMs = ports.getNowMs();
    history = advanceHistory(history, result, nowMs);
    const delayMs = getRequeueDelayMs(result, { ...request, attemptCount, history, nowMs }, CLI_REQUEUE_POLICY);
    const outcome = { ...result.outcome, previousImage: undefined };
    if (delayMs === undefined) {
      const timeout = createCondition('unhealthy', 'not-looping', `The verification timed out. ${outcome.message}`);
      return outcome.status === 'waiting' ? { ...outcome, ...timeout } : outcome;
    }
    onWait(outcome);
    await sleep(delayMs);
  }
}
