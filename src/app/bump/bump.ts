// Plans the edits that bring the selected declarations to a Kubernetes version. It writes nothing.
import { isSourceChangeFinding } from '../../domain/autoscaler/owner.ts';
import { formatImage, parseImage } from '../../domain/model/image.ts';
import { applyIgnoredFindings, createCondition, type SyncCondition } from '../../domain/model/outcome.ts';
import { getEffectiveVersion } from '../../domain/model/version.ts';
import { listUpgradeNotes } from '../../domain/preflight/notes.ts';
import { findPreflightBlocker } from '../../domain/preflight/preflight.ts';
import { UPSTREAM_REPOSITORY } from '../../domain/releases/selection.ts';
import { findNextChange } from '../../domain/sources/changes.ts';
import { findMinimumChart } from '../../domain/sources/chart-version.ts';
import type { FileChange } from '../../domain/sources/diff.ts';
import { checkInstallation, checkUnknownFlags, listStrategyWarnings } from '../../domain/sources/preflight.ts';
import {
  buildSourceOutcome,
  createUnsupportedCondition,
  type EditSummary,
  type SourceOutcome,
} from '../../domain/sources/source-outcome.ts';
import { formatExcerpt } from '../../util/text.ts';
import {
  resolveSourceImage,
  selectSourceImage,
  type SourceRequest,
  type SourceSelection,
} from '../check/select-image.ts';
import { editDeclaration, formatDeclarations, isAffected } from './edit-declaration.ts';
import type { Revision, Sources } from './ports.ts';
import { selectDeclarations, type UnitDeclaration } from './select-declarations.ts';

export interface BumpPlan {
  outcomes: SourceOutcome[];
  changes: FileChange[];
}

interface DeclarationResult {
  condition: SyncCondition;
  /** Undefined if the declaration is left as it is. */
  revision?: Revision;
  edits?: EditSummary[];
}

/** With `clusterNames`, the version is known for those clusters only. */
export async function planBump(request: SourceRequest, sources: Sources, clusterNames?: string[]): Promise<BumpPlan> {
  const { selected, others, isAmbiguous } = selectDeclarations(sources, clusterNames);
  const blocked = new Map<UnitDeclaration, DeclarationResult>();
  const selections = new Map<UnitDeclaration, SourceSelection>();
  for (const subject of selected) {
    const { declaration } = subject;
    if (declaration.kind === 'unsupported') {
      blocked.set(subject, { condition: createUnsupportedCondition(declaration, await describeManualChange(request)) });
    } else if (isAmbiguous) {
      const message = `${formatDeclarations(selected)} may serve other clusters, and no declaration names ${formatExcerpt(clusterNames?.join(' or ') ?? '')}. Run \`bump\` with --kubernetes-version once all of them run that version.`;
      blocked.set(subject, { condition: createCondition('blocked', 'shared-source', message) });
    } else selections.set(subject, await selectSourceImage(request, declaration));
  }

  /** Starts again if a declaration turns out to be blocked after a literal that it shares was edited for another. */
  function editDeclarations(): { revision: Revision; results: Map<UnitDeclaration, DeclarationResult> } {
    const results = new Map<UnitDeclaration, DeclarationResult>();
    let revision: Revision = new Map();
    const protectedDeclarations = [...others, ...blocked.keys()];
    for (const [subject, selection] of selections) {
      if (blocked.has(subject)) continue;
      // A result does not keep its revision, which holds a copy of each edited file.
      const { revision: editedRevision, ...result } = planDeclaration(
        request,
        sources,
        revision,
        subject,
        selection,
        protectedDeclarations,
      );
      (editedRevision ? results : blocked).set(subject, result);
      if (editedRevision) revision = editedRevision;
      else if (isAffected(subject, revision)) return editDeclarations();
      else protectedDeclarations.push(subject);
    }
    return { revision, results };
  }

  const { revision, results } = editDeclarations();
  const outcomes = selected.flatMap((subject) => {
    const result = blocked.get(subject) ?? results.get(subject);
    return result
      ? {
          ...buildSourceOutcome(subject.declaration, subject.unit.path, request.minor, result.condition),
          edits: result.edits,
        }
      : [];
  });
  return { outcomes, changes: sources.listChanges(revision) };
}

function planDeclaration(
  { minor, settings }: SourceRequest,
  sources: Sources,
  revision: Revision,
  subject: UnitDeclaration,
  { resolution, selection, desired }: SourceSelection,
  protectedDeclarations: UnitDeclaration[],
): DeclarationResult {
  const { declaration } = subject;
  const kept = selection.kind === 'keep' ? selection.condition : undefined;
  const findings = [...resolution.findings, ...(kept?.findings ?? [])];
  if (kept && kept.status !== 'in-sync')
    return { condition: { ...kept, findings: applyIgnoredFindings(settings, findings) } };

  const desiredImage = formatImage(desired);
  const target = { image: { ...desired, tag: desired.tag ?? '' }, version: getEffectiveVersion(desired.tag, minor) };
  const result = editDeclaration(sources, revision, subject, target, protectedDeclarations);
  if (result.kind === 'blocked')
    return { condition: { ...result.condition, desiredImage, findings: applyIgnoredFindings(settings, findings) } };

  const { installation, edits } = result;
  const previousImage = declaration.kind === 'installation' ? declaration.autoscaler.image : desiredImage;
  findings.push(
    ...checkUnknownFlags(installation),
    ...checkInstallation(installation, target.version, getEffectiveVersion(parseImage(previousImage).tag, minor)),
    ...listStrategyWarnings(installation),
    ...listUpgradeNotes(installation.autoscaler, minor, previousImage, desiredImage).filter(
      (finding) => !isSourceChangeFinding(finding),
    ),
  );
  const details = { desiredImage, findings: applyIgnoredFindings(settings, findings) };
  const blocker = findPreflightBlocker(details.findings);
  if (blocker) return { condition: { ...blocker, ...details } };

  const needsChange = declaration.kind === 'installation' && findNextChange(declaration, target) !== undefined;
  const message =
    edits.length > 0
      ? 'The source would change.'
      : 'The source would change, through the edits for another declaration.';
  return {
    condition: { ...(needsChange || !kept ? createCondition('drifted', 'plan', message) : kept), ...details },
    revision: result.revision,
    edits,
  };
}

async function describeManualChange(request: SourceRequest): Promise<string> {
  const { minor } = request;
  const { target } = await resolveSourceImage(request, { repository: UPSTREAM_REPOSITORY });
  const chart = findMinimumChart(getEffectiveVersion(target?.tag, minor));
  return `Manually set the image tag to ${target?.tag ?? `a v1.${minor} release`}, and use chart ${chart} or later, or RBAC with the same rules.`;
}
