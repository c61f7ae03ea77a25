// The AWS and Kubernetes resources that an audit reads in addition to the autoscaler's own objects.
import type { ManagedGroup, Node, WorkloadPod, ScaleUpDenial, ScalingGroup } from '../../domain/audit/resources.ts';

export interface Inventory {
  /** Every Auto Scaling group in the cluster's account and region. */
  listScalingGroups: () => Promise<ScalingGroup[]>;
  listManagedGroups: () => Promise<ManagedGroup[]>;
  /** Yields one page at a time, so that memory use does not grow with the cluster. */
  listNodePages: () => AsyncIterable<Node[]>;
  listPodPages: () => AsyncIterable<WorkloadPod[]>;
  listDenialPages: () => AsyncIterable<ScaleUpDenial[]>;
  /** The `priorities` of the priority expander's ConfigMap. Undefined if the ConfigMap does not exist. */
  readPriorities: (namespace: string) => Promise<string | undefined>;
}
