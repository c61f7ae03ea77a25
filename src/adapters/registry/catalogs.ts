import type { Catalog, GetCatalog, Listing, Manifest } from '../../app/reconcile/registry-ports.ts';
import type { Scope } from '../../domain/model/cluster.ts';
import { splitRepository } from '../../domain/model/image.ts';
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import type { ClientOptions } from '../aws/client.ts';
import { createAsyncCache } from '../http/cache.ts';
import type { RegistryAccess } from './access.ts';
import { parseEcrHost } from './ecr-host.ts';
import { createOciCatalog } from './oci.ts';
import { createPullThroughCatalog } from './pull-through.ts';

// Long enough for a sweep to share one listing, short enough that a newly mirrored tag is soon visible.
const CATALOG_TTL_MS = 5 * MINUTE_MS;
// Long enough that the clusters of a sweep do not each wait for the same timeout.
const OUTAGE_TTL_MS = 30 * SECOND_MS;

interface CatalogOptions {
  access: RegistryAccess;
  /** Returns the account whose role reads an ECR registry, or undefined for the caller's own identity. */
  getReaderAccount: (registry: Scope, cluster?: Scope) => Promise<string | undefined>;
  getClientOptions: (account: string | undefined, region: string) => Promise<ClientOptions>;
}

const getTtlMs = (result?: Listing | Manifest): number =>
  result?.kind === 'unknown' && !result.permanent ? OUTAGE_TTL_MS : CATALOG_TTL_MS;

/** Selects the protocol for each repository, and caches the results of its queries. */
export function createCatalogs({ access, getReaderAccount, getClientOptions }: CatalogOptions): GetCatalog {
  const getCachedCatalog = createAsyncCache<Catalog>(({ cacheRulesError }) => getTtlMs(cacheRulesError));

  async function getCatalog(
    repository: string,
    cluster: Scope | undefined,
    followsUpstream: boolean,
  ): Promise<Catalog> {
    const registry = parseEcrHost(splitRepository(repository).host);
    if (!registry)
      return getCachedCatalog(repository, async () => createCachedCatalog(createOciCatalog(repository, access)));

    const readerAccount = await getReaderAccount(registry, cluster);
    return getCachedCatalog(`${repository} ${readerAccount} ${followsUpstream}`, async () => {
      const { openEcrRepository } = await import('./ecr.ts');
      const ecr = openEcrRepository(repository, registry, await getClientOptions(readerAccount, registry.region));
      const upstream = followsUpstream ? await ecr.findUpstream() : undefined;
      if (upstream?.kind === 'found')
        return createPullThroughCatalog(
          createCachedCatalog(ecr.catalog),
          await getCatalog(upstream.repository, cluster, false),
          upstream,
        );
      // Without the rules the repository is read as a plain mirror, so only a tag that it holds is selected.
      return createCachedCatalog({
        ...ecr.catalog,
        cacheRulesError: upstream?.kind === 'unknown' ? upstream : undefined,
      });
    });
  }

  return (repository, cluster) => getCatalog(repository, cluster, true);
}

function createCachedCatalog(catalog: Catalog): Catalog {
  const getCachedListing = createAsyncCache<Listing>(getTtlMs);
  const getCachedManifest = createAsyncCache<Manifest>(getTtlMs);
  return {
    ...catalog,
    listTags: () => getCachedListing('', catalog.listTags),
    getManifest: (tag) => getCachedManifest(tag, () => catalog.getManifest(tag)),
  };
}
