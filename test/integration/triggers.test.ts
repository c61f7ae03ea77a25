import { describe, expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { advanceClock } from '../../sandbox/clock.ts';
import { buildAutoscalerObjects } from '../../sandbox/cluster/install.ts';
import { OUTDATED_CLUSTER } from '../support/fleet.ts';
import {
  getStatusLabels,
  listPatchedImages,
  listWriteCalls,
  readSampleEvent,
  test,
  UPSTREAM,
} from '../support/sandbox.ts';

describe('an EKS event', () => {
  test.for([
    'update-cluster-version',
    'create-cluster',
    'cluster-update-succeeded',
    'managed-update-succeeded',
    'cluster-creation-succeeded',
  ])('events/%s.json updates the image, and makes no write when redelivered', async (name, { sandbox }) => {
    const cluster = sandbox.addCluster(OUTDATED_CLUSTER);
    sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'unrelated' });
    expect(await sandbox.sendEvent(readSampleEvent(name))).toMatchObject([
      {
        cluster: cluster.arn,
        kubernetesVersion: '1.34',
        status: 'updated',
        image: `${UPSTREAM}:v1.34.5`,
        desiredImage: `${UPSTREAM}:v1.34.5`,
        previousImage: `${UPSTREAM}:v1.33.4`,
      },
    ]);

    const writeCount = listWriteCalls(sandbox).length;
    advanceClock(600_000);
    await sandbox.sendEvent(readSampleEvent(name));
    expect(sandbox.listLogEvents('outcome').at(-1).status).toBe('in-sync');
    expect(listWriteCalls(sandbox)).toHaveLength(writeCount);
  });

  test('that names no cluster sweeps its account and region', async ({ sandbox }) => {
    await sandbox.configure({ regions: ['eu-west-1', 'us-east-1'] });
    const [a, b] = ['a', 'b'].map((name) => sandbox.addCluster({ ...OUTDATED_CLUSTER, name }));
    sandbox.addCluster({ ...OUTDATED_CLUSTER, region: 'us-east-1' });
    const outcomes = await sandbox.sendEvent({ ...readSampleEvent('managed-update-succeeded'), resources: [] });
    expect(outcomes.map(({ cluster, status }) => `${cluster} ${status}`).toSorted()).toEqual([
      `${a.arn} updated`,
      `${b.arn} updated`,
    ]);
  });

  test("with CloudTrail's older `clusterName` parameter is queued", async ({ sandbox }) => {
    const detail = { eventName: 'CreateCluster', requestParameters: { clusterName: 'old' } };
    const result = await sandbox.lambda.invoke('on-eks-event', { ...readSampleEvent('create-cluster'), detail });
    expect(result).toEqual({ queued: ['arn:aws:eks:eu-west-1:111111111111:cluster/old'] });
  });

  test('about a deleted cluster is reported once', async ({ sandbox }) => {
    expect(getStatusLabels(await sandbox.sendEvent(readSampleEvent('update-cluster-version')))).toEqual([
      'failed/cluster-not-found',
    ]);
    expect(sandbox.traffic.listCalls({ action: 'DescribeCluster' })).toHaveLength(1);
  });

  test('for a cluster name of 100 characters stays within the SQS limits', async ({ sandbox }) => {
    const cluster = sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'n'.repeat(100) });
    expect(getStatusLabels(await sandbox.sendEvent(cluster.startUpgrade('1.35', { seconds: 0 })))).toEqual(['updated']);
  });
});

