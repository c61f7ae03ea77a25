// Verifies whether the autoscaler adds a node. Only an event on a test pod attributes a scale-up to the drill.
import { createBackoffFinding } from '../../domain/autoscaler/health.ts';
import { formatDuration } from '../../util/time.ts';
import type { DrillContext } from './context.ts';
import { createPendingPod, readTestPod, runPodOnNode, waitForPod, waitUntilRunning } from './pods.ts';
import { pollUntil } from './polling.ts';
import type { Node, PriorityTier, ScaleUpEvent } from './ports.ts';
import { createFailedError, createInconclusiveError } from './step-error.ts';

const findTriggerEvent = (podName: string, events: ScaleUpEvent[]): ScaleUpEvent | undefined =>
  events.find((event) => event.podName === podName && event.requestedNodeCount > 0);

const createExternalNodeError = (nodeName: string): Error =>
  createInconclusiveError(`The pod was scheduled on ${nodeName}, which was not added for it.`);

/** On success, a pod named after `tier` is running on the returned node. */
export async function expectScaleUp(
  context: DrillContext,
  tier: PriorityTier,
): Promise<{ node: Node; timings: string }> {
  const { cluster, timeouts, addedNodes } = context;
  const podName = tier;
  const startedAt = Date.now();
  const formatElapsed = (): string => formatDuration(Date.now() - startedAt);
  await createPendingPod(context, { name: podName, tier });

  const trigger = await pollUntil(context, timeouts.scaleUpMs, async (events) => findTriggerEvent(podName, events));
  if (!trigger) throw await diagnoseMissingScaleUp(context, podName);
  const triggeredAfter = formatElapsed();

  const node = await pollUntil(context, timeouts.provisionMs, async () => {
    const { nodeName } = await readTestPod(context, podName);
    if (!nodeName) return undefined;
    addedNodes.set(podName, nodeName);
    const assignedNode = await cluster.readNode(nodeName);
    return assignedNode?.isReady ? assignedNode : undefined;
  });
  if (!node) {
    throw createFailedError(
      `A scale-up was triggered, but no node was ready for the pod within ${formatDuration(timeouts.provisionMs)}.`,
      "Read the Auto Scaling group's activity history.",
    );
  }
  const readyAfter = formatElapsed();

  await waitUntilRunning(context, podName);
  return {
    node,
    timings: `Triggered after ${triggeredAfter}, ${node.name} ready after ${readyAfter}, pod running after ${formatElapsed()}.`,
  };
}

async function diagnoseMissingScaleUp(context: DrillContext, podName: string): Promise<Error> {
  const { nodeName, createdAt } = await readTestPod(context, podName);
  if (nodeName) return createExternalNodeError(nodeName);
  const lastEvent = (await context.workspace.listScaleUpEvents()).findLast((event) => event.podName === podName);
  const backoffs = (await context.cluster.listBackoffs()).map((backoff) => ` ${createBackoffFinding(backoff).message}`);
  const message = `The autoscaler added no node${lastEvent ? `, and reported "${lastEvent.message}"` : ''}.${backoffs.join('')}`;
  // The autoscaler counts upcoming nodes as capacity, and scales up only one group in each loop.
  const externalPodName = await context.cluster.findExternalScaleUp(createdAt - context.timeouts.provisionMs);
  if (externalPodName) return createInconclusiveError(`${message} It was scaling up for ${externalPodName}.`);
  return createFailedError(message, "Check the group's maximum size, and run `audit`.");
}

/** `createScheduledError` builds the error for a pod that is scheduled before the negative result is conclusive. */
async function expectNoScaleUp(
  context: DrillContext,
  podName: string,
  createScheduledError: (nodeName: string) => Error,
): Promise<void> {
  await pollUntil(context, context.timeouts.scaleUpMs, async (events) => {
    const trigger = findTriggerEvent(podName, events);
    if (trigger) throw createFailedError(`The autoscaler reported "${trigger.message}".`);
    const { nodeName } = await readTestPod(context, podName);
    if (nodeName && !findTriggerEvent(podName, await context.workspace.listScaleUpEvents()))
      throw createScheduledError(nodeName);
  });
}

export async function expectExpendablePodIgnored(context: DrillContext): Promise<string> {
  const podName = 'ignored';
  await createPendingPod(context, { name: podName, tier: 'expendable' });
  await expectNoScaleUp(context, podName, createExternalNodeError);
  await context.workspace.deletePod(podName);
  return `A pod of priority ${context.priorityCutoff - 1} remained pending.`;
}

export async function expectPreemption(context: DrillContext, node: Node): Promise<string> {
  const { cluster, workspace, timeouts, priorityCutoff } = context;
  const [victimName, preemptorName] = ['victim', 'preemptor'];
  // Without this grace period, the preemption would finish before the autoscaler observed a pending pod.
  const terminationGraceMs = timeouts.scaleUpMs + 2 * timeouts.stallMs;
  await runPodOnNode(context, { name: victimName, tier: 'expendable', terminationGraceMs }, node);

  const preemptiblePod = (await cluster.listColocatedPods(node.name)).find(({ priority }) => priority < priorityCutoff);
  if (preemptiblePod) {
    throw createInconclusiveError(
      `The step was skipped, because pod ${preemptiblePod.name} on ${node.name} could also be preempted.`,
    );
  }

  // The pod must also fit a new node. Otherwise no scale-up could schedule it, and the step could not fail.
  await createPendingPod(context, { name: preemptorName, tier: 'preemptor', antiAffinityPod: victimName }, node);
  await waitForPod(context, preemptorName, 'assigned a node', (pod) => Boolean(pod.nominatedNodeName ?? pod.nodeName));
  await expectNoScaleUp(context, preemptorName, (nodeName) =>
    createInconclusiveError(`The pod was scheduled on ${nodeName} before the autoscaler had completed enough loops.`),
  );

  await workspace.deletePod(victimName);
  const { nodeName } = await waitUntilRunning(context, preemptorName);
  if (nodeName && nodeName !== node.name) throw createExternalNodeError(nodeName);
  await workspace.deletePod(preemptorName);
  return `A pod of priority ${priorityCutoff} preempted a pod of priority ${priorityCutoff - 1} on ${node.name}.`;
}
