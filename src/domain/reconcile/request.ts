import type { NamespacedName } from '../autoscaler/autoscaler.ts';
import type { ClusterId } from '../model/cluster.ts';
import type { Outcome } from '../model/outcome.ts';
import type { Minor } from '../model/version.ts';
import type { Trigger } from '../releases/image-policy.ts';
import type { RolloutState } from '../rollout/state.ts';
import type { ProposalRecord } from './proposal.ts';

/** `merge` is also a wait for a Git host to recover. */
export const WAIT_CAUSES = [
  'new-cluster',
  'control-plane',
  'canary',
  'verification',
  'bake',
  'merge',
  'window',
] as const;
export type WaitCause = (typeof WAIT_CAUSES)[number];

/** A rollout that is being verified, rolled back or baked, or whose patch may have been applied. */
export interface ActiveRollout {
  desiredImage: string;
  previousImage: string;
  patchedAt: number;
}

/** The image from which a passive rollout starts, as it was last seen. */
export interface Baseline {
  image: string;
  wasHealthy: boolean;
  nodeGroupCount: number;
}

/** What earlier reconciliations of a cluster found. The worker stores it in the cluster record; the CLI, in memory. */
export interface ReconcileHistory {
  /** The autoscaler's Deployment. It saves a search as long as no new image is needed. */
  deploymentRef?: NamespacedName;
  /** When every namespace was last searched for autoscalers. */
  searchedAt?: number;
  waitingFor?: WaitCause;
  activeRollout?: ActiveRollout;
  /** When the current run of external errors began. */
  failingSince?: number;
  lastUnreachableAt?: number;
  /** Since when the autoscaler has been starting, without being seen healthy. */
  progressingSince?: number;
  /** When the last sweep queued the cluster. */
  sweptAt?: number;
  /** The trigger of an update that waits for a maintenance window, or that started in one and waits for a slot. */
  deferredTrigger?: Trigger;
  /** The tag of that update, if it was forced. */
  deferredForcedTag?: string;
  /** When the last maintenance window that a job waited for opens. */
  windowOpensAt?: number;
  baseline?: Baseline;
  passiveRollout?: RolloutState;
  /** What was observed of a rollout while the mode stopped its writes. */
  pausedRollout?: RolloutState;
  proposalRecord?: ProposalRecord;
  /** When the leader's log was last requested. */
  logReadAt?: number;
  /** Set from an `unhealthy` outcome until the autoscaler is seen healthy. */
  lastFailure?: { reason: string; image: string };
  /** The last image that this caller patched, as opposed to another writer of the annotation. */
  lastPatchedImage?: string;
  /** Since when the cluster has been waiting for a canary slot. */
  canaryWaitSince?: number;
}

/** Names a cluster and the trigger. The target image always derives from the cluster's current state. */
export interface ReconcileRequest {
  cluster: ClusterId;
  trigger: Trigger;
  /** When the job was created. It reports any rollout result since then. */
  requestedAt: number;
  /** The EKS update to wait for. */
  updateId?: string;
  dryRun?: boolean;
  /** Evaluates the cluster as if it ran this minor. It requires `dryRun`. */
  assumedMinor?: Minor;
  force?: boolean;
  /** The tag of an open pull request or a deferred update that was forced. Its quarantines stay overridden. */
  forcedTag?: string;
  ignoresWindow?: boolean;
  /** Reads the leader's log even if nothing else suggests an error. */
  readsLog?: boolean;
  /** Verifies the current image, and changes nothing. */
  verifiesOnly?: boolean;
  /** Opens a pull request at verification, for a caller that does not wait for the bake. */
  proposesDuringBake?: boolean;
  /** The outcome with which this job began to wait for a merge. */
  lastOutcome?: Outcome;
  history: ReconcileHistory;
}

/** These waits last too long for the urgent queue, in which they would block the cluster's other jobs. */
export const isLongWait = (cause?: WaitCause): boolean => cause === 'merge' || cause === 'window';

export const isForced = ({ force, forcedTag }: ReconcileRequest, tag: string): boolean =>
  force === true || forcedTag === tag;
