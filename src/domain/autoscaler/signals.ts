// What a cluster shows of its autoscaler's activity. Health and rollout analysis share these predicates.
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import type { Version } from '../model/version.ts';
import { type Autoscaler, getScanIntervalMs, getSignalRefs } from './autoscaler.ts';
import { isReady, listImagePods, type Pod } from './pod.ts';
import type { AutoscalerStatus } from './status.ts';

export interface Lease {
  holder: string;
  acquiredAt: number;
  renewedAt: number;
}

/** The recent log of the container that leads, or why it could not be read. */
export type LeaderLog = { text: string } | { error: string };

export interface HealthSignals {
  autoscaler: Autoscaler;
  /** The release of the Deployment's image. */
  version: Version;
  pods: Pod[];
  lease?: Lease;
  status?: AutoscalerStatus;
  /** The log of the pod under suspicion. Undefined until it is loaded; empty if it cannot be read. */
  podLog?: string;
  /** Undefined until it is loaded. */
  leaderLog?: LeaderLog;
  /** By the API server's clock. */
  nowMs: number;
}

/** The default of `--max-inactivity`, after which the autoscaler fails its own liveness check. */
export const MAX_INACTIVITY_MS = 10 * MINUTE_MS;
// Four times the lease duration.
const LEASE_EXPIRY_MS = MINUTE_MS;

export const getMaxInactivityMs = (autoscaler: Autoscaler): number =>
  Math.max(MAX_INACTIVITY_MS, 3 * getScanIntervalMs(autoscaler));

export const hasRecentLoop = ({ autoscaler, status, nowMs }: HealthSignals): boolean =>
  status?.probedAt !== undefined && nowMs - status.probedAt <= getMaxInactivityMs(autoscaler);

/** True if the status has missed three loops. */
export const isStatusStale = ({ autoscaler, status, nowMs }: HealthSignals): boolean =>
  status?.probedAt !== undefined && nowMs - status.probedAt > 3 * getScanIntervalMs(autoscaler);

/** Covers three loops, and the minute at which the AWS provider refreshes its groups and logs why it cannot. */
export const getLeaderLogSeconds = (autoscaler: Autoscaler): number =>
  Math.ceil((3 * getScanIntervalMs(autoscaler) + MINUTE_MS) / SECOND_MS);

export const isLeaseActive = ({ lease, nowMs }: HealthSignals): boolean =>
  lease !== undefined && nowMs - lease.renewedAt < LEASE_EXPIRY_MS;

export const usesLease = (autoscaler: Autoscaler): boolean => getSignalRefs(autoscaler).lease !== undefined;

function isLeaseHolder({ hostname, onHostNetwork, createdAt }: Pod, { holder, acquiredAt }: Lease): boolean {
  if (!onHostNetwork) return holder === hostname;
  // A node's host name can differ from its name in Kubernetes.
  return holder.split('.')[0] === hostname.split('.')[0] || acquiredAt > createdAt;
}

export interface Leader {
  pod: Pod;
  /** When its current container run became the leader. */
  leadingSince: number;
}

/** The ready pod of the Deployment's image that holds the lease; without leader election, any such pod. */
export function findLeader(signals: HealthSignals): Leader | undefined {
  const { autoscaler, lease } = signals;
  const readyPods = listImagePods(signals.pods, autoscaler.image).filter(isReady);
  if (!usesLease(autoscaler)) return readyPods[0] && { pod: readyPods[0], leadingSince: readyPods[0].startedAt };
  if (!lease || !isLeaseActive(signals)) return undefined;
  const pod = readyPods.find((candidate) => isLeaseHolder(candidate, lease));
  // A restart keeps the holder's identity, and so the lease's acquire time.
  return pod && { pod, leadingSince: Math.max(lease.acquiredAt, pod.startedAt) };
}
