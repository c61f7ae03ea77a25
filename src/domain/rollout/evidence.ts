// Which failures count against an image on one cluster, and when the image may be tried there again.
import { DAY_MS, HOUR_MS } from '../../util/time.ts';
import { parseImage } from '../model/image.ts';
import { isPodStartFailure } from '../model/reasons.ts';
import { getRequestedImage, type ImageFailure, type Retry, type RolloutSpec, type RolloutState } from './state.ts';

/** For this long after the patch, a failure of the image is rolled back. */
export const ROLLBACK_WINDOW_MS = DAY_MS;
/** For this long after a failure, a failure of the previous image refutes it. */
export const REFUTATION_WINDOW_MS = DAY_MS;
export const MAX_CHANGE_RETRY_COUNT = 3;

const MAX_FAILURE_COUNT = 10;
// Keeps the annotation within its size limit.
const MAX_OLDER_MESSAGE_LENGTH = 500;

export const isCounted = (failure?: ImageFailure): boolean => failure?.hold === 'quarantine';

export const hasSameTag = (image: string, otherImage: string): boolean =>
  parseImage(image).tag === parseImage(otherImage).tag;

export const findFailure = (failures: ImageFailure[], image: string): ImageFailure | undefined =>
  failures.findLast((failure) => hasSameTag(failure.image, image));

export const findOwnFailure = (rollout: RolloutSpec): ImageFailure | undefined =>
  findFailure(rollout.failures, getRequestedImage(rollout));

export const removeFailures = (failures: ImageFailure[], image: string): ImageFailure[] =>
  failures.filter((failure) => !hasSameTag(failure.image, image));

export function appendFailure(failures: ImageFailure[], failure: ImageFailure): ImageFailure[] {
  const olderFailures = removeFailures(failures, failure.image).map((older) => ({
    ...older,
    message: older.message.slice(0, MAX_OLDER_MESSAGE_LENGTH),
  }));
  return [...olderFailures, failure].slice(-MAX_FAILURE_COUNT);
}

/** An hour after the first failed attempt, and twice as long after each further one, up to a day. */
export const getBackoffEnd = ({ failedAt, attemptCount = 1 }: ImageFailure): number =>
  failedAt + Math.min(DAY_MS, HOUR_MS * 2 ** (attemptCount - 1));

/** When the image is tried again with nothing changed. Undefined for a quarantine. */
export const getRetryTime = ({ hold, failedAt, retryAt }: ImageFailure): number | undefined =>
  retryAt ?? { quarantine: undefined, day: failedAt + DAY_MS, none: failedAt }[hold];

/** If the previous image fails too, the last failure is no evidence against the new one. */
export function refuteLastFailure(failures: ImageFailure[]): ImageFailure[] {
  const failure = failures.at(-1);
  return failure && isCounted(failure)
    ? failures.with(failures.length - 1, { ...failure, hold: 'day', retryAt: getBackoffEnd(failure) })
    : failures;
}

/** An operator's replacement of an image that the service had found unhealthy within its rollback window. */
export function findOperatorRevert(state: RolloutState, currentImage: string): ImageFailure | undefined {
  const { unhealthy, startedAt, phase, isAdopted } = state;
  // The phase `failed` has recorded its failure already.
  if (!unhealthy || phase === 'failed' || isAdopted || currentImage === state.image) return undefined;
  if (unhealthy.failedAt - startedAt >= ROLLBACK_WINDOW_MS) return undefined;
  const { isExternal, ...failure } = unhealthy;
  const hold = isExternal || isPodStartFailure(failure.reason) ? 'day' : 'quarantine';
  return { ...failure, image: getRequestedImage(state), wasOverride: state.isOverride, hold };
}

/** The cluster's failures while the Deployment has `currentImage`. */
export function listImageFailures(state: RolloutState, currentImage: string): ImageFailure[] {
  const revert = findOperatorRevert(state, currentImage);
  return revert ? appendFailure(state.failures, revert) : state.failures;
}

/** What a rollout of `image` inherits. The counts outlive the failure, which the bake removes. */
export function inheritFailures(
  failures: ImageFailure[],
  image: string,
  isForced: boolean,
): Pick<RolloutSpec, 'failures' | 'retry'> {
  const failure = findFailure(failures, image);
  if (!failure) return { failures };
  const isChangeRetry = !isForced && getRetryTime(failure) === undefined;
  const retry: Retry = {
    failedAttemptCount: failure.attemptCount ?? 1,
    changeRetryCount: (failure.changeRetryCount ?? 0) + Number(isChangeRetry),
    followsCountedFailure: isCounted(failure),
    isForced,
  };
  // A forced rollout needs only its bake.
  return { failures: isForced ? appendFailure(failures, { ...failure, survivedMs: undefined }) : failures, retry };
}
