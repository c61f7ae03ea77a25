import type { Catalog } from '../../app/reconcile/registry-ports.ts';

/** An ECR repository that a pull-through cache rule covers. A `ROOT` rule covers every repository, including those that are pushed to. */
export function createPullThroughCatalog(
  own: Catalog,
  upstream: Catalog,
  { isRootRule }: { isRootRule: boolean },
): Catalog {
  const catalog = { ...upstream, isUncached: async (tag: string) => (await own.getManifest(tag)).kind === 'absent' };
  if (!isRootRule) return catalog;
  return {
    ...catalog,
    async listTags() {
      const [ownListing, listing] = await Promise.all([own.listTags(), upstream.listTags()]);
      if (ownListing.kind === 'unknown' || ownListing.tags.size === 0) return listing;
      if (listing.kind === 'unknown') return listing.permanent ? ownListing : listing;
      return { kind: 'complete', tags: new Map([...listing.tags, ...ownListing.tags]) };
    },
    async getManifest(tag) {
      const ownManifest = await own.getManifest(tag);
      if (ownManifest.kind === 'present') return ownManifest;
      const manifest = await upstream.getManifest(tag);
      // An upstream that does not serve the repository cannot fill it.
      return manifest.kind === 'unknown' && manifest.permanent && ownManifest.kind === 'absent'
        ? ownManifest
        : manifest;
    },
  };
}
