// The inputs of the simulation: a fleet and a sequence of actions.
import * as fc from 'fast-check';
import { computeDigest } from '../../sandbox/registry.ts';
import {
  CAUSES,
  editContainer,
  EXTERNAL_TAGS,
  getMinor,
  getTag,
  isUpdating,
  NEWEST_TAGS,
  OVERRIDE_TAG_KEY,
  recordImage,
  startCause,
} from './simulation-cluster.ts';

const CLUSTER_COUNT = 4;

export const WEBHOOKS = {
  none: undefined,
  digest: (image) => (image.includes('@') ? image : `${image}@${computeDigest(getTag(image))}`),
  mirror: (image) => image.replace(/^registry\.k8s\.io/, 'mirror.localhost'),
};

const buildRecord = (fields) => fc.record(fields, { noNullPrototype: true });
const buildPerCluster = (arbitrary) => fc.array(arbitrary, { minLength: CLUSTER_COUNT, maxLength: CLUSTER_COUNT });

/** A release's behaviour on each cluster: the same on all of them, or on some, with the others working. */
const buildReleaseBehaviours = (...behaviours) =>
  fc
    .tuple(fc.constantFrom(...behaviours), fc.boolean(), buildPerCluster(fc.boolean()))
    .map(([behaviour, affectsAll, isAffected]) => isAffected.map((flag) => (affectsAll || flag ? behaviour : 'works')));

const buildAction = (weight, kind, fields = {}) => ({
  weight,
  arbitrary: buildRecord({
    kind: fc.constant(kind),
    clusterIndex: fc.nat(CLUSTER_COUNT - 1),
    ...fields,
    waitSeconds: fc.constantFrom(0, 3, 3, 20, 35, 150, 400),
  }),
});
const externalTag = fc.constantFrom('hotfix', ...EXTERNAL_TAGS);
const outageSeconds = fc.constantFrom(10, 100, 400);

const causeFields = {
  cause: fc.constantFrom(...Object.keys(CAUSES)),
  isAffected: fc.oneof(buildPerCluster(fc.boolean()), buildPerCluster(fc.constant(true))),
  seconds: fc.constantFrom(30, 100, 400, 1200, 7200, 30 * 3600),
};

const COMMON_ACTIONS = [
  buildAction(3, 'changeVersion', {
    minorDelta: fc.constantFrom(1, 1, -1),
    delivery: fc.constantFrom('prompt', 'twice', 'late', 'lost'),
    seconds: fc.constantFrom(0, 40),
  }),
  buildAction(3, 'sweep'),
  buildAction(3, 'backfill'),
  buildAction(2, 'wait', { hours: fc.constantFrom(1, 2, 5) }),
  buildAction(1, 'deliverLateEvents'),
  buildAction(1, 'toggleRegistryOutage'),
  buildAction(2, 'startApiOutageAfterCalls', { callCount: fc.nat(30), seconds: outageSeconds }),
  buildAction(2, 'startApiOutageAfterPatch', { seconds: outageSeconds }),
  buildAction(2, 'restartContainers'),
  buildAction(2, 'evictPods'),
  buildAction(2, 'setImage', { tag: externalTag }),
  buildAction(2, 'setImageBeforePatch', { tag: externalTag }),
  buildAction(1, 'overrideWithTooNewTag'),
  buildAction(1, 'killWorkers'),
];

const CAUSE_ACTIONS = [
  buildAction(6, 'startCause', causeFields),
  // The delays fall in the handover, the verification, the bake, and the rest of the 24 hours.
  buildAction(10, 'startCauseAfterPatch', { ...causeFields, delaySeconds: fc.constantFrom(0, 30, 100, 900, 5 * 3600) }),
  buildAction(2, 'editContainer'),
];

const FAULTY_RELEASES = {
  'v1.34.5': [
    'works',
    'starts-slowly',
    'hangs',
    'crashes',
    'panics',
    'loop-ends-early',
    'crashes-late',
    'hangs-late',
    'panics-after-bake',
    'hangs-after-bake',
  ],
  'v1.35.2': ['works', 'works', 'hangs-without-status', 'crashes', 'crashes-late', 'panics-after-bake', 'unpullable'],
};
const WORKING_RELEASES = { 'v1.34.5': ['works', 'works', 'starts-slowly', 'denied-describe-nodegroup'] };

