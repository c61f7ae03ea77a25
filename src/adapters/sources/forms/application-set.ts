// Argo CD's ApplicationSet: one application for each set of parameters that its generators give.
import { posix } from 'node:path';
import type { Resource } from '../../../domain/sources/declaration.ts';
import { mergePatch } from '../../../domain/sources/patches.ts';
import { UNKNOWN } from '../../../domain/sources/text.ts';
import {
  createMap,
  createRecord,
  createString,
  getEntries,
  getItems,
  getPath,
  getString,
  transformChildren,
  type Value,
} from '../../../domain/sources/value.ts';
import { createUnsupportedGroup, type ResourceGroup, type SourceContext } from '../context.ts';
import { renderGoTemplate } from '../go-template.ts';
import { listCombinations, matchPaths } from '../references.ts';
import { parseIfValid } from '../resources.ts';
import { parseYamlValue } from '../yaml/values.ts';
import { readApplication } from './argo-cd.ts';

export function readApplicationSet(context: SourceContext, { value }: Resource): ResourceGroup[] {
  const template = getPath(value, 'spec', 'template');
  if (!template) return [];
  const groups = getItems(value, 'spec', 'generators').flatMap((generator) => {
    const override = getEntries(generator)
      .map(([, options]) => getPath(options, 'template'))
      .find(Boolean);
    const merged = (override && mergePatch(template, override)) ?? template;
    return listParameters(context, generator).flatMap((parameters) =>
      readApplication(
        context,
        { value: { ...substituteParameters(merged, parameters), locate: value.locate } },
        merged,
      ),
    );
  });
  const patch = getPath(value, 'spec', 'templatePatch');
  return patch && groups.length > 0 && /\bsources?\b/.test(getString(patch) ?? '')
    ? [createUnsupportedGroup('a templatePatch', patch.locate)]
    : groups;
}

function substituteParameters(value: Value, parameters: Value): Value {
  if (value.kind !== 'string') return transformChildren(value, (child) => substituteParameters(child, parameters));
  // Without `goTemplate`, a dotted name can also be one key.
  const resolveReference = (path: string[]): Value | undefined =>
    getPath(parameters, path.join('.')) ?? getPath(parameters, ...path);
  return { ...value, text: renderGoTemplate(value.text, resolveReference) };
}

const mergeParameters = (sets: (Value | undefined)[]): Value => createMap(sets.flatMap(getEntries));

/** A generator that queries a cluster or a Git host gives one set, in which only its `values` are known. */
function listParameters(context: SourceContext, generator: Value): Value[] {
  const [[kind, options] = []] = getEntries(generator).filter(([key]) => key !== 'selector');
  const children = getItems(options, 'generators').map((child) => listParameters(context, child));
  if (kind === 'matrix') return listCombinations(children).map(mergeParameters);
  if (kind === 'merge') return mergeSets(options, children);
  const sets = kind === 'git' ? listGitParameters(context, options) : getItems(options, 'elements');
  const values = createRecord({ values: getPath(options, 'values') });
  return sets.length > 0 ? sets.map((parameters) => mergeParameters([parameters, values])) : [values];
}

function mergeSets(options: Value | undefined, [baseSets = [], ...overrides]: Value[][]): Value[] {
  const mergeKeys = getItems(options, 'mergeKeys').map((key) => getString(key) ?? '');
  function getMergeKey(parameters: Value): string | undefined {
    const parts = mergeKeys.map((key) => getString(parameters, key) ?? getString(parameters, ...key.split('.')));
    const isKnown = parts.length > 0 && parts.every((part) => part !== undefined && !part.includes(UNKNOWN));
    return isKnown ? JSON.stringify(parts) : undefined;
  }
  const overridesByKey = Map.groupBy(overrides.flat(), getMergeKey);
  const hasSelector = getItems(options, 'generators').some((child) => getPath(child, 'selector'));
  if (
    !hasSelector &&
    !overridesByKey.has(undefined) &&
    baseSets.every((parameters) => getMergeKey(parameters) !== undefined)
  )
    return baseSets.map((parameters) =>
      mergeParameters([parameters, ...(overridesByKey.get(getMergeKey(parameters)) ?? [])]),
    );
  // Which set overrides which depends on the cluster or on a selector, so each combination is evaluated.
  return [...baseSets, ...listCombinations([baseSets, overrides.flat()]).map(mergeParameters)];
}

function listGitParameters(context: SourceContext, options: Value | undefined): Value[] {
  const matchField = (field: string, paths: string[]): string[] => {
    const [included, excluded] = [false, true].map(
      (isExclusion) =>
        new Set(
          getItems(options, field)
            .filter((item) => (getString(item, 'exclude') === 'true') === isExclusion)
            .flatMap((item) => matchPaths(paths, getString(item, 'path') ?? '')),
        ),
    );
    return [...(included?.difference(excluded ?? new Set()) ?? [])];
  };
  const buildPathParameters = (directory: string): Value =>
    createMap(
      Object.entries({ path: directory, 'path.path': directory, 'path.basename': posix.basename(directory) }).map(
        ([key, text]) => [key, createString(text)],
      ),
    );

  return [
    ...matchField('directories', [...new Set(context.paths.map((path) => posix.dirname(path)))]).map(
      buildPathParameters,
    ),
    ...matchField('files', context.paths).flatMap((path) => {
      // A file that only concerns another chart is no dependency of this one.
      const text = context.candidatePaths.has(path) ? context.readFile(path) : context.peekFile(path);
      const content = text && parseIfValid(text, parseYamlValue);
      return (content?.kind === 'list' ? getItems(content) : [content]).map((parameters) =>
        mergeParameters([buildPathParameters(posix.dirname(path)), parameters]),
      );
    }),
  ];
}
