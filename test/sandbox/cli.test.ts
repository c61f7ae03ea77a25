import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { parseManifests, SHIPPED_ENROLMENT } from '../../sandbox/cluster/handle.ts';
import { OUTDATED_CLUSTER } from '../support/fleet.ts';
import { getStatusLabels, listPatchedImages, listWriteCalls, test, UPSTREAM } from '../support/sandbox.ts';

const IN_SYNC_CLUSTER = { version: '1.35', autoscaler: 'v1.35.2' };

describe('plan', () => {
  test("lists the clusters by severity, with the caller's credentials and no write", async ({ realTimeSandbox }) => {
    const inSyncCluster = realTimeSandbox.addCluster({ ...IN_SYNC_CLUSTER, name: 'a' });
    const outdatedCluster = realTimeSandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'b' });
    const { code, json } = await realTimeSandbox.runCli(['plan', '--json']);
    expect([code, json()]).toMatchObject([
      2,
      [
        {
          cluster: outdatedCluster.arn,
          status: 'drifted',
          reason: 'plan',
          image: `${UPSTREAM}:v1.33.4`,
          desiredImage: `${UPSTREAM}:v1.34.5`,
        },
        { cluster: inSyncCluster.arn, status: 'in-sync', image: `${UPSTREAM}:v1.35.2` },
      ],
    ]);
    expect([
      ...listWriteCalls(realTimeSandbox),
      ...realTimeSandbox.traffic.listCalls({ action: 'AssumeRole' }),
    ]).toEqual([]);
  });

  test('exits with 0 if every cluster is in sync, and with 1 if one cannot be read', async ({ realTimeSandbox }) => {
    realTimeSandbox.addCluster(IN_SYNC_CLUSTER);
    expect(await realTimeSandbox.runCli(['plan', 'prod'])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^prod +1\.35 +v1\.35\.2 +in-sync$/m),
      stderr: '',
    });
    const { code, json } = await realTimeSandbox.runCli(['plan', 'prod', 'missing', '--json']);
    expect([code, getStatusLabels(json())]).toEqual([1, ['failed/cluster-not-found', 'in-sync']]);
  });

  test('assumes the role where --config names accounts', async ({ realTimeSandbox }) => {
    realTimeSandbox.addCluster({ ...IN_SYNC_CLUSTER, account: '222222222222' });
    writeFileSync(
      join(realTimeSandbox.directory, 'other.yaml'),
      `accounts: [222222222222]\ndiscoveryRegistryURL: ${realTimeSandbox.registry.url}`,
    );
    expect(
      getStatusLabels((await realTimeSandbox.runCli(['plan', '--config', 'other.yaml', '--json'])).json()),
    ).toEqual(['in-sync']);
    expect(realTimeSandbox.traffic.listCalls({ action: 'DescribeCluster' })).toMatchObject([
      { caller: 'role', account: '222222222222' },
    ]);
  });

  test("rejects the ARN of another account, although the caller's account has a cluster of that name", async ({
    realTimeSandbox,
  }) => {
    realTimeSandbox.addCluster(OUTDATED_CLUSTER);
    const { code, stderr } = await realTimeSandbox.runCli(['sync', 'arn:aws:eks:eu-west-1:222222222222:cluster/prod']);
    expect([code, listWriteCalls(realTimeSandbox)]).toEqual([1, []]);
    expect(stderr).toMatch(/in the account 222222222222, but the credentials are for 111111111111/);
  });
});

describe('sync', () => {
  test('patches the image and waits for its verification', async ({ realTimeSandbox }) => {
    const cluster = realTimeSandbox.addCluster(OUTDATED_CLUSTER);
    const { code, json } = await realTimeSandbox.runCli(['sync', 'prod', '--json']);
    expect([code, json()]).toMatchObject([
      0,
      [{ cluster: cluster.arn, status: 'updated', image: `${UPSTREAM}:v1.34.5`, previousImage: `${UPSTREAM}:v1.33.4` }],
    ]);
    expect(await cluster.getImage()).toBe(`${UPSTREAM}:v1.34.5`);
    const { annotations } = (await cluster.getDeployment()).metadata;
    expect(JSON.parse(annotations['eks-autoscaler-sync/state']).phase).toBe('verified');
  });

  test('rolls back an image that cannot start', async ({ realTimeSandbox }) => {
    realTimeSandbox.addCluster({ ...OUTDATED_CLUSTER, behaviours: { 'v1.34.5': 'cannot-start' } });
    const { code, json } = await realTimeSandbox.runCli(['sync', 'prod', '--json']);
    expect([code, getStatusLabels(json())]).toEqual([2, ['rolled-back/crash-loop']]);
    expect(listPatchedImages(realTimeSandbox)).toEqual([`${UPSTREAM}:v1.34.5`, `${UPSTREAM}:v1.33.4`]);
  });

  test.for([
    [[], /name the clusters, or pass --all/],
    [['prod', '--all'], /name the clusters, or pass --all/],
    [['--all', '--force'], /--force is only for named clusters/],
  ])('rejects %j', async ([args, expectedError], { realTimeSandbox }) => {
    realTimeSandbox.addCluster(OUTDATED_CLUSTER);
    expect(await realTimeSandbox.runCli(['sync', ...args])).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(expectedError),
    });
    expect(realTimeSandbox.traffic.calls).toEqual([]);
  });
});

