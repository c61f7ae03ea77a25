// What follows a verification or a rollback: the bake, the 24 hours of monitoring, and the evidence that corrects a failure.
import { MINUTE_MS } from '../../util/time.ts';
import { type Degraded, findCrashLoop, type Health } from '../autoscaler/health.ts';
import { listImagePods, type Pod, STABLE_RUN_MS } from '../autoscaler/pod.ts';
import { findLeader, MAX_INACTIVITY_MS } from '../autoscaler/signals.ts';
import { isPodStartFailure } from '../model/reasons.ts';
import {
  findFailure,
  hasSameTag,
  isCounted,
  listImageFailures,
  REFUTATION_WINDOW_MS,
  ROLLBACK_WINDOW_MS,
} from '../rollout/evidence.ts';
import { findLastRollout, getRequestedImage, isBaking, type RolloutState } from '../rollout/state.ts';
import { type Action, loadMissingInputs, planTransition } from './action.ts';
import { describeFailure, getHealth, getHealthSignals, loadHealthSignals, loadLeaderLog } from './health-check.ts';
import { getEffectiveImage, hasContainerChanged, type Observation } from './observation.ts';
import { planRollback } from './plan-rollback.ts';

const hasContextChanged = (observation: Observation, rollout: RolloutState): boolean =>
  observation.cluster.minor !== rollout.minor || hasContainerChanged(observation, rollout);

/** A hang takes `MAX_INACTIVITY_MS` to count as one, so it can have begun within a bake that has nominally ended. */
const isWithinBake = ({ nowMs }: Observation, { bakeEndsAt = -Infinity }: RolloutState): boolean =>
  nowMs <= bakeEndsAt + MAX_INACTIVITY_MS;

/** True if the image could be the cause: its container ran, and the failure is new since the patch. */
function isNewFailure({ failure: { reason } }: Degraded, { previous }: RolloutState): boolean {
  if (reason === 'no-node-groups') return previous.nodeGroupCount > 0;
  if (reason === 'loop-failing') return !previous.wasLoopFailing;
  return reason !== 'cluster-unhealthy' && !isPodStartFailure(reason);
}

const hasExternalCause = (observation: Observation, rollout: RolloutState, { failure, pod }: Degraded): boolean =>
  hasContextChanged(observation, rollout) ||
  observation.cluster.state === 'updating' ||
  describeFailure(observation, failure, pod).diagnosis.failedCall !== undefined;

/** Whether `health` is a reason to roll back the verified image of `rollout`. */
export function isRollbackDue(observation: Observation, rollout: RolloutState, health: Health): boolean {
  const isMonitored =
    rollout.phase === 'verified' && !rollout.isAdopted && observation.nowMs - rollout.startedAt < ROLLBACK_WINDOW_MS;
  if (!isMonitored || health.kind !== 'degraded' || !isNewFailure(health, rollout)) return false;
  if (hasContextChanged(observation, rollout)) return false;
  if (health.isRunning) return health.failure.reason !== 'crash-loop' && isWithinBake(observation, rollout);
  return isWithinBake(observation, rollout) || !hasExternalCause(observation, rollout, health);
}

/** For a `rollout` that is `verified` or `failed`, and whose image is on the Deployment. */
export function planMonitoring(observation: Observation, rollout: RolloutState): Action | undefined {
  const { autoscaler, inputs, nowMs } = observation;
  if (isBaking(rollout) && hasContextChanged(observation, rollout))
    return planTransition(observation, rollout, { kind: 'superseded' });
  const read =
    loadHealthSignals(observation) ?? (isBaking(rollout) ? loadMissingInputs(observation, 'workload') : undefined);
  if (read) return read;

  // A healthy leader can hide a crashing replica, which must not count as a finished bake.
  const pods = listImagePods(inputs.workload?.pods ?? [], autoscaler.image);
  const health = (isBaking(rollout) && findCrashLoop(pods, nowMs)) || getHealth(observation);
  if (health.kind === 'healthy') {
    if (rollout.unhealthy) return planTransition(observation, rollout, { kind: 'healthChanged', unhealthy: undefined });
    if (!isBakeComplete(observation, rollout, pods)) return undefined;
    return loadLeaderLog(observation) ?? planTransition(observation, rollout, { kind: 'bakeCompleted' });
  }
  if (health.kind === 'progressing' || !isNewFailure(health, rollout)) return undefined;

  const { failure, pod } = health;
  if (isRollbackDue(observation, rollout, health))
    return planRollback(observation, rollout, { ...failure, causedByImage: true }, pod);
  if (rollout.unhealthy) return undefined;
  const unhealthy = {
    reason: failure.reason,
    message: describeFailure(observation, failure, pod).message,
    failedAt: nowMs,
    isExternal: hasExternalCause(observation, rollout, health) || undefined,
  };
  return planTransition(observation, rollout, { kind: 'healthChanged', unhealthy });
}

