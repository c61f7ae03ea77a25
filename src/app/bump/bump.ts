// Plans the edits that bring the selected declarations to a Kubernetes version. It writes nothing.
import { isSourceChangeFinding } from '../../domain/autoscaler/owner.ts';
import { formatImage } from '../../domain/model/image.ts';
import {
  applyIgnoredFindings,
  createCondition,
  type Finding,
  isErrorFinding,
  isInSyncOrSkipped,
  type OutcomeDetails,
} from '../../domain/model/outcome.ts';
import { getEffectiveVersion } from '../../domain/model/version.ts';
import { listUpgradeNotes } from '../../domain/preflight/notes.ts';
import { findPreflightBlocker } from '../../domain/preflight/preflight.ts';
import { UPSTREAM_REPOSITORY } from '../../domain/releases/selection.ts';
import { findNextChange } from '../../sources/edit/changes.ts';
import type { FileChange } from '../../sources/edit/diff.ts';
import { editDeclaration, formatDeclarations, isAffected } from '../../sources/edit/edit-declaration.ts';
import { selectDeclarations, type UnitDeclaration } from '../../sources/edit/select-declarations.ts';
import { findMinimumChart } from '../../sources/model/chart-version.ts';
import type { Installation } from '../../sources/model/declaration.ts';
import { checkInstallation, checkUnknownFlags, listStrategyWarnings } from '../../sources/model/preflight.ts';
import {
  buildSourceOutcome,
  createUnsupportedCondition,
  type EditSummary,
  type SourceOutcome,
} from '../../sources/model/source-outcome.ts';
import type { Revision, Sources } from '../../sources/model/units.ts';
import { formatExcerpt } from '../../util/text.ts';
import { evaluateDeclaration } from '../check/check.ts';
import {
  resolveSourceImage,
  selectSourceImage,
  type SourceRequest,
  type SourceSelection,
} from '../check/select-image.ts';

export interface BumpPlan {
  outcomes: SourceOutcome[];
  changes: FileChange[];
}

interface DeclarationResult {
  condition: OutcomeDetails;
  /** Undefined if the declaration is left as it is. */
  revision?: Revision;
  edits?: EditSummary[];
  /** The declaration after its edits. */
  installation?: Installation;
}

/** With `clusterNames`, the version is known for those clusters only. */
export async function planBump(request: SourceRequest, sources: Sources, clusterNames?: string[]): Promise<BumpPlan> {
  const { selected, others, isAmbiguous } = selectDeclarations(sources, clusterNames);
  const blocked = new Map<UnitDeclaration, DeclarationResult>();
  const selections = new Map<UnitDeclaration, SourceSelection>();
  for (const subject of selected.toSorted((a, b) => Number(!!a.unit.isValuesFile) - Number(!!b.unit.isValuesFile))) {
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
      // The rest of the declarations come first, so every refusal is known by now.
      const refused = subject.unit.isValuesFile ? findRefusedOwner(others, blocked) : undefined;
      if (refused) {
        blocked.set(subject, { condition: createOrphanCondition(subject, refused) });
        continue;
      }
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
  // A pull request's tag was selected for a cluster, whose own preflight has run.
  if (!request.target) for (const [subject, result] of results) results.set(subject, await applyCheck(request, result));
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

const findRefusedOwner = (
  others: UnitDeclaration[],
  blocked: Map<UnitDeclaration, DeclarationResult>,
): UnitDeclaration | undefined =>
  [...blocked.keys(), ...others.filter(({ declaration }) => declaration.kind === 'unsupported')].find(
    ({ unit, declaration }) => !unit.isValuesFile && (declaration.kind === 'unsupported' || declaration.chart),
  );

/** A new tag without the chart raise that it needs would leave the autoscaler hanging. */
const createOrphanCondition = ({ unit }: UnitDeclaration, refused: UnitDeclaration): OutcomeDetails =>
  createCondition(
    'blocked',
    'unsupported-source',
    `${formatExcerpt(unit.path)} may feed ${formatDeclarations([refused])}, which is not edited, so it is left as it is. Change both together.`,
  );

/** Adds whatever would fail `check` after the edits, so that the two commands agree on their exit codes. */
async function applyCheck(request: SourceRequest, result: DeclarationResult): Promise<DeclarationResult> {
  const { condition, installation } = result;
  if (!installation) return result;
  const checked = await evaluateDeclaration({ ...request, ports: { ...request.ports, log() {} } }, installation);
  const errors = checked.findings?.filter(isErrorFinding) ?? [];
  if (isInSyncOrSkipped(checked) && errors.length === 0) return result;
  if (condition.status === 'in-sync') return { condition: checked };

  const { reason = 'not-checked', message } = checked;
  const causes: Finding[] = errors.length > 0 ? errors : [{ code: reason, severity: 'error', message }];
  const findings = condition.findings?.filter((finding) => !causes.some((cause) => cause.message === finding.message));
  return { ...result, condition: { ...condition, findings: [...causes, ...(findings ?? [])] } };
}

function planDeclaration(
  { minor, settings }: SourceRequest,
  sources: Sources,
  revision: Revision,
  subject: UnitDeclaration,
  { selection, desired, effectiveTag, findings: selectionFindings }: SourceSelection,
  protectedDeclarations: UnitDeclaration[],
): DeclarationResult {
  const { declaration } = subject;
  const kept = selection.kind === 'keep' ? selection.condition : undefined;
  const findings = [...selectionFindings, ...(kept?.findings ?? [])];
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
    ...checkInstallation(installation, target.version, getEffectiveVersion(effectiveTag, minor)),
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
    installation,
  };
}

async function describeManualChange(request: SourceRequest): Promise<string> {
  const { minor } = request;
  const { target } = await resolveSourceImage(request, { repository: UPSTREAM_REPOSITORY });
  const chart = findMinimumChart(getEffectiveVersion(target?.tag, minor));
  return `Manually set the image tag to ${target?.tag ?? `a v1.${minor} release`}, and use chart ${chart} or later, or RBAC with the same rules.`;
}
