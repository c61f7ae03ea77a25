// Terraform's functions on lists and maps. An argument of the wrong type gives an unknown result.
import { formatMinor } from '../../../domain/model/version.ts';
import { InputError } from '../../../util/errors.ts';
import { UNKNOWN } from '../../model/text.ts';
import {
  createList,
  getItems,
  getString,
  isAbsent,
  isMissing,
  isUnknown,
  type MapValue,
  markUnknown,
  type Value,
} from '../../model/value.ts';
import { markUncertain, markUnordered, mergeAlternatives, overlayMaps } from './alternatives.ts';
import { getMinorElement, isMinor, selectFallback } from './cluster-version.ts';
import {
  convertToSet,
  convertToString,
  createBoolean,
  createNumber,
  getNumber,
  listIterations,
  unifyElements,
  unifyType,
} from './convert.ts';
import { areEqual, getElement } from './operators.ts';
import { preventAdditions } from './restrict.ts';
import { countEvaluation, type HclFunction, type HclScope } from './scope.ts';
import { addTraits, getKnownString, getOrderedItems, type HclValue } from './traits.ts';

export const MAX_ITEM_COUNT = 10_000;
const MAX_LIST_DEPTH = 4;

const isEmpty = (value: Value): boolean => isAbsent(value) || getString(value) === '';

const hasKind = (value: HclValue, ...kinds: Value['kind'][]): boolean =>
  kinds.includes(value.kind) && value.type !== 'encoded';

/** The items of a list or a tuple, which unlike those of a set have indexes. */
const getIndexedItems = (list?: HclValue): Value[] | undefined =>
  list?.type === 'set' ? undefined : getOrderedItems(list);

/** Each access to the result reaches every argument, and so counts as an evaluation. */
const mergeMaps: HclFunction = (maps, scope) => {
  if (!maps.every((map) => hasKind(map, 'map', 'null', 'unknown'))) return undefined;
  const merged = overlayMaps(maps);
  function accessMap(): MapValue {
    countEvaluation(scope);
    return merged;
  }
  return {
    ...merged,
    listKeys: () => accessMap().listKeys(),
    get: (key) => accessMap().get(key),
    insert: (path, literal) => accessMap().insert?.(path, literal) ?? [],
  };
};

function concatenateLists(lists: HclValue[], scope: HclScope): Value {
  countEvaluation(scope);
  const items = lists.flatMap((list) => getItems(list));
  if (items.length > MAX_ITEM_COUNT)
    throw new InputError(
      `A list in ${items[0]?.locate()?.path ?? 'the source'} has more than ${MAX_ITEM_COUNT} items.`,
    );
  countEvaluation(scope, items.length);
  // A new item goes to the last list that has items, or else to any other.
  const preferred = lists.findLast((list) => getItems(list).length > 0);
  return addTraits(
    {
      ...createList(items),
      append(literal) {
        countEvaluation(scope);
        return [...new Set([preferred, ...lists])].flatMap(
          (list) => (list?.kind === 'list' && list.append?.(literal)) || [],
        );
      },
    },
    { isUnordered: lists.some(({ isUnordered }) => isUnordered) },
  );
}

function flattenList(list: HclValue | undefined, scope: HclScope, depth = 0): Value | undefined {
  if (depth > MAX_LIST_DEPTH || !list || !hasKind(list, 'list')) return undefined;
  const lists = getItems(list).map((item) =>
    hasKind(item, 'list') ? (flattenList(item, scope, depth + 1) ?? markUnknown(item)) : createList([item]),
  );
  const flattened = concatenateLists(lists, scope);
  return list.isUnordered ? markUnordered(flattened) : flattened;
}

const convertCollection = (value: Value | undefined, kind: 'list' | 'map'): Value | undefined =>
  value && hasKind(value, kind, 'null', 'unknown')
    ? addTraits(preventAdditions(unifyElements(value)), { type: 'collection' })
    : undefined;

function listMembers(map: Value | undefined, member: 'key' | 'value', scope: HclScope): Value | undefined {
  const iterations = map && hasKind(map, 'map') ? listIterations(map) : undefined;
  countEvaluation(scope, iterations?.length);
  return (
    iterations &&
    addTraits(
      createList(iterations.map((entry) => (entry.isUncertain ? markUncertain(entry[member]) : entry[member]))),
      { keysOf: member === 'key' ? map : undefined },
    )
  );
}

