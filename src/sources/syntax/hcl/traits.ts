// What HCL knows about a value beyond the data model of every source language. A copy of a value keeps its traits.
import { getItems, getString, isUnknown, markUnknown, type UnknownValue, type Value } from '../../model/value.ts';
import { isTemplated } from '../template/template.ts';

interface Traits {
  /**
   * `structure` is a tuple or an object, and `collection` a list or a map; a function's result may be either. `encoded`
   * is data that stands for its YAML or JSON. `unknown` may have been converted to a string or a set.
   */
  type?: 'structure' | 'collection' | 'set' | 'encoded' | 'unknown';
  /** True for a list whose items may have other indexes, or may be duplicates that a set drops. */
  isUnordered?: boolean;
  /** True for an entry or an item that may not exist. */
  isUncertain?: boolean;
  /** The expression that decides whether it exists. */
  cause?: UnknownValue;
  /** True for an unknown value that comes from outside the configuration, unlike one that is computed in it. */
  isInput?: boolean;
  /**
   * For a value that the target minor selects: `exact` if no other minor does, and `shared` otherwise. `assumed` holds
   * only after a map has been given its entry for that minor.
   */
  minorUse?: 'exact' | 'shared' | 'assumed';
  /** The map whose keys a list holds. */
  keysOf?: Value;
}

export type HclValue = Value & Traits;

export const addTraits = (value: Value, traits: Traits): HclValue => ({ ...value, ...traits });

export const getCause = (value: HclValue): UnknownValue => value.cause ?? markUnknown(value);

/** An unknown item may stand for any number of items. */
export const isUncertainItem = (item: HclValue): boolean => item.kind === 'unknown' || item.isUncertain === true;

/** The items of a list, if the index of each is known. */
export const getOrderedItems = (list: HclValue | undefined): Value[] | undefined =>
  list?.kind !== 'list' || list.isUnordered || list.type === 'encoded' || getItems(list).some(isUncertainItem)
    ? undefined
    : getItems(list);

/** The content of a scalar, unless a part is unknown or a marker. */
export function getKnownString(value: Value | undefined): string | undefined {
  const content = isUnknown(value) ? undefined : getString(value);
  return content === undefined || isTemplated(content) ? undefined : content;
}

/** The trait of a value that is computed from `operands`. */
export const combineMinorUses = (operands: HclValue[]): Traits['minorUse'] =>
  (['assumed', 'shared', 'exact'] as const).find((use) => operands.some(({ minorUse }) => minorUse === use));
