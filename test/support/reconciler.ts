// Runs one pass of the reconciler on a cluster whose signals are in memory, up to its first write.
import { buildAutoscalerObjects } from '../../sandbox/cluster/install.ts';
import { computeDigest, PUBLISHED_TAGS } from '../../sandbox/registry.ts';
import { createCanarySlot } from '../../src/app/reconcile/canary-slot.ts';
import { createObservedCluster } from '../../src/app/reconcile/observe.ts';
import { runPass } from '../../src/app/reconcile/reconcile.ts';
import { isAllowedByRule } from '../../src/domain/model/rbac.ts';
import { DEFAULT_SETTINGS } from '../../src/domain/model/settings.ts';
import { parseMinor } from '../../src/domain/model/version.ts';
import { buildAutoscaler, buildLease, buildPod, buildRollout, buildStatus, LOGS, NOW } from './domain.ts';

const createCatalog = (repository, { tags = PUBLISHED_TAGS, tagsWithoutManifest = [] } = {}) => ({
  source: 'registry',
  repository,
  listTags: async () => ({ kind: 'complete', tags: new Map(tags.map((tag) => [tag, undefined])) }),
  getManifest: async (tag) =>
    tags.includes(tag) && !tagsWithoutManifest.includes(tag)
      ? { kind: 'present', digest: computeDigest(tag) }
      : { kind: 'absent' },
});

function createKubernetes(inputs, patches) {
  return {
    getClockOffsetMs: () => 0,
    getServerMinor: async () => inputs.serverMinor,
    getStatus: async () => inputs.status,
    getLease: async () => inputs.lease,
    getWorkload: async () => inputs.workload,
    readPodLog: async (_autoscaler, _pod, { sinceSeconds }) => (sinceSeconds ? inputs.leaderLog.text : inputs.podLog),
    isApiServed: async () => true,
    // Only the requirements of a release have a rule.
    listDeniedAccess: async (_autoscaler, accesses) =>
      accesses.filter((access) => (access.rule ? inputs.isDenied(access) : inputs.isStillDenied)),
    createEvent: async () => {},
    async patchDeployment(autoscaler, patch, { dryRun }) {
      if (patch.image && inputs.patchDenial && !dryRun) return { kind: 'denied', message: inputs.patchDenial };
      if (!dryRun) patches.push(patch);
      return {
        kind: 'applied',
        autoscaler: { ...autoscaler, image: inputs.appliedImage ?? patch.image ?? autoscaler.image },
      };
    },
  };
}

/** Returns the conclusion, or the first write: a `patch` of the Deployment, or a `rollout` for the history. */
export async function runFirstPass({
  autoscaler,
  rollout,
  pod,
  blocker,
  isPaused = false,
  canWrite = !isPaused,
  log = () => {},
  ...overrides
}) {
  const observed = buildAutoscaler(autoscaler);
  const cluster = {
    account: '111111111111',
    region: 'eu-west-1',
    name: 'prod',
    minor: 34,
    state: 'active',
    ...overrides.cluster,
  };
  const inputs = {
    status: buildStatus(),
    lease: buildLease(),
    workload: { pods: [buildPod({ image: observed.image, ...pod })], pastRollouts: [] },
    serverMinor: cluster.minor,
    versionUpdates: [],
    podLog: LOGS.panic,
    leaderLog: { text: LOGS.clean },
    isDenied: () => false,
    isStillDenied: true,
    ...overrides.inputs,
  };
  const patches = [];
  const context = {
    cluster,
    // With `readsLog`, every signal of a row is read.
    request: { cluster, trigger: 'schedule', requestedAt: NOW, history: {}, readsLog: true, ...overrides.request },
    settings: { ...DEFAULT_SETTINGS, ...overrides.settings },
    kubernetes: createKubernetes(inputs, patches),
    ports: {
      log,
      getNowMs: () => NOW,
      eks: { listVersionUpdates: async () => inputs.versionUpdates },
      getCatalog: async (repository) => createCatalog(repository, inputs.registry),
      canary: {
        findBlocker: async () => inputs.canaryCheck,
        acquireSlot: async () => undefined,
        getState: async () => undefined,
      },
      hasMergedRevert: async () => inputs.hasMergedRevert,
      ensurePullRequest: async () => inputs.proposalResult,
    },
  };
  const observation = {
    ...context,
    autoscaler: observed,
    otherAutoscalers: [],
    rollout: rollout && buildRollout(rollout),
    canWrite,
    isPaused,
    isPassive: false,
    blocker,
  };
  const step = await runPass(createObservedCluster(context, observation), createCanarySlot(context));
  if (step.kind === 'conclusion') return step;
  return patches.length > 0 ? { patch: patches[0] } : { rollout: step.getObservation().rollout };
}

/** A patch or a record as its phase and its last failure's hold; a conclusion as its status, reason and wait cause. */
export function formatStep(step) {
  if (step.kind === 'conclusion')
    return [step.condition.status, step.condition.reason, step.waitingFor].filter(Boolean).join(' ');
  const { phase, failures, unhealthy, bakeEndsAt } = (step.patch ?? step).rollout;
  return [
    step.patch ? 'patch' : 'record',
    phase,
    failures.at(-1)?.hold,
    unhealthy && 'unhealthy',
    bakeEndsAt && 'baking',
  ]
    .filter(Boolean)
    .join(' ');
}

/**
 * Returns the condition of a manual dry run on `version`, with `registry` and the ClusterRole of `install`, and the
 * fields of the `image_resolved` log event as `resolutionLog`.
 */
export async function planDryRun({ version, install, registry, settings }) {
  let resolutionLog;
  const { rules } = buildAutoscalerObjects(install).find(({ kind }) => kind === 'ClusterRole');
  const { condition } = await runFirstPass({
    autoscaler: buildAutoscaler({ install }),
    cluster: { minor: parseMinor(version) },
    settings,
    request: { trigger: 'manual' },
    inputs: { registry, isDenied: (access) => !rules.some((rule) => isAllowedByRule(rule, access)) },
    canWrite: false,
    log: (_level, _event, fields) => (resolutionLog = fields),
  });
  return { ...condition, resolutionLog };
}
