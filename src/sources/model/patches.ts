// Kustomize's two kinds of patch, on values that stay editable where they are written.
import {
  createList,
  createMap,
  createRecord,
  createString,
  createUnknown,
  getEntries,
  getItems,
  getPath,
  getString,
  getText,
  isAbsent,
  isUnknown,
  markUnknown,
  transformChildren,
  type Value,
} from './value.ts';

// The lists that a strategic merge joins by `name`. Any other list is replaced.
const MERGED_LISTS = new Set(['containers', 'initContainers', 'env', 'volumes']);

const UNCERTAIN_PATCH = 'a patch whose target cannot be evaluated';

const isListDirective = (item: Value): boolean => item.kind === 'map' && item.listKeys().join() === '$patch';

/** A key that neither has is inserted into `base` if possible, so that an overlay only grows when it must. */
export function mergePatch(base: Value | undefined, patch: Value, key = ''): Value | undefined {
  const directive = patch.kind === 'map' ? getString(patch, '$patch') : undefined;
  if (isAbsent(patch) || directive === 'delete') return undefined;
  if (patch.kind === 'list' && getItems(patch).some(isListDirective))
    return createUnknown('a $patch directive for a whole list', patch.locate);
  if (patch.kind === 'list' && MERGED_LISTS.has(key) && (base?.kind === 'list' || base?.kind === 'unknown'))
    return mergeItems(base, patch);
  // Kustomize's versions differ in what it does to an item of a list.
  if (directive === 'replace' && key === '' && getPath(patch, 'name'))
    return createUnknown('a $patch directive that replaces an item', patch.locate);
  if ((base?.kind !== 'map' && base?.kind !== 'unknown') || patch.kind !== 'map' || directive === 'replace')
    return patch;

  const entries = new Map<string, Value | undefined>(getEntries(base));
  for (const [name, value] of getEntries(patch)) entries.set(name, mergePatch(entries.get(name), value, name));
  return {
    ...createMap(entries, base.locate),
    insert: (path, literal) =>
      [base, patch].flatMap((map) => (map.kind === 'map' && map.insert?.(path, literal)) || []),
  };
}

/** Kustomize puts the patch's items first, which matters to a later patch by index. */
function mergeItems(base: Value, patch: Value): Value {
  const baseItems = new Map(getItems(base).map((item) => [getString(item, 'name'), item]));
  const patchedItems = getItems(patch).flatMap((item) => {
    const baseItem = baseItems.get(getString(item, 'name'));
    baseItems.delete(getString(item, 'name'));
    return mergePatch(baseItem, item) ?? [];
  });
  return createList([...patchedItems, ...baseItems.values()], base.locate);
}

/** A patch that may or may not apply: whatever it would write becomes unknown. */
export function markPatchUncertain(patch: Value, key = ''): Value {
  if (key === '' && patch.kind === 'list')
    return transformChildren(patch, (operation) =>
      createRecord(
        {
          op: createString(getString(operation, 'op') === 'replace' ? 'replace' : 'move'),
          path: getPath(operation, 'path'),
          from: getPath(operation, 'from') ?? getPath(operation, 'path'),
          value: createUnknown(UNCERTAIN_PATCH, operation.locate),
        },
        operation.locate,
      ),
    );
  if ((patch.kind === 'map' && !patch.get('$patch')) || (patch.kind === 'list' && MERGED_LISTS.has(key)))
    return transformChildren(patch, markPatchUncertain);
  return key === 'name' ? patch : createUnknown(UNCERTAIN_PATCH, patch.locate);
}

/** Replaces each list that a strategic merge would join with `cause`. */
export const markListsUnknown = (patch: Value, cause: Value): Value =>
  transformChildren(patch, (child, key) => (MERGED_LISTS.has(key) ? cause : markListsUnknown(child, cause)));

const parsePointer = (pointer: string): string[] =>
  pointer
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));

/** Applies one operation of an RFC 6902 patch. What `move` or `copy` writes is unknown, and so is the subject of an operation that fails. */
export function applyJsonOperation(target: Value, operation: Value): Value {
  const [kind, pointer = ''] = [getString(operation, 'op'), getString(operation, 'path')];
  if (isUnknown(operation)) return markUnknown(operation);
  const keys = parsePointer(pointer);
  const value = getPath(operation, 'value') ?? createUnknown(`the patch operation ${kind}`, operation.locate);
  if (keys.length === 0) return markUnknown(value);
  if (kind === 'move') {
    // Moving an item shifts the others, so the whole list is unknown.
    return [pointer, getString(operation, 'from') ?? pointer].reduce((current, path) => {
      const fields = { op: createString('replace'), path: createString(path.replace(/\/(?:-|-?\d+)$/, '')) };
      return applyJsonOperation(current, createRecord({ ...fields, value: markUnknown(value) }, operation.locate));
    }, target);
  }
  const failure = createUnknown('a patch operation that fails or is not evaluated', operation.locate);

  function updateSubject(subject?: Value): Value[] {
    if (kind === 'test')
      return subject ? [getText(value) && getString(subject) === getString(value) ? subject : failure] : [];
    // Removing what an operation adds means removing the operation.
    return kind === 'remove' ? [] : [{ ...value, remove: kind === 'add' ? operation.remove : undefined }];
  }

  function updateChild(parent: Value, [key = '', ...rest]: string[]): Value {
    const update = (child?: Value): Value[] =>
      rest.length === 0 ? updateSubject(child) : [updateChild(child ?? createMap([]), rest)];
    if (parent.kind === 'list') {
      const items = parent.listItems();
      const index = key === '-' ? items.length : Number(key);
      const deleteCount = Number(rest.length > 0 || (kind !== 'add' && key !== '-'));
      if (!(index >= 0 && index + deleteCount <= items.length)) return failure;
      const updatedItems = items.toSpliced(index, deleteCount, ...update(items[index]));
      return { ...parent, listItems: () => updatedItems };
    }
    if (parent.kind !== 'map') return parent;
    const entries = new Map<string, Value | undefined>(getEntries(parent)).set(key, update(parent.get(key))[0]);
    return { ...createMap(entries, parent.locate), insert: parent.insert };
  }
  return updateChild(target, keys);
}
