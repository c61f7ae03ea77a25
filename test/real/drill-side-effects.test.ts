import { expect } from 'vitest';
import { MERGE_PATCH } from '../../sandbox/cluster/admin.ts';
import { addNode, NODE_GROUP_LABEL, removePod } from '../../sandbox/real/nodes.ts';
import {
  buildUserPod,
  getLastStepMessage,
  getNonStepFindings,
  getResults,
  PENDING_SCALE_UP,
  repeatPassed,
  useScalingCluster,
} from '../support/drill.ts';
import { test } from '../support/sandbox.ts';

const addCluster = useScalingCluster();

const isRunning = ({ status }) => status.phase === 'Running';
const listUserPodNames = async (cluster) =>
  (await cluster.listItems('/api/v1/namespaces/default/pods')).map(({ metadata }) => metadata.name);
const RETAINED_GUARDS_FINDING = {
  code: 'not-checked',
  severity: 'info',
  message: expect.stringMatching(/may still exist, so the guard pods/),
  fix: expect.stringMatching(/^kubectl delete --context \S+cluster\/prod namespace eks-autoscaler-sync-drill-\w{8}$/),
};

/** The group is at its minimum size, which is the only reason why its node is not removed. */
async function addSmallUserPod(cluster) {
  const [nodeName] = await cluster.listNodeNames();
  await cluster.apply([buildUserPod('web', '200m', { nodeName })]);
  return nodeName;
}

test('retains an underutilized node, unmodified, while its group is above the minimum size', async ({
  realTimeSandbox,
}) => {
  await using cluster = await addCluster(realTimeSandbox);
  await addSmallUserPod(cluster);
  const initialNodes = await cluster.listItems('/api/v1/nodes');
  const result = await cluster.runDrill('--priorities');
  expect(await cluster.listItems('/api/v1/nodes')).toEqual(initialNodes);
  expect([getResults(result), getNonStepFindings(result)]).toEqual([[0, ...repeatPassed(7)], []]);
  expect([await listUserPodNames(cluster), await cluster.listDrillObjectNames()]).toEqual([['web'], []]);
});

test("retains a node of another group whose pods would fit on the drill's node", async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, {
    groups: [{ [NODE_GROUP_LABEL]: 'general' }, { pool: 'batch' }],
    faults: ['never-scales-down'],
  });
  const fullPods = (await cluster.listNodeNames()).map((nodeName) => buildUserPod(nodeName, '2', { nodeName }));
  await addNode(cluster.admin, 'underutilized', { pool: 'batch' });
  await cluster.apply([...fullPods, buildUserPod('web', '200m', { nodeName: 'underutilized' })]);
  const initialNodeNames = await cluster.listNodeNames();
  cluster.beforeStart.set('ordinary', async () => cluster.faults.clear());
  const result = await cluster.runDrill();
  expect([await cluster.listNodeNames(), getResults(result)]).toEqual([initialNodeNames, [0, ...repeatPassed(2)]]);
});

test('reports an existing node that is removed despite its guard pod', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, { faults: ['evicts-unevictable-pods'] });
  const nodeName = await addSmallUserPod(cluster);
  const result = await cluster.runDrill();
  expect([result.code, await listUserPodNames(cluster)]).toEqual([1, []]);
  expect(getNonStepFindings(result)[0].message).toContain(`Node ${nodeName} existed before the drill and was removed`);
});

