// The layers of Helm values that an Argo CD source gives its chart.
import { posix } from 'node:path';
import type { SourceContext } from '../../context.ts';
import { buildAssignedValues, createLayer, type Layer } from '../../model/layers.ts';
import { UNKNOWN } from '../../model/text.ts';
import {
  appendItem,
  createMissing,
  createString,
  createUnknown,
  getItems,
  getOrCreateMap,
  getPath,
  getString,
  isAbsent,
  isMissing,
  type UnknownValue,
  type Value,
} from '../../model/value.ts';
import { listPathsInside } from '../../paths.ts';
import { listCombinations, matchPaths, readReferencedFiles, resolvePath } from '../../references.ts';
import { decodeYaml, parseYamlValue } from '../../syntax/yaml/values.ts';
import { createFileLayer } from '../helm/chart.ts';
import { createRepositoryCause, findCheckoutMismatch, getRepositoryName, matchRemote } from './repository.ts';

export interface HelmSource {
  application: Value;
  source: Value;
  /** `source` before its generator's parameters were substituted. */
  template: Value | undefined;
  /** Undefined for a chart in a Helm repository. */
  directory: string | undefined;
}

interface ValueFile {
  reference: Value;
  /** From the repository's root. Undefined if the file is in no Git repository. */
  path?: string;
  /** The name after `$`, which is the `ref` of another source. */
  refName?: string;
}

