// A cluster whose autoscaler is declared in a repository, and the controller that applies it.
import { formatManifests } from '../../src/app/enrolment/manifests.ts';
import type { Json } from '../cluster/admin.ts';
import { parseManifests } from '../cluster/handle.ts';
import { buildAutoscalerObjects, type InstallOptions } from '../cluster/install.ts';
import type { RepositoryHandle } from './repository.ts';

export const FLUX_METADATA = { labels: { 'kustomize.toolkit.fluxcd.io/name': 'addons' } };

export const formatManifestPath = (clusterName: string): string => `clusters/${clusterName}/autoscaler.yaml`;

export const formatAutoscalerManifest = (install: InstallOptions): string =>
  formatManifests(JSON.parse(JSON.stringify(buildAutoscalerObjects(install))));

/** Applies the objects of one manifest on the default branch. */
export async function applyManifest(
  cluster: { name: string; apply: (objects: Json[]) => Promise<void> },
  repository: RepositoryHandle,
  path = formatManifestPath(cluster.name),
): Promise<void> {
  await cluster.apply(parseManifests(String(await repository.readFile(path))));
}
