// HCL's conversions between types. An undefined result is unknown.
import { createComputedText, UNKNOWN } from '../../model/text.ts';
import {
  createString,
  getEntries,
  getItems,
  getString,
  isMissing,
  isUnknown,
  markUnknown,
  type ScalarValue,
  setPath,
  transformChildren,
  type Value,
} from '../../model/value.ts';
import { markUnordered } from './alternatives.ts';
import { addTraits, getKnownString, type HclValue, isUncertainItem } from './traits.ts';

// A double holds 15 digits exactly, and HCL many more.
const NUMBER = /^-?\d{1,9}(?:\.\d{1,6})?$/;
const BOOLEANS = new Map([
  ['true', true],
  ['1', true],
  ['false', false],
  ['0', false],
]);

export const createBoolean = (value: boolean): Value => ({ ...createString(String(value)), kind: 'boolean' });
export const createNumber = (value: number): Value => ({ ...createString(String(value)), kind: 'number' });

export const getBoolean = (value?: Value): boolean | undefined =>
  value?.kind === 'number' ? undefined : BOOLEANS.get(getKnownString(value) ?? '');

export const getNumber = (value?: Value): number | undefined =>
  NUMBER.test(getKnownString(value) ?? '') ? Number(getString(value)) : undefined;

/** An edit of the result replaces the whole literal, whose syntax is that of another type. */
function changeScalar(value: ScalarValue, kind: ScalarValue['kind'], content: string): Value {
  const text = createComputedText(content, (newValue) => setPath(value, [], newValue));
  return addTraits({ ...value, kind, text: { ...text, locate: value.locate } }, { type: undefined });
}

/** A number loses its trailing zeros, so 1.30 is 1.3. */
export function convertToNumber(value: Value): Value | undefined {
  if (value.kind === 'list' || value.kind === 'map') return undefined;
  if (value.kind === 'null' || value.kind === 'unknown') return value;
  const content = /^[1-9]\d*$/.test(value.text.value) ? value.text.value : getNumber(value)?.toString();
  if (content === undefined) return undefined;
  return value.kind === 'number' && content === value.text.value ? value : changeScalar(value, 'number', content);
}

export function convertToBoolean(value: Value): Value | undefined {
  if (value.kind === 'null' || value.kind === 'unknown' || value.kind === 'boolean') return value;
  const content = getBoolean(value)?.toString();
  return value.kind === 'string' && content ? changeScalar(value, 'boolean', content) : undefined;
}

export function convertToString(value: HclValue): Value | undefined {
  if (value.kind === 'number' || value.kind === 'boolean') return changeScalar(value, 'string', value.text.value);
  return (value.kind === 'list' || value.kind === 'map') && value.type !== 'encoded' ? undefined : value;
}

/** The order of a map's keys, and of a set's strings. */
const compareStrings = (a: string, b: string): number => Buffer.compare(Buffer.from(a), Buffer.from(b));

/** Sorts the items of `list`, which have one type, and drops duplicates. OpenTofu orders objects by their hashes. */
export function convertToSet(list: HclValue): Value {
  if (list.kind !== 'list') return list;
  const items: HclValue[] = list.listItems();
  const isSortable = items.every((item) => getKnownString(item) !== undefined && item.type !== 'unknown');
  if (!isSortable && items.length > 1) return addTraits(markUnordered(list), { type: 'set' });
  const sortedItems = [...Map.groupBy(items, (item) => getString(item)).values()]
    .flatMap((equalItems) => equalItems.slice(0, 1))
    .toSorted((a, b) =>
      a.kind === 'number'
        ? Number(getString(a)) - Number(getString(b))
        : compareStrings(getString(a) ?? '', getString(b) ?? ''),
    );
  return addTraits({ ...list, listItems: () => sortedItems }, { type: 'set', isUnordered: false });
}

const listChildValues = (value: Value): Value[] =>
  value.kind === 'list' ? getItems(value) : getEntries(value).map(([, child]) => child);

