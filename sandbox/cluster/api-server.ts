// The subset of the Kubernetes API that the product uses. The contract tests compare it with the real API server.
import {
  type Access,
  isInBindingScope,
  type Binding,
  hasSubject,
  isRoleReferenced,
  type Role,
  isAllowedByRule,
  type User,
} from '../../src/domain/model/rbac.ts';
import type { ApiResponse, Json } from './admin.ts';
import { findAutoscalerContainer } from './autoscaler.ts';
import { buildList } from './lists.ts';
import { applyPatch } from './patches.ts';
import type { Store } from './store.ts';

export interface ApiRequest {
  user: User;
  method: string;
  url: URL;
  body?: Json;
  accept?: string;
  contentType?: string;
}

const API_PATH_PATTERN =
  /^\/(?:api|apis\/([^/]+))\/v1(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;
const VERBS_BY_METHOD: Record<string, string> = { POST: 'create', PUT: 'update', PATCH: 'patch', DELETE: 'delete' };

const buildErrorResponse = (status: number, message: string): ApiResponse => ({
  status,
  body: { kind: 'Status', code: status, message },
});

export function parseAccess(method: string, path: string): Access {
  const [, group = '', namespace, resource = path.slice(1), name, subresource] = API_PATH_PATTERN.exec(path) ?? [];
  const verb = VERBS_BY_METHOD[method] ?? (name === undefined ? 'list' : 'get');
  return { verb, group, namespace, name, resource: subresource ? `${resource}/${subresource}` : resource };
}

function isAllowed(store: Store, user: User, access: Access): boolean {
  const listRbacObjects = (resource: string) => [...store.list(resource), ...store.list(`cluster${resource}`)];
  const roles = listRbacObjects('roles').filter((object): object is Role => 'rules' in object);
  return (
    user.groups.includes('system:masters') ||
    access.resource === 'selfsubjectaccessreviews' ||
    listRbacObjects('rolebindings')
      .filter((object): object is Binding => 'subjects' in object)
      .filter((binding) => hasSubject(binding, user) && isInBindingScope(binding, access))
      .flatMap((binding) => roles.find((role) => isRoleReferenced(binding, role))?.rules ?? [])
      .some((rule) => isAllowedByRule(rule, access))
  );
}

/** `mutateImage` is a mutating admission webhook for the autoscaler's image, called on every update of a Deployment. */
export function handleApiRequest(
  store: Store,
  request: ApiRequest,
  mutateImage?: (image: string) => string,
): ApiResponse {
  const { user, method, url, body = {} } = request;
  const access = parseAccess(method, url.pathname);
  const { verb, namespace, name } = access;
  const [resource = ''] = access.resource.split('/');
  if (!isAllowed(store, user, access)) {
    return buildErrorResponse(
      403,
      `${resource} is forbidden: User "${user.user}" cannot ${verb} resource "${access.resource}"`,
    );
  }

  if (resource.endsWith('accessreviews')) {
    const { subresource, ...attributes } = body.spec.resourceAttributes;
    const reviewedAccess = { ...attributes, resource: [attributes.resource, subresource].filter(Boolean).join('/') };
    return {
      status: 201,
      body: { status: { allowed: isAllowed(store, body.spec.user ? body.spec : user, reviewedAccess) } },
    };
  }
  if (verb === 'list')
    return { status: 200, body: buildList(store.list(resource, namespace), url.searchParams, request.accept) };

  const current = store.get(resource, { namespace, name: name ?? body.metadata.name });
  if (verb === 'create')
    return current
      ? buildErrorResponse(409, 'already exists')
      : { ...writeObject(store, resource, request, body), status: 201 };
  if (!current) return buildErrorResponse(404, `${resource} "${name}" not found`);
  if (verb === 'get') return { status: 200, body: current };
  if (verb === 'delete') return { status: 200, body: { removed: store.remove(resource, current.metadata) } };

  const updated =
    verb === 'patch' ? applyPatch(current, body, request.contentType ?? '') : { status: current.status, ...body };
  if (!updated) return buildErrorResponse(422, 'the server rejected our request due to an error in our request');
  if ((updated.metadata.resourceVersion ?? current.metadata.resourceVersion) !== current.metadata.resourceVersion) {
    return buildErrorResponse(409, 'the object has been modified');
  }
  const isMutated = mutateImage && access.resource === 'deployments';
  return writeObject(store, resource, request, isMutated ? mutateDeployment(updated, mutateImage) : updated);
}

function mutateDeployment(deployment: Json, mutateImage: (image: string) => string): Json {
  const mutated = structuredClone(deployment);
  const container = findAutoscalerContainer(mutated.spec.template);
  if (container) container.image = mutateImage(container.image);
  return mutated;
}

function writeObject(store: Store, resource: string, { url, body }: ApiRequest, object: Json): ApiResponse {
  if (url.searchParams.has('dryRun')) return { status: 200, body: object };
  const manager = url.searchParams.get('fieldManager') ?? 'admin';
  const managers: Json[] = object.metadata.managedFields ?? [];
  // The product sends a JSON patch only to remove a managedFields entry, which adds no entry.
  const addsManager = !Array.isArray(body) && !managers.some((entry) => entry.manager === manager);
  const metadata = { ...object.metadata, managedFields: addsManager ? [...managers, { manager }] : managers };
  return { status: 200, body: store.put(resource, { ...object, metadata }) };
}
