// Helm's precedence: which of a release's values files, inline values and `--set` arguments supplies a value, and where to override it.
import { type EditOptions, sliceText, type SourceText, UNKNOWN } from './text.ts';
import {
  createMap,
  createUnknown,
  getEntries,
  getPath,
  getText,
  isAbsent,
  type Literal,
  markUnknown,
  setPath,
  type Value,
} from './value.ts';

/** One source of chart values. A release lists its layers from the lowest precedence to the highest. */
export interface Layer {
  values: Value;
  /** False if other charts may read it too, in which case no key is added to it. */
  isDedicated: boolean;
  /** True if it takes precedence over an input through which a caller may pass values. */
  overridesInput?: boolean;
  /** True for the values of the installed release, if Helm also keeps the installed chart's defaults. */
  replacesDefaults?: boolean;
}

const AUTOSCALER_KEYS = ['autoDiscovery', 'autoscalingGroups'];

const hasAutoscalerKeys = (values: Value | undefined): boolean =>
  getEntries(values).some(([key]) => AUTOSCALER_KEYS.includes(key));

/** `isOwned` is true if the syntax that holds `values` serves this chart only. */
export const createLayer = (values: Value, isOwned: boolean): Layer => ({
  values,
  isDedicated: isOwned || hasAutoscalerKeys(values),
});

/** The values of the installed release, which an upgrade reuses below its own. */
export const createReusedLayer = (locate: Value['locate'], replacesDefaults: boolean): Layer => ({
  values: createUnknown('the values that are reused from the installed release', locate),
  isDedicated: false,
  replacesDefaults,
});

const findEffectiveLayerIndex = (layers: Layer[], path: string[]): number =>
  layers.findLastIndex(({ values }) => getPath(values, ...path) !== undefined);

/** Undefined if no layer sets `path`, so that the chart's default applies. */
export const getValue = (layers: Layer[], ...path: string[]): Value | undefined =>
  getPath(layers[findEffectiveLayerIndex(layers, path)]?.values, ...path);

/** True if a layer is known to set `path`. Its value may still be unknown. */
export const hasValue = (layers: Layer[], path: string[]): boolean =>
  layers.some(({ values }) =>
    path.every((key, index) => {
      const parent = getPath(values, ...path.slice(0, index));
      return parent?.kind === 'map' && parent.listKeys().includes(key);
    }),
  );

/** Sets `path`, which no layer is known to set, below every layer that could set it. */
export function setDefault(layers: Layer[], path: string[], literal: Literal): EditOptions {
  const limit = layers.findIndex(({ values, overridesInput }) => overridesInput || getPath(values, ...path));
  return layers
    .slice(0, limit < 0 ? undefined : limit)
    .filter(({ isDedicated }) => isDedicated)
    .flatMap(({ values }) => setPath(values, path, literal));
}

/** The entries of the map at `path`, merged across `layers`. */
export const getMergedEntries = (layers: Layer[], ...path: string[]): Map<string, Value> =>
  new Map(layers.flatMap(({ values }) => getEntries(getPath(values, ...path))));

/** Changes the effective literal, or else overrides it in the lowest layer above it. */
export function setValue(layers: Layer[], path: string[], literal: Literal): EditOptions {
  const effectiveIndex = findEffectiveLayerIndex(layers, path);
  const effectiveValue = getValue(layers, ...path);
  // A computed value, such as a tag that follows the cluster's version, is not overridden either.
  if (effectiveValue && setPath(effectiveValue, [], literal).length === 0) return [];
  // An override would disable the variable through which a caller passes the value.
  const isReference =
    effectiveValue?.key !== undefined &&
    effectiveValue.key.locate(0)?.path !== getText(effectiveValue)?.locate(0)?.path &&
    !isAbsent(effectiveValue);
  return layers
    .filter(
      ({ isDedicated }, index) => index === effectiveIndex || (index > effectiveIndex && isDedicated && !isReference),
    )
    .flatMap(({ values }) => setPath(values, path, literal));
}

/** A `--set` argument or its equivalent. `name` is a dotted path, in which `\.` is a literal dot. */
export interface Assignment {
  name: Value | undefined;
  value: Value | undefined;
  remove?: () => EditOptions;
}

export const parseAssignment = (item: Value): Assignment => ({
  name: getPath(item, 'name'),
  value: getPath(item, 'value'),
  remove: item.remove,
});

interface AssignedEntry {
  keys: SourceText[];
  value: Value;
}

/** Builds the values that `assignments` set. `append` adds an assignment after them. */
export function buildAssignedValues(
  assignments: Assignment[],
  append?: (name: string, value: string) => EditOptions,
): Value {
  const entries = assignments.flatMap(({ name, value, remove }): AssignedEntry[] => {
    const nameText = getText(name);
    if (!nameText) return name ? [{ keys: [], value: markUnknown(name) }] : [];
    return value ? [{ keys: splitName(nameText), value: { ...value, remove } }] : [];
  });
  return buildTree(entries, [], append);
}

const splitName = (name: SourceText): SourceText[] =>
  [...name.value.matchAll(/(?:\\.|[^.\\])+/g)].map(({ 0: key, index }) => sliceText(name, index, index + key.length));

function buildTree(
  entries: AssignedEntry[],
  parentPath: string[],
  append?: (name: string, value: string) => EditOptions,
): Value {
  // An index, as in `customArgs[0]`, is not evaluated.
  const groups = Map.groupBy(entries, ({ keys: [key] }) => key?.value.replace(/\[.*/, '') ?? UNKNOWN);
  const children = [...groups].map(([name, group]): [string, Value | undefined] => {
    const [last] = group.slice(-1);
    const [key, ...subkeys] = last?.keys ?? [];
    if (last && key?.value !== name) return [name, markUnknown(last.value)];
    if (last && subkeys.length === 0) return [name, { ...last.value, key }];
    const subentries = group
      .map(({ keys, value }) => ({ keys: keys.slice(1), value }))
      .filter(({ keys }) => keys.length > 0);
    return [name, buildTree(subentries, [...parentPath, name], append)];
  });
  return {
    ...createMap(children, () => entries[0]?.value.locate()),
    insert: (path, literal) => append?.(...formatAssignment([...parentPath, ...path], literal)) ?? [],
  };
}

/** A map with one key continues the dotted name. */
function formatAssignment(path: string[], literal: Literal): [name: string, value: string] {
  const entries: [string, Literal][] =
    literal && typeof literal === 'object' && !Array.isArray(literal) ? Object.entries(literal) : [];
  const [entry] = entries;
  if (entry && entries.length === 1) return formatAssignment([...path, entry[0]], entry[1]);
  return [path.join('.'), typeof literal === 'string' ? literal : JSON.stringify(literal)];
}
