import { describe, expect } from 'vitest';
import { buildAwsError, buildOkResponse, buildQueryError } from '../../sandbox/aws/responses.ts';
import { advanceClock } from '../../sandbox/clock.ts';
import { OUTDATED_CLUSTER, TOPIC_ARN } from '../support/fleet.ts';
import { isImagePatch } from '../support/rollouts.ts';
import { createSandboxFixture, getStatusLabels, sendDigests, test as base } from '../support/sandbox.ts';

const test = base.extend({ sandbox: createSandboxFixture({ skipsBake: true, config: { alertTopicArn: TOPIC_ARN } }) });
async function listAlertSubjects(sandbox) {
  await sendDigests(sandbox);
  return sandbox.aws.alerts.map(({ Subject }) => Subject.replace('Cluster Autoscaler on ', ''));
}
const runNextSweep = (sandbox) => (advanceClock(3_600_000), sandbox.runSweep());

test('a healthy cluster is published to the event bus once, and never to the topic', async ({ sandbox }) => {
  sandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.2' });
  expect([
    getStatusLabels(await sandbox.runSweep()),
    await runNextSweep(sandbox),
    await listAlertSubjects(sandbox),
  ]).toEqual([['in-sync'], [], []]);
});

test.for([
  ['an update', OUTDATED_CLUSTER, 'updated'],
  ['a fallback', { version: '1.36', autoscaler: 'v1.34.5' }, 'updated'],
  ['a rollback', { ...OUTDATED_CLUSTER, behaviours: { 'v1.34.5': 'panics' } }, 'rolled-back (crash-loop)'],
  ['a daily pull error', { ...OUTDATED_CLUSTER, behaviours: { 'v1.34.5': 'unpullable' } }, 'rolled-back (image-pull)'],
])('%s is published once', async ([, cluster, label], { sandbox }) => {
  sandbox.addCluster(cluster);
  await sandbox.runSweep();
  await runNextSweep(sandbox);
  advanceClock(86_400_000);
  await runNextSweep(sandbox);
  expect([sandbox.aws.outcomes.length, await listAlertSubjects(sandbox)]).toEqual([1, [`prod: ${label}`]]);
});

test('an upgrade that finds no image is published, although the last notification has the same image', async ({
  sandbox,
}) => {
  const cluster = sandbox.addCluster({ version: '1.35', autoscaler: 'v1.34.5' });
  await sandbox.runSweep();
  await sendDigests(sandbox);
  await sandbox.sendEvent(cluster.startUpgrade('1.36', { seconds: 0 }));
  expect(await listAlertSubjects(sandbox)).toEqual(['prod: updated', 'prod: drifted (no-image)']);
});

test('a failure and the recovery from it are both published', async ({ sandbox }) => {
  const cluster = sandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.2' });
  for (cluster.hasAccessEntry of [true, false, false, true, true]) await runNextSweep(sandbox);
  expect(await listAlertSubjects(sandbox)).toEqual(['prod: failed (access-denied)', 'prod: in-sync']);
});

test('an outage that leaves a patched image unverified does not wait for the digest', async ({ sandbox }) => {
  sandbox.addCluster(OUTDATED_CLUSTER);
  let isPatched = false;
  sandbox.traffic.intercept((call, proceed) => {
    if (isPatched && call.service === 'kubernetes') return { status: 401 };
    isPatched ||= isImagePatch(call);
    return proceed();
  });
  await sandbox.runSweep({ seconds: 400 });
  expect(sandbox.aws.alerts.map(({ Subject }) => Subject)).toEqual([expect.stringContaining('prod: failed')]);
});

test('two jobs for one cluster publish one outcome', async ({ sandbox }) => {
  const cluster = sandbox.addCluster(OUTDATED_CLUSTER);
  await sandbox.lambda.invoke('drift-check', {});
  expect(getStatusLabels(await sandbox.sendEvent(cluster.startUpgrade('1.35', { seconds: 30 })))).toEqual(['updated']);
});

test('an alert has the finding and its fix, and a subject within the SNS length limit', async ({ sandbox }) => {
  sandbox.addCluster({
    version: '1.34',
    name: 'n'.repeat(100),
    autoscaler: { image: 'v1.32.7', flags: ['--max-empty-bulk-delete=5'] },
  });
  await sandbox.runSweep();
  await sendDigests(sandbox);
  const [{ TopicArn, Subject, Message }] = sandbox.aws.alerts;
  expect([TopicArn, Subject.length < 100]).toEqual([TOPIC_ARN, true]);
  expect(Message).toMatch(
    /Image: \S+:v1.32.7\nDesired: \S+:v1.34.5\n\nerror removed-flag: .*\n# Use --max-scale-down-parallelism/,
  );
});

