// Runs `planUpdate` on an observation whose inputs are in memory.
import { buildAutoscalerObjects } from '../../sandbox/cluster/install.ts';
import { computeDigest, PUBLISHED_TAGS } from '../../sandbox/registry.ts';
import { resolveImage } from '../../src/app/reconcile/resolve.ts';
import { parseImage } from '../../src/domain/model/image.ts';
import { isAllowedByRule } from '../../src/domain/model/rbac.ts';
import { DEFAULT_SETTINGS } from '../../src/domain/model/settings.ts';
import { getEffectiveVersion, parseMinor } from '../../src/domain/model/version.ts';
import { planUpdate } from '../../src/domain/plan/plan-update.ts';
import { listRequirements } from '../../src/domain/preflight/access.ts';
import {
  buildAutoscaler,
  buildLease,
  buildPod,
  buildRollout,
  buildStatus,
  LOGS,
  NEW_IMAGE,
  NOW,
  REPOSITORY,
} from './domain.ts';

/** Every input is loaded, so that the first action is the decision. */
export function planAction({
  autoscaler,
  rollout,
  cluster,
  settings,
  request,
  pod,
  inputs,
  blocker,
  isPaused = false,
  canWrite = !isPaused,
}) {
  const observed = buildAutoscaler(autoscaler);
  return planUpdate({
    kind: 'observation',
    request: { trigger: 'schedule', requestedAt: NOW, history: {}, ...request },
    cluster: { account: '111111111111', region: 'eu-west-1', name: 'prod', minor: 34, state: 'active', ...cluster },
    settings: { ...DEFAULT_SETTINGS, ...settings },
    nowMs: NOW,
    autoscaler: observed,
    otherAutoscalers: [],
    rollout: rollout && buildRollout(rollout),
    canWrite,
    isPaused,
    blocker,
    inputs: {
      status: buildStatus(),
      lease: buildLease(),
      workload: { pods: [buildPod({ image: observed.image, ...pod })], pastRollouts: [] },
      resolution: { target: { repository: REPOSITORY, tag: 'v1.34.5', source: 'registry' }, findings: [] },
      accessReview: { denied: [], findings: [] },
      dryRun: { kind: 'accepted', appliedImage: NEW_IMAGE },
      controlPlaneBeforePatch: { updates: [], serverMinor: 34 },
      slotBlocker: undefined,
      versionUpdates: [],
      podLog: LOGS.panic,
      leaderLog: { text: LOGS.clean },
      isStillDenied: true,
      ...inputs,
    },
  });
}

/** A patch or a record as its phase and its last failure's hold; a finish as its status, reason and wait cause. */
export function formatAction(action) {
  if (action.kind === 'finish')
    return [action.condition.status, action.condition.reason, action.waitingFor].filter(Boolean).join(' ');
  const { phase, failures, unhealthy, bakeEndsAt } = (action.patch ?? action).rollout;
  return [
    action.patch ? 'patch' : 'record',
    phase,
    failures.at(-1)?.hold,
    unhealthy && 'unhealthy',
    bakeEndsAt && 'baking',
  ]
    .filter(Boolean)
    .join(' ');
}

const createCatalog = (repository, { tags = PUBLISHED_TAGS, tagsWithoutManifest = [] } = {}) => ({
  source: 'registry',
  repository,
  listTags: async () => ({ kind: 'complete', tags: new Map(tags.map((tag) => [tag, undefined])) }),
  getManifest: async (tag) =>
    tags.includes(tag) && !tagsWithoutManifest.includes(tag)
      ? { kind: 'present', digest: computeDigest(tag) }
      : { kind: 'absent' },
});

/**
 * Resolves the image for `version` from `registry`, evaluates the ClusterRole of `install`, and returns the condition
 * of a manual dry run, with the fields of the `image_resolved` log event as `resolutionLog`.
 */
export async function planDryRun({ version, install, registry, settings }) {
  const minor = parseMinor(version);
  const autoscaler = buildAutoscaler({ install });
  let resolutionLog;
  const resolution = await resolveImage(
    {
      getCatalog: async (repository) => createCatalog(repository, registry),
      log: (_level, _event, fields) => (resolutionLog = fields),
    },
    { minor, settings: { ...DEFAULT_SETTINGS, ...settings }, running: parseImage(autoscaler.image) },
  );
  const { rules } = buildAutoscalerObjects(install).find(({ kind }) => kind === 'ClusterRole');
  const denied = listRequirements(autoscaler, getEffectiveVersion(resolution.target?.tag, minor)).filter(
    (requirement) => !rules.some((rule) => isAllowedByRule(rule, requirement)),
  );
  const { condition } = planAction({
    autoscaler,
    cluster: { minor },
    settings,
    request: { trigger: 'manual' },
    inputs: { resolution, accessReview: { denied, findings: [] } },
    canWrite: false,
  });
  return { ...condition, resolutionLog };
}
