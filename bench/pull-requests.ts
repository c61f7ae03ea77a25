// Benchmarks the worker and the CLI on clusters that Flux owns, with a small and a large repository.
import { formatAutoscalerManifest, formatManifestPath } from '../sandbox/git/gitops.ts';
import { startGitHost } from '../sandbox/git/host.ts';
import { createPoller } from '../sandbox/poller.ts';
import { startSandbox } from '../sandbox/sandbox.ts';
import { CONFIG_FILE } from '../src/config/load.ts';
import { startFunction } from './function-process.ts';
import { addSourceRepository, FLUX_INSTALL } from './gitops.ts';
import { buildCliProgram, createArray, formatCount, formatMilliseconds, printMedians, printResult } from './measure.ts';

export async function benchmarkPullRequests(): Promise<void> {
  await measurePullRequest(100, 1);
  await measurePullRequest(20_000, 1);
  await measurePullRequest(100, 1000);
  for (const clusterCount of [20, 200]) await measureFleetPlan(clusterCount);
}

async function measureFleetPlan(clusterCount: number): Promise<void> {
  await using sandbox = await startSandbox({ realTime: true });
  using github = await startGitHost(sandbox, 'github');
  const clusterNames = createArray(clusterCount, (index) => `prod-${index}`);
  for (const name of clusterNames) sandbox.addCluster({ name, version: '1.34', autoscaler: FLUX_INSTALL });
  await addSourceRepository(sandbox, github, clusterNames);
  const expectedOutput = new RegExp(`(?:"source-change"[^]*?){${clusterCount}}`);
  const program = buildCliProgram(sandbox, ['plan', '--json', '--config', CONFIG_FILE], expectedOutput, {
    GITHUB_TOKEN: github.token,
  });
  await printMedians(`plan with diffs, ${clusterCount} clusters in one repository`, program, 1);
}

async function measurePullRequest(fileCount: number, clusterCount: number): Promise<void> {
  await using sandbox = await startSandbox({ realTime: true });
  using github = await startGitHost(sandbox, 'github');
  sandbox.addCluster({ version: '1.34', autoscaler: FLUX_INSTALL });
  const clusterNames = createArray(clusterCount, (index) => (index === 0 ? 'prod' : `c${index}`));
  const repository = await addSourceRepository(sandbox, github, clusterNames, fileCount);
  const size = `${formatCount(fileCount)} files, ${formatCount(clusterCount)} autoscalers`;
  const manifest = formatAutoscalerManifest(FLUX_INSTALL);
  const args = ['plan', 'prod', '--config', CONFIG_FILE];
  const program = buildCliProgram(sandbox, args, /\+ +image: .*v1\.34\.5/, { GITHUB_TOKEN: github.token });
  await printMedians(`plan with a diff, ${size}`, program, 3);

  using worker = startFunction(sandbox, 'worker');
  const poller = createPoller(sandbox.aws.queues, worker.invoke, true);
  const countWrites = (): number =>
    sandbox.traffic.calls.filter(({ action }) => /^(?:POST|PATCH) \/pulls/.test(action)).length;
  sandbox.traffic.calls.length = 0;
  await sandbox.lambda.invoke('backfill', { clusters: ['prod'] });
  await poller.drain({ until: () => countWrites() > 0 });
  const callCount = sandbox.traffic.listCalls({ service: 'git' }).length;
  printResult(
    `worker, opening a pull request, ${size}`,
    `${formatMilliseconds(worker.usage.milliseconds)}, ${callCount} calls to the host, ${worker.usage.peakMebibytes} MiB`,
  );

  // Each new commit replaces the one that the worker holds in memory.
  for (let commitCount = 1; commitCount <= 5; commitCount++) {
    await repository.commitFiles({ [formatManifestPath('prod')]: `${'#\n'.repeat(commitCount)}${manifest}` });
    await sandbox.lambda.invoke('backfill', { clusters: ['prod'] });
    await poller.drain({ until: () => countWrites() > commitCount });
  }
  printResult(`worker, after five more commits, ${size}`, `${worker.usage.peakMebibytes} MiB`);
}