test('triggers no scale-up if a node that the autoscaler could remove has no pod capacity', async ({
  realTimeSandbox,
}) => {
  await using cluster = await addCluster(realTimeSandbox);
  const [nodeName] = await cluster.listNodeNames();
  await addNode(cluster.admin, 'fargate', { 'eks.amazonaws.com/compute-type': 'fargate' });
  await addNode(cluster.admin, 'karpenter', { 'karpenter.sh/nodepool': 'default' });
  const initialNodeNames = await cluster.listNodeNames();
  for (const name of initialNodeNames)
    await cluster.admin(
      'PATCH',
      `/api/v1/nodes/${name}/status`,
      { status: { allocatable: { pods: '0' } } },
      MERGE_PATCH,
    );

  const result = await cluster.runDrill();
  expect(getResults(result)).toEqual([1, 'inconclusive']);
  expect(getLastStepMessage(result)).toMatch(new RegExp(`No scale-up was triggered.* admitted on ${nodeName}\\.$`));
  expect([await cluster.listNodeNames(), await cluster.listDrillObjectNames()]).toEqual([initialNodeNames, []]);

  const annotations = { 'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true' };
  await cluster.admin('PATCH', `/api/v1/nodes/${nodeName}`, { metadata: { annotations } }, MERGE_PATCH);
  expect([getResults(await cluster.runDrill()), await cluster.listNodeNames()]).toEqual([
    [0, ...repeatPassed(2)],
    initialNodeNames,
  ]);
});

test('stops when a guard pod is deleted', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, PENDING_SCALE_UP);
  const drillProcess = cluster.runDrill();
  await cluster.waitForDrillPod('ordinary');
  await removePod(cluster.admin, await cluster.waitForDrillPod('guard-0'));
  expect(getLastStepMessage(await drillProcess)).toMatch(/inconclusive\. The guard pod on node \S+ was terminated/);
  expect(await cluster.listDrillObjectNames()).toEqual([]);
});

test.for(['SIGINT', 'SIGKILL'])(
  "after %s, the guard pods outlast the drill's node",
  async (signal, { realTimeSandbox }) => {
    await using cluster = await addCluster(realTimeSandbox, {
      faults: ['never-scales-down'],
      flags: ['--scale-down-delay-after-add=1h'],
    });
    const nodeName = await addSmallUserPod(cluster);
    const drillProcess = cluster.runDrill();
    await cluster.waitForDrillPod('guard-0', isRunning);
    await expect.poll(cluster.listNodeNames, { timeout: 60_000 }).toHaveLength(2);
    drillProcess.child.kill(signal);
    await drillProcess;

    expect(await cluster.runDrill()).toMatchObject({ code: 1, stderr: expect.stringContaining('an earlier drill') });
    expect(await cluster.listDrillPodNames()).toEqual(['guard-0']);
    cluster.faults.clear();
    await expect.poll(cluster.listNodeNames, { timeout: 60_000 }).toEqual([nodeName]);
    expect([getResults(await cluster.runDrill()), await cluster.listDrillObjectNames()]).toEqual([
      [0, ...repeatPassed(2)],
      [],
    ]);
  },
);

test('retains the guard pods, with a deadline, if a requested node has not registered yet', async ({
  realTimeSandbox,
}) => {
  await using cluster = await addCluster(realTimeSandbox, { faults: ['never-registers-nodes'] });
  const drillProcess = cluster.runDrill();
  const testPod = await cluster.waitForDrillPod('ordinary');
  const eventsPath = `/api/v1/namespaces/${testPod.metadata.namespace}/events?fieldSelector=reason=TriggeredScaleUp`;
  await expect.poll(() => cluster.listItems(eventsPath), { timeout: 60_000 }).toHaveLength(1);
  drillProcess.child.kill('SIGINT');
  expect(getNonStepFindings(await drillProcess)).toEqual([RETAINED_GUARDS_FINDING]);
  expect(await cluster.listDrillPodNames()).toEqual(['guard-0']);
  const { spec } = await cluster.waitForDrillPod('guard-0');
  // --max-node-provision-time is 60 s, and applies to both the launch and the termination.
  expect(spec.activeDeadlineSeconds).toBeGreaterThan(testPod.spec.activeDeadlineSeconds + 120);
});

test("reports a user pod that is scheduled on the drill's node", async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox);
  cluster.beforeStart.set('ordinary', (nodeName) => cluster.apply([buildUserPod('job', '200m', { nodeName })]));
  const result = await cluster.runDrill();
  expect([getResults(result), await listUserPodNames(cluster)]).toEqual([[0, ...repeatPassed(2)], []]);
  expect(getNonStepFindings(result)).toMatchObject([
    { message: expect.stringMatching(/^Pod default\/job was scheduled on the drill's node node-\w+, .* evicts it/) },
  ]);
});
