// A model of the upstream chart: the Deployment and the RBAC that it renders from a release's values. Each string keeps
// its link to the value that supplies it, so that the rendered objects can be patched and edited like manifests.
import satisfies from 'semver/functions/satisfies.js';
import { DISCOVERY_FLAG, ENABLED_TAG } from '../../domain/autoscaler/discovery.ts';
import {
  CHART_BEHAVIOURS,
  CHART_NAME,
  CHART_VALUES,
  type ChartDefault,
  getChartDefault,
  NEWEST_CHART,
  OLDEST_CHART,
} from '../../domain/releases/charts.ts';
import { RBAC_RULES } from '../../domain/releases/releases.ts';
import { isKnownVersion, resolveVersion } from './chart-version.ts';
import type { ChartRelease, Installation, Resource } from './declaration.ts';
import { getMergedEntries, getValue, setValue } from './layers.ts';
import { addTextOverride, createComputedText, joinTexts, type SourceText, UNKNOWN } from './text.ts';
import {
  createList,
  createMap,
  createRecord,
  createString,
  createUnknown,
  getItems,
  getString,
  getText,
  isAbsent,
  isUnknown,
  markUnknown,
  type Value,
} from './value.ts';

const DEFAULT_EXTRA_ARGS = { logtostderr: 'true', stderrthreshold: 'info', v: '4' };

/** Undefined if the source does not show the version. */
export function getChartVersion({ version }: ChartRelease): string | undefined {
  const constraint = getString(version);
  return constraint === undefined ? undefined : resolveVersion(constraint);
}

/** A noun phrase for the default that supplies the tag, if the source sets none and that default is not known. */
export function describeUnknownTag({ image, chart }: Pick<Installation, 'image' | 'chart'>): string | undefined {
  if (!chart || !image.value.endsWith(':')) return undefined;
  const tag = getValue(chart.layers, 'image', 'tag');
  if (tag) return tag.locate() ? undefined : "the module's default tag";
  const constraint = getString(chart.version);
  return constraint ? `the default tag of chart ${constraint}` : "the chart's default tag";
}

export function renderChart(chart: ChartRelease): Resource[] {
  const { layers, name: releaseName, locate } = chart;
  const version = getChartVersion(chart);
  const getSetting = (...path: string[]): string | undefined => getString(getValue(layers, ...path)) || undefined;
  const containerName = getSetting('nameOverride') ?? `${getSetting('cloudProvider') ?? 'aws'}-${CHART_NAME}`;
  const name = createString(
    getSetting('fullnameOverride') ?? (releaseName === containerName ? releaseName : `${releaseName}-${containerName}`),
  );
  const namespace = createString(chart.namespace ?? 'kube-system');
  const serviceAccount = createString(getSetting('rbac', 'serviceAccount', 'name') ?? name.text.value);

  const container = createRecord({
    name: createString(containerName),
    image: renderImage(chart),
    command: createList(renderCommand(chart, namespace.text.value)),
    ...renderEnvironment(chart),
  });
  const spec = createRecord({
    replicas: getValue(layers, 'replicaCount')?.kind === 'number' ? getValue(layers, 'replicaCount') : undefined,
    strategy: createMap(getMergedEntries(layers, 'updateStrategy')),
    template: createRecord({
      spec: createRecord({ serviceAccountName: serviceAccount, containers: createList([container]) }),
    }),
  });
  const labels = createRecord({
    'helm.sh/chart': createString(`${CHART_NAME}-${version}`),
    'app.kubernetes.io/name': createString(containerName),
    'app.kubernetes.io/instance': createString(releaseName),
  });
  const buildObject = (kind: string, fields: Record<string, Value>): Value =>
    createRecord({ kind: createString(kind), metadata: createRecord({ name, namespace, labels }), ...fields }, locate);

  const subject = createRecord({ kind: createString('ServiceAccount'), name: serviceAccount, namespace });
  const rbac =
    version === undefined ||
    getSetting('rbac', 'create') === 'false' ||
    getString(getSupportedValue(chart, 'rbac.clusterScoped')) === 'false'
      ? []
      : [
          buildObject('ClusterRole', { rules: createList(renderRules(chart, version)) }),
          buildObject('ClusterRoleBinding', {
            roleRef: createRecord({ kind: createString('ClusterRole'), name }),
            subjects: createList([subject]),
          }),
        ];
  const extraObjects = getItems(getSupportedValue(chart, 'extraObjects'));
  return [buildObject('Deployment', { spec }), ...rbac, ...extraObjects].map((value) => ({ value, chart }));
}

/** Undefined if the chart's version ignores the value. */
function getSupportedValue(chart: ChartRelease, name: keyof typeof CHART_VALUES): Value | undefined {
  const isRead = satisfies(getChartVersion(chart) ?? NEWEST_CHART, CHART_VALUES[name]);
  return isRead ? getValue(chart.layers, ...name.split('.')) : undefined;
}

function renderImage(chart: ChartRelease): Value {
  const { version, layers } = chart;
  const resolvedVersion = getChartVersion(chart);
  if (version && resolvedVersion === undefined)
    return version.kind === 'unknown' ? version : createUnknown('the chart version', version.locate);
  if (resolvedVersion !== undefined && !satisfies(resolvedVersion, `>=${OLDEST_CHART}`, { includePrerelease: true }))
    return createUnknown(
      `the chart version ${resolvedVersion}, which precedes the upstream chart's ${OLDEST_CHART}`,
      version?.locate,
    );
  const tag = getValue(layers, 'image', 'tag');
  if (tag && isUnknown(tag)) return markUnknown(tag);

  // The default tag of a chart that floats, or is newer than the known ones, is not known.
  const defaultTag = isKnownVersion(getString(version) ?? '') ? undefined : '';
  const image = joinTexts(
    getSettingText(chart, 'image.repository'),
    ':',
    getSettingText(chart, 'image.tag', defaultTag),
  );
  return { ...createString(image), locate: () => tag?.locate() ?? chart.locate() };
}

