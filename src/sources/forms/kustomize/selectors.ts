// Which objects a Kustomize selector matches. A result is undefined if it cannot be evaluated.
import { AUTOSCALER_NAME } from '../../context.ts';
import type { ObjectId, Resource } from '../../model/declaration.ts';
import { UNKNOWN } from '../../model/text.ts';
import { getEntries, getItems, getPath, getString, type Value } from '../../model/value.ts';
import { getName, hasKind } from '../../resources.ts';
import { markUnsupported } from '../unknown-keys.ts';

export type Match = boolean | undefined;

export const matchAll = (results: Match[]): Match =>
  results.includes(false) ? false : results.every(Boolean) || undefined;
export const negateMatch = (result: Match): Match => (result === undefined ? undefined : !result);
export const matchAny = (results: Match[]): Match => negateMatch(matchAll(results.map(negateMatch)));

// Escapes, flags, POSIX classes and repetitions that Go and JavaScript read differently, or that backtrack exponentially.
const UNSUPPORTED_SYNTAX = /\\[^-./:dw]|\(\?(?!:)|\[\^?\]|\[:|\{\d|\)[*+]/;
const MAX_BRANCH_COUNT = 2_000_000;

/** `pattern` is one of Go's regular expressions. `prefix` and `suffix` are trusted, and are not counted as branches. */
export function matchPattern(pattern: string, subject: string, prefix = '^(?:', suffix = ')$'): Match {
  const countMatches = (syntax: RegExp): number => pattern.match(syntax)?.length ?? 0;
  const branchCount =
    (subject.length + 1) ** countMatches(/[*+]/g) *
    2 ** countMatches(/\?(?!:)/g) *
    (countMatches(/\|/g) + 1) ** Math.max(1, countMatches(/\(/g));
  if (pattern.includes(UNKNOWN) || UNSUPPORTED_SYNTAX.test(pattern) || branchCount > MAX_BRANCH_COUNT) return undefined;
  try {
    return new RegExp(prefix + pattern + suffix).test(subject) || (subject.includes(UNKNOWN) ? undefined : false);
  } catch {
    return undefined;
  }
}

export const isClusterScoped = (resource: Resource): boolean => hasKind(resource, 'ClusterRole', 'ClusterRoleBinding');

export const getCurrentId = (resource: Resource): ObjectId => ({
  name: resource.currentName ?? getName(resource),
  namespace: getString(resource.value, 'metadata', 'namespace') || 'default',
});

/** The first is the original one, and the last the current one. */
export const listIds = (resource: Resource): ObjectId[] => [...(resource.previousIds ?? []), getCurrentId(resource)];

export const storeCurrentId = (resource: Resource): Resource => ({ ...resource, previousIds: listIds(resource) });

export const listContainers = (value: Value | undefined): Value[] =>
  getItems(value, 'spec', 'template', 'spec', 'containers');

/** A new `metadata.name` also replaces the prefixes and suffixes. */
export function replaceValue(resource: Resource, value: Value): Resource {
  // The old containers are kept if the new ones are unknown, because they show whether the object is an autoscaler.
  const oldContainers = listContainers(resource.value);
  const autoscalerNames = new Set(
    oldContainers
      .filter((container) => AUTOSCALER_NAME.test(getString(container, 'image') ?? ''))
      .map((container) => getString(container, 'name')),
  );
  const cause = listContainers(value)
    .map((container) => (autoscalerNames.has(getString(container, 'name')) ? getPath(container, 'image') : container))
    .find((field) => field?.kind === 'unknown');
  if (cause && !oldContainers.some(({ kind }) => kind === 'unknown')) return markUnsupported(resource, cause);
  return {
    ...resource,
    value,
    currentName: getName({ value }) === getName(resource) ? resource.currentName : undefined,
  };
}

/** The chart's model and a generated object have no `apiVersion`. */
function getApiVersion(resource: Resource): string {
  if (hasKind(resource, 'ConfigMap', 'Secret')) return 'v1';
  const defaultGroup = hasKind(resource, 'Deployment') ? 'apps' : 'rbac.authorization.k8s.io';
  return getString(resource.value, 'apiVersion') ?? `${defaultGroup}/v1`;
}

function matchField(selector: Value, field: string, subject: string): Match {
  const pattern = getString(selector, field);
  return pattern ? matchPattern(pattern, subject) : true;
}

export function matchType(resource: Resource, selector: Value): Match {
  const [version = '', group = ''] = getApiVersion(resource).split('/').toReversed();
  const subjects = { group, version, kind: getString(resource.value, 'kind') ?? '' };
  return matchAll(Object.entries(subjects).map(([field, subject]) => matchField(selector, field, subject)));
}

/** The name and the namespace may match different `ids`. */
export function matchIds(resource: Resource, selector: Value, ids: ObjectId[]): Match {
  const namespaceMatch = matchAny(
    ids.map(({ namespace }) => matchField(selector, 'namespace', isClusterScoped(resource) ? '' : namespace)),
  );
  return matchAll([
    matchType(resource, selector),
    matchAny(ids.map(({ name }) => matchField(selector, 'name', name))),
    // A chart's namespace may come from the command that renders it.
    resource.chart && !resource.chart.namespace ? namespaceMatch || undefined : namespaceMatch,
  ]);
}

const SELECTOR_KEYS = ['group', 'version', 'kind', 'name', 'namespace', 'labelSelector', 'annotationSelector'];
const REQUIREMENT = /^(!?) *([\w./-]+)(?: *(==?|!=) *([\w.-]*)| +(in|notin) *\(([\w., -]*)\))?$/;
// `buildMetadata` adds these.
const BUILD_KEY = /config\.kubernetes\.io\/|^app\.kubernetes\.io\/managed-by$/;

function matchRequirement({ value, chart }: Resource, field: string, requirement: string): Match {
  const [, negation, key, operator, operand, setOperator, operands] = REQUIREMENT.exec(requirement.trim()) ?? [];
  const actual = key && getString(value, 'metadata', field, key);
  // The chart's model has only some of its labels.
  if (!key || actual?.includes(UNKNOWN) || (actual === undefined && (chart || BUILD_KEY.test(key)))) return undefined;
  const expected = (operand ?? operands)?.split(',').map((item) => item.trim());
  const isMatch = actual !== undefined && (expected?.includes(actual) ?? true);
  return negation || operator === '!=' || setOperator === 'notin' ? !isMatch : isMatch;
}

/** The label and annotation selectors. Kustomize reads keys in any case, so an unknown key may be a condition too. */
export function matchMetadata(resource: Resource, selector: Value): Match {
  const results = Object.entries({ labels: 'labelSelector', annotations: 'annotationSelector' }).flatMap(
    ([field, key]) =>
      (getString(selector, key)?.match(/(?:\([^()]*\)|[^,])+/g) ?? []).map((requirement) =>
        matchRequirement(resource, field, requirement),
      ),
  );
  return matchAll([...results, getEntries(selector).every(([key]) => SELECTOR_KEYS.includes(key)) || undefined]);
}
