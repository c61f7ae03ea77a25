import { MINUTE_MS } from '../../util/time.ts';
import type { HealthFailureReason } from '../model/reasons.ts';
import type { ContainerEnvironment } from './autoscaler.ts';

export interface HealthFailure {
  reason: HealthFailureReason;
  message: string;
  /** The log entries that revealed the failure, if it was found in the log. */
  log?: string;
}

/** A pod of the Deployment that has not terminated. Container fields describe the autoscaler's container. */
export interface Pod {
  name: string;
  /** The image in the pod's ReplicaSet. A webhook may have rewritten the one in the pod's own spec. */
  image: string;
  /** Its identity in the Lease. With `onHostNetwork`, the node's name. */
  hostname: string;
  onHostNetwork: boolean;
  createdAt: number;
  /** When the running container started; `createdAt` if none runs. */
  startedAt: number;
  phase: 'pending' | 'unready' | 'ready' | 'terminating';
  restartCount: number;
  /** How long the container ran before its last restart. */
  lastRunMs?: number;
  /** When the container's last run ended, if it exceeded its memory limit. */
  oomKilledAt?: number;
  environment: ContainerEnvironment;
  /** Why the scheduler or the kubelet does not run the container. */
  failure?: HealthFailure;
}

// The kubelet resets its restart back-off after a run of this length.
export const STABLE_RUN_MS = 10 * MINUTE_MS;

export const OOM_EXPLANATION = 'Its container was OOMKilled, so raise its memory limit.';

export const formatRestarts = ({ name, oomKilledAt }: Pod, restartCount: number): string =>
  `The pod ${name} restarted ${restartCount} times.${oomKilledAt === undefined ? '' : ` ${OOM_EXPLANATION}`}`;

export const isReady = ({ phase }: Pod): boolean => phase === 'ready';

/** True if the cause of `failure` is in the log of the container's previous run. */
export const hasCrashed = (pod?: Pod, failure?: HealthFailure): boolean =>
  failure?.reason === 'crash-loop' && (pod?.restartCount ?? 0) > 0;

export const listImagePods = (pods: Pod[], image: string): Pod[] =>
  pods.filter((pod) => pod.image === image && pod.phase !== 'terminating');

export const hasStableRun = (pod: Pod, nowMs: number): boolean =>
  isReady(pod) && nowMs - pod.startedAt >= STABLE_RUN_MS;

/** A crash loop lasts through the runs between its crashes, until one of them has reached `STABLE_RUN_MS`. */
export function detectCrashLoop(pod: Pod, nowMs: number): HealthFailure | undefined {
  const { failure, restartCount, lastRunMs = Infinity } = pod;
  if (failure?.reason === 'crash-loop') return failure;
  const isBetweenCrashes = restartCount > 1 && lastRunMs < STABLE_RUN_MS && !hasStableRun(pod, nowMs);
  return isBetweenCrashes ? { reason: 'crash-loop', message: formatRestarts(pod, restartCount) } : undefined;
}

/** True if the container's run has clearly outlasted the previous one, so that the cause of a crash loop may be gone. */
export const hasOutlastedCrash = (pod: Pod, nowMs: number): boolean =>
  isReady(pod) && nowMs - pod.startedAt >= 2 * (pod.lastRunMs ?? 0);
