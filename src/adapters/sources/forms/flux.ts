// Flux's HelmRelease, of both generations, and the images and patches of its Kustomization.
import type { Resource } from '../../../domain/sources/declaration.ts';
import { buildAssignedValues, createLayer, type Layer } from '../../../domain/sources/layers.ts';
import { UNKNOWN } from '../../../domain/sources/text.ts';
import {
  createUnknown,
  getItems,
  getOrCreateMap,
  getPath,
  getString,
  type Value,
} from '../../../domain/sources/value.ts';
import type { ResourceGroup, SourceContext } from '../context.ts';
import { readReferencedFiles } from '../references.ts';
import { getName, hasKind } from '../resources.ts';
import { decodeYaml, parseYamlValue } from '../yaml/values.ts';
import { createFileLayer, getVersionConstraint, isDedicatedName, renderRelease } from './helm-chart.ts';
import { readAppliedDirectory, resolveRootPath } from './kustomize-directory.ts';
import { applyTransformers } from './kustomize-transformers.ts';

/** The last object of that name wins, as after a Kustomize generator that replaces it. */
function findObject(
  context: SourceContext,
  resources: Resource[],
  kind: string,
  name: string | undefined,
): Value | undefined {
  const object = resources.findLast((resource) => hasKind(resource, kind) && getName(resource) === name)?.value;
  const path = object?.locate()?.path;
  if (path !== undefined) context.addReference(path);
  return object;
}

export function readHelmRelease(
  context: SourceContext,
  { value: release }: Resource,
  resources: Resource[],
): ResourceGroup[] {
  const spec = getOrCreateMap(release, 'spec');
  const template = getPath(spec, 'chart', 'spec') ?? getPath(spec, 'chart');
  const chartRef = getPath(spec, 'chartRef');
  const artifact = getPath(
    chartRef && findObject(context, resources, getString(chartRef, 'kind') ?? '', getString(chartRef, 'name')),
    'spec',
  );
  const gitPath = getPath(template, getString(template, 'sourceRef', 'kind') === 'GitRepository' ? 'chart' : 'path');
  const chart =
    getString(template, 'chart') ??
    getString(template, 'name') ??
    getString(gitPath) ??
    getString(artifact, 'url') ??
    getString(artifact, 'chart') ??
    (chartRef && UNKNOWN);

  const targetNamespace = getString(spec, 'targetNamespace');
  const [digest, range, tag] = ['digest', 'semver', 'tag'].map((field) => getPath(artifact, 'ref', field));
  // A Git source's `valuesFiles` are relative to its root. Any other's are in the chart's archive.
  const readChartLayers = (file: Value): Layer[] => {
    if (gitPath) return readReferencedFiles(context, '.', file, parseYamlValue).map(createFileLayer);
    return getString(file) === 'values.yaml'
      ? []
      : [createLayer(createUnknown("a file in the chart's archive", file.locate), false)];
  };

  const groups = renderRelease(context, chart, gitPath && resolveRootPath(gitPath), {
    name: getString(spec, 'releaseName') ?? [targetNamespace, getName({ value: release })].filter(Boolean).join('-'),
    namespace: targetNamespace ?? getString(release, 'metadata', 'namespace'),
    version: getVersionConstraint(digest ?? getPath(template ?? artifact, 'version') ?? range ?? tag),
    locate: release.locate,
    listLayerSets: () => [
      [...getItems(template, 'valuesFiles').flatMap(readChartLayers), ...listLayers(context, spec, resources)],
    ],
  });
  const renderers = getItems(spec, 'postRenderers').flatMap((renderer) => getPath(renderer, 'kustomize') ?? []);
  return groups.map((group) => ({
    resources: renderers.reduce((rendered, renderer) => applyTransformers(rendered, renderer), group.resources),
  }));
}

/** Inline values beat `valuesFrom`, except for an entry with `targetPath`. */
function listLayers(context: SourceContext, spec: Value, resources: Resource[]): Layer[] {
  const references = getItems(spec, 'valuesFrom').map((item) => {
    const legacyReference = getPath(item, 'configMapKeyRef') ?? getPath(item, 'secretKeyRef');
    const [kind = 'ConfigMap', name] = [getString(item, 'kind'), getString(legacyReference ?? item, 'name')];
    const key = getString(item, 'valuesKey') ?? getString(legacyReference, 'key') ?? 'values.yaml';
    const object = findObject(context, resources, kind, name);
    const content =
      getPath(object, 'stringData', key) ?? (kind === 'ConfigMap' ? getPath(object, 'data', key) : undefined);
    const isReadable = content && !getString(content)?.includes('ENC[');
    return {
      name: getPath(item, 'targetPath'),
      value: isReadable
        ? content
        : createUnknown(`the ${kind} ${name}, which is encrypted or is not in the repository`, item.locate),
      isOwned: isDedicatedName(name ?? ''),
    };
  });
  return [
    ...references.filter(({ name }) => !name).map(({ value, isOwned }) => createLayer(decodeYaml(value), isOwned)),
    createLayer(getOrCreateMap(spec, 'values'), true),
    createLayer(buildAssignedValues(references), false),
  ];
}

export function readFluxKustomization(context: SourceContext, { value }: Resource): ResourceGroup[] {
  const [overrides, path] = [getPath(value, 'spec'), getPath(value, 'spec', 'path')];
  if (!overrides || !path) return [];
  return readAppliedDirectory(context, {
    path: resolveRootPath(path),
    overrides,
    isRecursive: true,
    locate: value.locate,
  });
}
