// The drill's test pods. They request no resources: only their node affinity keeps them pending.
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import type { DrillContext } from './context.ts';
import { pollUntil } from './polling.ts';
import type { Node, DrillPod, PodRequest } from './ports.ts';
import { createInconclusiveError } from './step-error.ts';

type TestPodSpec = Pick<PodRequest, 'name' | 'tier' | 'terminationGraceMs' | 'antiAffinityPod'>;

function createTestPod(context: DrillContext, spec: TestPodSpec, hostnames: PodRequest['hostnames']): Promise<void> {
  const { workspace, signal, image, group, startedAt, maxMinutes } = context;
  signal.throwIfAborted();
  context.hasCreatedTestPod = true;
  // Relative to `startedAt`, so that every test pod expires before the guard pods do.
  const activeDeadlineMs = Math.max(startedAt + maxMinutes * MINUTE_MS - Date.now(), SECOND_MS);
  return workspace.createPod({ ...spec, image, group, hostnames, activeDeadlineMs });
}

/** Creates a pod that excludes the group's current nodes except `allowedNode`, and waits for a scheduling attempt. */
export async function createPendingPod(context: DrillContext, spec: TestPodSpec, allowedNode?: Node): Promise<void> {
  const hostnames = (await context.cluster.listNodes(context.group)).map(({ hostname }) => hostname);
  const excludedHostnames = hostnames.filter((hostname) => hostname !== allowedNode?.hostname);
  await createTestPod(context, spec, { operator: 'NotIn', values: excludedHostnames });
  await waitForPod(context, spec.name, 'processed by the scheduler', (pod) => pod.isUnschedulable || !!pod.nodeName);
}

export async function runPodOnNode(context: DrillContext, spec: TestPodSpec, node: Node): Promise<void> {
  await createTestPod(context, spec, { operator: 'In', values: [node.hostname] });
  await waitUntilRunning(context, spec.name);
}

export const waitUntilRunning = (context: DrillContext, podName: string): Promise<DrillPod> =>
  waitForPod(context, podName, 'running', ({ isRunning }) => isRunning);

export async function waitForPod(
  context: DrillContext,
  podName: string,
  stateDescription: string,
  predicate: (pod: DrillPod) => boolean,
): Promise<DrillPod> {
  const matchingPod = await pollUntil(context, context.timeouts.provisionMs, async () => {
    const pod = await readTestPod(context, podName);
    return predicate(pod) ? pod : undefined;
  });
  if (!matchingPod) throw createInconclusiveError(`Timed out waiting for pod ${podName} to be ${stateDescription}.`);
  return matchingPod;
}

export async function readTestPod({ workspace }: DrillContext, podName: string): Promise<DrillPod> {
  const pod = await workspace.readPod(podName);
  if (!pod) throw createInconclusiveError(`Pod ${podName} was deleted externally.`);
  if (pod.imagePullError) {
    throw createInconclusiveError(
      `Pod ${podName} cannot start: ${pod.imagePullError}`,
      'Pass an --image that the nodes can pull.',
    );
  }
  return pod;
}
