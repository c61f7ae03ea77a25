// Whether the image that is set on the Deployment scales the cluster.
import { formatExcerpt } from '../../util/text.ts';
import { formatDuration, MINUTE_MS } from '../../util/time.ts';
import type { Finding } from '../model/outcome.ts';
import { type Autoscaler, getSignalRefs } from './autoscaler.ts';
import { DISCOVERY_FLAG, findAnyDiscoveryError } from './discovery.ts';
import {
  BLOCKED_START_TIMEOUT_MS,
  findLoopError,
  hasBlockedStart,
  isAwsDenial,
  type LoopError,
} from './log-diagnosis.ts';
import { appendLogExcerpt } from './pod-log.ts';
import {
  detectCrashLoop,
  hasOutlastedCrash,
  hasStableRun,
  type HealthFailure,
  isReady,
  listImagePods,
  type Pod,
} from './pod.ts';
import {
  findLeader,
  getMaxInactivityMs,
  hasRecentLoop,
  type HealthSignals,
  isLeaseActive,
  isStatusStale,
  usesLease,
} from './signals.ts';
import type { AutoscalerStatus } from './status.ts';

export interface Degraded {
  kind: 'degraded';
  failure: HealthFailure;
  /** The one whose log shows the cause. */
  pod?: Pod;
  /** True if the container runs and does not hang: it cannot scale, or a crash loop is not yet known to be over. */
  isRunning?: boolean;
  findings?: Finding[];
}

export type Health = { kind: 'healthy'; findings: Finding[] } | { kind: 'progressing'; pod?: Pod } | Degraded;

export interface HealthContext {
  /** False if RBAC denies the autoscaler its status ConfigMap, in which case it scales without one. */
  canWriteStatus?: boolean;
  /** Since when earlier reconciliations have found the autoscaler starting. */
  progressingSince?: number;
  /** The reason with which the last reconciliation found this image unhealthy. */
  lastReason?: string;
  /** The codes of `ignoreFindings`. */
  ignoredCodes?: string[];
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

/** True if the autoscaler has crashed, hangs or has no pod, so that a rollout interrupts nothing. */
export const isStopped = (health: Health): boolean => health.kind === 'degraded' && !health.isRunning;

export function evaluateHealth(signals: HealthSignals, context: HealthContext = {}): Health {
  const health = evaluateProcess(signals, context);
  if (health.kind !== 'degraded')
    return continueCrashLoop(signals, context) ?? evaluateScaling(signals, context, health);
  return health.failure.reason === 'crash-loop' ? health : evaluateScaling(signals, context, health);
}

/** A replacement pod has no restarts yet, which is no evidence that the crash loop of its image is over. */
function continueCrashLoop({ autoscaler, pods, nowMs }: HealthSignals, context: HealthContext): Degraded | undefined {
  const hasRecovered = listImagePods(pods, autoscaler.image).some((pod) => hasStableRun(pod, nowMs));
  if (context.lastReason !== 'crash-loop' || hasRecovered) return undefined;
  const message = 'The autoscaler was in a crash loop, and no container has run for 10 minutes since.';
  return { kind: 'degraded', failure: { reason: 'crash-loop', message }, isRunning: true };
}

export function findLeaderLoopError(signals: HealthSignals): LoopError | undefined {
  const { leaderLog, version, status } = signals;
  if (!leaderLog || 'error' in leaderLog) return undefined;
  return findLoopError(leaderLog.text, version, status?.probedAt !== undefined && !isStatusStale(signals));
}

export const createLoopFailure = ({ log }: Partial<LoopError>): HealthFailure => ({
  reason: 'loop-failing',
  message: 'An error keeps the autoscaler from scaling in every loop.',
  log,
});

function findLoopFailure(signals: HealthSignals, { lastReason }: HealthContext): HealthFailure | undefined {
  const error = findLeaderLoopError(signals);
  if (lastReason !== 'loop-failing') return error?.isPersistent ? createLoopFailure(error) : undefined;
  // Only a log without the error shows that it is over.
  return error || (signals.leaderLog && 'error' in signals.leaderLog) ? createLoopFailure(error ?? {}) : undefined;
}

/** Applies what the leader's log and the status say against scaling to the `health` of the process. */
function evaluateScaling(signals: HealthSignals, context: HealthContext, health: Health): Health {
  const { ignoredCodes = [] } = context;
  const findings = health.kind === 'healthy' ? health.findings : [];
  const loopFailure = findLoopFailure(signals, context);
  if (loopFailure && !ignoredCodes.includes('loop-failing'))
    return { kind: 'degraded', failure: loopFailure, isRunning: true, findings };
  if (health.kind !== 'healthy') return health;

  for (const reason of ['no-node-groups', 'cluster-unhealthy'] as const) {
    const finding = ignoredCodes.includes(reason) ? undefined : findings.find(({ code }) => code === reason);
    if (finding) return { kind: 'degraded', failure: { reason, message: finding.message }, isRunning: true, findings };
  }
  return loopFailure ? { ...health, findings: [...findings, createLoopFinding(loopFailure)] } : health;
}

export const createLoopFinding = ({ message, log }: HealthFailure): Finding => ({
  code: 'loop-failing',
  severity: 'error',
  message: appendLogExcerpt(message, log),
});

/** Whether a container of the image runs the loop. */
function evaluateProcess(signals: HealthSignals, context: HealthContext): Health {
  const { autoscaler, nowMs } = signals;
  const pods = listImagePods(signals.pods, autoscaler.image);
  // The pods of a complete rollout are not loaded while the status shows a long run.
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

export function findCrashLoop(pods: Pod[], nowMs: number): Degraded | undefined {
  const crashLoops = pods.flatMap((pod): Degraded[] => {
    const failure = detectCrashLoop(pod, nowMs);
    return failure ? [{ kind: 'degraded', failure, pod, isRunning: hasOutlastedCrash(pod, nowMs) }] : [];
  });
  return crashLoops.find(isStopped) ?? crashLoops[0];
}

/** Undefined if a pod is ready, so that the loop decides. */
function evaluatePods(pods: Pod[], nowMs: number): Health | undefined {
  const crashLoop = findCrashLoop(pods, nowMs);
  if (crashLoop || pods.some(isReady)) return crashLoop;
  if (pods.some(({ startedAt }) => nowMs - startedAt < POD_START_TIMEOUT_MS)) return { kind: 'progressing' };
  const failure = pods.find((pod) => pod.failure)?.failure;
  return { kind: 'degraded', failure: failure ?? { reason: 'no-pod', message: 'No pod of this image is available.' } };
}

function evaluateLoop(signals: HealthSignals, pods: Pod[], context: HealthContext): Health {
  const { autoscaler, status, lease, podLog = '', nowMs } = signals;
  const leader = findLeader(signals);
  const pod = leader?.pod ?? pods.find(isReady);
  const lastWriteAt = status?.probedAt ?? status?.writtenAt;
  const waitingMs = nowMs - (leader?.leadingSince ?? Math.max(pod?.startedAt ?? 0, lease?.renewedAt ?? 0));
  // A container is not at fault for the age of its predecessor's status, or for the time that it waited for a node.
  const inactiveMs = lastWriteAt === undefined ? waitingMs : nowMs - Math.max(lastWriteAt, pod?.startedAt ?? 0);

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
