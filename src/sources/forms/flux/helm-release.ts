// Flux's HelmRelease, of both generations.
import { posix } from 'node:path';
import inc from 'semver/functions/inc.js';
import type { ResourceGroup, SourceContext } from '../../context.ts';
import type { DeliveryRule, Resource } from '../../model/declaration.ts';
import { createLayer, type Layer } from '../../model/layers.ts';
import { createComputedText, type SourceText, UNKNOWN } from '../../model/text.ts';
import {
  createUnknown,
  getItems,
  getOrCreateMap,
  getPath,
  getString,
  isMissing,
  setPath,
  type Value,
} from '../../model/value.ts';
import { readReferencedFiles } from '../../references.ts';
import { getName } from '../../resources.ts';
import { parseYamlValue } from '../../syntax/yaml/values.ts';
import { createFileLayer, getVersionConstraint, renderRelease } from '../helm/chart.ts';
import { resolveRootPath } from '../kustomize/directory.ts';
import { applyTransformers } from '../kustomize/transformers.ts';
import { findUnknownKey, markUnsupported } from '../unknown-keys.ts';
import { findObject } from './objects.ts';
import { listValueLayers } from './values.ts';

// The keys after the first line cannot change what is rendered. Those of the last line are Flux v1's.
const RELEASE_KEYS = `chart chartRef releaseName targetNamespace values valuesFrom valueFileSecrets postRenderers upgrade
  interval timeout suspend dependsOn kubeConfig storageNamespace maxHistory serviceAccountName persistentClient install test
  rollback uninstall driftDetection commonMetadata healthCheckExprs waitStrategy postRenderStrategy
  helmVersion resetValues skipCRDs wait forceUpgrade disableOpenAPIValidation`;
const CHART_KEYS = `chart version sourceRef reconcileStrategy valuesFile valuesFiles ignoreMissingValuesFiles
  interval verify suspend accessFrom
  name repository git path ref secretRef skipDepUpdate chartPullSecret`;
const RENDERER_KEYS = 'images patches patchesStrategicMerge patchesJson6902';

export function readHelmRelease(
  context: SourceContext,
  { value: release }: Resource,
  resources: Resource[],
): ResourceGroup[] {
  const spec = getOrCreateMap(release, 'spec');
  const namespace = getString(release, 'metadata', 'namespace');
  const chartRef = getPath(spec, 'chartRef');
  const [artifactKind = '', artifactName, artifactNamespace = namespace] = ['kind', 'name', 'namespace'].map((field) =>
    getString(chartRef, field),
  );
  const artifact = getPath(
    chartRef && findObject(context, resources, artifactKind, artifactName, artifactNamespace),
    'spec',
  );
  const template = artifactKind === 'HelmChart' ? artifact : (getPath(spec, 'chart', 'spec') ?? getPath(spec, 'chart'));
  const isPackagedByFlux = ['GitRepository', 'Bucket'].includes(getString(template, 'sourceRef', 'kind') ?? '');
  const gitPath = template?.kind === 'map' ? template.get(isPackagedByFlux ? 'chart' : 'path') : undefined;
  const directory = gitPath && resolveRootPath(gitPath);
  const chart =
    getString(template, 'chart') ??
    getString(template, 'name') ??
    getString(gitPath) ??
    getString(artifact, 'url') ??
    (chartRef && UNKNOWN);

  const files = [getPath(template, 'valuesFile') ?? [], getItems(template, 'valuesFiles')].flat();
  const chartPaths = new Set<string>();
  function readChartFile(path: string): SourceText | undefined {
    chartPaths.add(path);
    return context.readFile(path);
  }
  // A Git source's `valuesFiles` are relative to its root. Any other's are in the chart's archive.
  function readChartLayers(file: Value): Layer[] {
    if (!gitPath)
      return getString(file) === 'values.yaml'
        ? []
        : [createLayer(createUnknown("a file in the chart's archive", file.locate), false)];
    return readReferencedFiles({ ...context, readFile: readChartFile }, '.', file, parseYamlValue)
      .filter((values) => !isMissing(values) || getString(template, 'ignoreMissingValuesFiles') !== 'true')
      .map(createFileLayer);
  }
  // `valuesFiles` replace the chart's own values file.
  const replacedPath = directory !== undefined && files.length > 0 ? posix.join(directory, 'values.yaml') : undefined;
  const chartContext: SourceContext = {
    ...context,
    readFile(path) {
      const text = readChartFile(path);
      return path === replacedPath ? createComputedText('') : text;
    },
  };

  const targetNamespace = getString(spec, 'targetNamespace');
  const [digest, range, tag] = ['digest', 'semver', 'tag'].map((field) => getPath(artifact, 'ref', field));
  const groups = renderRelease(chartContext, chart, directory, {
    name: getString(spec, 'releaseName') ?? [targetNamespace, getName({ value: release })].filter(Boolean).join('-'),
    namespace: targetNamespace ?? namespace,
    version: getVersionConstraint(digest ?? getPath(template, 'version') ?? range ?? tag),
    locate: release.locate,
    listLayerSets: () => [[...files.flatMap(readChartLayers), ...listValueLayers(context, release, resources)]],
  });

  const renderers = getItems(spec, 'postRenderers');
  const cause = [
    findUnknownKey(spec, RELEASE_KEYS, 'a HelmRelease'),
    findUnknownKey(template, CHART_KEYS, "a HelmRelease's chart"),
    ...renderers.flatMap((renderer) => [
      findUnknownKey(renderer, 'kustomize', 'a post-renderer'),
      findUnknownKey(getPath(renderer, 'kustomize'), RENDERER_KEYS, 'a post-renderer'),
    ]),
  ].find(Boolean);
  const deliveryRules =
    isPackagedByFlux && directory !== undefined && getString(template, 'reconcileStrategy') !== 'Revision'
      ? [createVersionRule(context, directory, chartPaths)]
      : [];
  return groups.map((group) => ({
    resources: renderers
      .flatMap((renderer) => getPath(renderer, 'kustomize') ?? [])
      .reduce((rendered, renderer) => applyTransformers(rendered, renderer), group.resources)
      .map((resource) => ({ ...markUnsupported(resource, cause), deliveryRules })),
  }));
}

/** With `reconcileStrategy: ChartVersion`, an edit of any of `chartPaths` needs a new version in `Chart.yaml`. */
const createVersionRule =
  ({ peekFile, readOriginal }: SourceContext, directory: string, chartPaths: Set<string>): DeliveryRule =>
  () => {
    const path = posix.join(directory, 'Chart.yaml');
    const [version, originalVersion] = [peekFile(path), readOriginal(path)].map((text) =>
      getPath(text && parseYamlValue(text), 'version'),
    );
    const isEdited = chartPaths.values().some((other) => peekFile(other)?.value !== readOriginal(other)?.value);
    if (!isEdited || getString(version) !== getString(originalVersion)) return undefined;
    const newVersion = inc(getString(version) ?? '', 'patch');
    return {
      action: `raise the version in ${path}${newVersion ? ` to ${newVersion}` : ''}`,
      reason: 'Flux packages a chart in Git again only when its version changes',
      location: version?.locate(),
      options: version && newVersion ? setPath(version, [], newVersion) : [],
    };
  };
