// Builds a kustomization, as far as it concerns the autoscaler.
import { posix } from 'node:path';
import { formatExcerpt } from '../../../util/text.ts';
import { AUTOSCALER_NAME, createUnsupportedGroup, type SourceContext } from '../../context.ts';
import type { Resource } from '../../model/declaration.ts';
import type { SourceText } from '../../model/text.ts';
import {
  createList,
  createUnknown,
  getItems,
  getPath,
  getString,
  getText,
  type UnknownValue,
  type Value,
} from '../../model/value.ts';
import { createReferenceError, readReferencedFiles, resolvePath } from '../../references.ts';
import { hasKind, listObjects, parseIfValid, parseResources } from '../../resources.ts';
import { parseYamlValue, parseYamlValues } from '../../syntax/yaml/values.ts';
import { findUnknownKey, markUnsupported } from '../unknown-keys.ts';
import { updateFields } from './fields.ts';
import { applyGenerators } from './generators.ts';
import { mergeOverrides } from './overrides.ts';
import { replaceValue } from './selectors.ts';
import { applyTransformers } from './transformers.ts';

const FILE_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const REMOTE_REFERENCE = /^(?:\w+:\/\/|git@|git::|(?:github|gitlab)\.com\/|bitbucket\.org\/)/;
const MAX_BUILD_COUNT = 1000;
// Those of the last line cannot change an image, a flag or a rule.
const KUSTOMIZATION_KEYS = `resources bases components configurations openapi vars generators transformers generatorOptions
  configMapGenerator secretGenerator helmCharts helmGlobals helmChartInflationGenerator patches patchesStrategicMerge patchesJson6902
  namespace namePrefix nameSuffix labels commonLabels commonAnnotations replicas images imageTags replacements
  apiVersion kind metadata crds validators sortOptions buildMetadata`;

export const isKustomization = (path: string): boolean => FILE_NAMES.includes(posix.basename(path));

export const findKustomization = (context: SourceContext, directory: string): string | undefined =>
  context.listDirectory(directory).find(isKustomization);

interface Build {
  context: SourceContext;
  buildCount: number;
  configurations: Value[];
  variables: Value[];
  customSchema?: UnknownValue;
}

interface BuildLayer {
  directory: string;
  /** This kustomization's path first, then those that include it. */
  stack: string[];
  /** The objects that a component transforms. */
  inherited: Resource[];
  /** The index of the first of the build's `configurations` that applies. */
  configurationIndex: number;
  parseFile: (text: SourceText) => Resource[];
}

/** `overrides` has a controller's options. The `inherited` objects are those of a directory that has no kustomization. */
export function buildDirectory(
  context: SourceContext,
  directory: string,
  overrides?: Value,
  inherited: Resource[] = [],
): Resource[] {
  const build: Build = { context, buildCount: 0, configurations: [], variables: [] };
  const path = findKustomization(context, directory);
  const text = path === undefined ? undefined : context.readFile(path);
  const own = text && parseYamlValue(text);
  const kustomization = overrides ? mergeOverrides(own, overrides) : own;
  const layer = { directory, stack: [path ?? directory], inherited, configurationIndex: 0, parseFile: parseResources };
  const resources = kustomization ? buildLayer(build, layer, kustomization) : inherited;
  return resources.map((resource) => markVariables(resource, build.variables));
}

const parseDocuments = (text: SourceText): Value[] =>
  (parseIfValid(text, parseYamlValues) ?? []).filter(({ kind }) => kind !== 'null');

const parsePlugins = (text: SourceText): Resource[] =>
  parseDocuments(text)
    .flatMap(listObjects)
    .map((value) => ({ value }));

/** Undefined if `reference` is remote, or is missing from a kustomization that does not mention the autoscaler. */
function readReference(build: Build, layer: BuildLayer, reference: Value): Resource[] | undefined {
  const { context } = build;
  const { directory, stack, inherited } = layer;
  const name = getString(reference) ?? '';
  if (REMOTE_REFERENCE.test(name)) return undefined;
  const referencedPath = resolvePath(directory, reference);
  const file = context.readFile(referencedPath);
  if (file) return [...inherited, ...layer.parseFile(file)];
  const path = findKustomization(context, referencedPath);
  if (path === undefined) {
    if (context.candidatePaths.has(stack[0] ?? '') || stack.length === 1)
      throw createReferenceError(reference, `${formatExcerpt(name)} does not exist`);
    return undefined;
  }
  if (stack.includes(path))
    throw createReferenceError(
      reference,
      `the kustomizations form a cycle: ${[path, ...stack].toReversed().join(' > ')}`,
    );
  if (++build.buildCount > MAX_BUILD_COUNT)
    throw createReferenceError(reference, `the kustomization includes more than ${MAX_BUILD_COUNT} others`);
  const text = context.readFile(path);
  const kustomization =
    text && (context.candidatePaths.has(path) ? parseYamlValue(text) : parseIfValid(text, parseYamlValue));
  return (
    kustomization && buildLayer(build, { ...layer, directory: referencedPath, stack: [path, ...stack] }, kustomization)
  );
}

