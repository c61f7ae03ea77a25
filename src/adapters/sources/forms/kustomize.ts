// Builds a kustomization, as far as it concerns the autoscaler.
import { posix } from 'node:path';
import type { Resource } from '../../../domain/sources/declaration.ts';
import { createLayer } from '../../../domain/sources/layers.ts';
import { mergePatch } from '../../../domain/sources/patches.ts';
import { type SourceText, UNKNOWN } from '../../../domain/sources/text.ts';
import {
  createList,
  createMap,
  createRecord,
  createString,
  getItems,
  getOrCreateMap,
  getPath,
  getString,
  isAbsent,
  type Value,
} from '../../../domain/sources/value.ts';
import { formatExcerpt } from '../../../util/text.ts';
import { AUTOSCALER_NAME, createUnsupportedGroup, type SourceContext } from '../context.ts';
import { createReferenceError, readReferencedFiles, resolvePath } from '../references.ts';
import { getName, hasKind, parseIfValid, parseResources } from '../resources.ts';
import { parseYamlValue, parseYamlValues } from '../yaml/values.ts';
import { createFileLayer, getVersionConstraint, renderRelease } from './helm-chart.ts';
import { applyTransformers } from './kustomize-patches.ts';

const FILE_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const REMOTE_REFERENCE = /^(?:\w+:\/\/|git@|git::|(?:github|gitlab)\.com\/|bitbucket\.org\/)/;
const MAX_BUILD_COUNT = 1000;

export const isKustomization = (path: string): boolean => FILE_NAMES.includes(posix.basename(path));

export const findKustomization = (context: SourceContext, directory: string): string | undefined =>
  context.listDirectory(directory).find(isKustomization);

export const buildKustomization = (context: SourceContext, path: string, inherited: Resource[] = []): Resource[] =>
  buildLayer({ context, buildCount: 0 }, [path], inherited);

interface Build {
  context: SourceContext;
  buildCount: number;
}

