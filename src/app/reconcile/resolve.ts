import type { Scope } from '../../domain/model/cluster.ts';
import { formatImage, type Image } from '../../domain/model/image.ts';
import { createNotCheckedFinding, type Finding } from '../../domain/model/outcome.ts';
import type { Settings } from '../../domain/model/settings.ts';
import { type Minor, formatMinor } from '../../domain/model/version.ts';
import { KNOWN_BAD } from '../../domain/releases/releases.ts';
import {
  listBundledReleases,
  listMinorReleases,
  getDiscoveryRepository,
  type Resolution,
  type Target,
  getDesiredRepository,
} from '../../domain/releases/selection.ts';
import type { Ports } from './ports.ts';
import type { Catalog, Listing, Manifest, UnknownResult } from './registry-ports.ts';

interface ImageQuery {
  /** Identifies the cluster in the log. */
  cluster?: string;
  scope?: Scope;
  minor: Minor;
  settings: Settings;
  running: Image;
}

/** What a resolution records as it queries the registry. */
interface Diagnostics {
  /** Logged as `trail`. */
  rejectedCandidates: { tried: string; rejected: string }[];
  /** By cause, so that an outage which fails several queries is one finding. */
  findings: Map<string, Finding>;
}

interface TagSelection extends Omit<Target, 'repository' | 'tag'> {
  tag?: string;
  fallbackReason?: 'discovery-failed' | 'no-matching-tag';
}

type DiscoveryResult = { kind: 'found'; tag: string; digest?: string } | { kind: 'absent' } | UnknownResult;

/**
 * Selects the image for `query.minor`. The source of the tag is only logged. A registry query that failed is returned
 * as a `not-checked` finding, to which the caller applies `ignoreFindings`.
 */
export async function resolveImage(ports: Pick<Ports, 'getCatalog' | 'log'>, query: ImageQuery): Promise<Resolution> {
  const { cluster, scope, minor, settings, running } = query;
  const { autoscalerImageTagOverride: override } = settings;
  const repository = getDesiredRepository(settings, running.repository);
  const diagnostics: Diagnostics = { rejectedCandidates: [], findings: new Map() };
  const openCatalog = async (): Promise<Catalog> =>
    recordFailedQueries(await ports.getCatalog(getDiscoveryRepository(settings, repository), scope), diagnostics);

  const { tag, fallbackReason, ...selection }: TagSelection = override
    ? {
        tagOrigin: 'override',
        tag: override,
        digest: running.digest && (await readDigest(await openCatalog(), override)),
      }
    : await discoverTag(await openCatalog(), query, diagnostics);

  ports.log(fallbackReason ? 'warning' : 'info', 'image_resolved', {
    cluster,
    kubernetesVersion: formatMinor(minor),
    image: tag ? formatImage({ repository, tag }) : null,
    source: selection.tagOrigin,
    fallback: fallbackReason !== undefined,
    fallbackReason,
    trail: diagnostics.rejectedCandidates,
  });
  const pullsNewDigest = tag && running.digest && (tag !== running.tag || repository !== running.repository);
  const isUncached = pullsNewDigest ? await (await ports.getCatalog(repository, scope)).isUncached?.(tag) : undefined;
  return {
    target: tag ? { ...selection, repository, tag, isUncached } : undefined,
    findings: [...diagnostics.findings.values()],
  };
}

/** Wraps `catalog` so that every `unknown` result adds a finding. */
function recordFailedQueries(catalog: Catalog, { findings }: Diagnostics): Catalog {
  function recordResult<Result extends Listing | Manifest>(description: string, result: Result): Result {
    if (result.kind === 'unknown') {
      const message = `${description}: ${result.reason.replace(/\.$/, '')}.`;
      findings.getOrInsert(result.reason, createNotCheckedFinding(message));
    }
    return result;
  }

  const { repository, cacheRulesError } = catalog;
  if (cacheRulesError) recordResult(`Could not check whether ${repository} is a pull-through cache`, cacheRulesError);
  return {
    ...catalog,
    listTags: async () => recordResult(`Could not list the tags of ${repository}`, await catalog.listTags()),
    getManifest: async (tag) =>
      recordResult(
        `Could not check the manifest of ${formatImage({ repository, tag })}`,
        await catalog.getManifest(tag),
      ),
  };
}

