// The rollout state of one Deployment. It is stored on the Deployment, so any trigger can resume a rollout.
import type { HealthFailure } from '../autoscaler/pod.ts';
import { parseImage } from '../model/image.ts';
import { type HealthFailureReason, isPodStartFailure, type UnknownCode } from '../model/reasons.ts';
import { PRODUCT } from '../model/settings.ts';
import type { Minor } from '../model/version.ts';

export const STATE_ANNOTATION = `${PRODUCT}/state`;

type RolloutPhase = 'verifying' | 'verified' | 'rolling-back' | 'rolled-back' | 'failed' | 'superseded';

/** The progress of verifying the image that was patched last. */
export interface Analysis {
  /** The analysis does not time out before this. A container that starts late moves the deadline further. */
  earliestDeadlineAt: number;
  /** Restarts that preceded the analysis. */
  baselineRestartCount: number;
  /** How often an API server outage has extended the deadline. */
  extensionCount: number;
  /** The first observation in which every condition held. `runId` identifies the leader's container run. */
  firstHealthyProbe?: { observedAt: number; probedAt?: number; runId?: string };
}

export interface ImageFailure {
  image: string;
  reason: HealthFailureReason | UnknownCode;
  message: string;
  failedAt: number;
  wasOverride: boolean;
  /** When the image may be tried again: only when forced, after a day, or by the next request. */
  hold: 'quarantine' | 'day' | 'none';
}

/** What is known when the image is patched. */
export interface RolloutSpec {
  /** The image as the API server applied it. */
  image: string;
  /** The image as it was requested, if a mutating webhook changed it. */
  requestedImage?: string;
  previousImage: string;
  /** The same, for `previousImage`. */
  requestedPreviousImage?: string;
  minor: Minor;
  isOverride: boolean;
  /** Identifies the image in the canary: its digest if known, else its tag. */
  imageKey: string;
  flagsHash: string;
  /** Whether the autoscaler can write a status that shows its loop. */
  expectsStatus: boolean;
  previous: { wasHealthy: boolean; wasRestorable: boolean; wasManaged: boolean; nodeGroupCount: number };
  /** Newest last. After a failure of this rollout, the last entry is its own. */
  failures: ImageFailure[];
}

export interface RolloutState extends RolloutSpec {
  phase: RolloutPhase;
  startedAt: number;
  updatedAt: number;
  /** When the phase last became `verified`, `rolled-back` or `failed`. */
  completedAt?: number;
  /** The Deployment's `metadata.generation` after the patch that stored this state. */
  generation?: number;
  analysis?: Analysis;
  /** Set from verification until the bake is complete. */
  bakeEndsAt?: number;
  /** Set while `image` is known to be unhealthy and is not rolled back. */
  unhealthy?: Pick<ImageFailure, 'reason' | 'message' | 'failedAt'>;
  /** Whether `previousImage` passed its analysis after the rollback. */
  recovered?: boolean;
  /** Describes how the rollout ended. */
  conclusion?: string;
}

/** `causedByImage` is true if the container started and did not work. */
export type RolloutFailure = HealthFailure & { causedByImage: boolean };

export const isInProgress = ({ phase }: RolloutState): boolean => phase === 'verifying' || phase === 'rolling-back';

export const isBaking = ({ bakeEndsAt }: RolloutState): boolean => bakeEndsAt !== undefined;

/** An active rollout holds a canary slot, and keeps its job running. */
export const isActive = (state: RolloutState): boolean => isInProgress(state) || isBaking(state);

export const wasRolledBack = ({ phase }: RolloutState): boolean => phase === 'rolling-back' || phase === 'rolled-back';

export const getRequestedImage = ({ requestedImage, image }: RolloutSpec): string => requestedImage ?? image;

export const getLastAppliedImage = (state: RolloutState): string =>
  wasRolledBack(state) ? state.previousImage : state.image;

/** When the image was last patched: at the start of the rollout, or of its rollback. */
export const getPatchedAt = (state: RolloutState): number =>
  (wasRolledBack(state) ? state.failures.at(-1)?.failedAt : undefined) ?? state.startedAt;

/** The selected image that the Deployment should still have. A restored image counts only if it had been selected too. */
export const getManagedImage = (state?: RolloutState): string | undefined =>
  state && (!wasRolledBack(state) || state.previous.wasManaged) ? getLastAppliedImage(state) : undefined;

/**
 * The failures that count while the Deployment has `currentImage`. A verification lifts those of its tag, and an image
 * that was replaced while it was unhealthy is quarantined.
 */
export function listImageFailures(state: RolloutState, currentImage: string): ImageFailure[] {
  const image = getRequestedImage(state);
  const otherFailures = state.failures.filter((failure) => parseImage(failure.image).tag !== parseImage(image).tag);
  if (state.unhealthy && currentImage !== state.image) {
    const hold = isPodStartFailure(state.unhealthy.reason) ? 'day' : 'quarantine';
    return [...otherFailures, { ...state.unhealthy, image, wasOverride: state.isOverride, hold }];
  }
  return state.phase === 'verified' ? otherFailures : state.failures;
}
