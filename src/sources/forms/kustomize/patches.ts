// Applies a kustomization's patches, and lets it override what its bases declare.
import type { Resource } from '../../model/declaration.ts';
import { applyJsonOperation, markListsUnknown, markPatchUncertain, mergePatch } from '../../model/patches.ts';
import type { EditOptions } from '../../model/text.ts';
import {
  addOverride,
  appendItem,
  createUnknown,
  ENCODED_YAML,
  getItems,
  getPath,
  getString,
  type Literal,
  nestLiteral,
  setPath,
  transformChildren,
  type UnknownValue,
  type Value,
} from '../../model/value.ts';
import { getName, hasKind, listObjects, parseIfValid } from '../../resources.ts';
import { parseYamlValues } from '../../syntax/yaml/values.ts';
import { findUnknownKey, markUnsupported } from '../unknown-keys.ts';
import { updateFields } from './fields.ts';
import {
  isClusterScoped,
  listContainers,
  listIds,
  type Match,
  matchAll,
  matchIds,
  matchMetadata,
  replaceValue,
  storeCurrentId,
} from './selectors.ts';

export interface Patch {
  target: Value | undefined;
  options: Value | undefined;
  /** A partial object, or a list of JSON patch operations. */
  body: Value;
}

export interface PatchContext {
  readDocuments: (reference: Value) => Value[];
  /** Set if a kustomization replaces the OpenAPI schema, which decides how lists are merged. */
  customSchema?: UnknownValue;
}

/** `item` is a path, a patch, or an entry with either. */
export function listPatches(item: Value, { readDocuments, customSchema }: PatchContext): Patch[] {
  const isInline = item.kind === 'string' ? /\n|^\{/.test(item.text.value) : getPath(item, 'spec') !== undefined;
  const content = isInline ? item : (getPath(item, 'patch') ?? getPath(item, 'jsonOp'));
  const inlineBodies =
    content?.kind === 'string' ? (parseIfValid(content.text, parseYamlValues) ?? []) : content && [content];
  const unknownKey = isInline
    ? undefined
    : findUnknownKey(item, 'apiVersion kind metadata path patch jsonOp target options', 'a patch');
  const bodies = unknownKey ? [unknownKey] : (inlineBodies ?? readDocuments(getPath(item, 'path') ?? item));
  return bodies
    .flatMap((body) => (body.kind === 'map' ? listObjects(body) : body))
    .filter(({ kind }) => kind !== 'null')
    .map((body) => (customSchema && body.kind === 'map' ? markListsUnknown(body, customSchema) : body))
    .map((body) => ({
      target: getPath(item, 'target'),
      options: getPath(item, 'options'),
      // Kustomize rejects an empty patch, so the only operation is removed with its entry.
      body:
        body.kind === 'list' && getItems(body).length === 1
          ? transformChildren(body, (operation) => ({ ...operation, remove: item.remove }))
          : body,
    }));
}

/** A target is compared with the original and the current identifier, and a patch without one with all of them. */
function matchPatch(resource: Resource, { target, body }: Patch): Match {
  const ids = listIds(resource);
  if (target)
    return matchAll([
      matchIds(resource, target, [...ids.slice(0, 1), ...ids.slice(-1)]),
      matchMetadata(resource, target),
    ]);
  if (body.kind !== 'map') return undefined;
  const namespace = resource.chart || isClusterScoped(resource) ? undefined : getString(body, 'metadata', 'namespace');
  return (
    hasKind(resource, getString(body, 'kind') ?? '') &&
    ids.some((id) => id.name === getName({ value: body }) && id.namespace === (namespace ?? id.namespace))
  );
}

const formatContainers = (value: Value | undefined): string =>
  JSON.stringify(
    listContainers(value).map((container) =>
      [
        getPath(container, 'name'),
        getPath(container, 'image'),
        ...getItems(container, 'command'),
        ...getItems(container, 'args'),
      ].map((field) => getString(field)),
    ),
  );

/** The result is empty if the patch deletes the object. */
export function applyPatch(resource: Resource, patch: Patch, storesId = true): Resource[] {
  const match = resource.value.kind === 'map' && matchPatch(resource, patch);
  if (match === false) return [resource];
  const { body, options } = patch;
  const optionCause = findUnknownKey(options, 'allowNameChange allowKindChange', "a patch's options");
  if (body.kind === 'unknown' || optionCause)
    return [markUnsupported(resource, body.kind === 'unknown' ? body : optionCause)];

  const patched = patchValue(resource.value, patch);
  const value = match ? patched : patchValue(resource.value, { ...patch, body: markPatchUncertain(body) });
  // An uncertain patch must not delete or rename the object, or touch its containers' order, images or arguments.
  const keepsStructure =
    patched &&
    getName({ value: patched }) === getName(resource) &&
    [patched, value].every((result) => formatContainers(result) === formatContainers(resource.value));
  if (match && !value) return [];
  if (value?.kind !== 'map' || (!match && !keepsStructure)) {
    const description = match ? 'a patch of the whole object' : 'a patch whose target cannot be evaluated';
    return [markUnsupported(resource, createUnknown(description, body.locate))];
  }
  return [replaceValue(storesId && (options || body.kind === 'list') ? storeCurrentId(resource) : resource, value)];
}

function patchValue(value: Value, { body, options }: Patch): Value | undefined {
  if (body.kind === 'list') return body.listItems().reduce(applyJsonOperation, value);
  const isAllowed = (option: string): boolean => getString(options, option) === 'true';
  // With a `target`, the identifier in the patch is a placeholder.
  const keptPaths = [
    ['apiVersion'],
    ['metadata', 'namespace'],
    ...(isAllowed('allowKindChange') ? [] : [['kind']]),
    ...(isAllowed('allowNameChange') ? [] : [['metadata', 'name']]),
  ];
  const patched = mergePatch(value, body);
  return (
    patched &&
    keptPaths.reduce((current, path) => {
      const field = getPath(value, ...path);
      return updateFields(current, path, () => field ?? { kind: 'null', locate: value.locate }, field !== undefined);
    }, patched)
  );
}

/** What a base declares is edited there if it may be. Otherwise the kustomization gets a patch, or a line in its patch. */
export function addPatchOverrides(resource: Resource, kustomization: Value, patches: Patch[]): Value {
  const { value } = resource;
  const [kind = '', name] = [getString(value, 'kind'), getName(resource)];
  const appendPatch = (body: Literal): EditOptions =>
    appendItem(kustomization, ['patches'], { target: { kind, name }, patch: { [ENCODED_YAML]: body } });

  if (kind === 'ClusterRole' || kind === 'Role') {
    return transformChildren(value, (rules, key) =>
      key === 'rules' && rules.kind === 'list'
        ? {
            ...rules,
            append: (rule) => [
              ...(rules.append?.(rule) ?? []),
              ...appendPatch([{ op: 'add', path: '/rules/-', value: rule }]),
            ],
          }
        : rules,
    );
  }
  if (kind !== 'HelmRelease' && kind !== 'Application') return value;
  const last = patches.findLast((patch) => matchPatch(resource, patch) !== false);
  const isOwnPatch = last?.body.kind === 'map' && (!last.target || getString(last.target, 'name') === name);
  return addOverride(value, ([key = '', ...path], literal) => [
    ...(isOwnPatch ? setPath(last.body, [key, ...path], literal) : []),
    ...appendPatch({
      apiVersion: getString(value, 'apiVersion') ?? '',
      kind,
      metadata: { name },
      [key]: nestLiteral(path, literal),
    }),
  ]);
}
