// `sync` of several clusters follows the same fleet rule as the service.
import { describe, expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { computeDigest } from '../../sandbox/registry.ts';
import { addClusters, listPatchedClusters, countByStatus } from '../support/fleet.ts';
import {
  addOutdatedCluster,
  getStoredState,
  injectOutageAfterPatch,
  listImagePatches,
  NEW_TAG,
  OLD_IMAGE,
} from '../support/rollouts.ts';
import { getStatusLabels, TERMINAL_ENVIRONMENT, test } from '../support/sandbox.ts';

const syncAll = (realTimeSandbox, options) => realTimeSandbox.runCli(['sync', '--all', '--json'], options);

test('each update waits for the bakes before it, and the last returns at verification', async ({ realTimeSandbox }) => {
  await realTimeSandbox.configure({ bakeMinutes: 0.02, overrides: [{ match: { name: 'c2' }, canary: true }] });
  const clusters = addClusters(realTimeSandbox, 4);
  const { code, json, stderr } = await syncAll(realTimeSandbox);
  expect([code, countByStatus(json())]).toEqual([0, { updated: 4 }]);
  expect(stderr).toMatch(/^c2: Verified\. Baking until \S+ before more clusters follow\.$/m);

  const patches = listImagePatches(realTimeSandbox);
  const states = await Promise.all(
    patches.map(({ cluster }) => getStoredState(clusters.find(({ arn }) => arn === cluster))),
  );
  expect([patches[0].cluster, states.map(({ bakeEndsAt }) => bakeEndsAt === undefined)]).toEqual([
    clusters[2].arn,
    [true, true, false, false],
  ]);
  const followsBake = (index, bakedIndex) => patches[index].at >= Date.parse(states[bakedIndex].updatedAt);
  expect([followsBake(1, 0), followsBake(2, 1), followsBake(3, 1)]).toEqual([true, true, true]);
});

test('one cluster returns at verification, and the service completes its bake', async ({ realTimeSandbox }) => {
  await realTimeSandbox.configure({ bakeMinutes: 0.05 });
  const cluster = addOutdatedCluster(realTimeSandbox);
  expect(getStatusLabels((await realTimeSandbox.runCli(['sync', 'prod', '--json'])).json())).toEqual(['updated']);
  expect(await getStoredState(cluster)).toHaveProperty('bakeEndsAt');
  expect(getStatusLabels(await realTimeSandbox.runSweep())).toEqual(['in-sync']);
  expect(await getStoredState(cluster)).not.toHaveProperty('bakeEndsAt');
});

test('a bake that an earlier run began is completed, and counts', async ({ realTimeSandbox }) => {
  await realTimeSandbox.configure({ bakeMinutes: 0.05 });
  addClusters(realTimeSandbox, 2);
  await realTimeSandbox.runCli(['sync', 'c0']);
  expect(countByStatus((await syncAll(realTimeSandbox)).json())).toEqual({ 'in-sync': 1, updated: 1 });
});

test('a broken release reaches two clusters, however often it is run, and with a webhook', async ({
  realTimeSandbox,
}) => {
  realTimeSandbox.behaviours[NEW_TAG] = 'panics';
  for (const cluster of addClusters(realTimeSandbox, 4)) {
    cluster.mutateImage = (image) =>
      image.includes('@') ? image : `${image}@${computeDigest(image.split(':').at(-1))}`;
  }
  const { code, json } = await syncAll(realTimeSandbox);
  expect([code, countByStatus(json())]).toEqual([2, { 'rolled-back/crash-loop': 2, 'blocked/quarantined': 2 }]);
  expect([
    countByStatus((await syncAll(realTimeSandbox)).json()),
    listPatchedClusters(realTimeSandbox, NEW_TAG).length,
  ]).toEqual([{ 'blocked/quarantined': 4 }, 2]);
});

test('an outage after the patch starts no other update until the rollback is complete', async ({ realTimeSandbox }) => {
  realTimeSandbox.behaviours[NEW_TAG] = 'crashes';
  const clusters = addClusters(realTimeSandbox, 2);
  injectOutageAfterPatch(realTimeSandbox, clusters[0], 6);
  expect(countByStatus((await syncAll(realTimeSandbox)).json())).toEqual({ 'rolled-back/crash-loop': 2 });
  expect(listImagePatches(realTimeSandbox).map(({ cluster }) => cluster.at(-1))).toEqual(['0', '0', '1', '1']);
});

test('a cluster that is left unhealthy stops the run', async ({ realTimeSandbox }) => {
  await realTimeSandbox.configure({ rollback: false });
  realTimeSandbox.behaviours[NEW_TAG] = 'crashes';
  addClusters(realTimeSandbox, 2);
  const { code, json, stderr } = await syncAll(realTimeSandbox);
  expect([code, getStatusLabels(json())]).toEqual([2, ['unhealthy/crash-loop', 'drifted/plan']]);
  expect(stderr).toContain('Stopped after c0: 1 cluster not changed.');
});

describe("the service's quarantine", () => {
  async function quarantineRelease(realTimeSandbox) {
    realTimeSandbox.behaviours[NEW_TAG] = 'cannot-start';
    addClusters(realTimeSandbox, 2);
    await realTimeSandbox.runSweep();
    delete realTimeSandbox.behaviours[NEW_TAG];
    return addOutdatedCluster(realTimeSandbox);
  }

  test('blocks `plan` and `sync`, until --force', async ({ realTimeSandbox }) => {
    const cluster = await quarantineRelease(realTimeSandbox);
    for (const command of ['plan', 'sync']) {
      const { code, json } = await realTimeSandbox.runCli([command, 'prod', '--json']);
      expect([code, json()]).toMatchObject([
        2,
        [{ reason: 'quarantined', message: expect.stringContaining('fleet-wide') }],
      ]);
    }
    expect(await cluster.getImage()).toBe(OLD_IMAGE);
    expect(getStatusLabels((await realTimeSandbox.runCli(['sync', 'prod', '--force', '--json'])).json())).toEqual([
      'updated',
    ]);
    expect(realTimeSandbox.traffic.listCalls({ caller: 'admin', action: 'PutItem' })).toEqual([]);
  });

  test.for([
    [400, 'AccessDeniedException', 'updated'],
    [400, 'ResourceNotFoundException', 'updated'],
    [500, 'InternalServerError', 'failed/api-error'],
  ])('when DynamoDB returns HTTP %i %s, gives %s', async ([httpStatus, errorName, expected], { realTimeSandbox }) => {
    await quarantineRelease(realTimeSandbox);
    realTimeSandbox.traffic.injectFault({ service: 'dynamodb' }, buildAwsError(httpStatus, errorName));
    expect(getStatusLabels((await realTimeSandbox.runCli(['sync', 'prod', '--json'])).json())).toEqual([expected]);
  });
});

test('the prompt counts only the clusters that will be changed', async ({ realTimeSandbox }) => {
  addOutdatedCluster(realTimeSandbox);
  addOutdatedCluster(realTimeSandbox, 'works', { name: 'tagged', tags: { 'eks-autoscaler-sync:mode': 'report' } });
  addOutdatedCluster(realTimeSandbox, 'works', {
    name: 'owned',
    install: { metadata: { labels: { 'argocd.argoproj.io/instance': 'addons' } } },
  });
  const { stderr } = await syncAll(realTimeSandbox, { env: TERMINAL_ENVIRONMENT, input: 'y\n' });
  expect([/Update .*?\?/.exec(stderr)[0], listPatchedClusters(realTimeSandbox, NEW_TAG).length]).toEqual([
    'Update 1 cluster?',
    1,
  ]);
});

test.for([
  ['SIGINT', 130],
  ['SIGTERM', 143],
  ['SIGHUP', 129],
])(
  '%s reports the unverified image, and the printed command resumes',
  async ([signal, exitCode], { realTimeSandbox }) => {
    const cluster = addOutdatedCluster(realTimeSandbox, 'unschedulable');
    const syncProcess = realTimeSandbox.runCli(['sync', 'prod']);
    await expect.poll(() => listImagePatches(realTimeSandbox).length, { timeout: 60_000, interval: 10 }).toBe(1);
    syncProcess.child.kill(signal);
    const { code, stderr } = await syncProcess;
    expect([code, stderr]).toEqual([
      exitCode,
      expect.stringMatching(/prod is set to \S+v1.34.5, which is not\s+verified/),
    ]);

    cluster.behaviours[NEW_TAG] = 'works';
    const [, resumeArgs] = /^ {2}eks-autoscaler-sync (.*)$/m.exec(stderr);
    expect(getStatusLabels((await realTimeSandbox.runCli([...resumeArgs.split(' '), '--json'])).json())).toEqual([
      'updated',
    ]);
  },
);
