// The inputs of the simulation: a fleet and a sequence of actions.
import * as fc from 'fast-check';
import { computeDigest } from '../../sandbox/registry.ts';

const CLUSTER_COUNT = 4;
export const NEWEST_TAGS = { 33: 'v1.33.10', 34: 'v1.34.5', 35: 'v1.35.2' };
export const OVERRIDE_TAG_KEY = 'eks-autoscaler-sync:image-tag';

export const getTag = (image) => /:([^:@/]+)(?:@|$)/.exec(image)[1];
export const getMinor = (cluster) => Number(cluster.getVersion().slice(2));
export const isUpdating = (cluster) => cluster.updates.some(({ endsAt }) => endsAt > Date.now());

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
const externalTag = fc.constantFrom('hotfix', 'hotfix', 'v1.33.4', 'v1.34.3', 'v1.35.0');
const outageSeconds = fc.constantFrom(10, 100, 400);

export const randomHistory = buildRecord({
  behaviours: buildRecord({
    'v1.34.5': buildReleaseBehaviours(
      'works',
      'works',
      'starts-slowly',
      'hangs',
      'crashes',
      'crashes-late',
      'crashes-late',
      'hangs-late',
    ),
    'v1.35.2': buildReleaseBehaviours(
      'works',
      'works',
      'hangs-without-status',
      'crashes',
      'crashes-late',
      'unpullable',
    ),
  }),
  // Most clusters need v1.34.5, so that they compete for its slots.
  clusters: buildPerCluster(
    buildRecord({
      minor: fc.constantFrom(33, 34, 34, 34, 34, 35),
      webhook: fc.constantFrom('none', 'none', 'digest', 'mirror'),
    }),
  ),
  actions: fc.array(
    fc.oneof(
      buildAction(3, 'changeVersion', {
        minorDelta: fc.constantFrom(1, 1, -1),
        delivery: fc.constantFrom('prompt', 'twice', 'late', 'lost'),
        seconds: fc.constantFrom(0, 40),
      }),
      buildAction(3, 'sweep'),
      buildAction(3, 'backfill'),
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
    ),
    { minLength: 4, maxLength: 14, size: 'max' },
  ),
});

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
    cluster.disturbanceTimes.push(Date.now());
    return cluster.restartContainers();
  },
  evictPods(_, cluster) {
    cluster.disturbanceTimes.push(Date.now());
    return cluster.evictPods();
  },
  async setImage(_, cluster, { tag }) {
    const rollout = cluster.rollouts.at(-1);
    if (rollout) rollout.supersededAt ??= Date.now();
    await cluster.setImage(tag);
  },
  setImageBeforePatch(_, cluster, { tag }) {
    cluster.faults.racingTag = tag;
  },
  overrideWithTooNewTag: (_, cluster) => Object.assign(cluster.tags, { [OVERRIDE_TAG_KEY]: 'v1.36.0' }),
  killWorkers: ({ sandbox }) => sandbox.lambda.kill('worker'),
};
