// The rollout state of one Deployment. It is stored on the Deployment, so any trigger can resume a rollout.
import type { Diagnosis } from '../autoscaler/log-diagnosis.ts';
import type { HealthFailure } from '../autoscaler/pod.ts';
import type { HealthFailureReason, UnknownCode } from '../model/reasons.ts';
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
  /** Set once the image has crashed or hung with its container as it was patched. */
  hasShownFailure?: boolean;
}

export interface ImageFailure {
  image: string;
  reason: HealthFailureReason | UnknownCode;
  message: string;
  failedAt: number;
  wasOverride: boolean;
  /**
   * Only `quarantine` counts against the image. Without `retryAt`, the next attempt follows a change, a day, or the
   * next request.
   */
  hold: 'quarantine' | 'day' | 'none';
  retryAt?: number;
  /** The failed attempts of this tag on this cluster, including this one. */
  attemptCount?: number;
  /** Those of them that a change of the container or of RBAC allowed during a quarantine. */
  changeRetryCount?: number;
  containerHash?: string;
  /** For a failure after the bake, the time since the patch. A shorter run of the image does not refute it. */
  survivedMs?: number;
  diagnosis?: Diagnosis;
  /** True if an access review confirmed `diagnosis.deniedAccess`, so that a later one shows a change. */
  isDenialConfirmed?: boolean;
}

/** The earlier attempts of a rollout's tag on its cluster. */
export interface Retry {
  failedAttemptCount: number;
  changeRetryCount: number;
  followsCountedFailure: boolean;
  isForced: boolean;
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
  containerHash?: string;
  /** Whether the autoscaler can write a status that shows its loop. */
  expectsStatus: boolean;
  previous: {
    wasHealthy: boolean;
    wasRestorable: boolean;
    wasManaged: boolean;
    nodeGroupCount: number;
    wasLoopFailing?: boolean;
  };
  retry?: Retry;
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
  /** Set while `image` is known to be unhealthy and is not rolled back. `isExternal` marks another likely cause. */
  unhealthy?: Pick<ImageFailure, 'reason' | 'message' | 'failedAt'> & { isExternal?: boolean };
  /** True if the verification could not read the leader's log. */
  lacksLog?: boolean;
  /** True if `image` came to work after its failure without a verification. It is never rolled back. */
  isAdopted?: boolean;
  /** True if the rollout was resumed after a pause. Its verification then rolls back only within 24 hours of the patch. */
  wasPaused?: boolean;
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

/** `kubectl rollout undo` replaces the annotation with an older one, or removes it. `current` takes precedence in a tie. */
export function findLastRollout(current?: RolloutState, others: RolloutState[] = []): RolloutState | undefined {
  return [...(current ? [current] : []), ...others].toSorted(
    (a, b) => b.startedAt - a.startedAt || b.updatedAt - a.updatedAt,
  )[0];
}
