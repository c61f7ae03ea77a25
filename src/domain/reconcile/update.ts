// The decisions of an update: which image, what its preflight finds, and the state with which its rollout starts.
import { MINUTE_MS } from '../../util/time.ts';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { hashFlags } from '../autoscaler/command-line.ts';
import { findLeaderLoopError, isAutoscalerActive } from '../autoscaler/health.ts';
import { isReady } from '../autoscaler/pod.ts';
import { formatArn } from '../model/cluster.ts';
import { type ControlPlaneState, hasUpdateSince, RECENT_UPDATE_MS } from '../model/control-plane.ts';
import { applyIgnoredFindings, createCondition, type Finding, type OutcomeDetails } from '../model/outcome.ts';
import { getEffectiveVersion } from '../model/version.ts';
import { type AccessReview, checkLiveCompatibility } from '../preflight/access-review.ts';
import { checkEmptyGroups, type TaggedGroup } from '../preflight/empty-groups.ts';
import { listUpgradeNotes } from '../preflight/notes.ts';
import { checkStrategy, findPreflightBlocker } from '../preflight/preflight.ts';
import { formatDesiredImage, type ImageSelection, selectImage, type Trigger } from '../releases/image-policy.ts';
import type { Target } from '../releases/selection.ts';
import { type CanaryBlocker, type CanaryRequest, getImageKey } from '../rollout/canary-admission.ts';
import { inheritFailures, isCounted, listImageFailures } from '../rollout/evidence.ts';
import { findLastRollout, getManagedImage } from '../rollout/state.ts';
import { startRollout } from '../rollout/transition.ts';
import { findGitOpsBlocker, type ProposedUpdate, REPORT_ONLY } from './blockers.ts';
import { type Conclusion, createConclusion } from './conclusion.ts';
import { getHealth, getHealthContext, getHealthSignals, startImageAnalysis } from './health.ts';
import { getEffectiveImage, type Observation, parseEffectiveImage } from './observation.ts';
import { isForced, type ReconcileRequest } from './request.ts';
import { appliesToTarget, isFailureOfTag } from './retry-gate.ts';
import { isRestorableImage } from './rollback.ts';
import type { RolloutWrite } from './write.ts';

// A lease handover and a first loop take about 30 seconds.
const BASELINE_TIMEOUT_MS = MINUTE_MS;
export const WAIT_FOR_BASELINE = createConclusion(
  createCondition('waiting', 'verifying', 'The update follows the first loop of the autoscaler, which is starting.'),
  'verification',
);

/** An update that has passed its preflight. */
export interface CheckedUpdate extends ProposedUpdate {
  expectsStatus: boolean;
  /** The result of the dry run. A mutating webhook can change the image, and the container along with it. */
  applied?: Pick<Autoscaler, 'image' | 'containerHash'>;
}

/** An update that waited for a window keeps the effect of the request that found it. */
export function resumeRequest({ request }: Observation, controlPlane?: ControlPlaneState): ReconcileRequest {
  const { forcedTag = request.history.deferredForcedTag } = request;
  return { ...request, trigger: resolveTrigger(request, controlPlane), forcedTag };
}

/** EKS also sends update events for platform versions and settings. Those have the effect of the schedule. */
function resolveTrigger(
  { trigger, requestedAt, history }: ReconcileRequest,
  controlPlane?: ControlPlaneState,
): Trigger {
  if (history.deferredTrigger && (trigger === 'schedule' || trigger === 'update')) return history.deferredTrigger;
  if (trigger !== 'update') return trigger;
  return hasUpdateSince(controlPlane?.updates ?? [], requestedAt - RECENT_UPDATE_MS) ? 'upgrade' : 'schedule';
}

export function addDeferral({ request }: Observation, conclusion: Conclusion, { tag }: Target): Conclusion {
  if (!conclusion.condition.windowOpensAt) return conclusion;
  const deferredTrigger = request.trigger === 'schedule' ? undefined : request.trigger;
  return { ...conclusion, deferral: { deferredTrigger, deferredForcedTag: isForced(request, tag) ? tag : undefined } };
}

export function selectClusterImage(observation: Observation, target?: Target): ImageSelection {
  const { request, cluster, settings, autoscaler, rollout, isPassive } = observation;
  return selectImage({
    minor: cluster.minor,
    settings: { ...settings, followPatches: settings.followPatches || hasPendingRetry(observation, target) },
    trigger: request.trigger,
    running: parseEffectiveImage(observation),
    isManaged: !isPassive && getManagedImage(rollout) === autoscaler.image,
    target,
  });
}

/** A failure that counts must get its retry, even if only `backfill` or `sync` would have chosen that patch. */
function hasPendingRetry({ rollout }: Observation, target?: Target): boolean {
  const failure = rollout?.phase === 'rolled-back' ? rollout.failures.at(-1) : undefined;
  return failure?.retryAt !== undefined && isCounted(failure) && isFailureOfTag(failure, target?.tag);
}

