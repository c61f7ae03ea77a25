// Runs the image selection and the preflight of `plan` on a declaration instead of a cluster.
import { createInactiveCondition, hasReplicas } from '../../domain/autoscaler/autoscaler.ts';
import { formatImage, type Image } from '../../domain/model/image.ts';
import {
  applyIgnoredFindings,
  createCondition,
  createNotCheckedFinding,
  type OutcomeDetails,
} from '../../domain/model/outcome.ts';
import { formatMinor, getEffectiveVersion, type Minor, parseTagMinor } from '../../domain/model/version.ts';
import { listUpgradeNotes } from '../../domain/preflight/notes.ts';
import { checkStrategy, findPreflightBlocker } from '../../domain/preflight/preflight.ts';
import { WOULD_CHANGE } from '../../domain/reconcile/blockers.ts';
import { formatDesiredImage } from '../../domain/releases/image-policy.ts';
import { findDeliveryChange } from '../../sources/edit/changes.ts';
import type { Declaration, Installation } from '../../sources/model/declaration.ts';
import {
  checkChartDiscovery,
  checkInstallation,
  checkUnknownFlags,
  hasUnknownRepository,
  listStrategyWarnings,
} from '../../sources/model/preflight.ts';
import { createUnsupportedCondition } from '../../sources/model/source-outcome.ts';
import { formatExcerpt } from '../../util/text.ts';
import { readManifest, selectSourceImage, type SourceRequest, type SourceSelection } from './select-image.ts';

export async function evaluateDeclaration(request: SourceRequest, declaration: Declaration): Promise<OutcomeDetails> {
  const { minor, settings } = request;
  if (declaration.kind === 'unsupported')
    return createUnsupportedCondition(
      declaration,
      `Render it, and pipe the result into \`check - --kubernetes-version ${formatMinor(minor)}\`.`,
    );

  const { autoscaler } = declaration;
  if (!hasReplicas(autoscaler)) return createInactiveCondition([autoscaler]);
  // Otherwise each upstream release would fail every pipeline.
  const selected = await selectSourceImage(request, declaration, { acceptsOlderPatch: true });
  const { selection, desired, effectiveTag } = selected;
  const declaredVersion = selection.kind === 'update' ? getEffectiveVersion(effectiveTag, minor) : undefined;
  // The preflight also runs if the source names the desired image: the pull request may have just set it.
  const commonFindings = [
    ...selected.findings,
    ...checkUnknownFlags(declaration),
    ...checkChartDiscovery(declaration),
    ...checkInstallation(declaration, getEffectiveVersion(desired.tag, minor), declaredVersion),
  ];
  const tooNew = findTooNewCondition(effectiveTag, minor);

  if (selection.kind === 'update') {
    const desiredImage = formatImage(desired);
    const findings = applyIgnoredFindings(settings, [
      ...commonFindings,
      ...checkStrategy(autoscaler),
      ...listUpgradeNotes(autoscaler, minor, autoscaler.image, desiredImage),
    ]);
    return { ...(tooNew ?? findPreflightBlocker(findings) ?? WOULD_CHANGE), desiredImage, findings };
  }
  const { condition } = selection;
  const findings = applyIgnoredFindings(settings, [
    ...commonFindings,
    ...(condition.findings ?? []).map((finding) =>
      finding.code === 'newer-patch' ? { ...finding, fix: NEWER_PATCH_FIX } : finding,
    ),
    ...listStrategyWarnings(declaration),
  ]);
  if (condition.status === 'blocked') return { ...condition, findings };
  if (tooNew) return { ...tooNew, findings };
  const blocker = findPreflightBlocker(findings);
  if (blocker) return { ...blocker, message: `${autoscaler.image} would not work with these manifests.`, findings };
  const unconfirmed =
    condition.status === 'in-sync'
      ? (findUndeliveredCondition(declaration, desired, minor) ?? (await confirmImage(request, declaration, selected)))
      : undefined;
  return { ...(unconfirmed ?? condition), findings: [...findings, ...(unconfirmed?.findings ?? [])] };
}

const NEWER_PATCH_FIX = '`eks-autoscaler-sync bump` takes it. With `followPatches: true`, `check` requires it.';

const findTooNewCondition = (tag: string | undefined, minor: Minor): OutcomeDetails | undefined =>
  (parseTagMinor(tag) ?? minor) > minor
    ? createCondition(
        'blocked',
        'too-new',
        `The source declares ${tag}, which is newer than Kubernetes ${formatMinor(minor)}. It may wait there for an API that is not served, and never scale.`,
      )
    : undefined;

/** For a declared image that a controller would replace, as with Flux's image automation. */
function findUndeliveredCondition(installation: Installation, image: Image, minor: Minor): OutcomeDetails | undefined {
  const target = { image: { ...image, tag: image.tag ?? '' }, version: getEffectiveVersion(image.tag, minor) };
  const change = findDeliveryChange(installation, target);
  if (!change) return undefined;
  const message = `The tag is in sync, but would not stay deployed: ${formatExcerpt(`${change.action}, because ${change.reason}`, 600)}.`;
  return change.options.length > 0
    ? createCondition('drifted', 'plan', message)
    : createCondition('blocked', 'unsupported-source', message);
}

/**
 * Returns a condition unless the registry confirms the declared image, or an override names it. An image that runs in a
 * cluster exists, but a tag in a manifest may be a typing error.
 */
async function confirmImage(
  request: SourceRequest,
  installation: Installation,
  { desired, resolution: { target, findings } }: SourceSelection,
): Promise<OutcomeDetails | undefined> {
  if (target?.tagOrigin === 'override' || hasUnknownRepository(installation)) return undefined;
  const isConfirmed = findings.length === 0 && target?.tag === desired.tag;
  const manifest = isConfirmed || findings.length > 0 ? undefined : await readManifest(request, desired);
  if (findings.length > 0 || manifest?.kind === 'unknown') {
    if (request.settings.ignoreFindings.includes('not-checked')) return undefined;
    const failure = createCondition(
      'failed',
      'api-error',
      `The registry could not confirm that ${desired.tag} exists.`,
    );
    return { ...failure, findings: manifest?.kind === 'unknown' ? [createNotCheckedFinding(manifest.reason)] : [] };
  }
  if (manifest?.kind !== 'absent') return undefined;
  const condition = createCondition('drifted', 'no-image', `The registry has no ${desired.tag}.`);
  if (!target || target.tagOrigin === 'bundled') return condition;
  return {
    ...condition,
    message: `${condition.message} Its newest is ${target.tag}.`,
    desiredImage: formatDesiredImage(desired, target),
  };
}
