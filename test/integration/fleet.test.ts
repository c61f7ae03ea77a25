import { describe, expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { advanceClock } from '../../sandbox/clock.ts';
import { startSandbox } from '../../sandbox/sandbox.ts';
import { NO_RESPONSE } from '../../sandbox/traffic.ts';
import { HOUR_MS } from '../../src/util/time.ts';
import {
  addClusters,
  countByStatus,
  listPatchedClusters,
  OUTDATED_CLUSTER,
  readFleetStatus,
  REGIONS,
} from '../support/fleet.ts';
import { getStatusLabels, listWriteCalls, test } from '../support/sandbox.ts';

const IN_SYNC_CLUSTER = { version: '1.35', autoscaler: 'v1.35.2' };

describe('a cluster or region', () => {
  test('that is throttled or unresponsive fails without affecting the others', async ({ sandbox }) => {
    await sandbox.configure({ regions: REGIONS });
    const [unresponsiveCluster] = addClusters(sandbox, 3, IN_SYNC_CLUSTER);
    sandbox.traffic.injectFault(
      { service: 'eks', region: 'us-east-1' },
      buildAwsError(429, 'TooManyRequestsException'),
    );
    sandbox.traffic.injectFault({ service: 'kubernetes', cluster: unresponsiveCluster.arn }, NO_RESPONSE);
    const outcomes = await sandbox.runSweep({ concurrency: 2 });
    expect(countByStatus(outcomes)).toEqual({ 'in-sync': 2, 'failed/throttled': 1, 'failed/unreachable': 1 });
    expect(outcomes.at(-1).cluster).toBe(unresponsiveCluster.arn);

    // A cluster that is recorded as unreachable gets one attempt per sweep.
    const countRequests = () =>
      sandbox.traffic.listCalls({ service: 'kubernetes', cluster: unresponsiveCluster.arn }).length;
    const previousCount = countRequests();
    await sandbox.runSweep();
    expect(countRequests() - previousCount).toBe(1);
  });

  test('that is being swept does not delay an upgrade', async ({ sandbox }) => {
    addClusters(sandbox, 60, IN_SYNC_CLUSTER);
    const cluster = sandbox.addCluster({ version: '1.33', autoscaler: 'v1.33.10' });
    const countOutcomes = () => sandbox.listLogEvents('outcome').length;
    // With `isSerial`, one job runs at a time, so the order of the jobs is independent of CPU speed.
    await sandbox.runSweep({ until: () => countOutcomes() > 0, isSerial: true });
    const isPatched = () => listWriteCalls(sandbox).length > 0;
    await sandbox.sendEvent(cluster.startUpgrade('1.34', { seconds: 0 }), { until: isPatched, isSerial: true });
    expect(listPatchedClusters(sandbox, 'v1.34.5')).toEqual([cluster.arn]);
    expect(countOutcomes()).toBeLessThan(10);
  });

  test.for([
    ['cn-north-1', 'aws-cn'],
    ['us-gov-west-1', 'aws-us-gov'],
  ])('in %s is accessed in its own partition', async ([region, partition]) => {
    await using sandbox = await startSandbox({ region, skipsBake: true });
    const cluster = sandbox.addCluster({ ...OUTDATED_CLUSTER, region });
    expect(await sandbox.sendEvent(cluster.startUpgrade('1.35', { seconds: 0 }))).toMatchObject([
      { cluster: `arn:${partition}:eks:${region}:111111111111:cluster/prod`, status: 'updated' },
    ]);
    expect(sandbox.traffic.listCalls({ action: 'AssumeRole' })[0].request.body).toContain(`arn%3A${partition}%3Aiam`);
  });

  test.for([
    [{ endpointPublicAccess: false }, /private only: .*`vpc` setting/],
    [{ endpointPublicAccess: true, publicAccessCidrs: ['203.0.113.0/24'] }, /admits only 203.0.113.0\/24/],
  ])(
    'behind an endpoint with %j is reported as unreachable, with the cause',
    async ([resourcesVpcConfig, expectedMessage], { sandbox }) => {
      sandbox.addCluster(IN_SYNC_CLUSTER).describeOverrides = { resourcesVpcConfig, endpoint: 'https://127.0.0.1:1' };
      expect(await sandbox.runSweep()).toMatchObject([
        { reason: 'unreachable', message: expect.stringMatching(expectedMessage) },
      ]);
    },
  );
});

describe('status', () => {
  test('lists the clusters by severity, with the version skew and its duration', async ({ sandbox }) => {
    await sandbox.configure({ mode: 'report' });
    sandbox.addCluster({ ...IN_SYNC_CLUSTER, name: 'a' });
    sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'b' });
    await sandbox.runSweep();
    advanceClock(2 * HOUR_MS);
    await sandbox.runSweep();
    const { stdout, code } = await sandbox.runCli(['status']);
    expect([code, stdout.split('\n').slice(0, 3)]).toEqual([
      2,
      [
        'CLUSTER  K8S   AUTOSCALER         STATUS          FOR',
        'b        1.34  v1.33.4 > v1.34.5  drifted (plan)  2h',
        'a        1.35  v1.35.2            in-sync         2h',
      ],
    ]);
    expect(getStatusLabels(await readFleetStatus(sandbox, 'a*', 'missing'))).toEqual([
      'failed/cluster-not-found',
      'in-sync',
    ]);
  });

  test('marks stale records, and omits deleted clusters and expired records', async ({ sandbox }) => {
    const [remainingCluster, deletedCluster] = addClusters(sandbox, 2, IN_SYNC_CLUSTER);
    await sandbox.runSweep();
    sandbox.aws.eks.clusters.delete(deletedCluster.arn);
    await sandbox.runSweep();
    expect(await readFleetStatus(sandbox)).toMatchObject([{ cluster: remainingCluster.arn, stale: false }]);

    advanceClock(3 * HOUR_MS);
    expect(await sandbox.runCli(['status'])).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/in-sync +3h STALE/),
    });
    advanceClock(15 * 24 * HOUR_MS);
    expect((await sandbox.runCli(['status'])).stderr).toMatch(/has not reconciled any cluster/);
  });

  test('keeps the records of an account that cannot be listed', async ({ sandbox }) => {
    sandbox.addCluster(IN_SYNC_CLUSTER);
    await sandbox.runSweep();
    sandbox.traffic.injectFault({ action: 'ListClusters' }, buildAwsError(403, 'AccessDeniedException'), 1);
    await sandbox.runSweep();
    expect(getStatusLabels(await readFleetStatus(sandbox))).toEqual(['failed/access-denied', 'in-sync']);
    await sandbox.runSweep();
    expect(getStatusLabels(await readFleetStatus(sandbox))).toEqual(['in-sync']);
  });

  test('shows a job that is waiting', async ({ sandbox }) => {
    await sandbox.sendEvent(sandbox.addCluster(IN_SYNC_CLUSTER).startUpgrade('1.36'), { seconds: 30 });
    expect(getStatusLabels(await readFleetStatus(sandbox))).toEqual(['waiting/cluster-updating']);
  });

  test('fails if the service is not deployed, or a record cannot be read', async ({ sandbox }) => {
    const Item = { pk: { S: 'a' }, sk: { S: 'b' }, record: { S: '{"version":2}' }, expiresAt: { N: '9999999999' } };
    await sandbox.aws.table.callAction('PutItem', { Item });
    expect(await sandbox.runCli(['status'])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/1 record could not be read/),
    });
    sandbox.traffic.injectFault({ action: 'Scan' }, buildAwsError(400, 'ResourceNotFoundException'));
    expect(await sandbox.runCli(['status'])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^error: The service is not deployed.*\n$/),
    });
  });
});
