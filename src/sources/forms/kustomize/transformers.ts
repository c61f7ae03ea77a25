// Runs a kustomization's transformers in Kustomize's order.
import { formatExcerpt } from '../../../util/text.ts';
import type { Resource } from '../../model/declaration.ts';
import { appendItem, createUnknown, getItems, getPath, getString, type Value } from '../../model/value.ts';
import { findUnknownKey, markUnsupported } from '../unknown-keys.ts';
import { createFieldSpec, listFieldSpecs } from './fields.ts';
import { applyImages } from './images.ts';
import { applyAffixes, applyNamespace, applyPairs, applyReplicas, REPLICAS_SPEC } from './metadata.ts';
import { addPatchOverrides, applyPatch, listPatches, type Patch, type PatchContext } from './patches.ts';
import { applyReplacement } from './replacements.ts';

export interface TransformerContext extends PatchContext {
  /** The documents that `configurations` name, in this kustomization and in those that it includes. */
  configurations: Value[];
}

type Transformer = (resources: Resource[]) => Resource[];

const transformEach =
  (transform: (resource: Resource) => Resource | Resource[]): Transformer =>
  (resources) =>
    resources.flatMap(transform);

const createPatchTransformers = (patches: Patch[], storesId = true): Transformer[] =>
  patches.map((patch) => transformEach((resource) => applyPatch(resource, patch, storesId)));

const createReplacementTransformers = (owner: Value, { readDocuments }: PatchContext): Transformer[] =>
  getItems(owner, 'replacements')
    .flatMap((item) => {
      const path = getPath(item, 'path');
      return path
        ? readDocuments(path).flatMap((document) => (document.kind === 'list' ? getItems(document) : document))
        : item;
    })
    .map((replacement) => (resources) => applyReplacement(resources, replacement));

/** `kustomization` may also be the part of a Flux or Argo CD object that has the same fields. `plugins` are its `transformers`. */
export function applyTransformers(
  resources: Resource[],
  kustomization: Value,
  context: TransformerContext = { readDocuments: () => [], configurations: [] },
  plugins: Value[] = [],
): Resource[] {
  const getSetting = (field: string): string => getString(kustomization, field) ?? '';
  const listSpecs = (name: string, ...defaults: Value[]): Value[] => [
    ...defaults,
    ...listFieldSpecs(context.configurations, name),
  ];
  const readPatches = (...fields: string[]): Patch[] =>
    fields.flatMap((field) => getItems(kustomization, field)).flatMap((item) => listPatches(item, context));
  const [patches, jsonPatches] = [readPatches('patchesStrategicMerge', 'patches'), readPatches('patchesJson6902')];
  const [nameSpec, labelsSpec] = [createFieldSpec('metadata/name'), createFieldSpec('metadata/labels')];
  const listLabelSpecs = (entry: Value): Value[] => [
    labelsSpec,
    ...getItems(entry, 'fields'),
    ...(getString(entry, 'includeSelectors') === 'true' ? listSpecs('commonLabels') : []),
    ...(getString(entry, 'includeTemplates') === 'true' ? listSpecs('templateLabels') : []),
  ];
  const images = ['images', 'imageTags'].flatMap((field) => getItems(kustomization, field));

  const transformers = [
    ...createPatchTransformers(patches),
    ...[
      (resource: Resource) => applyNamespace(resource, getSetting('namespace'), listSpecs('namespace')),
      (resource: Resource) => applyAffixes(resource, getSetting('namePrefix'), '', listSpecs('namePrefix', nameSpec)),
      (resource: Resource) => applyAffixes(resource, '', getSetting('nameSuffix'), listSpecs('nameSuffix', nameSpec)),
      ...getItems(kustomization, 'labels').map(
        (entry) => (resource: Resource) => applyPairs(resource, getPath(entry, 'pairs'), listLabelSpecs(entry)),
      ),
      ...Object.entries({ commonLabels: labelsSpec, commonAnnotations: createFieldSpec('metadata/annotations') }).map(
        ([field, spec]) =>
          (resource: Resource) =>
            applyPairs(resource, getPath(kustomization, field), listSpecs(field, spec)),
      ),
    ].map(transformEach),
    ...createPatchTransformers(jsonPatches, false),
    transformEach((resource) => ({
      ...resource,
      value: addPatchOverrides(resource, kustomization, [...patches, ...jsonPatches]),
    })),
    ...getItems(kustomization, 'replicas').map((entry) =>
      transformEach((resource) => applyReplicas(resource, entry, listSpecs('replicas', REPLICAS_SPEC))),
    ),
    transformEach((resource) =>
      applyImages(resource, images, listSpecs('images'), (entry) => appendItem(kustomization, ['images'], entry)),
    ),
    ...createReplacementTransformers(kustomization, context),
    ...plugins.flatMap((plugin) => createPluginTransformers(plugin, context)),
  ];
  return transformers.reduce((current, transform) => transform(current), resources);
}

