import { formatNamespacedName } from '../../domain/autoscaler/autoscaler.ts';
import { createCondition } from '../../domain/model/outcome.ts';
import { applyClusterTags, type Settings } from '../../domain/model/settings.ts';
import {
  createFinishAction,
  type DeploymentPatch,
  type FinishAction,
  WAIT_FOR_CONTROL_PLANE,
} from '../../domain/plan/action.ts';
import { buildResult, type ReconcileProgress } from '../../domain/plan/build-result.ts';
import { checkClusterState, checkMode } from '../../domain/plan/cluster-gates.ts';
import { isObservedWhileOff } from '../../domain/plan/pause.ts';
import { planUpdate } from '../../domain/plan/plan-update.ts';
import type { ReconcileRequest } from '../../domain/plan/request.ts';
import type { ReconcileResult } from '../../domain/plan/result.ts';
import type { CanaryRequest } from '../../domain/rollout/canary-admission.ts';
import { isActive, type RolloutState, wasRolledBack } from '../../domain/rollout/state.ts';
import { catchExternalError, ConflictError } from '../../util/errors.ts';
import { runBestEffort } from './best-effort.ts';
import { executeAction } from './execute.ts';
import { observeCluster, type ReconcileContext } from './observe.ts';
import type { Ports } from './ports.ts';

interface AcquiredSlot {
  request: CanaryRequest;
  /** The `startedAt` of the rollout that the Deployment had when the slot was acquired. */
  previousStartedAt?: number;
}

// An update takes about 12 actions, and each conflict repeats them.
const MAX_ACTION_COUNT = 200;

const PATCHING = createFinishAction(
  createCondition('waiting', 'verifying', 'The image is being patched.'),
  'verification',
);

/** The one path behind every trigger and command. It never sleeps: `getRequeueDelayMs` says when to call it again. */
export async function reconcileCluster(ports: Ports, request: ReconcileRequest): Promise<ReconcileResult> {
  const progress: ReconcileProgress = {};
  const finishOrError = await catchExternalError(() => connectAndReconcile(ports, request, progress));
  return buildResult(request, progress, finishOrError, ports.getNowMs());
}

async function connectAndReconcile(
  ports: Ports,
  request: ReconcileRequest,
  progress: ReconcileProgress,
): Promise<FinishAction> {
  const configuredSettings = ports.getSettings(request.cluster);
  const checkOff = (settings: Settings, origin: string): FinishAction | undefined =>
    isObservedWhileOff(request.history, ports.getNowMs()) ? undefined : checkMode(settings, origin);
  const earlyFinish = checkOff(configuredSettings, 'The configuration') ?? (await checkAwaitedUpdate(ports, request));
  if (earlyFinish) return earlyFinish;

  const described = await ports.eks.describeCluster(request.cluster);
  const cluster =
    request.assumedMinor === undefined
      ? described
      : { ...described, minor: request.assumedMinor, actualMinor: described.minor };
  progress.cluster = cluster;
  const tagResult = applyClusterTags(configuredSettings, cluster.tags);
  const settings = tagResult.kind === 'applied' ? tagResult.settings : configuredSettings;
  const tagBlocker =
    tagResult.kind === 'invalid' ? createCondition('blocked', 'invalid-tag', tagResult.message) : undefined;
  const finish = checkOff(settings, 'A cluster tag') ?? checkClusterState(cluster);
  if (finish) return finish;

  using kubernetes = ports.connectKubernetes(cluster);
  return await runActions({ ports, kubernetes, request, cluster, settings, tagBlocker }, progress);
}

/** Costs one call per poll for the quarter of an hour that an upgrade takes. */
async function checkAwaitedUpdate(
  { eks }: Ports,
  { cluster, updateId, history }: ReconcileRequest,
): Promise<FinishAction | undefined> {
  // An active rollout is monitored through the upgrade.
  if (updateId === undefined || history.activeRollout) return undefined;
  return (await eks.getVersionUpdate(cluster, updateId))?.state === 'running' ? WAIT_FOR_CONTROL_PLANE : undefined;
}

async function runActions(context: ReconcileContext, progress: ReconcileProgress): Promise<FinishAction> {
  let slot: AcquiredSlot | undefined;
  let next = await observeCluster(context, context.request.history.deploymentRef);

  for (let actionCount = 0; next.kind === 'observation'; actionCount++) {
    const observation = next;
    progress.observation = observation;
    if (actionCount === MAX_ACTION_COUNT) {
      const message = `Deployment ${formatNamespacedName(observation.autoscaler)} was modified concurrently throughout ${MAX_ACTION_COUNT} reconcile actions.`;
      throw new ConflictError(message);
    }
    const action = planUpdate(observation);
    if (action.kind === 'finish') {
      if (slot) await releaseUnusedSlot(context, slot, observation.rollout);
      return action;
    }
    if (action.kind === 'patchDeployment' && action.patch.image !== undefined)
      await recordPendingPatch(context, progress, action.patch);
    next = await executeAction(context, observation, action);
    progress.pendingPatch = undefined;
    if (action.kind === 'acquireCanarySlot' && next.kind === 'observation' && !next.inputs.slotBlocker)
      slot = { request: action.request, previousStartedAt: observation.rollout?.startedAt };
  }
  if (slot) await releaseUnusedSlot(context, slot);
  progress.observation = undefined;
  return next;
}

async function recordPendingPatch(
  context: ReconcileContext,
  progress: ReconcileProgress,
  patch: DeploymentPatch,
): Promise<void> {
  const { ports, request } = context;
  const result = buildResult(request, { ...progress, pendingPatch: patch }, PATCHING, ports.getNowMs());
  // Without `rollout`, because the canary must not receive a state that is about to be replaced.
  const pendingResult = {
    ...result,
    rollout: undefined,
    pendingImage: patch.image,
    outcome: { ...result.outcome, image: patch.image },
  };
  const recordResult = async (): Promise<void> => ports.recordPendingPatch?.(pendingResult);
  // An outage could end the job of an unrecorded rollout, so none starts. A rollback never depends on the record.
  if (wasRolledBack(patch.rollout)) await runBestEffort(context, 'record the pending patch', recordResult);
  else await recordResult();
  progress.pendingPatch = patch;
}

/** A cluster that got a slot and then did not patch must not keep other clusters waiting. */
async function releaseUnusedSlot(
  context: ReconcileContext,
  { request, previousStartedAt = -Infinity }: AcquiredSlot,
  rollout?: RolloutState,
): Promise<void> {
  // A used slot is released by the write that stores the rollout's result, so that no cluster is admitted in between.
  if (rollout && (isActive(rollout) || rollout.startedAt > previousStartedAt)) return;
  await runBestEffort(context, 'release the canary slot', async () => context.ports.canary?.releaseSlot(request));
}
