// The field paths of Kustomize's replacements and field specs.
import type { Resource } from '../../model/declaration.ts';
import {
  createAbsentMap,
  createRecord,
  createString,
  getItems,
  getString,
  isAbsent,
  markUnknown,
  setPath,
  type Value,
} from '../../model/value.ts';
import { decodeYaml } from '../../syntax/yaml/values.ts';
import { matchPattern, matchType } from './selectors.ts';

/** `field` is undefined if it is being created. */
export type FieldUpdate = (field: Value | undefined) => Value;

export const ITEM_SELECTOR = /^\[([^=]*)=(.*)\]$/;

/** A dot in brackets, or after a backslash, is a part of a key. */
export const splitFieldPath = (path: string): string[] =>
  (path.match(/\[[^\]]*\](?=\.|$)|(?:\\\.|[^.])+/g) ?? []).map((key) =>
    ITEM_SELECTOR.test(key) ? key : key.replace(/^\[(.*)\]$/, '$1').replaceAll(String.raw`\.`, '.'),
  );

/** Updates each field that `path` selects. A path may continue into a string of YAML. */
export function updateFields(value: Value, path: string[], update: FieldUpdate, shouldCreate: boolean): Value {
  const [key, ...rest] = path;
  if (key === undefined) return update(value);
  const updateChild = (child: Value): Value => updateFields(child, rest, update, shouldCreate);
  if (value.kind === 'string') {
    const decoded = decodeYaml(value);
    return decoded.kind === 'map' ? updateFields(decoded, path, update, shouldCreate) : markUnknown(value);
  }
  if (value.kind === 'list') {
    const items = updateItems(value.listItems(), path, update, shouldCreate);
    return { ...value, listItems: () => items };
  }
  if (value.kind !== 'map') return value;

  const child = value.get(key);
  if (isAbsent(child) && !shouldCreate) return value;
  const createParent = (): Value =>
    /^(?:\d+$|\[)/.test(rest[0] ?? '')
      ? { kind: 'list', listItems: () => [], locate: value.locate }
      : createAbsentMap((literal) => setPath(value, [key], literal), value.locate);
  const existing = isAbsent(child) ? undefined : child;
  const updated = rest.length === 0 ? update(existing) : updateChild(existing ?? createParent());
  return {
    ...value,
    listKeys: () => [...new Set([...value.listKeys(), key])],
    get: (name) => (name === key ? updated : value.get(name)),
  };
}

function updateItems(items: Value[], path: string[], update: FieldUpdate, shouldCreate: boolean): Value[] {
  const [key = '', ...rest] = path;
  const updateItem = (item: Value): Value => updateFields(item, rest, update, shouldCreate);
  const [, field, pattern = ''] = ITEM_SELECTOR.exec(key) ?? [];
  if (key === '*') return items.map(updateItem);
  // A field spec does not name the items of a list.
  if (field === undefined && !/^\d+$/.test(key))
    return items.map((item) => (item.kind === 'map' ? updateFields(item, path, update, shouldCreate) : item));

  const matches = items.map((item, index) =>
    field === undefined
      ? index === Number(key)
      : matchPattern(pattern, (field ? getString(item, field) : getString(item)) ?? '', '', ''),
  );
  if (shouldCreate && matches.every((match) => match === false)) {
    const newItem = createRecord(field ? { [field]: createString(pattern) } : {});
    return [...items, rest.length > 0 ? updateItem(newItem) : update(undefined)];
  }
  return items.map((item, index) => {
    if (matches[index] !== undefined) return matches[index] ? updateItem(item) : item;
    return updateFields(item, rest, (old) => markUnknown(update(old)), shouldCreate);
  });
}

export const splitSpecPath = (spec: Value): string[] =>
  (getString(spec, 'path')?.match(/(?:\\\/|[^/])+/g) ?? []).map((key) =>
    key.replace(/\[\]$/, '').replaceAll(String.raw`\/`, '/'),
  );

/** A field spec has a `path`, and the type of the objects that it applies to. Equal paths are updated once. */
export function updateSpecifiedFields(resource: Resource, specs: Value[], update: FieldUpdate): Resource {
  const specsByPath = new Map(
    specs.filter((spec) => matchType(resource, spec) !== false).map((spec) => [getString(spec, 'path'), spec]),
  );
  const value = specsByPath
    .values()
    .reduce(
      (current, spec) => updateFields(current, splitSpecPath(spec), update, getString(spec, 'create') === 'true'),
      resource.value,
    );
  return { ...resource, value };
}

export const createFieldSpec = (path: string, shouldCreate = true): Value =>
  createRecord({ path: createString(path), create: createString(String(shouldCreate)) });

/** The field specs that `configurations` add to the transformer `name`. */
export const listFieldSpecs = (configurations: Value[], name: string): Value[] =>
  configurations.flatMap((configuration) => getItems(configuration, name));
