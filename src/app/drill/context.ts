import type { Cluster, Workspace } from './ports.ts';
import type { DrillSpec } from './spec.ts';

/** The spec, ports and accumulated state of a running drill. */
export interface DrillContext extends DrillSpec {
  cluster: Cluster;
  workspace: Workspace;
  signal: AbortSignal;
  startedAt: number;
  /** False as long as the drill cannot have caused a scale-up. */
  hasCreatedTestPod: boolean;
  /** The names of the existing nodes whose guard pods are in effect. */
  guardedNodes: string[];
  /** Maps a test pod's name to the name of the node that was added for it. */
  addedNodes: Map<string, string>;
  /** Maps the `namespace/name` of each user pod that was observed on an added node to that node's name. */
  userPods: Map<string, string>;
}
