// HCL's operators, on values that may be unknown. An undefined result is unknown.
import { formatMinor, type Minor } from '../../../domain/model/version.ts';
import { UNKNOWN } from '../../model/text.ts';
import {
  createMissing,
  getEntries,
  getItems,
  getString,
  isUnknown,
  type UnknownValue,
  type Value,
} from '../../model/value.ts';
import { mergeAlternatives } from './alternatives.ts';
import { getMinorElement, isMinor } from './cluster-version.ts';
import { createBoolean, getBoolean, getNumber, listIterations } from './convert.ts';
import { addTraits, combineMinorUses, getKnownString, type HclValue, isUncertainItem } from './traits.ts';

/** Values of different types are never equal: an empty list is not `[]`, which is a tuple. */
export function areEqual(left: HclValue, right: HclValue): boolean | undefined {
  const operands = [left, right];
  if (operands.some((operand) => operand.kind === 'unknown' || operand.isUncertain)) return undefined;
  if (left.kind === 'null' || right.kind === 'null') return left.kind === right.kind;
  if (operands.some(({ type }) => type === 'encoded'))
    return operands.some((operand) => getString(operand) === '') ? false : undefined;
  if (operands.every(({ kind }) => kind === 'map' || kind === 'list')) {
    const iterations = operands.map((operand) => listIterations(operand) ?? []);
    if (iterations.flat().some(({ isUncertain }) => isUncertain)) return undefined;
    const emptyCount = iterations.filter(({ length }) => length === 0).length;
    if (emptyCount === 1 || left.kind !== right.kind) return false;
    const hasTypes = operands.every(({ type }) => type !== undefined && type !== 'unknown');
    return emptyCount === 2 && hasTypes && operands.some(({ type }) => type === 'structure')
      ? left.type === right.type
      : undefined;
  }
  if (operands.some(({ kind }) => kind === 'map' || kind === 'list')) return false;
  const [leftContent, rightContent] = operands.map(getKnownString);
  if (leftContent === undefined || rightContent === undefined) return undefined;
  if (leftContent !== rightContent) return false;
  return operands.some(({ type }) => type === 'unknown') ? undefined : left.kind === right.kind;
}

export function applyBinaryOperator(operator: string, left: Value, right: Value): Value | undefined {
  const booleans = [left, right].map(getBoolean);
  const isEqual = operator === '==' || operator === '!=' ? areEqual(left, right) : undefined;
  const difference = (getNumber(left) ?? NaN) - (getNumber(right) ?? NaN);
  const isNumeric = !Number.isNaN(difference);
  const result = {
    '&&': booleans.includes(false) ? false : booleans[0] && booleans[1],
    '||': booleans.includes(true) || (booleans.includes(undefined) ? undefined : false),
    '==': isEqual,
    '!=': isEqual === undefined ? undefined : !isEqual,
    ...(isNumeric && { '>': difference > 0, '>=': difference >= 0, '<': difference < 0, '<=': difference <= 0 }),
  }[operator];
  if (result === undefined) return undefined;
  const comparesMinors = isMinor(getString(left)) && isMinor(getString(right));
  return addTraits(createBoolean(result), {
    minorUse: comparesMinors ? (isEqual ? 'exact' : 'shared') : combineMinorUses([left, right]),
  });
}

interface Access {
  minor: Minor;
  /** The collection's expression, for a message. */
  collectionName: string;
  /** For an element that cannot be evaluated. */
  cause: UnknownValue;
}

/** `collection[key]`. In a map by Kubernetes minor, a key from outside the configuration stands for `minor`. */
export function getElement(collection: HclValue, key: HclValue, { minor, collectionName, cause }: Access): Value {
  if (isUnknown(collection) || collection.type === 'encoded' || collection.type === 'set') return cause;
  const name = key.isInput ? formatMinor(minor) : getKnownString(key);
  if (collection.kind === 'map' && name && isMinor(name) && collection.listKeys().some(isMinor))
    return getMinorElement(collection, name, minor, collectionName);
  if (name === undefined || key.isInput) {
    const entries = collection.kind === 'map' ? getEntries(collection) : [];
    return entries.some(([other]) => other === UNKNOWN)
      ? cause
      : mergeAlternatives(
          entries.map(([, element]) => element),
          cause,
        );
  }
  const index = /^\d+$/.test(name) ? Number(name) : undefined;
  if (
    collection.kind === 'list' &&
    (index === undefined || collection.isUnordered || getItems(collection).slice(0, index).some(isUncertainItem))
  )
    return cause;
  const element: HclValue | undefined =
    collection.kind === 'map' ? collection.get(name) : getItems(collection)[Number(name)];
  // If an item does not exist, the next takes its index.
  if (collection.kind === 'list' && element?.isUncertain && getItems(collection).length > Number(name) + 1)
    return cause;
  return element ?? createMissing(`a key that does not exist in ${cause.description}`, cause.locate);
}