/**
 * Requires a loop after the bake's end, because a hang takes `MAX_INACTIVITY_MS` to count as one. A container that
 * restarted since the verification must have outlasted a crash loop's cycle.
 */
function isBakeComplete({ inputs, nowMs }: Observation, rollout: RolloutState, pods: Pod[]): boolean {
  const { bakeEndsAt = Infinity, completedAt = 0 } = rollout;
  const hasRecentRestart = pods.some(
    ({ restartCount, startedAt }) => restartCount > 0 && startedAt > completedAt && nowMs - startedAt < STABLE_RUN_MS,
  );
  return (inputs.status?.probedAt ?? nowMs) >= bakeEndsAt && !hasRecentRestart;
}

/** Refutes the last failure if the previous image, whoever restored it, fails soon after it. */
export function planRefutation(observation: Observation): Action | undefined {
  const { autoscaler, inputs, nowMs } = observation;
  const read = loadHealthSignals(observation);
  if (read) return read;
  const health = getHealth(observation);
  const rollout = findLastRollout(observation.rollout, observation.canWrite ? inputs.workload?.pastRollouts : []);
  if (health.kind !== 'degraded' || !rollout || !isNewFailure(health, rollout)) return undefined;

  const { image } = autoscaler;
  const failure = listImageFailures(rollout, image).at(-1);
  const isRefuted =
    failure &&
    isCounted(failure) &&
    hasSameTag(failure.image, getRequestedImage(rollout)) &&
    image !== rollout.image &&
    hasSameTag(image, rollout.previousImage) &&
    nowMs - failure.failedAt < REFUTATION_WINDOW_MS;
  return isRefuted ? planTransition(observation, rollout, { kind: 'failureRefuted', image }) : undefined;
}

/** Lifts the failure of the image on the Deployment once it has run healthily, for a bake and past its earlier failure. */
export function planRecovery(observation: Observation, rollout: RolloutState): Action | undefined {
  const { autoscaler, settings, inputs, nowMs } = observation;
  const failure = findFailure(listImageFailures(rollout, autoscaler.image), getEffectiveImage(observation));
  // A failed rollout that the service may not patch is verified again instead.
  const isOpen = rollout.phase === 'failed' && !observation.canWrite;
  const isRestored = rollout.phase === 'rolled-back' && rollout.previousImage === autoscaler.image;
  if (!failure || isBaking(rollout) || isOpen || isRestored) return undefined;
  const { survivedMs = 0 } = failure;
  const isVerified = rollout.phase === 'verified' && rollout.image === autoscaler.image;
  if (isVerified && nowMs - rollout.startedAt <= survivedMs) return undefined;

  const read = loadHealthSignals(observation) ?? loadLeaderLog(observation);
  if (read) return read;
  const runMs = nowMs - (findLeader(getHealthSignals(observation))?.leadingSince ?? nowMs);
  const requiredRunMs = Math.max(STABLE_RUN_MS, settings.bakeMinutes * MINUTE_MS, isVerified ? 0 : survivedMs);
  const keepsNodeGroups = 2 * (inputs.status?.nodeGroups.length ?? Infinity) >= rollout.previous.nodeGroupCount;
  return getHealth(observation).kind === 'healthy' && runMs >= requiredRunMs && keepsNodeGroups
    ? planTransition(observation, rollout, { kind: 'failureLifted', image: autoscaler.image })
    : undefined;
}
