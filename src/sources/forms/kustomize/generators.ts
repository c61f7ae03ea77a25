// Kustomize's generators: Helm charts, ConfigMaps and Secrets, and plugins.
import { posix } from 'node:path';
import { formatExcerpt } from '../../../util/text.ts';
import { AUTOSCALER_NAME, createUnsupportedGroup, type SourceContext } from '../../context.ts';
import type { Resource } from '../../model/declaration.ts';
import { createLayer, type Layer } from '../../model/layers.ts';
import { mergePatch } from '../../model/patches.ts';
import { sliceText, type SourceText, UNKNOWN } from '../../model/text.ts';
import {
  createMap,
  createRecord,
  createString,
  createUnknown,
  getEntries,
  getItems,
  getOrCreateMap,
  getPath,
  getString,
  getText,
  type Value,
} from '../../model/value.ts';
import { readReferencedFiles, resolvePath } from '../../references.ts';
import { hasKind } from '../../resources.ts';
import { parseYamlValue } from '../../syntax/yaml/values.ts';
import { createFileLayer, getVersionConstraint, isAutoscalerChart, renderRelease } from '../helm/chart.ts';
import { findUnknownKey, markUnsupported } from '../unknown-keys.ts';
import { listIds } from './selectors.ts';

const CHART_KEYS = `name version repo releaseName namespace valuesFile valuesInline valuesMerge additionalValuesFiles
  includeCRDs skipHooks skipTests apiVersions kubeVersion nameTemplate debug devel apiVersion kind metadata chartHome configHome`;
const OBJECT_KEYS = 'name namespace behavior literals files envs env options type apiVersion kind metadata';
const OBJECT_GENERATORS = { ConfigMap: 'configMapGenerator', Secret: 'secretGenerator' };

export interface GeneratorContext {
  context: SourceContext;
  directory: string;
  kustomization: Value;
}

/** `plugins` are the kustomization's `generators`. */
export function applyGenerators(resources: Resource[], scope: GeneratorContext, plugins: Value[]): Resource[] {
  const { kustomization } = scope;
  const legacyCharts = getItems(kustomization, 'helmChartInflationGenerator')
    .filter((entry) => isAutoscalerChart(getString(entry, 'chartName')))
    .flatMap(
      ({ locate }) =>
        createUnsupportedGroup('helmChartInflationGenerator, which helmCharts replaces', locate).resources,
    );
  return plugins.reduce(
    (current, plugin) => applyPlugin(current, scope, plugin),
    [
      ...generateObjects(resources, scope),
      ...getItems(kustomization, 'helmCharts').flatMap((entry) => renderHelmChart(scope, entry)),
      ...legacyCharts,
    ],
  );
}

/** With `name`, the files of the other generators are not read. */
export const generateObjects = (resources: Resource[], scope: GeneratorContext, name?: string): Resource[] =>
  Object.entries(OBJECT_GENERATORS)
    .flatMap(([kind, field]) => getItems(scope.kustomization, field).map((generator) => ({ kind, generator })))
    .filter(({ generator }) => name === undefined || getString(generator, 'name') === name)
    .reduce((current, { kind, generator }) => generateObject(current, scope, kind, generator), resources);

/** Any plugin may add an object or replace one, except KSOPS, which decrypts Secrets. */
function applyPlugin(resources: Resource[], scope: GeneratorContext, plugin: Value): Resource[] {
  const kind = getString(plugin, 'kind') ?? '';
  if (kind === 'ksops') return resources;
  if (getString(plugin, 'apiVersion') === 'builtin') {
    if (kind === 'HelmChartInflationGenerator') return [...resources, ...renderHelmChart(scope, plugin)];
    if (kind === 'ConfigMapGenerator' || kind === 'SecretGenerator')
      return generateObject(resources, scope, kind.replace('Generator', ''), plugin);
  }
  const description = plugin.kind === 'unknown' ? plugin.description : `the generator ${formatExcerpt(kind)}`;
  const isAutoscaler = [getPath(plugin, 'metadata', 'name'), ...getEntries(plugin).map(([, value]) => value)].some(
    (value) => AUTOSCALER_NAME.test(getString(value) ?? ''),
  );
  return [
    ...resources.map((resource) => markUnsupported(resource, createUnknown(description, plugin.locate))),
    ...(isAutoscaler ? createUnsupportedGroup(description, plugin.locate).resources : []),
  ];
}

