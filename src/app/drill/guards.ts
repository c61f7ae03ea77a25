// An added node can make an existing node removable: it lifts its group above the minimum size, and it has capacity
// for the pods of a node in any group. A guard pod on each existing node blocks that removal.
import { catchExternalError } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import type { DrillContext } from './context.ts';
import { pollUntil } from './polling.ts';
import type { Node } from './ports.ts';
import { createInconclusiveError } from './step-error.ts';

const UNMANAGED_COMPUTE_TYPES = new Set(['fargate', 'auto', 'hybrid']);

/** False only if the autoscaler cannot start a scale-down of the node. */
export const needsGuard = ({ labels, isBeingDeleted, isScaleDownDisabled }: Node): boolean =>
  !isBeingDeleted &&
  !isScaleDownDisabled &&
  !labels['karpenter.sh/nodepool'] &&
  !UNMANAGED_COMPUTE_TYPES.has(labels['eks.amazonaws.com/compute-type'] ?? '');

/** Returns once every node that needs a guard pod has one, and throws otherwise. */
export async function guardExistingNodes(context: DrillContext): Promise<void> {
  const { cluster, workspace, signal, image, guardDeadlineMs, timeouts } = context;
  const nodes = (await cluster.listNodes()).filter(needsGuard);
  let heartbeatSentAt = Date.now();
  for (const [index, { hostname }] of nodes.entries()) {
    signal.throwIfAborted();
    // On a large cluster this loop outlasts `heartbeatMs`. `pollUntil` reports a heartbeat error that persists.
    if (Date.now() - heartbeatSentAt >= timeouts.pollIntervalMs) {
      await catchExternalError(() => workspace.sendHeartbeat());
      heartbeatSentAt = Date.now();
    }
    await workspace.createPod({
      name: `guard-${index}`,
      isGuard: true,
      // The autoscaler ignores an expendable pod, including its annotations.
      tier: 'ordinary',
      image,
      hostnames: { operator: 'In', values: [hostname] },
      activeDeadlineMs: guardDeadlineMs,
    });
  }

  let unguardedNodes = nodes;
  await pollUntil(context, timeouts.guardAdmissionMs, async () => {
    const podsByNode = new Map((await workspace.listGuardPods()).map((pod) => [pod.nodeName, pod]));
    // A pod blocks the scale-down once it is bound. Only a ready node has a kubelet that could still reject it.
    unguardedNodes = nodes.filter(({ name, isReady }) =>
      isReady ? !podsByNode.get(name)?.isAdmitted : !podsByNode.has(name),
    );
    return unguardedNodes.length === 0 || undefined;
  });
  if (unguardedNodes.length > 0) {
    const nodeNames = formatExcerpt(unguardedNodes.map(({ name }) => name).join(', '));
    throw createInconclusiveError(
      `No scale-up was triggered, because the guard pod that blocks a scale-down was not admitted on ${nodeNames}.`,
      'Check that each node has capacity for one more pod, or annotate it with\ncluster-autoscaler.kubernetes.io/scale-down-disabled=true until the drill has finished.',
    );
  }
  context.guardedNodes = nodes.map(({ name }) => name);
}
