// The invariants of every history. The checks use the patches, the outcomes and each release's known behaviour, and
// none of the product's own decisions.
import assert from 'node:assert/strict';
import { getMinor, getTag, isUpdating, NEWEST_TAGS, OVERRIDE_TAG_KEY } from './simulation-history.ts';

export const BAKE_MINUTES = 5;
const BAKE_MS = BAKE_MINUTES * 60_000;
const STATE_ANNOTATION = 'eks-autoscaler-sync/state';

export const getDeploymentTag = ({ spec }) => getTag(spec.template.spec.containers[1].image);
export const getRolloutState = ({ metadata }) => JSON.parse(metadata.annotations[STATE_ANNOTATION] ?? '{}');

const parseRelease = (tag) => /^v1\.(\d+)\.(\d+)$/.exec(tag)?.slice(1).map(Number) ?? [];
const getBehaviour = (cluster, tag) => cluster.behaviours[tag] ?? 'works';
const isWorking = (cluster, tag) => ['works', 'starts-slowly'].includes(getBehaviour(cluster, tag));
const failsLate = (cluster, tag) => getBehaviour(cluster, tag).endsWith('-late');
/** A pull error is not attributed to the release. */
const isImageAtFault = (cluster, tag) => !isWorking(cluster, tag) && getBehaviour(cluster, tag) !== 'unpullable';
const findUpdateSince = (cluster, since) => cluster.updates.find(({ endsAt }) => endsAt >= since);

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

/** When `rollout` stopped counting as one in progress or in its bake, for any reason but a finished bake. */
const getAbortTime = ({ cluster, patchedAt, rollbackStartedAt, supersededAt }) =>
  Math.min(
    rollbackStartedAt ?? Infinity,
    supersededAt ?? Infinity,
    findUpdateSince(cluster, patchedAt)?.endsAt ?? Infinity,
  );
const getBakeEndTime = ({ verifiedAt = Infinity }) => verifiedAt + BAKE_MS;
/** Every late failure falls within the bake, unless a disturbance delays or hides it. */
const canPassBake = ({ cluster, tag, patchedAt }) =>
  isWorking(cluster, tag) || cluster.disturbanceTimes.some((time) => time >= patchedAt);
const hasBaked = (rollout) =>
  canPassBake(rollout) && getBakeEndTime(rollout) <= Math.min(Date.now(), getAbortTime(rollout));
const isInProgress = (rollout) => !hasBaked(rollout) && getAbortTime(rollout) > Date.now();

/** A failure before the end of the bake, with a recovered previous image and no other possible cause. */
function isAttributedFailure(rollout) {
  const { cluster, tag, previousTag, patchedAt, rolledBackAt, supersededAt = Infinity } = rollout;
  const otherCauseTimes = [...cluster.disturbanceTimes, findUpdateSince(cluster, patchedAt)?.startsAt, supersededAt];
  return (
    rolledBackAt !== undefined &&
    !hasBaked(rollout) &&
    isImageAtFault(cluster, tag) &&
    isWorking(cluster, previousTag) &&
    !otherCauseTimes.some((time) => time >= patchedAt && time <= rolledBackAt)
  );
}

const countClusters = (rollouts) => new Set(rollouts.map(({ cluster }) => cluster)).size;

/** Checks the fleet rule when the service starts a rollout of `tag` on `cluster`. */
export function checkFleetRule(clusters, cluster, tag) {
  const rollouts = clusters.flatMap((member) => member.rollouts).filter((rollout) => rollout.tag === tag);
  const baked = rollouts.filter(hasBaked);
  const inProgressCount =
    1 + countClusters(rollouts.filter((rollout) => rollout.cluster !== cluster && isInProgress(rollout)));
  assert.ok(
    inProgressCount <= Math.max(1, baked.length),
    `exceeded slow start: ${inProgressCount} clusters in rollout or bake of ${tag}, after ${baked.length} finished bakes`,
  );

  const lastBakeEndedAt = Math.max(0, ...baked.map(getBakeEndTime));
  const failures = rollouts.filter(
    (rollout) => isAttributedFailure(rollout) && rollout.rollbackStartedAt > lastBakeEndedAt,
  );
  assert.ok(countClusters(failures) < 2, `patched ${tag} after 2 consecutive failures`);
  assert.ok(
    !rollouts.some((rollout) => rollout.cluster === cluster && isAttributedFailure(rollout)),
    `patched ${tag} again after it failed on that cluster`,
  );
}

/** Checks a cluster for which no job is queued. */
export async function checkIdleCluster(cluster) {
  const { phase } = getRolloutState(await cluster.getDeployment());
  assert.ok(
    phase !== 'verifying' && phase !== 'rolling-back',
    `abandoned a rollout on ${cluster.name} in the phase ${phase}`,
  );
}

/** Checks every outcome of a history. */
export function checkOutcomes(clusters, outcomes) {
  for (const { cluster: arn, status, reason, image, desiredImage } of outcomes) {
    const cluster = clusters.find((member) => member.arn === arn);
    if (status === 'updated') {
      const tag = getTag(image);
      assert.ok(isWorking(cluster, tag) || failsLate(cluster, tag), `reported the failing ${tag} as updated`);
    }
    if (reason === 'quarantined') {
      // A quarantine covers the lower patch releases too.
      const tag = NEWEST_TAGS[parseRelease(getTag(desiredImage))[0]];
      const faultCount = clusters.filter((member) => isImageAtFault(member, tag)).length;
      assert.ok(isImageAtFault(cluster, tag) || faultCount >= 2, `quarantined the working ${tag} on ${cluster.name}`);
    }
  }
}

/** A change of the cluster's minor ends the period in which a verified image is rolled back. */
const hasOutlivedRollbackWindow = (cluster, tag) =>
  cluster.rollouts.some(
    (rollout) =>
      rollout.tag === tag &&
      rollout.verifiedAt !== undefined &&
      rollout.rollbackStartedAt === undefined &&
      findUpdateSince(cluster, rollout.patchedAt) !== undefined,
  );

/** After the faults have stopped, `cluster` runs a working image of its minor, or its outcome has a valid reason. */
export async function checkFinalState(cluster, { status, reason = status, findings }) {
  const tag = getDeploymentTag(await cluster.getDeployment());
  if (failsLate(cluster, tag) && hasOutlivedRollbackWindow(cluster, tag)) {
    const isReported = status === 'unhealthy' || findings.some(({ code }) => code === 'not-working');
    assert.ok(isReported, `did not report the failing ${tag} on ${cluster.name}: ${status}/${reason}`);
    return;
  }
  const validReasons = {
    'in-sync': parseRelease(tag)[0] === getMinor(cluster),
    'custom-image': tag === 'hotfix',
    'too-new': OVERRIDE_TAG_KEY in cluster.tags,
    // checkOutcomes validates each quarantine.
    quarantined: true,
    'retry-later': !isWorking(cluster, NEWEST_TAGS[getMinor(cluster)]),
  };
  assert.ok(isWorking(cluster, tag), `left the failing ${tag} on ${cluster.name}, as ${status}/${reason}`);
  assert.ok(validReasons[reason], `ended on ${tag} on ${cluster.name} with the invalid reason ${status}/${reason}`);
}
