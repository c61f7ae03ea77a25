import pMap from 'p-map';
import { type ClusterId, formatScope } from '../../domain/model/cluster.ts';

export const CLUSTER_CONCURRENCY = 32;
export const SCOPE_CONCURRENCY = 16;

/** Maps `clusters` concurrently. The EKS adapter limits its own concurrency in each scope. */
export const mapClusters = <Result>(clusters: ClusterId[], mapCluster: (cluster: ClusterId) => Promise<Result>) =>
  pMap(interleaveByScope(clusters), (cluster) => mapCluster(cluster), { concurrency: CLUSTER_CONCURRENCY });

/** Orders `clusters` round-robin by scope, so that a slow scope cannot occupy every concurrency slot. */
function interleaveByScope(clusters: ClusterId[]): ClusterId[] {
  const clustersByScope = Map.groupBy(clusters, formatScope);
  return [...clustersByScope.values()]
    .flatMap((group) => group.map((cluster, index) => ({ cluster, index })))
    .toSorted((a, b) => a.index - b.index)
    .map(({ cluster }) => cluster);
}
