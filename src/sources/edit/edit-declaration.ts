// Makes all the changes that one declaration needs, in memory, or none.
import type { Flag } from '../../domain/autoscaler/command-line.ts';
import { createCondition, type OutcomeDetails } from '../../domain/model/outcome.ts';
import { findFlagRejection } from '../../domain/preflight/flags.ts';
import { formatExcerpt } from '../../util/text.ts';
import type { Installation } from '../model/declaration.ts';
import type { EditSummary } from '../model/source-outcome.ts';
import { formatLocation, type TextEdit } from '../model/text.ts';
import type { Revision, Sources } from '../model/units.ts';
import { getString } from '../model/value.ts';
import { type Change, type ChangeTarget, findNextChange } from './changes.ts';
import type { UnitDeclaration } from './select-declarations.ts';

export type EditResult =
  | { kind: 'edited'; revision: Revision; installation: Installation; edits: EditSummary[] }
  | { kind: 'blocked'; condition: OutcomeDetails };

// More than the flags, rules and values of any real declaration.
const MAX_CHANGE_COUNT = 60;

function readInstallation({ unit, index, declaration }: UnitDeclaration, revision: Revision): Installation | undefined {
  const current = revision.size === 0 ? declaration : unit.readDeclaration(revision, index);
  return current?.kind === 'installation' && declaration.kind === 'installation' ? current : undefined;
}

/** Changes if an edit changes what the installation runs. */
const getFingerprint = ({ autoscaler: { image, flags, environment }, chart }: Installation): string =>
  JSON.stringify([image, flags, environment, getString(chart?.version)]);

export function isAffected(candidate: UnitDeclaration, revision: Revision): boolean {
  const { unit, declaration } = candidate;
  if (declaration.kind === 'unsupported' || unit.dependencies.isDisjointFrom(revision)) return false;
  const current = readInstallation(candidate, revision);
  return !current || getFingerprint(current) !== getFingerprint(declaration);
}

/** `protectedDeclarations` must evaluate to what they did before. */
export function editDeclaration(
  sources: Sources,
  initialRevision: Revision,
  subject: UnitDeclaration,
  target: ChangeTarget,
  protectedDeclarations: UnitDeclaration[],
): EditResult {
  const listUsers = (path: string): UnitDeclaration[] =>
    protectedDeclarations.filter(({ unit }) => unit !== subject.unit && unit.dependencies.has(path));
  const isPermitted = (option: TextEdit[]): boolean =>
    option.every(({ path }) => sources.isSelected(path) && listUsers(path).length === 0);
  const edits: EditSummary[] = [];
  const editedPaths = new Set<string>();
  let revision = initialRevision;

  for (
    let installation = readInstallation(subject, revision);
    installation && edits.length < MAX_CHANGE_COUNT;
    installation = readInstallation(subject, revision)
  ) {
    const change = findNextChange(installation, target);
    if (!change) {
      const affected = protectedDeclarations.filter(
        (other) => !other.unit.dependencies.isDisjointFrom(editedPaths) && isAffected(other, revision),
      );
      if (affected.length > 0) return createSharedResult(`The edit would also change ${formatDeclarations(affected)}.`);
      if (keepsOtherFlags(subject, installation, target)) return { kind: 'edited', revision, installation, edits };
      break;
    }
    const option = change.options.find(isPermitted);
    const [edit] = option ?? [];
    if (!option || !edit)
      return explainBlockedChange(change, installation, (path) => (sources.isSelected(path) ? listUsers(path) : []));
    edits.push({
      ...sources.locateEdit(revision, edit),
      action: formatExcerpt(change.action),
      reason: formatExcerpt(change.reason),
      fixes: change.fixes,
    });
    for (const { path } of option) editedPaths.add(path);
    revision = sources.applyEdits(revision, option);
  }
  const actions = [...new Set(edits.map(({ action }) => action))].join('; ');
  const message = `${formatLocation(subject.declaration.location)}: the edited source did not evaluate to the target, so nothing is changed. Make these changes manually: ${actions}.`;
  return { kind: 'blocked', condition: createCondition('blocked', 'unsupported-source', message) };
}

/** Removing an argument shifts the others, which a JSON patch may address by index. */
function keepsOtherFlags(
  { declaration }: UnitDeclaration,
  { autoscaler }: Installation,
  { version }: ChangeTarget,
): boolean {
  const flags = declaration.kind === 'installation' ? declaration.autoscaler.flags : [];
  const formatFlag = ({ name, inlineValue, nextArgument }: Flag): string =>
    `${name}=${inlineValue ?? nextArgument?.replace(/^-\D.*/s, '') ?? ''}`;
  const newFlags = new Set(autoscaler.flags.map(formatFlag));
  return flags.every((flag) => findFlagRejection(flag, version) || newFlags.has(formatFlag(flag)));
}

export const formatDeclarations = (declarations: UnitDeclaration[]): string =>
  formatExcerpt(
    [
      ...new Set(
        declarations.map(({ unit, declaration }) =>
          unit.path === declaration.location.path ? formatLocation(declaration.location) : unit.path,
        ),
      ),
    ].join(', '),
  );

const createSharedResult = (message: string): EditResult => ({
  kind: 'blocked',
  condition: createCondition('blocked', 'shared-source', message),
});

function explainBlockedChange(
  { action, reason, location, options }: Change,
  installation: Installation,
  listUsers: (path: string) => UnitDeclaration[],
): EditResult {
  const instruction = formatExcerpt(`${action}, because ${reason}`, 600);
  const [[edit] = []] = options;
  if (!edit) {
    const message = `${formatLocation(location ?? installation.location)}: there is no literal to edit. Manually ${instruction}. If other Kubernetes versions share the expression, add a case for this one.`;
    return { kind: 'blocked', condition: createCondition('blocked', 'unsupported-source', message) };
  }
  const users = listUsers(edit.path);
  const cause = users.length > 0 ? `is also used by ${formatDeclarations(users)}` : 'is outside the given path';
  return createSharedResult(`The change belongs in ${edit.path}, which ${cause}: ${instruction}.`);
}
