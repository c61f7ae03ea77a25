// Benchmarks the cold start and the first invocation of each Lambda function.
import { SERVICE_SCOPE } from '../sandbox/aws/principals.ts';
import { buildUnrelatedDeployment } from '../sandbox/cluster/install.ts';
import { getBundleUrl, type FunctionName } from '../sandbox/lambda.ts';
import { createPoller } from '../sandbox/poller.ts';
import { startSandbox } from '../sandbox/sandbox.ts';
import { startFunction } from './function-process.ts';
import {
  createArray,
  formatCount,
  formatMilliseconds,
  formatRatio,
  measureMedians,
  printResult,
  PROBE_ARGUMENTS,
  REGIONS,
} from './measure.ts';

const FUNCTIONS: FunctionName[] = ['on-eks-event', 'drift-check', 'backfill', 'worker'];

export async function benchmarkHandlers(): Promise<void> {
  await measureColdStarts();
  for (const deploymentCount of [5, 5000]) await measureWorkerMemory(deploymentCount);
  for (const accountCount of [4, 40, 400]) await measureTriggers(accountCount);
}

/** Runs without a compile cache, as on Lambda. */
async function measureColdStarts() {
  const buildProgram = (source: string) => ({
    command: [process.execPath, ...PROBE_ARGUMENTS, '--input-type=module', '--eval', source],
    env: {},
    expectedOutput: /function/,
  });
  const getMedians = await measureMedians<string>(31, {
    ...Object.fromEntries(
      FUNCTIONS.map((name) => [
        name,
        buildProgram(`console.log(typeof (await import('${getBundleUrl(name)}')).handler)`),
      ]),
    ),
    empty: buildProgram(`console.log('function')`),
  });
  const baselineMs = getMedians('empty').milliseconds;
  printResult('an empty Node process', formatMilliseconds(baselineMs));
  for (const name of FUNCTIONS) {
    const { milliseconds } = getMedians(name);
    printResult(
      `cold start, ${name}`,
      `${formatMilliseconds(milliseconds)}, ${formatRatio(milliseconds, baselineMs)} that`,
    );
  }
}

async function measureWorkerMemory(deploymentCount: number) {
  await using sandbox = await startSandbox({ realTime: true });
  const cluster = sandbox.addCluster({ version: '1.34', autoscaler: 'v1.33.4' });
  await cluster.apply(createArray(deploymentCount - 1, (index) => buildUnrelatedDeployment(`app-${index}`)));
  using worker = startFunction(sandbox, 'worker');
  await sandbox.lambda.invoke('drift-check', {});
  await createPoller(sandbox.aws.queues, worker.invoke, true).drain();
  const status = sandbox.aws.outcomes[0]?.status;
  if (status !== 'updated') throw new Error(`Expected the status updated, found ${status}.`);
  printResult(
    `worker, one update, among ${deploymentCount.toLocaleString('en')} Deployments`,
    `${formatMilliseconds(worker.usage.milliseconds)}, ${worker.usage.peakMebibytes} MiB`,
  );
}

/** Each account has two regions, and each region one cluster. */
async function measureTriggers(accountCount: number) {
  const accounts = createArray(accountCount, (index) => String(Number(SERVICE_SCOPE.account) + index));
  await using sandbox = await startSandbox({ realTime: true, config: { accounts, regions: REGIONS } });
  const clusters = accounts.flatMap((account) =>
    REGIONS.map((region) => sandbox.addCluster({ account, region, version: '1.35', autoscaler: 'v1.35.2' })),
  );
  const invocations: [FunctionName, object | undefined, resultKey: string, expectedCount: number][] = [
    ['on-eks-event', clusters[0]?.startUpgrade('1.36', { seconds: 0 }), 'queued', 1],
    ['drift-check', {}, 'queued', clusters.length],
    ['backfill', { all: true, dryRun: true }, 'outcomes', clusters.length],
  ];
  for (const [name, event = {}, resultKey, expectedCount] of invocations) {
    using lambda = startFunction(sandbox, name);
    const { length } = (await lambda.invoke(event))[resultKey];
    if (length !== expectedCount)
      throw new Error(`Expected ${expectedCount} in ${resultKey} of ${name}, found ${length}.`);
    const { milliseconds, peakMebibytes } = lambda.usage;
    printResult(
      `${name}, ${formatCount(clusters.length)} clusters in ${accountCount} accounts`,
      `${formatMilliseconds(milliseconds)}, ${peakMebibytes} MiB`,
    );
  }
}
