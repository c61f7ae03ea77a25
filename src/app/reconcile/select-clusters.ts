import pMap from 'p-map';
import { matchesGlob } from '../../config/fleet.ts';
import {
  CLUSTER_NAME_PATTERN,
  type ClusterId,
  formatArn,
  formatScope,
  getScopeWildcard,
  parseArn,
  type Scope,
} from '../../domain/model/cluster.ts';
import { createFailedCondition, type Outcome, buildOutcome, createCondition } from '../../domain/model/outcome.ts';
import { ExternalError, InputError, catchExternalError } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { SCOPE_CONCURRENCY } from './map-clusters.ts';
import type { Eks } from './ports.ts';

export interface ClusterSelection {
  clusters: ClusterId[];
  /** Scopes that could not be listed, and selectors that matched no cluster. */
  failures: Outcome[];
}

interface Pattern {
  glob: string;
  scopes: Scope[];
}

/** Resolves names, ARNs and globs. With `requiresUniqueName`, a plain name must match at most one cluster. A scope for which `isOff` is true may fail to be listed. */
export async function selectClusters(
  eks: Eks,
  scopes: Scope[],
  selectors: string[],
  requiresUniqueName: boolean,
  isOff: (scope: Scope) => boolean,
): Promise<ClusterSelection> {
  const scopesByKey = Map.groupBy(scopes, formatScope);
  const patterns = (selectors.length > 0 ? selectors : ['*']).map((selector) =>
    parsePattern(selector, scopes, scopesByKey),
  );
  const needsListing = ({ glob, scopes: searchScopes }: Pattern): boolean =>
    searchScopes.length > 1 || !CLUSTER_NAME_PATTERN.test(glob);

  const failures: Outcome[] = [];
  // Every selector but an ARN has the same array of scopes.
  const scopeLists = new Set(patterns.filter(needsListing).map((pattern) => pattern.scopes));
  const scopesToList = new Set([...scopeLists].flat());
  async function listScopeClusters(scope: Scope): Promise<ClusterId[]> {
    const result = await catchExternalError(() => eks.listClusters(scope));
    if (!(result instanceof ExternalError)) return result;
    if (!isOff(scope)) failures.push(buildScopeFailureOutcome(scope, result));
    return [];
  }
  const listedClusters = (await pMap(scopesToList, listScopeClusters, { concurrency: SCOPE_CONCURRENCY })).flat();
  const isListingComplete = failures.length === 0;
  const clustersByName = Map.groupBy(listedClusters, ({ name }) => name);
  const clustersByScope = Map.groupBy(listedClusters, formatScope);

  const clusters = patterns.flatMap((pattern) => {
    const { glob, scopes: searchScopes } = pattern;
    if (!needsListing(pattern)) return searchScopes.map((scope) => ({ ...scope, name: glob }));
    // A plain name that needs a listing is searched in every scope.
    const isPlainName = CLUSTER_NAME_PATTERN.test(glob);
    const matches = isPlainName
      ? (clustersByName.get(glob) ?? [])
      : searchScopes
          .flatMap((scope) => clustersByScope.get(formatScope(scope)) ?? [])
          .filter(({ name }) => matchesGlob(name, glob));
    if (requiresUniqueName && isPlainName && matches.length > 1) {
      throw new InputError(
        `${matches.length} clusters are named ${glob}. Name one by its ARN:\n${matches.map(formatArn).join('\n')}`,
      );
    }
    if (matches.length === 0 && selectors.length > 0) {
      const message = `No cluster ${isListingComplete ? '' : 'that could be listed '}matches ${glob}.`;
      failures.push(buildOutcome({ cluster: glob }, createCondition('failed', 'cluster-not-found', message)));
    }
    return matches;
  });
  return { clusters: [...new Map(clusters.map((id) => [formatArn(id), id])).values()], failures };
}

function parsePattern(selector: string, scopes: Scope[], scopesByKey: Map<string, Scope[]>): Pattern {
  const arn = parseArn(selector.trim());
  const glob = arn?.name ?? selector.trim();
  if (!/^[\w*?[\]{},!-]{1,200}$/.test(glob)) {
    throw new InputError(`"${formatExcerpt(selector)}" is not a cluster's name or ARN, or a glob.`);
  }
  const searchScopes = arn ? (scopesByKey.get(formatScope(arn)) ?? []) : scopes;
  if (searchScopes.length === 0) throw new InputError(`${selector} is outside the configured accounts and regions.`);
  return { glob, scopes: searchScopes };
}

export const buildScopeFailureOutcome = (scope: Scope, failure: ExternalError): Outcome =>
  buildOutcome({ cluster: formatArn(getScopeWildcard(scope)) }, createFailedCondition(failure));