describe('a failed publish', () => {
  test.for([
    ['PutEvents', buildAwsError(500, 'InternalException')],
    ['PutEvents', buildOkResponse({ FailedEntryCount: 1, Entries: [{ ErrorCode: 'InternalFailure' }] })],
    ['Publish', buildQueryError(500, 'InternalError')],
    ['ListSubscriptionsByTopic', buildQueryError(500, 'InternalError')],
  ])('at %s is retried, without a duplicate on the other channel', async ([action, response], { sandbox }) => {
    sandbox.addCluster({ ...OUTDATED_CLUSTER, behaviours: { 'v1.34.5': 'panics' } });
    sandbox.traffic.injectFault({ action }, response, 7);
    expect([getStatusLabels(await sandbox.runSweep()), await listAlertSubjects(sandbox)]).toEqual([
      ['rolled-back/crash-loop'],
      ['prod: rolled-back (crash-loop)'],
    ]);
  });

  test('that is denied increments NeedsAttention, and is retried at the next sweep', async ({ sandbox }) => {
    sandbox.addCluster({ ...OUTDATED_CLUSTER, behaviours: { 'v1.34.5': 'panics' } });
    const removeFault = sandbox.traffic.injectFault({ service: 'sns' }, buildQueryError(403, 'AuthorizationError'));
    await sandbox.runSweep();
    expect([await listAlertSubjects(sandbox), sandbox.lambda.metrics.at(-1).NeedsAttention]).toEqual([[], 1]);
    removeFault();
    expect([await runNextSweep(sandbox), await listAlertSubjects(sandbox)]).toEqual([
      [],
      ['prod: rolled-back (crash-loop)'],
    ]);
  });
});

test('metrics count by status and reason, and name no cluster', async ({ sandbox }) => {
  sandbox.addCluster({ version: '1.36', autoscaler: 'v1.35.2' });
  sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'denied' }).hasAccessEntry = false;
  await sandbox.runSweep({ isSerial: true });
  const dataPoints = sandbox.lambda.metrics.map((line) => {
    const [{ Namespace, Dimensions, Metrics }] = line['_aws'].CloudWatchMetrics;
    return [
      Namespace,
      Metrics[0].Name,
      ...Dimensions.flat().map((name) => `${name}=${line[name]}`),
      line[Metrics[0].Name],
    ]
      .join(' ')
      .replaceAll('eks-autoscaler-sync', 'PRODUCT');
  });
  expect(dataPoints).toEqual([
    'PRODUCT ColdStart service=PRODUCT function_name=drift-check 1',
    'PRODUCT SweepsStarted service=PRODUCT 1',
    'PRODUCT ColdStart service=PRODUCT function_name=worker 1',
    'PRODUCT Outcomes service=PRODUCT status=drifted reason=no-image 1',
    'PRODUCT NeedsAttention service=PRODUCT 0',
    'PRODUCT Outcomes service=PRODUCT status=failed reason=access-denied 1',
    'PRODUCT NeedsAttention service=PRODUCT 1',
  ]);
});

test.for([
  ['owned by a controller', {}, { labels: { 'kustomize.toolkit.fluxcd.io/name': 'infra' } }],
  ['in report mode', { 'eks-autoscaler-sync:mode': 'report' }, {}],
])('a stalled loop is published for an outdated autoscaler that is %s', async ([, tags, metadata], { sandbox }) => {
  sandbox.addCluster({ version: '1.34', tags, autoscaler: { image: 'v1.33.4', metadata } });
  await sandbox.runSweep();
  sandbox.behaviours['v1.33.4'] = 'hangs';
  expect(getStatusLabels(await runNextSweep(sandbox))).toEqual(['unhealthy/not-looping']);
});

test('each rollback of another release is published', async ({ sandbox }) => {
  const cluster = sandbox.addCluster(OUTDATED_CLUSTER);
  for (const tag of ['v1.34.5', 'v1.34.6', 'v1.35.2']) sandbox.behaviours[tag] = 'cannot-start';
  await sandbox.runSweep();
  sandbox.registry.tags.push('v1.34.6');
  await runNextSweep(sandbox);
  await sandbox.sendEvent(cluster.startUpgrade('1.35', { seconds: 0 }));
  expect(sandbox.aws.outcomes.map(({ status, desiredImage }) => `${status} ${desiredImage.split(':')[1]}`)).toEqual([
    'rolled-back v1.34.5',
    'rolled-back v1.34.6',
    'rolled-back v1.35.2',
  ]);
  expect(sandbox.aws.alerts).toHaveLength(3);
});

test.for([
  ['custom-image', { image: 'v1.33.4-eksbuild.1' }],
  ['gitops-managed', { image: 'v1.33.4', metadata: { labels: { 'argocd.argoproj.io/instance': 'addons' } } }],
])(
  'an upgrade that leaves an autoscaler on the wrong minor as %s is published',
  async ([reason, autoscaler], { sandbox }) => {
    const cluster = sandbox.addCluster({ version: '1.33', autoscaler });
    await sandbox.runBackfill({ all: true });
    await sendDigests(sandbox);
    expect(await sandbox.sendEvent(cluster.startUpgrade('1.34', { seconds: 0 }))).toMatchObject([
      { reason, kubernetesVersion: '1.34' },
    ]);
    expect(await listAlertSubjects(sandbox)).toHaveLength(2);
  },
);
