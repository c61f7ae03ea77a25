// Selects the image for the cluster, and starts its rollout if every gate allows it.
import { MINUTE_MS } from '../../util/time.ts';
import { hashFlags } from '../autoscaler/command-line.ts';
import { findLeaderLoopError, isAutoscalerActive } from '../autoscaler/health.ts';
import { isReady } from '../autoscaler/pod.ts';
import { formatArn } from '../model/cluster.ts';
import { hasUpdateSince, isVersionStable, RECENT_UPDATE_MS } from '../model/control-plane.ts';
import { parseImage } from '../model/image.ts';
import { applyIgnoredFindings, createCondition, type Finding, type SyncCondition } from '../model/outcome.ts';
import { getEffectiveVersion } from '../model/version.ts';
import { checkLiveCompatibility } from '../preflight/access-review.ts';
import { checkEmptyGroups } from '../preflight/empty-groups.ts';
import { listUpgradeNotes } from '../preflight/notes.ts';
import { checkStrategy, createBlockedCondition, findPreflightBlocker } from '../preflight/preflight.ts';
import { formatDesiredImage, selectImage, type Trigger } from '../releases/image-policy.ts';
import type { Target } from '../releases/selection.ts';
import { type CanaryBlocker, type CanaryRequest, getImageKey } from '../rollout/canary-admission.ts';
import { inheritFailures, isCounted, listImageFailures } from '../rollout/evidence.ts';
import { findLastRollout, getManagedImage, type ImageFailure } from '../rollout/state.ts';
import { startRollout } from '../rollout/transition.ts';
import {
  type Action,
  buildPatch,
  createFinishAction,
  createLoadAction,
  type DeploymentPatch,
  type FinishAction,
  loadMissingInputs,
  WAIT_FOR_CONTROL_PLANE,
} from './action.ts';
import { checkGitOpsOwner, findUpdateBlocker, type ProposedUpdate, REPORT_ONLY, WOULD_CHANGE } from './blockers.ts';
import { createUpdateProposal } from './find-proposal.ts';
import {
  expectsStatus,
  getHealth,
  getHealthContext,
  getHealthSignals,
  loadHealthSignals,
  loadLeaderLog,
  startImageAnalysis,
} from './health-check.ts';
import { getEffectiveImage, hasInputs, type Observation, parseEffectiveImage } from './observation.ts';
import { isRestorableImage } from './plan-rollback.ts';
import { isForced } from './request.ts';
import { appliesToTarget, planPastFailures } from './retry-gate.ts';
import { checkMaintenanceWindow } from './window-gate.ts';

// A lease handover and a first loop take about 30 seconds.
const BASELINE_TIMEOUT_MS = MINUTE_MS;
const WAIT_FOR_BASELINE = createFinishAction(
  createCondition('waiting', 'verifying', 'The update follows the first loop of the autoscaler, which is starting.'),
  'verification',
);

export function planImage(observation: Observation): Action {
  const { request, cluster, settings, autoscaler, rollout, inputs, nowMs } = observation;
  if (observation.blocker) return createFinishAction(observation.blocker);
  if (cluster.state === 'updating') return WAIT_FOR_CONTROL_PLANE;
  // Just after an upgrade EKS can still report the old version, for which the old image would be in sync.
  if (request.trigger === 'upgrade' || request.trigger === 'update') {
    if (!inputs.controlPlane) return createLoadAction('controlPlane');
    if (!isVersionStable(cluster.minor, inputs.controlPlane, nowMs)) return WAIT_FOR_CONTROL_PLANE;
  }
  const read = loadMissingInputs(observation, 'resolution', 'status');
  if (read) return read;

  const trigger = resolveTrigger(observation);
  const running = parseEffectiveImage(observation);
  const isManaged = !observation.isPassive && getManagedImage(rollout) === autoscaler.image;
  const selection = selectImage({
    minor: cluster.minor,
    settings: { ...settings, followPatches: settings.followPatches || hasPendingRetry(observation) },
    trigger,
    running,
    isManaged,
    target: inputs.resolution?.target,
  });
  if (selection.kind === 'keep') return createFinishAction(selection.condition);
  const { target } = selection;
  const { forcedTag = request.history.deferredForcedTag } = request;
  const resumedRequest = { ...request, trigger, forcedTag };
  const action = planNewImage({ ...observation, request: resumedRequest }, target, formatDesiredImage(running, target));
  if (action.kind !== 'finish' || !action.condition.windowOpensAt) return action;
  const deferral = {
    deferredTrigger: trigger === 'schedule' ? undefined : trigger,
    deferredForcedTag: isForced(resumedRequest, target.tag) ? target.tag : undefined,
  };
  return { ...action, deferral };
}

/** A failure that counts must get its retry, even if only `backfill` or `sync` would have chosen that patch. */
function hasPendingRetry({ rollout, inputs }: Observation): boolean {
  const failure = rollout?.phase === 'rolled-back' ? rollout.failures.at(-1) : undefined;
  return (
    failure?.retryAt !== undefined && isCounted(failure) && isFailureOfTag(failure, inputs.resolution?.target?.tag)
  );
}