const buildHistories = (releases, actions) =>
  buildRecord({
    behaviours: buildRecord(
      Object.fromEntries(Object.entries(releases).map(([tag, names]) => [tag, buildReleaseBehaviours(...names)])),
    ),
    // Most clusters need v1.34.5, so that they compete for its slots.
    clusters: buildPerCluster(
      buildRecord({
        minor: fc.constantFrom(33, 34, 34, 34, 34, 35),
        webhook: fc.constantFrom('none', 'none', 'digest', 'mirror'),
      }),
    ),
    actions: fc.array(fc.oneof(...actions), { minLength: 4, maxLength: 14, size: 'max' }),
  });

export const RANDOM_HISTORIES = {
  'faulty releases': buildHistories(FAULTY_RELEASES, COMMON_ACTIONS),
  'other causes': buildHistories(WORKING_RELEASES, [...COMMON_ACTIONS, ...CAUSE_ACTIONS]),
  'faulty releases and other causes': buildHistories(FAULTY_RELEASES, [...COMMON_ACTIONS, ...CAUSE_ACTIONS]),
};

const listAffectedClusters = ({ clusters }, { isAffected }) =>
  clusters.filter((_, index) => isAffected?.[index] ?? true);

function recordDisturbance(cluster) {
  cluster.disturbanceTimes.push(Date.now());
  cluster.lastChangeAt = Date.now();
}

/** Each takes the simulation's state, the cluster at `clusterIndex` and the action. */
export const ACTIONS = {
  async changeVersion({ sandbox, lateEvents }, cluster, { minorDelta, delivery, seconds }) {
    const minor = getMinor(cluster) + minorDelta;
    if (isUpdating(cluster) || !NEWEST_TAGS[minor]) return;
    const event = cluster.startUpgrade(`1.${minor}`, { seconds });
    if (delivery === 'late' || delivery === 'twice') lateEvents.push({ ...event, id: `duplicate-${event.id}` });
    if (delivery === 'prompt' || delivery === 'twice') await sandbox.lambda.invoke('on-eks-event', event);
  },
  async deliverLateEvents({ sandbox, lateEvents }) {
    while (lateEvents.length > 0) await sandbox.lambda.invoke('on-eks-event', lateEvents.pop());
  },
  sweep: ({ sandbox }) => sandbox.lambda.invoke('drift-check', {}),
  backfill: ({ sandbox, clusters }) =>
    sandbox.lambda.invoke('backfill', { clusters: clusters.map(({ name }) => name) }),
  toggleRegistryOutage(state) {
    state.isRegistryDown = !state.isRegistryDown;
    // A cold worker has no cached listing.
    return state.sandbox.lambda.kill('worker');
  },
  startApiOutageAfterCalls(_, cluster, { callCount, seconds }) {
    cluster.faults.outageAfterCalls = { callCount, seconds };
  },
  startApiOutageAfterPatch(_, cluster, { seconds }) {
    cluster.faults.outageAfterPatchSeconds = seconds;
  },
  restartContainers(_, cluster) {
    recordDisturbance(cluster);
    cluster.restartTimes.push(Date.now());
    return cluster.restartContainers();
  },
  evictPods(_, cluster) {
    recordDisturbance(cluster);
    return cluster.evictPods();
  },
  async startCause(state, _, action) {
    for (const cluster of listAffectedClusters(state, action))
      await startCause(state, cluster, action.cause, action.seconds);
  },
  /** Each cluster starts one such cause at each rollout, so a second one meets the retry. */
  startCauseAfterPatch(state, _, action) {
    for (const cluster of listAffectedClusters(state, action)) cluster.pendingCauses.push(action);
  },
  editContainer: (_, cluster) =>
    editContainer(cluster, { resources: { requests: { cpu: `${cluster.editTimes.length + 1}` } } }),
  /** The runner waits for the action's `hours`. */
  wait() {},
  async setImage(state, cluster, { tag }) {
    const rollout = cluster.rollouts.at(-1);
    if (rollout) rollout.supersededAt ??= Date.now();
    await cluster.setImage(tag);
    await recordImage(state, cluster, tag);
  },
  setImageBeforePatch(_, cluster, { tag }) {
    cluster.faults.racingTag = tag;
  },
  overrideWithTooNewTag: (_, cluster) => Object.assign(cluster.tags, { [OVERRIDE_TAG_KEY]: 'v1.36.0' }),
  killWorkers: ({ sandbox }) => sandbox.lambda.kill('worker'),
};
