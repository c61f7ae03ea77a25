// The sets of parameters that an ApplicationSet's generators give for the clusters of one Kubernetes minor.
import { posix } from 'node:path';
import picomatch from 'picomatch';
import type { Minor } from '../../../domain/model/version.ts';
import { InputError } from '../../../util/errors.ts';
import type { SourceContext } from '../../context.ts';
import { createComputedText, UNKNOWN } from '../../model/text.ts';
import {
  createMap,
  createRecord,
  createString,
  createUnknown,
  getEntries,
  getItems,
  getPath,
  getString,
  getText,
  isAbsent,
  isUnknown,
  transformChildren,
  type UnknownValue,
  type Value,
} from '../../model/value.ts';
import { parseIfValid } from '../../resources.ts';
import { renderGoTemplate } from '../../syntax/template/go-template.ts';
import { parseYamlValue } from '../../syntax/yaml/values.ts';
import { mergeValues, type ResolveConflict } from './merge.ts';
import { findCheckoutMismatch } from './repository.ts';
import { isVersionKey, listMinors, listSelectorRequirements, matchRequirement, parseVersionLabel } from './selector.ts';

export interface ParameterSet {
  parameters: Value;
  /** True if it also has parameters that only Argo CD knows, such as a cluster's labels. */
  isOpen?: boolean;
  /** True if a selector or a list element ties it to the minor. */
  isForMinor?: boolean;
  /** True if it stands for every cluster of the minor. */
  isExhaustive?: boolean;
  /** Why an edit of its generator's files would have no effect. */
  mismatch?: UnknownValue;
}

export interface GeneratorScope {
  context: SourceContext;
  isGoTemplate: boolean;
  minor: Minor;
  /** Receives each minor that a selector or a list element names. */
  namedMinors: Set<Minor>;
}

const MAX_SET_COUNT = 1000;
const CLUSTER_PARAMETERS = ['name', 'nameNormalized', 'server', 'project', 'metadata'];
const NO_PARAMETERS = createMap([]);

/** Without `goTemplate`, a dotted name can also be one key. */
const getParameter = (parameters: Value, name: string): Value | undefined =>
  getPath(parameters, name) ?? getPath(parameters, ...name.split('.'));

export function substituteParameters(value: Value, parameters: Value): Value {
  if (value.kind !== 'string') return transformChildren(value, (child) => substituteParameters(child, parameters));
  return { ...value, text: renderGoTemplate(value.text, (path) => getParameter(parameters, path.join('.'))) };
}

const combineSets = (base: ParameterSet, override: ParameterSet, resolveConflict?: ResolveConflict): ParameterSet => ({
  parameters: mergeValues(base.parameters, override.parameters, resolveConflict),
  isOpen: base.isOpen || override.isOpen,
  isForMinor: base.isForMinor || override.isForMinor,
  isExhaustive: base.isExhaustive || override.isExhaustive,
  mismatch: base.mismatch ?? override.mismatch,
});

/** `inherited` are the parameters of a matrix's first generator, to which its second may refer. */
export function listParameterSets(scope: GeneratorScope, generator: Value, inherited?: Value): ParameterSet[] {
  const render = (value: Value): Value => (inherited ? substituteParameters(value, inherited) : value);
  const selector = getPath(generator, 'selector');
  return getEntries(generator)
    .filter(([kind]) => kind !== 'selector')
    .flatMap(([kind, options]): ParameterSet[] => {
      if (kind === 'matrix') return listMatrixSets(scope, options, inherited);
      if (kind === 'merge') return listMergedSets(scope, options, inherited);
      if (kind === 'list') return listElementSets(scope, options, inherited);
      const values = getPath(options, 'values');
      return listQueriedSets(scope, kind, render(options)).map((set) => {
        if (!values) return set;
        const visible = mergeValues(inherited ?? NO_PARAMETERS, set.parameters);
        const rendered = createRecord({ values: substituteParameters(values, visible) });
        return { ...set, parameters: mergeValues(set.parameters, rendered) };
      });
    })
    .flatMap((set) => applySelector(scope, set, selector));
}

