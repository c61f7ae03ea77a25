import { setTimeout as sleep } from 'node:timers/promises';
import { applyObjects, type Json, formatObjectPath } from '../cluster/admin.ts';
import { FAST_TIMINGS, simulateAutoscaler } from '../cluster/autoscaler.ts';
import { type ClusterOptions, createClusterParts } from '../cluster/clusters.ts';
import { createClusterHandle } from '../cluster/handle.ts';
import type { Sandbox } from '../sandbox.ts';
import type { ControlPlane } from './kubernetes.ts';
import { listItems } from './nodes.ts';
import { waitUntil } from './processes.ts';

/** Adds `controlPlane` to the sandbox as a cluster. Disposal deletes the objects that were applied to it. */
export async function addRealCluster(sandbox: Sandbox, controlPlane: ControlPlane, options: ClusterOptions) {
  const { admin, authenticators } = controlPlane;
  const { eks, install, buildObjects, getBehaviour } = createClusterParts(options, controlPlane, sandbox.context);
  const authenticate = (token: string) => eks.authenticate(token);
  authenticators.add(authenticate);

  const createdObjects: Json[] = [];
  const applyTrackedObjects = (objects: Json[]) => (createdObjects.push(...objects), applyObjects(admin, objects));
  await applyTrackedObjects(buildObjects());

  const abortController = new AbortController();
  const runAutoscaler = simulateAutoscaler(admin, FAST_TIMINGS, getBehaviour, options);
  const simulation = (async () => {
    // A pass fails while the API server is being replaced. The next pass covers the elapsed time.
    while (!abortController.signal.aborted) await Promise.allSettled([runAutoscaler(Date.now()), sleep(50)]);
  })();

  const handle = createClusterHandle(admin, install);

  /** Waits until the Deployment has rolled out and its leader has had time to loop. */
  async function waitForRollout() {
    await waitUntil(async () => {
      const { metadata, spec, status } = await handle.getDeployment();
      const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
      const isComplete =
        status.observedGeneration === metadata.generation && counts.every((count = 0) => count === spec.replicas);
      if (!isComplete) throw new Error(`The rollout is incomplete: ${JSON.stringify(status)}`);
    });
    await sleep(FAST_TIMINGS.handoverMs + 3 * FAST_TIMINGS.loopMs);
  }
  if (options.autoscaler) await waitForRollout();

  async function stopAutoscaler() {
    abortController.abort();
    await simulation;
  }

  async function deleteObjects() {
    authenticators.delete(authenticate);
    for (const object of createdObjects)
      if (object.kind !== 'Namespace') await admin('DELETE', formatObjectPath(object));
    await waitUntil(async () => {
      const { length } = await listItems(admin, '/api/v1/pods');
      if (length > 0) throw new Error(`Expected 0 pods, found ${length}.`);
    });
    await sleep(FAST_TIMINGS.loopMs);
    await stopAutoscaler();
  }

  return Object.assign(eks, handle, {
    apply: applyTrackedObjects,
    waitForRollout,
    stopAutoscaler,
    [Symbol.asyncDispose]: deleteObjects,
  });
}
