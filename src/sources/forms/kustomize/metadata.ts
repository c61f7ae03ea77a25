// Kustomize's transformers of names, namespaces, labels, annotations and replicas. Later selectors see their results.
import type { Resource } from '../../model/declaration.ts';
import { mergePatch } from '../../model/patches.ts';
import {
  createMap,
  createRecord,
  createString,
  getEntries,
  getPath,
  getString,
  transformChildren,
  type Value,
} from '../../model/value.ts';
import { hasKind } from '../../resources.ts';
import { createFieldSpec, updateFields, updateSpecifiedFields } from './fields.ts';
import { getCurrentId, isClusterScoped, listIds, matchType, storeCurrentId } from './selectors.ts';

export function applyAffixes(resource: Resource, prefix: string, suffix: string, specs: Value[]): Resource {
  if (prefix === '' && suffix === '') return resource;
  const { name = [], other = [] } = Object.groupBy(specs, (spec) =>
    getString(spec, 'path') === 'metadata/name' ? 'name' : 'other',
  );
  const addAffixes = (text = ''): string => prefix + text + suffix;
  const updated = updateSpecifiedFields(resource, other, (field) => createString(addAffixes(getString(field))));
  return name.some((spec) => matchType(resource, spec))
    ? { ...storeCurrentId(updated), currentName: addAffixes(getCurrentId(resource).name) }
    : updated;
}

export function applyNamespace(resource: Resource, namespace: string, specs: Value[], isUnsetOnly = false): Resource {
  if (namespace === '') return resource;
  const update = (field: Value | undefined): Value => (isUnsetOnly && field ? field : createString(namespace));
  const ownSpecs = isClusterScoped(resource) ? [] : [createFieldSpec('metadata/namespace')];
  const updated = updateSpecifiedFields(storeCurrentId(resource), [...specs, ...ownSpecs], update);
  if (!hasKind(resource, 'RoleBinding', 'ClusterRoleBinding')) return updated;
  const updateSubject = (subject: Value): Value =>
    getString(subject, 'kind') === 'ServiceAccount' ? updateFields(subject, ['namespace'], update, true) : subject;
  return {
    ...updated,
    value: transformChildren(updated.value, (child, key) =>
      key === 'subjects' ? transformChildren(child, updateSubject) : child,
    ),
  };
}

/** The copies are read-only, because every object gets them. */
export function applyPairs(resource: Resource, pairs: Value | undefined, specs: Value[]): Resource {
  const entries = getEntries(pairs).map(([key, value]) => [key, createString(getString(value) ?? '')] as const);
  const patch = createMap(entries);
  return entries.length > 0
    ? updateSpecifiedFields(resource, specs, (field) => mergePatch(field, patch) ?? patch)
    : resource;
}

export function applyReplicas(resource: Resource, entry: Value | undefined, specs: Value[]): Resource {
  const count = getPath(entry, 'count') ?? { ...createString('0'), kind: 'number' };
  return listIds(resource).some(({ name }) => name === getString(entry, 'name'))
    ? updateSpecifiedFields(resource, specs, () => count)
    : resource;
}

export const REPLICAS_SPEC = createRecord({
  kind: createString('Deployment'),
  path: createString('spec/replicas'),
  create: createString('true'),
});
