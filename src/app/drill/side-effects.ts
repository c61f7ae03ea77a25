// The effects of a drill on pods and nodes that it did not create.
import type { Finding } from '../../domain/model/outcome.ts';
import type { DrillContext } from './context.ts';

export async function recordUserPods({ cluster, addedNodes, userPods }: DrillContext): Promise<void> {
  for (const nodeName of addedNodes.values()) {
    const pods = await cluster.listColocatedPods(nodeName);
    for (const { name, isDaemon } of pods) if (!isDaemon) userPods.set(name, nodeName);
  }
}

export const checkUserPods = ({ userPods }: DrillContext): Finding[] =>
  Array.from(userPods, ([podName, nodeName]) => ({
    code: 'drill-side-effect',
    severity: 'info',
    message: `Pod ${podName} was scheduled on the drill's node ${nodeName}, and a scale-down of that node evicts it. The drill does not check that the pod is recreated.`,
  }));

export async function checkRemovedNodes({ cluster, guardedNodes }: DrillContext): Promise<Finding[]> {
  const remainingNodes = (await cluster.listNodes()).filter(({ isBeingDeleted }) => !isBeingDeleted);
  const remainingNames = new Set(remainingNodes.map(({ name }) => name));
  return guardedNodes
    .filter((name) => !remainingNames.has(name))
    .map((name) => ({
      code: 'drill-side-effect',
      severity: 'warning',
      message: `Node ${name} existed before the drill and was removed during it, despite its guard pod. The drill does not check that the node's pods are recreated.`,
      fix: "Search the autoscaler's log for the node's name, to see whether the autoscaler removed it.",
    }));
}
