// Validates the options and builds the specification of a drill, without any write.
import {
  type Autoscaler,
  getPriorityCutoff,
  getSignalRefs,
  formatNamespacedName,
} from '../../domain/autoscaler/autoscaler.ts';
import { getBooleanFlag } from '../../domain/autoscaler/command-line.ts';
import { MANAGED_GROUP_LABEL } from '../../domain/autoscaler/discovery.ts';
import { InputError } from '../../util/errors.ts';
import { formatCount, formatExcerpt } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import type { Cluster, Label, Node } from './ports.ts';
import { computeTimeouts, type Timeouts } from './timeouts.ts';

export interface DrillOptions {
  group?: Label;
  includesPrioritySteps?: boolean;
  image: string;
  maxNodes?: number;
  maxMinutes?: number;
}

export interface DrillSpec extends Required<DrillOptions> {
  groupSize: number;
  /** The number of nodes that a healthy autoscaler adds, one at a time. */
  expectedNodeCount: number;
  priorityCutoff: number;
  /** Outlasts a scale-up that is triggered just before `maxMinutes`, and the removal of its node. */
  guardDeadlineMs: number;
  timeouts: Timeouts;
}

export async function buildDrillSpec(
  cluster: Cluster,
  autoscaler: Autoscaler,
  options: DrillOptions,
): Promise<DrillSpec> {
  const blocker = findBlocker(autoscaler);
  if (blocker) throw new InputError(`${formatNamespacedName(autoscaler)} ${blocker}.`);

  const { includesPrioritySteps = false, image } = options;
  const expectedNodeCount = includesPrioritySteps ? 2 : 1;
  // The autoscaler requests another node when an instance fails to register.
  const { maxNodes = expectedNodeCount + 1 } = options;
  if (maxNodes < expectedNodeCount)
    throw new InputError(`--max-nodes is ${maxNodes}, but this drill needs ${formatCount(expectedNodeCount, 'node')}.`);

  const timeouts = computeTimeouts(autoscaler);
  const scalingCycleMs = timeouts.scaleUpMs + 2 * timeouts.provisionMs + timeouts.scaleDownMs + timeouts.stallMs;
  const totalMs = expectedNodeCount * scalingCycleMs + (includesPrioritySteps ? timeouts.unneededMs : 0);
  const { maxMinutes = Math.ceil(totalMs / MINUTE_MS) } = options;

  const candidateNodes = await cluster.listNodes(options.group);
  const group = selectGroup(candidateNodes, options.group);
  const groupSize = candidateNodes.filter(({ labels }) => labels[group.key] === group.value).length;
  if (groupSize === 0) await assertGroupExists(cluster, group);
  return {
    group,
    groupSize,
    includesPrioritySteps,
    image,
    expectedNodeCount,
    maxNodes,
    maxMinutes,
    priorityCutoff: getPriorityCutoff(autoscaler),
    guardDeadlineMs: maxMinutes * MINUTE_MS + scalingCycleMs,
    timeouts,
  };
}

function findBlocker(autoscaler: Autoscaler): string | undefined {
  if (autoscaler.replicas === 0) return 'has no replicas';
  if (!getSignalRefs(autoscaler).status)
    return 'has --write-status-configmap=false, so the drill cannot observe its loops';
  if (getBooleanFlag(autoscaler.flags, 'scale-down-enabled') === false)
    return "has --scale-down-enabled=false, so the drill's node would not be removed";
  return undefined;
}

function selectGroup(nodes: Node[], requestedGroup?: Label): Label {
  const groupNames = [...new Set(nodes.flatMap(({ labels }) => labels[MANAGED_GROUP_LABEL] ?? []))].toSorted();
  if (groupNames.length > 1)
    throw new InputError(`Choose one node group with --node-group: ${formatExcerpt(groupNames.join(', '))}.`);
  if (requestedGroup) return requestedGroup;
  if (groupNames[0]) return { key: MANAGED_GROUP_LABEL, value: groupNames[0] };
  throw new InputError('No node is in a managed node group. Specify a group with --node-group or --node-label.');
}

/** In Kubernetes, a mistyped label is indistinguishable from a group with zero nodes, so this queries AWS. */
async function assertGroupExists(cluster: Cluster, { key, value }: Label): Promise<void> {
  if (key === MANAGED_GROUP_LABEL) {
    const groupNames = await cluster.listManagedGroupNames();
    if (groupNames.includes(value)) return;
    throw new InputError(
      `No managed node group is named ${value}. The cluster has ${formatExcerpt(groupNames.join(', ')) || 'none'}.`,
    );
  }
  if ((await cluster.listNodeGroupLabels()).some((labels) => labels[key] === value)) return;
  throw new InputError(
    `--node-label ${key}=${value} matches no node, no label of a managed node group, and no node-template label tag of an autoscaled group.`,
  );
}
