// Verifies the image on the Deployment. Readiness is no evidence: the pod is Ready before it calls AWS, and when it hangs.
import { formatCount } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { createLoopFailure, findLeaderLoopError } from '../autoscaler/health.ts';
import { BLOCKED_START_TIMEOUT_MS, hasBlockedStart } from '../autoscaler/log-diagnosis.ts';
import { hasErrorLine } from '../autoscaler/pod-log.ts';
import { formatRestarts, isReady, listImagePods, type Pod } from '../autoscaler/pod.ts';
import { findLeader, hasRecentLoop, type HealthSignals, type Leader, usesLease } from '../autoscaler/signals.ts';
import type { AnalysisTimeouts } from './deadline.ts';
import { type Analysis, getPatchedAt, type RolloutFailure, type RolloutState } from './state.ts';

export type AnalysisResult =
  | { kind: 'passed'; message: string; lacksLog?: boolean }
  | { kind: 'pending'; message: string }
  | { kind: 'advanced'; analysis: Analysis }
  /** The result depends on this pod's log. */
  | { kind: 'logRequired'; pod: Pod }
  | { kind: 'leaderLogRequired' }
  | { kind: 'failed'; failure: RolloutFailure; pod?: Pod };

export interface AnalysisInput extends HealthSignals {
  rollout: RolloutState;
  timeouts: AnalysisTimeouts;
  /** Whether the API server was unreachable since the state was last stored. */
  wasUnreachable: boolean;
  /** True if `ignoreFindings` names `loop-failing`. */
  ignoresLoopErrors?: boolean;
}

interface AnalysisContext extends AnalysisInput {
  analysis: Analysis;
  /** The pods of the image under analysis. */
  imagePods: Pod[];
}

const MAX_EXTENSION_COUNT = 3;
// Each replacement pod restarts the timeouts, until this multiple of `podStartMs` after the patch.
const MAX_POD_START_FACTOR = 3;
// The limit on a pull error while no pod scales the cluster. It covers three of the kubelet's retries.
const UNPROTECTED_PULL_TIMEOUT_MS = MINUTE_MS;

const countRestarts = (pods: Pod[]): number => pods.reduce((sum, { restartCount }) => sum + restartCount, 0);

export const startAnalysis = (image: string, { pods, nowMs }: HealthSignals, timeouts: AnalysisTimeouts): Analysis => ({
  earliestDeadlineAt: nowMs + timeouts.minDurationMs,
  baselineRestartCount: countRestarts(listImagePods(pods, image)),
  extensionCount: 0,
});

export function evaluateRollout(input: AnalysisInput): AnalysisResult {
  const { rollout, autoscaler, pods, timeouts } = input;
  const analysis = rollout.analysis ?? startAnalysis(autoscaler.image, input, timeouts);
  const context = { ...input, analysis, imagePods: listImagePods(pods, autoscaler.image) };
  const result =
    extendAfterOutage(context) ?? evaluateRestarts(context) ?? evaluatePodStart(context) ?? evaluateLoops(context);
  return (result.kind === 'pending' && recordFirstFailure(context)) || result;
}

/** An operator's change of the container prevents a rollback, unless the image was failing before it. */
function recordFirstFailure(context: AnalysisContext): AnalysisResult | undefined {
  const { rollout, autoscaler, analysis, imagePods, nowMs } = context;
  if (analysis.hasShownFailure || autoscaler.containerHash !== rollout.containerHash) return undefined;
  const hasCrashed = countRestarts(imagePods) > analysis.baselineRestartCount;
  const leadingMs = nowMs - (findLeader(context)?.leadingSince ?? nowMs);
  const hasHung = !analysis.firstHealthyProbe && leadingMs >= BLOCKED_START_TIMEOUT_MS;
  return hasCrashed || hasHung ? { kind: 'advanced', analysis: { ...analysis, hasShownFailure: true } } : undefined;
}

/** The outage may have disconnected the autoscaler too, so its restarts and its delay are discounted. */
function extendAfterOutage({
  rollout,
  analysis,
  imagePods,
  wasUnreachable,
  timeouts,
  nowMs,
}: AnalysisContext): AnalysisResult | undefined {
  if (rollout.analysis && (!wasUnreachable || analysis.extensionCount >= MAX_EXTENSION_COUNT)) return undefined;
  return {
    kind: 'advanced',
    analysis: {
      earliestDeadlineAt: Math.max(analysis.earliestDeadlineAt, nowMs + timeouts.extensionMs),
      baselineRestartCount: countRestarts(imagePods),
      extensionCount: analysis.extensionCount + 1,
    },
  };
}

