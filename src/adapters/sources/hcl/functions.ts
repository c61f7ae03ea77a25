// The Terraform functions through which repositories pass an image, a version or chart values. Any other is unknown.
import { joinTexts, sliceText, type SourceText, substituteText, UNKNOWN } from '../../../domain/sources/text.ts';
import {
  createList,
  createString,
  getEntries,
  getItems,
  getPath,
  getString,
  getText,
  isAbsent,
  isMissing,
  isUnknown,
  type MapValue,
  markUnknown,
  type Value,
} from '../../../domain/sources/value.ts';
import { InputError } from '../../../util/errors.ts';
import type { SourceContext } from '../context.ts';
import { resolvePath } from '../references.ts';
import { decodeYaml } from '../yaml/values.ts';
import { evaluateExpression } from './evaluate.ts';
import { createBoolean, createNumber, getElement, overlayMaps } from './operators.ts';
import { findChild, listMembers, parseHclFile } from './parser.ts';
import { preventAdditions } from './restrict.ts';
import { countEvaluation, type HclFunction, type Scope } from './scope.ts';

const MAX_ITEM_COUNT = 10_000;
const MAX_LIST_DEPTH = 4;

const isEmpty = (value: Value): boolean => isAbsent(value) || getString(value) === '';

/** Encoded data stays data, which `decodeYaml` accepts in place of a string. */
const returnArgument: HclFunction = ([value]) => value;

const convertCollection: HclFunction = ([value]) => value && preventAdditions(value);

