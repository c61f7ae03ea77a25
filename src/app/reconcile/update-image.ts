// The checklist of an update, in order: select, past failures, preflight, dry run, window, control plane, slot, patch.
import { formatArn } from '../../domain/model/cluster.ts';
import { type ControlPlaneState, isVersionStable } from '../../domain/model/control-plane.ts';
import { expandSource } from '../../domain/model/git-source.ts';
import { applyIgnoredFindings, type Finding, type OutcomeDetails } from '../../domain/model/outcome.ts';
import { getEffectiveVersion } from '../../domain/model/version.ts';
import { createBlockedCondition } from '../../domain/preflight/preflight.ts';
import { findUpdateBlocker, type ProposedUpdate, WOULD_CHANGE } from '../../domain/reconcile/blockers.ts';
import { type Conclusion, createConclusion, WAIT_FOR_CONTROL_PLANE } from '../../domain/reconcile/conclusion.ts';
import { createUpdateProposal } from '../../domain/reconcile/find-proposal.ts';
import { expectsStatus, getHealth } from '../../domain/reconcile/health.ts';
import { parseEffectiveImage } from '../../domain/reconcile/observation.ts';
import {
  createMergedRevertCondition,
  createRetryCondition,
  findDeniedAccess,
  findRetryBlocker,
  listRelevantFailures,
} from '../../domain/reconcile/retry-gate.ts';
import {
  addDeferral,
  buildCanaryRequest,
  buildStartWrite,
  type CheckedUpdate,
  checkUpdate,
  createAdmissionFinding,
  createCanaryWait,
  createUnchangedImageConclusion,
  findPatchBlocker,
  isBaselinePending,
  proposeUpdate,
  resumeRequest,
  selectClusterImage,
  WAIT_FOR_BASELINE,
} from '../../domain/reconcile/update.ts';
import { findWindowWait } from '../../domain/reconcile/window-gate.ts';
import type { Target } from '../../domain/releases/selection.ts';
import type { CanaryBlocker, CanaryRequest } from '../../domain/rollout/canary-admission.ts';
import { convertDenialToFinding, isAccessDenied, reviewRelease } from './access-review.ts';
import { runBestEffort } from './best-effort.ts';
import type { CanarySlot } from './canary-slot.ts';
import { observeAgain, observeCluster, type ObservedCluster, type Step } from './observe.ts';
import { readHealth, readLeaderLog } from './read-health.ts';
import { resolveImage } from './resolve.ts';
import { buildPatch, patchImage } from './write-rollout.ts';

export async function updateImage(observed: ObservedCluster, slot: CanarySlot): Promise<Step> {
  const { ports, cluster, request } = observed;
  const observation = observed.getObservation();
  if (observation.blocker) return createConclusion(observation.blocker);
  if (cluster.state === 'updating') return WAIT_FOR_CONTROL_PLANE;
  // Just after an upgrade EKS can still report the old version, for which the old image would be in sync.
  const controlPlane = ['upgrade', 'update'].includes(request.trigger) ? await readControlPlane(observed) : undefined;
  if (controlPlane && !isControlPlaneReady(observed, controlPlane)) return WAIT_FOR_CONTROL_PLANE;

  const query = { cluster: formatArn(cluster), scope: cluster, minor: cluster.minor, settings: observed.settings };
  const [resolution] = await Promise.all([
    resolveImage(ports, { ...query, running: parseEffectiveImage(observation) }),
    observed.getStatus(),
  ]);
  const resumed = observed.extend({ request: resumeRequest(observation, controlPlane) });
  const selection = selectClusterImage(resumed.getObservation(), resolution.target);
  const step =
    selection.kind === 'keep'
      ? createConclusion(selection.condition)
      : await replaceImage(resumed, selection.target, slot);
  return step.kind === 'conclusion' ? { ...step, registryFindings: resolution.findings } : step;
}

