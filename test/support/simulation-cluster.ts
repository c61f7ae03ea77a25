// The true state of a simulated cluster: how each release behaves on it, and which other causes of failure it has.
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../src/util/time.ts';

export const NEWEST_TAGS = { 33: 'v1.33.10', 34: 'v1.34.5', 35: 'v1.35.2' };
export const EXTERNAL_TAGS = ['hotfix', 'v1.33.4', 'v1.34.3', 'v1.35.0'];
export const OVERRIDE_TAG_KEY = 'eks-autoscaler-sync:image-tag';
const MODE_TAG_KEY = 'eks-autoscaler-sync:mode';
const COMMAND = ['./cluster-autoscaler', '--cloud-provider=aws'];

export const getTag = (image) => /:([^:@/]+)(?:@|$)/.exec(image)[1];
export const getMinor = (cluster) => Number(cluster.getVersion().slice(2));
export const isUpdating = (cluster) => cluster.updates.some(({ endsAt }) => endsAt > Date.now());

/** Releases that work until `delayMs` after the image was set, and then have `behaviour`. */
const DELAYED_FAILURES = {
  'panics-after-bake': { delayMs: 40 * MINUTE_MS, behaviour: 'panics' },
  'hangs-after-bake': { delayMs: 3 * HOUR_MS, behaviour: 'hangs-silently' },
};

const WORKING_BEHAVIOURS = new Set(['works', 'starts-slowly', 'denied-describe-nodegroup']);

export const getReleaseBehaviour = (cluster, tag) => cluster.releaseBehaviours[tag] ?? 'works';
export const isWorking = (cluster, tag) => WORKING_BEHAVIOURS.has(getReleaseBehaviour(cluster, tag));
export const failsAfterBake = (cluster, tag) => getReleaseBehaviour(cluster, tag) in DELAYED_FAILURES;
export const canPassVerification = (cluster, tag) =>
  isWorking(cluster, tag) || failsAfterBake(cluster, tag) || getReleaseBehaviour(cluster, tag).endsWith('-late');
/** A pull error is not attributed to the release. */
export const isImageAtFault = (cluster, tag) =>
  !isWorking(cluster, tag) && getReleaseBehaviour(cluster, tag) !== 'unpullable';

const buildEnvironment = (value) => ({ env: [{ name: 'AWS_REGION', value }] });

/** Causes other than the image. `startEdit` and `endEdit` are an operator's changes of the container. */
export const CAUSES = {
  awsOutage: { behaviour: 'aws-outage', isAwsError: true },
  lostCredentials: { behaviour: 'loses-credentials', isAwsError: true },
  lostLease: { behaviour: 'loses-lease' },
  loadPeak: { behaviour: 'oom' },
  growth: { behaviour: 'oom', endEdit: ({ length }) => ({ resources: { limits: { memory: `${length + 1}Gi` } } }) },
  wrongEnvironment: {
    behaviour: 'panics',
    startEdit: () => buildEnvironment('invalid'),
    endEdit: () => buildEnvironment('eu-west-1'),
  },
  wrongFlag: {
    behaviour: 'unknown-flag',
    startEdit: () => ({ command: [...COMMAND, '--misspelt-option'] }),
    endEdit: () => ({ command: COMMAND }),
  },
  reportMode: { mode: 'report' },
  offMode: { mode: 'off' },
};

/** The causes that were active at any time from `from` to `to`. */
export const listCauses = (cluster, from, to = Date.now()) =>
  cluster.causes.filter(({ startedAt, endedAt = Infinity }) => startedAt <= to && endedAt >= from);
const listActiveCauses = (cluster) => cluster.causes.filter(({ endedAt }) => endedAt === undefined);
export const isPaused = (cluster) => MODE_TAG_KEY in cluster.tags;

function getCurrentBehaviour(cluster, tag) {
  const release = getReleaseBehaviour(cluster, tag);
  // A release that cannot complete a loop fails before another cause can affect it.
  if (!canPassVerification(cluster, tag)) return release;
  const cause = listActiveCauses(cluster).find(({ behaviour }) => behaviour);
  if (cause || !failsAfterBake(cluster, tag)) return cause?.behaviour ?? release;
  const { delayMs, behaviour } = DELAYED_FAILURES[release];
  return tag === cluster.image.tag && Date.now() >= cluster.image.setAt + delayMs ? behaviour : 'works';
}

/** Passes the current behaviours to the sandbox, after advancing it to the present with the previous ones. */
async function updateBehaviours(cluster) {
  await cluster.getDeployment();
  const previousBehaviour = cluster.behaviours[cluster.image.tag];
  for (const tag of [...Object.values(NEWEST_TAGS), ...EXTERNAL_TAGS]) {
    cluster.behaviours[tag] = getCurrentBehaviour(cluster, tag);
  }
  if (cluster.behaviours[cluster.image.tag] !== previousBehaviour) cluster.lastChangeAt = Date.now();
}

/** Records that the Deployment's image has the tag `tag` from now on. */
export async function recordImage(state, cluster, tag) {
  if (cluster.image?.tag === tag) return;
  Object.assign(cluster, { image: { tag, setAt: Date.now() }, lastChangeAt: Date.now() });
  await updateBehaviours(cluster);
  const delayMs = DELAYED_FAILURES[getReleaseBehaviour(cluster, tag)]?.delayMs;
  if (delayMs) state.setTimer(delayMs, () => updateBehaviours(cluster));
}

export async function editContainer(cluster, changes) {
  cluster.editTimes.push(Date.now());
  cluster.lastChangeAt = Date.now();
  await cluster.patchContainer(changes);
}

/** A cluster has at most one pause and one other cause at a time. */
export async function startCause(state, cluster, name, seconds) {
  const { mode, startEdit, endEdit } = CAUSES[name];
  if (listActiveCauses(cluster).some((other) => Boolean(other.mode) === Boolean(mode))) return;
  const cause = { ...CAUSES[name], startedAt: Date.now() };
  cluster.causes.push(cause);
  state.addToTimeline(cluster, `start of ${name}`);
  if (mode) cluster.tags[MODE_TAG_KEY] = mode;
  if (startEdit) await editContainer(cluster, startEdit());
  await updateBehaviours(cluster);

  state.setTimer(seconds * SECOND_MS, async () => {
    cause.endedAt = Date.now();
    state.addToTimeline(cluster, `end of ${name}`);
    if (mode) delete cluster.tags[MODE_TAG_KEY];
    await updateBehaviours(cluster);
    if (endEdit) await editContainer(cluster, endEdit(cluster.editTimes));
  });
}

/** How long after a change of the pod or of its behaviour a failure is visible. The default covers a handover and three loops. */
const DETECTION_DELAYS_MS = {
  // Two runs of 12 loops.
  oom: 5 * MINUTE_MS,
  'crashes-late': 5 * MINUTE_MS,
  // 10 minutes without a loop, or without a pod.
  'hangs-silently': 11 * MINUTE_MS,
  'hangs-late': 13 * MINUTE_MS,
  unpullable: 11 * MINUTE_MS,
};

export const isBroken = ({ behaviours, image }) => !WORKING_BEHAVIOURS.has(behaviours[image.tag]);

export const isDetectablyBroken = (cluster) =>
  isBroken(cluster) &&
  Date.now() - cluster.lastChangeAt >= (DETECTION_DELAYS_MS[cluster.behaviours[cluster.image.tag]] ?? MINUTE_MS);