const isFailureOfTag = ({ image }: ImageFailure, tag?: string): boolean => parseImage(image).tag === tag;

/** EKS also sends update events for platform versions and settings. Those have the effect of the schedule. */
function resolveTrigger({ request: { trigger, requestedAt, history }, inputs }: Observation): Trigger {
  // An update that waited for a window keeps the effect of the trigger that found it.
  if (history.deferredTrigger && (trigger === 'schedule' || trigger === 'update')) return history.deferredTrigger;
  if (trigger !== 'update') return trigger;
  return hasUpdateSince(inputs.controlPlane?.updates ?? [], requestedAt - RECENT_UPDATE_MS) ? 'upgrade' : 'schedule';
}

function planNewImage(observation: Observation, target: Target, desiredImage: string): Action {
  const { autoscaler, otherAutoscalers, rollout, inputs } = observation;
  if (!otherAutoscalers) return { kind: 'searchAutoscalers' };
  const read = loadMissingInputs(observation, 'workload') ?? loadHealthSignals(observation);
  if (read) return read;

  const lastRollout = findLastRollout(rollout, inputs.workload?.pastRollouts);
  const failures = lastRollout ? listImageFailures(lastRollout, autoscaler.image) : [];
  const update = { target, desiredImage, lastRollout, failures };
  const blocker = findUpdateBlocker(observation, update);
  const action =
    planPastFailures(observation, target, failures) ??
    (blocker && createFinishAction(blocker)) ??
    planCanaryRecheck(observation, update) ??
    planPreflight(observation, update);
  return action.kind === 'finish' ? { ...action, condition: { desiredImage, ...action.condition } } : action;
}

const planCanaryWait = ({ kind, condition }: CanaryBlocker): FinishAction =>
  createFinishAction(condition, kind === 'waiting' ? 'canary' : undefined);

/** A cluster that already waits for a slot does not repeat its preflight until one is free. */
function planCanaryRecheck(observation: Observation, update: ProposedUpdate): Action | undefined {
  const { request, canWrite, inputs } = observation;
  if (!canWrite || request.history.waitingFor !== 'canary' || checkMaintenanceWindow(observation)) return undefined;
  if (!hasInputs(inputs, 'canaryCheck'))
    return { kind: 'checkCanary', request: buildCanaryRequest(observation, update) };
  return inputs.canaryCheck && planCanaryWait(inputs.canaryCheck);
}

const createAdmissionFinding = (message: string): Finding => ({
  code: 'admission-denied',
  severity: 'error',
  message: `The API server denies the change: ${message}`,
  fix: 'Allow the image in the policy that the message names.',
});

function listAdmissionFindings({ inputs: { dryRun } }: Observation): Finding[] {
  if (dryRun?.kind === 'denied') return [createAdmissionFinding(dryRun.message)];
  return dryRun?.kind === 'notChecked' ? [dryRun.finding] : [];
}

function planPreflight(observation: Observation, update: ProposedUpdate): Action {
  const { cluster, settings, autoscaler, inputs } = observation;
  const version = getEffectiveVersion(update.target.tag, cluster.minor);
  if (!inputs.accessReview) return { kind: 'reviewAccess', version };
  if (inputs.status?.emptyGroups.length && !inputs.emptyGroups) return createLoadAction('emptyGroups');

  const runningVersion = getEffectiveVersion(parseEffectiveImage(observation).tag, cluster.minor);
  const install = { autoscaler, cluster, runningVersion, pods: inputs.workload?.pods ?? [] };
  const findings = applyIgnoredFindings(settings, [
    ...checkLiveCompatibility(install, version, inputs.accessReview),
    ...(autoscaler.availableReplicas > 0 ? checkStrategy(autoscaler) : []),
    ...listAdmissionFindings(observation),
    ...checkEmptyGroups(inputs.emptyGroups ?? []),
    ...listUpgradeNotes(autoscaler, cluster.minor, autoscaler.image, update.desiredImage),
  ]);
  const blocker: SyncCondition | undefined =
    findPreflightBlocker(findings) ??
    checkGitOpsOwner(autoscaler, settings) ??
    (settings.mode === 'apply' ? undefined : REPORT_ONLY);
  const action = blocker ? createFinishAction(blocker) : planPatch(observation, update);
  if (action.kind !== 'finish') return action;
  const proposal = blocker || action.pendingUpdate ? createUpdateProposal(update.target, findings) : undefined;
  return { ...action, proposal, condition: { findings, ...action.condition } };
}

