// Resolves a chart reference: the upstream chart, or a chart in the repository that depends on it, copies it, or has
// templates of its own.
import { posix } from 'node:path';
import satisfies from 'semver/functions/satisfies.js';
import { CHART_NAME, OLDEST_CHART } from '../../../domain/releases/charts.ts';
import { AUTOSCALER_NAME, createUnsupportedGroup, type ResourceGroup, type SourceContext } from '../../context.ts';
import type { ChartRelease, Resource } from '../../model/declaration.ts';
import { createLayer, getValue, type Layer, setValue } from '../../model/layers.ts';
import { renderChart } from '../../model/render-chart.ts';
import {
  addOverride,
  createAbsentMap,
  createString,
  getItems,
  getOrCreateMap,
  getPath,
  getString,
  isAbsent,
  isUnknown,
  NULL_VALUE,
  type Value,
} from '../../model/value.ts';
import { listPathsInside, listPathsWithPrefix } from '../../paths.ts';
import { createReferenceError, resolvePath } from '../../references.ts';
import { parseResources } from '../../resources.ts';
import { renderGoTemplate } from '../../syntax/template/go-template.ts';
import { formatYamlLiteral } from '../../syntax/yaml/edit.ts';
import { parseYamlValue } from '../../syntax/yaml/values.ts';
import { findUnknownKey } from '../unknown-keys.ts';
import { getDependencyVersion } from './lock.ts';

const UPSTREAM_CHART = new RegExp(`(?:^|/)(?:aws-)?${CHART_NAME}(?:-chart)?/?$`);

/** An archive, or an OCI reference with a tag or a digest. */
const PACKAGED_CHART = new RegExp(String.raw`(?:^|/)${CHART_NAME}(?:-[^/]*\.tgz|[:@][^/]+)$`);

const TEMPLATE_KIND = /^kind: (?:Deployment|Application|HelmRelease|(?:Cluster)?Role)/m;

export const isAutoscalerChart = (reference: string | undefined): boolean =>
  UPSTREAM_CHART.test(reference?.trim() ?? '');

export const isPackagedChart = (reference: string | undefined): boolean => PACKAGED_CHART.test(reference ?? '');

/** Refuses a release that has a key outside `knownKeys`. */
export function refuseUnknownKey(release: Value, knownKeys: string): ResourceGroup | undefined {
  const cause = findUnknownKey(release, knownKeys, 'the release');
  return cause && createUnsupportedGroup(cause.description, () => cause.locate() ?? release.locate());
}

/** A release whose layers are read only once its chart is known to concern the autoscaler. Each list is one cluster's. */
export interface ReleaseReference extends Omit<ChartRelease, 'layers'> {
  listLayerSets: () => Layer[][];
}

/** An absent version is the newest. */
export const getVersionConstraint = (value: Value | undefined): Value =>
  value && !isAbsent(value) ? value : createString('');

/** True for the path or the name of values that only this autoscaler reads, unlike `vertical-pod-autoscaler`. */
export const isDedicatedName = (name: string): boolean =>
  AUTOSCALER_NAME.test(name) || /(?:^|\/)(?:values[.-])?autoscaler\b/i.test(name);

/** A values file that other charts may share is not given new keys. */
export const createFileLayer = (values: Value): Layer =>
  createLayer(values, isDedicatedName(values.locate()?.path ?? ''));

/** `directory` is where the chart would be if it is in the repository. */
export function renderRelease(
  context: SourceContext,
  chart: string | undefined,
  directory: string | undefined,
  release: ReleaseReference,
): ResourceGroup[] {
  if (directory !== undefined && context.peekFile(posix.join(directory, 'Chart.yaml')))
    return renderLocalChart(context, directory, release);
  if (isAutoscalerChart(chart)) {
    // The version of a chart in another Git repository is not that of a published chart.
    if (directory !== undefined)
      return [createUnsupportedGroup(`the chart in ${directory}, which is not in the repository`, release.locate)];
    return release.listLayerSets().map((layers) => ({ resources: renderChart({ ...release, layers }) }));
  }
  if (isPackagedChart(chart)) return [createUnsupportedGroup('a packaged chart', release.locate)];
  const isUnknownChart = chart !== undefined && isUnknown(createString(chart)) && AUTOSCALER_NAME.test(release.name);
  return isUnknownChart ? [createUnsupportedGroup("the chart's name", release.locate)] : [];
}

