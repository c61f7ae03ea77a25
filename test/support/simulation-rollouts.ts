// What follows for each rollout of a history from its patches and from the true state of its cluster.
import { DAY_MS, MINUTE_MS } from '../../src/util/time.ts';
import { failsAfterBake, isImageAtFault, isWorking, listCauses } from './simulation-cluster.ts';

export const BAKE_MINUTES = 5;
const BAKE_MS = BAKE_MINUTES * MINUTE_MS;
/** The service polls a bake every 30 seconds, and then awaits a loop. */
const BAKE_POLL_SLACK_MS = MINUTE_MS;

export const listRollouts = (clusters, tag) =>
  clusters.flatMap(({ rollouts }) => rollouts).filter((rollout) => rollout.tag === tag);
export const countClusters = (rollouts) => new Set(rollouts.map(({ cluster }) => cluster)).size;
export const findUpdateSince = (cluster, since) => cluster.updates.find(({ endsAt }) => endsAt >= since);
export const findEditSince = (cluster, since) => cluster.editTimes.find((time) => time >= since);
const findPause = ({ cluster, patchedAt }) => listCauses(cluster, patchedAt).find(({ mode }) => mode);

/** Whether anything but the service and the image acted on `cluster` between `from` and `to`. */
export const hasOtherCause = (cluster, from, to = Date.now()) =>
  listCauses(cluster, from, to).length > 0 ||
  [...cluster.disturbanceTimes, ...cluster.editTimes].some((time) => time >= from && time <= to);

/** When `rollout` stopped counting as one in progress or in its bake, for any reason but a finished bake or a pause. */
const getAbortTime = ({ cluster, patchedAt, rollbackStartedAt, failedAt, supersededAt }) =>
  Math.min(
    failedAt ?? Infinity,
    rollbackStartedAt ?? Infinity,
    supersededAt ?? Infinity,
    findUpdateSince(cluster, patchedAt)?.endsAt ?? Infinity,
  );

/** The earliest possible time. No patch shows the verification of a paused rollout. */
const getBakeEndTime = (rollout) =>
  Math.min(rollout.verifiedAt ?? Infinity, findPause(rollout)?.startedAt ?? Infinity) + BAKE_MS;

/** A release that fails within the bake passes it only if another cause delays or hides the failure. */
const canPassBake = ({ cluster, tag, patchedAt }) =>
  isWorking(cluster, tag) || failsAfterBake(cluster, tag) || hasOtherCause(cluster, patchedAt);

export const mayHaveBaked = (rollout) =>
  canPassBake(rollout) && getBakeEndTime(rollout) <= Math.min(Date.now(), getAbortTime(rollout));

/** Whether the bake of `rollout`, whose image works, was certainly complete at `time`. */
export const hasBakedBy = ({ cluster, patchedAt, verifiedAt = Infinity }, time) =>
  verifiedAt + BAKE_MS + BAKE_POLL_SLACK_MS < time &&
  !hasOtherCause(cluster, patchedAt, verifiedAt + BAKE_MS + BAKE_POLL_SLACK_MS);

export const holdsSlot = (rollout) =>
  !mayHaveBaked(rollout) &&
  getAbortTime(rollout) > Date.now() &&
  !findPause(rollout) &&
  !findEditSince(rollout.cluster, rollout.patchedAt);

/** A failure of the image with no other possible cause, after which the previous image has worked for 24 hours. */
export function isAttributedFailure({ cluster, tag, previousTag, patchedAt, rolledBackAt, supersededAt = Infinity }) {
  return (
    rolledBackAt !== undefined &&
    isImageAtFault(cluster, tag) &&
    isWorking(cluster, previousTag) &&
    Math.min(findUpdateSince(cluster, patchedAt)?.startsAt ?? Infinity, supersededAt) > rolledBackAt &&
    !hasOtherCause(cluster, patchedAt, rolledBackAt) &&
    !listCauses(cluster, rolledBackAt, rolledBackAt + DAY_MS).some(({ behaviour }) => behaviour) &&
    // Two restarts are a crash loop of the previous image.
    cluster.restartTimes.filter((time) => time > rolledBackAt && time < rolledBackAt + DAY_MS).length < 2
  );
}

const isRetry = ({ cluster, tag, patchedAt }) =>
  listRollouts([cluster], tag).some((earlier) => earlier.patchedAt < patchedAt && isAttributedFailure(earlier));

/** Whether `tag` has failed on two clusters, with no first attempt that baked in between. */
export function hasConsecutiveFailures(clusters, tag) {
  const rollouts = listRollouts(clusters, tag);
  const failures = rollouts.filter(isAttributedFailure);
  const bakes = rollouts.filter((rollout) => mayHaveBaked(rollout) && !isRetry(rollout));
  const isBetween = (bake, first, second) =>
    getBakeEndTime(bake) <= second.rolledBackAt && !hasBakedBy(bake, first.rollbackStartedAt);
  return failures.some((first) =>
    failures.some(
      (second) =>
        second.cluster !== first.cluster &&
        second.rolledBackAt >= first.rolledBackAt &&
        !bakes.some((bake) => isBetween(bake, first, second)),
    ),
  );
}

/** Whether a reconciliation found the restored image broken within 24 hours of the rollback. */
export const isRefuted = ({ cluster, previousTag, rollbackStartedAt, supersededAt = Infinity }) =>
  cluster.observedFailures.some(
    ({ tag, time }) =>
      tag === previousTag && time > rollbackStartedAt && time < Math.min(rollbackStartedAt + DAY_MS, supersededAt),
  );
