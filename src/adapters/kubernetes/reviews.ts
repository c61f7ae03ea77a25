import * as z from 'zod';
import type { Autoscaler } from '../../domain/autoscaler/autoscaler.ts';
import {
  type Access,
  getServiceAccountUser,
  hasSubject,
  isAllowedByRule,
  isInBindingScope,
  type User,
} from '../../domain/model/rbac.ts';
import type { ApiClient } from './api.ts';
import { bindingSchema, roleSchema } from './objects.ts';
import { formatPath } from './paths.ts';

// Up to this number of concurrent reviews takes less time than the two reads of a binding and its role.
const MAX_DIRECT_REVIEW_COUNT = 3;

const reviewSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

/** True if the API server's authorizers allow `access` for `user`, or by default for the caller. */
export async function isAllowed(api: ApiClient, access: Access, user?: User): Promise<boolean> {
  const { verb, group, namespace, name } = access;
  const [resource, subresource] = access.resource.split('/');
  const body = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: user ? 'SubjectAccessReview' : 'SelfSubjectAccessReview',
    spec: { ...user, resourceAttributes: { verb, group, resource, subresource, namespace, name } },
  };
  const path = formatPath(user ? 'subjectaccessreviews' : 'selfsubjectaccessreviews');
  return (await api.readObject(reviewSchema, path, { method: 'POST', body })).status.allowed;
}

/** Undefined if the object does not exist, or if the caller may not read it. */
async function readIfAvailable<Output>(
  api: ApiClient,
  schema: z.ZodType<Output>,
  path: string,
): Promise<Output | undefined> {
  const response = await api.sendApiRequest(path);
  return [403, 404].includes(response.status) ? undefined : api.decodeResponse(schema, response);
}

/** Returns those of `accesses` that the binding at `bindingRef` does not grant to `user`. It is cluster-wide without a namespace. */
async function omitGrantedAccess<Request extends Access>(
  api: ApiClient,
  bindingRef: { namespace?: string; name: string },
  user: User,
  accesses: Request[],
): Promise<Request[]> {
  const { namespace } = bindingRef;
  const bindingPath = formatPath(namespace === undefined ? 'clusterrolebindings' : 'rolebindings', bindingRef);
  const binding = await readIfAvailable(api, bindingSchema, bindingPath);
  if (!binding || !hasSubject(binding, user)) return accesses;
  const { kind, name } = binding.roleRef;
  const rolePath = kind === 'Role' ? formatPath('roles', { namespace, name }) : formatPath('clusterroles', { name });
  const { rules = [] } = (await readIfAvailable(api, roleSchema, rolePath)) ?? {};
  return accesses.filter(
    (access) => !isInBindingScope(binding, access) || !rules.some((rule) => isAllowedByRule(rule, access)),
  );
}

/**
 * Returns those of `accesses` that the autoscaler's service account lacks. The chart and the upstream manifest name
 * their bindings after the Deployment. RBAC only adds permissions, so what those bindings grant needs no review, which
 * replaces about 50 calls by 4. Only a review can deny an access.
 */
export async function listDeniedAccess<Request extends Access>(
  api: ApiClient,
  { namespace, name, serviceAccount }: Autoscaler,
  accesses: Request[],
): Promise<Request[]> {
  const user = getServiceAccountUser(namespace, serviceAccount);
  let unknownAccesses = accesses;
  for (const bindingRef of [{ name }, { namespace, name }]) {
    if (unknownAccesses.length > MAX_DIRECT_REVIEW_COUNT)
      unknownAccesses = await omitGrantedAccess(api, bindingRef, user, unknownAccesses);
  }
  const decisions = await Promise.all(unknownAccesses.map((access) => isAllowed(api, access, user)));
  return unknownAccesses.filter((_, index) => !decisions[index]);
}
