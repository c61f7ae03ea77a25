import { expect } from 'vitest';
import { addNode, NODE_GROUP_LABEL } from '../../sandbox/real/nodes.ts';
import {
  buildUserPod,
  getLastStepMessage,
  getResults,
  PENDING_SCALE_UP,
  repeatPassed,
  useScalingCluster,
} from '../support/drill.ts';
import { TERMINAL_ENVIRONMENT, test } from '../support/sandbox.ts';

const addCluster = useScalingCluster();

const LOW_PRIORITY_CLASS = {
  apiVersion: 'scheduling.k8s.io/v1',
  kind: 'PriorityClass',
  metadata: { name: 'low' },
  value: -100,
};

const isUnschedulable = ({ status }) => status.conditions?.some(({ reason }) => reason === 'Unschedulable');

test('creates nothing without confirmation, exactly one group and valid options', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, {
    groups: [
      { [NODE_GROUP_LABEL]: 'a', os: 'x' },
      { [NODE_GROUP_LABEL]: 'b', os: 'x' },
    ],
  });
  cluster.nodeGroups.push(...['a', 'b', 'empty'].map((name) => ({ name, managed: {} })));
  const cases = [
    ['--node-group a', /starts real nodes[^]*Without a terminal, pass --yes/],
    ['--node-group a', /Start the drill\?[^]*The drill was not started/, { env: TERMINAL_ENVIRONMENT, input: 'n\n' }],
    ['--yes', /Choose one node group with --node-group: a, b/],
    ['--yes --node-group c', /No managed node group is named c\. The cluster has a, b, empty\./],
    ['--node-group empty', /nodegroup=empty, which has 0 nodes now[^]*pass --yes/],
    ['--yes --node-label os=x', /Choose one node group/],
    ['--yes --node-label os', /--node-label.*key=value/],
    ['--yes --node-label os=x --node-group a', /cannot be used with/],
    ['--yes --max-minutes 0', /--max-minutes.*positive/],
    ['--yes --priorities --max-nodes 1', /needs 2 nodes/],
  ];
  for (const [args, expectedMessage, options] of cases) {
    const { code, stderr } = await realTimeSandbox.runCli(['drill', 'prod', ...args.split(' ')], options);
    expect([code, stderr]).toEqual([1, expect.stringMatching(expectedMessage)]);
  }
  expect(await cluster.listDrillObjectNames()).toEqual([]);
});

test('rejects a --node-label that matches no group, and accepts the label of a group with zero nodes', async ({
  realTimeSandbox,
}) => {
  await using cluster = await addCluster(realTimeSandbox, { groups: [{ pool: 'batch' }] });
  const buildLabelTag = (value) => ({ 'k8s.io/cluster-autoscaler/node-template/label/pool': value });
  cluster.nodeGroups.push(
    // The only group in the simulated autoscaler's status.
    { name: 'asg', tags: buildLabelTag('tagged') },
    { name: 'not-autoscaled', tags: buildLabelTag('not-autoscaled') },
    { name: 'managed', managed: { labels: { pool: 'labelled' }, tags: buildLabelTag('unread-tag') } },
  );
  for (const label of ['pool=bacth', 'poll=tagged', 'pool=not-autoscaled', 'pool=unread-tag']) {
    const { code, stderr } = await cluster.runDrill('--node-label', label);
    expect([code, stderr]).toEqual([1, expect.stringContaining(`--node-label ${label} matches no node`)]);
  }
  for (const label of ['pool=tagged', 'pool=labelled']) {
    const { stderr } = await realTimeSandbox.runCli(['drill', 'prod', '--node-label', label]);
    expect(stderr).toContain(`${label}, which has 0 nodes now`);
  }
  expect(await cluster.listDrillObjectNames()).toEqual([]);
});

test('rejects an autoscaler with scale-down disabled', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, { flags: ['--scale-down-enabled=false'] });
  expect(await cluster.runDrill()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('node would not be removed'),
  });
});

test('a negative result from a stalled autoscaler is inconclusive', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox);
  const drillProcess = cluster.runDrill('--priorities');
  await cluster.waitForDrillPod('ignored');
  cluster.faults.add('stalls');
  const result = await drillProcess;
  expect(getResults(result)).toEqual([1, ...repeatPassed(2), 'inconclusive']);
  expect(getLastStepMessage(result)).toMatch(/completed no loop/);
});

test('a --max-minutes timeout and an image pull error are inconclusive', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox);
  expect(getLastStepMessage(await cluster.runDrill('--max-minutes', '0.001'))).toMatch(/inconclusive.*0\.001 minutes/);
  expect(getLastStepMessage(await cluster.runDrill('--image', 'missing'))).toMatch(/inconclusive.*Back-off pulling/);
  expect(await cluster.listDrillPodNames()).not.toContain('ordinary');
});

test('does not attribute an externally added node to the drill', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, {
    faults: ['never-scales-up'],
    flags: ['--new-pod-scale-up-delay=5s'],
  });
  const drillProcess = cluster.runDrill();
  await cluster.waitForDrillPod('ordinary', isUnschedulable);
  await addNode(cluster.admin, 'external', { [NODE_GROUP_LABEL]: 'general' });
  const result = await drillProcess;
  expect(getResults(result)).toEqual([1, 'inconclusive']);
  expect(getLastStepMessage(result)).toMatch(/external, which was not added for it/);
});

