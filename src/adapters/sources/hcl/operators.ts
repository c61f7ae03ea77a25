// HCL's operators, on values that may be unknown. An undefined result is unknown.
import { formatMinor, type Minor } from '../../../domain/model/version.ts';
import { UNKNOWN } from '../../../domain/sources/text.ts';
import {
  createList,
  createMap,
  createMissing,
  createString,
  getEntries,
  getItems,
  getPath,
  getString,
  isUnknown,
  type MapValue,
  markUnknown,
  transformChildren,
  type Value,
} from '../../../domain/sources/value.ts';
import { getMinorElement, isMinor } from './cluster-version.ts';
import { makeReadOnly } from './restrict.ts';

export const createBoolean = (value: boolean): Value => ({ ...createString(String(value)), kind: 'boolean' });
export const createNumber = (value: number): Value => ({ ...createString(String(value)), kind: 'number' });

export const getBoolean = (value?: Value): boolean | undefined =>
  isUnknown(value) ? undefined : { true: true, false: false }[getString(value) ?? ''];

function areEqual(left: Value, right: Value): boolean | undefined {
  if (isUnknown(left) || isUnknown(right)) return undefined;
  if (left.kind !== right.kind) return false;
  if (left.kind !== 'map' && left.kind !== 'list') return getString(left) === getString(right);
  const sizes = [left, right].map((value) => getEntries(value).length + getItems(value).length);
  return sizes.includes(0) ? sizes[0] === sizes[1] : undefined;
}

export function applyBinaryOperator(operator: string, left: Value, right: Value): Value | undefined {
  const booleans = [left, right].map(getBoolean);
  const isEqual = areEqual(left, right);
  const difference = Number(getString(left)) - Number(getString(right));
  const isNumeric = !Number.isNaN(difference);
  const result = {
    '&&': booleans.includes(false) ? false : booleans[0] && booleans[1],
    '||': booleans.includes(true) || (booleans.includes(undefined) ? undefined : false),
    '==': isEqual,
    '!=': isEqual === undefined ? undefined : !isEqual,
    ...(isNumeric && { '>': difference > 0, '>=': difference >= 0, '<': difference < 0, '<=': difference <= 0 }),
  }[operator];
  return result === undefined ? undefined : createBoolean(result);
}

/** A value that may not apply. Its keys, and the `name` of a `set` entry, still show what it cannot affect. */
export function markUncertain(value: Value): Value {
  if (value.kind !== 'list' && value.kind !== 'map') return markUnknown(value);
  return makeReadOnly(transformChildren(value, (child, key) => (key === 'name' ? child : markUncertain(child))));
}

/** Later maps win. A value is evaluated only when it is read, and a new key goes to the first map that can take it. */
export const overlayMaps = (maps: Value[]): MapValue => ({
  kind: 'map',
  listKeys: () => [
    ...new Set(maps.flatMap((map) => (map.kind === 'map' ? map.listKeys() : isUnknown(map) ? UNKNOWN : []))),
  ],
  get: (key) => maps.reduceRight((found: Value | undefined, map) => found ?? getPath(map, key), undefined),
  insert: (path, literal) => maps.flatMap((map) => (map.kind === 'map' && map.insert?.(path, literal)) || []),
  locate: () => maps.at(-1)?.locate(),
});

/** The result of a conditional expression whose condition is unknown. */
export function mergeBranches(first: Value, second: Value): Value | undefined {
  if (first.kind === 'list' && second.kind === 'list')
    return markUncertain(createList([...getItems(first), ...getItems(second)]));
  if (first.kind === 'map' && second.kind === 'map')
    return markUncertain(createMap([...getEntries(first), ...getEntries(second)]));
  return undefined;
}

/** `collection[key]`. In a map by Kubernetes minor, an unknown key stands for `minor`. */
export function getElement(collection: Value, key: Value, minor: Minor): Value | undefined {
  const name = getString(key) ?? '';
  const keys = collection.kind === 'map' && (isUnknown(key) || isMinor(name)) ? collection.listKeys() : [];
  if (collection.kind === 'map' && keys.some(isMinor))
    return getMinorElement(collection, isUnknown(key) ? formatMinor(minor) : name, minor);
  if (isUnknown(collection) || isUnknown(key)) return undefined;
  // An unknown item may stand for any number of items.
  if (
    getItems(collection)
      .slice(0, Number(name))
      .some(({ kind }) => kind === 'unknown')
  )
    return undefined;
  const element = collection.kind === 'map' ? collection.get(name) : getItems(collection)[Number(name)];
  return element ?? createMissing(`the missing key ${name}`, collection.locate);
}
