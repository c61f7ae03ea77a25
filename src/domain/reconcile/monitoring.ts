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
import {
  findLastRollout,
  getRequestedImage,
  type ImageFailure,
  isBaking,
  type RolloutFailure,
  type RolloutState,
} from '../rollout/state.ts';
import type { RolloutEvent } from '../rollout/transition.ts';
import { describeFailure, getHealth, getHealthSignals } from './health.ts';
import { getEffectiveImage, hasContainerChanged, type Observation } from './observation.ts';

export const hasContextChanged = (observation: Observation, rollout: RolloutState): boolean =>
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
export function evaluateMonitoring(
  observation: Observation,
  rollout: RolloutState,
): RolloutEvent | { kind: 'rollbackDue'; failure: RolloutFailure; pod?: Pod } | undefined {
  const { autoscaler, signals, nowMs } = observation;
  // A healthy leader can hide a crashing replica, which must not count as a finished bake.
  const pods = listImagePods(signals.workload?.pods ?? [], autoscaler.image);
  const health = (isBaking(rollout) && findCrashLoop(pods, nowMs)) || getHealth(observation);
  if (health.kind === 'healthy') {
    if (rollout.unhealthy) return { kind: 'healthChanged', unhealthy: undefined };
    return isBakeComplete(observation, rollout, pods) ? { kind: 'bakeCompleted' } : undefined;
  }
  if (health.kind === 'progressing' || !isNewFailure(health, rollout)) return undefined;

  const { failure, pod } = health;
  if (isRollbackDue(observation, rollout, health))
    return { kind: 'rollbackDue', failure: { ...failure, causedByImage: true }, pod };
  if (rollout.unhealthy) return undefined;
  const unhealthy = {
    reason: failure.reason,
    message: describeFailure(observation, failure, pod).message,
    failedAt: nowMs,
    isExternal: hasExternalCause(observation, rollout, health) || undefined,
  };
  return { kind: 'healthChanged', unhealthy };
}

/**
 * Requires a loop after the bake's end, because a hang takes `MAX_INACTIVITY_MS` to count as one. A container that
 * restarted since the verification must have outlasted a crash loop's cycle.
 */
function isBakeComplete({ signals, nowMs }: Observation, rollout: RolloutState, pods: Pod[]): boolean {
  const { bakeEndsAt = Infinity, completedAt = 0 } = rollout;
  const hasRecentRestart = pods.some(
    ({ restartCount, startedAt }) => restartCount > 0 && startedAt > completedAt && nowMs - startedAt < STABLE_RUN_MS,
  );
  return (signals.status?.probedAt ?? nowMs) >= bakeEndsAt && !hasRecentRestart;
}

/** The rollout whose failure is refuted, because the previous image, whoever restored it, has failed soon after it. */
export function findRefutedRollout(observation: Observation): RolloutState | undefined {
  const { autoscaler, signals, nowMs } = observation;
  const health = getHealth(observation);
  const rollout = findLastRollout(observation.rollout, observation.canWrite ? signals.workload?.pastRollouts : []);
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
  return isRefuted ? rollout : undefined;
}

const isVerifiedImage = ({ autoscaler }: Observation, rollout: RolloutState): boolean =>
  rollout.phase === 'verified' && rollout.image === autoscaler.image;

/** The failure of the image on the Deployment, if a healthy run could lift it now. */
export function findLiftableFailure(observation: Observation, rollout: RolloutState): ImageFailure | undefined {
  const { autoscaler, nowMs } = observation;
  const failure = findFailure(listImageFailures(rollout, autoscaler.image), getEffectiveImage(observation));
  // A failed rollout that the service may not patch is verified again instead.
  const isOpen = rollout.phase === 'failed' && !observation.canWrite;
  const isRestored = rollout.phase === 'rolled-back' && rollout.previousImage === autoscaler.image;
  if (!failure || isBaking(rollout) || isOpen || isRestored) return undefined;
  const isTooEarly = isVerifiedImage(observation, rollout) && nowMs - rollout.startedAt <= (failure.survivedMs ?? 0);
  return isTooEarly ? undefined : failure;
}

/** True if the image has run healthily, for a bake and past its earlier `failure`. */
export function hasRecovered(
  observation: Observation,
  rollout: RolloutState,
  { survivedMs = 0 }: ImageFailure,
): boolean {
  const { settings, signals, nowMs } = observation;
  const runMs = nowMs - (findLeader(getHealthSignals(observation))?.leadingSince ?? nowMs);
  const requiredRunMs = Math.max(
    STABLE_RUN_MS,
    settings.bakeMinutes * MINUTE_MS,
    isVerifiedImage(observation, rollout) ? 0 : survivedMs,
  );
  const keepsNodeGroups = 2 * (signals.status?.nodeGroups.length ?? Infinity) >= rollout.previous.nodeGroupCount;
  return getHealth(observation).kind === 'healthy' && runMs >= requiredRunMs && keepsNodeGroups;
}
