// Argo CD's Application, with one source or several.
import type { Resource } from '../../../domain/sources/declaration.ts';
import { buildAssignedValues, createLayer, type Layer } from '../../../domain/sources/layers.ts';
import { sliceText, UNKNOWN } from '../../../domain/sources/text.ts';
import {
  appendItem,
  createList,
  createMap,
  createRecord,
  createString,
  createUnknown,
  getItems,
  getOrCreateMap,
  getPath,
  getString,
  getText,
  isAbsent,
  isMissing,
  type Value,
} from '../../../domain/sources/value.ts';
import type { ResourceGroup, SourceContext } from '../context.ts';
import { listCombinations, readReferencedFiles } from '../references.ts';
import { decodeYaml, parseYamlValue } from '../yaml/values.ts';
import { createFileLayer, getVersionConstraint, isAutoscalerChart, renderRelease } from './helm-chart.ts';
import { readAppliedDirectory, resolveRootPath } from './kustomize-directory.ts';

/** `template` is the application before its generator's parameters were substituted. */
export function readApplication(
  context: SourceContext,
  { value: application }: Resource,
  template: Value = application,
): ResourceGroup[] {
  const listSources = (value: Value): Value[] => {
    const sources = getItems(value, 'spec', 'sources');
    return sources.length > 0 ? sources : [getPath(value, 'spec', 'source') ?? createMap([])];
  };
  return listSources(application).flatMap((source, index) => {
    const [path, url] = [getPath(source, 'path'), getString(source, 'repoURL')];
    const chart = getString(source, 'chart') ?? (url?.startsWith('oci://') && isAutoscalerChart(url) ? url : undefined);
    const directory = path && !chart ? resolveRootPath(path) : undefined;
    const sourceTemplate = listSources(template)[index];
    // A template that also generates other charts' applications must not be given this chart's values.
    const isOwned = !['chart', 'path'].some((field) => isParameterized(getPath(sourceTemplate, field)));
    const listFileLayers = (file: Value, fileIndex: number): Layer[] => {
      const isShared = !isOwned && !isParameterized(getItems(sourceTemplate, 'helm', 'valueFiles')[fileIndex]);
      return readValueFiles(context, source, directory, file).map((values) =>
        isShared && file.kind === 'string' && /^[$/]/.test(file.text.value)
          ? { values, isDedicated: false }
          : createFileLayer(values),
      );
    };

    const groups = renderRelease(context, chart, directory, {
      name: getString(source, 'helm', 'releaseName') ?? getString(application, 'metadata', 'name') ?? UNKNOWN,
      namespace: getString(application, 'spec', 'destination', 'namespace'),
      version: getVersionConstraint(getPath(source, 'targetRevision')),
      locate: application.locate,
      listLayerSets: () =>
        listCombinations(getItems(source, 'helm', 'valueFiles').map(listFileLayers)).map((layers) => [
          ...layers,
          ...listInlineLayers(source, isOwned),
        ]),
    });
    if (directory === undefined || groups.length > 0) return groups;
    return readAppliedDirectory(context, {
      path: directory,
      overrides: convertKustomizeOptions(getPath(source, 'kustomize')),
      isRecursive: getString(source, 'directory', 'recurse') === 'true',
      locate: application.locate,
    });
  });
}

const isParameterized = (value: Value | undefined): boolean => getString(value)?.includes('{{') === true;

/** `$name/` leads to the root of another source, which is taken to be this repository. */
function readValueFiles(
  context: SourceContext,
  source: Value,
  chartDirectory: string | undefined,
  file: Value,
): Value[] {
  const path = getString(file) ?? '';
  const rootPath = /^(?:\$[\w-]+)?\/(.*)/.exec(path)?.[1];
  if (rootPath === undefined && chartDirectory === undefined)
    return [
      path === 'values.yaml'
        ? createMap([])
        : createUnknown(`the file ${path}, which is in the chart's archive`, file.locate),
    ];
  const isOptional = getString(source, 'helm', 'ignoreMissingValueFiles') === 'true';
  return readReferencedFiles(
    context,
    rootPath === undefined ? (chartDirectory ?? '.') : '.',
    file,
    parseYamlValue,
    rootPath,
  ).map((values) => (isOptional && isMissing(values) ? createMap([]) : values));
}

/** `valuesObject` replaces `values`, so neither is ever added beside the other. */
function listInlineLayers(source: Value, isOwned: boolean): Layer[] {
  const [object, text] = ['valuesObject', 'values'].map((field) => getPath(source, 'helm', field));
  const values = isAbsent(object) && text ? decodeYaml(text) : getOrCreateMap(source, 'helm', 'valuesObject');
  const parameters = getItems(source, 'helm', 'parameters');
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

/** Argo CD writes an entry of `images` as `name=newName:newTag@digest`. */
function convertKustomizeOptions(options: Value | undefined): Value {
  const images = getItems(options, 'images').map((item) => {
    const text = getText(item);
    const groups =
      /^(?:(?<name>[^=]+)=)?(?<newName>[^@]+?)(?::(?<newTag>[^:/@]+))?(?:@(?<digest>.+))?$/d.exec(text?.value ?? '')
        ?.indices?.groups ?? {};
    const getField = (field: string): Value | undefined =>
      text && groups[field] && createString(sliceText(text, ...groups[field]));
    return createRecord({
      name: getField('name') ?? getField('newName'),
      newName: groups.name && getField('newName'),
      newTag: getField('newTag'),
      digest: getField('digest'),
    });
  });
  return createRecord({
    images: createList(images),
    patches: getPath(options, 'patches'),
    components: getPath(options, 'components'),
  });
}
