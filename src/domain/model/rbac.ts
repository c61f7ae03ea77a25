// Kubernetes RBAC as data: access requests, rules, roles and bindings.

/** The attributes of an access review. It is cluster-wide if `namespace` is undefined. */
export interface Access {
  verb: string;
  group: string;
  /** May name a subresource, as in `pods/eviction`. */
  resource: string;
  namespace?: string;
  name?: string;
}

export interface Rule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

export interface User {
  user: string;
  groups: string[];
}

interface Metadata {
  name: string;
  namespace?: string;
}

export interface Role {
  kind: 'Role' | 'ClusterRole';
  metadata: Metadata;
  rules: Rule[];
}

export interface Binding {
  kind: 'RoleBinding' | 'ClusterRoleBinding';
  metadata: Metadata;
  roleRef: { kind: string; name: string };
  subjects: { kind: string; name: string; namespace?: string }[];
}

export type RbacManifest = { apiVersion: string; kind: string; metadata: Metadata; [field: string]: unknown };

export const getServiceAccountUser = (namespace: string, name: string): User => ({
  user: `system:serviceaccount:${namespace}:${name}`,
  groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated'],
});

export function isAllowedByRule(rule: Rule, { verb, group, resource, name }: Access): boolean {
  const [, subresource] = resource.split('/');
  const isGranted = (granted: string[], requested: string): boolean =>
    granted.includes('*') || granted.includes(requested);
  return (
    isGranted(rule.verbs, verb) &&
    isGranted(rule.apiGroups, group) &&
    (isGranted(rule.resources, resource) ||
      (subresource !== undefined && rule.resources.includes(`*/${subresource}`))) &&
    (!rule.resourceNames?.length || (name !== undefined && rule.resourceNames.includes(name)))
  );
}

export const hasSubject = ({ subjects, metadata }: Binding, { user, groups }: User): boolean =>
  subjects.some(({ kind, name, namespace = metadata.namespace }) => {
    if (kind === 'Group') return groups.includes(name);
    return user === (kind === 'ServiceAccount' ? `system:serviceaccount:${namespace}:${name}` : name);
  });

export const isInBindingScope = ({ kind, metadata }: Binding, { namespace }: Access): boolean =>
  kind === 'ClusterRoleBinding' || (namespace !== undefined && metadata.namespace === namespace);

export const isRoleReferenced = ({ roleRef, metadata }: Binding, role: Role): boolean =>
  role.kind === roleRef.kind &&
  role.metadata.name === roleRef.name &&
  (role.kind === 'ClusterRole' || role.metadata.namespace === metadata.namespace);

/** Builds a Role and a RoleBinding, or their cluster-wide kinds if `metadata.namespace` is undefined. */
export function buildRoleAndBinding(
  metadata: Metadata,
  rules: Rule[],
  subject: Binding['subjects'][number],
): RbacManifest[] {
  const apiGroup = 'rbac.authorization.k8s.io';
  const kind = metadata.namespace === undefined ? 'ClusterRole' : 'Role';
  const roleRef = { apiGroup, kind, name: metadata.name };
  return [
    { apiVersion: `${apiGroup}/v1`, kind, metadata, rules },
    { apiVersion: `${apiGroup}/v1`, kind: `${kind}Binding`, metadata, roleRef, subjects: [subject] },
  ];
}
