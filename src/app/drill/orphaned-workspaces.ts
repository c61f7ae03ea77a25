import { setTimeout as sleep } from 'node:timers/promises';
import { InputError } from '../../util/errors.ts';
import { formatDuration } from '../../util/time.ts';
import type { DrillContext } from './context.ts';
import { needsGuard } from './guards.ts';
import type { Cluster, Node, Workspace } from './ports.ts';

/** Deletes the workspaces of earlier drills. A running drill is detected by a change of its heartbeat, not its age. */
export async function deleteOrphanedWorkspaces(
  { cluster, timeouts, signal }: DrillContext,
  reportProgress: (message: string) => void,
): Promise<void> {
  const initialWorkspaces = await cluster.listWorkspaces();
  if (initialWorkspaces.length === 0) return;
  reportProgress(`Found another drill's namespace. Waiting ${formatDuration(timeouts.heartbeatMs)} for its heartbeat`);

  for (const startedAt = Date.now(); Date.now() - startedAt < timeouts.heartbeatMs;) {
    await sleep(timeouts.pollIntervalMs, undefined, { signal });
    const activeWorkspace = (await cluster.listWorkspaces()).find(
      ({ id, heartbeat }) => !initialWorkspaces.some((initial) => initial.id === id && initial.heartbeat === heartbeat),
    );
    if (activeWorkspace)
      throw new InputError(`Another drill is running, in ${cluster.getWorkspace(activeWorkspace.id).namespace}.`);
  }
  for (const workspace of initialWorkspaces.map(({ id }) => cluster.getWorkspace(id))) {
    reportProgress(`Deleting the orphaned namespace ${workspace.namespace}`);
    await workspace.deleteTestPods();
    const addedNode = await findNodeNewerThanGuards(cluster, workspace);
    if (addedNode) {
      throw new InputError(
        `Node ${addedNode.name} may have been added for an earlier drill, whose guard pods still protect the older nodes. Retry after the autoscaler has removed it, or end the protection with: ${workspace.deleteCommand}`,
      );
    }
    await workspace.deleteAll();
  }
}

async function findNodeNewerThanGuards(cluster: Cluster, workspace: Workspace): Promise<Node | undefined> {
  const guardPods = await workspace.listGuardPods();
  const guardedNames = new Set(guardPods.map(({ nodeName }) => nodeName));
  // Infinity if all guard pods have expired.
  const guardedSince = Math.min(...guardPods.map(({ createdAt }) => createdAt));
  return (await cluster.listNodes()).find(
    (node) => needsGuard(node) && !guardedNames.has(node.name) && node.createdAt >= guardedSince,
  );
}
