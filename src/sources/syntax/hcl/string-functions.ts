// Terraform's functions on strings. An argument of the wrong type gives an unknown result.
import { joinTexts, sliceText, substituteText, UNKNOWN } from '../../model/text.ts';
import { createList, createString, getItems, getText, isUnknown, type Value } from '../../model/value.ts';
import { isTemplated } from '../template/template.ts';
import { MAX_ITEM_COUNT } from './collection-functions.ts';
import { convertToString, createBoolean, getNumber } from './convert.ts';
import { countEvaluation, type HclFunction } from './scope.ts';
import { getInterpolatedText } from './strings.ts';
import { addTraits, getKnownString, type HclValue } from './traits.ts';

/** The part of a string that remains without the matches of the two patterns. */
function trimString(value: HclValue | undefined, prefix: RegExp, suffix: RegExp): Value | undefined {
  const text = getText(value && convertToString(value));
  if (!text) return value?.kind === 'unknown' || value?.type === 'encoded' ? value : undefined;
  const start = prefix.exec(text.value)?.[0].length ?? 0;
  return createString(sliceText(text, start, start + text.value.slice(start).search(suffix)));
}

/** A function of a string and a substring, which must both be known. */
const createSubstringFunction =
  (apply: (content: string, substring: string, value: Value) => Value | undefined): HclFunction =>
  ([value, argument]) => {
    const [content, substring] = [getText(value)?.value, getKnownString(argument)];
    return value && content !== undefined && substring !== undefined ? apply(content, substring, value) : undefined;
  };

const createPredicate = (test: (content: string, substring: string) => boolean): HclFunction =>
  createSubstringFunction((content, substring) =>
    isTemplated(content) ? undefined : createBoolean(test(content, substring)),
  );

const splitString: HclFunction = ([separator, value], scope) => {
  const [delimiter, text] = [getKnownString(separator), getText(value)];
  if (!delimiter || !text || text.value === UNKNOWN) return undefined;
  const parts = text.value.split(delimiter, MAX_ITEM_COUNT + 1);
  countEvaluation(scope, parts.length);
  if (parts.length > MAX_ITEM_COUNT || UNKNOWN.includes(delimiter)) return undefined;
  let start = 0;
  const items = parts.map(({ length }) => {
    const part = sliceText(text, start, start + length);
    start += length + delimiter.length;
    return createString(part);
  });
  // An unknown part may hold the separator.
  return addTraits(createList(items), { type: 'collection', isUnordered: isUnknown(value) });
};

const formatString: HclFunction = ([format, ...values]) => {
  const text = getText(format);
  if (!text || isUnknown(format) || /%(?![sv])/.test(text.value)) return undefined;
  const literals = [...text.value.matchAll(/(?<=^|%[sv])[^%]*/g)];
  if (literals.length !== values.length + 1) return undefined;
  return createString(
    joinTexts(
      ...literals.flatMap(({ 0: literal, index }, literalIndex) => [
        ...values.slice(Math.max(0, literalIndex - 1), literalIndex).map(getInterpolatedText),
        sliceText(text, index, index + literal.length),
      ]),
    ),
  );
};

const joinStrings: HclFunction = ([separator, ...lists]) => {
  if (!separator || lists.length === 0) return undefined;
  if (lists.some(({ kind, type, isUnordered }) => kind !== 'list' || type === 'encoded' || isUnordered))
    return undefined;
  const parts = lists
    .flatMap((list) => getItems(list))
    .flatMap((item) => [getKnownString(separator) ?? UNKNOWN, getInterpolatedText(item)]);
  return createString(joinTexts(...parts.slice(1)));
};

/** A substring between slashes is a regular expression, whose syntax is not JavaScript's. */
const replaceSubstring: HclFunction = ([value, pattern, replacement], scope) => {
  const [content, substring, substitute] = [value, pattern, replacement].map(getKnownString);
  const text = getText(value);
  if (!text || content === undefined || !substring || substitute === undefined || /^\/.*\/$/s.test(substring))
    return undefined;
  countEvaluation(scope, content.split(substring, MAX_ITEM_COUNT * 3).length);
  const substitutions = content
    .matchAll(new RegExp(RegExp.escape(substring), 'g'))
    .map(({ index }) => ({ start: index, end: index + substring.length, text: substitute }));
  return createString(substituteText(text, [...substitutions]));
};

const sliceString: HclFunction = ([value, ...bounds]) => {
  const [text, [offset = NaN, length = NaN]] = [getText(value), bounds.map(getNumber)];
  // The offset and the length count grapheme clusters.
  if (!text || !/^[ -~]*$/.test(text.value) || ![offset, length].every(Number.isInteger) || offset < 0)
    return undefined;
  return createString(sliceText(text, offset, length < 0 ? text.value.length : offset + length));
};

export const STRING_FUNCTIONS: Record<string, HclFunction> = {
  chomp: ([value]) => trimString(value, /^/, /(?<![\r\n])[\r\n]*$/),
  trimspace: ([value]) => trimString(value, /^\s*/, /(?<!\s)\s*$/),
  trimprefix: createSubstringFunction((_, prefix, value) =>
    trimString(value, new RegExp(`^${RegExp.escape(prefix)}`), /$/),
  ),
  trimsuffix: createSubstringFunction((_, suffix, value) =>
    trimString(value, /^/, new RegExp(`(?:${RegExp.escape(suffix)})?$`)),
  ),
  startswith: createPredicate((content, prefix) => content.startsWith(prefix)),
  endswith: createPredicate((content, suffix) => content.endsWith(suffix)),
  strcontains: createPredicate((content, substring) => content.includes(substring)),
  split: splitString,
  format: formatString,
  join: joinStrings,
  replace: replaceSubstring,
  substr: sliceString,
};
