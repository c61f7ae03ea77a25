// Whether the image that is set on the Deployment scales the cluster.
import { formatExcerpt } from '../../util/text.ts';
import { formatDuration, MINUTE_MS } from '../../util/time.ts';
import type { Finding } from '../model/outcome.ts';
import { type Autoscaler, getSignalRefs } from './autoscaler.ts';
import { DISCOVERY_FLAG, findAnyDiscoveryError } from './discovery.ts';
import { BLOCKED_START_TIMEOUT_MS, hasBlockedStart, isAwsDenial } from './pod-log.ts';
import { detectCrashLoop, type HealthFailure, isReady, listImagePods, type Pod } from './pod.ts';
import {
  findLeader,
  getMaxInactivityMs,
  hasRecentLoop,
  type HealthSignals,
  isLeaseActive,
  usesLease,
} from './signals.ts';
import type { AutoscalerStatus } from './status.ts';

/** `pod` is the one whose log shows the cause. */
export type Health =
  | { kind: 'healthy'; findings: Finding[] }
  | { kind: 'progressing'; pod?: Pod }
  | { kind: 'degraded'; failure: HealthFailure; pod?: Pod };

export interface HealthContext {
  /** False if RBAC denies the autoscaler its status ConfigMap, in which case it scales without one. */
  canWriteStatus?: boolean;
  /** Since when earlier reconciliations have found the autoscaler starting. */
  progressingSince?: number;
  /** True if a backoff that an AWS denial caused is an error. Any other backoff is a warning. */
  escalatesDeniedBackoffs?: boolean;
}

const POD_START_TIMEOUT_MS = 5 * MINUTE_MS;
// Longer than any one start may take.
const PROGRESSING_TIMEOUT_MS = 15 * MINUTE_MS;

// An outcome must fit in a table item.
const MAX_BACKOFF_COUNT = 10;

export function createNoNodeGroupsFinding({ flags }: Autoscaler): Finding {
  const error = findAnyDiscoveryError(flags);
  return {
    code: 'no-node-groups',
    severity: 'error',
    message: 'The autoscaler has found no node group to scale.',
    fix: error
      ? `Correct --${DISCOVERY_FLAG}: ${error}.`
      : `Check that the Auto Scaling groups carry the tags in the autoscaler's --${DISCOVERY_FLAG}.`,
  };
}

export const createBackoffFinding = (
  { name, message }: AutoscalerStatus['backoffs'][number],
  { escalatesDeniedBackoffs }: HealthContext = {},
): Finding => ({
  code: 'group-backoff',
  severity: escalatesDeniedBackoffs && isAwsDenial(message ?? '') ? 'error' : 'warning',
  message: `The group ${formatExcerpt(name)} is in backoff after a failed scale-up${message ? `: "${formatExcerpt(message)}"` : ''}.`,
  fix: "Fix the cause, which the Auto Scaling group's activity history and the autoscaler's log also show.",
});

const CLUSTER_UNHEALTHY: Finding = {
  code: 'cluster-unhealthy',
  severity: 'error',
  message: 'The autoscaler reports the cluster as Unhealthy: too many nodes are not ready, so it does not scale.',
  fix: 'Repair or remove the nodes that are not ready.',
};

function isStatusExpected({ autoscaler, status }: HealthSignals, { canWriteStatus = true }: HealthContext): boolean {
  return status ? status.phase !== 'unreadable' : canWriteStatus && getSignalRefs(autoscaler).status !== undefined;
}

/** True if some pod, of any image, runs the autoscaler's loop, as far as its flags make that visible. */
export const isAutoscalerActive = (signals: HealthSignals, context: HealthContext = {}): boolean =>
  isStatusExpected(signals, context)
    ? hasRecentLoop(signals)
    : !usesLease(signals.autoscaler) || isLeaseActive(signals);

