import { expect } from 'vitest';
import { NODE_GROUP_LABEL } from '../../sandbox/real/nodes.ts';
import { getLastStepMessage, getResults, repeatPassed, useScalingCluster } from '../support/drill.ts';
import { TERMINAL_ENVIRONMENT, test } from '../support/sandbox.ts';

const addCluster = useScalingCluster();

test('after confirmation, reports one scale-up and one scale-down with timings, using the caller identity', async ({
  realTimeSandbox,
}) => {
  await realTimeSandbox.configure({ roleName: 'eks-autoscaler-sync' });
  await using cluster = await addCluster(realTimeSandbox);
  const { code, stdout, stderr } = await realTimeSandbox.runCli(['drill', 'prod'], {
    env: { ...TERMINAL_ENVIRONMENT, NO_COLOR: '1' },
    input: 'y\n',
  });
  expect(stderr).toMatch(
    /starts real nodes[^]*nodegroup=general, which has 1 node now[^]*other pods on the drill's node[^]*Start the drill\?/,
  );
  expect(stdout).toMatch(/Scale-up: passed\. Triggered after \d+s[^]*Scale-down: passed\.[^]*2 of 2 steps passed/);
  expect([code, await cluster.listDrillObjectNames(), (await cluster.listItems('/api/v1/nodes')).length]).toEqual([
    0,
    [],
    1,
  ]);
  expect(realTimeSandbox.traffic.listCalls({ service: 'sts', action: 'AssumeRole' })).toEqual([]);
});

test('--priorities passes all seven steps, on a self-managed group in a cluster with two groups', async ({
  realTimeSandbox,
}) => {
  await using cluster = await addCluster(realTimeSandbox, {
    groups: [{ [NODE_GROUP_LABEL]: 'general' }, { pool: 'batch' }],
  });
  expect(getResults(await cluster.runDrill('--priorities', '--node-label', 'pool=batch'))).toEqual([
    0,
    ...repeatPassed(7),
  ]);
  expect([await cluster.listDrillObjectNames(), (await cluster.listItems('/api/v1/nodes')).length]).toEqual([[], 2]);
});

test.for([
  ['never-scales-up', 1, /^Scale-up: .*max node group size reached.*asg is in backoff.*VcpuLimitExceeded/],
  ['adds-five-nodes', 1, /^Scale-up: .*5 nodes for the drill, but --max-nodes is 3/],
  ['never-scales-down', 2, /^Scale-down: .*still exists/],
  ['scales-up-for-expendable', 3, /^No scale-up for an expendable pod: .*pod triggered scale-up/],
  ['ignores-pods-at-cutoff', 4, /^Scale-up for a non-expendable pod: .*added no node/],
  ['removes-busy-nodes', 5, /^No scale-down under a non-expendable pod: .*started to remove/],
  ['ignores-preemption', 6, /^No scale-up when an expendable pod is preempted: .*pod triggered scale-up/],
  ['keeps-nodes-for-expendable', 7, /^Scale-down under an expendable pod: .*still exists/],
])(
  'an autoscaler that %s fails step %i, and the drill deletes its test pods',
  async ([fault, stepNumber, expectedMessage], { realTimeSandbox }) => {
    await using cluster = await addCluster(realTimeSandbox, { faults: [fault] });
    const result = await cluster.runDrill('--priorities');
    expect(getLastStepMessage(result)).toMatch(expectedMessage);
    expect(getResults(result)).toEqual([2, ...repeatPassed(stepNumber - 1), 'failed']);
    expect((await cluster.listDrillPodNames()).filter((name) => name !== 'guard-0')).toEqual([]);
  },
);