async function readDigest(catalog: Catalog, tag: string): Promise<string | undefined> {
  const manifest = await catalog.getManifest(tag);
  return manifest.kind === 'present' ? manifest.digest : undefined;
}

async function discoverTag(catalog: Catalog, query: ImageQuery, diagnostics: Diagnostics): Promise<TagSelection> {
  const listing = await catalog.listTags();
  const newest = await findNewestRelease(catalog, listing, query.minor, diagnostics);
  if (newest.kind === 'found') return { tagOrigin: catalog.source, tag: newest.tag, digest: newest.digest };

  const fallback: TagSelection = {
    tagOrigin: 'bundled',
    fallbackReason: newest.kind === 'unknown' ? 'discovery-failed' : 'no-matching-tag',
    isListingDenied: listing.kind === 'unknown' && listing.permanent,
  };
  for (const { tag } of listBundledReleases(query.settings, query.minor)) {
    const manifest = await getManifest(catalog, listing, tag);
    if (manifest.kind === 'present') return { ...fallback, tag, digest: manifest.digest };
    if (manifest.kind === 'unknown') {
      const isUnlisted = listing.kind === 'complete' && !listing.tags.has(tag);
      return isUnlisted ? { ...fallback, fallbackReason: 'discovery-failed' } : { ...fallback, tag };
    }
    diagnostics.rejectedCandidates.push({ tried: tag, rejected: 'not in the repository' });
  }
  return fallback;
}

/** Finds the newest listed release of `minor` that has a manifest and is not known to be bad. */
async function findNewestRelease(
  catalog: Catalog,
  listing: Listing,
  minor: Minor,
  { rejectedCandidates }: Diagnostics,
): Promise<DiscoveryResult> {
  if (listing.kind === 'unknown') {
    rejectedCandidates.push({ tried: catalog.repository, rejected: listing.reason });
    return listing;
  }

  for (const { tag } of listMinorReleases(listing.tags.keys(), minor)) {
    const knownFault = KNOWN_BAD.get(tag);
    if (knownFault) {
      rejectedCandidates.push({ tried: tag, rejected: `known to be bad: ${knownFault}` });
      continue;
    }
    const manifest = await getManifest(catalog, listing, tag);
    if (manifest.kind === 'present') return { kind: 'found', tag, digest: manifest.digest };
    const rejected = manifest.kind === 'unknown' ? manifest.reason : 'listed, but has no manifest';
    rejectedCandidates.push({ tried: tag, rejected });
    if (manifest.kind === 'unknown') return manifest;
  }
  const rejected = listing.tags.size === 0 ? 'holds no tags at all' : `holds no usable v${formatMinor(minor)}.x`;
  rejectedCandidates.push({ tried: catalog.repository, rejected });
  return { kind: 'absent' };
}

/** Queries the registry only if `listing` does not determine the result. */
async function getManifest(catalog: Catalog, listing: Listing, tag: string): Promise<Manifest> {
  if (listing.kind === 'unknown') return catalog.getManifest(tag);
  if (!listing.tags.has(tag)) {
    // A proxy cache lists only what it holds, and fetches any other tag on request. ECR's listing is complete.
    const manifest = catalog.source === 'ecr' ? undefined : await catalog.getManifest(tag);
    return !manifest || (manifest.kind === 'unknown' && manifest.permanent) ? { kind: 'absent' } : manifest;
  }
  const digest = listing.tags.get(tag);
  return digest ? { kind: 'present', digest } : catalog.getManifest(tag);
}
