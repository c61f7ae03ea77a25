import type { RolloutState } from '../rollout/state.ts';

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

/** A patch, and the Event that records it. */
export interface RolloutWrite extends DeploymentPatch {
  event?: KubernetesEvent;
}
