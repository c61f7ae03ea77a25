// The invariants of every history. The checks use the patches, the outcomes and each release's known behaviour, and
// none of the product's own decisions.
import assert from 'node:assert/strict';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/util/time.ts';
import {
  canPassVerification,
  getMinor,
  getReleaseBehaviour,
  getTag,
  isDetectablyBroken,
  isImageAtFault,
  isPaused,
  isUpdating,
  isWorking,
  listCauses,
  NEWEST_TAGS,
  OVERRIDE_TAG_KEY,
} from './simulation-cluster.ts';
import {
  countClusters,
  findEditSince,
  findUpdateSince,
  hasBakedBy,
  hasConsecutiveFailures,
  hasOtherCause,
  holdsSlot,
  isAttributedFailure,
  isRefuted,
  listRollouts,
  mayHaveBaked,
} from './simulation-rollouts.ts';

export const MAX_SWEEP_INTERVAL_MS = 6 * HOUR_MS;
const MAX_RETRY_COUNT = 3;
const STATE_ANNOTATION = 'eks-autoscaler-sync/state';

export const getDeploymentTag = ({ spec }) => getTag(spec.template.spec.containers[1].image);
export const getRolloutState = ({ metadata }) => JSON.parse(metadata.annotations[STATE_ANNOTATION] ?? '{}');

const parseRelease = (tag) => /^v1\.(\d+)\.(\d+)$/.exec(tag)?.slice(1).map(Number) ?? [];

function omitManagedFields({ metadata: { labels, annotations }, spec }) {
  const copy = structuredClone(spec);
  delete copy.template.spec.containers[1].image;
  return { labels, annotations: { ...annotations, [STATE_ANNOTATION]: undefined }, spec: copy };
}

/** Checks one patch by the service, given the Deployment `before` and `after` it. */
export function checkPatch(cluster, before, after) {
  assert.deepEqual(
    omitManagedFields(after),
    omitManagedFields(before),
    'changed more than the image and the annotation',
  );

  const [oldTag, newTag] = [before, after].map(getDeploymentTag);
  const [oldState, state] = [before, after].map(getRolloutState);
  if (state.phase === 'verified' && oldState.phase !== 'verified') {
    assert.equal(getTag(state.image), newTag, 'verified an external change');
  }
  if (oldTag === newTag) return;
  if (state.phase === 'rolling-back') {
    assert.equal(getTag(state.image), oldTag, 'rolled back an external change');
    checkRollback(cluster.rollouts.at(-1));
    return;
  }

  const [[minor, patch], [oldMinor, oldPatch]] = [newTag, oldTag].map(parseRelease);
  assert.notEqual(oldTag, 'hotfix', 'replaced a custom image');
  assert.ok(minor <= getMinor(cluster), "selected a minor above the cluster's");
  assert.ok(
    oldMinor !== getMinor(cluster) || (minor === oldMinor && patch > oldPatch),
    "downgraded a release of the cluster's minor",
  );
  assert.ok(!isUpdating(cluster), 'patched during a control plane update');
}

function checkRollback(rollout) {
  const { cluster, tag, patchedAt } = rollout;
  assert.ok(Date.now() < patchedAt + DAY_MS + MINUTE_MS, `rolled back ${tag} more than 24 hours after the patch`);
  if (!isWorking(cluster, tag)) return;

  const editedAt = findEditSince(cluster, patchedAt);
  assert.ok(
    editedAt === undefined || hasOtherCause(cluster, patchedAt, editedAt - 1000),
    `rolled back ${tag} for a failure that began after an operator's edit`,
  );
  const causes = listCauses(cluster, patchedAt).filter(({ behaviour }) => behaviour);
  const isOnlyAwsFailing = causes.length > 0 && causes.every(({ isAwsError }) => isAwsError);
  assert.ok(
    !isOnlyAwsFailing || !hasBakedBy(rollout, causes[0].startedAt),
    `rolled back ${tag} after its bake for a failed AWS call`,
  );
}

/** Checks a call of the service that changes an object. */
export function checkWrite(cluster, action) {
  assert.ok(!isPaused(cluster), `wrote to the paused ${cluster.name}: ${action}`);
}

