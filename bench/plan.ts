// Benchmarks `plan` against recipe.sh, on one real API server and crane's registry.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { SERVICE_SCOPE } from '../sandbox/aws/principals.ts';
import { createClusterParts } from '../sandbox/cluster/clusters.ts';
import { buildAutoscalerObjects } from '../sandbox/cluster/install.ts';
import { addRealCluster } from '../sandbox/real/cluster.ts';
import { startControlPlane } from '../sandbox/real/kubernetes.ts';
import { startCrane } from '../sandbox/real/registry.ts';
import { getToolPath } from '../sandbox/real/tools.ts';
import { PUBLISHED_TAGS } from '../sandbox/registry.ts';
import { startSandbox } from '../sandbox/sandbox.ts';
import type { Scope } from '../src/domain/model/cluster.ts';
import { buildRoleAndBinding } from '../src/domain/model/rbac.ts';
import {
  ACCOUNTS,
  buildFleet,
  REGIONS,
  measureMedians,
  formatMilliseconds,
  formatMeasurement,
  buildCliProgram,
  type Program,
  printResult,
  measureOnce,
  formatRatio,
} from './measure.ts';

const RECIPE = join(import.meta.dirname, 'recipe.sh');
const FLEET = buildFleet(200);

/** A token does not contain its cluster name, and verifying its signature for 200 clusters would slow the server. */
function isTokenForScope({ account, region }: Scope, token: string): boolean {
  const url = Buffer.from(token.replace('k8s-aws-v1.', ''), 'base64url').toString();
  return url.includes(account) && url.includes(region);
}

export async function benchmarkPlan(): Promise<void> {
  await using registry = await startCrane(PUBLISHED_TAGS);
  await using controlPlane = await startControlPlane('1.34');
  await using sandbox = await startSandbox({ realTime: true });
  const cluster = await addRealCluster(sandbox, controlPlane, {
    name: 'c0',
    version: '1.34',
    autoscaler: `${registry.repository}:v1.34.5`,
  });
  await cluster.stopAutoscaler();
  // As in the chart and the upstream manifest, a Role grants the access to ConfigMaps.
  const subject = { namespace: 'kube-system', name: 'cluster-autoscaler' };
  const configMapRule = { apiGroups: [''], resources: ['configmaps'], verbs: ['create', 'get', 'update', 'delete'] };
  await cluster.apply([
    ...buildAutoscalerObjects({ image: 'v1.34.5', omittedResources: ['configmaps'] }).filter(
      ({ kind }) => kind === 'ClusterRole',
    ),
    ...buildRoleAndBinding(subject, [configMapRule], { kind: 'ServiceAccount', ...subject }),
  ]);

  // All clusters share one API server, each with its own connection and token. The AWS CLI signs for the sandbox's STS.
  for (const id of FLEET) {
    const { eks } = createClusterParts({ ...id, version: '1.34' }, controlPlane, sandbox.context);
    controlPlane.authenticators.add((token) =>
      isTokenForScope(id, token) ? (eks.authenticate(token) ?? eks.authenticate(token, sandbox.aws.url)) : undefined,
    );
  }
  const path = [
    dirname(getToolPath('awscli', 'aws')),
    dirname(getToolPath('clients', 'kubectl')),
    process.env.PATH,
  ].join(':');
  const commonOptions = {
    cwd: sandbox.directory,
    env: { ...sandbox.buildAwsEnvironment('admin'), PATH: path, HOME: sandbox.directory },
  };
  const buildPlanProgram = (config: object, expectedOutput: RegExp, ...args: string[]): Program => {
    const file = join(sandbox.directory, `${expectedOutput.source.replace(/\W/g, '')}.yaml`);
    writeFileSync(file, JSON.stringify({ autoscalerRegistryURL: registry.host, ...config }));
    return buildCliProgram(sandbox, ['plan', '--config', file, ...args], expectedOutput);
  };
  // For a drifted cluster, `plan` also runs the preflight checks, which the recipe does not.
  const driftedConfig = { autoscalerImageTagOverride: 'v1.34.3' };

  const singleAccountConfig = { accounts: [SERVICE_SCOPE.account] };
  const inSyncProgram = buildPlanProgram(singleAccountConfig, /1 cluster: 1 in-sync/, 'c0');
  const getMedians = await measureMedians(15, {
    recipe: {
      ...commonOptions,
      command: [RECIPE, registry.repository, SERVICE_SCOPE.account, SERVICE_SCOPE.region, 'c0'],
      expectedOutput: /should run v1.34.5/,
    },
    'in sync': inSyncProgram,
    'with a preflight': buildPlanProgram({ ...singleAccountConfig, ...driftedConfig }, /1 cluster: 1 drifted/, 'c0'),
    'in sync, with no code cache': { ...inSyncProgram, env: { ...inSyncProgram.env, NODE_DISABLE_COMPILE_CACHE: '1' } },
  });
  const recipeMs = getMedians('recipe').milliseconds;
  printResult('recipe, one cluster', formatMilliseconds(recipeMs));
  for (const label of ['in sync', 'with a preflight', 'in sync, with no code cache'] as const) {
    const medians = getMedians(label);
    printResult(
      `plan, one cluster, ${label}`,
      `${formatMeasurement(medians)}, ${formatRatio(recipeMs, medians.milliseconds)} faster`,
    );
  }

  writeFileSync(
    join(sandbox.directory, 'fleet'),
    FLEET.map(({ account, region, name }) => `${account} ${region} ${name}\n`).join(''),
  );
  const parallelCommand = `xargs -P 8 -L 1 "$0" "$1" <fleet | grep -c 'should run v1.34.5'`;
  const fleetRecipeRun = await measureOnce({
    ...commonOptions,
    command: ['bash', '-c', parallelCommand, RECIPE, registry.repository],
    expectedOutput: /^200$/m,
  });
  printResult(
    'recipe, 200 clusters, 8 at a time',
    `${formatMilliseconds(fleetRecipeRun.milliseconds / FLEET.length)} a cluster`,
  );

  const fleetConfig = { accounts: ACCOUNTS, regions: REGIONS };
  const fleetPrograms = {
    'in sync': buildPlanProgram(fleetConfig, /200 clusters: 200 in-sync/),
    'each with a preflight': buildPlanProgram({ ...fleetConfig, ...driftedConfig }, /200 clusters: 200 drifted/),
  };
  for (const [label, program] of Object.entries(fleetPrograms)) {
    const medians = (await measureMedians(5, { program }))('program');
    const speedup = formatRatio(fleetRecipeRun.milliseconds, medians.milliseconds);
    printResult(`plan, 200 clusters, ${label}`, `${formatMeasurement(medians)}, ${speedup} faster`);
  }
}
