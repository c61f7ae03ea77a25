import { formatArn, isSameScope, type Scope } from '../../src/domain/model/cluster.ts';
import type { Response } from '../server.ts';
import type { EksCluster } from './eks-cluster.ts';
import { buildManagedNodeGroup } from './node-groups.ts';
import { buildAwsError, buildOkResponse, getPage } from './responses.ts';

export function createEks() {
  const clusters = new Map<string, EksCluster>();
  const listClusters = (scope: Scope) => [...clusters.values()].filter((cluster) => isSameScope(cluster, scope));

  /** Returns the EKS action of `url`, the ARN of the cluster in its path, and its handler. */
  function resolveRoute(url: URL, scope: Scope): { action: string; cluster?: string; handleRequest: () => Response } {
    const [name, kind, id] = url.pathname.split('/').slice(2).map(decodeURIComponent);
    const buildPage = (key: string, items: string[]) => {
      const { page, nextToken } = getPage(items, url.searchParams.get('nextToken'), 100);
      return { [key]: page, nextToken };
    };
    if (name === undefined) {
      const listNames = () => listClusters(scope).map((cluster) => cluster.name);
      return { action: 'ListClusters', handleRequest: () => buildOkResponse(buildPage('clusters', listNames())) };
    }

    const cluster = formatArn({ ...scope, name });
    const buildClusterRoute = (action: string, buildBody: (eksCluster: EksCluster) => object | undefined) => ({
      action,
      cluster,
      handleRequest() {
        const eksCluster = clusters.get(cluster);
        const body = eksCluster && buildBody(eksCluster);
        return body ? buildOkResponse(body) : buildAwsError(404, 'ResourceNotFoundException');
      },
    });
    if (kind === undefined)
      return buildClusterRoute('DescribeCluster', (eksCluster) => ({ cluster: eksCluster.describe() }));
    if (kind === 'node-groups') {
      const listManagedGroups = (eksCluster: EksCluster) =>
        eksCluster.nodeGroups.filter(({ managed }) => managed).map((group) => buildManagedNodeGroup(eksCluster, group));
      return id === undefined
        ? buildClusterRoute('ListNodegroups', (eksCluster) =>
            buildPage(
              'nodegroups',
              listManagedGroups(eksCluster).map(({ nodegroupName }) => nodegroupName),
            ),
          )
        : buildClusterRoute('DescribeNodegroup', (eksCluster) => ({
            nodegroup: listManagedGroups(eksCluster).find(({ nodegroupName }) => nodegroupName === id),
          }));
    }
    if (id === undefined)
      return buildClusterRoute('ListUpdates', ({ updates }) =>
        buildPage(
          'updateIds',
          updates.map((update) => update.id),
        ),
      );
    return buildClusterRoute('DescribeUpdate', (eksCluster) => {
      const update = eksCluster.describeUpdate(id);
      return update && { update };
    });
  }

  return { clusters, listClusters, resolveRoute };
}