function planPatch(observation: Observation, update: ProposedUpdate): Action {
  const { autoscaler, canWrite, inputs } = observation;
  const { dryRun, patchDenial } = inputs;
  const { desiredImage } = update;
  if (!dryRun) return { kind: 'dryRunPatch', patch: buildStartPatch(observation, update) };
  if (dryRun.kind === 'accepted' && dryRun.appliedImage === autoscaler.image) {
    const message = `An admission webhook turns ${desiredImage} into the current image.`;
    return createFinishAction({ status: 'in-sync', message, desiredImage: autoscaler.image, findings: [] });
  }
  if (patchDenial !== undefined) {
    return createFinishAction({
      ...createBlockedCondition('admission-denied'),
      findings: [createAdmissionFinding(patchDenial)],
    });
  }

  const request = buildCanaryRequest(observation, update);
  // The planner runs again after each action, so this is also the last check before the patch.
  const windowWait = checkMaintenanceWindow(observation);
  if (windowWait) {
    if (!hasInputs(inputs, 'canaryCheck')) return { kind: 'checkCanary', request };
    return inputs.canaryCheck?.kind === 'quarantined' ? planCanaryWait(inputs.canaryCheck) : windowWait;
  }
  if (!canWrite) return { ...createFinishAction(WOULD_CHANGE), pendingUpdate: request };

  if (isBaselinePending(observation)) return WAIT_FOR_BASELINE;

  // The lease is read to confirm the permission: an image that could not be verified is not patched.
  // The log shows whether a later loop error is new.
  const read = loadMissingInputs(observation, 'controlPlaneBeforePatch', 'lease') ?? loadLeaderLog(observation);
  if (read) return read;
  if (!isControlPlaneReady(observation)) return WAIT_FOR_CONTROL_PLANE;
  if (!hasInputs(inputs, 'slotBlocker')) return { kind: 'acquireCanarySlot', request };
  if (inputs.slotBlocker) return planCanaryWait(inputs.slotBlocker);

  const message = `Changed the image from ${autoscaler.image} to ${desiredImage}.`;
  return {
    kind: 'patchDeployment',
    patch: buildStartPatch(observation, update),
    event: { type: 'Normal', reason: 'ImageUpdated', message },
  };
}

/** True if the autoscaler has only just started, so that its first loop will soon show its node groups. */
function isBaselinePending(observation: Observation): boolean {
  const { pods, nowMs } = getHealthSignals(observation);
  return (
    getHealth(observation).kind === 'progressing' &&
    pods.some((pod) => isReady(pod) && nowMs - pod.startedAt < BASELINE_TIMEOUT_MS)
  );
}

function isControlPlaneReady({ cluster, inputs: { controlPlaneBeforePatch }, nowMs }: Observation): boolean {
  return controlPlaneBeforePatch !== undefined && isVersionStable(cluster.minor, controlPlaneBeforePatch, nowMs);
}

const buildCanaryRequest = (observation: Observation, { target, failures }: ProposedUpdate): CanaryRequest => ({
  clusterArn: formatArn(observation.cluster),
  tag: target.tag,
  digest: target.digest,
  isPreferredCanary: observation.settings.canary,
  expectsStatus: expectsStatus(observation),
  force: isForced(observation.request, target.tag),
  isRetry: failures.some(
    (failure) => isCounted(failure) && isFailureOfTag(failure, target.tag) && appliesToTarget(failure, target),
  ),
  waitingSince: observation.request.history.canaryWaitSince,
});

/** The image that scales the cluster. After a stalled rollout it is not the Deployment's. */
function findHealthyImage(observation: Observation): string | undefined {
  const signals = getHealthSignals(observation);
  const { image } = observation.autoscaler;
  const health = getHealth(observation);
  if (health.kind === 'healthy' || (health.kind === 'degraded' && health.isRunning)) return image;
  const isActive = isAutoscalerActive(signals, getHealthContext(observation));
  return isActive ? signals.pods.find((pod) => isReady(pod) && pod.image !== image)?.image : undefined;
}

function buildStartPatch(
  observation: Observation,
  { target, desiredImage, lastRollout, failures }: ProposedUpdate,
): DeploymentPatch {
  const { cluster, autoscaler, inputs, nowMs } = observation;
  // A mutating webhook can change the image, and the container along with it.
  const { appliedImage: image = desiredImage, containerHash = autoscaler.containerHash } =
    inputs.dryRun?.kind === 'accepted' ? inputs.dryRun : {};
  const healthyImage = findHealthyImage(observation);
  const previousImage = healthyImage ?? autoscaler.image;
  const requestedPreviousImage = previousImage === autoscaler.image ? getEffectiveImage(observation) : previousImage;
  const spec = {
    image,
    requestedImage: image === desiredImage ? undefined : desiredImage,
    previousImage,
    requestedPreviousImage: requestedPreviousImage === previousImage ? undefined : requestedPreviousImage,
    minor: cluster.minor,
    isOverride: target.source === 'override',
    imageKey: getImageKey(target),
    flagsHash: hashFlags(autoscaler.flags),
    containerHash,
    expectsStatus: expectsStatus(observation),
    previous: {
      wasHealthy: healthyImage !== undefined,
      wasRestorable: healthyImage !== undefined || isRestorableImage(previousImage, cluster.minor),
      wasManaged: getManagedImage(lastRollout) === previousImage,
      nodeGroupCount: inputs.status?.nodeGroups.length ?? 0,
      wasLoopFailing: findLeaderLoopError(getHealthSignals(observation))?.isPersistent || undefined,
    },
    ...inheritFailures(failures, desiredImage, isForced(observation.request, target.tag)),
  };
  const analysis = startImageAnalysis(observation, image);
  return buildPatch(observation, startRollout(spec, analysis, nowMs), desiredImage);
}
