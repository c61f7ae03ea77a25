// helmfile's releases. Its templates are evaluated only where the file itself supplies a value.
import { posix } from 'node:path';
import {
  AUTOSCALER_NAME,
  createUnsupportedGroup,
  type EntryPointFinder,
  type ResourceGroup,
  type SourceContext,
} from '../../context.ts';
import {
  type Assignment,
  buildAssignedValues,
  createLayer,
  createReusedLayer,
  getValue,
  type Layer,
  parseAssignment,
} from '../../model/layers.ts';
import { type SourceText, UNKNOWN } from '../../model/text.ts';
import {
  appendItem,
  createAbsentMap,
  createMap,
  createString,
  createUnknown,
  isMissing,
  isUnknown,
  transformChildren,
  getEntries,
  getItems,
  getPath,
  getString,
  type Value,
} from '../../model/value.ts';
import { listCombinations, readReferencedFiles, resolvePath } from '../../references.ts';
import { renderGoTemplate, type ResolveReference } from '../../syntax/template/go-template.ts';
import { parseYamlValue, parseYamlValues } from '../../syntax/yaml/values.ts';
import { createFileLayer, refuseUnknownKey, getVersionConstraint, renderRelease } from './chart.ts';

/** The fields of a release that are evaluated, or that cannot change the rendered objects. */
const KNOWN_FIELDS = `name namespace chart version values valuesTemplate secrets set setString missingFileHandler missingFileHandlerConfig
  reuseValues labels needs condition installed installedTemplate kubeContext hooks createNamespace atomic cleanupOnFail
  rollbackOnFailure force forceConflicts recreatePods timeout wait waitForJobs waitRetries waitTemplate verify
  verifyTemplate keyring devel historyMax cascade deleteWait deleteTimeout description enableDNS plainHttp skipDeps
  skipRefresh skipSchemaValidation takeOwnership insecureSkipTLSVerify disableValidation disableValidationOnInstall
  disableOpenAPIValidation suppressDiff suppressOutputLineRegex syncReleaseLabels hideNotes apiVersions kubeVersion
  tillerNamespace tillerless tls tlsCACert tlsCert tlsKey`;
const VALUE_ARGUMENT = /(?:^|\s)(?:-f|--(?:set|values|version|post-renderer|reuse-values|reset-then-reuse-values))/;

export const isHelmfile = (content: string): boolean => /^releases:/m.test(content) && !/^kind:/m.test(content);

export const findHelmfileEntryPoints: EntryPointFinder = (context) =>
  [...context.candidatePaths]
    .filter((path) => /\.(?:ya?ml|gotmpl)$/.test(path) && isHelmfile(context.peekFile(path)?.value ?? ''))
    .map((path) => ({ path, read: (current) => readHelmfile(current, path) }));

/** Reads the helmfile once for each of its environments. */
function readHelmfile(context: SourceContext, path: string): ResourceGroup[] {
  const text = context.readFile(path);
  if (!text) return [];
  const directory = posix.dirname(path);
  const parseDocuments = (resolveReference: ResolveReference): Value[] =>
    parseYamlValues(renderGoTemplate(text, resolveReference));
  const readValues = (item: Value, resolveReference: ResolveReference): Value[] =>
    item.kind === 'map'
      ? [item]
      : readReferencedFiles(context, directory, item, (file, filePath) =>
          parseValuesFile(file, filePath, resolveReference),
        );

  const ownDocuments = parseDocuments(() => undefined);
  const bases = ownDocuments
    .flatMap((document) => (document.kind === 'map' ? getItems(document, 'bases') : []))
    .flatMap((base) => readValues(base, () => undefined));
  const documents = [...bases, ...ownDocuments];
  const environments = documents.flatMap((document) =>
    document.kind === 'map' ? getEntries(document.get('environments')) : [],
  );
  const defaults = documents.flatMap((document) =>
    document.kind === 'map' && document.listKeys().includes('helmDefaults') ? (document.get('helmDefaults') ?? []) : [],
  );
  const commonValues = documents.flatMap((document) => getItems(document, 'values'));
  return (environments.length > 0 ? environments : [[UNKNOWN, undefined] as const]).flatMap(
    ([environmentName, environment]) => {
      const stateValues = [...commonValues, ...getItems(environment, 'values')]
        .flatMap((item) => readValues(item, () => undefined))
        .map(createFileLayer);
      const resolveReference: ResolveReference = (keys) => {
        const reference = keys.join('.');
        if (reference === 'Environment.Name') return createString(environmentName);
        return /^(?:Environment\.Values|StateValues|Values)\./.test(reference)
          ? getValue(stateValues, ...keys.slice(keys[0] === 'Environment' ? 2 : 1))
          : undefined;
      };
      return parseDocuments(resolveReference).flatMap((document) => {
        if (document.kind === 'unknown') return createUnsupportedGroup(document.description, document.locate);
        const releases = getItems(document, 'releases');
        const sharedFiles = releases
          .filter((release) => !AUTOSCALER_NAME.test(getString(release, 'chart') ?? ''))
          .flatMap((release) => getItems(release, 'values').map((item) => getString(item)));
        return releases.flatMap((release) => {
          const resolveInRelease: ResolveReference = ([root, field = '', ...keys]) =>
            root === 'Release'
              ? getPath(release, field.toLowerCase(), ...keys)
              : resolveReference([root ?? '', field, ...keys]);
          return readRelease(context, directory, release, defaults, (item) => {
            // A release's file names are rendered a second time, with the release in scope.
            const reference =
              item.kind === 'string' ? createString(renderGoTemplate(item.text, resolveInRelease)) : item;
            const isShared =
              item.kind === 'string' &&
              getString(reference) === item.text.value &&
              sharedFiles.includes(item.text.value);
            const isOptional = /^(?:Warn|Info|Debug)$/.test(getString(release, 'missingFileHandler') ?? '');
            return readValues(reference, resolveInRelease).map((values) => {
              if (isShared) return { values, isDedicated: false };
              return item.kind === 'map'
                ? createLayer(values, true)
                : createFileLayer(isOptional && isMissing(values) ? createMap([]) : values);
            });
          });
        });
      });
    },
  );
}