/** A set stays unless it certainly does not match. */
function applySelector(scope: GeneratorScope, set: ParameterSet, selector: Value | undefined): ParameterSet[] {
  let { isForMinor, isExhaustive } = set;
  const results = listSelectorRequirements(selector).map((requirement) => {
    const actual = getString(getParameter(set.parameters, requirement.key)) ?? (set.isOpen ? UNKNOWN : undefined);
    const minors = actual === UNKNOWN ? listMinors(requirement) : [];
    if (minors.length === 0) {
      const result = matchRequirement(requirement, actual);
      isExhaustive &&= result;
      return result;
    }
    if (requirement.operator !== 'In') return !minors.includes(scope.minor);
    for (const minor of minors) scope.namedMinors.add(minor);
    isForMinor = true;
    return minors.includes(scope.minor);
  });
  return results.includes(false) ? [] : [{ ...set, isForMinor, isExhaustive }];
}

/** A generator that queries anything but this repository gives one set. An unknown kind, such as a plugin, may set any key. */
function listQueriedSets(scope: GeneratorScope, kind: string, options: Value): ParameterSet[] {
  const unknown = createUnknown(`a parameter of the generator ${kind}`, options.locate);
  const createOpenSet = (keys: string[]): ParameterSet => ({
    parameters: createMap(keys.map((key) => [key, unknown])),
    isOpen: true,
  });
  if (kind === 'clusters') {
    const labels = { parameters: NO_PARAMETERS, isOpen: true, isExhaustive: true };
    return applySelector(scope, labels, getPath(options, 'selector')).map((set) => ({
      ...set,
      ...createOpenSet(CLUSTER_PARAMETERS),
    }));
  }
  if (kind === 'clusterDecisionResource') return [createOpenSet(['name', 'server', 'clusterName'])];
  if (kind !== 'git') return [createOpenSet([UNKNOWN])];
  const mismatch = findCheckoutMismatch(scope.context, options);
  const sets = listGitParameters(scope.context, options).map((parameters) => ({ parameters, mismatch }));
  return sets.length > 0 ? sets : [createOpenSet(getPath(options, 'files') ? [UNKNOWN] : ['path'])];
}

/** An element that states another Kubernetes minor is left out. */
function listElementSets(scope: GeneratorScope, options: Value, inherited?: Value): ParameterSet[] {
  const render = (value: Value): Value => (inherited ? substituteParameters(value, inherited) : value);
  const elements = [
    ...getItems(options, 'elements').map(render),
    ...getItems(parseElements(getPath(options, 'elementsYaml'), inherited)),
  ];
  return elements.flatMap((parameters) => {
    const [minor] = [...getEntries(parameters), ...getEntries(getPath(parameters, 'values'))].flatMap(
      ([key, value]) => (isVersionKey(key) ? parseVersionLabel(getString(value)) : undefined) ?? [],
    );
    if (minor === undefined) return { parameters };
    scope.namedMinors.add(minor);
    return minor === scope.minor ? { parameters, isForMinor: true } : [];
  });
}

/** `elementsYaml` is a literal list, or one inherited parameter that `toJson` or `toYaml` encodes. */
function parseElements(value: Value | undefined, inherited: Value = NO_PARAMETERS): Value | undefined {
  const text = getText(value);
  if (!value || !text) return value;
  if (!text.value.includes('{{')) return parseYamlValue(text);
  const name = /^\s*\{\{-?\s*\.([\w.]+)\s*\|\s*to(?:Json|Yaml)\s*-?\}\}\s*$/.exec(text.value)?.[1];
  return (name ? getParameter(inherited, name) : undefined) ?? createUnknown('a computed elementsYaml', value.locate);
}

/** Without `goTemplate`, Argo CD rejects a parameter that has two values, so neither can be edited alone. */
const rejectConflict: ResolveConflict = (base, override) => {
  if (base.kind === 'map' || isUnknown(base)) return undefined;
  if (isUnknown(override)) return base;
  const text = getString(base);
  return text !== undefined && text === getString(override)
    ? createString({ ...createComputedText(text), locate: base.locate })
    : createUnknown('a parameter that both generators of a matrix set', base.locate);
};