function renderHelmChart({ context, directory, kustomization }: GeneratorContext, entry: Value): Resource[] {
  const chart = getString(entry, 'name') ?? '';
  const chartHome = getString(entry, 'chartHome') ?? getString(kustomization, 'helmGlobals', 'chartHome') ?? 'charts';
  const readLayers = (...references: (Value | undefined)[]): Layer[] =>
    references.flatMap((reference) =>
      reference ? readReferencedFiles(context, directory, reference, parseYamlValue).map(createFileLayer) : [],
    );
  // Without a version, a copy in `chartHome` is used instead of the repository's chart.
  const isLocal =
    !getString(entry, 'repo') ||
    (!getString(entry, 'version') &&
      !/^(?:\/|\.\.)/.test(chartHome) &&
      context.peekFile(posix.join(directory, chartHome, chart, 'Chart.yaml')));
  const [mode, inlineValues] = [getString(entry, 'valuesMerge'), getOrCreateMap(entry, 'valuesInline')];
  const hasInlineValues = getEntries(inlineValues).length > 0;
  const cause =
    findUnknownKey(entry, CHART_KEYS, 'a helmCharts entry') ??
    (mode === 'merge' && hasInlineValues && !getPath(entry, 'valuesFile')
      ? createUnknown("valuesMerge: merge, with which the chart's defaults override valuesInline", entry.locate)
      : undefined);

  function listMainLayers(): Layer[] {
    const [fileLayers, inlineLayer] = [readLayers(getPath(entry, 'valuesFile')), createLayer(inlineValues, true)];
    if (mode === 'merge') return [inlineLayer, ...fileLayers];
    if (mode !== 'replace') return [...fileLayers, inlineLayer];
    // An empty `valuesInline` replaces nothing, so it must stay empty.
    return hasInlineValues ? [inlineLayer] : fileLayers;
  }
  const groups = renderRelease(
    context,
    chart,
    isLocal ? resolvePath(directory, entry, posix.join(chartHome, chart)) : undefined,
    {
      name: getString(entry, 'releaseName') ?? (getPath(entry, 'nameTemplate') ? UNKNOWN : 'release-name'),
      namespace: getString(entry, 'namespace') ?? getString(kustomization, 'namespace'),
      version: getVersionConstraint(getPath(entry, 'version')),
      locate: entry.locate,
      listLayerSets: () => [[...listMainLayers(), ...readLayers(...getItems(entry, 'additionalValuesFiles'))]],
    },
  );
  return groups.flatMap(({ resources }) => resources).map((resource) => markUnsupported(resource, cause));
}

type Entry = [key: string, value: Value | undefined];

function parseAssignments(text: SourceText | undefined, pattern: RegExp): Entry[] {
  return [...(text?.value.matchAll(pattern) ?? [])].map(({ groups, indices }) => {
    const range = indices?.groups?.value;
    return [groups?.key ?? '', text && range && createString(sliceText(text, ...range))];
  });
}

/** Flux reads chart values from a generated ConfigMap or Secret, and a replacement its source. */
function generateObject(
  resources: Resource[],
  { context, directory, kustomization }: GeneratorContext,
  kind: string,
  generator: Value,
): Resource[] {
  const readFile = (reference: Value, path?: string): Value | undefined =>
    readReferencedFiles(context, directory, reference, createString, path)[0];
  const entries = [
    ...[...getItems(generator, 'envs'), getPath(generator, 'env') ?? []]
      .flat()
      .flatMap((reference) => parseAssignments(getText(readFile(reference)), /^[ \t]*(?<key>[\w.-]+)=(?<value>.*)/dgm)),
    ...getItems(generator, 'literals').flatMap((literal) =>
      parseAssignments(getText(literal), /^(?<key>[^=]+)=(?<quote>["']?)(?<value>.*)\k<quote>$/dgs),
    ),
    ...getItems(generator, 'files').map((reference): Entry => {
      const [key = '', path = key] = (getString(reference) ?? '').split('=');
      return [posix.basename(key), readFile(reference, path)];
    }),
  ];
  const [name, namespace] = ['name', 'namespace'].map(
    (key) => getPath(generator, key) ?? getPath(generator, 'metadata', key),
  );
  const [labels, annotations] = ['labels', 'annotations'].map((key) =>
    createMap(
      [getPath(kustomization, 'generatorOptions', key), getPath(generator, 'options', key)].flatMap(getEntries),
    ),
  );
  const dataKey = kind === 'Secret' ? 'stringData' : 'data';
  const behavior = getString(generator, 'behavior') ?? 'create';
  const existing = resources.findLast(
    (resource) =>
      behavior !== 'create' &&
      hasKind(resource, kind) &&
      listIds(resource).some(
        (id) => id.name === getString(name) && id.namespace === (getString(namespace) ?? id.namespace),
      ),
  );
  const data = createMap([...(behavior === 'merge' ? getEntries(getPath(existing?.value, dataKey)) : []), ...entries]);
  const metadata = existing
    ? mergePatch(getPath(existing.value, 'metadata'), createRecord({ labels, annotations }))
    : createRecord({ name, namespace, labels, annotations });
  const generated = markUnsupported(
    { ...existing, value: createRecord({ kind: createString(kind), metadata, [dataKey]: data }) },
    findUnknownKey(generator, OBJECT_KEYS, 'a generator'),
  );
  return [...resources.filter((resource) => resource !== existing), generated];
}
