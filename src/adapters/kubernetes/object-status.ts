// The states of nodes and pods that several readers test for.

export const NON_TERMINATED_POD_SELECTOR = 'status.phase!=Succeeded,status.phase!=Failed';

export const hasReadyCondition = (conditions: { type: string; status: string }[]): boolean =>
  conditions.some(({ type, status }) => type === 'Ready' && status === 'True');

/** True once the autoscaler has started to remove the node. */
export const hasDeletionTaint = (taints: { key: string }[]): boolean =>
  taints.some(({ key }) => key === 'ToBeDeletedByClusterAutoscaler');
