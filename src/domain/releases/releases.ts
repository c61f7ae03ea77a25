// Data about specific Cluster Autoscaler releases. No file outside this directory names a release.

/** The minors whose source the tables describe. A later patch of one follows its minor's rules. */
export const [OLDEST_KNOWN_MINOR, NEWEST_KNOWN_MINOR] = [24, 37];

/** Used when no tag can be discovered. Air-gapped users mirror these, so an entry never changes. */
export const BUNDLED_TAGS: Record<string, string> = {
  '1.24': 'v1.24.3',
  '1.25': 'v1.25.3',
  '1.26': 'v1.26.4',
  '1.27': 'v1.27.3',
  '1.28': 'v1.28.0',
  '1.29': 'v1.29.5',
  '1.30': 'v1.30.7',
  '1.31': 'v1.31.5',
  '1.32': 'v1.32.7',
  '1.33': 'v1.33.4',
  '1.34': 'v1.34.3',
  '1.35': 'v1.35.0',
  '1.36': 'v1.36.0',
  '1.37': 'v1.37.0',
};

/** These releases are never selected, and are replaced where they run. */
export const KNOWN_BAD = new Map([
  ['v1.26.0', 'panics when it meets a pending pod'],
  ['v1.30.6', 'cannot execute its own binary'],
  ['v1.32.6', 'holds an arm64 binary in its amd64 image'],
]);

// `releases` and `criticalReleases` are semver ranges. An open-ended range makes a minor newer than this file follow its rules.

/** A permission that the autoscaler's service account requires. */
export interface RbacRule {
  group: string;
  resources: string[];
  verbs: string[];
  releases?: string;
  /** The releases that hang or stop scaling without it. The rest only log errors. */
  criticalReleases?: string;
  /** Required only if one of these flags is enabled. */
  flags?: string[];
  /** Required only in the autoscaler's `--namespace`, and only while it uses this feature. */
  feature?: 'lease' | 'status' | 'priority-expander';
  /** True if the rule is limited to the feature's object by name. */
  hasResourceName?: boolean;
  /** The first release of the upstream Helm chart that grants it. */
  firstChartVersion?: string;
}

const INFORMER_VERBS = ['list', 'watch'];
const ALL_RELEASES = '*';
// These releases block until every informer cache has synced, while their health check passes.
const CACHE_SYNC_RELEASES = '>=1.33.0';
const createInformerRule = (group: string, ...resources: string[]) => ({
  group,
  resources,
  verbs: INFORMER_VERBS,
  criticalReleases: CACHE_SYNC_RELEASES,
});

const DYNAMIC_RESOURCES = {
  ...createInformerRule('resource.k8s.io', 'resourceclaims', 'resourceslices', 'deviceclasses'),
  firstChartVersion: '9.54.0',
};
const PROVISIONING = {
  releases: '>=1.30.1',
  flags: ['enable-provisioning-requests'],
  criticalReleases: ALL_RELEASES,
  firstChartVersion: '9.57.0',
};
const BUFFERS = {
  releases: '>=1.34.0',
  flags: ['capacity-buffer-controller-enabled', 'capacity-buffer-pod-injection-enabled'],
};
const QUOTAS = { releases: '>=1.36.0', flags: ['capacity-quotas-enabled'], firstChartVersion: '9.59.0' };
const AUTOSCALING_GROUP = 'autoscaling.x-k8s.io';

