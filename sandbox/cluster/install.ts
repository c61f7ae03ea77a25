import { buildRoleAndBinding, type Rule } from '../../src/domain/model/rbac.ts';
import type { Json } from './admin.ts';

export const UPSTREAM = 'registry.k8s.io/autoscaling/cluster-autoscaler';

export interface InstallOptions {
  /** A full image reference, or a tag in the upstream repository. */
  image: string;
  namespace?: string;
  name?: string;
  flags?: string[];
  /** Resources that the autoscaler's role omits. */
  omittedResources?: string[];
  /** Overrides for the autoscaler's container, and for the Deployment's metadata and spec. */
  container?: Json;
  metadata?: Json;
  spec?: Json;
  sidecars?: Json[];
}

const READ_RESOURCES_BY_GROUP = {
  '': [
    'nodes',
    'pods',
    'services',
    'namespaces',
    'replicationcontrollers',
    'persistentvolumes',
    'persistentvolumeclaims',
  ],
  apps: ['daemonsets', 'replicasets', 'statefulsets'],
  batch: ['jobs'],
  policy: ['poddisruptionbudgets'],
  'storage.k8s.io': ['storageclasses', 'csinodes', 'csidrivers', 'csistoragecapacities', 'volumeattachments'],
  'resource.k8s.io': ['resourceclaims', 'resourceslices', 'deviceclasses'],
};

const CLUSTER_RULES: Rule[] = [
  ...Object.entries(READ_RESOURCES_BY_GROUP).map(([group, resources]) => ({
    apiGroups: [group],
    resources,
    verbs: ['get', 'list', 'watch'],
  })),
  { apiGroups: [''], resources: ['nodes'], verbs: ['update'] },
  { apiGroups: [''], resources: ['pods/eviction', 'events'], verbs: ['create', 'patch'] },
  { apiGroups: [''], resources: ['configmaps'], verbs: ['create', 'get', 'update', 'delete'] },
  { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['create', 'get', 'update'] },
];

export const resolveImage = (image: string): string => (image.includes('/') ? image : `${UPSTREAM}:${image}`);

export function buildAutoscalerDeployment(install: InstallOptions): Json {
  const { namespace = 'kube-system', name = 'cluster-autoscaler', flags = [], sidecars = [] } = install;
  const labels = { app: name };
  const container = {
    name: 'cluster-autoscaler',
    image: resolveImage(install.image),
    command: ['./cluster-autoscaler', '--cloud-provider=aws', ...flags],
    env: [{ name: 'AWS_REGION', value: 'eu-west-1' }],
    ...install.container,
  };
  const template = { metadata: { labels }, spec: { serviceAccountName: name, containers: [...sidecars, container] } };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace, name, labels, ...install.metadata },
    spec: { replicas: 1, selector: { matchLabels: labels }, template, ...install.spec },
  };
}

/** An autoscaler with the RBAC that every known release needs. */
export function buildAutoscalerObjects(install: InstallOptions): Json[] {
  const deployment = buildAutoscalerDeployment(install);
  const { namespace, name } = deployment.metadata;
  const rules = CLUSTER_RULES.map((rule) => ({
    ...rule,
    resources: rule.resources.filter((resource) => !install.omittedResources?.includes(resource)),
  })).filter(({ resources }) => resources.length > 0);
  return [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name } },
    ...buildRoleAndBinding({ name }, rules, { kind: 'ServiceAccount', namespace, name }),
    deployment,
  ];
}

/** A Deployment of typical size that is not an autoscaler. */
export function buildUnrelatedDeployment(name: string, container: Json = {}): Json {
  const labels = { app: name };
  const env = Array.from({ length: 30 }, (_, index) => ({ name: `SETTING_${index}`, value: 'x'.repeat(60) }));
  const containers = [{ name: 'app', image: 'registry.example.com/app:1', env, ...container }];
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace: 'kube-system', name },
    spec: { replicas: 0, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
  };
}
