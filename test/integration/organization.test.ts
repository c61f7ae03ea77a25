import { expect } from 'vitest';
import { SERVICE_SCOPE } from '../../sandbox/aws/principals.ts';
import { buildAwsError, buildQueryError } from '../../sandbox/aws/responses.ts';
import { advanceClock } from '../../sandbox/clock.ts';
import { startSandbox } from '../../sandbox/sandbox.ts';
import { HOUR_MS } from '../../src/util/time.ts';
import { addGitOpsCluster, listStates, startBackfill, test } from '../support/gitops.ts';
import { getStatusLabels } from '../support/sandbox.ts';

const UNIT = 'ou-ab12-cdef3456';
const IN_SYNC = { version: '1.35', autoscaler: 'v1.35.2' };
const formatAccount = (index) => String(300_000_000_000 + index);
const listAccounts = (outcomes) => outcomes.map(({ cluster }) => cluster.split(':')[4]).toSorted();

test('a sweep covers the active accounts below a unit, and a new one without a deployment', async ({ sandbox }) => {
  await sandbox.configure({ organization: { units: [UNIT] } });
  const { accounts } = sandbox.aws.organization;
  const clusters = [
    { units: [UNIT] },
    { units: [UNIT, 'ou-ab12-nested00'] },
    { units: [UNIT], state: 'SUSPENDED' },
    {},
  ].map((fields, index) => {
    accounts.push({ id: formatAccount(index), ...fields });
    return sandbox.addCluster({ ...IN_SYNC, account: formatAccount(index) });
  });
  sandbox.traffic.injectFault({ service: 'organizations' }, buildAwsError(400, 'TooManyRequestsException'), 1);
  expect(listAccounts(await sandbox.runSweep())).toEqual([0, 1].map(formatAccount));
  expect(await sandbox.lambda.invoke('on-eks-event', clusters[3].startCreation())).toEqual({
    ignored: expect.stringContaining('outside'),
  });

  accounts[3].units = [UNIT];
  advanceClock(HOUR_MS);
  expect(listAccounts(await sandbox.runSweep())).toEqual([formatAccount(3)]);
  expect(listAccounts((await sandbox.runCli(['plan', '--json'])).json())).toEqual([0, 1, 3].map(formatAccount));
});

test('a drift check queues more than 450 accounts, and an event needs no listing', async ({ sandbox }) => {
  await sandbox.configure('organization:\n');
  sandbox.aws.organization.accounts.push(...Array.from({ length: 500 }, (_, index) => ({ id: formatAccount(index) })));
  const cluster = sandbox.addCluster({ ...IN_SYNC, account: formatAccount(499) });
  expect(await sandbox.lambda.invoke('on-eks-event', cluster.startCreation())).toEqual({ queued: [cluster.arn] });
  expect(sandbox.traffic.listCalls({ service: 'organizations' })).toEqual([]);
  expect((await sandbox.lambda.invoke('drift-check', {})).queued).toHaveLength(500);
});

test.for([
  ['has the role', formatAccount(0)],
  ['denies the role', formatAccount(1)],
])(
  'a central ECR mirror whose account %s is read as the expected account',
  async ([, expectedAccount], { sandbox }) => {
    const [mirrorAccount, clusterAccount] = [0, 1].map(formatAccount);
    await sandbox.configure({ organization: {}, discoveryRegistryURL: '' });
    sandbox.aws.organization.accounts.push({ id: clusterAccount });
    sandbox.addCluster({
      ...IN_SYNC,
      account: clusterAccount,
      autoscaler: `${mirrorAccount}.dkr.ecr.eu-west-1.amazonaws.com/autoscaler:v1.35.2`,
    });
    sandbox.traffic.intercept(({ action, request }, proceed) =>
      action === 'AssumeRole' && expectedAccount !== mirrorAccount && request.body.includes(mirrorAccount)
        ? buildQueryError(403, 'AccessDenied')
        : proceed(),
    );
    await sandbox.runSweep();
    expect(new Set(sandbox.traffic.listCalls({ service: 'ecr' }).map(({ account }) => account))).toEqual(
      new Set([expectedAccount]),
    );
  },
);

test('a worker lists the accounts before it opens a pull request for a `source`', async ({ sandbox, github }) => {
  sandbox.aws.organization.accounts.push({ id: SERVICE_SCOPE.account });
  const { repository } = await addGitOpsCluster(sandbox, github, { config: { organization: {} } });
  await startBackfill(sandbox);
  expect(await listStates(repository)).toEqual(['open']);
  expect(sandbox.traffic.listCalls({ caller: 'worker', action: 'ListAccounts' })).not.toEqual([]);
});

test('a drift check fails, and names the cause, if the accounts cannot be listed', async ({ sandbox }) => {
  await sandbox.configure({ organization: {} });
  sandbox.traffic.injectFault({ service: 'organizations' }, buildAwsError(400, 'AccessDeniedException'));
  await expect(sandbox.runSweep()).rejects.toThrow('management account or a delegated administrator');
});

test('a region that is not enabled, or is turned off, is skipped, and any other denial is not', async ({ sandbox }) => {
  await sandbox.configure({
    regions: ['eu-west-1', 'ap-east-1', 'us-east-2'],
    overrides: [{ match: { region: 'us-*' }, mode: 'off' }],
  });
  sandbox.traffic.injectFault({ action: 'ListClusters' }, buildAwsError(403, 'UnrecognizedClientException'));
  const expectedOutcomes = [{ cluster: 'arn:aws:eks:eu-west-1:111111111111:cluster/*', reason: 'access-denied' }];
  expect(await sandbox.runSweep()).toMatchObject(expectedOutcomes);
  expect(sandbox.traffic.listCalls({ region: 'us-east-2' })).toEqual([]);
  expect((await sandbox.runCli(['plan', '--json'])).json()).toMatchObject(expectedOutcomes);
});

test("a role is assumed through another region if the member has not enabled the hub's", async () => {
  await using sandbox = await startSandbox({
    region: 'ap-east-1',
    config: { accounts: ['222222222222'], regions: ['eu-west-1'] },
  });
  sandbox.addCluster({ ...IN_SYNC, account: '222222222222' });
  sandbox.traffic.injectFault({ service: 'sts', region: 'ap-east-1' }, buildQueryError(403, 'RegionDisabledException'));
  expect(getStatusLabels(await sandbox.runSweep())).toEqual(['in-sync']);
});
