import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import type { ClusterInfo } from '../model/cluster.ts';
import type { Finding } from '../model/outcome.ts';
import type { Version } from '../model/version.ts';

export interface AuditContext {
  cluster: ClusterInfo;
  autoscaler: Autoscaler;
  /** The version of the running autoscaler. */
  version: Version;
}

/** Inspects nodes or pods one at a time, and retains only the data for its findings. */
export interface AuditRule<Item> {
  inspectItem: (item: Item) => void;
  getFindings: () => Finding[];
}
