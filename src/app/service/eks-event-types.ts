// The EKS events that the service handles. The EventBridge rules are generated from them.
import type { Trigger } from '../../domain/releases/image-policy.ts';

export const API_CALL = 'AWS API Call via CloudTrail';

/** These mark the start of an operation. */
export const API_CALLS = new Map<string, Trigger>([
  ['UpdateClusterVersion', 'upgrade'],
  ['CreateCluster', 'creation'],
]);

/** These mark the end of an operation. They need no CloudTrail trail, and may be the only events of a forced upgrade. */
export const NATIVE_EVENTS = new Map<string, Trigger>([
  ['EKS Cluster Update Succeeded', 'update'],
  ['EKS Managed Update Succeeded', 'update'],
  ['EKS Cluster Creation Succeeded', 'creation'],
]);
