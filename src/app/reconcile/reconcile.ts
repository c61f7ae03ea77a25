// The one path behind every trigger and command. It never sleeps: `getRequeueDelayMs` says when to call it again.
import { findAmbiguity, formatNamespacedName } from '../../domain/autoscaler/autoscaler.ts';
import type { ClusterInfo } from '../../domain/model/cluster.ts';
import { createCondition } from '../../domain/model/outcome.ts';
import { applyClusterTags, type Settings } from '../../domain/model/settings.ts';
import { buildResult, type ReconcileEnding } from '../../domain/reconcile/build-result.ts';
import { findStateConclusion, findOffConclusion } from '../../domain/reconcile/cluster-gates.ts';
import {
  addHealth,
  addPausedRollback,
  findUnreportedResult,
  isImpliedByResult,
} from '../../domain/reconcile/conclude.ts';
import { type Conclusion, createConclusion, WAIT_FOR_CONTROL_PLANE } from '../../domain/reconcile/conclusion.ts';
import { isObservedWhileOff } from '../../domain/reconcile/pause.ts';
import type { ReconcileRequest } from '../../domain/reconcile/request.ts';
import type { ReconcileResult } from '../../domain/reconcile/result.ts';
import { catchExternalError, ConflictError, ExternalError } from '../../util/errors.ts';
import { advanceRollout } from './advance-rollout.ts';
import { type CanarySlot, createCanarySlot } from './canary-slot.ts';
import { observeCluster, type ObservedCluster, type ReconcileContext, type Step } from './observe.ts';
import type { Ports } from './ports.ts';
import { readHealth } from './read-health.ts';
import { pollForMerge, reconcileSource } from './reconcile-source.ts';
import { updateImage } from './update-image.ts';
import { verifyImage } from './verify-image.ts';
import { removeManagedFieldsEntry } from './write-rollout.ts';

// Each write and each conflict starts a pass. An update takes three or four.
const MAX_PASS_COUNT = 30;

export async function reconcileCluster(ports: Ports, request: ReconcileRequest): Promise<ReconcileResult> {
  const ending = await catchExternalError(() => connectAndReconcile(ports, request));
  return buildResult(request, ending instanceof ExternalError ? { result: ending } : ending, ports.getNowMs());
}

async function connectAndReconcile(ports: Ports, request: ReconcileRequest): Promise<ReconcileEnding> {
  const configuredSettings = ports.getSettings(request.cluster);
  const findOff = (settings: Settings, origin: string): Conclusion | undefined =>
    isObservedWhileOff(request.history, ports.getNowMs()) ? undefined : findOffConclusion(settings, origin);
  const earlyResult = findOff(configuredSettings, 'The configuration') ?? (await waitForUpdate(ports, request));
  if (earlyResult) return { result: earlyResult };

  const cluster = await describeCluster(ports, request);
  const tagResult = applyClusterTags(configuredSettings, cluster.tags);
  const settings = tagResult.kind === 'applied' ? tagResult.settings : configuredSettings;
  const tagBlocker =
    tagResult.kind === 'invalid' ? createCondition('blocked', 'invalid-tag', tagResult.message) : undefined;
  const skipped = findOff(settings, 'A cluster tag') ?? findStateConclusion(cluster);
  if (skipped) return { cluster, result: skipped };

  const ending = await catchExternalError(async () => {
    using kubernetes = ports.connectKubernetes(cluster);
    return await reconcileDeployment({ ports, kubernetes, request, cluster, settings, tagBlocker });
  });
  return { cluster, ...(ending instanceof ExternalError ? { result: ending } : ending) };
}

/** Costs one call per poll for the quarter of an hour that an upgrade takes. */
async function waitForUpdate(
  { eks }: Ports,
  { cluster, updateId, history }: ReconcileRequest,
): Promise<Conclusion | undefined> {
  // An active rollout is monitored through the upgrade.
  if (updateId === undefined || history.activeRollout) return undefined;
  return (await eks.getVersionUpdate(cluster, updateId))?.state === 'running' ? WAIT_FOR_CONTROL_PLANE : undefined;
}

async function describeCluster({ eks }: Ports, { cluster, assumedMinor }: ReconcileRequest): Promise<ClusterInfo> {
  const described = await eks.describeCluster(cluster);
  return assumedMinor === undefined ? described : { ...described, minor: assumedMinor, actualMinor: described.minor };
}

/** Repeats the pass until it concludes. A write, a conflict and a search each give a newer observation to start from. */
async function reconcileDeployment(context: ReconcileContext): Promise<ReconcileEnding> {
  await using slot = createCanarySlot(context);
  let next = await observeCluster(context, context.request.history.deploymentRef);
  for (let passCount = 1; next.kind === 'observed'; passCount++) {
    const cluster = next;
    const step =
      passCount > MAX_PASS_COUNT
        ? createPassLimitError(cluster)
        : await catchExternalError(() => runPass(cluster, slot));
    if (!(step instanceof ExternalError) && (step.kind === 'observed' || step.kind === 'absent')) {
      next = step;
      continue;
    }
    const observation = cluster.getObservation();
    const ending = step instanceof ExternalError || step.kind === 'conclusion' ? { result: step } : step;
    slot.keepIfUsed(observation.rollout, { hasFailed: ending.result instanceof ExternalError });
    return { ...ending, observation };
  }
  return { result: createConclusion(next.condition) };
}

const createPassLimitError = ({ getObservation }: ObservedCluster): ExternalError =>
  new ConflictError(
    `Deployment ${formatNamespacedName(getObservation().autoscaler)} was modified during each of ${MAX_PASS_COUNT} attempts.`,
  );

/** The cluster's work comes first, so that a Git host delays none of it. */
export async function runPass(cluster: ObservedCluster, slot: CanarySlot): Promise<Step> {
  if (cluster.request.verifiesOnly) return verifyImage(cluster);
  const unchanged = await pollForMerge(cluster);
  if (unchanged) return unchanged;

  const step =
    (await removeManagedFieldsEntry(cluster)) ??
    (await advanceRollout(cluster)) ??
    (await selectAndReport(cluster, slot));
  return step.kind === 'conclusion' ? reconcileSource(cluster, step) : step;
}

/** Updates the image unless a finished rollout must be reported first, and adds the health to the conclusion. */
async function selectAndReport(cluster: ObservedCluster, slot: CanarySlot): Promise<Step> {
  const observation = cluster.getObservation();
  const { autoscaler, otherAutoscalers = [], settings } = observation;
  const unreported = findUnreportedResult(observation);
  const blocker =
    (unreported?.isOwn ? unreported.condition : undefined) ??
    findOffConclusion(settings, 'The configuration or a cluster tag')?.condition ??
    findAmbiguity([autoscaler, ...otherAutoscalers]);
  const step = blocker ? createConclusion(blocker) : await updateImage(cluster, slot);
  if (step.kind !== 'conclusion') return step;
  if (!unreported || !(unreported.isOwn || isImpliedByResult(step.condition)))
    return addHealth(await readHealth(cluster), step);

  // The result of a failed rollout already states the autoscaler's health.
  const result = { ...createConclusion(unreported.condition), registryFindings: step.registryFindings };
  return result.condition.status === 'updated'
    ? addHealth(await readHealth(cluster), result)
    : addPausedRollback(observation, result);
}