/** Checks the fleet rule when the service starts a rollout of `tag` on `cluster`. */
export function checkFleetRule(clusters, cluster, tag) {
  const rollouts = listRollouts(clusters, tag);
  const isQuarantined = hasConsecutiveFailures(clusters, tag);
  const bakedCount = isQuarantined ? 0 : rollouts.filter(mayHaveBaked).length;
  const slotCount = 1 + countClusters(rollouts.filter((rollout) => rollout.cluster !== cluster && holdsSlot(rollout)));
  assert.ok(
    slotCount <= Math.max(1, bakedCount),
    `exceeded slow start: ${slotCount} clusters in rollout or bake of ${tag}, after ${bakedCount} finished bakes`,
  );
  assert.ok(
    !isQuarantined || listRollouts([cluster], tag).length > 0,
    `patched ${tag} on a further cluster after 2 consecutive failures`,
  );
}

/** Checks the limits on retries when the service starts a rollout of `tag` on `cluster`. */
export function checkRetry(cluster, tag) {
  const earlierRollouts = listRollouts([cluster], tag);
  const { rollbackStartedAt, supersededAt, patchedAt } = earlierRollouts.at(-1) ?? {};
  // After an update of the control plane or an external change, the rollout is not a retry of the last one.
  if (rollbackStartedAt !== undefined && supersededAt === undefined && !findUpdateSince(cluster, patchedAt)) {
    assert.ok(!isDetectablyBroken(cluster), `retried ${tag} while the autoscaler was broken`);
  }

  const failures = earlierRollouts.filter(isAttributedFailure);
  if (failures.length === 0) return;
  if (findEditSince(cluster, failures[0].rollbackStartedAt)) {
    assert.ok(failures.length <= MAX_RETRY_COUNT, `retried ${tag} more than ${MAX_RETRY_COUNT} times`);
    return;
  }
  // The behaviour 'crashes' ends with a failed AWS call.
  const hasRetry = canPassVerification(cluster, tag) || getReleaseBehaviour(cluster, tag) === 'crashes';
  assert.ok(hasRetry, `patched ${tag} again after it failed its verification on that cluster`);
  assert.ok(failures.length < 2, `patched ${tag} a third time on ${cluster.name}`);
  assert.ok(
    Date.now() >= failures[0].rollbackStartedAt + HOUR_MS - MINUTE_MS,
    `retried ${tag} within an hour of its rollback`,
  );
}

/** Checks a cluster for which no job is queued. */
export async function checkIdleCluster(cluster, lastSweepAt) {
  const { phase } = getRolloutState(await cluster.getDeployment());
  if (phase !== 'verifying' && phase !== 'rolling-back') return;
  // The annotation cannot change during a pause, and no event announces the end of one.
  const pause = listCauses(cluster, lastSweepAt).find(({ mode }) => mode);
  assert.ok(pause, `abandoned a rollout on ${cluster.name} in the phase ${phase}`);

  const { tag, patchedAt, supersededAt } = cluster.rollouts.at(-1);
  if (phase !== 'verifying' || !isPaused(cluster) || supersededAt || canPassVerification(cluster, tag)) return;
  assert.ok(
    cluster.lastUnhealthyAt > patchedAt || findUpdateSince(cluster, patchedAt),
    `did not report the failing ${tag} on the paused ${cluster.name}`,
  );
}

/** Whether `cluster` has, or may appear to have, a failure of `tag`. */
const canBlameImage = (cluster, tag) =>
  listRollouts([cluster], tag).some(
    ({ patchedAt }) =>
      isImageAtFault(cluster, tag) || listCauses(cluster, patchedAt).some(({ behaviour }) => behaviour),
  );

/** Checks an outcome at the time when it is logged. */
export function checkOutcome(clusters, cluster, { status, reason, image, desiredImage }) {
  if (status === 'updated') {
    assert.ok(canPassVerification(cluster, getTag(image)), `reported the failing ${getTag(image)} as updated`);
  }
  if (status === 'updated' || status === 'in-sync') {
    const behaviour = cluster.behaviours[cluster.image.tag];
    assert.ok(
      !isDetectablyBroken(cluster),
      `reported a broken autoscaler (${behaviour}) on ${cluster.name} as ${status}`,
    );
  }
  if (reason === 'quarantined') {
    // A quarantine covers the lower patch releases too.
    const tag = NEWEST_TAGS[parseRelease(getTag(desiredImage))[0]];
    const blamingClusters = clusters.filter((member) => canBlameImage(member, tag));
    assert.ok(
      blamingClusters.includes(cluster) || blamingClusters.length >= 2,
      `quarantined the working ${tag} on ${cluster.name}`,
    );
  }
}

