import { describe, expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { PUBLISHED_TAGS } from '../../sandbox/registry.ts';
import { RESET_CONNECTION } from '../../sandbox/traffic.ts';
import {
  addClusters,
  OUTDATED_CLUSTER,
  listPatchedClusters,
  REGIONS,
  readFleetStatus,
  countByStatus,
} from '../support/fleet.ts';
import { isImagePatch, listImagePatches, NEW_TAG } from '../support/rollouts.ts';
import { runDryRun, getStatusLabels, test, UPSTREAM, listWriteCalls } from '../support/sandbox.ts';

const NO_STATUS_CLUSTER = { autoscaler: { image: 'v1.33.4', flags: ['--write-status-configmap=false'] } };
const CONCURRENT = { concurrency: 3 };

test('no more clusters are in rollout or bake than have finished their bake, until 16 have', async ({ sandbox }) => {
  await sandbox.configure({ bakeMinutes: 1 });
  addClusters(sandbox, 36);
  await sandbox.runSweep({ ...CONCURRENT, seconds: 20 });
  expect(countByStatus(await readFleetStatus(sandbox))).toEqual({ 'waiting/verifying': 1, 'waiting/canary': 35 });
  await sandbox.drainQueues(CONCURRENT);

  // The last state patch of each cluster is the end of its bake.
  const statePatches = listWriteCalls(sandbox).filter(({ request }) => request.body.includes('annotations'));
  const bakeEndTimes = [...Map.groupBy(statePatches, ({ cluster }) => cluster).values()].map(
    (patches) => patches.at(-1).at,
  );
  const loads = listImagePatches(sandbox).map(({ at }, index) => {
    const bakedCount = bakeEndTimes.filter((endedAt) => endedAt <= at).length;
    return { bakedCount, activeCount: index + 1 - bakedCount };
  });
  const exceedingLoads = loads.filter(({ bakedCount, activeCount }) => activeCount > Math.max(1, bakedCount));
  expect(exceedingLoads.filter(({ bakedCount }) => bakedCount < 16)).toEqual([]);
  expect([exceedingLoads.length > 0, countByStatus(sandbox.aws.outcomes)]).toEqual([true, { updated: 36 }]);
});

test.for([
  ['works on the first cluster only', 'works', undefined],
  ['logs that it lost its lease', 'panics', 'F0104 10:00:01.000000 1 main.go:400] lost master'],
])('a release that %s fails on two clusters', async ([, firstBehaviour, podLog], { sandbox }) => {
  sandbox.behaviours[NEW_TAG] = 'panics';
  const clusters = addClusters(sandbox, 5);
  clusters[0].behaviours[NEW_TAG] = firstBehaviour;
  if (podLog) sandbox.traffic.injectFault({ action: 'GET pods/log' }, { status: 200, body: podLog });
  for (const { name } of clusters) await sandbox.runBackfill({ clusters: [name] });
  expect(countByStatus(sandbox.aws.outcomes)).toMatchObject({
    'rolled-back/crash-loop': 2,
    'blocked/quarantined': podLog ? 3 : 2,
  });
});

test('a cluster whose patch is denied releases its slot', async ({ sandbox }) => {
  const [denied, other] = addClusters(sandbox, 2);
  sandbox.traffic.intercept((call, proceed) =>
    call.cluster === denied.arn && isImagePatch(call) ? { status: 422 } : proceed(),
  );
  expect(getStatusLabels(await sandbox.runBackfill({ clusters: [denied.name] }))).toEqual(['blocked/admission-denied']);
  expect(getStatusLabels(await sandbox.runBackfill({ clusters: [other.name] }, { seconds: 120 }))).toEqual(['updated']);
});

test('a dry run does not wait for a slot', async ({ sandbox }) => {
  addClusters(sandbox, 2);
  await sandbox.runBackfill({ clusters: ['c0'] }, { seconds: 5 });
  expect((await runDryRun(sandbox, 'c1')).reason).toBe('plan');
});

describe('a preferred canary', () => {
  const overrides = [{ match: { name: 'staging' }, canary: true }];

  test('is updated first, although it is requested last', async ({ sandbox }) => {
    await sandbox.configure({ overrides });
    addClusters(sandbox, 2);
    const staging = sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'staging' });
    await sandbox.runBackfill({ clusters: ['c*'] }, { seconds: 120 });
    await sandbox.runBackfill({ clusters: ['staging'] });
    expect([listPatchedClusters(sandbox, NEW_TAG)[0], countByStatus(sandbox.aws.outcomes)]).toEqual([
      staging.arn,
      { updated: 3 },
    ]);
  });

  test('that is blocked does not stall the fleet', async ({ sandbox }) => {
    await sandbox.configure({ overrides });
    addClusters(sandbox, 2);
    sandbox.addCluster({
      ...OUTDATED_CLUSTER,
      name: 'staging',
      autoscaler: { image: 'v1.33.4', omittedResources: ['nodes'] },
    });
    expect(countByStatus(await sandbox.runSweep({ seconds: 600 }))).toEqual({ updated: 2, 'blocked/missing-rbac': 1 });
  });
});