const parseValuesFile = (text: SourceText, path: string, resolveReference: ResolveReference): Value =>
  parseYamlValue(path.endsWith('.gotmpl') ? renderGoTemplate(text, resolveReference) : text);

/** A field of `helmDefaults` that passes values or a post-renderer to every release. */
function findUnevaluatedDefault(defaults: Value[]): ResourceGroup | undefined {
  const [key, value] =
    defaults
      .flatMap(getEntries)
      .find(([name, field]) =>
        name === 'args' || name === 'syncArgs'
          ? getItems(field).some((item) => isUnknown(item) || VALUE_ARGUMENT.test(getString(item) ?? ''))
          : name === 'postRenderer' || name === UNKNOWN,
      ) ?? [];
  return value && createUnsupportedGroup(`helmDefaults.${key}`, value.locate);
}

/** An entry may have `file` or `values` instead of `value`. */
const parseSetEntry = (item: Value): Assignment => ({
  ...parseAssignment(item),
  value: getPath(item, 'value') ?? createUnknown('a set entry without a value', item.locate),
});

/** `defaults` holds each `helmDefaults` of the helmfile and its bases. */
function readRelease(
  context: SourceContext,
  directory: string,
  release: Value,
  defaults: Value[],
  listLayers: (item: Value) => Layer[],
): ResourceGroup[] {
  const chart = getString(release, 'chart');
  const assignments = ['set', 'setString'].flatMap((key) => getItems(release, key)).map(parseSetEntry);
  const reuse = [...defaults, release].flatMap((fields) => getPath(fields, 'reuseValues') ?? []).at(-1);
  const reusedLayers = reuse && getString(reuse) !== 'false' ? [createReusedLayer(reuse.locate, true)] : [];
  const listLayerSets = (...fields: string[]): Layer[][] =>
    listCombinations(fields.flatMap((field) => getItems(release, field)).map(listLayers));

  const groups = renderRelease(
    context,
    chart,
    chart?.startsWith('.') ? resolvePath(directory, release, chart) : undefined,
    {
      name: getString(release, 'name') ?? UNKNOWN,
      namespace: getString(release, 'namespace'),
      version: getVersionConstraint(getPath(release, 'version')),
      locate: release.locate,
      listLayerSets: () =>
        listLayerSets('valuesTemplate', 'values').map((layers) => [
          ...reusedLayers,
          ...layers,
          createLayer(
            createAbsentMap((literal) => appendItem(release, ['values'], literal)),
            true,
          ),
          // An encrypted file shows its keys, and is never edited.
          ...listLayerSets('secrets')
            .flat()
            .map(({ values }) => ({ values: markLeavesUnknown(values), isDedicated: false })),
          createLayer(buildAssignedValues(assignments), false),
        ]),
    },
  );
  const isAutoscaler = groups.length > 0 || AUTOSCALER_NAME.test(getString(release, 'name') ?? '');
  const refusal = isAutoscaler && (refuseUnknownKey(release, KNOWN_FIELDS) ?? findUnevaluatedDefault(defaults));
  return refusal ? [refusal] : groups;
}

const markLeavesUnknown = (value: Value): Value =>
  value.kind === 'map' ? transformChildren(value, markLeavesUnknown) : createUnknown('a secret', value.locate);
