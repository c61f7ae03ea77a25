// Verifies whether the autoscaler removes the drill's node. The drill never drains, taints or deletes a node.
import { formatDuration } from '../../util/time.ts';
import type { DrillContext } from './context.ts';
import { pollUntil } from './polling.ts';
import type { Node } from './ports.ts';
import { createFailedError, createInconclusiveError } from './step-error.ts';

/**
 * Returns whether the autoscaler starts to remove `node` within `delayMs`, while the test pod `podName` runs on it.
 * Throws an inconclusive error if an external cause explains why the node was retained.
 */
async function waitForScaleDown(
  context: DrillContext,
  node: Node,
  delayMs: number,
  podName?: string,
): Promise<boolean> {
  const { cluster, workspace, group } = context;
  const initialNodes = await cluster.listNodes(group);
  let userPodName: string | undefined;

  const hasStarted = await pollUntil(context, delayMs, async () => {
    const isPodMissing = podName && !(await workspace.readPod(podName));
    const currentNode = await cluster.readNode(node.name);
    if (currentNode?.isBeingDeleted || (await cluster.hasScaleDownEvent(node))) return true;
    if (!currentNode) throw createInconclusiveError(`Node ${node.name} was deleted, but not by the autoscaler.`);
    if (isPodMissing) throw createInconclusiveError(`Pod ${podName} was deleted externally.`);
    userPodName ??= (await cluster.listColocatedPods(node.name)).find(({ isDaemon }) => !isDaemon)?.name;
    return undefined;
  });
  if (hasStarted) return true;

  const createRetainedError = (reason: string): Error =>
    createInconclusiveError(`Node ${node.name} was not removed, but ${reason}.`);
  if (userPodName) throw createRetainedError(`pod ${userPodName} was scheduled on it`);
  const externalPodName = await cluster.findExternalScaleUp(node.createdAt);
  if (externalPodName) throw createRetainedError(`a scale-up for ${externalPodName} delayed all scale-downs`);
  const remainingNames = new Set((await cluster.listNodes(group)).map(({ name }) => name));
  const removedNode = initialNodes.find(({ name }) => !remainingNames.has(name));
  if (removedNode) throw createRetainedError(`${removedNode.name} was, so the group may be at its minimum size`);
  return false;
}

export async function expectScaleDown(context: DrillContext, node: Node, podName?: string): Promise<string> {
  const { scaleDownMs, provisionMs } = context.timeouts;
  const startedAt = Date.now();
  const formatElapsed = (): string => formatDuration(Date.now() - startedAt);
  if (!(await waitForScaleDown(context, node, scaleDownMs, podName))) {
    throw createFailedError(
      `Node ${node.name} still exists after ${formatElapsed()}.`,
      "Search the autoscaler's log for the node. DaemonSets above the utilization threshold, the\ngroup's minimum size or its autoscaling-options tags can block a scale-down.",
    );
  }
  const markedAfter = formatElapsed();

  const isDeleted = await pollUntil(context, provisionMs, async () =>
    (await context.cluster.readNode(node.name)) ? undefined : true,
  );
  if (!isDeleted) {
    throw createFailedError(
      `The autoscaler started to remove ${node.name}, but the node still exists after ${formatDuration(provisionMs)}.`,
      "Check that the autoscaler's role allows autoscaling:TerminateInstanceInAutoScalingGroup.",
    );
  }
  return `Node ${node.name} was marked for removal after ${markedAfter}, and deleted after ${formatElapsed()}.`;
}

export async function expectNoScaleDown(context: DrillContext, node: Node, podName: string): Promise<string> {
  const startedAt = Date.now();
  if (await waitForScaleDown(context, node, context.timeouts.unneededMs, podName))
    throw createFailedError(`The autoscaler started to remove ${node.name}, although ${podName} fits no other node.`);
  return `Node ${node.name} was retained for ${formatDuration(Date.now() - startedAt)}.`;
}
