// Selects the image for a declaration, as `plan` does for a cluster.
import pMap from 'p-map';
import compare from 'semver/functions/compare.js';
import { formatNamespacedName } from '../../domain/autoscaler/autoscaler.ts';
import type { Scope } from '../../domain/model/cluster.ts';
import { type Image, parseImage } from '../../domain/model/image.ts';
import { createNotCheckedFinding, type Finding } from '../../domain/model/outcome.ts';
import type { Settings } from '../../domain/model/settings.ts';
import { type Minor, parseRelease } from '../../domain/model/version.ts';
import { formatDesiredImage, type ImageSelection, selectImage } from '../../domain/releases/image-policy.ts';
import { KNOWN_BAD } from '../../domain/releases/releases.ts';
import {
  getDiscoveryRepository,
  type Resolution,
  type Target,
  UPSTREAM_REPOSITORY,
} from '../../domain/releases/selection.ts';
import { getTagText } from '../../sources/edit/changes.ts';
import type { Installation } from '../../sources/model/declaration.ts';
import { hasUnknownRepository } from '../../sources/model/preflight.ts';
import { replaceText } from '../../sources/model/text.ts';
import type { Ports } from '../reconcile/ports.ts';
import type { Catalog, Manifest } from '../reconcile/registry-ports.ts';
import { resolveImage } from '../reconcile/resolve.ts';

export interface SourceRequest {
  ports: Pick<Ports, 'getCatalog' | 'log'>;
  minor: Minor;
  settings: Settings;
  scope?: Scope;
  /** A tag that was already selected for a cluster. It replaces discovery. */
  target?: Pick<Target, 'tag' | 'tagOrigin'>;
}

export interface SourceSelection {
  /** Its findings are the registry queries that failed. */
  resolution: Resolution;
  selection: ImageSelection;
  /** The declared image if `selection` keeps it. */
  desired: Image;
  /** The release that would run. A digest takes precedence over the declared tag. */
  effectiveTag?: string;
  findings: Finding[];
}

// Each release costs one request, unless the listing has its digest.
const MAX_SEARCHED_RELEASE_COUNT = 100;
const MANIFEST_CONCURRENCY = 8;

export async function resolveSourceImage(
  { ports, minor, settings, scope, target }: SourceRequest,
  running: Image,
  cluster?: string,
): Promise<Resolution> {
  const query = { cluster, scope, minor, running };
  if (!target) return resolveImage(ports, { ...query, settings });
  const pinnedSettings = { ...settings, autoscalerImageTagOverride: target.tag };
  // The cluster's reconciliation has logged how it chose the tag.
  const resolution = await resolveImage({ ...ports, log() {} }, { ...query, settings: pinnedSettings });
  return { ...resolution, target: resolution.target && { ...resolution.target, ...target } };
}

/** With `acceptsOlderPatch`, a usable release of the minor is kept, as by the schedule. */
export async function selectSourceImage(
  request: SourceRequest,
  installation: Installation,
  { acceptsOlderPatch = false } = {},
): Promise<SourceSelection> {
  const { minor, settings } = request;
  const declared = parseImage(installation.autoscaler.image);
  const isRepositoryKnown = !hasUnknownRepository(installation);
  const queried = isRepositoryKnown ? declared : { ...declared, repository: UPSTREAM_REPOSITORY };
  const resolved = await resolveSourceImage(request, queried, formatNamespacedName(installation.autoscaler));

  const findings: Finding[] = [];
  let { target } = resolved;
  const derivedTag = request.target?.tagOrigin === 'override' ? undefined : findDerivedRelease(installation, minor);
  if (target && derivedTag && target.tag !== derivedTag) {
    if (target.tagOrigin === 'override') findings.push(createDerivedTagFinding(derivedTag, target.tag));
    target = await keepDerivedTag(request, target, derivedTag);
  }
  if (!isRepositoryKnown && target?.tagOrigin !== 'override')
    findings.push(
      createNotCheckedFinding('The image repository cannot be evaluated, so the tag was not looked up in it.'),
    );

  const effectiveTag = (await findPinnedRelease(request, queried, minor)) ?? declared.tag;
  const hasForeignDigest = effectiveTag !== declared.tag;
  if (hasForeignDigest) findings.push(createForeignDigestFinding(declared, effectiveTag));
  const resolution = {
    ...resolved,
    target: target && { ...target, ...(!isRepositoryKnown && { repository: declared.repository }) },
  };
  const selection = selectImage({
    minor,
    settings,
    trigger: acceptsOlderPatch && !hasForeignDigest ? 'schedule' : 'manual',
    // An empty tag is a default that the repository does not show, so any target improves on it, as on a wrong digest.
    running: declared.tag === '' || hasForeignDigest ? { ...declared, tag: 'v1.0.0' } : declared,
    isManaged: false,
    target: resolution.target,
  });
  const desired = selection.kind === 'update' ? parseImage(formatDesiredImage(declared, selection.target)) : declared;
  return { resolution, selection, desired, effectiveTag, findings: [...resolved.findings, ...findings] };
}

