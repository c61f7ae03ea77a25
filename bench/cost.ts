// Calculates the monthly cost of 1,000 clusters from the calls, durations and log bytes of each kind of work.
import { advanceClock } from '../sandbox/clock.ts';
import { applyManifest } from '../sandbox/git/gitops.ts';
import { startGitHost } from '../sandbox/git/host.ts';
import { createPoller, type DrainOptions } from '../sandbox/poller.ts';
import { type Sandbox, startSandbox } from '../sandbox/sandbox.ts';
import { HOUR_MS } from '../src/util/time.ts';
import { addSourceRepository, FLUX_INSTALL } from './gitops.ts';
import { addLatency, createArray, printResult } from './measure.ts';

const CLUSTER_COUNT = 1000;
const HOURS_PER_MONTH = 730;
// Each cluster gets one update a month. This share of them comes by a pull request, which is open for this long.
const PULL_REQUEST_SHARE = 0.5;
const PULL_REQUEST_HOURS = 24;
const WORKER_GIGABYTES = 0.5;
// Lambda's own START, END and REPORT lines, and CloudWatch's per-event overhead.
const PLATFORM_LOG_BYTES = 450;

// US dollars, at us-east-1's list prices, with no free tier.
const PRICES = {
  gigabyteSecond: 0.000_013_333_4,
  invocation: 0.2e-6,
  queueRequest: 0.5e-6,
  tableWrite: 0.625e-6,
  tableRead: 0.125e-6,
  event: 1e-6,
  secretRead: 5e-6,
  // Ingestion, and a month's storage.
  logByte: 0.53 / 2 ** 30,
};

/** Returns the cost of the jobs that are queued, or that `trigger` queues, until `options` end the drain. */
async function measureCost(
  { traffic, lambda, aws }: Sandbox,
  trigger: () => Promise<unknown>,
  options?: DrainOptions,
): Promise<number> {
  for (const records of [traffic.calls, lambda.logs, lambda.metrics]) records.length = 0;
  let [invocationCount, durationMs] = [0, 0];
  async function invokeWorker(event: object) {
    const start = performance.now();
    invocationCount++;
    return lambda.invoke('worker', event).finally(() => (durationMs += performance.now() - start));
  }
  await trigger();
  await createPoller(aws.queues, invokeWorker, false).drain(options);

  const countCalls = (action: string): number => traffic.listCalls({ action }).length;
  const writeUnits = traffic
    .listCalls({ action: 'PutItem' })
    .reduce((sum, { request }) => sum + Math.ceil(JSON.parse(request.body).Item.record.S.length / 900), 0);
  const logBytes = JSON.stringify([lambda.logs, lambda.metrics]).length + invocationCount * PLATFORM_LOG_BYTES;
  return (
    (durationMs / 1000) * WORKER_GIGABYTES * PRICES.gigabyteSecond +
    invocationCount * PRICES.invocation +
    // Lambda receives and deletes each message.
    (traffic.listCalls({ service: 'sqs' }).length + 2 * invocationCount) * PRICES.queueRequest +
    writeUnits * PRICES.tableWrite +
    // A scope's Query reads each cluster record again, at half the price.
    1.5 * countCalls('GetItem') * PRICES.tableRead +
    countCalls('PutEvents') * PRICES.event +
    countCalls('GetSecretValue') * PRICES.secretRead +
    logBytes * PRICES.logByte
  );
}

function assertLastStatus({ aws: { outcomes } }: Sandbox, expectedStatus: string): void {
  const status = outcomes.at(-1)?.status;
  if (status !== expectedStatus) throw new Error(`Expected the status ${expectedStatus}, found ${status}.`);
}

const startSweep = (sandbox: Sandbox) => () => sandbox.lambda.invoke('drift-check', {});

/** For one of 100 clusters in an account and region. */
async function measureSweepCost(): Promise<number> {
  await using sandbox = await startSandbox();
  const clusters = createArray(100, (index) =>
    sandbox.addCluster({ name: `c${index}`, version: '1.35', autoscaler: 'v1.35.2' }),
  );
  await sandbox.runSweep();
  assertLastStatus(sandbox, 'in-sync');
  advanceClock(HOUR_MS);
  // The sandbox simulates the hour in the first call to each cluster, which must not count as the worker's time.
  await Promise.all(clusters.map((cluster) => cluster.getDeployment()));
  addLatency(sandbox);
  return (await measureCost(sandbox, startSweep(sandbox))) / clusters.length;
}

/** Includes the wait for a control plane upgrade of 15 minutes, the verification and the bake. */
async function measureUpdateCost(): Promise<number> {
  await using sandbox = await startSandbox();
  const cluster = sandbox.addCluster({ version: '1.33', autoscaler: 'v1.33.10' });
  await sandbox.runSweep();
  addLatency(sandbox);
  const cost = await measureCost(sandbox, () =>
    sandbox.lambda.invoke('on-eks-event', cluster.startUpgrade('1.34', { seconds: 900 })),
  );
  assertLastStatus(sandbox, 'updated');
  return cost;
}

async function measurePullRequestCosts(): Promise<{ opening: number; hour: number; merge: number }> {
  await using sandbox = await startSandbox();
  using github = await startGitHost(sandbox, 'github');
  const cluster = sandbox.addCluster({ version: '1.33', autoscaler: FLUX_INSTALL });
  const repository = await addSourceRepository(sandbox, github, ['prod']);
  await sandbox.runSweep();
  addLatency(sandbox);
  const opening = await measureCost(sandbox, () =>
    sandbox.lambda.invoke('on-eks-event', cluster.startUpgrade('1.34', { seconds: 900 })),
  );
  assertLastStatus(sandbox, 'drifted');
  advanceClock(HOUR_MS);
  const hour = await measureCost(sandbox, startSweep(sandbox), { seconds: 3600 });
  await repository.mergePullRequest(1);
  await applyManifest(cluster, repository);
  const merge = await measureCost(sandbox, startSweep(sandbox));
  assertLastStatus(sandbox, 'updated');
  return { opening, hour, merge };
}

export async function benchmarkCost(): Promise<void> {
  const { opening, hour, merge } = await measurePullRequestCosts();
  const pullRequestCount = CLUSTER_COUNT * PULL_REQUEST_SHARE;
  const rows: [label: string, unitCost: number, count: number][] = [
    ['sweeps of a cluster that is in sync', await measureSweepCost(), CLUSTER_COUNT * HOURS_PER_MONTH],
    ['updates by patch, with their bakes', await measureUpdateCost(), CLUSTER_COUNT - pullRequestCount],
    ['updates by pull request, with their bakes', opening + merge, pullRequestCount],
    ['hours for which a pull request is open', hour, pullRequestCount * PULL_REQUEST_HOURS],
  ];
  for (const [label, unitCost, count] of rows)
    printResult(`${count.toLocaleString('en')} ${label}`, `$${(unitCost * count).toFixed(2)}`);
  printResult('total per month', `$${rows.reduce((sum, [, unitCost, count]) => sum + unitCost * count, 0).toFixed(2)}`);
}