/** The cases in which a verified image that fails stays: the 24 hours ended early, or passed with no rollback possible. */
const hasOutlivedRollbackWindow = (cluster, tag) =>
  listRollouts([cluster], tag).some(
    ({ patchedAt, verifiedAt, rollbackStartedAt }) =>
      rollbackStartedAt === undefined &&
      ((verifiedAt !== undefined && findUpdateSince(cluster, patchedAt)) ||
        findEditSince(cluster, patchedAt) ||
        listCauses(cluster, patchedAt + DAY_MS - MAX_SWEEP_INTERVAL_MS, patchedAt + DAY_MS).length > 0),
  );

/** The rollouts of `tag` whose failure still counts, although another cause brought it about. */
const listUnrefutedFailures = (cluster, tag) =>
  listRollouts([cluster], tag).filter((rollout) => rollout.rollbackStartedAt !== undefined && !isRefuted(rollout));

/** Whether `cluster` may keep a quarantine of `tag` for ever. */
function canStayQuarantined(cluster, tag) {
  const rollouts = listRollouts([cluster], tag);
  if (isImageAtFault(cluster, tag)) return rollouts.length > 0;
  const wasRevertedWhileBroken = rollouts.some(
    ({ patchedAt, supersededAt, rollbackStartedAt }) =>
      rollbackStartedAt === undefined &&
      supersededAt < patchedAt + DAY_MS &&
      cluster.observedFailures.some(({ time }) => time > patchedAt && time <= supersededAt),
  );
  const failures = listUnrefutedFailures(cluster, tag);
  const hasUsedRetries =
    failures.length >= (findEditSince(cluster, failures.at(-1)?.rollbackStartedAt) ? MAX_RETRY_COUNT + 1 : 2);
  // A lost lease in a verification gets no retry, because an image can cause one.
  const hasLostLease = failures.some(
    ({ patchedAt, verifiedAt, rollbackStartedAt }) =>
      verifiedAt === undefined &&
      listCauses(cluster, patchedAt, rollbackStartedAt).some(({ behaviour }) => behaviour === 'loses-lease'),
  );
  return wasRevertedWhileBroken || hasUsedRetries || hasLostLease;
}

/** Whether a failure of `tag` on `cluster` may count for ever. A cluster that no longer needs `tag` does not retry it. */
function canKeepFailure(cluster, tag) {
  const { tag: currentTag } = cluster.image;
  const needsTag = NEWEST_TAGS[getMinor(cluster)] === tag && !(OVERRIDE_TAG_KEY in cluster.tags);
  const canRetry =
    needsTag && currentTag !== 'hotfix' && (currentTag === tag || parseRelease(currentTag)[0] !== getMinor(cluster));
  return canStayQuarantined(cluster, tag) || (!canRetry && listUnrefutedFailures(cluster, tag).length > 0);
}

/** Three days after the last cause, `cluster` runs a working image of its minor, or its outcome has a valid reason. */
export function checkFinalState(clusters, cluster) {
  const { status, reason = status } = cluster.lastOutcome;
  const { tag } = cluster.image;
  if (!isWorking(cluster, tag) && hasOutlivedRollbackWindow(cluster, tag)) {
    assert.equal(status, 'unhealthy', `did not report the failing ${tag} on ${cluster.name}: ${status}/${reason}`);
    return;
  }
  const desiredTag = NEWEST_TAGS[getMinor(cluster)];
  const validReasons = {
    'in-sync': parseRelease(tag)[0] === getMinor(cluster),
    'custom-image': tag === 'hotfix',
    'too-new': OVERRIDE_TAG_KEY in cluster.tags,
    quarantined:
      canStayQuarantined(cluster, desiredTag) ||
      clusters.filter((member) => canKeepFailure(member, desiredTag)).length >= 2,
    'retry-later': !isWorking(cluster, desiredTag),
  };
  assert.ok(isWorking(cluster, tag), `left the failing ${tag} on ${cluster.name}, as ${status}/${reason}`);
  assert.ok(validReasons[reason], `ended on ${tag} on ${cluster.name} with the invalid reason ${status}/${reason}`);
}