/** `stack` has this kustomization's path first, then those that include it. A component transforms `inherited`. */
function buildLayer(build: Build, stack: string[], inherited: Resource[]): Resource[] {
  const { context } = build;
  const [path = ''] = stack;
  const directory = posix.dirname(path);
  const text = context.readFile(path);
  const kustomization =
    text &&
    (context.candidatePaths.has(path) || stack.length === 1
      ? parseYamlValue(text)
      : parseIfValid(text, parseYamlValue));
  if (!kustomization) return inherited;

  const remoteReferences: Value[] = [];
  function readReference(reference: Value, resources: Resource[]): Resource[] {
    const name = getString(reference) ?? '';
    if (REMOTE_REFERENCE.test(name)) {
      remoteReferences.push(reference);
      return resources;
    }
    const referencedPath = resolvePath(directory, reference);
    const file = context.readFile(referencedPath);
    if (file) return [...resources, ...parseResources(file)];
    const basePath = findKustomization(context, referencedPath);
    if (basePath === undefined) {
      if (context.candidatePaths.has(path) || stack.length === 1)
        throw createReferenceError(reference, `${formatExcerpt(name)} does not exist`);
      return resources;
    }
    if (stack.includes(basePath))
      throw createReferenceError(
        reference,
        `the kustomizations form a cycle: ${[basePath, ...stack].toReversed().join(' > ')}`,
      );
    if (++build.buildCount > MAX_BUILD_COUNT)
      throw createReferenceError(reference, `the kustomization includes more than ${MAX_BUILD_COUNT} others`);
    return buildLayer(build, [basePath, ...stack], resources);
  }
  const readFiles = (reference: Value, parse: (file: SourceText) => Value): Value[] =>
    readReferencedFiles(context, directory, reference, parse);

  const declared = [
    ...inherited,
    ...['bases', 'resources']
      .flatMap((field) => getItems(kustomization, field))
      .flatMap((reference) => readReference(reference, [])),
    ...getItems(kustomization, 'helmCharts').flatMap((entry) =>
      renderHelmChart(context, directory, kustomization, entry),
    ),
  ];
  const generated = ['ConfigMap', 'Secret'].flatMap((kind) =>
    getItems(kustomization, kind === 'Secret' ? 'secretGenerator' : 'configMapGenerator').map((generator) =>
      generateObject(context, directory, kind, generator),
    ),
  );
  const resources = getItems(kustomization, 'components').reduce(
    (current, reference) => readReference(reference, current),
    [...declared, ...generated],
  );
  const readPatches = (reference: Value): Value[] =>
    readFiles(reference, (file) => createList(parseIfValid(file, parseYamlValues) ?? [])).flatMap((documents) =>
      getItems(documents),
    );
  return [
    ...applyTransformers(resources, kustomization, readPatches).map((resource) => applyNames(resource, kustomization)),
    ...listCustomTransformers(context, directory, kustomization),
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

function renderHelmChart(context: SourceContext, directory: string, kustomization: Value, entry: Value): Resource[] {
  const chart = getString(entry, 'name') ?? '';
  const chartHome = getString(kustomization, 'helmGlobals', 'chartHome') ?? 'charts';
  const readLayers = (...references: (Value | undefined)[]) =>
    references.flatMap((reference) =>
      reference ? readReferencedFiles(context, directory, reference, parseYamlValue).map(createFileLayer) : [],
    );

  const groups = renderRelease(
    context,
    chart,
    getString(entry, 'repo') ? undefined : resolvePath(directory, entry, posix.join(chartHome, chart)),
    {
      name: getString(entry, 'releaseName') ?? 'release-name',
      namespace: getString(entry, 'namespace') ?? getString(kustomization, 'namespace'),
      version: getVersionConstraint(getPath(entry, 'version')),
      locate: entry.locate,
      listLayerSets() {
        const [fileLayers, inlineLayer] = [
          readLayers(getPath(entry, 'valuesFile')),
          createLayer(getOrCreateMap(entry, 'valuesInline'), true),
        ];
        const mergedLayers = { merge: [inlineLayer, ...fileLayers], replace: [inlineLayer] }[
          getString(entry, 'valuesMerge') ?? ''
        ];
        return [
          [
            ...(mergedLayers ?? [...fileLayers, inlineLayer]),
            ...readLayers(...getItems(entry, 'additionalValuesFiles')),
          ],
        ];
      },
    },
  );
  return groups.flatMap(({ resources }) => resources);
}

/** Flux reads chart values from a generated ConfigMap or Secret. */
function generateObject(context: SourceContext, directory: string, kind: string, generator: Value): Resource {
  const entries = getItems(generator, 'files').map((reference): [string, Value | undefined] => {
    const [key = '', path = key] = (getString(reference) ?? '').split('=');
    return [posix.basename(key), readReferencedFiles(context, directory, reference, createString, path)[0]];
  });
  return {
    value: createRecord({
      kind: createString(kind),
      metadata: createRecord({ name: getPath(generator, 'name') }),
      stringData: createMap(entries),
    }),
  };
}

function applyNames(resource: Resource, kustomization: Value): Resource {
  const [prefix = '', suffix = ''] = ['namePrefix', 'nameSuffix'].map((field) => getString(kustomization, field));
  const aliases = [...(resource.aliases ?? []), `${prefix}${resource.aliases?.at(-1) ?? getName(resource)}${suffix}`];
  const namespace = getPath(kustomization, 'namespace');
  if (isAbsent(namespace) || !hasKind(resource, 'Deployment', 'Role', 'RoleBinding', 'ClusterRoleBinding'))
    return { ...resource, aliases };

  const subjects = getItems(resource.value, 'subjects').map(
    (subject) =>
      (getString(subject, 'kind') === 'ServiceAccount' && mergePatch(subject, createRecord({ namespace }))) || subject,
  );
  const patch = createRecord({ metadata: createRecord({ namespace }), subjects: createList(subjects) });
  return { ...resource, aliases, value: mergePatch(resource.value, patch) ?? resource.value };
}

/** Replacements and plugins are not evaluated, so one that may change the autoscaler's image makes it unknown. */
function listCustomTransformers(context: SourceContext, directory: string, kustomization: Value): Resource[] {
  return ['replacements', 'transformers']
    .flatMap((field) => getItems(kustomization, field))
    .flatMap((item) => {
      const reference = item.kind === 'string' ? item : getPath(item, 'path');
      const isFile = reference && !/\n/.test(getString(reference) ?? UNKNOWN);
      const content = isFile
        ? (context.readFile(resolvePath(directory, reference))?.value ?? '')
        : getItems(item, 'targets')
            .map(
              (target) =>
                `${getString(target, 'select', 'name')} ${getItems(target, 'fieldPaths')
                  .map((path) => getString(path))
                  .join(' ')}`,
            )
            .join(' ');
      return AUTOSCALER_NAME.test(content) && /image|version/i.test(content.replaceAll('apiVersion', ''))
        ? createUnsupportedGroup('a Kustomize replacement or transformer', item.locate).resources
        : [];
    });
}