/** The peers of the child `key` of `value`. Unless all have the same keys, every child has one type. */
function listChildPeers(value: Value, peers: HclValue[], key: string): Value[] {
  const collections = [value, ...peers.filter(({ kind }) => kind === value.kind)];
  const getShape = (collection: HclValue): string =>
    collection.kind === 'map' ? collection.listKeys().toSorted().join() : String(getItems(collection).length);
  const isStructure = collections.every(
    (collection: HclValue) => collection.type === 'structure' && getShape(collection) === getShape(value),
  );
  const listPeers = (collection: Value): Value[] => {
    if (!isStructure) return listChildValues(collection);
    const child = collection.kind === 'map' ? collection.get(key) : getItems(collection)[Number(key)];
    return child ? [child] : [];
  };
  // The type of a list's or a map's elements is not known from an empty one.
  const opaquePeers = peers.filter(
    (peer) => peer.kind === 'unknown' || (peer.type === 'collection' && listChildValues(peer).length === 0),
  );
  return [
    ...collections.flatMap(listPeers),
    ...opaquePeers.map((peer) => addTraits(markUnknown(peer), { type: peer.type })),
  ];
}

/**
 * Converts `value` to the type that it shares with its peers, such as the other branch of a conditional expression.
 * `listPeers` is only called if that type can matter.
 */
export function unifyType(value: HclValue, listPeers: () => HclValue[]): Value {
  if (value.type === 'encoded' || !['number', 'boolean', 'list', 'map'].includes(value.kind)) return value;
  let cachedPeers: HclValue[] | undefined;
  const getPeers = (): HclValue[] => (cachedPeers ??= listPeers().filter((peer) => !isMissing(peer)));
  if (value.kind === 'number' || value.kind === 'boolean') {
    if (getPeers().some(({ kind }) => kind === 'string')) return convertToString(value) ?? value;
    const isCertain = getPeers().every(({ kind, type }) => kind === value.kind && type !== 'unknown');
    return isCertain ? value : addTraits(value, { type: 'unknown' });
  }

  const unified = transformChildren(value, (child, key) =>
    unifyType(child, () => listChildPeers(value, getPeers(), key)),
  );
  if (unified.kind !== 'list')
    return addTraits(unified, { type: value.type === 'collection' ? value.type : undefined });
  // A tuple and a set are unified to a set, but a list and a set to a list.
  const types = new Set(
    [value, ...getPeers()]
      .filter(({ kind, type }) => kind !== 'null' || type)
      .map(({ kind, type }) => type ?? (kind === 'list' ? undefined : 'unknown')),
  );
  if (types.has('collection')) return addTraits(unified, { type: 'collection' });
  if (!types.has('set') && !types.has('unknown')) return addTraits(unified, { type: undefined });
  if (!types.has('unknown') && !types.has(undefined)) return convertToSet(unified);
  const mayBeSorted = value.type !== 'set' && getItems(value).length > 1;
  return addTraits(mayBeSorted ? markUnordered(unified) : unified, { type: 'unknown' });
}

/** Gives all the children of `collection` one type, as `tolist`, `tomap` and `list(any)` do. */
export function unifyElements(collection: Value): Value {
  let children: Value[] | undefined;
  return transformChildren(collection, (child) => unifyType(child, () => (children ??= listChildValues(collection))));
}

export interface Iteration {
  key: Value;
  value: Value;
  /** True if it may not happen, or may stand for several. */
  isUncertain: boolean;
}

/** The keys and values over which `for` and `for_each` iterate, in OpenTofu's order. */
export function listIterations(collection: HclValue): Iteration[] | undefined {
  if (collection.type === 'encoded' || isUnknown(collection)) return undefined;
  if (collection.kind === 'list') {
    const hasIndexes =
      collection.type !== 'unknown' && !collection.isUnordered && !getItems(collection).some(isUncertainItem);
    return getItems(collection).map((value, index) => ({
      key: collection.type === 'set' ? value : hasIndexes ? createNumber(index) : markUnknown(collection),
      value,
      isUncertain: isUncertainItem(value),
    }));
  }
  // An unknown key differs from every known one, so it comes first and overrides none.
  return getEntries(collection)
    .toSorted(([a], [b]) => Number(b === UNKNOWN) - Number(a === UNKNOWN) || compareStrings(a, b))
    .map(([key, value]: [string, HclValue]) => ({
      key: createString(value.key?.value === key ? value.key : key),
      value,
      isUncertain: key === UNKNOWN || value.isUncertain === true,
    }));
}