/** The keys of each built-in transformer that is evaluated. */
const PLUGIN_KEYS = new Map(
  Object.entries({
    AnnotationsTransformer: 'annotations',
    HashTransformer: '',
    ImageTagTransformer: 'imageTag',
    LabelTransformer: 'labels',
    NamespaceTransformer: 'unsetOnly setRoleBindingSubjects',
    PatchJson6902Transformer: 'path jsonOp target',
    PatchStrategicMergeTransformer: 'paths patches',
    PatchTransformer: 'path patch target options',
    PrefixSuffixTransformer: 'prefix suffix',
    PrefixTransformer: 'prefix',
    ReplacementTransformer: 'replacements',
    ReplicaCountTransformer: 'replica',
    SuffixTransformer: 'suffix',
  }),
);

function createPluginTransformers(plugin: Value, context: TransformerContext): Transformer[] {
  const getSetting = (...path: string[]): string => getString(plugin, ...path) ?? '';
  const kind = getSetting('kind');
  const keys = getSetting('apiVersion') === 'builtin' ? PLUGIN_KEYS.get(kind) : undefined;
  const cause =
    keys === undefined
      ? createUnknown(
          plugin.kind === 'unknown' ? plugin.description : `the transformer ${formatExcerpt(kind)}`,
          plugin.locate,
        )
      : findUnknownKey(plugin, `apiVersion kind metadata fieldSpecs ${keys}`, `the transformer ${kind}`);
  if (cause) return [transformEach((resource) => markUnsupported(resource, cause))];

  const specs = getItems(plugin, 'fieldSpecs');
  switch (kind) {
    case 'PatchTransformer':
    case 'PatchJson6902Transformer':
      return createPatchTransformers(listPatches(plugin, context), kind === 'PatchTransformer');
    case 'PatchStrategicMergeTransformer':
      return createPatchTransformers(
        [...getItems(plugin, 'paths'), getPath(plugin, 'patches') ?? []]
          .flat()
          .flatMap((item) => listPatches(item, context)),
      );
    case 'ReplacementTransformer':
      return createReplacementTransformers(plugin, context);
    case 'ImageTagTransformer':
      return [transformEach((resource) => applyImages(resource, [getPath(plugin, 'imageTag') ?? []].flat(), specs))];
    case 'NamespaceTransformer':
      return [
        transformEach((resource) =>
          applyNamespace(resource, getSetting('metadata', 'namespace'), specs, getSetting('unsetOnly') === 'true'),
        ),
      ];
    case 'LabelTransformer':
    case 'AnnotationsTransformer':
      return [transformEach((resource) => applyPairs(resource, getPath(plugin, keys ?? ''), specs))];
    case 'ReplicaCountTransformer':
      return [transformEach((resource) => applyReplicas(resource, getPath(plugin, 'replica'), specs))];
    case 'HashTransformer':
      return [];
    default:
      return [transformEach((resource) => applyAffixes(resource, getSetting('prefix'), getSetting('suffix'), specs))];
  }
}