export function proposeUpdate(observation: Observation, target: Target): ProposedUpdate {
  const { autoscaler, rollout, signals } = observation;
  const lastRollout = findLastRollout(rollout, signals.workload?.pastRollouts);
  const failures = lastRollout ? listImageFailures(lastRollout, autoscaler.image) : [];
  return { target, desiredImage: formatDesiredImage(parseEffectiveImage(observation), target), lastRollout, failures };
}

/** The preflight, apart from the dry run. */
export function checkUpdate(
  observation: Observation,
  update: ProposedUpdate,
  review: AccessReview,
  emptyGroups: TaggedGroup[],
): Finding[] {
  const { cluster, settings, autoscaler, signals } = observation;
  const runningVersion = getEffectiveVersion(parseEffectiveImage(observation).tag, cluster.minor);
  const install = { autoscaler, cluster, runningVersion, pods: signals.workload?.pods ?? [] };
  return applyIgnoredFindings(settings, [
    ...checkLiveCompatibility(install, getEffectiveVersion(update.target.tag, cluster.minor), review),
    ...(autoscaler.availableReplicas > 0 ? checkStrategy(autoscaler) : []),
    ...checkEmptyGroups(emptyGroups),
    ...listUpgradeNotes(autoscaler, cluster.minor, autoscaler.image, update.desiredImage),
  ]);
}

export const findPatchBlocker = (
  { autoscaler, settings }: Observation,
  findings: Finding[],
): OutcomeDetails | undefined =>
  findPreflightBlocker(findings) ??
  findGitOpsBlocker(autoscaler, settings) ??
  (settings.mode === 'apply' ? undefined : REPORT_ONLY);

export const createCanaryWait = ({ kind, condition }: CanaryBlocker): Conclusion =>
  createConclusion(condition, kind === 'waiting' ? 'canary' : undefined);

export const createAdmissionFinding = (message: string): Finding => ({
  code: 'admission-denied',
  severity: 'error',
  message: `The API server denies the change: ${message}`,
  fix: 'Allow the image in the policy that the message names.',
});

export function createUnchangedImageConclusion(image: string, { desiredImage }: ProposedUpdate): Conclusion {
  const message = `An admission webhook turns ${desiredImage} into the current image.`;
  return createConclusion({ status: 'in-sync', message, desiredImage: image, findings: [] });
}

/** True if the autoscaler has only just started, so that its first loop will soon show its node groups. */
export function isBaselinePending(observation: Observation): boolean {
  const { pods, nowMs } = getHealthSignals(observation);
  return (
    getHealth(observation).kind === 'progressing' &&
    pods.some((pod) => isReady(pod) && nowMs - pod.startedAt < BASELINE_TIMEOUT_MS)
  );
}

export const buildCanaryRequest = (
  observation: Observation,
  { target, failures }: ProposedUpdate,
  expectsStatus: boolean,
): CanaryRequest => ({
  clusterArn: formatArn(observation.cluster),
  tag: target.tag,
  digest: target.digest,
  isPreferredCanary: observation.settings.canary,
  expectsStatus,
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

export function buildStartWrite(observation: Observation, update: CheckedUpdate): RolloutWrite {
  const { cluster, autoscaler, signals, nowMs } = observation;
  const { target, desiredImage, lastRollout, failures, expectsStatus } = update;
  const { image = desiredImage, containerHash = autoscaler.containerHash } = update.applied ?? {};
  const healthyImage = findHealthyImage(observation);
  const previousImage = healthyImage ?? autoscaler.image;
  const requestedPreviousImage = previousImage === autoscaler.image ? getEffectiveImage(observation) : previousImage;
  const spec = {
    image,
    requestedImage: image === desiredImage ? undefined : desiredImage,
    previousImage,
    requestedPreviousImage: requestedPreviousImage === previousImage ? undefined : requestedPreviousImage,
    minor: cluster.minor,
    isOverride: target.tagOrigin === 'override',
    imageKey: getImageKey(target),
    flagsHash: hashFlags(autoscaler.flags),
    containerHash,
    expectsStatus,
    previous: {
      wasHealthy: healthyImage !== undefined,
      wasRestorable: healthyImage !== undefined || isRestorableImage(previousImage, cluster.minor),
      wasManaged: getManagedImage(lastRollout) === previousImage,
      nodeGroupCount: signals.status?.nodeGroups.length ?? 0,
      wasLoopFailing: findLeaderLoopError(getHealthSignals(observation))?.isPersistent || undefined,
    },
    ...inheritFailures(failures, desiredImage, isForced(observation.request, target.tag)),
  };
  const analysis = startImageAnalysis(observation, image);
  const message = `Changed the image from ${autoscaler.image} to ${desiredImage}.`;
  return {
    rollout: startRollout(spec, analysis, nowMs),
    image: desiredImage,
    event: { type: 'Normal', reason: 'ImageUpdated', message },
  };
}
