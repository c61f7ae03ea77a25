import type { Health } from '../autoscaler/health.ts';
import type { Pod } from '../autoscaler/pod.ts';
import type { GitSource } from '../model/git-source.ts';
import { createCondition, type SyncCondition } from '../model/outcome.ts';
import type { Access } from '../model/rbac.ts';
import type { Version } from '../model/version.ts';
import type { CanaryRequest } from '../rollout/canary-admission.ts';
import type { RolloutState } from '../rollout/state.ts';
import { type RolloutEvent, transitionRollout } from '../rollout/transition.ts';
import type { LoadableInputs, Observation } from './observation.ts';
import type { ProposalRecord, ProposalRequest, UpdateProposal } from './proposal.ts';
import type { ReconcileHistory, WaitCause } from './request.ts';

export interface KubernetesEvent {
  type: 'Normal' | 'Warning';
  reason: 'ImageUpdated' | 'Verified' | 'RolledBack' | 'NotWorking';
  message: string;
}

/** The state annotation and, optionally, the image, in one conditional patch. */
export interface DeploymentPatch {
  rollout: RolloutState;
  image?: string;
}

export interface FinishAction {
  kind: 'finish';
  condition: SyncCondition;
  waitingFor?: WaitCause;
  /** Undefined if health was not evaluated. */
  health?: Health;
  /** In a dry run, the update that a real run would start. */
  pendingUpdate?: CanaryRequest;
  /** In a dry run, true if a real run would roll back. */
  hasPendingRollback?: boolean;
  /** The update that only a change of the source can make. In a dry run, also one that a real run would patch first. */
  proposal?: UpdateProposal;
  proposalRecord?: ProposalRecord;
  /** What the job that starts the update in the next maintenance window must know of this request. */
  deferral?: Pick<ReconcileHistory, 'deferredTrigger' | 'deferredForcedTag'>;
}

export type Action =
  | { kind: 'load'; inputs: (keyof LoadableInputs)[] }
  | { kind: 'searchAutoscalers' }
  | { kind: 'readPodLog'; pod: Pod; previousRun: boolean }
  | { kind: 'readLeaderLog'; pod: Pod }
  | { kind: 'reviewDenial'; accesses: Access[] }
  | { kind: 'findMergedRevert'; source: GitSource; tag: string }
  | { kind: 'reviewAccess'; version: Version }
  | { kind: 'dryRunPatch'; patch: DeploymentPatch }
  | { kind: 'checkCanary'; request: CanaryRequest }
  | { kind: 'acquireCanarySlot'; request: CanaryRequest }
  | { kind: 'patchDeployment'; patch: DeploymentPatch; event?: KubernetesEvent }
  | { kind: 'recordRollout'; rollout: RolloutState }
  | { kind: 'removeManagedFieldsEntry' }
  | { kind: 'readCanaryState'; tag: string }
  | { kind: 'ensurePullRequest'; request: ProposalRequest }
  | FinishAction;

export const createFinishAction = (condition: SyncCondition, waitingFor?: WaitCause): FinishAction => ({
  kind: 'finish',
  condition,
  waitingFor,
});

export const WAIT_FOR_CONTROL_PLANE = createFinishAction(
  createCondition('waiting', 'cluster-updating', 'The control plane is being updated.'),
  'control-plane',
);

/** Loads those of `keys` that are missing, concurrently. Undefined if none is. */
export function loadMissingInputs({ inputs }: Observation, ...keys: (keyof LoadableInputs)[]): Action | undefined {
  const missingKeys = keys.filter((key) => !Object.hasOwn(inputs, key));
  return missingKeys.length > 0 ? createLoadAction(...missingKeys) : undefined;
}

export const createLoadAction = (...inputs: (keyof LoadableInputs)[]): Action => ({ kind: 'load', inputs });

/** Stores the generation that the patch produces. While it is current, the image is the result of this patch. */
export const buildPatch = ({ autoscaler }: Observation, rollout: RolloutState, image?: string): DeploymentPatch => ({
  rollout: { ...rollout, generation: autoscaler.generation + 1 },
  image,
});

/** Stores the state that follows `rolloutEvent`, without a change of the image. */
export function planTransition(
  observation: Observation,
  previous: RolloutState,
  rolloutEvent: RolloutEvent,
  event?: KubernetesEvent,
): Action {
  const rollout = transitionRollout(previous, rolloutEvent, observation.nowMs);
  return observation.canWrite
    ? { kind: 'patchDeployment', patch: buildPatch(observation, rollout), event }
    : { kind: 'recordRollout', rollout };
}