test('the slot of an unreachable cluster expires', async ({ sandbox }) => {
  addClusters(sandbox, 3);
  await sandbox.runSweep({ seconds: 10 });
  sandbox.traffic.injectFault(
    { service: 'kubernetes', cluster: listPatchedClusters(sandbox, NEW_TAG)[0] },
    { status: 503, headers: { 'retry-after': '9' } },
  );
  await sandbox.drainQueues({ seconds: 900 });
  expect(countByStatus(sandbox.aws.outcomes)).toEqual({ updated: 2, 'failed/api-error': 1 });
});

test('a slot is renewed throughout the verification', async ({ sandbox }) => {
  await sandbox.configure({ rolloutTimeoutSeconds: 1500 });
  addClusters(sandbox, 2, { behaviours: { [NEW_TAG]: 'unschedulable' } });
  await sandbox.runSweep({ seconds: 900 });
  expect(listPatchedClusters(sandbox, NEW_TAG)).toHaveLength(1);
});

test('an image that failed twice is quarantined until `force` has baked it on one cluster', async ({ sandbox }) => {
  sandbox.behaviours[NEW_TAG] = 'panics';
  addClusters(sandbox, 4);
  const outcomes = await sandbox.runSweep(CONCURRENT);
  expect(countByStatus(outcomes)).toEqual({ 'rolled-back/crash-loop': 2, 'blocked/quarantined': 2 });
  expect(outcomes.at(-1).message).toMatch(/quarantined fleet-wide.*It failed on arn:\S+ and arn:\S+: /);

  delete sandbox.behaviours[NEW_TAG];
  expect(await sandbox.runSweep()).toEqual([]);
  expect(getStatusLabels(await sandbox.runBackfill({ clusters: [outcomes.at(-1).cluster], force: true }))).toEqual([
    'updated',
  ]);
  // The two on which it failed keep their own quarantine.
  expect(getStatusLabels(await sandbox.runSweep())).toEqual(['updated']);
});

test.for(['unpullable', 'unschedulable'])(
  'a cluster on which the image is %s does not count as a failure',
  async (fault, { sandbox }) => {
    await sandbox.configure({ rolloutTimeoutSeconds: 60 });
    addClusters(sandbox, 3, { behaviours: { [NEW_TAG]: fault } });
    await sandbox.runSweep();
    expect(listPatchedClusters(sandbox, NEW_TAG)).toHaveLength(3);
    sandbox.addCluster(OUTDATED_CLUSTER);
    expect(getStatusLabels(await sandbox.runBackfill({ clusters: ['prod'] }))).toEqual(['updated']);
  },
);

test('regional mirrors share one canary state', async ({ sandbox }) => {
  await sandbox.configure({ regions: REGIONS, discoveryRegistryURL: '' });
  sandbox.behaviours[NEW_TAG] = 'panics';
  for (const region of REGIONS) {
    sandbox.aws.ecr.repositories.set(`111111111111/${region}/cluster-autoscaler`, PUBLISHED_TAGS);
    addClusters(sandbox, 2, {
      region,
      autoscaler: `111111111111.dkr.ecr.${region}.amazonaws.com/cluster-autoscaler:v1.33.4`,
    });
  }
  expect(countByStatus(await sandbox.runSweep(CONCURRENT))).toEqual({
    'rolled-back/crash-loop': 2,
    'blocked/quarantined': 2,
  });
});

