// Reads as few signals as the autoscaler's health needs. For one that has been healthy for a while, that is the status alone.
import { getSignalRefs } from '../../domain/autoscaler/autoscaler.ts';
import { isAutoscalerActive } from '../../domain/autoscaler/health.ts';
import { hasCrashed, type HealthFailure, type Pod } from '../../domain/autoscaler/pod.ts';
import { findLeader } from '../../domain/autoscaler/signals.ts';
import { couldBeCrashing, getHealth, getHealthSignals, needsLeaderLog } from '../../domain/reconcile/health.ts';
import type { Observation } from '../../domain/reconcile/observation.ts';
import type { ObservedCluster } from './observe.ts';

/** Returns an observation for which `getHealth` is valid. The options add reads that nothing else suggests. */
export async function readHealth(
  cluster: ObservedCluster,
  { readsPods = false, readsLog = false } = {},
): Promise<Observation> {
  const { getObservation, getWorkload, getLease } = cluster;
  const { autoscaler } = getObservation();
  const writesStatus = getSignalRefs(autoscaler).status !== undefined;
  const firstSignal = await (writesStatus ? cluster.getStatus() : getLease());

  if (!autoscaler.rolloutComplete || !isAutoscalerActive(getHealthSignals(getObservation())))
    await Promise.all([
      getWorkload(),
      getLease(),
      writesStatus && !firstSignal ? cluster.getStatusAccess() : undefined,
    ]);
  if (readsLog || needsLeaderLog(getObservation())) await readLeaderLog(cluster);
  if (readsPods || couldBeCrashing(getObservation())) await getWorkload();

  const health = getHealth(getObservation());
  if (health.kind !== 'healthy')
    await readPodLog(cluster, health.pod, health.kind === 'degraded' ? health.failure : undefined);
  return getObservation();
}

/** Reads no log if no pod of the image leads. */
export async function readLeaderLog(cluster: ObservedCluster): Promise<void> {
  await Promise.all([cluster.getWorkload(), cluster.getLease()]);
  const leader = findLeader(getHealthSignals(cluster.getObservation()));
  if (leader) await cluster.getLeaderLog(leader.pod);
}

/** Reads the log that shows the cause of `failure`, unless the failure has its own. */
export async function readPodLog(cluster: ObservedCluster, pod?: Pod, failure?: HealthFailure): Promise<void> {
  if (pod && failure?.log === undefined) await cluster.getPodLog(pod, { previousRun: hasCrashed(pod, failure) });
}