export const RBAC_RULES: RbacRule[] = [
  { ...createInformerRule('', 'nodes', 'pods'), criticalReleases: ALL_RELEASES },
  { ...createInformerRule('policy', 'poddisruptionbudgets'), criticalReleases: ALL_RELEASES },
  createInformerRule('', 'services', 'replicationcontrollers', 'persistentvolumes', 'persistentvolumeclaims'),
  { ...createInformerRule('', 'namespaces'), firstChartVersion: '9.10.5' },
  createInformerRule('apps', 'daemonsets', 'replicasets', 'statefulsets'),
  createInformerRule('batch', 'jobs'),
  createInformerRule('storage.k8s.io', 'storageclasses', 'csinodes'),
  { ...createInformerRule('storage.k8s.io', 'csidrivers', 'csistoragecapacities'), firstChartVersion: '9.10.1' },
  { ...createInformerRule('storage.k8s.io', 'volumeattachments'), releases: '>=1.32.0', firstChartVersion: '9.46.3' },
  { ...DYNAMIC_RESOURCES, releases: '>=1.32.0 <1.35.0', flags: ['enable-dynamic-resource-allocation'] },
  { ...DYNAMIC_RESOURCES, releases: '>=1.35.0' },

  { group: '', resources: ['nodes'], verbs: ['get', 'update'], criticalReleases: ALL_RELEASES },
  { group: '', resources: ['pods'], verbs: ['get'], criticalReleases: ALL_RELEASES },
  { group: '', resources: ['pods/eviction'], verbs: ['create'], criticalReleases: ALL_RELEASES },
  { group: '', resources: ['events'], verbs: ['create', 'patch'] },

  {
    group: 'coordination.k8s.io',
    resources: ['leases'],
    verbs: ['create'],
    feature: 'lease',
    criticalReleases: ALL_RELEASES,
  },
  {
    group: 'coordination.k8s.io',
    resources: ['leases'],
    verbs: ['get', 'update'],
    feature: 'lease',
    hasResourceName: true,
    criticalReleases: ALL_RELEASES,
  },
  { group: '', resources: ['configmaps'], verbs: ['create'], feature: 'status' },
  {
    group: '',
    resources: ['configmaps'],
    verbs: ['get', 'update', 'delete'],
    feature: 'status',
    hasResourceName: true,
  },
  { ...createInformerRule('', 'configmaps'), feature: 'priority-expander', criticalReleases: ALL_RELEASES },

  { ...createInformerRule(AUTOSCALING_GROUP, 'provisioningrequests'), ...PROVISIONING },
  { ...createInformerRule('', 'podtemplates'), ...PROVISIONING },
  { group: AUTOSCALING_GROUP, resources: ['provisioningrequests/status'], verbs: ['update'], ...PROVISIONING },
  { ...createInformerRule(AUTOSCALING_GROUP, 'capacitybuffers'), ...BUFFERS, firstChartVersion: '9.59.0' },
  {
    group: AUTOSCALING_GROUP,
    resources: ['capacitybuffers/status'],
    verbs: ['update'],
    ...BUFFERS,
    firstChartVersion: '9.59.0',
  },
  { ...createInformerRule('', 'podtemplates'), ...BUFFERS, firstChartVersion: '9.57.0' },
  { ...createInformerRule('', 'resourcequotas'), ...BUFFERS, releases: '>=1.35.0' },
  { ...createInformerRule('apps', 'deployments'), ...BUFFERS, firstChartVersion: '9.59.0' },
  { group: '', resources: ['pods'], verbs: ['create'], ...BUFFERS, releases: '>=1.36.0' },
  { ...createInformerRule(AUTOSCALING_GROUP, 'capacityquotas'), ...QUOTAS },
  { group: AUTOSCALING_GROUP, resources: ['capacityquotas/status'], verbs: ['update'], ...QUOTAS },
];

/** An API that `releases` wait for while one of `flags` is enabled, and that a cluster may not serve. */
export const OPTIONAL_APIS = [
  {
    resource: 'resourceclaims',
    apiVersion: 'resource.k8s.io/v1beta1',
    releases: '1.33',
    flags: ['enable-dynamic-resource-allocation'],
  },
  {
    ...PROVISIONING,
    resource: 'provisioningrequests',
    apiVersion: `${AUTOSCALING_GROUP}/v1beta1`,
    releases: '1.30.1 - 1.30',
  },
  { ...PROVISIONING, resource: 'provisioningrequests', apiVersion: `${AUTOSCALING_GROUP}/v1`, releases: '>=1.31.0' },
  { ...BUFFERS, resource: 'capacitybuffers', apiVersion: `${AUTOSCALING_GROUP}/v1alpha1`, releases: '1.34' },
  { ...BUFFERS, resource: 'capacitybuffers', apiVersion: `${AUTOSCALING_GROUP}/v1beta1`, releases: '>=1.35.0' },
  { ...QUOTAS, resource: 'capacityquotas', apiVersion: `${AUTOSCALING_GROUP}/v1alpha1`, releases: '1.36' },
  { ...QUOTAS, resource: 'capacityquotas', apiVersion: `${AUTOSCALING_GROUP}/v1beta1`, releases: '>=1.37.0' },
];

/** The releases that have each trait. */
export const TRAITS = {
  /** These releases do not read the region from the instance metadata service. */
  needsRegion: '>=1.35.0',
  lacksPodIdentity: '<1.26.7 || 1.27.0 - 1.27.5 || 1.28.0 - 1.28.2',
  panicsOnResourceClaims: '1.34.0',
  readsNodeGroupTags: '1.26.5 - 1.26 || 1.27.4 - 1.27 || >=1.28.0',
  readsCsiDriverTag: '>=1.37.0',
  readsEnabledAnnotation: '>=1.29.0',
  addsCapacityTypeLabel: '>=1.29.0',
  /** A node whose provider id is not an EC2 instance's ends each loop with an error. */
  failsOnNonEc2Nodes: '<1.33.0',
  lacksSovereignPartition: '<1.35.0',
  rejectsQuotedPriorities: '<1.35.0',
};

export const formatReleaseNotesUrl = (version: string): string =>
  `https://github.com/kubernetes/autoscaler/releases/tag/cluster-autoscaler-${version}`;