describe('an upgrade', () => {
  test('is polled through visibility changes of at most 10 s, and the image is patched after it ends', async ({
    sandbox,
  }) => {
    const cluster = sandbox.addCluster({ version: '1.33', autoscaler: 'v1.33.4' });
    await sandbox.sendEvent(cluster.startUpgrade('1.34', { seconds: 900 }));

    const visibilityChanges = sandbox.traffic.listCalls({ action: 'ChangeMessageVisibility' });
    expect(visibilityChanges.length).toBeGreaterThan(80);
    expect(Math.max(...visibilityChanges.map(({ request }) => JSON.parse(request.body).VisibilityTimeout))).toBe(10);
    expect(sandbox.traffic.listCalls({ action: 'SendMessageBatch' })).toHaveLength(1);
    expect(listWriteCalls(sandbox)[0].at).toBeGreaterThanOrEqual(cluster.updates[0].endsAt);
    expect(listPatchedImages(sandbox)).toEqual([`${UPSTREAM}:v1.34.5`]);
  });

  test('that fails leaves the autoscaler on the unchanged version', async ({ sandbox }) => {
    const cluster = sandbox.addCluster({ version: '1.33', autoscaler: 'v1.33.10' });
    expect(
      getStatusLabels(await sandbox.sendEvent(cluster.startUpgrade('1.34', { seconds: 60, result: 'Failed' }))),
    ).toEqual(['in-sync']);
  });

  test('that is rolled back downgrades the image, and a delayed event does not revert the downgrade', async ({
    sandbox,
  }) => {
    const cluster = sandbox.addCluster({ version: '1.34', autoscaler: 'v1.34.5' });
    const upgrade = cluster.startUpgrade('1.35', { seconds: 30 });
    await sandbox.sendEvent(upgrade);
    await sandbox.sendEvent(cluster.startUpgrade('1.34', { seconds: 30 }));
    await sandbox.sendEvent({ ...upgrade, id: 'late' });
    expect(listPatchedImages(sandbox)).toEqual([`${UPSTREAM}:v1.35.2`, `${UPSTREAM}:v1.34.5`]);
  });

  test('whose version EKS reports late is not reported as in sync', async ({ sandbox }) => {
    const cluster = sandbox.addCluster({ version: '1.33', autoscaler: 'v1.33.10' });
    cluster.describeOverrides = { version: '1.33' };
    expect(await sandbox.sendEvent(cluster.startUpgrade('1.34', { seconds: 0 }), { seconds: 60 })).toEqual([]);
    cluster.describeOverrides = {};
    await sandbox.drainQueues();
    expect(listPatchedImages(sandbox)).toEqual([`${UPSTREAM}:v1.34.5`]);
  });

  test('blocks the writes of a sweep, even while the cluster status is ACTIVE', async ({ sandbox }) => {
    const cluster = sandbox.addCluster(OUTDATED_CLUSTER);
    cluster.startUpgrade('1.35', { seconds: 3600 });
    cluster.describeOverrides = { status: 'ACTIVE' };
    await sandbox.runSweep({ seconds: 60 });
    expect(sandbox.traffic.listCalls({ action: 'DescribeUpdate' }).length).toBeGreaterThan(0);
    expect(listWriteCalls(sandbox)).toEqual([]);
  });

  test('is retried after throttling', async ({ sandbox }) => {
    const cluster = sandbox.addCluster(OUTDATED_CLUSTER);
    sandbox.traffic.injectFault({ service: 'eks' }, buildAwsError(429, 'TooManyRequestsException'), 4);
    expect(getStatusLabels(await sandbox.sendEvent(cluster.startUpgrade('1.35', { seconds: 30 })))).toEqual([
      'updated',
    ]);
  });
});

describe('a new cluster', () => {
  test('is polled without warnings or outcomes until it has an access entry and an autoscaler', async ({ sandbox }) => {
    const cluster = Object.assign(sandbox.addCluster({ version: '1.33' }), { hasAccessEntry: false });
    await sandbox.sendEvent(cluster.startCreation(), { seconds: 1200 });
    cluster.hasAccessEntry = true;
    await sandbox.runSweep({ seconds: 1200 });
    expect(sandbox.aws.outcomes).toEqual([]);
    expect(sandbox.lambda.logs.filter(({ level }) => level !== 'INFO')).toEqual([]);

    await cluster.apply(buildAutoscalerObjects({ image: 'v1.35.0' }));
    await sandbox.drainQueues();
    expect(await cluster.getImage()).toBe(`${UPSTREAM}:v1.33.10`);
  });

  test('is reported after two hours', async ({ sandbox }) => {
    const cluster = Object.assign(sandbox.addCluster({ version: '1.33' }), { hasAccessEntry: false });
    expect(await sandbox.sendEvent(cluster.startCreation(), { seconds: 7100 })).toEqual([]);
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['failed/access-denied']);
  });
});

