// Benchmarks the time from the end of an upgrade to the patch, and to the open pull request.
import { startGitHost } from '../sandbox/git/host.ts';
import { startSandbox } from '../sandbox/sandbox.ts';
import { addSourceRepository, FLUX_INSTALL } from './gitops.ts';
import { addLatency, createArray, printResult } from './measure.ts';

export async function benchmarkLatency(): Promise<void> {
  for (const result of ['patch', 'pull request'] as const)
    for (const sweepClusterCount of [0, 1000]) await measureLatency(result, sweepClusterCount);
}

/** The upgrades end at every offset within the 10 s poll interval. The clock skips only idle time. */
async function measureLatency(result: 'patch' | 'pull request', sweepClusterCount: number) {
  await using sandbox = await startSandbox({ skipsBake: true });
  using github = await startGitHost(sandbox, 'github');
  const autoscaler = result === 'patch' ? FLUX_INSTALL.image : FLUX_INSTALL;
  const upgradedClusters = createArray(10, (index) =>
    sandbox.addCluster({ name: `prod-${index}`, version: '1.33', autoscaler }),
  );
  if (result === 'pull request')
    await addSourceRepository(
      sandbox,
      github,
      upgradedClusters.map(({ name }) => name),
    );
  createArray(sweepClusterCount, (index) =>
    sandbox.addCluster({ name: `c${index}`, version: '1.35', autoscaler: 'v1.35.2' }),
  );
  // Completes the image's slow start, so that no cluster waits for a canary slot.
  const canaries = createArray(16, (index) =>
    sandbox.addCluster({ name: `canary-${index}`, version: '1.34', autoscaler: 'v1.33.10' }),
  );
  await sandbox.runBackfill({ clusters: canaries.map(({ name }) => name) });

  addLatency(sandbox);
  const findWrite = ({ arn, name }: { arn: string; name: string }) =>
    sandbox.traffic.calls.find(({ action, cluster, request }) =>
      result === 'patch'
        ? action === 'PATCH deployments' && cluster === arn && !request.url.searchParams.has('dryRun')
        : action === 'POST /pulls' && request.body.includes(name),
    );
  if (sweepClusterCount > 0) await sandbox.lambda.invoke('drift-check', {});
  for (const [index, cluster] of upgradedClusters.entries())
    await sandbox.lambda.invoke('on-eks-event', cluster.startUpgrade('1.34', { seconds: 5 + index }));
  await sandbox.drainQueues({ concurrency: 5, until: () => upgradedClusters.every(findWrite) });
  if (sweepClusterCount > 0 && sandbox.listLogEvents('outcome').length >= sweepClusterCount)
    throw new Error(`The sweep of ${sweepClusterCount} clusters ended before the last ${result}.`);

  const latenciesMs = upgradedClusters.map(
    (cluster) => (findWrite(cluster)?.at ?? Number.NaN) - (cluster.updates[0]?.endsAt ?? 0),
  );
  printResult(
    `end of an upgrade to the ${result}${sweepClusterCount > 0 ? ', during a sweep' : ''}`,
    `${(Math.max(...latenciesMs) / 1000).toFixed(1)} s, the worst of 10`,
  );
}
