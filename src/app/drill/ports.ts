// The I/O of a drill. Timestamps come from the cluster's clocks, never from the caller's.
import type { AutoscalerStatus } from '../../domain/autoscaler/status.ts';

export interface Cluster {
  /** The start time of the autoscaler's last loop. Undefined while the autoscaler is starting. */
  readProbeTime: () => Promise<number | undefined>;
  listBackoffs: () => Promise<AutoscalerStatus['backoffs']>;
  /** Includes the groups that have no nodes. */
  listManagedGroupNames: () => Promise<string[]>;
  /** For each node group, the labels that the autoscaler expects on a new node when the group has none. */
  listNodeGroupLabels: () => Promise<Labels[]>;
  listNodes: (label?: Label) => Promise<Node[]>;
  readNode: (name: string) => Promise<Node | undefined>;
  /** The non-terminated pods on `nodeName`, excluding those of any drill. */
  listColocatedPods: (nodeName: string) => Promise<ColocatedPod[]>;
  hasScaleDownEvent: (node: Node) => Promise<boolean>;
  /** The `namespace/name` of a pod outside any drill that triggered a scale-up at or after `sinceMs`. */
  findExternalScaleUp: (sinceMs: number) => Promise<string | undefined>;
  listWorkspaces: () => Promise<{ id: string; heartbeat: string }[]>;
  getWorkspace: (id: string) => Workspace;
}

/** One drill's namespace and priority classes. The drill writes nothing outside them. */
export interface Workspace {
  namespace: string;
  /** The kubectl command that is equivalent to `deleteAll`. */
  deleteCommand: string;
  createNamespace: () => Promise<void>;
  createPriorityClasses: (priorities: Record<PriorityTier, number>) => Promise<void>;
  sendHeartbeat: () => Promise<void>;
  createPod: (request: PodRequest) => Promise<void>;
  readPod: (name: string) => Promise<DrillPod | undefined>;
  /** Excludes guard pods that have terminated or are being deleted. */
  listGuardPods: () => Promise<DrillPod[]>;
  listScaleUpEvents: () => Promise<ScaleUpEvent[]>;
  deletePod: (name: string) => Promise<void>;
  /** Deletes every pod except the guard pods. */
  deleteTestPods: () => Promise<void>;
  deleteAll: () => Promise<void>;
}

export type Labels = Record<string, string>;

export interface Label {
  key: string;
  value: string;
}

export interface Node {
  name: string;
  hostname: string;
  labels: Labels;
  createdAt: number;
  isReady: boolean;
  /** The autoscaler has tainted the node for deletion. */
  isBeingDeleted: boolean;
  /** The node has the autoscaler's `scale-down-disabled` annotation. */
  isScaleDownDisabled: boolean;
}

interface ColocatedPod {
  name: string;
  priority: number;
  /** A DaemonSet pod or a static pod, neither of which blocks a scale-down. */
  isDaemon: boolean;
}

/** Only `preemptor` may preempt. */
export type PriorityTier = 'ordinary' | 'expendable' | 'non-expendable' | 'preemptor';

export interface PodRequest {
  name: string;
  tier: PriorityTier;
  image: string;
  group?: Label;
  hostnames: { operator: 'In' | 'NotIn'; values: string[] };
  /** The kubelet terminates the pod after this duration, so that a killed drill does not retain a node. */
  activeDeadlineMs: number;
  /** How long the pod takes to terminate when it is preempted. */
  terminationGraceMs?: number;
  /** The name of a pod that must not run on the same node. */
  antiAffinityPod?: string;
  /** A guard pod blocks the scale-down of its node. Every other pod of a drill is a test pod. */
  isGuard?: boolean;
}

export interface DrillPod {
  createdAt: number;
  nodeName?: string;
  isUnschedulable: boolean;
  /** The node on which the pod waits for a preempted pod to terminate. */
  nominatedNodeName?: string;
  /** The kubelet has reported a container status, which it does not do for a pod that it rejects. */
  isAdmitted: boolean;
  isRunning: boolean;
  imagePullError?: string;
}

/** A `TriggeredScaleUp` or `NotTriggerScaleUp` event. */
export interface ScaleUpEvent {
  podName: string;
  /** Zero for `NotTriggerScaleUp`. */
  requestedNodeCount: number;
  message: string;
}
