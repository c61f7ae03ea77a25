import type { DrillContext } from './context.ts';
import { runPodOnNode } from './pods.ts';
import type { Node, PriorityTier } from './ports.ts';
import { expectNoScaleDown, expectScaleDown } from './scale-down.ts';
import { expectExpendablePodIgnored, expectPreemption, expectScaleUp } from './scale-up.ts';

interface Step {
  title: string;
  /** Returns a description of the observed result, or throws a `DrillStepError`. */
  runStep: () => Promise<string>;
}

/** Each step depends on the pods and the node of the previous step. */
export function buildSteps(context: DrillContext): Step[] {
  let addedNode: Node;

  async function runScaleUp(tier: PriorityTier): Promise<string> {
    const { node, timings } = await expectScaleUp(context, tier);
    addedNode = node;
    return timings;
  }

  async function runEmptyScaleDown(): Promise<string> {
    await context.workspace.deletePod('ordinary');
    return expectScaleDown(context, addedNode);
  }

  async function runExpendableScaleDown(): Promise<string> {
    await runPodOnNode(context, { name: 'expendable', tier: 'expendable' }, addedNode);
    await context.workspace.deletePod('non-expendable');
    return expectScaleDown(context, addedNode, 'expendable');
  }

  const basicSteps: Step[] = [
    { title: 'Scale-up', runStep: () => runScaleUp('ordinary') },
    { title: 'Scale-down', runStep: runEmptyScaleDown },
  ];
  const prioritySteps: Step[] = [
    { title: 'No scale-up for an expendable pod', runStep: () => expectExpendablePodIgnored(context) },
    { title: 'Scale-up for a non-expendable pod', runStep: () => runScaleUp('non-expendable') },
    {
      title: 'No scale-down under a non-expendable pod',
      runStep: () => expectNoScaleDown(context, addedNode, 'non-expendable'),
    },
    { title: 'No scale-up when an expendable pod is preempted', runStep: () => expectPreemption(context, addedNode) },
    { title: 'Scale-down under an expendable pod', runStep: runExpendableScaleDown },
  ];
  return context.includesPrioritySteps ? [...basicSteps, ...prioritySteps] : basicSteps;
}
