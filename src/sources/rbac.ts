// Evaluates the roles and bindings that a repository declares.
import { isDeepStrictEqual } from 'node:util';
import type * as z from 'zod';
import { bindingSchema, roleSchema } from '../adapters/kubernetes/objects.ts';
import type { Autoscaler } from '../domain/autoscaler/autoscaler.ts';
import {
  type Access,
  type Binding,
  getServiceAccountUser,
  hasSubject,
  isAllowedByRule,
  isInBindingScope,
  isRoleReferenced,
} from '../domain/model/rbac.ts';
import { formatExcerpt } from '../util/text.ts';
import { AUTOSCALER_NAME, hasAutoscalerName } from './context.ts';
import type { Installation, Resource } from './model/declaration.ts';
import { formatLocation, UNKNOWN } from './model/text.ts';
import { getItems, getString, isUnknown, type Value } from './model/value.ts';
import { parseValue, validateValue } from './plain-data.ts';
import { createReferenceError } from './references.ts';
import { getName, hasKind } from './resources.ts';

const CLUSTER_ADMIN_RULES = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];

/** An object that is invalid or partial is skipped, unless its name shows that it is the autoscaler's. */
export const parseResource = <Output>(schema: z.ZodType<Output>, resource: Resource): Output | undefined =>
  hasAutoscalerName(getName(resource)) ? validateValue(schema, resource.value) : parseValue(schema, resource.value);

export const listBindings = (resources: Resource[]): Binding[] =>
  resources
    .filter((resource) => hasKind(resource, 'RoleBinding', 'ClusterRoleBinding'))
    .flatMap((resource) => parseResource(bindingSchema, resource) ?? []);

/** Throws if the definitions of one object differ, so that one cluster's RBAC is not evaluated for another cluster. */
export function assertEqualDefinitions([first, ...others]: { value: Value; data: unknown }[]): void {
  const conflict = others.find(({ data }) => !isDeepStrictEqual(data, first?.data));
  const location = first?.value.locate();
  if (!conflict || !location) return;
  const subject = `the ${getString(conflict.value, 'kind')} ${getName(conflict)}`;
  throw createReferenceError(
    conflict.value,
    `${subject} differs from the one at ${formatLocation(location)}. Name each cluster's files separately.`,
  );
}

export function createAccessReviewer(
  { namespace, serviceAccount }: Autoscaler,
  bindings: Binding[],
  resources: Resource[],
): Pick<Installation, 'reviewAccess' | 'listRoles'> {
  const applyDefaultNamespace = <Item extends { metadata: { namespace?: string } }>(item: Item): Item => ({
    ...item,
    metadata: { ...item.metadata, namespace: item.metadata.namespace ?? namespace },
  });
  const user = getServiceAccountUser(namespace, serviceAccount);
  const grants = bindings
    .map(applyDefaultNamespace)
    .filter((binding) => hasSubject(binding, user))
    .map((binding) => {
      const { kind, name } = binding.roleRef;
      const roles = resources
        .filter((resource) => hasKind(resource, kind) && getName(resource) === name)
        .map(({ value }) => ({ value, data: applyDefaultNamespace(validateValue(roleSchema, value)) }))
        .filter(({ data }) => isRoleReferenced(binding, data));
      if (!name.includes(UNKNOWN)) assertEqualDefinitions(roles);
      const isBuiltInAdmin = roles.length === 0 && kind === 'ClusterRole' && name === 'cluster-admin';
      const unknownReason =
        (roles.length === 0 && `the files lack the ${kind} ${name}`) ||
        (roles.some(({ value }) => getItems(value, 'rules').some(isUnknown)) &&
          `a rule of the ${kind} ${name} cannot be evaluated`) ||
        (roles.some(({ data }) => data.aggregationRule) && `${kind} ${name} is aggregated in the cluster`);
      return {
        binding,
        roles,
        rules: isBuiltInAdmin ? CLUSTER_ADMIN_RULES : roles.flatMap(({ data }) => data.rules),
        unknownReason,
      };
    });
  const listGrants = (access: Access) => grants.filter(({ binding }) => isInBindingScope(binding, access));

  return {
    reviewAccess(access) {
      if (listGrants(access).some(({ rules }) => rules.some((rule) => isAllowedByRule(rule, access))))
        return { kind: 'allowed' };
      if (!grants.some(({ binding }) => binding.kind === 'ClusterRoleBinding'))
        return explainMissingBinding(`${namespace}/${serviceAccount}`, bindings, resources);
      const mayBeInScope = grants.some(
        ({ binding, rules }) =>
          access.namespace !== undefined &&
          binding.metadata.namespace?.includes(UNKNOWN) &&
          rules.some((rule) => isAllowedByRule(rule, access)),
      );
      const reason = mayBeInScope
        ? "the namespace of the service account's RoleBinding cannot be evaluated"
        : listGrants(access).find(({ unknownReason }) => unknownReason)?.unknownReason;
      return reason ? { kind: 'unknown', reason } : { kind: 'denied' };
    },
    // A Role comes before a ClusterRole, and the autoscaler's own role before one that others may share.
    listRoles: (access) =>
      listGrants(access)
        .toSorted((a, b) => getRoleRank(a.binding) - getRoleRank(b.binding))
        .flatMap(({ roles }) => roles.map(({ value }) => value)),
  };
}

function explainMissingBinding(
  account: string,
  bindings: Binding[],
  resources: Resource[],
): ReturnType<Installation['reviewAccess']> {
  const subjects = bindings
    .filter(({ kind, roleRef }) => kind === 'ClusterRoleBinding' && AUTOSCALER_NAME.test(roleRef.name))
    .flatMap((binding) => binding.subjects)
    .map(({ namespace = '', name }) => `${namespace}/${name}`);
  const ownObjects = resources.filter(
    (resource) =>
      hasKind(resource, 'Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding') &&
      AUTOSCALER_NAME.test(getName(resource)),
  );
  const hasUnknownPart =
    ownObjects.some(({ value }) => getItems(value, 'subjects').some(isUnknown)) ||
    [account, ...subjects].some((name) => name.includes(UNKNOWN) || /[${<]/.test(name));
  // A Role is no evidence that the cluster-wide rules are in these files, unless it tries to grant them.
  const hasClusterRules = ownObjects.some(
    (resource) =>
      hasKind(resource, 'ClusterRole', 'ClusterRoleBinding') ||
      getItems(resource.value, 'rules').some((rule) =>
        getItems(rule, 'resources').some((item) => getString(item) === 'nodes'),
      ),
  );
  const otherSubjects = subjects.length > 0 ? `, only for ${subjects.join(', ')}` : '';
  return {
    kind: hasClusterRules && !hasUnknownPart ? 'unbound' : 'unknown',
    reason: formatExcerpt(`the files hold no ClusterRoleBinding for the service account ${account}${otherSubjects}`),
  };
}

const getRoleRank = ({ roleRef }: Binding): number =>
  2 * Number(!hasAutoscalerName(roleRef.name)) + Number(roleRef.kind !== 'Role');