test("a scale-down that is delayed by another workload's scale-up is inconclusive", async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, {
    faults: ['never-scales-down'],
    flags: ['--scale-down-delay-after-add=4s'],
  });
  cluster.beforeStart.set('ordinary', () =>
    cluster.apply([buildUserPod('app', '2', { nodeSelector: { pool: 'external' } })]),
  );
  const result = await cluster.runDrill();
  expect(getResults(result)).toEqual([1, 'passed', 'inconclusive']);
  expect(getLastStepMessage(result)).toMatch(/a scale-up for default\/app/);
});

test.for([
  ['non-expendable', 4, /default\/app was scheduled on it/],
  ['victim', 5, /skipped, because pod default\/app .* could also be preempted/],
])(
  'does not preempt a low-priority user pod on the node of the %s pod',
  async ([name, passedStepCount, expectedMessage], { realTimeSandbox }) => {
    await using cluster = await addCluster(realTimeSandbox);
    await cluster.apply([LOW_PRIORITY_CLASS]);
    cluster.beforeStart.set(name, (nodeName) =>
      cluster.apply([buildUserPod('app', '2', { nodeName, priorityClassName: 'low' })]),
    );
    const result = await cluster.runDrill('--priorities');
    expect(getResults(result)).toEqual([1, ...repeatPassed(passedStepCount), 'inconclusive']);
    expect(getLastStepMessage(result)).toMatch(expectedMessage);
    expect(await cluster.listItems('/api/v1/namespaces/default/events?fieldSelector=reason=Preempted')).toEqual([]);
  },
);

test('does not preempt a low-priority user pod that requests all CPU of the group', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox);
  const [{ metadata: node }] = await cluster.listItems('/api/v1/nodes');
  await cluster.apply([
    LOW_PRIORITY_CLASS,
    buildUserPod('app', '2', { nodeName: node.name, priorityClassName: 'low' }),
  ]);
  expect(getResults(await cluster.runDrill('--priorities'))).toEqual([0, ...repeatPassed(7)]);
  const [{ metadata, status }] = await cluster.listItems('/api/v1/namespaces/default/pods');
  expect([metadata.deletionTimestamp, status.phase]).toEqual([undefined, 'Running']);
});

test('a running drill blocks a second drill, and cleans up after SIGINT', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, PENDING_SCALE_UP);
  const firstDrill = cluster.runDrill();
  await cluster.waitForDrillPod('ordinary');
  const initialObjectNames = await cluster.listDrillObjectNames();
  expect(await cluster.runDrill()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Another drill is running'),
  });
  expect(await cluster.listDrillObjectNames()).toEqual(initialObjectNames);

  firstDrill.child.kill('SIGINT');
  expect([getResults(await firstDrill), await cluster.listDrillObjectNames()]).toEqual([[130, 'inconclusive'], []]);
});

test("deletes a killed drill's workspace, and no similarly named or labelled namespace", async ({
  realTimeSandbox,
}) => {
  await using cluster = await addCluster(realTimeSandbox, PENDING_SCALE_UP);
  const killedDrill = cluster.runDrill();
  const { namespace } = (await cluster.waitForDrillPod('ordinary')).metadata;
  killedDrill.child.kill('SIGKILL');
  await killedDrill;
  expect(await cluster.listDrillObjectNames()).toContain(namespace);

  const { labels, annotations } = (await cluster.admin('GET', `/api/v1/namespaces/${namespace}`)).body.metadata;
  const unrelatedNamespaces = [{ name: 'copy', labels, annotations }, { name: 'eks-autoscaler-sync-drill-notes' }];
  await cluster.apply(unrelatedNamespaces.map((metadata) => ({ apiVersion: 'v1', kind: 'Namespace', metadata })));

  // A node that was added for the orphaned pod would make the next drill refuse to start.
  const nextDrill = cluster.runDrill();
  await expect.poll(cluster.listDrillObjectNames, { timeout: 120_000, interval: 200 }).not.toContain(namespace);
  cluster.faults.clear();
  expect([getResults(await nextDrill), await cluster.listDrillObjectNames()]).toEqual([[0, ...repeatPassed(2)], []]);
  for (const { name } of unrelatedNamespaces)
    expect((await cluster.admin('GET', `/api/v1/namespaces/${name}`)).body.status.phase).toBe('Active');
});

test.for(['SIGTERM', 'SIGHUP'])('cleans up after %s', async (signal, { realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, PENDING_SCALE_UP);
  const drillProcess = cluster.runDrill();
  await cluster.waitForDrillPod('ordinary');
  drillProcess.child.kill(signal);
  expect([(await drillProcess).code, await cluster.listDrillObjectNames()]).toEqual([130, []]);
});

test("deleting a killed drill's namespace manually also deletes its priority classes", async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, PENDING_SCALE_UP);
  const killedDrill = cluster.runDrill();
  const { namespace } = (await cluster.waitForDrillPod('ordinary')).metadata;
  killedDrill.child.kill('SIGKILL');
  await killedDrill;
  await cluster.admin('DELETE', `/api/v1/namespaces/${namespace}`);
  await expect.poll(cluster.listDrillObjectNames, { timeout: 60_000, interval: 500 }).toEqual([]);
});