const GLOB = /[*?[]/;

const isParameterized = (value: Value | undefined): boolean => getString(value)?.includes('{{') === true;

/** Each list is one cluster's. */
export function listHelmLayerSets(context: SourceContext, helmSource: HelmSource): Layer[][] {
  const { source, template } = helmSource;
  // A template that also generates other charts' applications must not be given this chart's values.
  const isOwned = !['chart', 'path'].some((field) => isParameterized(getPath(template, field)));
  const files = getItems(source, 'helm', 'valueFiles').map((reference) => resolveValueFile(helmSource, reference));
  const isOptional = getString(source, 'helm', 'ignoreMissingValueFiles') === 'true';
  // A glob skips the files that another entry names, and those that an earlier glob matched.
  const listedPaths = new Set(files.map(({ path }) => path));

  const alternatives = files.flatMap((file, index): Layer[][] => {
    const { reference, path } = file;
    const name = getString(reference) ?? '';
    if (path === undefined) {
      // The chart's own defaults change nothing only below every other file.
      const isEmpty = name === 'values.yaml' ? index === 0 : isOptional && /^[^$:]*$/.test(name) && !GLOB.test(name);
      const cause = createUnknown('a values file that is not in the repository', reference.locate);
      return isEmpty ? [] : [[createLayer(cause, false)]];
    }
    const isShared =
      !isOwned && !isParameterized(getItems(template, 'helm', 'valueFiles')[index]) && /^[$/]/.test(name);
    const fileValues = GLOB.test(path)
      ? readGlob(context, reference, path, listedPaths)
      : [readReferencedFiles(context, '.', reference, parseYamlValue, path)];
    // The files are read even so, which keeps them from being edited on their own.
    const mismatch = findRefMismatch(context, helmSource, files, file);
    if (mismatch) return [[createLayer(mismatch, false)]];
    return fileValues
      .filter((values) => !(isOptional && values.every(isMissing)))
      .map((values) =>
        values.map((value) => (isShared ? { values: value, isDedicated: false } : createFileLayer(value))),
      );
  });
  return listCombinations(alternatives).map((layers) => [...layers, ...listInlineLayers(source, isOwned)]);
}

/** A path starts at the root of a `$ref` source, at the root of the chart's repository, or at the chart. */
function resolveValueFile({ application, directory }: HelmSource, reference: Value): ValueFile {
  const name = (getString(reference) ?? '').replaceAll(
    /\$(?:ARGOCD_APP_NAME\b|\{ARGOCD_APP_NAME\})/g,
    () => getString(application, 'metadata', 'name') ?? UNKNOWN,
  );
  const [, refName, rootPath] = /^(?:\$(?!ARGOCD_)([\w-]+))?\/(.*)/.exec(name) ?? [];
  const relativePath = rootPath ?? name;
  if (/\$|:\/\//.test(relativePath) || (refName === undefined && directory === undefined)) return { reference };
  const path = resolvePath(rootPath === undefined ? (directory ?? '.') : '.', reference, relativePath);
  return {
    reference: name === getString(reference) ? reference : { ...createString(name), locate: reference.locate },
    path,
    refName,
  };
}

/** A directory's own files precede its subdirectories. Each result is a layer with one alternative. */
function readGlob(
  context: SourceContext,
  reference: Value,
  pattern: string,
  listedPaths: Set<string | undefined>,
): Value[][] {
  if (pattern.includes(UNKNOWN)) return [[createUnknown('a glob with a computed part', reference.locate)]];
  const matches = matchPaths(context.paths, pattern);
  if (matches.length === 0) return [[createMissing('a glob that matches no file', reference.locate)]];
  const getSortKey = (path: string): string => `${posix.dirname(`root/${path}`).replaceAll('/', '\u0001')}\0${path}`;
  const paths = matches
    .filter((path) => !listedPaths.has(path))
    .toSorted((a, b) => (getSortKey(a) < getSortKey(b) ? -1 : 1));
  for (const path of paths) listedPaths.add(path);
  return paths.map((path) => readReferencedFiles(context, '.', reference, parseYamlValue, path));
}

/**
 * Without a remote to compare with, a `$ref` is this repository if the first segment of one of its paths exists here,
 * and no other source that is read from here has another URL.
 */
function findRefMismatch(
  context: SourceContext,
  { application, source, directory }: HelmSource,
  files: ValueFile[],
  { refName }: ValueFile,
): UnknownValue | undefined {
  const findSource = (name: string | undefined): Value | undefined =>
    name === undefined
      ? undefined
      : getItems(application, 'spec', 'sources').find((item) => getString(item, 'ref') === name);
  const refSource = findSource(refName);
  if (!refSource) return undefined;
  const repositoryName = getRepositoryName(getString(refSource, 'repoURL'));
  const mismatch = findCheckoutMismatch(context, refSource);
  if (mismatch || repositoryName === undefined || matchRemote(context, refSource)) return mismatch;

  const localSources = files
    .filter(({ path = '' }) => {
      const [segment = ''] = path.split('/');
      return path.includes('/') && !GLOB.test(segment) && !segment.includes(UNKNOWN)
        ? listPathsInside(context.paths, segment).length > 0
        : matchPaths(context.paths, path).length > 0;
    })
    .map((file) => findSource(file.refName));
  const localNames = new Set(
    [...localSources, directory === undefined ? undefined : source].flatMap(
      (item) => getRepositoryName(getString(item, 'repoURL')) ?? [],
    ),
  );
  return localNames.size === 1 && localNames.has(repositoryName) ? undefined : createRepositoryCause(refSource);
}

/** `valuesObject` replaces `values`, so neither is ever added beside the other. */
function listInlineLayers(source: Value, isOwned: boolean): Layer[] {
  const [object, text] = ['valuesObject', 'values'].map((field) => getPath(source, 'helm', field));
  const values = isAbsent(object) && text ? decodeYaml(text) : getOrCreateMap(source, 'helm', 'valuesObject');
  // Helm applies `--set`, then `--set-string`, then `--set-file`. Image Updater writes the key in lower case.
  const isForced = (item: Value): boolean =>
    ['forceString', 'forcestring'].some((key) => getString(item, key) === 'true');
  const parameters = getItems(source, 'helm', 'parameters').toSorted(
    (a, b) => Number(isForced(a)) - Number(isForced(b)),
  );
  const assignments = [...parameters, ...getItems(source, 'helm', 'fileParameters')].map((item) => ({
    name: getPath(item, 'name'),
    value: getPath(item, 'value') ?? createUnknown('a parameter without a literal value', item.locate),
    remove: item.remove,
  }));
  return [
    // An application that uses only parameters gets one more of them.
    createLayer(values, isOwned && (parameters.length === 0 || !isAbsent(object ?? text))),
    createLayer(
      buildAssignedValues(assignments, (name, value) => appendItem(source, ['helm', 'parameters'], { name, value })),
      isOwned,
    ),
  ];
}
