// Benchmarks sweeps through the handlers, with the stack's maximum of five workers and 30 ms of latency per call.
import { createPoller } from '../sandbox/poller.ts';
import { type Sandbox, startSandbox } from '../sandbox/sandbox.ts';
import { startFunction } from './function-process.ts';
import { ACCOUNTS, addLatency, buildFleet, createArray, formatMilliseconds, printResult, REGIONS } from './measure.ts';

const WORKER_COUNT = 5;

type Worker = ReturnType<typeof startFunction>;

export async function benchmarkFleet(): Promise<void> {
  for (const clusterCount of [100, 1000, 10_000]) {
    await using sandbox = await startSandbox({ realTime: true, config: { accounts: ACCOUNTS, regions: REGIONS } });
    for (const id of buildFleet(clusterCount)) sandbox.addCluster({ ...id, version: '1.35', autoscaler: 'v1.35.2' });
    addLatency(sandbox);
    using stack = new DisposableStack();
    const workers = createArray(WORKER_COUNT, () => stack.use(startFunction(sandbox, 'worker')));

    const firstSweepMs = await timeSweep(sandbox, workers);
    const inSyncCount = sandbox.aws.outcomes.filter(({ status }) => status === 'in-sync').length;
    if (inSyncCount !== clusterCount)
      throw new Error(`Expected ${clusterCount} in-sync outcomes, found ${inSyncCount}.`);
    const peakMebibytes = Math.max(...workers.map(({ usage }) => usage.peakMebibytes));
    printResult(
      `first sweep, ${clusterCount.toLocaleString('en')} clusters`,
      `${formatMilliseconds(firstSweepMs / clusterCount)} a cluster, workers ${peakMebibytes} MiB, at most ${getPeakEksCallRate(sandbox)} EKS calls a second`,
    );
    printResult('  cached lookups, for 5 workers and 5 accounts', formatCallCounts(sandbox, /sts|registry/));
    if (clusterCount !== 1000) continue;

    sandbox.traffic.calls.length = 0;
    printResult(
      'next sweep, 1,000 clusters',
      `${formatMilliseconds((await timeSweep(sandbox, workers)) / clusterCount)} a cluster`,
    );
    printResult('  calls', formatCallCounts(sandbox, /./));
  }
}

async function timeSweep(sandbox: Sandbox, workers: Worker[]): Promise<number> {
  const idleWorkers = [...workers];
  const poller = createPoller(
    sandbox.aws.queues,
    async (event) => {
      const worker = idleWorkers.pop();
      if (!worker) throw new Error(`None of the ${WORKER_COUNT} workers is idle.`);
      return worker.invoke(event).finally(() => idleWorkers.push(worker));
    },
    true,
  );
  const start = performance.now();
  await sandbox.lambda.invoke('drift-check', {});
  await poller.drain({ concurrency: WORKER_COUNT });
  if (poller.errors.length > 0) throw new Error(poller.errors[0]);
  return performance.now() - start;
}

/** Returns the maximum calls per second in one account and region, which is the scope of EKS rate limits. */
function getPeakEksCallRate({ traffic }: Sandbox): number {
  const callsBySecond = Map.groupBy(
    traffic.listCalls({ service: 'eks' }),
    ({ account, region, at }) => `${account} ${region} ${Math.floor(at / 1000)}`,
  );
  return Math.max(...[...callsBySecond.values()].map(({ length }) => length));
}

const formatCallCounts = ({ traffic }: Sandbox, services: RegExp) =>
  [
    ...Map.groupBy(
      traffic.calls.filter(({ service }) => services.test(service)),
      ({ action }) => action,
    ),
  ]
    .map(([action, { length }]) => `${length} ${action}`)
    .join(', ');