function getSettingText(
  chart: ChartRelease,
  name: ChartDefault,
  defaultValue = getChartDefault(name, getChartVersion(chart) ?? NEWEST_CHART),
): SourceText {
  const path = name.split('.');
  const value = getValue(chart.layers, ...path);
  const assign = (newValue: string) => setValue(chart.layers, path, newValue);
  const text = getText(value);
  if (value?.kind === 'string' && text?.value) return addTextOverride(text, assign);
  // Helm prints a number without its trailing zeros.
  const content = value?.kind === 'number' ? String(Number(text?.value)) : getString(value);
  return createComputedText(content ?? (value ? '' : defaultValue), assign);
}

/** The order is the chart's, because a JSON patch addresses the arguments by index. */
function renderCommand(chart: ChartRelease, namespace: string): Value[] {
  const { layers } = chart;
  const provider = getString(getValue(layers, 'cloudProvider')) ?? 'aws';
  const fixedArguments = [
    './cluster-autoscaler',
    `--cloud-provider=${provider}`,
    `--namespace=${namespace}`,
    ...getItems(getValue(layers, 'autoscalingGroups')).map(
      (group) => `--nodes=${['minSize', 'maxSize', 'name'].map((key) => getString(group, key) ?? UNKNOWN).join(':')}`,
    ),
    ...renderDiscoveryFlag(chart),
  ];
  const defaults = Object.entries(DEFAULT_EXTRA_ARGS).map(([key, value]): [string, Value] => [
    key,
    createString(value),
  ]);
  const extraArgs = [...new Map([...defaults, ...getMergedEntries(layers, 'extraArgs')])]
    // A null removes a default. Any other null is a flag with no value.
    .filter(([key, value]) => !isAbsent(value) || !Object.hasOwn(DEFAULT_EXTRA_ARGS, key))
    .toSorted(([a], [b]) => (a < b ? -1 : 1));
  const dropsSuffix = satisfies(getChartVersion(chart) ?? NEWEST_CHART, CHART_BEHAVIOURS.repeatableFlags);
  return [
    ...fixedArguments.map((argument) => createString(argument)),
    ...extraArgs.map((entry) => renderFlag(entry, dropsSuffix)),
    ...getItems(getSupportedValue(chart, 'customArgs')),
  ];
}

/** The chart evaluates each tag as a template, of which only the cluster's name is modelled. */
function renderDiscoveryFlag({ layers }: ChartRelease): string[] {
  const clusterName = getString(getValue(layers, 'autoDiscovery', 'clusterName'));
  if (!clusterName) return [];
  const customTags = getItems(getValue(layers, 'autoDiscovery', 'tags')).map((tag) =>
    (getString(tag) ?? UNKNOWN).replace(/\{\{-? *\$?\.Values\.autoDiscovery\.clusterName *-?\}\}/g, () => clusterName),
  );
  const tags = customTags.length > 0 ? customTags : [ENABLED_TAG, `k8s.io/cluster-autoscaler/${clusterName}`];
  return [`--${DISCOVERY_FLAG}=asg:tag=${tags.join(',')}`];
}

/** With `dropsSuffix`, a key ends at its first underscore, so that a flag can be repeated. */
function renderFlag([key, value]: [string, Value], dropsSuffix: boolean): Value {
  if (key === UNKNOWN) return markUnknown(value);
  const flagName = dropsSuffix ? key.replace(/_.*/, '') : key;
  const name = value.key?.value === flagName ? value.key : flagName;
  // `--set` needs a backslash before a comma, which Helm removes.
  const valueText = getString(value)?.includes('\\,') ? getString(value)?.replace(/\\+,/g, ',') : getText(value);
  const text = isAbsent(value) ? joinTexts('--', name) : joinTexts('--', name, '=', valueText ?? UNKNOWN);
  return { ...createString(text), locate: value.locate, remove: value.remove };
}

function renderEnvironment(chart: ChartRelease): Record<string, Value> {
  const { layers } = chart;
  const variables = [
    ['AWS_REGION', getSettingText(chart, 'awsRegion').value],
    ...['extraEnv', 'extraEnvConfigMaps', 'extraEnvSecrets'].flatMap((key) =>
      [...getMergedEntries(layers, key).keys()].map((name) => [name, UNKNOWN]),
    ),
  ];
  const hasSource = ['envFromSecret', 'envFromConfigMap'].some((key) => getString(getValue(layers, key)));
  return {
    env: createList(
      variables.map(([name = '', value = '']) =>
        createRecord({ name: createString(name), value: createString(value) }),
      ),
    ),
    envFrom: createList(hasSource ? [createRecord({})] : []),
  };
}

/** A rule that depends on a flag is granted only from the version in its `chart`. Any other is granted by default. */
function renderRules(chart: ChartRelease, version: string): Value[] {
  const buildStrings = (strings: string[]): Value => createList(strings.map((item) => createString(item)));
  const rules = RBAC_RULES.filter((rule) =>
    rule.firstChartVersion ? satisfies(version, `>=${rule.firstChartVersion}`) : !rule.flags,
  );
  return [
    ...rules.map(({ group, resources, verbs }) =>
      createRecord({
        apiGroups: buildStrings([group]),
        resources: buildStrings(resources),
        verbs: buildStrings(verbs),
      }),
    ),
    ...getItems(getSupportedValue(chart, 'rbac.additionalRules')),
  ];
}
