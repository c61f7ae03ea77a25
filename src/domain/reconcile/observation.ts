import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { hashFlags } from '../autoscaler/command-line.ts';
import type { Pod } from '../autoscaler/pod.ts';
import type { LeaderLog, Lease } from '../autoscaler/signals.ts';
import type { AutoscalerStatus } from '../autoscaler/status.ts';
import type { ClusterInfo } from '../model/cluster.ts';
import { type Image, parseImage } from '../model/image.ts';
import type { OutcomeDetails } from '../model/outcome.ts';
import type { Settings } from '../model/settings.ts';
import { getLastAppliedImage, getRequestedImage, type RolloutState } from '../rollout/state.ts';
import type { ReconcileRequest } from './request.ts';

export interface Workload {
  pods: Pod[];
  /** The copies of the state annotation on ReplicaSets, which survive `kubectl rollout undo`. */
  pastRollouts: RolloutState[];
}

/** What has been read of the autoscaler's activity. It is read on demand, so a healthy cluster costs two Kubernetes calls. */
export interface Signals {
  status?: AutoscalerStatus;
  lease?: Lease;
  workload?: Workload;
  canWriteStatus?: boolean;
  /** The log of the pod under suspicion. */
  podLog?: string;
  leaderLog?: LeaderLog;
  /** When the last of the others, apart from the logs, was read. */
  readAt?: number;
}

/** One consistent view of a cluster and its autoscaler. All times are by the API server's clock. */
export interface Observation {
  request: ReconcileRequest;
  cluster: ClusterInfo;
  settings: Settings;
  /** Set if a cluster tag is invalid or the annotation is unreadable. An active rollout continues, and no other starts. */
  blocker?: OutcomeDetails;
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
  signals: Signals;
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

/** The Deployment's image as it was requested, before a mutating webhook changed the last patch. */
export function getEffectiveImage({ autoscaler: { image }, rollout }: Observation): string {
  if (rollout?.image === image) return getRequestedImage(rollout);
  return rollout?.previousImage === image ? (rollout.requestedPreviousImage ?? image) : image;
}

export const parseEffectiveImage = (observation: Observation): Image => parseImage(getEffectiveImage(observation));