/** Each access to the result reaches every argument, and so counts as an evaluation. */
const mergeMaps: HclFunction = (maps, scope) => {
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

const concatenateLists: HclFunction = (lists, scope) => {
  countEvaluation(scope);
  const items = lists.flatMap((list) => getItems(list));
  if (items.length > MAX_ITEM_COUNT)
    throw new InputError(
      `A list in ${items[0]?.locate()?.path ?? 'the source'} has more than ${MAX_ITEM_COUNT} items.`,
    );
  countEvaluation(scope, items.length);
  // A new item goes to the last list that has items, or else to any other.
  const preferred = lists.findLast((list) => getItems(list).length > 0);
  return {
    ...createList(items),
    append(literal) {
      countEvaluation(scope);
      return [...new Set([preferred, ...lists])].flatMap(
        (list) => (list?.kind === 'list' && list.append?.(literal)) || [],
      );
    },
  };
};

function flattenList(list: Value | undefined, scope: Scope, depth = 0): Value | undefined {
  if (depth > MAX_LIST_DEPTH) return undefined;
  const lists = getItems(list).map((item) =>
    item.kind === 'list' ? (flattenList(item, scope, depth + 1) ?? markUnknown(item)) : createList([item]),
  );
  return concatenateLists(lists, scope);
}

/** The part of a string that remains without the matches of the two patterns. */
function trimString(value: Value | undefined, prefix: RegExp, suffix: RegExp): Value | undefined {
  const text = getText(value);
  if (!text) return value;
  const start = prefix.exec(text.value)?.[0].length ?? 0;
  return createString(sliceText(text, start, Math.max(start, text.value.search(suffix))));
}

const splitString: HclFunction = ([separator, value], scope) => {
  const [delimiter, text] = [getString(separator), getText(value)];
  if (!delimiter || !text || isUnknown(separator) || text.value === UNKNOWN) return undefined;
  const parts = text.value.split(delimiter, MAX_ITEM_COUNT);
  countEvaluation(scope, parts.length);
  let start = 0;
  return createList(
    parts.map(({ length }) => {
      const part = sliceText(text, start, start + length);
      start += length + delimiter.length;
      return createString(part);
    }),
  );
};

const formatString: HclFunction = ([format, ...values]) => {
  const text = getText(format);
  if (!text || /%[^sv]/.test(text.value)) return undefined;
  const literals = [...text.value.matchAll(/(?<=^|%[sv])[^%]*/g)];
  return createString(
    joinTexts(
      ...literals.flatMap(({ 0: literal, index }, position) => [
        ...(position > 0 ? [getText(values[position - 1]) ?? UNKNOWN] : []),
        sliceText(text, index, index + literal.length),
      ]),
    ),
  );
};

const PURE_FUNCTIONS: Record<string, HclFunction> = {
  ...Object.fromEntries(
    ['yamlencode', 'jsonencode', 'tostring', 'sensitive', 'nonsensitive', 'abspath'].map((name) => [
      name,
      returnArgument,
    ]),
  ),
  ...Object.fromEntries(['tomap', 'tolist', 'toset'].map((name) => [name, convertCollection])),
  chomp: ([value]) => trimString(value, /^/, /(?<![\r\n])[\r\n]*$/),
  trimspace: ([value]) => trimString(value, /^\s*/, /(?<!\s)\s*$/),
  trimprefix: ([value, prefix]) =>
    isUnknown(prefix) ? undefined : trimString(value, new RegExp(`^${RegExp.escape(getString(prefix) ?? '')}`), /$/),
  split: splitString,
  slice: ([list, start, end]) =>
    [start, end, ...getItems(list)].some(isUnknown)
      ? undefined
      : createList(getItems(list).slice(Number(getString(start)), Number(getString(end)))),
  yamldecode: ([value]) => value && decodeYaml(value),
  jsondecode: ([value]) => value && decodeYaml(value),
  try: (values) => values.find((value) => !isMissing(value)) ?? values.at(-1),
  can: ([value]) => (value && (isMissing(value) || !isUnknown(value)) ? createBoolean(!isMissing(value)) : undefined),
  coalesce: (values) => values.find((value) => !isEmpty(value)),
  lookup([map, key, defaultValue], { minor }) {
    const element = map && key && getElement(map, key, minor);
    return element && isMissing(element) ? defaultValue : element;
  },
  merge: mergeMaps,
  concat: concatenateLists,
  flatten: ([list], scope) => flattenList(list, scope),
  compact: ([list]) =>
    list?.kind === 'list' ? { ...list, listItems: () => list.listItems().filter((item) => !isEmpty(item)) } : undefined,
  length: ([value]) =>
    value && !isUnknown(value) && !getItems(value).some(isUnknown) && !(value.kind === 'map' && value.get(UNKNOWN))
      ? createNumber(getText(value)?.value.length ?? getItems(value).length + getEntries(value).length)
      : undefined,
  format: formatString,
  join: ([separator, list]) =>
    createString(
      joinTexts(
        ...getItems(list)
          .flatMap((item) => [getString(separator) ?? UNKNOWN, getText(item) ?? UNKNOWN])
          .slice(1),
      ),
    ),
};

/** A relative path in `file` and `templatefile` starts at `directory`. */
export function createFunctions(context: SourceContext, directory: string): Record<string, HclFunction> {
  function readReferencedFile(path?: Value): SourceText | undefined {
    return path && !isUnknown(path) ? context.readFile(resolvePath(directory, path)) : undefined;
  }
  return {
    ...PURE_FUNCTIONS,
    file([path]) {
      const text = readReferencedFile(path);
      return text && createString(text);
    },
    templatefile([path, variables], scope) {
      const text = readReferencedFile(path);
      return text && evaluateTemplateFile(text, variables, scope);
    },
  };
}

/** The grammar has no rule for a template file, so the file is parsed as the body of a heredoc. */
export function evaluateTemplateFile(template: SourceText, variables: Value | undefined, scope: Scope): Value {
  const source = heredocsByTemplate.getOrInsertComputed(template, () =>
    substituteText(template, [
      { start: 0, end: Number(template.value.startsWith('\uFEFF')), text: 'body = <<END_OF_TEMPLATE\n' },
      { start: template.value.length, end: template.value.length, text: '\nEND_OF_TEMPLATE\n' },
    ]),
  );
  return evaluateExpression(findChild(listMembers(parseHclFile(source), 'attribute')[0], 'expression'), {
    ...scope,
    source,
    resolveName: (name) => getPath(variables, name),
  });
}

const heredocsByTemplate = new WeakMap<SourceText, SourceText>();