const openCatalog = ({ ports, settings, scope }: SourceRequest, repository: string): Promise<Catalog> =>
  ports.getCatalog(getDiscoveryRepository(settings, repository), scope);

export async function readManifest(request: SourceRequest, { repository, tag = '' }: Image): Promise<Manifest> {
  return (await openCatalog(request, repository)).getManifest(tag);
}

/** A tag such as `v${cluster_version}.0`, which follows the cluster and has no literal to edit. */
function findDerivedRelease({ image }: Installation, minor: Minor): string | undefined {
  const tagText = getTagText(image);
  const isUsable = parseRelease(tagText.value)?.minor === minor && !KNOWN_BAD.has(tagText.value);
  return isUsable && replaceText(tagText, 'v1').length === 0 ? tagText.value : undefined;
}

/** Undefined if the target's repository lacks `tag`. Like any override, `--tag` is not looked up. */
async function keepDerivedTag(request: SourceRequest, target: Target, tag: string): Promise<Target | undefined> {
  const { repository, tagOrigin } = target;
  if (tagOrigin === 'override') return { repository, tag, tagOrigin };
  const manifest = await readManifest(request, { repository, tag });
  const digest = manifest.kind === 'present' ? manifest.digest : undefined;
  return manifest.kind === 'absent' ? undefined : { repository, tag, tagOrigin: 'registry', digest };
}

const createDerivedTagFinding = (derivedTag: string, pinnedTag: string): Finding => ({
  code: 'derived-tag',
  severity: 'warning',
  message: `The source derives ${derivedTag} from the cluster's version, so it is kept instead of ${pinnedTag}.`,
});

/** The release whose digest `image` is pinned to, if that is not the one of its tag. One architecture's digest matches none. */
async function findPinnedRelease(request: SourceRequest, image: Image, minor: Minor): Promise<string | undefined> {
  if (!image.digest || !parseRelease(image.tag)) return undefined;
  const manifest = await readManifest(request, image);
  if (manifest.kind !== 'present' || !manifest.digest || manifest.digest === image.digest) return undefined;

  const catalog = await openCatalog(request, image.repository);
  const listing = await catalog.listTags();
  if (listing.kind === 'unknown') return undefined;
  const releases = [...listing.tags.keys()]
    .flatMap((tag) => parseRelease(tag) ?? [])
    .toSorted((a, b) => Math.abs(a.minor - minor) - Math.abs(b.minor - minor) || compare(b.tag, a.tag))
    .slice(0, MAX_SEARCHED_RELEASE_COUNT);
  async function readDigest({ tag }: { tag: string }): Promise<string | undefined> {
    const listedDigest = listing.kind === 'complete' ? listing.tags.get(tag) : undefined;
    const other = listedDigest ? undefined : await catalog.getManifest(tag);
    return other?.kind === 'present' ? other.digest : listedDigest;
  }
  const digests = await pMap(releases, readDigest, { concurrency: MANIFEST_CONCURRENCY });
  return releases[digests.indexOf(image.digest)]?.tag;
}

const createForeignDigestFinding = ({ tag }: Image, effectiveTag?: string): Finding => ({
  code: 'digest-mismatch',
  severity: 'warning',
  message: `The pinned digest is that of ${effectiveTag}, which therefore runs instead of ${tag}.`,
});
