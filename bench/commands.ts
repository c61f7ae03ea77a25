// Benchmarks the CLI's commands as processes against the sandbox, each with a small and a large input.
import { buildUnrelatedDeployment } from '../sandbox/cluster/install.ts';
import { type Sandbox, startSandbox } from '../sandbox/sandbox.ts';
import { buildCliProgram, createArray, formatCount, printMedians } from './measure.ts';

const IN_SYNC_CLUSTER = { version: '1.35', autoscaler: 'v1.35.2' };

const measureCommand = (sandbox: Sandbox, command: string, size: string, expectedOutput: RegExp, runCount?: number) =>
  printMedians(
    `${command.replace(/ (?:prod|--kubernetes-version \S+)/, '')}${size && `, ${size}`}`,
    buildCliProgram(sandbox, command.split(' '), expectedOutput),
    runCount,
  );

export async function benchmarkCommands(): Promise<void> {
  await measureResolve();
  for (const deploymentCount of [5, 5000]) await measureOneCluster(deploymentCount);
  for (const clusterCount of [20, 200]) await measureFleet(clusterCount);
  await measureStatus();
}

async function measureResolve(): Promise<void> {
  await using sandbox = await startSandbox({ realTime: true });
  await measureCommand(sandbox, '--help', '', /Usage/);
  await measureCommand(sandbox, 'resolve --kubernetes-version 1.35', '20 tags', /v1.35.2/);
  sandbox.registry.tags.push(...createArray(20_000, (index) => `build-${index}`));
  await measureCommand(sandbox, 'resolve --kubernetes-version 1.35', '20,000 tags', /v1.35.2/);
}

async function measureOneCluster(deploymentCount: number): Promise<void> {
  await using sandbox = await startSandbox({ realTime: true });
  const cluster = sandbox.addCluster(IN_SYNC_CLUSTER);
  await cluster.apply(createArray(deploymentCount - 1, (index) => buildUnrelatedDeployment(`app-${index}`)));
  const size = `${formatCount(deploymentCount)} Deployments`;
  await measureCommand(sandbox, 'plan prod', size, /1 in-sync/);
  await measureCommand(sandbox, 'onboard prod', size, /ClusterRole/);
  await measureCommand(sandbox, 'backfill prod --dry-run', size, /1 in-sync/);
  await measureCommand(sandbox, 'verify prod', size, /1 in-sync/, 1);

  await sandbox.configure({ autoscalerImageTagOverride: 'v1.35.0' });
  await measureCommand(sandbox, 'sync prod', `${size}, with an update`, /1 updated/, 1);
}

async function measureFleet(clusterCount: number): Promise<void> {
  await using sandbox = await startSandbox({ realTime: true });
  createArray(clusterCount, (index) => sandbox.addCluster({ ...IN_SYNC_CLUSTER, name: `c${index}` }));
  const commands = {
    plan: `${clusterCount} in-sync`,
    'sync --all --yes': `${clusterCount} in-sync`,
    'verify c*': `${clusterCount} in-sync`,
    'audit --all': `${clusterCount} autoscalers audited`,
    'onboard --all --output-directory enrolment': `c${clusterCount - 1}`,
    'backfill --all --dry-run': `${clusterCount} in-sync`,
  };
  for (const [command, expectedText] of Object.entries(commands))
    await measureCommand(sandbox, command, `${clusterCount} clusters`, new RegExp(expectedText), 1);
}

async function measureStatus(): Promise<void> {
  await using sandbox = await startSandbox({ realTime: true });
  sandbox.addCluster({ ...IN_SYNC_CLUSTER, name: 'original' });
  await sandbox.runBackfill({ clusters: ['original'] });
  const [item] = (await sandbox.aws.table.callAction('Scan')).Items;
  let recordCount = 1;
  for (const clusterCount of [1, 1000, 10_000]) {
    for (; recordCount < clusterCount; recordCount++) {
      const Item = JSON.parse(JSON.stringify(item).replaceAll('original', `cluster-${recordCount}`));
      await sandbox.aws.table.callAction('PutItem', { Item });
    }
    await measureCommand(
      sandbox,
      'status',
      `${formatCount(clusterCount)} clusters`,
      new RegExp(`: ${clusterCount} in-sync`),
    );
  }
}
