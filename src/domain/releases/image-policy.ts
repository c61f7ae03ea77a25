import { formatImage, type Image } from '../model/image.ts';
import { type Finding, createCondition, type OutcomeDetails } from '../model/outcome.ts';
import type { Settings } from '../model/settings.ts';
import { type Minor, parseTagMinor, parseRelease, formatMinor } from '../model/version.ts';
import { KNOWN_BAD } from './releases.ts';
import { FROZEN_REPOSITORIES, getDesiredRepository, type Target, UPSTREAM_REPOSITORY } from './selection.ts';

/** The cause of a reconciliation. `update` is an EKS update event that may not be a version upgrade. */
export const TRIGGERS = ['upgrade', 'update', 'creation', 'schedule', 'manual'] as const;
export type Trigger = (typeof TRIGGERS)[number];

interface SelectionInput {
  minor: Minor;
  settings: Settings;
  trigger: Trigger;
  running: Image;
  /** True if the service or the CLI set the `running` image. */
  isManaged: boolean;
  target?: Target;
}

export type ImageSelection = { kind: 'update'; target: Target } | { kind: 'keep'; condition: OutcomeDetails };

/** Selects `target` only if it improves on the `running` image. */
export function selectImage(input: SelectionInput): ImageSelection {
  const { minor, settings, trigger, running, isManaged, target } = input;
  const release = parseRelease(running.tag);
  const isTargetRunning = target?.repository === running.repository && target.tag === running.tag;

  if (target?.tagOrigin === 'override') {
    const blocker = findOverrideBlocker(target, minor);
    if (blocker) return keepImage(blocker);
    if (!isTargetRunning) return selectTarget(running, target);
    const condition = createInSyncCondition(running, 'The autoscaler runs the pinned tag.');
    return keepImage({ ...condition, findings: checkDigest(running, target) });
  }
  const correctedTag = findCorrectedTag(running);
  if (correctedTag && target && parseTagMinor(target.tag) === minor) return selectTarget(running, target);
  if (!release && !isManaged && !correctedTag) {
    const message = `${formatImage(running)} is not a release tag, so it is not replaced.`;
    return keepImage(createCondition('blocked', 'custom-image', message));
  }

  const validRelease = release?.minor === minor && !KNOWN_BAD.has(release.tag) ? release : undefined;
  const isInSync = validRelease && running.repository === getDesiredRepository(settings, running.repository);
  const condition = isInSync
    ? createInSyncCondition(running, `The autoscaler matches Kubernetes ${formatMinor(minor)}.`)
    : createNoImageCondition(input);

  if (!target) return keepImage(condition);
  if (isTargetRunning) return keepImage({ ...condition, findings: checkDigest(running, target) });
  if (target.tagOrigin === 'bundled')
    return shouldUseBundledTarget(input, target) ? selectTarget(running, target) : keepImage(condition);
  if (validRelease && (parseRelease(target.tag)?.patch ?? 0) < validRelease.patch) return keepImage(condition);
  if (isInSync && trigger === 'schedule' && !settings.followPatches)
    return keepImage({ ...condition, findings: [createNewerPatchFinding(target)] });
  return selectTarget(running, target);
}

/** Upstream publishes no tag without the `v`, so such a tag is a typing error rather than a custom build. */
export const findCorrectedTag = ({ repository, tag }: Image): string | undefined =>
  [UPSTREAM_REPOSITORY, ...FROZEN_REPOSITORIES].includes(repository) ? parseRelease(`v${tag}`)?.tag : undefined;

const keepImage = (condition: OutcomeDetails): ImageSelection => ({ kind: 'keep', condition });

/** A digest overrides the tag, so an image that is pinned by digest can only change to a known digest. */
function selectTarget(running: Image, target: Target): ImageSelection {
  if (!running.digest || (target.digest && !target.isUncached)) return { kind: 'update', target };
  const image = formatImage({ ...target, digest: undefined });
  const cause = target.digest
    ? `the pull-through cache does not hold ${image} yet. Pull it once by its tag`
    : `the digest of ${image} is unknown`;
  const message = `The image is pinned by digest, and ${cause}.`;
  return keepImage(createCondition('drifted', 'no-image', message));
}

function shouldUseBundledTarget({ minor, settings, running }: SelectionInput, target: Target): boolean {
  const runningMinor = parseTagMinor(running.tag) ?? minor;
  const targetMinor = parseTagMinor(target.tag) ?? 0;
  const movesToMirror = settings.autoscalerRegistryURL !== undefined && running.repository !== target.repository;
  return (
    runningMinor > minor ||
    targetMinor > runningMinor ||
    KNOWN_BAD.has(running.tag ?? '') ||
    (movesToMirror && target.isListingDenied === true && targetMinor === runningMinor)
  );
}

/** Includes the digest of `target` only if `running` is pinned by digest. */
export const formatDesiredImage = (running: Image, target: Target): string =>
  formatImage({ ...target, digest: running.digest && target.digest });

const createInSyncCondition = (running: Image, message: string): OutcomeDetails => ({
  status: 'in-sync',
  message,
  desiredImage: formatImage(running),
});

function createNoImageCondition({ minor, settings, running }: SelectionInput): OutcomeDetails {
  const repository = getDesiredRepository(settings, running.repository);
  const message = `No better image for Kubernetes ${formatMinor(minor)} was found in ${repository}, so ${running.tag} stays.`;
  return createCondition('drifted', 'no-image', message);
}

export const findOverrideBlocker = ({ tag }: Target, minor: Minor): OutcomeDetails | undefined =>
  (parseTagMinor(tag) ?? minor) > minor
    ? createCondition('blocked', 'too-new', `The override ${tag} is newer than Kubernetes ${formatMinor(minor)}.`)
    : undefined;

const createNewerPatchFinding = ({ tag }: Target): Finding => ({
  code: 'newer-patch',
  severity: 'info',
  message: `${tag} is available.`,
  fix: 'Run `eks-autoscaler-sync sync` or `backfill`, or set `followPatches: true`.',
});

/** A mismatch is only a warning, because a single-architecture digest also differs from the digest of the tag. */
function checkDigest({ digest }: Image, target: Target): Finding[] {
  if (!digest || !target.digest || digest === target.digest) return [];
  const message = `The pinned digest is not that of ${target.tag}, and the digest takes precedence over the tag.`;
  return [{ code: 'digest-mismatch', severity: 'warning', message, fix: `image: ${formatImage(target)}` }];
}