test('ignores a verified state from a cluster that never held a slot', async ({ sandbox }) => {
  sandbox.behaviours[NEW_TAG] = 'panics';
  const [first] = addClusters(sandbox, 3);
  await sandbox.runSweep();
  const state = JSON.parse((await first.getDeployment()).metadata.annotations['eks-autoscaler-sync/state']);
  const annotations = { 'eks-autoscaler-sync/state': JSON.stringify({ ...state, phase: 'verified', failed: [] }) };
  sandbox.addCluster({
    version: '1.34',
    autoscaler: { image: NEW_TAG, metadata: { annotations } },
    behaviours: { [NEW_TAG]: 'works' },
  });
  await sandbox.runSweep();
  await sandbox.runSweep();
  expect(listPatchedClusters(sandbox, NEW_TAG)).toHaveLength(2);
});

describe('clusters that write no status', () => {
  test('converge when they are the whole fleet', async ({ sandbox }) => {
    addClusters(sandbox, 5, NO_STATUS_CLUSTER);
    expect(countByStatus(await sandbox.runSweep({ ...CONCURRENT, seconds: 900 }))).toEqual({ updated: 5 });
  });

  test('wait for one that writes a status, and are blocked by its failure', async ({ sandbox }) => {
    sandbox.behaviours[NEW_TAG] = 'hangs';
    addClusters(sandbox, 3, NO_STATUS_CLUSTER);
    const clusterWithStatus = sandbox.addCluster(OUTDATED_CLUSTER);
    expect(countByStatus(await sandbox.runSweep())).toEqual({ 'rolled-back/not-looping': 1, 'blocked/quarantined': 3 });
    expect(listPatchedClusters(sandbox, NEW_TAG)).toEqual([clusterWithStatus.arn]);
  });
});

describe('while the table cannot be read', () => {
  test('no update starts, and the job waits for it', async ({ sandbox }) => {
    sandbox.addCluster(OUTDATED_CLUSTER);
    const removeFault = sandbox.traffic.injectFault({ service: 'dynamodb' }, RESET_CONNECTION);
    await sandbox.runSweep({ seconds: 100 });
    expect(listWriteCalls(sandbox)).toEqual([]);
    removeFault();
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['updated']);
  });

  test('a rollback still happens, and is published afterwards', async ({ sandbox }) => {
    const cluster = sandbox.addCluster({ ...OUTDATED_CLUSTER, behaviours: { [NEW_TAG]: 'crashes' } });
    await sandbox.runSweep({ seconds: 5 });
    const removeFault = sandbox.traffic.injectFault({ service: 'dynamodb' }, RESET_CONNECTION);
    await sandbox.drainQueues({ until: () => sandbox.listLogEvents('outcome').length > 0 });
    expect(await cluster.getImage()).toBe(`${UPSTREAM}:v1.33.4`);
    removeFault();
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['rolled-back/crash-loop']);
  });

  test('permanently, the job is not retried and the alarm is raised', async ({ sandbox }) => {
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.2' });
    sandbox.traffic.injectFault({ service: 'dynamodb' }, buildAwsError(400, 'AccessDeniedException'));
    await sandbox.runSweep();
    expect(sandbox.lambda.metrics.at(-1).NeedsAttention).toBe(1);
    expect(sandbox.traffic.listCalls({ action: 'ChangeMessageVisibility' })).toEqual([]);
  });
});

test('an unreadable image record does not count as absent', async ({ sandbox }) => {
  await sandbox.configure({ autoscalerImageTagOverride: NEW_TAG });
  await sandbox.aws.table.callAction('PutItem', {
    Item: { pk: { S: 'image' }, sk: { S: NEW_TAG }, revision: { N: '1' }, record: { S: '{"version":2}' } },
  });
  sandbox.addCluster(OUTDATED_CLUSTER);
  expect([getStatusLabels(await sandbox.runSweep()), listWriteCalls(sandbox)]).toEqual([['failed/api-error'], []]);
});

test.for([
  ['after', [false, true]],
  ['before', [true, false]],
])('a registry outage %s a quarantine does not start a second slow start', async ([, outages], { sandbox }) => {
  sandbox.registry.tags.push('v1.36.0');
  sandbox.behaviours['v1.36.0'] = 'cannot-start';
  addClusters(sandbox, 4, { version: '1.36', autoscaler: 'v1.35.2' });
  for (const outage of outages) {
    const removeFault = sandbox.traffic.injectFault({ service: 'registry' }, { status: 503 }, outage ? Infinity : 0);
    await sandbox.configure();
    await sandbox.runSweep();
    removeFault();
  }
  expect(listPatchedClusters(sandbox, 'v1.36.0')).toHaveLength(2);
});