function buildLayer(build: Build, layer: BuildLayer, kustomization: Value): Resource[] {
  const { context, configurations } = build;
  const { directory } = layer;
  const createUnread = (reference: Value): UnknownValue =>
    createUnknown(`${formatExcerpt(getString(reference) ?? '')}, which is not in the repository`, reference.locate);
  const readBase = (reference: Value, parseFile = layer.parseFile): Resource[] | undefined =>
    readReference(build, { ...layer, inherited: [], configurationIndex: configurations.length, parseFile }, reference);
  const readDocuments = (reference: Value): Value[] =>
    readReferencedFiles(context, directory, reference, (file) => createList(parseDocuments(file))).flatMap(
      (documents) => getItems(documents),
    );
  // An item is inline YAML, a file, or a kustomization whose objects are the plugins' configurations.
  const readPlugins = (field: string): Value[] =>
    getItems(kustomization, field).flatMap((item) => {
      const text = getText(item);
      const plugins = text && /\n|^\{/.test(text.value) ? parsePlugins(text) : readBase(item, parsePlugins);
      return plugins?.map(({ value, unsupportedCause }) => unsupportedCause ?? value) ?? createUnread(item);
    });

  const schemaPath = getPath(kustomization, 'openapi', 'path');
  if (schemaPath)
    build.customSchema ??= createUnknown('a list that is merged by a custom OpenAPI schema', schemaPath.locate);
  build.variables.push(...getItems(kustomization, 'vars'));
  const references = ['resources', 'bases'].flatMap((field) => getItems(kustomization, field));
  const declared = [...layer.inherited, ...references.flatMap((reference) => readBase(reference) ?? [])];
  configurations.push(...getItems(kustomization, 'configurations').flatMap(readDocuments));
  const resources = getItems(kustomization, 'components').reduce(
    (inherited, reference) =>
      readReference(build, { ...layer, inherited }, reference) ??
      inherited.map((resource) => markUnsupported(resource, createUnread(reference))),
    applyGenerators(declared, { context, directory, kustomization }, readPlugins('generators')),
  );
  const transformed = applyTransformers(
    resources,
    kustomization,
    { readDocuments, customSchema: build.customSchema, configurations: configurations.slice(layer.configurationIndex) },
    readPlugins('transformers'),
  );
  const cause = findUnknownKey(kustomization, KUSTOMIZATION_KEYS, 'a kustomization');
  const remoteReferences = [...references, ...getItems(kustomization, 'components')].filter((reference) =>
    REMOTE_REFERENCE.test(getString(reference) ?? ''),
  );
  return [
    ...transformed.map((resource) => markUnsupported(resource, cause)),
    ...listRemoteAutoscalers(remoteReferences, kustomization, resources),
  ];
}

/** A remote base holds the autoscaler if its URL says so, or if `images` names an image that no local object could have. */
function listRemoteAutoscalers(references: Value[], kustomization: Value, resources: Resource[]): Resource[] {
  const hasRemoteImage =
    getItems(kustomization, 'images').some((entry) => AUTOSCALER_NAME.test(getString(entry, 'name') ?? '')) &&
    !resources.some((resource) => hasKind(resource, 'Deployment'));
  const reference =
    references.find((url) => AUTOSCALER_NAME.test(getString(url) ?? '')) ??
    (hasRemoteImage ? references[0] : undefined);
  return reference
    ? createUnsupportedGroup(`the remote base ${formatExcerpt(getString(reference) ?? '')}`, reference.locate).resources
    : [];
}

/** `vars` are not evaluated, so an image with one, or an argument whose flag name has one, is unknown. */
function markVariables(resource: Resource, variables: Value[]): Resource {
  if (variables.length === 0 || !hasKind(resource, 'Deployment')) return resource;
  function markField(field: Value = createList([])): Value {
    const [name = ''] = (getString(field) ?? '').split('=');
    const variable = variables.find((candidate) => name.includes(`$(${getString(candidate, 'name')})`));
    return variable
      ? createUnknown(`the variable ${formatExcerpt(getString(variable, 'name') ?? '')} of vars`, variable.locate)
      : field;
  }
  const value = [['image'], ['command', '*'], ['args', '*']].reduce(
    (current, path) =>
      updateFields(current, ['spec', 'template', 'spec', 'containers', '*', ...path], markField, false),
    resource.value,
  );
  return replaceValue(resource, value);
}