/** The first generator takes precedence. */
function listMatrixSets(scope: GeneratorScope, options: Value, inherited?: Value): ParameterSet[] {
  const generators = getItems(options, 'generators');
  return generators.slice(1).reduce(
    (sets, generator) => {
      let setCount = 0;
      return sets.flatMap((first) => {
        const visible = mergeValues(first.parameters, inherited ?? NO_PARAMETERS);
        const secondSets = listParameterSets(scope, generator, visible);
        if ((setCount += secondSets.length) > MAX_SET_COUNT)
          throw new InputError(`A matrix generator has more than ${MAX_SET_COUNT} combinations.`);
        return secondSets.map((second) => combineSets(second, first, scope.isGoTemplate ? undefined : rejectConflict));
      });
    },
    generators.slice(0, 1).flatMap((generator) => listParameterSets(scope, generator, inherited)),
  );
}

/** Later generators take precedence. An override that may or may not apply is evaluated both ways, one at a time. */
function listMergedSets(scope: GeneratorScope, options: Value, inherited?: Value): ParameterSet[] {
  const [baseSets = [], ...overrideLists] = getItems(options, 'generators').map((generator) =>
    listParameterSets(scope, generator, inherited),
  );
  const mergeKeys = getItems(options, 'mergeKeys').map((key) => getString(key) ?? UNKNOWN);
  function getKeyValue({ parameters, isOpen }: ParameterSet, key: string): string {
    const value = getParameter(parameters, key);
    const text = isAbsent(value) ? (isOpen ? UNKNOWN : '') : (getString(value) ?? UNKNOWN);
    if (!isVersionKey(key)) return text;
    return String(text.includes(UNKNOWN) ? scope.minor : (parseVersionLabel(text) ?? text));
  }
  const overrides = overrideLists.flat().map((set) => ({ set, keys: mergeKeys.map((key) => getKeyValue(set, key)) }));

  return baseSets.flatMap((base) => {
    const baseKeys = mergeKeys.map((key) => getKeyValue(base, key));
    let sets = [base];
    for (const { set, keys } of overrides) {
      const results = keys.map((key, index) =>
        `${key}${baseKeys[index]}`.includes(UNKNOWN) ? undefined : key === baseKeys[index],
      );
      if (results.includes(false)) continue;
      const isCertain = results.every(Boolean) || (set.isExhaustive && base.isOpen);
      // The selector of the base decides which clusters the result has.
      const applyOverride = (current: ParameterSet): ParameterSet => ({
        ...combineSets(current, set),
        isExhaustive: base.isExhaustive && isCertain,
      });
      sets = isCertain ? sets.map(applyOverride) : [...sets, ...sets.slice(0, 1).map(applyOverride)];
    }
    return sets;
  });
}

function listGitParameters(context: SourceContext, options: Value): Value[] {
  function matchField(field: string, listPaths: () => string[]): string[] {
    const [included = [], excluded = []] = [false, true].map((isExclusion) =>
      getItems(options, field)
        .filter((item) => (getString(item, 'exclude') === 'true') === isExclusion)
        .map((item) => getString(item, 'path')?.replaceAll(UNKNOWN, '*') || '.'),
    );
    if (included.length === 0) return [];
    // By default, `*` in a pattern for files also matches `/`.
    const isMatch = picomatch(included, { dot: true, bash: field === 'files', ignore: excluded });
    return listPaths().filter((path) => isMatch(path));
  }
  const prefix = [getString(options, 'pathParamPrefix'), 'path'].filter(Boolean).join('.');
  const normalizeName = (name: string): string => name.toLowerCase().replace(/[^a-z\d.-]/g, '-');
  const buildPathParameters = (directory: string, fileName?: string): Value =>
    createMap(
      Object.entries({
        '': directory,
        '.path': directory,
        '.basename': posix.basename(directory),
        '.basenameNormalized': normalizeName(posix.basename(directory)),
        '.filename': fileName,
      }).map(([key, text]) => [prefix + key, text === undefined ? undefined : createString(text)]),
    );

  return [
    ...matchField('directories', () => [...new Set(context.paths.map((path) => posix.dirname(path)))]).map(
      (directory) => buildPathParameters(directory),
    ),
    ...matchField('files', () => context.paths).flatMap((path) => {
      // A file that only concerns another chart is no dependency of this one.
      const text = context.candidatePaths.has(path) ? context.readFile(path) : context.peekFile(path);
      const content = text && parseIfValid(text, parseYamlValue);
      return (content?.kind === 'list' ? getItems(content) : [content]).map((parameters) =>
        mergeValues(parameters ?? NO_PARAMETERS, buildPathParameters(posix.dirname(path), posix.basename(path))),
      );
    }),
  ];
}
