// Charts and values files that nothing in the repository references, because a pipeline or another repository does.
import { posix } from 'node:path';
import { parseRelease } from '../../../domain/model/version.ts';
import { CHART_NAME } from '../../../domain/releases/charts.ts';
import { createLayer } from '../../../domain/sources/layers.ts';
import { renderChart } from '../../../domain/sources/render-chart.ts';
import { getEntries, getPath, getString, type Value } from '../../../domain/sources/value.ts';
import {
  AUTOSCALER_NAME,
  createUnsupportedGroup,
  type Form,
  hasAutoscalerName,
  type ResourceGroup,
  type SourceContext,
} from '../context.ts';
import { renderIfTemplate } from '../go-template.ts';
import { listItemRanges } from '../list-items.ts';
import { isInsideAny, listAncestors } from '../paths.ts';
import { mayConcernAutoscaler, parseIfValid } from '../resources.ts';
import { parseYamlValue } from '../yaml/values.ts';
import { hasCandidate, isAutoscalerChart, listDependencies, renderLocalChart } from './helm-chart.ts';
import { isHelmfile } from './helmfile.ts';

const VALUES_HINT = /autoDiscovery|autoscalingGroups|extraArgs|\bimage["']?:|^["']?[\w-]*autoscaler["']?:/im;

const CHART_FIELD = /^[ \t-]*chart(?:_?name|_ref)?: *["']?([\w./:-]+)/gim;
const KNOWN_FORM =
  /apiVersion: \S*fluxcd\.io|kind: ["']?(?:HelmRelease|Application|Kustomization)|^(?:helmCharts|patches):/m;

export const listChartDirectories = ({ paths }: SourceContext): Set<string> =>
  new Set(paths.filter((path) => posix.basename(path) === 'Chart.yaml').map((path) => posix.dirname(path)));

export const isChartTemplate = (chartDirectories: Set<string>, path: string): boolean =>
  listAncestors(path).some(
    (directory) => posix.basename(directory) === 'templates' && chartDirectories.has(posix.dirname(directory)),
  );

export const findHelmEntryPoints: Form = (context) => {
  const candidatePaths = [...context.candidatePaths];
  const allDirectories = listChartDirectories(context);
  // Helm and Kustomize download charts into `charts/`.
  const downloadDirectories = new Set(
    context.paths
      .filter((path) => /(?:^|\/)(?:Chart|kustomization)\.yaml$/.test(path))
      .map((path) => posix.join(posix.dirname(path), 'charts')),
  );
  const directories = new Set(
    allDirectories
      .values()
      .filter((directory) => hasCandidate(context, directory) && !isInsideAny(downloadDirectories, directory)),
  );
  const valuesPaths = new Set(
    candidatePaths.filter((path) => {
      const isChartFile =
        isChartTemplate(allDirectories, path) ||
        (/(?:^|\/)(?:Chart|values)\.yaml$/.test(path) && allDirectories.has(posix.dirname(path)));
      const content = context.peekFile(path)?.value ?? '';
      return (
        (/\.ya?ml$/.test(path) || context.selectedPaths.has(path)) &&
        !isChartFile &&
        !posix.basename(path).includes('schema') &&
        VALUES_HINT.test(content) &&
        !/^["']?kind["']?\s*:/m.test(content) &&
        listItemRanges(content).length === 0
      );
    }),
  );

  return [
    ...directories.values().map((directory) => {
      const path = posix.join(directory, 'Chart.yaml');
      const release = { name: posix.basename(directory), locate: () => ({ path, line: 1 }), listLayerSets: () => [[]] };
      return { path, read: (current: SourceContext) => renderLocalChart(current, directory, release) };
    }),
    ...candidatePaths
      .filter((path) => /\.ya?ml$/.test(path) || valuesPaths.has(path))
      .map((path) => ({
        isValuesFile: true,
        path,
        read(current: SourceContext) {
          const groups = valuesPaths.has(path) ? readValuesFile(current, path, directories) : [];
          return groups.some(({ resources }) => resources.length > 0) ? groups : findUnknownRelease(current, path);
        },
      })),
  ];
};

/** A file that names the chart in a form that no reader knows, such as the input of a template's loop. */
function findUnknownRelease(context: SourceContext, path: string): ResourceGroup[] {
  const text = context.readFile(path);
  if (!text || KNOWN_FORM.test(text.value) || isHelmfile(text.value)) return [];
  const match = text.value.matchAll(CHART_FIELD).find(([, chart]) => isAutoscalerChart(chart));
  return match
    ? [createUnsupportedGroup('a tool or a template that is not evaluated', () => text.locate(match.index))]
    : [];
}

const hasAutoscalerValues = (values: Value | undefined, name: string): boolean =>
  getPath(values, 'autoDiscovery', 'clusterName') !== undefined ||
  getPath(values, 'autoscalingGroups')?.kind === 'list' ||
  isAutoscalerChart(getString(values, 'image', 'repository')) ||
  (AUTOSCALER_NAME.test(name) && parseRelease(getString(values, 'image', 'tag')) !== undefined);

/** The only chart that has a dependency under one of `keys`. */
function findUmbrellaDirectory(
  context: SourceContext,
  chartDirectories: Set<string>,
  keys: string[],
): string | undefined {
  if (keys.length === 0) return undefined;
  const peekingContext = { ...context, readFile: context.peekFile };
  const [directory, otherDirectory] = chartDirectories
    .values()
    .filter((candidate) => listDependencies(peekingContext, candidate).some(({ key }) => keys.includes(key)));
  return otherDirectory === undefined ? directory : undefined;
}

function readValuesFile(context: SourceContext, path: string, chartDirectories: Set<string>): ResourceGroup[] {
  const text = context.readFile(path);
  const values = text && parseIfValid(renderIfTemplate(text), parseYamlValue);
  if (text && values?.kind === 'unknown' && mayConcernAutoscaler(text))
    return [createUnsupportedGroup(values.description, values.locate)];
  if (values?.kind !== 'map') return [];
  const release = { name: CHART_NAME, locate: () => ({ path, line: 1 }) };

  const nestedEntries = getEntries(values).filter(
    ([key, child]) => child.kind === 'map' && hasAutoscalerValues(child, key),
  );
  const directory =
    listAncestors(path).find(
      (ancestor) => chartDirectories.has(ancestor) && /values/.test(posix.relative(ancestor, path)),
    ) ??
    findUmbrellaDirectory(
      context,
      chartDirectories,
      nestedEntries.map(([key]) => key),
    );
  if (directory !== undefined)
    return renderLocalChart(context, directory, { ...release, listLayerSets: () => [[createLayer(values, true)]] });

  const releaseValues = hasAutoscalerValues(values, path)
    ? [values]
    : nestedEntries.filter(([key]) => hasAutoscalerName(key)).map(([, child]) => child);
  return releaseValues.map((layerValues) => ({
    resources: renderChart({ ...release, layers: [createLayer(layerValues, true)] }),
  }));
}