describe('plan --kubernetes-version', () => {
  test('reports the blockers of the next minor before the upgrade', async ({ realTimeSandbox }) => {
    realTimeSandbox.addCluster({
      version: '1.34',
      autoscaler: { image: 'v1.34.5', omittedResources: ['deviceclasses'] },
    });
    realTimeSandbox.addCluster({ name: 'ready', version: '1.34', autoscaler: 'v1.34.5' });
    expect((await realTimeSandbox.runCli(['plan'])).code).toBe(0);
    const outcomes = (await realTimeSandbox.runCli(['plan', '--kubernetes-version', '1.35', '--json'])).json();
    expect([getStatusLabels(outcomes), outcomes[1].desiredImage, listWriteCalls(realTimeSandbox)]).toEqual([
      ['blocked/missing-rbac', 'drifted/plan'],
      `${UPSTREAM}:v1.35.2`,
      [],
    ]);
    expect((await realTimeSandbox.runCli(['plan', 'ready', '--kubernetes-version', '1.35'])).stdout).toMatch(
      /\nReady for Kubernetes 1.35: no blocker was found on 1 cluster\./,
    );
  });

  test('is not ready for a minor that has no image yet, though an older fallback would be written', async ({
    realTimeSandbox,
  }) => {
    realTimeSandbox.addCluster({ version: '1.34', autoscaler: 'v1.34.5' });
    expect((await realTimeSandbox.runCli(['plan', '--kubernetes-version', '1.36'])).stdout).toMatch(
      /\nNot ready for Kubernetes 1.36 on 1 of 1 cluster: prod \(no v1.36 image\)\.\n$/,
    );
  });
});

describe('backfill', () => {
  test('returns the outcomes of a dry run, and queues a real one', async ({ sandbox }) => {
    const cluster = sandbox.addCluster(OUTDATED_CLUSTER);
    const dryRunResult = await sandbox.runCli(['backfill', '--all', '--dry-run', '--json']);
    expect([dryRunResult.code, dryRunResult.json()]).toMatchObject([
      2,
      { queued: [], outcomes: [{ cluster: cluster.arn, reason: 'plan', desiredImage: `${UPSTREAM}:v1.34.5` }] },
    ]);
    expect(listWriteCalls(sandbox)).toEqual([]);
    expect(await sandbox.runCli(['backfill', 'p*'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(cluster.arn),
    });
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['updated']);
  });

  test("prints the function's validation error, and reports a function that is not deployed", async ({ sandbox }) => {
    expect(await sandbox.runCli(['backfill', 'a b'])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/"a b" is not a cluster's name/),
    });
    sandbox.traffic.injectFault({ service: 'lambda' }, buildAwsError(404, 'ResourceNotFoundException'));
    expect((await sandbox.runCli(['backfill', '--all'])).stderr).toMatch(
      /The service is not deployed in this account in eu-west-1/,
    );
  });
});

describe('onboard', () => {
  const RBAC_KINDS = new Set(['ClusterRole', 'ClusterRoleBinding', 'Role', 'RoleBinding']);

  test('prints the access entry, or the mapping for a cluster that has none', async ({ realTimeSandbox }) => {
    const cluster = realTimeSandbox.addCluster({ ...OUTDATED_CLUSTER, enrolment: [] });
    expect((await realTimeSandbox.runCli(['onboard', 'prod'])).stderr).toMatch(
      /aws eks create-access-entry .*prod[^]*111111111111:role\/eks-autoscaler-sync/,
    );
    cluster.describeOverrides = { accessConfig: { authenticationMode: 'CONFIG_MAP' } };
    expect((await realTimeSandbox.runCli(['onboard', 'prod'])).stdout).toMatch(/aws-auth`:\n# - rolearn: arn:/);
    expect(listWriteCalls(realTimeSandbox)).toEqual([]);
  });

  test('prints the shipped manifests where there is no autoscaler yet', async ({ realTimeSandbox }) => {
    realTimeSandbox.addCluster({ version: '1.35' });
    expect(parseManifests((await realTimeSandbox.runCli(['onboard', 'prod'])).stdout)).toEqual(SHIPPED_ENROLMENT);
  });

  test('omits the admission policy before 1.30, and write permissions with --read-only', async ({
    realTimeSandbox,
  }) => {
    realTimeSandbox.addCluster({ version: '1.29', autoscaler: 'v1.29.5' });
    const { stdout, stderr } = await realTimeSandbox.runCli(['onboard', 'prod']);
    const { stdout: readOnlyYaml } = await realTimeSandbox.runCli(['onboard', 'prod', '--read-only']);
    const getKinds = (yaml) => new Set(parseManifests(yaml).map(({ kind }) => kind));
    const getVerbs = (yaml) =>
      new Set(parseManifests(yaml).flatMap(({ rules = [] }) => rules.flatMap(({ verbs }) => verbs)));
    expect([getKinds(stdout), getVerbs(stdout)]).toEqual([
      RBAC_KINDS,
      new Set(['create', 'get', 'list', 'patch', 'watch']),
    ]);
    expect(stderr).toMatch(/cluster\s+admin/);
    expect([getKinds(readOnlyYaml), getVerbs(readOnlyYaml)]).toEqual([RBAC_KINDS, new Set(['create', 'get', 'list'])]);
    expect(readOnlyYaml).not.toMatch(/patch|ServiceAccount/);
  });
});