async function replaceImage(cluster: ObservedCluster, target: Target, slot: CanarySlot): Promise<Step> {
  // Only a search finds a second autoscaler.
  if (!cluster.getObservation().otherAutoscalers) return observeCluster(cluster);
  await cluster.getWorkload();
  const update = proposeUpdate(await readHealth(cluster), target);

  const blocker = (await findFailureBlocker(cluster, update)) ?? findUpdateBlocker(cluster.getObservation(), update);
  const step = blocker
    ? createConclusion(blocker)
    : ((await waitForFreeSlot(cluster, update)) ?? (await runPreflight(cluster, update, slot)));
  if (step.kind !== 'conclusion') return step;
  const conclusion = { ...step, condition: { desiredImage: update.desiredImage, ...step.condition } };
  return addDeferral(cluster.getObservation(), conclusion, target);
}

/** Undefined if the image has not failed on the cluster, or if its retry is due. */
async function findFailureBlocker(
  cluster: ObservedCluster,
  update: ProposedUpdate,
): Promise<OutcomeDetails | undefined> {
  const { target } = update;
  const observation = cluster.getObservation();
  const { settings, isPassive } = observation;
  for (const failure of listRelevantFailures(observation, update)) {
    const deniedAccess = findDeniedAccess(observation, failure);
    const isStillDenied = deniedAccess && (await isAccessDenied(cluster, observation.autoscaler, deniedAccess));
    const blocker = findRetryBlocker(observation, target, failure, isStillDenied);
    if (blocker) return blocker;
    if (getHealth(await readHealth(cluster, { readsLog: true })).kind !== 'healthy')
      return createRetryCondition(observation, target, failure, 'once the autoscaler is healthy');

    const source = isPassive ? undefined : settings.source && expandSource(settings.source, cluster.cluster);
    if (!source) continue;
    const isReverted = await runBestEffort(cluster, 'list the pull requests', () =>
      cluster.ports.hasMergedRevert(source, target.tag),
    );
    if (isReverted) return createMergedRevertCondition(observation, target, failure);
    if (isReverted === undefined)
      return createRetryCondition(observation, target, failure, 'once the Git host shows that no revert was merged');
  }
  return undefined;
}

/** A cluster that already waits for a slot does not repeat its preflight until one is free. */
async function waitForFreeSlot(cluster: ObservedCluster, update: ProposedUpdate): Promise<Conclusion | undefined> {
  const observation = cluster.getObservation();
  const isWaiting = observation.canWrite && observation.request.history.waitingFor === 'canary';
  if (!isWaiting || findWindowWait(observation)) return undefined;
  const blocker = await readCanaryBlocker(cluster, buildCanaryRequest(observation, update, expectsStatus(observation)));
  return blocker && createCanaryWait(blocker);
}

