// Runs the image selection and the preflight of `plan` on a declaration instead of a cluster.
import { createInactiveCondition, hasReplicas } from '../../domain/autoscaler/autoscaler.ts';
import { formatImage, type Image, parseImage } from '../../domain/model/image.ts';
import { applyIgnoredFindings, createCondition, type SyncCondition } from '../../domain/model/outcome.ts';
import type { Settings } from '../../domain/model/settings.ts';
import { formatMinor, getEffectiveVersion } from '../../domain/model/version.ts';
import { WOULD_CHANGE } from '../../domain/plan/blockers.ts';
import { listUpgradeNotes } from '../../domain/preflight/notes.ts';
import { checkStrategy, findPreflightBlocker } from '../../domain/preflight/preflight.ts';
import { formatDesiredImage } from '../../domain/releases/image-policy.ts';
import type { Resolution } from '../../domain/releases/selection.ts';
import type { Declaration } from '../../domain/sources/declaration.ts';
import {
  checkChartDiscovery,
  checkInstallation,
  checkUnknownFlags,
  hasUnknownRepository,
  listStrategyWarnings,
} from '../../domain/sources/preflight.ts';
import { createUnsupportedCondition } from '../../domain/sources/source-outcome.ts';
import { selectSourceImage, type SourceRequest } from './select-image.ts';

export async function checkDeclaration(request: SourceRequest, declaration: Declaration): Promise<SyncCondition> {
  const { minor, settings } = request;
  if (declaration.kind === 'unsupported')
    return createUnsupportedCondition(
      declaration,
      `Render it, and pipe the result into \`check - --kubernetes-version ${formatMinor(minor)}\`.`,
    );

  const { autoscaler } = declaration;
  if (!hasReplicas(autoscaler)) return createInactiveCondition([autoscaler]);
  const { resolution, selection, desired } = await selectSourceImage(request, declaration);
  const declaredVersion =
    selection.kind === 'update' ? getEffectiveVersion(parseImage(autoscaler.image).tag, minor) : undefined;
  const unknownFlags = checkUnknownFlags(declaration);
  // The preflight also runs if the source names the desired image: the pull request may have just set it.
  const commonFindings = [
    ...resolution.findings,
    ...unknownFlags,
    ...checkChartDiscovery(declaration),
    ...checkInstallation(declaration, getEffectiveVersion(desired.tag, minor), declaredVersion),
  ];

  if (selection.kind === 'update') {
    const desiredImage = formatImage(desired);
    const findings = applyIgnoredFindings(settings, [
      ...commonFindings,
      ...checkStrategy(autoscaler),
      ...listUpgradeNotes(autoscaler, minor, autoscaler.image, desiredImage),
    ]);
    return { ...(findPreflightBlocker(findings) ?? WOULD_CHANGE), desiredImage, findings };
  }
  const { condition } = selection;
  const findings = applyIgnoredFindings(settings, [
    ...commonFindings,
    ...(condition.findings ?? []),
    ...listStrategyWarnings(declaration),
  ]);
  const blocker = condition.status === 'blocked' ? undefined : findPreflightBlocker(findings);
  if (blocker) return { ...blocker, message: `${autoscaler.image} would not work with these manifests.`, findings };
  if (condition.status !== 'in-sync') return { ...condition, findings };

  const isUnevaluated =
    unknownFlags.length > 0 || (hasUnknownRepository(declaration) && resolution.findings.length > 0);
  if (isUnevaluated && !settings.ignoreFindings.includes('not-checked'))
    return {
      ...createCondition(
        'blocked',
        'unsupported-source',
        'The tag is in sync, but a part of the declaration cannot be evaluated.',
      ),
      findings,
    };
  return { ...(checkImageExists(desired, resolution, settings) ?? condition), findings };
}

/**
 * Returns a condition unless the registry confirmed `image`, or an override names it. An image that runs in a cluster
 * exists, but a tag in a manifest may be a typing error.
 */
function checkImageExists(
  image: Image,
  { target, findings }: Resolution,
  settings: Settings,
): SyncCondition | undefined {
  if (target?.source === 'override') return undefined;
  if (findings.length > 0) {
    return settings.ignoreFindings.includes('not-checked')
      ? undefined
      : createCondition(
          'failed',
          'api-error',
          `The registry could not confirm that ${image.tag} exists and is the newest patch.`,
        );
  }
  if (target?.tag === image.tag) return undefined;
  const condition = createCondition('drifted', 'no-image', `The registry has no ${image.tag}.`);
  if (!target || target.source === 'bundled') return condition;
  return {
    ...condition,
    message: `${condition.message} Its newest is ${target.tag}.`,
    desiredImage: formatDesiredImage(image, target),
  };
}
