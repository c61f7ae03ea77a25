// The registry interface that image resolution uses.
import type { Scope } from '../../domain/model/cluster.ts';

/** Returns the catalog of `repository`, read on behalf of a cluster in `scope`. */
export type GetCatalog = (repository: string, scope?: Scope) => Promise<Catalog>;

export interface Catalog {
  source: 'ecr' | 'registry';
  repository: string;
  /** Set if ECR's pull-through cache rules could not be read, so the upstream repository may have more tags. */
  cacheRulesError?: UnknownResult;
  listTags: () => Promise<Listing>;
  getManifest: (tag: string) => Promise<Manifest>;
  /** For a pull-through cache: true if it is known not to hold `tag` yet. */
  isUncached?: (tag: string) => Promise<boolean>;
}

/** A failed query. `permanent` is true if the registry denies or does not support it, and false for an outage. */
export type UnknownResult = { kind: 'unknown'; reason: string; permanent: boolean };

/** `tags` maps each tag to its digest, if the listing includes digests. */
export type Listing = { kind: 'complete'; tags: Map<string, string | undefined> } | UnknownResult;

export type Manifest = { kind: 'present'; digest?: string } | { kind: 'absent' } | UnknownResult;
