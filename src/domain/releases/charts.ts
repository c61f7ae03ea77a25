// What is known about the releases of the upstream Helm chart. `RBAC_RULES` has the first that grants each rule.
import satisfies from 'semver/functions/satisfies.js';

export const CHART_NAME = 'cluster-autoscaler';

/** Versions below this belong to other charts, such as `stable/cluster-autoscaler`. */
export const OLDEST_CHART = '9.0.0';
export const NEWEST_CHART = '9.61.0';

/** The last release of each minor that has more than one. */
export const LAST_CHART_PATCHES = `9.3.2 9.9.2 9.10.9 9.13.1 9.16.2 9.17.2 9.18.1 9.19.4 9.20.1 9.21.1 9.23.2 9.29.5
  9.30.1 9.32.1 9.34.1 9.39.1 9.43.3 9.45.1 9.46.6 9.50.1 9.52.1 9.54.1 9.55.1 9.60.1`.split(/\s+/);

/** Each default holds from its chart version until the next entry's. */
type DefaultHistory = [chartVersion: string, value: string][];

const DEFAULT_TAGS: DefaultHistory = [
  ['9.0.0', 'v1.18.1'],
  ['9.5.0', 'v1.20.0'],
  ['9.10.0', 'v1.21.0'],
  ['9.10.8', 'v1.21.1'],
  ['9.14.0', 'v1.23.0'],
  ['9.25.0', 'v1.24.0'],
  ['9.28.0', 'v1.26.2'],
  ['9.29.0', 'v1.27.1'],
  ['9.29.1', 'v1.27.2'],
  ['9.34.0', 'v1.28.2'],
  ['9.35.0', 'v1.29.0'],
  ['9.37.0', 'v1.30.0'],
  ['9.38.0', 'v1.31.0'],
  ['9.45.0', 'v1.32.0'],
  ['9.47.0', 'v1.33.0'],
  ['9.52.0', 'v1.34.1'],
  ['9.53.0', 'v1.34.2'],
  ['9.55.1', 'v1.35.0'],
  ['9.60.0', 'v1.37.0'],
];

const DEFAULTS = {
  'image.tag': DEFAULT_TAGS,
  'image.repository': [
    ['9.0.0', 'us.gcr.io/k8s-artifacts-prod/autoscaling/cluster-autoscaler'],
    ['9.8.0', 'k8s.gcr.io/autoscaling/cluster-autoscaler'],
    ['9.24.0', 'registry.k8s.io/autoscaling/cluster-autoscaler'],
  ],
  awsRegion: [
    ['9.0.0', 'us-east-1'],
    ['9.46.4', ''],
  ],
  priorityClassName: [
    ['9.0.0', ''],
    ['9.11.0', 'system-cluster-critical'],
  ],
} satisfies Record<string, DefaultHistory>;

export type ChartDefault = keyof typeof DEFAULTS;

export const getChartDefault = (name: ChartDefault, chartVersion: string): string =>
  DEFAULTS[name].findLast(([firstVersion]) => satisfies(chartVersion, `>=${firstVersion}`))?.[1] ?? '';

/** The versions that read each value that can change the pod, its access or the kinds of objects. Older ones ignore it. */
export const CHART_VALUES = {
  extraEnvConfigMaps: '>=9.1.0',
  extraVolumeSecrets: '>=9.2.0',
  extraVolumes: '>=9.4.0',
  extraVolumeMounts: '>=9.4.0',
  'prometheusRule.enabled': '>=9.6.0',
  topologySpreadConstraints: '>=9.13.0',
  'rbac.clusterScoped': '>=9.15.0',
  cloudConfigPath: '>=9.20.0',
  hostNetwork: '>=9.26.0',
  'vpa.enabled': '>=9.27.0',
  secretKeyRefNameOverride: '>=9.29.2',
  extraObjects: '>=9.39.0',
  initContainers: '>=9.42.0',
  customArgs: '>=9.44.0',
  'rbac.additionalRules': '>=9.48.0',
  dnsConfig: '>=9.49.0',
  'deployment.selector': '>=9.55.0',
};

/** The versions that render an existing value differently. */
export const CHART_BEHAVIOURS = {
  /** A key of `extraArgs` is truncated at its first underscore. */
  repeatableFlags: '>=9.10.3',
  /** `minAvailable` fails unless `maxUnavailable` is null. A limit of 0 and any other field of the budget are dropped. */
  strictBudget: '>=9.46.4',
  /** `awsRegion` and the service account's annotations are templates, and the annotations are printed unquoted. */
  templatedValues: '>=9.46.6',
};

/**
 * The default chart of public Terraform modules, from each module version on. Only the steps that change RBAC or one of
 * `DEFAULTS` other than a tag that the module sets are listed, and the last entry is the newest known module version.
 */
export const MODULE_CHARTS = {
  blueprints: [
    ['0.1.0', '9.28.0'],
    ['1.0.0', '9.29.0'],
    ['1.16.0', '9.35.0'],
    ['1.24.3', '9.35.0'],
  ],
  lablabs: [
    ['1.0.0', '7.3.4'],
    ['1.1.0', '1.0.3'],
    ['1.3.0', '9.7.0'],
    ['1.5.0', '9.10.3'],
    ['2.0.0', '9.19.1'],
    ['6.1.0', '9.60.1'],
  ],
  particule: [
    ['1.20.0', '9.4.0'],
    ['1.31.0', '9.9.0'],
    ['2.11.0', '9.10.3'],
    ['2.16.0', '9.10.5'],
    ['2.41.0', '9.11.0'],
    ['12.5.0', '9.24.0'],
    ['18.9.0', '9.46.3'],
    ['18.11.0', '9.46.6'],
    ['20.0.0', '9.56.0'],
    ['20.2.0', '9.58.0'],
    ['20.3.0', '9.59.0'],
  ],
} satisfies Record<string, DefaultHistory>;
