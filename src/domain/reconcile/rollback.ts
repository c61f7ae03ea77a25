// What follows from a failure of the new image: whether it is rolled back, and whether it is quarantined.
import { DAY_MS } from '../../util/time.ts';
import { formatKubectlCommand } from '../autoscaler/autoscaler.ts';
import type { Diagnosis } from '../autoscaler/log-diagnosis.ts';
import { hasUpdateSince, type VersionUpdate } from '../model/control-plane.ts';
import { parseImage } from '../model/image.ts';
import type { Finding } from '../model/outcome.ts';
import { type Minor, parseTagMinor } from '../model/version.ts';
import { KNOWN_BAD } from '../releases/releases.ts';
import { findOwnFailure, getBackoffEnd, isCounted, ROLLBACK_WINDOW_MS } from '../rollout/evidence.ts';
import {
  getRequestedImage,
  type ImageFailure,
  isBaking,
  type RolloutFailure,
  type RolloutState,
} from '../rollout/state.ts';
import { transitionRollout } from '../rollout/transition.ts';
import { startImageAnalysis } from './health.ts';
import { hasContainerChanged, haveFlagsChanged, type Observation } from './observation.ts';
import { formatPause } from './pause.ts';
import type { RolloutWrite } from './write.ts';

/** Whether `image`, which was not seen working, can work on Kubernetes `minor`. */
export function isRestorableImage(image: string, minor: Minor): boolean {
  const { tag = '' } = parseImage(image);
  return !KNOWN_BAD.has(tag) && (parseTagMinor(tag) ?? 0) <= minor;
}

/** Evaluates the image again, because earlier releases stored `false` for any image that was not seen working. */
export const canRestorePreviousImage = ({ previous, previousImage }: RolloutState, minor: Minor): boolean =>
  previous.wasRestorable || isRestorableImage(previousImage, minor);

/** A failure, and what was read about its cause. */
interface FailureEvidence extends RolloutFailure {
  diagnosis: Diagnosis;
  isDenialConfirmed?: boolean;
  /** Undefined if EKS did not respond. */
  versionUpdates?: VersionUpdate[];
  /** Set if admission control has denied the rollback. */
  patchDenial?: string;
}

/** The write has an image unless the rollback is skipped. */
export function decideRollback(
  observation: Observation,
  rollout: RolloutState,
  evidence: FailureEvidence,
): RolloutWrite {
  const { autoscaler, nowMs } = observation;
  const { message, diagnosis } = evidence;
  const rollbackBlocker = findRollbackBlocker(observation, rollout) ?? evidence.patchDenial;
  const { phase, retry, startedAt } = rollout;
  const attempt: ImageFailure = {
    image: getRequestedImage(rollout),
    reason: evidence.reason,
    message,
    failedAt: nowMs,
    wasOverride: rollout.isOverride,
    hold: 'quarantine',
    attemptCount: (retry?.failedAttemptCount ?? 0) + 1,
    changeRetryCount: retry?.changeRetryCount,
    containerHash: autoscaler.containerHash,
    survivedMs: phase === 'verified' && !isBaking(rollout) ? nowMs - startedAt : findOwnFailure(rollout)?.survivedMs,
    diagnosis,
    isDenialConfirmed: evidence.isDenialConfirmed,
  };
  const failure = { ...attempt, ...selectHold(observation, rollout, attempt, evidence, !rollbackBlocker) };

  if (rollbackBlocker !== undefined) {
    const conclusion = `It was not rolled back: ${rollbackBlocker}.`;
    return {
      rollout: transitionRollout(rollout, { kind: 'rollbackSkipped', failure, conclusion }, nowMs),
      event: { type: 'Warning', reason: 'NotWorking', message: `${failure.message} ${conclusion}` },
    };
  }
  const { image, previousImage } = rollout;
  const analysis = startImageAnalysis(observation, previousImage);
  return {
    rollout: transitionRollout(rollout, { kind: 'rollbackStarted', failure, analysis }, nowMs),
    image: previousImage,
    event: {
      type: 'Warning',
      reason: 'RolledBack',
      message: `Rolled back from ${image} to ${previousImage}. ${failure.message}`,
    },
  };
}