export const hasCandidate = ({ paths, candidatePaths }: SourceContext, directory: string): boolean =>
  listPathsInside(paths, directory).some((path) => candidatePaths.has(path));

function readChartFile(context: SourceContext, directory: string, name: string): Value | undefined {
  const text = context.readFile(posix.join(directory, name));
  return text && parseYamlValue(text);
}

/** The chart's dependencies, each with the key under which its values nest. */
export function listDependencies(
  context: SourceContext,
  directory: string,
): { key: string; dependency: Value; manifest: Value }[] {
  return ['Chart.yaml', 'requirements.yaml'].flatMap((name) => {
    const manifest = readChartFile(context, directory, name);
    if (!manifest) return [];
    return getItems(manifest, 'dependencies').map((dependency) => ({
      key: getString(dependency, 'alias') ?? getString(dependency, 'name') ?? '',
      dependency,
      manifest,
    }));
  });
}

/** `parents` are the directories of the charts that depend on this one. */
export function renderLocalChart(
  context: SourceContext,
  directory: string,
  release: ReleaseReference,
  parents: string[] = [],
): ResourceGroup[] {
  if (!hasCandidate(context, directory)) return [];
  const metadata = readChartFile(context, directory, 'Chart.yaml') ?? NULL_VALUE;
  if (parents.includes(directory))
    throw createReferenceError(metadata, `the charts form a cycle: ${[...parents, directory].join(' > ')}`);
  const valuesPath = posix.join(directory, 'values.yaml');
  const defaults =
    readChartFile(context, directory, 'values.yaml') ??
    createAbsentMap((literal) => [[{ path: valuesPath, start: 0, end: 0, text: `${formatYamlLiteral(literal)}\n` }]]);
  const subcharts = listSubcharts(context, directory, [...parents, directory]);
  const templatePaths = listTemplatePaths(context, directory);
  const copiedVersion = subcharts.length === 0 ? getCopiedVersion(metadata, defaults) : undefined;
  if (subcharts.length === 0 && templatePaths.length === 0 && !copiedVersion) return [];

  return release.listLayerSets().map((releaseLayers) => {
    const layers = [createLayer(defaults, true), ...releaseLayers];
    if (copiedVersion) return { resources: renderChart({ ...release, layers, version: copiedVersion }) };
    // Keys below a subchart's name reach only that subchart, so every layer of this chart may be given them.
    const nestLayers = (key: string): Layer[] =>
      layers.map(({ values }) => createLayer(getOrCreateMap(values, key), true));
    return {
      resources: [
        ...subcharts.flatMap(({ key, render }) => render(release, nestLayers(key))),
        ...templatePaths.flatMap((path) => renderOwnTemplate(context, path, metadata, layers)),
      ],
    };
  });
}

interface Subchart {
  key: string;
  render: (release: ReleaseReference, layers: Layer[]) => Resource[];
}

