import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import type { Finding } from '../../domain/model/outcome.ts';
import { getErrorMessage } from '../../util/errors.ts';
import { formatTimestamp } from '../../util/time.ts';
import type { DrillContext } from './context.ts';
import { checkRemovedNodes, recordUserPods } from './side-effects.ts';

const MAX_RETRIES = 4;

export interface CleanupResult {
  findings: Finding[];
  isWorkspaceDeleted: boolean;
}

const retryOnError = <Value>(operation: () => Promise<Value>): Promise<Value> =>
  pRetry(operation, { retries: MAX_RETRIES });

/** Deletes the workspace, or only its test pods while a node that was requested for them may exist. Never throws. */
export async function cleanUpWorkspace(context: DrillContext, hasPassed: boolean): Promise<CleanupResult> {
  const { workspace, timeouts, startedAt, guardDeadlineMs } = context;
  const findings: Finding[] = [];
  const buildIncompleteResult = (severity: Finding['severity'], message: string): CleanupResult => ({
    findings: [...findings, { code: 'not-checked', severity, message, fix: workspace.deleteCommand }],
    isWorkspaceDeleted: false,
  });

  try {
    if (context.hasCreatedTestPod) {
      await retryOnError(workspace.deleteTestPods);
      // A loop that is in progress can still trigger a scale-up for a deleted pod.
      if (!hasPassed) await sleep(timeouts.eventDelayMs);
      await retryOnError(() => recordUserPods(context));
      findings.push(...(await retryOnError(() => checkRemovedNodes(context))));
      if (await retryOnError(() => hasOutstandingNode(context))) {
        return buildIncompleteResult(
          // A warning would override the exit code of a failed step.
          hasPassed ? 'warning' : 'info',
          `A node that was requested for the drill may still exist, so the guard pods in ${workspace.namespace} block the scale-down of the older nodes until ${formatTimestamp(startedAt + guardDeadlineMs)}. Delete the namespace after the autoscaler has removed that node.`,
        );
      }
    }
    await retryOnError(workspace.deleteAll);
    return { findings, isWorkspaceDeleted: true };
  } catch (error) {
    return buildIncompleteResult('warning', `The cleanup of ${workspace.namespace} failed. ${getErrorMessage(error)}`);
  }
}

/** True if an added node still exists, or if the autoscaler requested a node that the drill has not observed. */
async function hasOutstandingNode({ cluster, workspace, addedNodes }: DrillContext): Promise<boolean> {
  for (const nodeName of addedNodes.values()) if (await cluster.readNode(nodeName)) return true;
  const eventsByPod = Map.groupBy(await workspace.listScaleUpEvents(), ({ podName }) => podName);
  return eventsByPod.entries().some(([podName, events]) => {
    const observedNodeCount = addedNodes.has(podName) ? 1 : 0;
    return events.reduce((sum, { requestedNodeCount }) => sum + requestedNodeCount, 0) > observedNodeCount;
  });
}
