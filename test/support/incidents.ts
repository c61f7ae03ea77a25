// Failures that begin while an autoscaler runs, and the sweeps that observe them.
import { advanceClock } from '../../sandbox/clock.ts';
import { addOutdatedCluster, listImagePatches, NEW_IMAGE, NEW_TAG } from './rollouts.ts';
import { getStatusLabels } from './sandbox.ts';

export const OLD_TAG = 'v1.33.4';

/** A 1.34 cluster on NEW_IMAGE, which the service has never patched. */
export const addCurrentCluster = (sandbox, { install, ...options } = {}) =>
  sandbox.addCluster({ version: '1.34', autoscaler: { image: NEW_IMAGE, ...install }, ...options });

/** A cluster that a sweep has updated to NEW_IMAGE. */
export async function addUpdatedCluster(sandbox, options) {
  const cluster = addOutdatedCluster(sandbox, 'works', options);
  await sandbox.runSweep();
  return cluster;
}

/** Applies from the current time. By default to both releases, as a cause that is not the image does. */
export async function setBehaviour(cluster, behaviour, tags = [OLD_TAG, NEW_TAG]) {
  // A request advances the simulation with the previous behaviour.
  await cluster.getImage();
  for (const tag of tags) cluster.behaviours[tag] = behaviour;
}

/** The outcome that the worker logged last for `cluster`, whether or not it was published. */
export const getLastOutcome = (sandbox, cluster) =>
  sandbox.listLogEvents('outcome').findLast((outcome) => outcome.cluster === cluster.arn);

export const getLabel = (outcome) => getStatusLabels([outcome])[0];

/** Runs a sweep after `delayMs`, and returns the last outcome of `cluster`. */
export async function reconcileAfter(sandbox, cluster, delayMs, options) {
  advanceClock(delayMs);
  await sandbox.runSweep(options);
  return getLastOutcome(sandbox, cluster);
}

/** Runs a sweep after each delay, and returns the label of `cluster` after each. */
export async function listLabelsAfter(sandbox, cluster, ...delaysMs) {
  const labels = [];
  for (const delayMs of delaysMs) labels.push(getLabel(await reconcileAfter(sandbox, cluster, delayMs)));
  return labels;
}

/** The tag of each image patch of `cluster`, in order. */
export const listPatchedTags = (sandbox, cluster) =>
  listImagePatches(sandbox)
    .filter((call) => call.cluster === cluster.arn)
    .map(({ request }) => JSON.parse(request.body).spec.template.spec.containers[0].image.split(':').at(-1));

export const setMemoryLimit = (cluster, memory) => cluster.patchContainer({ resources: { limits: { memory } } });

/** Drain options that stop once an outcome with `status` is published. */
export const stopAtStatus = (sandbox, status) => ({
  until: () => sandbox.aws.outcomes.some((outcome) => outcome.status === status),
});

export const findFinding = ({ findings }, code) => findings.find((finding) => finding.code === code);