/** The upstream chart, and the charts of the repository that mention the autoscaler. */
function listSubcharts(context: SourceContext, directory: string, parents: string[]): Subchart[] {
  const dependencies = listDependencies(context, directory);
  const createLocalSubchart = (key: string, path: string): Subchart[] =>
    hasCandidate(context, path)
      ? [
          {
            key,
            render: (release, layers) =>
              renderLocalChart(context, path, { ...release, listLayerSets: () => [layers] }, parents).flatMap(
                ({ resources }) => resources,
              ),
          },
        ]
      : [];

  const declared = dependencies.flatMap(({ key, dependency, manifest }): Subchart[] => {
    const [name = '', repository = ''] = ['name', 'repository'].map((field) => getString(dependency, field));
    if (repository.startsWith('file://')) {
      const path = resolvePath(directory, dependency, repository.slice('file://'.length));
      if (!isAutoscalerChart(name) || context.peekFile(posix.join(path, 'Chart.yaml')))
        return createLocalSubchart(key, path);
      return createUnsupportedSubchart(
        key,
        `the chart ${path}, which is packaged or is not in the repository`,
        dependency.locate,
      );
    }
    const vendorPath = posix.join(directory, 'charts', name);
    if (!isAutoscalerChart(name) || (!repository && context.peekFile(`${vendorPath}/Chart.yaml`)))
      return repository ? [] : createLocalSubchart(key, vendorPath);
    const version = getDependencyVersion(context, directory, manifest, dependency);
    return [{ key, render: (release, layers) => renderChart({ ...release, layers, version }) }];
  });
  // Helm also renders a chart in `charts/` that no dependency names.
  const undeclared = listPathsInside(context.paths, posix.join(directory, 'charts'))
    .filter((path) => path.endsWith('/Chart.yaml') && posix.join(path, '../..') === posix.join(directory, 'charts'))
    .map((path) => posix.dirname(path))
    .filter((path) => dependencies.every(({ dependency }) => getString(dependency, 'name') !== posix.basename(path)))
    .flatMap((path) => createLocalSubchart(posix.basename(path), path));
  const isDeclared = dependencies.some(({ dependency }) => isAutoscalerChart(getString(dependency, 'name')));
  const archives = listPathsInside(context.paths, posix.join(directory, 'charts'))
    .filter((path) => !isDeclared && isPackagedChart(path))
    .flatMap((path) => createUnsupportedSubchart(CHART_NAME, 'a packaged chart', () => ({ path, line: 1 })));
  return [...declared, ...undeclared, ...archives];
}

const createUnsupportedSubchart = (key: string, description: string, locate: Value['locate']): Subchart[] => [
  { key, render: () => createUnsupportedGroup(description, locate).resources },
];

/** A template may name the autoscaler only through the chart's values. */
function listTemplatePaths({ paths, candidatePaths, peekFile }: SourceContext, directory: string): string[] {
  const hasAutoscalerValues = candidatePaths.has(posix.join(directory, 'values.yaml'));
  return listPathsWithPrefix(paths, posix.join(directory, 'templates/')).filter(
    (path) =>
      /\.ya?ml$/.test(path) &&
      (candidatePaths.has(path) || (hasAutoscalerValues && TEMPLATE_KIND.test(peekFile(path)?.value ?? ''))),
  );
}

/** The read-only version of a copy of the upstream chart. A copy with its own version numbers is read like any other chart. */
function getCopiedVersion(metadata: Value, defaults: Value): Value | undefined {
  const version = getString(metadata, 'version') ?? '';
  const isCopy =
    isAutoscalerChart(getString(metadata, 'name')) &&
    getPath(defaults, 'autoscalingGroups') !== undefined &&
    satisfies(version, `>=${OLDEST_CHART}`);
  return isCopy ? { ...createString(version), locate: metadata.locate } : undefined;
}

function renderOwnTemplate(context: SourceContext, path: string, metadata: Value, layers: Layer[]): Resource[] {
  const text = context.readFile(path);
  function resolveReference([root, ...keys]: string[]): Value | undefined {
    if (root === 'Chart' && keys[0] === 'AppVersion') return getPath(metadata, 'appVersion');
    if (root !== 'Values') return undefined;
    const value = getValue(layers, ...keys);
    return value ? addOverride(value, (_, literal) => setValue(layers, keys, literal)) : NULL_VALUE;
  }
  return text ? parseResources(renderGoTemplate(text, resolveReference)) : [];
}
