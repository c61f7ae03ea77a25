// Public modules that install the chart. They are not fetched: this is what their inputs are known to do.
import intersects from 'semver/ranges/intersects.js';
import validRange from 'semver/ranges/valid.js';
import { CHART_NAME, MODULE_CHARTS } from '../../../domain/releases/charts.ts';
import { formatExcerpt } from '../../../util/text.ts';
import { AUTOSCALER_NAME, createUnsupportedGroup, type ResourceGroup } from '../../context.ts';
import { buildAssignedValues, createLayer, type Layer } from '../../model/layers.ts';
import { renderChart } from '../../model/render-chart.ts';
import { createComputedText, type EditOptions, UNKNOWN } from '../../model/text.ts';
import {
  appendItem,
  createRecord,
  createString,
  getEntries,
  getItems,
  getOrCreateMap,
  getPath,
  getString,
  isAbsent,
  NULL_VALUE,
  setPath,
  type Value,
} from '../../model/value.ts';
import { decodeYaml } from '../../syntax/yaml/values.ts';
import { isAutoscalerChart } from '../helm/chart.ts';
import { hasPostRenderer, isEnabled, listReleaseLayers, listReusedLayers } from './helm.ts';

interface PublicModule {
  source: RegExp;
  defaultCharts: string[][];
  /** The path of the input that sets the chart's version. */
  versionInput: string[];
  installsChart: (inputs: Value) => boolean;
  /** Describes an input that can change the rendered objects, and is not evaluated. */
  findUnevaluatedInput?: (inputs: Value) => string | undefined;
  /** `range` holds the module versions that the call may select. */
  listLayers: (inputs: Value, range: string) => Layer[];
}

/** Each module sets the region, and discovers the node groups of the cluster that `clusterNameInput` names. */
const createClusterLayer = (inputs: Value, clusterNameInput = 'cluster_name'): Layer =>
  createLayer(
    createRecord({
      awsRegion: createString(UNKNOWN),
      autoDiscovery: createRecord({ clusterName: getPath(inputs, clusterNameInput) }),
    }),
    false,
  );

/** An input that the module passes as `image.tag`. Where it is absent, the module's own tag applies, which is not known. */
function createTagLayer(input: Value | undefined, assign: (tag: string) => EditOptions): Layer {
  const tag =
    input && !isAbsent(input) ? input : { ...createString(''), replace: (literal: unknown) => assign(String(literal)) };
  return createLayer(createRecord({ image: createRecord({ tag }) }), false);
}

const createTextLayer = (inputs: Value, path: string[]): Layer =>
  createLayer(
    decodeYaml(getPath(inputs, ...path) ?? { ...NULL_VALUE, replace: (literal) => setPath(inputs, path, literal) }),
    true,
  );

/**
 * The module passes its tag through `set`, so a tag in `values` has no effect. Before 1.24.0 it uses Helm provider 2,
 * which applies two `set` entries of one name in the order of their hashes, and `set_sensitive` after both.
 */
function listBlueprintsLayers(inputs: Value, range: string): Layer[] {
  const options = getOrCreateMap(inputs, 'cluster_autoscaler');
  const { values, newValues, set } = listReleaseLayers(options);
  const lowerLayers = [...listReusedLayers(options), ...values, newValues, createClusterLayer(inputs)];
  const setsTag = (field: string): boolean =>
    getItems(options, field).some((item) => getString(item, 'name') === 'image.tag');
  const assignSensitive = (tag: string): EditOptions =>
    appendItem(options, ['set_sensitive'], { name: 'image.tag', value: tag });
  if (intersects(range, '<1.24.0') && setsTag('set') && !setsTag('set_sensitive'))
    return [...lowerLayers, set, createTagLayer(undefined, assignSensitive)];

  const tagLayer = createTagLayer(
    intersects(range, '>=1.22.0') ? getPath(options, 'image_tag_override') : undefined,
    intersects(range, '<1.22.0') ? assignSensitive : (tag) => setPath(options, ['image_tag_override'], tag),
  );
  return [...lowerLayers, tagLayer, set];
}

