import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { hashFlags } from '../autoscaler/command-line.ts';
import type { Pod } from '../autoscaler/pod.ts';
import type { LeaderLog, Lease } from '../autoscaler/signals.ts';
import type { AutoscalerStatus } from '../autoscaler/status.ts';
import type { ClusterInfo } from '../model/cluster.ts';
import type { ControlPlaneState, VersionUpdate } from '../model/control-plane.ts';
import { type Image, parseImage } from '../model/image.ts';
import type { Finding, SyncCondition } from '../model/outcome.ts';
import type { Settings } from '../model/settings.ts';
import type { AccessReview } from '../preflight/access-review.ts';
import type { TaggedGroup } from '../preflight/empty-groups.ts';
import type { Resolution } from '../releases/selection.ts';
import type { CanaryBlocker } from '../rollout/canary-admission.ts';
import type { CanaryState } from '../rollout/canary.ts';
import { getLastAppliedImage, getRequestedImage, type RolloutState } from '../rollout/state.ts';
import type { ProposalResult } from './proposal.ts';
import type { ReconcileRequest } from './request.ts';

export interface Workload {
  pods: Pod[];
  /** The copies of the state annotation on ReplicaSets, which survive `kubectl rollout undo`. */
  pastRollouts: RolloutState[];
}

/** The inputs that a `load` action reads. They are loaded on demand, so a healthy cluster costs two Kubernetes calls. */
export interface LoadableInputs {
  status: AutoscalerStatus | undefined;
  lease: Lease | undefined;
  workload: Workload;
  canWriteStatus: boolean;
  resolution: Resolution;
  /** The groups that the status shows with no nodes. Empty if Auto Scaling does not respond. */
  emptyGroups: TaggedGroup[];
  controlPlane: ControlPlaneState;
  /** The same, read again immediately before a new image is patched. */
  controlPlaneBeforePatch: ControlPlaneState;
  /** Empty if EKS does not respond, which must not delay a rollback. */
  versionUpdates: VersionUpdate[];
}

type DryRunResult =
  | { kind: 'accepted'; appliedImage: string; containerHash: string }
  | { kind: 'denied'; message: string }
  | { kind: 'notChecked'; finding: Finding };

/** Every other input is the result of the action that the comment names. */
export interface PlanInputs extends LoadableInputs {
  /** `readPodLog` */
  podLog: string;
  /** `readLeaderLog` */
  leaderLog: LeaderLog;
  /** `reviewDenial`. Undefined if the review failed. */
  isStillDenied: boolean | undefined;
  /** `findMergedRevert`. Undefined if the Git host failed. */
  hasMergedRevert: boolean | undefined;
  /** `reviewAccess` */
  accessReview: AccessReview;
  /** `dryRunPatch` */
  dryRun: DryRunResult;
  /** `checkCanary` */
  canaryCheck: CanaryBlocker | undefined;
  /** `acquireCanarySlot` */
  slotBlocker: CanaryBlocker | undefined;
  /** `patchDeployment`, if admission denied the image. */
  patchDenial: string;
  /** `removeManagedFieldsEntry`, if it had no effect. */
  keepsManagedFieldsEntry: true;
  /** `readCanaryState`. `state` is undefined if the caller has no canary. */
  canaryState: { tag: string; state?: CanaryState };
  /** `ensurePullRequest` */
  proposalResult: ProposalResult;
}

/** One consistent view of a cluster and its autoscaler. All times are by the API server's clock. */
export interface Observation {
  kind: 'observation';
  request: ReconcileRequest;
  cluster: ClusterInfo;
  settings: Settings;
  /** Set if a cluster tag is invalid or the annotation is unreadable. An active rollout continues, and no other starts. */
  blocker?: SyncCondition;
  nowMs: number;
  autoscaler: Autoscaler;
  /** Every other autoscaler in the cluster. Undefined until the cluster has been searched. */
  otherAutoscalers?: Autoscaler[];
  rollout?: RolloutState;
  /** False in a dry run, in `mode: report` or `off`, and for a Deployment that a controller owns. */
  canWrite: boolean;
  /** True if another party sets the image. `rollout` then comes from the history instead of the annotation. */
  isPassive: boolean;
  /** True if the mode stops the writes of a rollout in progress. `rollout` then advances in the history. */
  isPaused: boolean;
  inputs: Partial<PlanInputs>;
}

export const canAdvanceRollout = ({ canWrite, isPassive, isPaused }: Observation): boolean =>
  canWrite || isPassive || isPaused;

export const hasImageChanged = ({ autoscaler }: Observation, rollout: RolloutState): boolean =>
  getLastAppliedImage(rollout) !== autoscaler.image;

export const haveFlagsChanged = ({ autoscaler }: Observation, rollout: RolloutState): boolean =>
  hashFlags(autoscaler.flags) !== rollout.flagsHash;

/** A rollout that an earlier release started knows only its flags. */
export const hasContainerChanged = (observation: Observation, rollout: RolloutState): boolean =>
  rollout.containerHash === undefined
    ? haveFlagsChanged(observation, rollout)
    : rollout.containerHash !== observation.autoscaler.containerHash;

/** True if each of `keys` is loaded. A loaded input can be undefined. */
export const hasInputs = <Key extends keyof PlanInputs>(
  inputs: Partial<PlanInputs>,
  ...keys: Key[]
): inputs is Partial<PlanInputs> & Pick<PlanInputs, Key> => keys.every((key) => Object.hasOwn(inputs, key));

/** The Deployment's image as it was requested, before a mutating webhook changed the last patch. */
export function getEffectiveImage({ autoscaler: { image }, rollout }: Observation): string {
  if (rollout?.image === image) return getRequestedImage(rollout);
  return rollout?.previousImage === image ? (rollout.requestedPreviousImage ?? image) : image;
}

export const parseEffectiveImage = (observation: Observation): Image => parseImage(getEffectiveImage(observation));
