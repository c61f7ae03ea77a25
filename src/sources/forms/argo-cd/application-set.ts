// Argo CD's ApplicationSet: one application for each set of parameters that its generators give for the target minor.
import { formatMinor, type Minor } from '../../../domain/model/version.ts';
import type { ResourceGroup, SourceContext } from '../../context.ts';
import { getTagText } from '../../edit/changes.ts';
import type { Resource } from '../../model/declaration.ts';
import type { SourceText } from '../../model/text.ts';
import {
  getEntries,
  getItems,
  getPath,
  getString,
  getText,
  isAbsent,
  NULL_VALUE,
  type UnknownValue,
  type Value,
} from '../../model/value.ts';
import { createRefusal, readApplication } from './application.ts';
import { listParameterSets, type ParameterSet, substituteParameters } from './generators.ts';
import { mergeValues, type ResolveConflict } from './merge.ts';
import { redirectEditsToCopy } from './minor-entry.ts';
import {
  createCause,
  findUnknownField,
  hasAutoscaler,
  isAutoscalerDeployment,
  mayIgnoreField,
  RENDER_ADVICE,
} from './restrictions.ts';
import { parseVersionLabel } from './selector.ts';

interface GeneratedApplication extends ParameterSet {
  groups: ResourceGroup[];
}

