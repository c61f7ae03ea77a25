// Values that depend on a condition or a key that is unknown.
import { UNKNOWN } from '../../model/text.ts';
import {
  createList,
  getItems,
  getPath,
  getString,
  isUnknown,
  type MapValue,
  markUnknown,
  transformChildren,
  type UnknownValue,
  type Value,
} from '../../model/value.ts';
import { makeReadOnly } from './restrict.ts';
import { addTraits, getCause, getKnownString, type HclValue } from './traits.ts';

/** A value that may not apply. Its keys, and the `name` of a `set` entry, still show what it cannot affect. */
export function markUncertain(value: Value, cause: UnknownValue = getCause(value)): Value {
  const uncertain =
    value.kind === 'list' || value.kind === 'map'
      ? makeReadOnly(transformChildren(value, (child, key) => (key === 'name' ? child : markUncertain(child, cause))))
      : cause;
  return addTraits(uncertain, { isUncertain: true, cause });
}

/** In an unordered list of `set` entries, it is not known which of two with the same `name` overrides the other. */
export function markDuplicates(entries: Value): Value {
  const getName = (entry: Value): string | undefined => (entry.kind === 'map' ? getString(entry, 'name') : undefined);
  const entriesByName = Map.groupBy(getItems(entries), getName);
  return transformChildren(entries, (entry) =>
    getName(entry) === undefined || entriesByName.get(getName(entry))?.length === 1
      ? entry
      : markUncertain(entry, { ...markUnknown(entry), description: 'the order of two entries with the same name' }),
  );
}

export const markUnordered = (list: Value): Value => addTraits(markDuplicates(list), { isUnordered: true });

/** What is known of a value that is one of `alternatives`. It is read-only, and any part in which they differ is `cause`. */
export function mergeAlternatives(alternatives: HclValue[], cause: UnknownValue): Value {
  const [first] = alternatives;
  if (!first || alternatives.some(({ kind }) => kind !== first.kind)) return cause;
  const hasOneType = alternatives.every(({ type }) => type === first.type);
  if (first.kind === 'list') {
    const items = alternatives.flatMap((list) => getItems(list)).map((item) => markUncertain(item, cause));
    const isEncoded = hasOneType && first.type === 'encoded';
    return addTraits(createList(items, cause.locate), { type: isEncoded ? 'encoded' : 'unknown' });
  }
  if (first.kind !== 'map') {
    const content = getKnownString(first);
    const isCommon = content !== undefined && alternatives.every((other) => getKnownString(other) === content);
    return isCommon ? addTraits(makeReadOnly(first), { type: hasOneType ? first.type : 'unknown' }) : cause;
  }
  const map: MapValue = {
    kind: 'map',
    locate: cause.locate,
    listKeys: () => listAllKeys(alternatives),
    get(key) {
      const children: HclValue[] = alternatives.flatMap((alternative) => getPath(alternative, key) ?? []);
      if (children.length === 0) return undefined;
      const merged = mergeAlternatives(children, cause);
      const isCertain = children.length === alternatives.length && !children.some(({ isUncertain }) => isUncertain);
      return isCertain ? merged : markUncertain(merged, cause);
    },
  };
  return addTraits(map, { type: hasOneType && first.type === 'encoded' ? 'encoded' : undefined });
}

const listAllKeys = (maps: Value[]): string[] => [
  ...new Set(maps.flatMap((map) => (map.kind === 'map' ? map.listKeys() : isUnknown(map) ? UNKNOWN : []))),
];

/** Later maps override earlier ones. A value is evaluated only when it is read, and a new key goes to the first map that can take it. */
export const overlayMaps = (maps: Value[]): MapValue => ({
  kind: 'map',
  listKeys: () => listAllKeys(maps),
  get: (key) =>
    maps.reduceRight((upper: HclValue | undefined, map) => {
      if (upper && !upper.isUncertain) return upper;
      const lower: HclValue | undefined = getPath(map, key);
      if (!upper || !lower) return upper ?? lower;
      return addTraits(mergeAlternatives([lower, upper], getCause(upper)), {
        isUncertain: lower.isUncertain,
        cause: lower.cause,
      });
    }, undefined),
  insert: (path, literal) => maps.flatMap((map) => (map.kind === 'map' && map.insert?.(path, literal)) || []),
  locate: () => maps.at(-1)?.locate(),
});
