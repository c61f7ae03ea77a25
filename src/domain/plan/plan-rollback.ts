// What follows from a failure of the new image: whether it is rolled back, and whether it is quarantined.
import { hashFlags } from '../autoscaler/command-line.ts';
import { appendLogExcerpt, hasApiServerOutage } from '../autoscaler/pod-log.ts';
import type { Pod } from '../autoscaler/pod.ts';
import { hasUpdateSince } from '../model/control-plane.ts';
import { parseImage } from '../model/image.ts';
import { type Minor, parseTagMinor } from '../model/version.ts';
import { KNOWN_BAD } from '../releases/releases.ts';
import { getRequestedImage, type ImageFailure, type RolloutFailure, type RolloutState } from '../rollout/state.ts';
import { transitionRollout } from '../rollout/transition.ts';
import { type Action, buildPatch, loadMissingInputs, planStateWrite } from './action.ts';
import { loadPodLog, startImageAnalysis } from './health-check.ts';
import type { Observation } from './observation.ts';

export const haveFlagsChanged = ({ autoscaler }: Observation, rollout: RolloutState): boolean =>
  hashFlags(autoscaler.flags) !== rollout.flagsHash;

/** Whether `image`, which was not seen working, can work on Kubernetes `minor`. */
export function isRestorableImage(image: string, minor: Minor): boolean {
  const { tag = '' } = parseImage(image);
  return !KNOWN_BAD.has(tag) && (parseTagMinor(tag) ?? 0) <= minor;
}

/** Evaluates the image again, because earlier releases stored `false` for any image that was not seen working. */
export const canRestorePreviousImage = ({ previous, previousImage }: RolloutState, minor: Minor): boolean =>
  previous.wasRestorable || isRestorableImage(previousImage, minor);

export function planRollback(
  observation: Observation,
  rollout: RolloutState,
  rolloutFailure: RolloutFailure,
  pod?: Pod,
): Action {
  const read = loadPodLog(observation, pod, rolloutFailure) ?? loadMissingInputs(observation, 'versionUpdates');
  if (read) return read;

  const { inputs, nowMs } = observation;
  const rollbackBlocker = findRollbackBlocker(observation, rollout);
  const failure: ImageFailure = {
    image: getRequestedImage(rollout),
    reason: rolloutFailure.reason,
    message: appendLogExcerpt(rolloutFailure.message, inputs.podLog),
    failedAt: nowMs,
    wasOverride: rollout.isOverride,
    hold: selectHold(observation, rollout, rolloutFailure, rollbackBlocker === undefined),
  };

  if (rollbackBlocker !== undefined) {
    const conclusion = `It was not rolled back: ${rollbackBlocker}.`;
    return planStateWrite(
      observation,
      transitionRollout(rollout, { kind: 'rollbackSkipped', failure, conclusion }, nowMs),
      { type: 'Warning', reason: 'NotWorking', message: `${failure.message} ${conclusion}` },
    );
  }
  const { image, previousImage } = rollout;
  const analysis = startImageAnalysis(observation, previousImage);
  return {
    kind: 'patchDeployment',
    patch: buildPatch(
      observation,
      transitionRollout(rollout, { kind: 'rollbackStarted', failure, analysis }, nowMs),
      previousImage,
    ),
    event: {
      type: 'Warning',
      reason: 'RolledBack',
      message: `Rolled back from ${image} to ${previousImage}. ${failure.message}`,
    },
  };
}

/** In doubt, the previous image is restored. */
function findRollbackBlocker(observation: Observation, rollout: RolloutState): string | undefined {
  const { settings, cluster, inputs } = observation;
  if (!settings.rollback) return 'the configuration sets `rollback: false`';
  if (haveFlagsChanged(observation, rollout))
    return 'the flags were changed externally, and the previous image may reject them';
  if (!canRestorePreviousImage(rollout, cluster.minor)) return `${rollout.previousImage} cannot work on this cluster`;
  return observation.isPassive
    ? 'a controller owns the Deployment, so its source must be reverted'
    : inputs.patchDenial;
}

/** A quarantine that precedes a rollback is provisional: it is lowered if the previous image does not recover. */
function selectHold(
  observation: Observation,
  rollout: RolloutState,
  failure: RolloutFailure,
  rollsBack: boolean,
): ImageFailure['hold'] {
  const { cluster, request, inputs } = observation;
  const hasControlPlaneChanged =
    cluster.state === 'updating' ||
    cluster.minor !== rollout.minor ||
    hasUpdateSince(inputs.versionUpdates ?? [], rollout.startedAt);
  if (hasControlPlaneChanged) return 'none';

  // The log alone is no excuse: an image can also lose its lease through a fault of its own.
  const wasDisconnected =
    (request.history.lastUnreachableAt ?? 0) > rollout.startedAt && hasApiServerOutage(inputs.podLog ?? '');
  const hasBaseline = rollsBack || rollout.previous.wasHealthy;
  return failure.causedByImage && hasBaseline && !wasDisconnected && !haveFlagsChanged(observation, rollout)
    ? 'quarantine'
    : 'day';
}