const containsItem: HclFunction = ([list, value], { minor }) => {
  if (!list || !value || !hasKind(list, 'list')) return undefined;
  const matches = getItems(list).map((item) => areEqual(item, value));
  const isTarget = getString(value) === formatMinor(minor);
  if (matches.includes(true))
    return addTraits(createBoolean(true), {
      minorUse: isTarget && matches.length > 1 && !list.keysOf ? 'shared' : undefined,
    });
  if (matches.includes(undefined)) return undefined;
  if (!isTarget || !getItems(list).some((item) => isMinor(getString(item)))) return createBoolean(false);
  const isAssumed =
    list.keysOf?.kind === 'map' && !isMissing(getMinorElement(list.keysOf, formatMinor(minor), minor, ''));
  return addTraits(createBoolean(isAssumed), { minorUse: isAssumed ? 'assumed' : 'shared' });
};

const lookUpKey: HclFunction = ([map, key, defaultValue], { minor }, cause) => {
  if (!map || !key || !hasKind(map, 'map')) return map?.kind === 'unknown' ? map : undefined;
  const element: HclValue = getElement(map, key, { minor, collectionName: cause.description, cause });
  if (!defaultValue) return element;
  if (isMissing(element)) return selectFallback(element, defaultValue);
  const mayBeMissing = element.isUncertain === true || (isUnknown(key) && !element.minorUse);
  return mayBeMissing ? mergeAlternatives([element, defaultValue], cause) : element;
};

export const COLLECTION_FUNCTIONS: Record<string, HclFunction> = {
  tomap: ([value]) => convertCollection(value, 'map'),
  tolist: ([value]) => convertCollection(value, 'list'),
  toset([value]) {
    const list = convertCollection(value, 'list');
    return list && addTraits(convertToSet(list), { type: 'set' });
  },
  slice([list, ...bounds]) {
    const [items, [start = NaN, end = NaN]] = [getIndexedItems(list), bounds.map(getNumber)];
    return items && start >= 0 && start <= end && end <= items.length ? createList(items.slice(start, end)) : undefined;
  },
  element([list, index]) {
    const [items, itemIndex = NaN] = [getIndexedItems(list), getNumber(index)];
    return items?.[itemIndex % items.length];
  },
  one: ([list]) => (getOrderedItems(list)?.length === 1 ? getItems(list)[0] : undefined),
  coalesce(values) {
    const value = values.find((candidate) => !isEmpty(candidate));
    return value?.isUncertain && value.kind !== 'unknown' ? undefined : value && unifyType(value, () => values);
  },
  coalescelist(lists) {
    const list = lists.find((candidate) => getIndexedItems(candidate)?.length !== 0);
    return getIndexedItems(list) && list;
  },
  lookup: lookUpKey,
  merge: mergeMaps,
  keys: ([map], scope) => listMembers(map, 'key', scope),
  values: ([map], scope) => listMembers(map, 'value', scope),
  contains: containsItem,
  concat(lists, scope) {
    if (!lists.every((list) => hasKind(list, 'list', 'unknown') && list.type !== 'set')) return undefined;
    const result = concatenateLists(lists, scope);
    return lists.every(({ type }) => type === 'collection')
      ? addTraits(unifyElements(result), { type: 'collection' })
      : result;
  },
  flatten: ([list], scope) => (list?.kind === 'unknown' ? concatenateLists([list], scope) : flattenList(list, scope)),
  compact([list]) {
    if (list?.kind !== 'list' || list.type === 'encoded') return undefined;
    const items = list
      .listItems()
      .flatMap((item) => (isEmpty(item) ? [] : (convertToString(item) ?? markUnknown(item))));
    // A string with no known part may be empty.
    const markedItems = items.map((item) => (getString(item)?.replaceAll(UNKNOWN, '') ? item : markUnknown(item)));
    return addTraits({ ...list, listItems: () => markedItems }, { type: 'collection' });
  },
  length([value]) {
    // The length of a string is its number of grapheme clusters.
    const content = value?.kind === 'string' ? getKnownString(value) : undefined;
    if (content !== undefined) return /^[ -~\n]*$/.test(content) ? createNumber(content.length) : undefined;
    const iterations =
      value && hasKind(value, 'list', 'map') && !value.isUnordered && !value.isUncertain
        ? listIterations(value)
        : undefined;
    return iterations?.every(({ isUncertain }) => !isUncertain) ? createNumber(iterations.length) : undefined;
  },
};
