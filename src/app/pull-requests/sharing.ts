import pMap from 'p-map';
import { formatArn } from '../../domain/model/cluster.ts';
import { expandSource, mayBeSameBranch } from '../../domain/model/git-source.ts';
import type { SharingCluster } from '../../domain/pull-requests/blockers.ts';
import type { ProposalRequest } from '../../domain/reconcile/proposal.ts';
import { ExternalError } from '../../util/errors.ts';
import { mapClusters, SCOPE_CONCURRENCY } from '../reconcile/map-clusters.ts';
import type { PullRequestPorts } from './ports.ts';

/** Lists the other clusters whose configuration names the same source. It throws if any may be missing from the list. */
export async function listSharingClusters(
  { eks, getSettings, listSourceScopes }: PullRequestPorts,
  { cluster, source }: ProposalRequest,
): Promise<SharingCluster[]> {
  try {
    const listed = await pMap(await listSourceScopes(source), (scope) => eks.listClusters(scope), {
      concurrency: SCOPE_CONCURRENCY,
    });
    const others = listed.flat().filter((id) => {
      const other = getSettings(id).source;
      const isSame = other && mayBeSameBranch(other, source) && expandSource(other, id).path === source.path;
      return isSame && formatArn(id) !== formatArn(cluster);
    });
    return (await mapClusters(others, eks.describeCluster))
      .filter(({ state }) => state !== 'inactive')
      .toSorted((a, b) => (formatArn(a) < formatArn(b) ? -1 : 1))
      .map((other) => ({ cluster: other, settings: getSettings(other) }));
  } catch (error) {
    if (!(error instanceof ExternalError)) throw error;
    throw new ExternalError(
      error.reason,
      `The clusters that share the source could not be listed. ${error.message}`,
      error,
    );
  }
}
