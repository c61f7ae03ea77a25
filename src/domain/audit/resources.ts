// The AWS and Kubernetes resources that the audit's rules inspect.

/** A `NotTriggerScaleUp` event. */
export interface ScaleUpDenial {
  namespace?: string;
  podName: string;
  message: string;
  reportedAtMs?: number;
}

export type Tags = Record<string, string>;

export interface ScalingGroup {
  name: string;
  tags: Tags;
  desiredCapacity: number;
  maxSize: number;
  zones: string[];
  instanceIds: string[];
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface ManagedGroup {
  name: string;
  arn: string;
  tags: Tags;
  labels: Tags;
  taints: Taint[];
  diskGibibytes?: number;
  isWindows: boolean;
  capacityType?: string;
  scalingGroupNames: string[];
}

export interface Node {
  name: string;
  providerId?: string;
  instanceId?: string;
  taints: Taint[];
  allocatable: Tags;
  labels: Tags;
  annotations: Tags;
  createdAtMs: number;
  /** True if the node is Ready and is not being removed. */
  isInService: boolean;
}

export interface LabelRequirement {
  key: string;
  operator: string;
  values: string[];
}

/** A pod that is not in a terminal phase. */
export interface WorkloadPod {
  namespace: string;
  name: string;
  /** The pod's controller as a kubectl resource, or the pod itself if it has no controller. */
  workload: { kind: string; name: string };
  createdAtMs: number;
  priority?: number;
  images: string[];
  /** True if the scheduler found no node, and the pod is not waiting for a preemption. */
  isUnschedulable: boolean;
  /** The pod's total for each resource, in base units. Empty unless it is unschedulable. */
  requests: Record<string, number>;
  /** A node must meet every requirement of at least one term. */
  nodeSelectorTerms: LabelRequirement[][];
  tolerations: (Partial<Taint> & { operator?: string })[];
}