export function evaluateHealth(signals: HealthSignals, context: HealthContext = {}): Health {
  const { autoscaler, nowMs } = signals;
  const pods = listImagePods(signals.pods, autoscaler.image);
  // The pods of a complete rollout are not loaded while the autoscaler is active.
  const hasStablePod =
    pods.length === 0 ? autoscaler.rolloutComplete : pods.some((pod) => isReady(pod) && !detectCrashLoop(pod, nowMs));
  if (hasStablePod && isAutoscalerActive(signals, context))
    return { kind: 'healthy', findings: checkStatus(signals, context) };

  const health = evaluatePods(pods, nowMs) ?? evaluateLoop(signals, pods, context);
  const progressingMs = nowMs - (context.progressingSince ?? nowMs);
  if (health.kind !== 'progressing' || progressingMs < PROGRESSING_TIMEOUT_MS) return health;
  return createNotLooping(
    `The autoscaler has started repeatedly for ${formatDuration(progressingMs)} without completing a loop.`,
    health.pod,
  );
}

const createNotLooping = (message: string, pod?: Pod): Health => ({
  kind: 'degraded',
  failure: { reason: 'not-looping', message },
  pod,
});

export function findCrashLoop(pods: Pod[], nowMs: number): Health | undefined {
  for (const pod of pods) {
    const failure = detectCrashLoop(pod, nowMs);
    if (failure) return { kind: 'degraded', failure, pod };
  }
  return undefined;
}

/** Undefined if a pod is ready, so that the loop decides. */
function evaluatePods(pods: Pod[], nowMs: number): Health | undefined {
  const crashLoop = findCrashLoop(pods, nowMs);
  if (crashLoop || pods.some(isReady)) return crashLoop;
  if (pods.some(({ createdAt }) => nowMs - createdAt < POD_START_TIMEOUT_MS)) return { kind: 'progressing' };
  const failure = pods.find((pod) => pod.failure)?.failure;
  return { kind: 'degraded', failure: failure ?? { reason: 'no-pod', message: 'No pod of this image is available.' } };
}

function evaluateLoop(signals: HealthSignals, pods: Pod[], context: HealthContext): Health {
  const { autoscaler, status, lease, podLog = '', nowMs } = signals;
  const leader = findLeader(signals);
  const pod = leader?.pod ?? pods.find(isReady);
  const lastWriteAt = status?.probedAt ?? status?.writtenAt;
  const waitingMs = nowMs - (leader?.leadingSince ?? Math.max(pod?.startedAt ?? 0, lease?.renewedAt ?? 0));
  // A pod is not at fault for the age of its predecessor's status.
  const inactiveMs = lastWriteAt === undefined ? waitingMs : nowMs - Math.max(lastWriteAt, pod?.createdAt ?? 0);

  if (!leader && waitingMs > POD_START_TIMEOUT_MS) {
    return createNotLooping(`No pod has held the autoscaler's lease for ${formatDuration(waitingMs)}.`, pod);
  }
  const isBlocked = waitingMs >= BLOCKED_START_TIMEOUT_MS && hasBlockedStart(podLog);
  if (isBlocked || (isStatusExpected(signals, context) && inactiveMs > getMaxInactivityMs(autoscaler))) {
    const symptom = status ? 'completed no loop' : 'written no status';
    return createNotLooping(`The autoscaler has ${symptom} for ${formatDuration(inactiveMs)}.`, pod);
  }
  return { kind: 'progressing', pod };
}

/** What the status of an active autoscaler says against scaling. */
function checkStatus({ autoscaler, status }: HealthSignals, context: HealthContext): Finding[] {
  const { namespace, status: name } = getSignalRefs(autoscaler);
  if (status?.phase === 'running') {
    return [
      ...(status.nodeGroups.length === 0 ? [createNoNodeGroupsFinding(autoscaler)] : []),
      ...status.backoffs.slice(0, MAX_BACKOFF_COUNT).map((backoff) => createBackoffFinding(backoff, context)),
      ...(status.isClusterUnhealthy ? [CLUSTER_UNHEALTHY] : []),
    ];
  }
  const cause = status ? 'has an unknown format' : 'is missing, because the autoscaler may not write it';
  const message = `The status ConfigMap ${namespace}/${name} ${cause}. A hang cannot be detected.`;
  return name ? [{ code: 'no-status', severity: 'warning', message }] : [];
}
