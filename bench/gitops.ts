import { FLUX_METADATA, formatAutoscalerManifest, formatManifestPath } from '../sandbox/git/gitops.ts';
import type { startGitHost } from '../sandbox/git/host.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { buildUnrelatedFiles } from './repositories.ts';

export const FLUX_INSTALL = { image: 'v1.33.10', metadata: FLUX_METADATA };

/** Adds a repository that declares FLUX_INSTALL for each of `clusterNames`, and makes it the `source` of `prod*`. */
export async function addSourceRepository(
  sandbox: Sandbox,
  host: Awaited<ReturnType<typeof startGitHost>>,
  clusterNames: string[],
  fileCount = 100,
) {
  const manifests = clusterNames.map((name) => [formatManifestPath(name), formatAutoscalerManifest(FLUX_INSTALL)]);
  const repository = await host.addRepository(
    'gitops',
    Object.fromEntries([...buildUnrelatedFiles(fileCount), ...manifests]),
  );
  const source = { repository: repository.url, path: 'clusters/{name}' };
  await sandbox.configure({
    gitHosts: host.gitHosts,
    overrides: [{ match: { name: 'prod*' }, source }],
  });
  return repository;
}
