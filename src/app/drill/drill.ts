import { randomBytes } from 'node:crypto';
import type { Finding } from '../../domain/model/outcome.ts';
import { getErrorMessage } from '../../util/errors.ts';
import { cleanUpWorkspace } from './cleanup.ts';
import type { DrillContext } from './context.ts';
import { guardExistingNodes } from './guards.ts';
import { deleteOrphanedWorkspaces } from './orphaned-workspaces.ts';
import type { Cluster } from './ports.ts';
import { checkUserPods } from './side-effects.ts';
import type { DrillSpec } from './spec.ts';
import { DrillStepError } from './step-error.ts';
import { buildSteps } from './steps.ts';

interface RunOptions {
  signal: AbortSignal;
  reportProgress: (message: string) => void;
}

export interface DrillResult {
  findings: Finding[];
  passedStepCount: number;
  stepCount: number;
  isWorkspaceDeleted: boolean;
}

/** Runs the steps until one does not pass, then cleans up. */
export async function runDrill(
  cluster: Cluster,
  spec: DrillSpec,
  { signal, reportProgress }: RunOptions,
): Promise<DrillResult> {
  const workspace = cluster.getWorkspace(randomBytes(4).toString('hex'));
  const context: DrillContext = {
    ...spec,
    cluster,
    workspace,
    signal,
    startedAt: Date.now(),
    hasCreatedTestPod: false,
    guardedNodes: [],
    addedNodes: new Map(),
    userPods: new Map(),
  };
  const steps = buildSteps(context);
  await deleteOrphanedWorkspaces(context, reportProgress);
  await workspace.createNamespace();

  const findings: Finding[] = [];
  let title = 'Setup';
  let passedStepCount = 0;
  try {
    reportProgress('Protecting the existing nodes from scale-down');
    await workspace.createPriorityClasses({
      ordinary: Math.max(spec.priorityCutoff, 0),
      expendable: spec.priorityCutoff - 1,
      // The lowest non-expendable priority tests the boundary, and is higher than that of the fewest user pods.
      'non-expendable': spec.priorityCutoff,
      preemptor: spec.priorityCutoff,
    });
    await guardExistingNodes(context);
    for (const step of steps) {
      title = step.title;
      reportProgress(`Step ${passedStepCount + 1} of ${steps.length}: ${title}`);
      findings.push({ code: 'drill-passed', severity: 'info', message: `${title}: passed. ${await step.runStep()}` });
      passedStepCount++;
    }
  } catch (error) {
    findings.push(buildErrorFinding(title, signal.aborted ? new Error('The drill was interrupted.') : error));
  }

  reportProgress('Cleaning up');
  const cleanup = await cleanUpWorkspace(context, passedStepCount === steps.length);
  return {
    findings: [...findings, ...checkUserPods(context), ...cleanup.findings],
    passedStepCount,
    stepCount: steps.length,
    isWorkspaceDeleted: cleanup.isWorkspaceDeleted,
  };
}

function buildErrorFinding(title: string, error: unknown): Finding {
  const { result, fix } = error instanceof DrillStepError ? error : { result: 'inconclusive', fix: undefined };
  const message = `${title}: ${result}. ${getErrorMessage(error)}`;
  return result === 'failed'
    ? { code: 'drill-failed', severity: 'error', message, fix }
    : { code: 'not-checked', severity: 'warning', message, fix };
}