/** One restart is tolerated: the loops are then counted again. */
function evaluateRestarts({ analysis, imagePods }: AnalysisContext): AnalysisResult | undefined {
  const backedOffPod = imagePods.find(({ failure }) => failure?.reason === 'crash-loop');
  if (backedOffPod?.failure)
    return { kind: 'failed', failure: { ...backedOffPod.failure, causedByImage: true }, pod: backedOffPod };

  const restartCount = countRestarts(imagePods) - analysis.baselineRestartCount;
  const [pod] = imagePods.toSorted((a, b) => b.restartCount - a.restartCount);
  if (!pod || restartCount <= 1) return undefined;
  const message = formatRestarts(pod, restartCount);
  return { kind: 'failed', failure: { reason: 'crash-loop', message, causedByImage: true }, pod };
}

/** The time from which a timeout counts, given the latest of `eventTimes`. */
function getTimeoutStart({ rollout, timeouts }: AnalysisContext, eventTimes: number[]): number {
  const patchedAt = getPatchedAt(rollout);
  return Math.min(Math.max(patchedAt, ...eventTimes), patchedAt + MAX_POD_START_FACTOR * timeouts.podStartMs);
}

function failAtDeadline(
  { analysis, nowMs }: AnalysisContext,
  deadlineAt: number,
  failure: RolloutFailure,
  pod?: Pod,
): AnalysisResult {
  return nowMs < Math.max(deadlineAt, analysis.earliestDeadlineAt)
    ? { kind: 'pending', message: failure.message }
    : { kind: 'failed', failure, pod };
}

/** Undefined once a container of the image runs and has replaced the previous pods. A spare replica may stay pending. */
function evaluatePodStart(context: AnalysisContext): AnalysisResult | undefined {
  const { rollout, autoscaler, pods, imagePods, timeouts } = context;
  // Without a lease, a previous pod that is terminating can still write the status.
  const hasPreviousPod = pods.some((pod) => pod.image !== autoscaler.image && (isReady(pod) || !usesLease(autoscaler)));
  const pendingPods = imagePods.filter(({ phase }) => phase === 'pending');
  const isStarted = pendingPods.length < imagePods.length;
  if (isStarted && (!hasPreviousPod || (pendingPods.length === 0 && !imagePods.every(isReady)))) return undefined;

  const failure = pendingPods.find((pod) => pod.failure)?.failure ?? {
    reason: 'no-pod' as const,
    message: 'The rollout is not complete.',
  };
  const isUnprotected = failure.reason === 'image-pull' && rollout.previous.wasHealthy && !pods.some(isReady);
  const timeoutMs = Math.min(timeouts.podStartMs, isUnprotected ? UNPROTECTED_PULL_TIMEOUT_MS : Infinity);
  const startAt = getTimeoutStart(
    context,
    imagePods.map(({ createdAt }) => createdAt),
  );
  return failAtDeadline(context, startAt + timeoutMs, { ...failure, causedByImage: false });
}

const createNotLooping = (message: string): RolloutFailure => ({ reason: 'not-looping', message, causedByImage: true });

function evaluateLoops(context: AnalysisContext): AnalysisResult {
  const { rollout, status, imagePods } = context;
  const leader = findLeader(context);
  const startAt = getTimeoutStart(
    context,
    imagePods.map(({ startedAt }) => startedAt),
  );
  // The status names no pod, so only a loop after the leader took over is the leader's.
  const hasLooped = leader && hasRecentLoop(context) && (status?.probedAt ?? 0) > leader.leadingSince;
  return leader && (hasLooped || !rollout.expectsStatus)
    ? evaluateSecondLoop(context, leader, startAt)
    : evaluateInitialization(context, leader, startAt);
}