/** True if the failure began after an operator changed the container. The previous image may reject any new flag. */
const followsOperatorChange = (observation: Observation, rollout: RolloutState): boolean =>
  haveFlagsChanged(observation, rollout) ||
  (hasContainerChanged(observation, rollout) && !rollout.analysis?.hasShownFailure);

/** In doubt, the previous image is restored. */
function findRollbackBlocker(observation: Observation, rollout: RolloutState): string | undefined {
  const { settings, cluster, nowMs } = observation;
  if (!settings.rollback) return 'the configuration sets `rollback: false`';
  if (haveFlagsChanged(observation, rollout))
    return 'the flags were changed externally, and the previous image may reject them';
  if (followsOperatorChange(observation, rollout))
    return "it failed after a change of the container's environment, resources or service account";
  if (!canRestorePreviousImage(rollout, cluster.minor)) return `${rollout.previousImage} cannot work on this cluster`;
  if (observation.isPassive) return 'a controller owns the Deployment, so its source must be reverted';
  if (observation.isPaused) return formatPause(settings.mode);
  if (rollout.wasPaused && nowMs - rollout.startedAt >= ROLLBACK_WINDOW_MS)
    return 'the patch is more than 24 hours old';
  return undefined;
}

/** For a failure that the service would have rolled back without the pause. */
export function checkPausedRollback(observation: Observation): Finding[] {
  const { autoscaler, cluster, rollout, settings, isPassive } = observation;
  if (settings.mode === 'apply' || isPassive || rollout?.image !== autoscaler.image) return [];
  const isExcused = followsOperatorChange(observation, rollout) && !isCounted(findOwnFailure(rollout));
  if (isExcused || !canRestorePreviousImage(rollout, cluster.minor)) return [];
  return [
    {
      code: 'rollback-paused',
      severity: 'error',
      message: `${formatPause(settings.mode)}, so the previous image is not restored. This command restores it:`,
      fix: formatKubectlCommand(autoscaler, 'set image', `${autoscaler.container}=${rollout.previousImage}`),
    },
  ];
}

/** Whether `attempt` counts against the image, and when it is tried again. `rollbackCompleted` can still refute it. */
function selectHold(
  observation: Observation,
  rollout: RolloutState,
  attempt: ImageFailure,
  { causedByImage, versionUpdates = [] }: FailureEvidence,
  rollsBack: boolean,
): Pick<ImageFailure, 'hold' | 'retryAt'> {
  const { cluster, request, isPassive, nowMs } = observation;
  const { failedCall } = attempt.diagnosis ?? {};
  const backoffEnd = getBackoffEnd(attempt);
  // An attempt that shows nothing neither lifts an earlier failure nor uses up its retry.
  const excuse = (hold: 'day' | 'none', retryAt: number) =>
    ({ hold: isCounted(findOwnFailure(rollout)) ? 'quarantine' : hold, retryAt }) as const;

  const hasControlPlaneChanged =
    cluster.state === 'updating' ||
    cluster.minor !== rollout.minor ||
    hasUpdateSince(versionUpdates, rollout.startedAt);
  if (hasControlPlaneChanged) return excuse('none', nowMs);
  if (!causedByImage) return excuse('day', nowMs + DAY_MS);

  // The log alone is no excuse: an image can also lose its lease through a fault of its own.
  const wasDisconnected =
    (request.history.lastUnreachableAt ?? 0) > rollout.startedAt && failedCall === 'api-server-outage';
  const hasBaseline = rollsBack || rollout.previous.wasHealthy;
  if (!hasBaseline || wasDisconnected || followsOperatorChange(observation, rollout)) return excuse('day', backoffEnd);

  const isDoubtful = rollout.phase === 'verified' || failedCall === 'aws';
  const getsRetry = isDoubtful && !isPassive && !rollout.retry?.followsCountedFailure;
  return { hold: 'quarantine', retryAt: getsRetry ? backoffEnd : undefined };
}
