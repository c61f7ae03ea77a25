// Clusters with a `source`, on any Git host.
import { advanceClock } from '../../sandbox/clock.ts';
import {
  applyManifest,
  FLUX_METADATA,
  formatAutoscalerManifest,
  formatManifestPath,
} from '../../sandbox/git/gitops.ts';
import { startGitHost } from '../../sandbox/git/host.ts';
import { OLD_IMAGE } from './rollouts.ts';
import { test as base } from './sandbox.ts';

export const HELM_METADATA = { annotations: { 'meta.helm.sh/release-name': 'autoscaler' } };
export const MANIFEST_PATH = formatManifestPath('prod');

export const test = base.extend({
  async github({ sandbox }, use) {
    using host = await startGitHost(sandbox, 'github');
    await use(host);
  },
});

let repositoryCount = 0;

/** A 1.34 cluster on OLD_IMAGE that Flux owns, and the repository that declares it. */
export async function addGitOpsCluster(
  sandbox,
  host,
  { install, files, config, path = 'clusters/{name}', ...options } = {},
) {
  const autoscaler = { image: OLD_IMAGE, metadata: FLUX_METADATA, ...install };
  const cluster = sandbox.addCluster({ version: '1.34', autoscaler, ...options });
  const manifest = `# Edited manually\n${formatAutoscalerManifest(autoscaler)}`;
  const repository = await host.addRepository(`gitops-${++repositoryCount}`, {
    'apps/web.yaml': 'kind: Service\n',
    [formatManifestPath(cluster.name)]: manifest,
    ...files,
  });
  await sandbox.configure({ gitHosts: host.gitHosts, source: { repository: repository.url, path }, ...config });

  async function mergeAndApply(number) {
    await repository.mergePullRequest(number);
    await applyManifest(cluster, repository);
  }
  return { cluster, repository, manifest, mergeAndApply };
}

/** Lets a job run for a minute, in which it reaches its wait for a merge. */
export const startBackfill = (sandbox, payload = { clusters: ['prod'] }) =>
  sandbox.runBackfill(payload, { seconds: 60, isSerial: true });

export const listStates = async (repository) => (await repository.listPullRequests()).map(({ state }) => state);

export const listGitCalls = (sandbox) => sandbox.traffic.listCalls({ service: 'git' });

export async function runSweepAfter(sandbox, delayMs, options = { seconds: 30 }) {
  advanceClock(delayMs);
  return sandbox.runSweep(options);
}
