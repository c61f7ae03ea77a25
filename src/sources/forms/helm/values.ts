// Charts and values files that nothing in the repository references, because a pipeline or another repository does.
import { posix } from 'node:path';
import { parseRelease } from '../../../domain/model/version.ts';
import { CHART_NAME } from '../../../domain/releases/charts.ts';
import {
  AUTOSCALER_NAME,
  createUnsupportedGroup,
  type EntryPointFinder,
  hasAutoscalerName,
  type ResourceGroup,
  type SourceContext,
} from '../../context.ts';
import { createLayer } from '../../model/layers.ts';
import { renderChart } from '../../model/render-chart.ts';
import { getEntries, getPath, getString, type Value } from '../../model/value.ts';
import { HCL_PATH, isInsideAny, listAncestors, SCRIPT_PATH } from '../../paths.ts';
import { mayConcernAutoscaler, parseIfValid } from '../../resources.ts';
import { renderIfTemplate } from '../../syntax/template/go-template.ts';
import { listItemRanges } from '../../syntax/yaml/list-items.ts';
import { parseYamlValue } from '../../syntax/yaml/values.ts';
import { hasCandidate, isAutoscalerChart, isPackagedChart, listDependencies, renderLocalChart } from './chart.ts';
import { isHelmfile } from './helmfile.ts';

const VALUES_HINT = /autoDiscovery|autoscalingGroups|extraArgs|\bimage["']?:|^["']?[\w-]*autoscaler["']?:/im;

// A key such as `chart`, `chart_ref` or `remoteChart`, whose value is the chart or a map with its `name`.
const CHART_FIELD =
  /(?:^[ \t-]*|[{,] *)["']?\w*chart(?:[_-]?(?:name|ref))?["']?:(?:[ \t]*(?:\r?\n[ \t]+\w+:.*){0,4}?\r?\n[ \t]+name:|[ \t]*\{(?:[^}\n]{0,200},)? *name:)?[ \t]*["']?([\w./:@-]+)/gim;
const HELM_COMMAND = /^[^#\n]*?\bhelm +(?:install|upgrade)\b((?:\\\r?\n|.)*)/gm;
const KNOWN_FORM =
  /apiVersion: \S*fluxcd\.io|kind: ["']?(?:HelmRelease|Application|Kustomization)|^(?:helmChart\w+|patches):/m;

export const listChartDirectories = ({ paths }: SourceContext): Set<string> =>
  new Set(paths.filter((path) => posix.basename(path) === 'Chart.yaml').map((path) => posix.dirname(path)));

export const isChartTemplate = (chartDirectories: Set<string>, path: string): boolean =>
  listAncestors(path).some(
    (directory) => posix.basename(directory) === 'templates' && chartDirectories.has(posix.dirname(directory)),
  );

export const findHelmEntryPoints: EntryPointFinder = (context) => {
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
        (/\.ya?ml$/.test(path) || (context.selectedPaths.has(path) && !HCL_PATH.test(path))) &&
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
      const name = directory === '.' ? CHART_NAME : posix.basename(directory);
      const release = { name, locate: () => ({ path, line: 1 }), listLayerSets: () => [[]] };
      return { path, read: (current: SourceContext) => renderLocalChart(current, directory, release) };
    }),
    ...candidatePaths
      .filter((path) => /\.ya?ml$/.test(path) || valuesPaths.has(path))
      .map((path) => ({
        isValuesFile: true,
        path,
        read(current: SourceContext) {
          const groups = valuesPaths.has(path) ? readValuesFile(current, path, directories) : [];
          const resources = groups.flatMap((group) => group.resources);
          // A chart in the repository has evaluated the file, including a field that names the upstream chart.
          if (resources.some(({ chart }) => !chart || chart.version)) return groups;
          const refusal = findUnknownRelease(current, path, valuesPaths);
          return refusal ? [refusal] : groups;
        },
      })),
  ];
};

const namesChart = (word: string | undefined): boolean => isAutoscalerChart(word) || isPackagedChart(word);

/** A file that installs the chart in a form that no reader knows, such as an Ansible task or the input of a loop. */
function findUnknownRelease(context: SourceContext, path: string, valuesPaths: Set<string>): ResourceGroup | undefined {
  const text = context.readFile(path);
  if (!text || KNOWN_FORM.test(text.value) || isHelmfile(text.value)) return undefined;
  const content = text.value.replace(/^[ \t]*#.*/gm, (comment) => ' '.repeat(comment.length));
  const match =
    content.matchAll(CHART_FIELD).find(([, chart]) => namesChart(chart)) ??
    content
      .matchAll(HELM_COMMAND)
      .find(
        ([, words = '']) =>
          !SCRIPT_PATH.test(path) && words.split(/[\s"']+/).some((word) => word.includes('/') && namesChart(word)),
      );
  if (!match) return undefined;

  // A values file that it refers to, by path or by a Jinja variable, becomes its dependency and so is not edited alone.
  const fileNames = Array.from(content.matchAll(/(?<![\w./-])[./]*(\w[\w./-]*\.ya?ml)/g), ([, name]) => `/${name}`);
  const variables = new Set(Array.from(content.matchAll(/\{\{ *(\w+)/g), ([, name]) => name));
  for (const valuesPath of valuesPaths) {
    const keys = context.peekFile(valuesPath)?.value.match(/^\w+(?=:)/gm) ?? [];
    const isVariableFile = keys.some((key) => hasAutoscalerName(key) && variables.has(key));
    const isNamed = fileNames.some(
      (name) =>
        valuesPath === posix.join(posix.dirname(path), name) ||
        `/${valuesPath}` === name ||
        (hasAutoscalerName(name) && valuesPath.endsWith(name)),
    );
    if (isVariableFile || isNamed) context.readFile(valuesPath);
  }
  return createUnsupportedGroup('a tool or a template that is not evaluated', () => text.locate(match.index));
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