describe('a drift check', () => {
  test('covers every page of clusters', async ({ sandbox }) => {
    await sandbox.configure({ overrides: [{ match: { name: 'c*' }, mode: 'off' }] });
    for (let index = 0; index < 130; index++) sandbox.addCluster({ ...OUTDATED_CLUSTER, name: `c${index}` });
    await sandbox.lambda.invoke('drift-check', readSampleEvent('schedule'));
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(Array(130).fill('skipped/off'));
  });

  test.for([{ status: 'DELETING' }, { connectorConfig: {}, version: undefined }])(
    'skips a cluster with %o',
    async (describeOverrides, { sandbox }) => {
      sandbox.addCluster(OUTDATED_CLUSTER).describeOverrides = describeOverrides;
      expect(getStatusLabels(await sandbox.runSweep())).toEqual(['skipped/not-managed']);
    },
  );

  test('retries the failed entries of an HTTP 200 batch response', async ({ sandbox }) => {
    const partialFailure = {
      status: 200,
      body: { Successful: [], Failed: [{ Id: '0', Code: 'InternalError', SenderFault: false }] },
    };
    sandbox.traffic.injectFault({ action: 'SendMessageBatch' }, partialFailure, 1);
    sandbox.addCluster(OUTDATED_CLUSTER);
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['updated']);
  });
});

describe('a backfill', () => {
  test('returns the outcomes of a dry run and changes nothing', async ({ sandbox }) => {
    sandbox.addCluster(OUTDATED_CLUSTER);
    sandbox.addCluster({ name: 'current', version: '1.35', autoscaler: 'v1.35.2' });
    const { queued, outcomes } = await sandbox.lambda.invoke('backfill', readSampleEvent('backfill-all-dry-run'));
    expect([queued, getStatusLabels(outcomes)]).toEqual([[], ['drifted/plan', 'in-sync']]);
    expect([...listWriteCalls(sandbox), ...sandbox.traffic.listCalls({ service: 'sqs' })]).toEqual([]);
  });

  test('applies the newest patch on the named clusters only', async ({ sandbox }) => {
    const cluster = sandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.0' });
    sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'other' });
    expect(await sandbox.runBackfill(readSampleEvent('backfill-clusters'))).toMatchObject([
      { cluster: cluster.arn, image: `${UPSTREAM}:v1.35.2` },
    ]);
  });
});

describe('a native EKS update event', () => {
  test('has the effect of the schedule, unless the version has just changed', async ({ sandbox }) => {
    const cluster = sandbox.addCluster({ version: '1.34', autoscaler: 'v1.34.0' });
    expect(getStatusLabels(await sandbox.sendEvent(readSampleEvent('cluster-update-succeeded')))).toEqual(['in-sync']);
    cluster.startUpgrade('1.34', { seconds: 0 });
    expect(getStatusLabels(await sandbox.sendEvent(readSampleEvent('managed-update-succeeded')))).toEqual(['updated']);
  });

  test('that names no cluster still waits for a version that EKS reports late', async ({ sandbox }) => {
    const cluster = sandbox.addCluster({ version: '1.33', autoscaler: 'v1.33.10' });
    cluster.startUpgrade('1.34', { seconds: 0 });
    cluster.describeOverrides = { version: '1.33' };
    await sandbox.sendEvent({ ...readSampleEvent('managed-update-succeeded'), resources: [] }, { seconds: 30 });
    cluster.describeOverrides = {};
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['updated']);
  });
});
