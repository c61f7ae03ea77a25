// Runs each built handler end to end. test/integration/ covers the variants.
import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { HOUR_MS } from '../../src/util/time.ts';
import { addClusters, countByStatus, OUTDATED_CLUSTER, TOPIC_ARN } from '../support/fleet.ts';
import { getStatusLabels, listPatchedImages, readSampleEvent, test, UPSTREAM } from '../support/sandbox.ts';

const [OLD_IMAGE, NEW_IMAGE] = [`${UPSTREAM}:v1.33.4`, `${UPSTREAM}:v1.34.5`];

test('an upgrade event updates the image and publishes the outcome', async ({ sandbox }) => {
  const cluster = sandbox.addCluster({ version: '1.33', autoscaler: OLD_IMAGE });
  expect(await sandbox.sendEvent(cluster.startUpgrade('1.34', { seconds: 20 }))).toMatchObject([
    { cluster: cluster.arn, status: 'updated', image: NEW_IMAGE, previousImage: OLD_IMAGE },
  ]);
  expect([listPatchedImages(sandbox), await cluster.getImage()]).toEqual([[NEW_IMAGE], NEW_IMAGE]);
});

test('a backfill rolls back an image that crashes, publishes an alert and quarantines the image', async ({
  sandbox,
}) => {
  await sandbox.configure({ alertTopicArn: TOPIC_ARN });
  sandbox.addCluster({ ...OUTDATED_CLUSTER, behaviours: { 'v1.34.5': 'panics' } });
  expect(getStatusLabels(await sandbox.runBackfill({ clusters: ['prod'] }))).toEqual(['rolled-back/crash-loop']);
  expect(sandbox.aws.alerts).toMatchObject([{ Subject: 'Cluster Autoscaler on prod: rolled-back (crash-loop)' }]);

  await sandbox.runSweep();
  expect(sandbox.listLogEvents('outcome').at(-1).reason).toBe('quarantined');
  expect(listPatchedImages(sandbox)).toEqual([NEW_IMAGE, OLD_IMAGE]);
});

test('a cluster that is in sync costs one call to EKS and two to Kubernetes', async ({ sandbox }) => {
  addClusters(sandbox, 3, { version: '1.35', autoscaler: 'v1.35.2' });
  await sandbox.runSweep();
  sandbox.traffic.calls.length = 0;
  advanceClock(HOUR_MS);
  await sandbox.runSweep();
  const calls = sandbox.traffic.calls.filter(({ service }) => !['sqs', 'dynamodb'].includes(service));
  expect(countByStatus(calls.map(({ action }) => ({ status: action })))).toEqual({
    AssumeRole: 1,
    ListClusters: 1,
    'GET tags': 1,
    'HEAD manifests': 1,
    DescribeCluster: 3,
    'GET deployments': 3,
    'GET configmaps': 3,
  });
});

test.for([
  ['a failed call', readSampleEvent('update-cluster-version-denied')],
  ['another account', { ...readSampleEvent('create-cluster'), account: '999999999999' }],
  ['another region', { ...readSampleEvent('create-cluster'), region: 'us-east-1' }],
  [
    'an update that only started',
    { ...readSampleEvent('cluster-update-succeeded'), 'detail-type': 'EKS Cluster Update Started' },
  ],
])('on-eks-event ignores an event about %s', async ([, event], { sandbox }) => {
  expect(await sandbox.lambda.invoke('on-eks-event', event)).toEqual({ ignored: expect.any(String) });
  expect(sandbox.traffic.calls).toEqual([]);
});

describe('invalid input', () => {
  const upgrade = readSampleEvent('update-cluster-version');

  test.for([
    ['on-eks-event', null, /Malformed event: expected object/],
    ['on-eks-event', { ...upgrade, account: 12 }, /account: expected string/],
    ['on-eks-event', { ...upgrade, source: 'aws.ecs' }, /source: /],
    [
      'on-eks-event',
      { ...upgrade, detail: { ...upgrade.detail, requestParameters: { name: '../x' } } },
      /detail.requestParameters.name: /,
    ],
    ['backfill', {}, /either `clusters` or `"all": true`/],
    ['backfill', { all: true, dryrun: true }, /dryrun: unknown key/],
    ['backfill', { all: true, dryRun: 'false' }, /dryRun: expected boolean/],
    ['backfill', { clusters: 'prod' }, /clusters: expected array/],
    ['backfill', { clusters: [] }, /clusters: /],
    ['backfill', { all: true, force: true }, /force: only for named clusters/],
    ['backfill', { clusters: ['arn:aws:eks:eu-west-1:999999999999:cluster/prod'] }, /outside the configured/],
    ['worker', { Records: [{}] }, /Records\[0\].messageId/],
  ])('to %s names the field: %j', async ([name, payload, expectedError], { sandbox }) => {
    await expect(sandbox.lambda.invoke(name, payload)).rejects.toThrow(expectedError);
    expect(sandbox.traffic.calls).toEqual([]);
  });

  test('in the configuration stops every function', async ({ sandbox }) => {
    await sandbox.configure('regions: [eu-west-1]\nmdoe: report\n');
    await expect(sandbox.runSweep()).rejects.toThrow(/eks-autoscaler-sync.yaml:2: mdoe: unknown key/);
  });

  test.for(['not json', '{"account":"999999999999","region":"eu-west-1","name":"prod","trigger":"manual"}'])(
    'in the queue is reported and acknowledged: %s',
    async (MessageBody, { sandbox }) => {
      await sandbox.aws.queues.callAction('SendMessage', 'urgent', {
        MessageBody,
        MessageGroupId: 'g',
        MessageDeduplicationId: 'd',
      });
      await sandbox.drainQueues();
      expect(sandbox.listLogEvents('message_rejected')).toMatchObject([{ level: 'ERROR' }]);
      expect(sandbox.traffic.calls).toEqual([]);
    },
  );
});
