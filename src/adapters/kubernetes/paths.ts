const API_PREFIXES = {
  configmaps: '/api/v1',
  events: '/api/v1',
  namespaces: '/api/v1',
  nodes: '/api/v1',
  pods: '/api/v1',
  deployments: '/apis/apps/v1',
  replicasets: '/apis/apps/v1',
  leases: '/apis/coordination.k8s.io/v1',
  priorityclasses: '/apis/scheduling.k8s.io/v1',
  clusterrolebindings: '/apis/rbac.authorization.k8s.io/v1',
  clusterroles: '/apis/rbac.authorization.k8s.io/v1',
  rolebindings: '/apis/rbac.authorization.k8s.io/v1',
  roles: '/apis/rbac.authorization.k8s.io/v1',
  subjectaccessreviews: '/apis/authorization.k8s.io/v1',
  selfsubjectaccessreviews: '/apis/authorization.k8s.io/v1',
};

// Some names come from the autoscaler's flags. Dots are also escaped, so that `..` cannot traverse the path.
const encodeSegment = (name: string): string =>
  /^\.+$/.test(name) ? name.replaceAll('.', '%252E') : encodeURIComponent(name);

export function formatPath(
  resource: keyof typeof API_PREFIXES,
  objectRef: { namespace?: string; name?: string } = {},
): string {
  const namespace = objectRef.namespace === undefined ? '' : `/namespaces/${encodeSegment(objectRef.namespace)}`;
  return `${API_PREFIXES[resource]}${namespace}/${resource}${objectRef.name === undefined ? '' : `/${encodeSegment(objectRef.name)}`}`;
}
