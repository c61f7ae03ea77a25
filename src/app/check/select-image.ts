// Selects the image for a declaration, as `plan` does for a cluster.
import { formatNamespacedName } from '../../domain/autoscaler/autoscaler.ts';
import type { Scope } from '../../domain/model/cluster.ts';
import { type Image, parseImage } from '../../domain/model/image.ts';
import { createNotCheckedFinding } from '../../domain/model/outcome.ts';
import type { Settings } from '../../domain/model/settings.ts';
import { type Minor, parseRelease } from '../../domain/model/version.ts';
import { formatDesiredImage, type ImageSelection, selectImage } from '../../domain/releases/image-policy.ts';
import { KNOWN_BAD } from '../../domain/releases/releases.ts';
import { type Resolution, type Target, UPSTREAM_REPOSITORY } from '../../domain/releases/selection.ts';
import { getTagText } from '../../domain/sources/changes.ts';
import type { Installation } from '../../domain/sources/declaration.ts';
import { hasUnknownRepository } from '../../domain/sources/preflight.ts';
import { replaceText } from '../../domain/sources/text.ts';
import type { Ports } from '../reconcile/ports.ts';
import { resolveImage } from '../reconcile/resolve.ts';

export interface SourceRequest {
  ports: Pick<Ports, 'getCatalog' | 'log'>;
  minor: Minor;
  settings: Settings;
  scope?: Scope;
  /** A tag that was already selected for a cluster. It replaces discovery. */
  target?: Pick<Target, 'tag' | 'source'>;
}

export interface SourceSelection {
  resolution: Resolution;
  selection: ImageSelection;
  /** The declared image if `selection` keeps it. */
  desired: Image;
}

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

export async function selectSourceImage(request: SourceRequest, installation: Installation): Promise<SourceSelection> {
  const { minor, settings } = request;
  const declared = parseImage(installation.autoscaler.image);
  const isRepositoryKnown = !hasUnknownRepository(installation);
  const resolved = await resolveSourceImage(
    request,
    isRepositoryKnown ? declared : { ...declared, repository: UPSTREAM_REPOSITORY },
    formatNamespacedName(installation.autoscaler),
  );

  let target = resolved.target && {
    ...resolved.target,
    ...(!isRepositoryKnown && { repository: declared.repository }),
  };
  if (target && target.source !== 'override' && isDerivedRelease(installation, minor))
    target = { ...target, ...declared, source: 'registry' };
  const isUnconfirmed = !isRepositoryKnown && target?.source !== 'override';
  const findings = isUnconfirmed
    ? [createNotCheckedFinding('The image repository cannot be evaluated, so the tag was not looked up in it.')]
    : [];

  // An empty tag is a default that the repository does not show, so any target improves on it.
  const running = declared.tag === '' ? { ...declared, tag: 'v1.0.0' } : declared;
  const selection = selectImage({ minor, settings, trigger: 'manual', running, isManaged: false, target });
  return {
    resolution: { target, findings: [...resolved.findings, ...findings] },
    selection,
    desired: selection.kind === 'update' ? parseImage(formatDesiredImage(declared, selection.target)) : declared,
  };
}

/** True for a tag such as `v${cluster_version}.0`, which follows the cluster and has no literal to edit. */
function isDerivedRelease({ image }: Installation, minor: Minor): boolean {
  const tagText = getTagText(image);
  return (
    parseRelease(tagText.value)?.minor === minor &&
    !KNOWN_BAD.has(tagText.value) &&
    replaceText(tagText, 'v1').length === 0
  );
}