const PUBLIC_MODULES: PublicModule[] = [
  {
    source: /aws-ia\/(?:terraform-aws-)?eks-blueprints-addons\b/,
    defaultCharts: MODULE_CHARTS.blueprints,
    versionInput: ['cluster_autoscaler', 'chart_version'],
    installsChart: (inputs) => isEnabled(getPath(inputs, 'enable_cluster_autoscaler')),
    findUnevaluatedInput: (inputs) =>
      hasPostRenderer(getOrCreateMap(inputs, 'cluster_autoscaler')) ? 'a post-renderer' : undefined,
    listLayers: listBlueprintsLayers,
  },
  {
    source: /lablabs\/(?:terraform-aws-)?eks-cluster-autoscaler\b/,
    defaultCharts: MODULE_CHARTS.lablabs,
    versionInput: ['helm_chart_version'],
    installsChart: () => true,
    findUnevaluatedInput(inputs) {
      if (hasPostRenderer(inputs, 'helm_postrender')) return 'a post-renderer';
      if ((getString(inputs, 'argo_source_type') ?? 'helm') !== 'helm') return 'the input argo_source_type';
      const name = ['argo_spec', 'argo_spec_override'].find((input) =>
        ['source', 'sources'].some((key) => !isAbsent(getPath(inputs, input, key))),
      );
      return name && `the input ${name}`;
    },
    listLayers(inputs) {
      const assignments = ['settings', 'helm_set_sensitive']
        .flatMap((input) => getEntries(getPath(inputs, input)))
        .map(([name, value]) => ({
          name: createString(value.key?.value === name ? value.key : name),
          value,
          remove: value.remove,
        }));
      const settings = createLayer(
        buildAssignedValues(assignments, (name, value) => setPath(inputs, ['settings', name], value)),
        true,
      );
      return [
        ...listReusedLayers(inputs, 'helm_'),
        createClusterLayer(inputs),
        ...(getPath(inputs, 'values') ? [createTextLayer(inputs, ['values'])] : []),
        settings,
      ];
    },
  },
  {
    source: /particuleio\/(?:terraform-kubernetes-addons|addons\/kubernetes)\b/,
    defaultCharts: MODULE_CHARTS.particule,
    versionInput: [CHART_NAME, 'chart_version'],
    installsChart: (inputs) => isEnabled(getPath(inputs, CHART_NAME, 'enabled')),
    // Here `version` is the image's.
    listLayers: (inputs) => [
      createClusterLayer(inputs, 'cluster-name'),
      createTagLayer(getPath(inputs, CHART_NAME, 'version'), (tag) => setPath(inputs, [CHART_NAME, 'version'], tag)),
      createTextLayer(inputs, [CHART_NAME, 'extra_values']),
    ],
  },
];

/** Converts Terraform's syntax, in which `~> 1.2` allows every later minor. Undefined if `constraint` is invalid. */
const parseConstraint = (constraint: string): string | undefined =>
  validRange(
    constraint
      .replace(
        /~>\s*v?((\d+)\.\d+)(?![.\d])/g,
        (_, lowest: string, major: string) => `>=${lowest} <${Number(major) + 1}`,
      )
      .replace(/!=\s*[\w.]+|,/g, ' '),
  ) ?? undefined;

/** Terraform locks no module version: `init` selects the newest in `range`. A later major version is not known. */
function findDefaultChart({ defaultCharts }: PublicModule, range: string | undefined): string {
  const [newestVersion] = defaultCharts.at(-1) ?? [];
  if (range === undefined || !intersects(range, `<=${newestVersion} || ^${newestVersion}`)) return UNKNOWN;
  return defaultCharts.findLast(([firstVersion]) => intersects(range, `>=${firstVersion}`))?.[1] ?? UNKNOWN;
}

/** `constraint` is the `version` argument of a registry module. */
export function readRemoteModule(source: string, constraint: string | undefined, inputs: Value): ResourceGroup[] {
  const module = PUBLIC_MODULES.find((candidate) => candidate.source.test(source));
  if (!module) return listUnknownModules(source, inputs);
  if (!module.installsChart(inputs)) return [];
  const unevaluatedInput = module.findUnevaluatedInput?.(inputs);
  if (unevaluatedInput) return [createUnsupportedGroup(unevaluatedInput, inputs.locate)];

  const range = parseConstraint(constraint ?? /\bref=(?!main$|master$)([^&]+)/.exec(source)?.[1] ?? '');
  const declaredVersion = getPath(inputs, ...module.versionInput);
  const defaultVersion = createString(
    createComputedText(findDefaultChart(module, range), (newVersion) =>
      setPath(inputs, module.versionInput, newVersion),
    ),
  );
  const version =
    declaredVersion && !isAbsent(declaredVersion) ? declaredVersion : { ...defaultVersion, locate: inputs.locate };
  const layers = module.listLayers(inputs, range ?? '*');
  return [{ resources: renderChart({ name: CHART_NAME, version, layers, locate: inputs.locate }) }];
}

/** A module for IAM also names the autoscaler, but takes no input that enables it or sets its version. */
function listUnknownModules(source: string, inputs: Value): ResourceGroup[] {
  const names = inputs.kind === 'map' ? inputs.listKeys() : [];
  const isInstallInput = (name: string): boolean =>
    AUTOSCALER_NAME.test(name) &&
    /enable|install|version|tag$|image|helm|chart|^cluster.autoscaler$/.test(name) &&
    !/polic|role|iam|irsa|identity/.test(name) &&
    isEnabled(getPath(inputs, name));
  const isAutoscaler =
    (AUTOSCALER_NAME.test(source) && !/iam|irsa|role|polic/.test(source)) ||
    names.some(isInstallInput) ||
    names.some((name) => /chart(?:_name)?$/.test(name) && isAutoscalerChart(getString(inputs, name)));
  return isAutoscaler
    ? [createUnsupportedGroup(`the module ${formatExcerpt(source)}, which is not in the repository`, inputs.locate)]
    : [];
}