const RELEVANT_PATCH_KEY = /\b(?:sources?|sourceHydrator|ignoreDifferences|image-list)\b/;
// An action whose output may be a key of the application or of its `spec`.
const TOP_LEVEL_ACTION =
  /^(?: {0,2}|spec: *)\{\{(?!-?\s*(?:if|else|end|range|with|\/\*|\$\w+ *:?=)|.*\bnindent +(?:[4-9]|\d\d))/m;

/** An empty field of a generator's template is unset, and `valuesObject` is one field. */
const resolveTemplateConflict: ResolveConflict = (base, override, key) => {
  if (isAbsent(override) || getString(override) === '' || (override.kind === 'list' && getItems(override).length === 0))
    return base;
  return key === 'valuesObject' ? override : undefined;
};

export function readApplicationSet(context: SourceContext, { value }: Resource): ResourceGroup[] {
  const template = getPath(value, 'spec', 'template') ?? NULL_VALUE;
  const generators = getPath(value, 'spec', 'generators') ?? NULL_VALUE;
  const isGoTemplate = getString(value, 'spec', 'goTemplate') === 'true';
  const namedMinors = new Set<Minor>();

  const partitionPrefix = `${getString(value, 'metadata', 'name')}/`;

  function generateApplications(minor: Minor, currentGenerators = generators): GeneratedApplication[] {
    const sets = getItems(currentGenerators).flatMap((generator) => {
      const override = getEntries(generator)
        .map(([, options]) => getPath(options, 'template'))
        .find((candidate) => candidate?.kind === 'map');
      const merged = override ? mergeValues(template, override, resolveTemplateConflict) : template;
      return listParameterSets({ context, isGoTemplate, minor, namedMinors }, generator).map((set) => ({
        set,
        merged,
      }));
    });
    return sets.flatMap(({ set, merged }, index) => {
      // The applications of a set with entries by minor are compared with each other, and a new entry shifts their indexes.
      const partition = namedMinors.size === 0 ? partitionPrefix + index : undefined;
      if (partition && context.partition?.startsWith(partitionPrefix) && context.partition !== partition) return [];
      const application = { ...substituteParameters(merged, set.parameters), locate: value.locate };
      const groups = readApplication(context, { value: application }, merged);
      const result = set.mismatch && hasAutoscaler(groups) ? [createRefusal(set.mismatch)] : groups;
      return { ...set, groups: result.map((group) => ({ ...group, partition })) };
    });
  }

  const applications = generateApplications(context.minor);
  const getDistance = (minor: Minor): number => Math.abs(minor - context.minor);
  // Reading the applications of other minors also keeps their files from being edited on their own.
  const otherMinors = [...namedMinors]
    .filter((minor) => minor !== context.minor)
    .toSorted((a, b) => getDistance(a) - getDistance(b) || a - b)
    .map((minor) => ({ minor, groups: listMinorGroups(generateApplications(minor)) }))
    .filter(({ groups }) => hasAutoscaler(groups));
  const [nearest] = otherMinors;
  let groups = applications.flatMap((application) => application.groups);

  if (nearest) {
    const target = formatMinor(context.minor);
    const otherGroups = otherMinors.flatMap((other) => other.groups);
    // A tag that is the chart's default also depends on the chart's version.
    const otherLiterals = new Set(
      otherGroups
        .flatMap((group) => [
          ...listTags(group),
          ...(listTags(group).some((tag) => !tag.locate(0)) ? listChartVersions(group) : []),
        ])
        .flatMap(identifyLiteral),
    );
    const isShared = (group: ResourceGroup): boolean =>
      [...listTags(group), ...listChartVersions(group)]
        .flatMap(identifyLiteral)
        .some((literal) => otherLiterals.has(literal));
    const refusal = createRefusal(
      createCause(
        `generators by Kubernetes minor, whose image tags are not separate for ${target}`,
        generators,
        `Add a generator or an element for ${target} with its own tag, or update the element of a cluster that moves to ${target}. Each other minor must keep a tag of its own.`,
      ),
    );
    if (!hasAutoscaler(listMinorGroups(applications))) {
      const redirected = redirectEditsToCopy(generators, nearest.minor, context.minor);
      const copies = redirected ? generateApplications(nearest.minor, redirected) : [];
      const tags = listMinorGroups(copies).flatMap(listTags);
      const isCopyable =
        tags.length > 0 &&
        copies.every(({ isForMinor, isOpen }) => !isForMinor || isOpen) &&
        tags.every((tag) => identifyLiteral(tag).length > 0 && parseVersionLabel(tag.value) !== context.minor);
      groups = isCopyable ? copies.flatMap((application) => application.groups) : [refusal];
    }
    if (groups.some(isShared)) groups = [refusal];
  }

  const cause = hasAutoscaler(groups) ? findSetRestriction(value) : undefined;
  return cause ? [createRefusal(cause)] : groups;
}

const listMinorGroups = (applications: GeneratedApplication[]): ResourceGroup[] =>
  applications.filter(({ isForMinor }) => isForMinor).flatMap(({ groups }) => groups);

const listTags = ({ resources }: ResourceGroup): SourceText[] =>
  resources
    .filter(isAutoscalerDeployment)
    .flatMap(({ value }) => getItems(value, 'spec', 'template', 'spec', 'containers').slice(0, 1))
    .flatMap((container) => getText(getPath(container, 'image')) ?? [])
    .map((image) => getTagText(image));

const listChartVersions = ({ resources }: ResourceGroup): SourceText[] =>
  resources.filter(isAutoscalerDeployment).flatMap(({ chart }) => getText(chart?.version) ?? []);

/** Two versions have the same result if one edit would change both. It is empty for a version that cannot be edited. */
const identifyLiteral = (version: SourceText): string[] =>
  version
    .splice(Number(version.value.startsWith('v')), version.value.length, '0')
    .slice(0, 1)
    .map((edits) => JSON.stringify(edits));

/** Why the applications that exist may differ from the template. */
function findSetRestriction(applicationSet: Value): UnknownValue | undefined {
  const spec = getPath(applicationSet, 'spec');
  const patch = getPath(spec, 'templatePatch');
  if (patch && [RELEVANT_PATCH_KEY, TOP_LEVEL_ACTION].some((pattern) => pattern.test(getString(patch) ?? '')))
    return createCause('a templatePatch', patch, RENDER_ADVICE);

  const policy = getPath(spec, 'syncPolicy', 'applicationsSync');
  const frozen = /^create-(?:only|delete)$/.test(getString(policy) ?? '')
    ? policy
    : getItems(spec, 'ignoreApplicationDifferences').find((rule) =>
        ['source', 'sources', 'sourceHydrator'].some((field) => mayIgnoreField(rule, ['spec', field])),
      );
  const advice = 'Change the generated Application as well as this file, or let the ApplicationSet update its source.';
  return frozen
    ? createCause('a live Application that is not updated from its template', frozen, advice)
    : findUnknownField(spec);
}