async function runPreflight(observed: ObservedCluster, update: ProposedUpdate, slot: CanarySlot): Promise<Step> {
  const { ports, kubernetes, cluster, getObservation } = observed;
  const { autoscaler, settings, canWrite, signals } = getObservation();
  const version = getEffectiveVersion(update.target.tag, cluster.minor);
  const review = await reviewRelease(kubernetes, autoscaler, version, { canWrite });
  const groupNames = signals.status?.emptyGroups ?? [];
  const describeGroups = () => ports.describeScalingGroups(cluster, groupNames);
  const emptyGroups =
    groupNames.length > 0 ? await runBestEffort(observed, 'read the tags of the empty groups', describeGroups) : [];
  const findings = checkUpdate(getObservation(), update, review, emptyGroups ?? []);
  const conclude = (conclusion: Conclusion, allFindings: Finding[], isProposed: boolean): Conclusion => ({
    ...conclusion,
    proposal: isProposed ? createUpdateProposal(update.target, allFindings) : undefined,
    condition: { findings: allFindings, ...conclusion.condition },
  });
  const blocker = findPatchBlocker(getObservation(), findings);
  if (blocker) return conclude(createConclusion(blocker), findings, true);

  const checked = { ...update, expectsStatus: expectsStatus(getObservation(), review) };
  const dryRun = await kubernetes
    .patchDeployment(autoscaler, buildPatch(observed, buildStartWrite(getObservation(), checked)), { dryRun: true })
    .catch((error: unknown) => ({
      kind: 'notChecked' as const,
      finding: convertDenialToFinding(error, 'Admission policies', canWrite),
    }));
  if (dryRun.kind === 'conflict') return observeAgain(observed);
  const applied = dryRun.kind === 'applied' ? dryRun.autoscaler : undefined;
  if (applied?.image === autoscaler.image) return createUnchangedImageConclusion(autoscaler.image, update);
  const admissionFindings = [
    ...(dryRun.kind === 'denied' ? [createAdmissionFinding(dryRun.message)] : []),
    ...(dryRun.kind === 'notChecked' ? [dryRun.finding] : []),
  ];
  const allFindings = [...applyIgnoredFindings(settings, admissionFindings), ...findings];
  const denial = findPatchBlocker(getObservation(), allFindings);
  if (denial) return conclude(createConclusion(denial), allFindings, true);

  const step = await startRollout(observed, { ...checked, applied }, slot);
  return step.kind === 'conclusion' ? conclude(step, allFindings, step.pendingUpdate !== undefined) : step;
}

async function startRollout(cluster: ObservedCluster, update: CheckedUpdate, slot: CanarySlot): Promise<Step> {
  const { getObservation } = cluster;
  const request = buildCanaryRequest(getObservation(), update, update.expectsStatus);
  const windowWait = await waitForWindow(cluster, request);
  if (windowWait) return windowWait;
  if (!getObservation().canWrite) return { ...createConclusion(WOULD_CHANGE), pendingUpdate: request };
  if (isBaselinePending(getObservation())) return WAIT_FOR_BASELINE;

  // The lease confirms the permission: an image that could not be verified is not patched.
  // The log shows whether a later loop error is new.
  const [controlPlane] = await Promise.all([readControlPlane(cluster), readLeaderLog(cluster)]);
  if (!isControlPlaneReady(cluster, controlPlane)) return WAIT_FOR_CONTROL_PLANE;
  const slotBlocker = await slot.acquire(request, getObservation().rollout);
  // The window can have closed meanwhile.
  const wait = (await waitForWindow(cluster, request)) ?? (slotBlocker && createCanaryWait(slotBlocker));
  if (wait) return wait;

  const step = await patchImage(cluster, buildStartWrite(getObservation(), update));
  if (step.kind !== 'denied') return step;
  return createConclusion({
    ...createBlockedCondition('admission-denied'),
    findings: [createAdmissionFinding(step.message)],
  });
}

/** A quarantined image has no window to wait for. */
async function waitForWindow(cluster: ObservedCluster, request: CanaryRequest): Promise<Conclusion | undefined> {
  const windowWait = findWindowWait(cluster.getObservation());
  const blocker = windowWait && (await readCanaryBlocker(cluster, request));
  return blocker?.kind === 'quarantined' ? createCanaryWait(blocker) : windowWait;
}

const readCanaryBlocker = (cluster: ObservedCluster, request: CanaryRequest): Promise<CanaryBlocker | undefined> =>
  runBestEffort(cluster, 'read the canary state', async () => cluster.ports.canary?.findBlocker(request));

async function readControlPlane({ ports, kubernetes, cluster }: ObservedCluster): Promise<ControlPlaneState> {
  const [updates, serverMinor] = await Promise.all([
    ports.eks.listVersionUpdates(cluster),
    kubernetes.getServerMinor(),
  ]);
  return { updates, serverMinor };
}

function isControlPlaneReady({ cluster, getObservation }: ObservedCluster, controlPlane: ControlPlaneState): boolean {
  return isVersionStable(cluster.minor, controlPlane, getObservation().nowMs);
}