function evaluateInitialization(context: AnalysisContext, leader: Leader | undefined, startAt: number): AnalysisResult {
  const { imagePods, podLog, timeouts, nowMs } = context;
  const pod = leader?.pod ?? imagePods.find(({ phase }) => phase === 'unready') ?? imagePods.find(isReady);
  const failure = createNotLooping(
    (leader && 'The pod is ready, but has not completed a loop.') ||
      (pod?.phase === 'unready'
        ? `The pod ${pod.name} runs but is not ready.`
        : 'No pod of this image holds the lease.'),
  );
  // A pod that does not lead yet is also given the time of a handover.
  const blockedAt = leader ? leader.leadingSince + BLOCKED_START_TIMEOUT_MS : startAt + 2 * BLOCKED_START_TIMEOUT_MS;
  if (pod && podLog === undefined && nowMs >= Math.min(blockedAt, startAt + timeouts.loopMs))
    return { kind: 'logRequired', pod };

  if (nowMs >= blockedAt && hasBlockedStart(podLog ?? '')) return { kind: 'failed', failure, pod };
  const timeoutMs = hasErrorLine(podLog ?? '') ? timeouts.loopMs : timeouts.initializationMs;
  return failAtDeadline(context, startAt + timeoutMs, failure, pod);
}

const getRunId = ({ name, restartCount }: Pod): string => `${name}/${restartCount}`;

/** True if the container run that was probed first has since completed another loop. */
function hasSecondLoop({ rollout, analysis, status, timeouts, nowMs }: AnalysisContext): boolean {
  const { observedAt = nowMs, probedAt = Infinity } = analysis.firstHealthyProbe ?? {};
  return rollout.expectsStatus ? (status?.probedAt ?? 0) > probedAt : nowMs - observedAt >= timeouts.minReadyMs;
}

function evaluateSecondLoop(context: AnalysisContext, { pod }: Leader, startAt: number): AnalysisResult {
  const { rollout, analysis, status, timeouts, nowMs } = context;
  const probe = analysis.firstHealthyProbe;
  if (probe?.runId !== getRunId(pod)) {
    const firstHealthyProbe = { observedAt: nowMs, probedAt: status?.probedAt, runId: getRunId(pod) };
    return { kind: 'advanced', analysis: { ...analysis, firstHealthyProbe } };
  }
  const deadlineAt = Math.max(startAt + timeouts.loopMs, probe.observedAt + timeouts.secondLoopMs);
  if (hasSecondLoop(context)) return evaluateNodeGroups(context, pod) ?? evaluateLeaderLog(context, pod, deadlineAt);

  const message = rollout.expectsStatus ? 'No second loop has completed.' : 'The pod has only just started.';
  return failAtDeadline(context, deadlineAt, createNotLooping(message), pod);
}

function evaluateNodeGroups({ rollout, status }: AnalysisContext, pod: Pod): AnalysisResult | undefined {
  const [previousCount, count] = [rollout.previous.nodeGroupCount, status?.nodeGroups.length ?? 0];
  if (!rollout.expectsStatus || 2 * count >= previousCount) return undefined;
  const message = `The autoscaler finds ${count || 'none'} of the ${formatCount(previousCount, 'node group')}.`;
  return { kind: 'failed', failure: { reason: 'no-node-groups', message, causedByImage: true }, pod };
}

/** The status stays healthy while an error fails every scale-up. An error in one loop only is given time to end. */
function evaluateLeaderLog(context: AnalysisContext, pod: Pod, deadlineAt: number): AnalysisResult {
  const { rollout, leaderLog, ignoresLoopErrors } = context;
  if (!leaderLog) return { kind: 'leaderLogRequired' };
  // An error that the previous image had too is left to the health check: a rollback would not end it.
  const error = ignoresLoopErrors || rollout.previous.wasLoopFailing ? undefined : findLeaderLoopError(context);
  if (!error)
    return { kind: 'passed', message: formatVerification(context), lacksLog: 'error' in leaderLog || undefined };
  const failure = { ...createLoopFailure(error), causedByImage: true };
  return error.isPersistent ? { kind: 'failed', failure, pod } : failAtDeadline(context, deadlineAt, failure, pod);
}

function formatVerification({ rollout, autoscaler, status }: AnalysisContext): string {
  const [previousCount, count] = [rollout.previous.nodeGroupCount, status?.nodeGroups.length ?? 0];
  const previousCountClause = count < previousCount ? ` (there were ${previousCount})` : '';
  const role = usesLease(autoscaler) ? 'holds the lease' : 'runs';
  const resultClause = rollout.expectsStatus
    ? `completed two loops over ${formatCount(count, 'node group')}${previousCountClause}`
    : 'has not restarted';
  return `Verified: a pod of this image ${role} and ${resultClause}.`;
}
