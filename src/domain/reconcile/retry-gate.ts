// Whether an image that has failed on the cluster may be tried again now.
import { formatTimestamp } from '../../util/time.ts';
import { parseImage } from '../model/image.ts';
import { createCondition, type OutcomeDetails } from '../model/outcome.ts';
import type { Access } from '../model/rbac.ts';
import { isLowerPatch } from '../model/version.ts';
import type { Target } from '../releases/selection.ts';
import { getBackoffEnd, getRetryTime, isCounted, MAX_CHANGE_RETRY_COUNT } from '../rollout/evidence.ts';
import { explainFailure } from '../rollout/rollout-condition.ts';
import type { ImageFailure } from '../rollout/state.ts';
import type { ProposedUpdate } from './blockers.ts';
import type { Observation } from './observation.ts';
import { isForced } from './request.ts';

export function appliesToTarget(failure: ImageFailure, target: Target): boolean {
  const { repository, tag } = parseImage(failure.image);
  const isSameTag = tag === target.tag;
  if (!isCounted(failure)) return isSameTag && repository === target.repository;
  // Each attempt interrupts scaling, and an older patch is unlikely to contain the fix.
  return target.tagOrigin === 'override'
    ? isSameTag && failure.wasOverride
    : isSameTag || isLowerPatch(target.tag, tag);
}

export const isFailureOfTag = ({ image }: ImageFailure, tag?: string): boolean => parseImage(image).tag === tag;

/** One request makes one attempt, even with `force`. */
const isOwnAttempt = ({ request }: Observation, target: Target, failure: ImageFailure): boolean =>
  isFailureOfTag(failure, target.tag) && failure.failedAt >= request.requestedAt;

/** The failures that can keep the update from the cluster, newest first. */
export function listRelevantFailures(observation: Observation, { target, failures }: ProposedUpdate): ImageFailure[] {
  const isOverridden = isForced(observation.request, target.tag);
  return failures
    .toReversed()
    .filter(
      (failure) =>
        isOwnAttempt(observation, target, failure) ||
        (!isOverridden && appliesToTarget(failure, target) && failure.hold !== 'none'),
    );
}

/** `nextAttempt` completes "The next attempt is". With neither it nor a retry time, the image is quarantined. */
export function createRetryCondition(
  { autoscaler, cluster, nowMs }: Observation,
  target: Target,
  failure: ImageFailure,
  nextAttempt = formatRetryTime(getRetryTime(failure), nowMs),
  quarantineNote = '',
): OutcomeDetails {
  const cause = `${parseImage(failure.image).tag} failed on this cluster at ${formatTimestamp(failure.failedAt)}: ${failure.message}`;
  const condition = nextAttempt
    ? createCondition('blocked', 'retry-later', `The next attempt is ${nextAttempt}. ${cause}`)
    : createCondition('blocked', 'quarantined', `${target.tag} is quarantined, because ${cause}${quarantineNote}`);
  return { ...condition, findings: explainFailure(autoscaler, cluster.minor, failure) };
}

function formatRetryTime(retryAt: number | undefined, nowMs: number): string {
  if (retryAt === undefined) return '';
  return retryAt > nowMs ? `after ${formatTimestamp(retryAt)}` : 'at the next reconciliation';
}

const createForcedRetryCondition = (
  observation: Observation,
  target: Target,
  failure: ImageFailure,
  cause: string,
): OutcomeDetails =>
  createRetryCondition(observation, target, failure, '', ` ${cause}, so only \`--force\` retries it.`);

export const createMergedRevertCondition = (
  observation: Observation,
  target: Target,
  failure: ImageFailure,
): OutcomeDetails => createForcedRetryCondition(observation, target, failure, 'It was reverted in the source');

const isContainerChanged = (
  { autoscaler }: Observation,
  { containerHash = autoscaler.containerHash }: ImageFailure,
): boolean => containerHash !== autoscaler.containerHash;

/** The access to review, if a grant of it would end the quarantine of `failure`. */
export function findDeniedAccess(observation: Observation, failure: ImageFailure): Access[] | undefined {
  const isQuarantined = getRetryTime(failure) === undefined && !isContainerChanged(observation, failure);
  return isQuarantined && failure.isDenialConfirmed ? failure.diagnosis?.deniedAccess : undefined;
}

/** Undefined if a retry is due. `isStillDenied` is the review of `findDeniedAccess`, if there was one. */
export function findRetryBlocker(
  observation: Observation,
  target: Target,
  failure: ImageFailure,
  isStillDenied?: boolean,
): OutcomeDetails | undefined {
  const { isPassive, nowMs } = observation;
  if (isOwnAttempt(observation, target, failure) || !isFailureOfTag(failure, target.tag))
    return createRetryCondition(observation, target, failure);
  // A controller's image returns to the previous one only by a merged revert.
  if (isPassive && isCounted(failure)) return createMergedRevertCondition(observation, target, failure);

  const scheduledAt = getRetryTime(failure);
  if (scheduledAt === undefined) {
    if ((failure.changeRetryCount ?? 0) >= MAX_CHANGE_RETRY_COUNT)
      return createForcedRetryCondition(
        observation,
        target,
        failure,
        `It has failed again after ${MAX_CHANGE_RETRY_COUNT} changes`,
      );
    if (!isContainerChanged(observation, failure) && isStillDenied !== false)
      return createRetryCondition(observation, target, failure);
  }
  const retryAt = scheduledAt ?? getBackoffEnd(failure);
  return nowMs < retryAt
    ? createRetryCondition(observation, target, failure, formatRetryTime(retryAt, nowMs))
    : undefined;
}
