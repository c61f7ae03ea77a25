// Reads YAML as editable values. As in kubectl and Helm, the last of two equal keys overrides the first.
import { EVENT_ID, getScalarValue, SCALAR_STYLE, type ScalarEvent } from 'js-yaml';
import { InputError } from '../../../util/errors.ts';
import { createComputedText, sliceText, type SourceText, UNKNOWN } from '../../model/text.ts';
import {
  createAbsentMap,
  createLazyMap,
  createMap,
  type MapValue,
  createUnknown,
  ENCODED_YAML,
  getEntries,
  getItems,
  getText,
  nestLiteral,
  type Value,
} from '../../model/value.ts';
import { dedentText, insertText } from '../lines.ts';
import { findConditionalBlock, isTemplated } from '../template/template.ts';
import { extendCollection, formatYamlLiteral, removeYamlNode, replaceYamlNode, type YamlSlot } from './edit.ts';
import { parseYamlTree, type YamlNode } from './syntax.ts';

const PLAIN_KINDS = [
  ['null', /^(?:|~|null|Null|NULL)$/],
  // Helm and kubectl read YAML 1.1.
  ['boolean', /^(?:true|false|yes|no|on|off)$/i],
  ['number', /^[-+]?\d+(?:\.\d+)?$/],
] as const;

/** Splits `text` at its `---` lines, so that a document can be skipped, or be invalid, on its own. */
export function splitDocuments(text: SourceText): SourceText[] {
  const starts = [0, ...text.value.matchAll(/(?<=\n)---(?!\S)/g).map(({ index }) => index)];
  return starts.map((start, index) => sliceText(text, start, starts[index + 1]));
}

/** Throws an `InputError` if `source` is invalid, unless the approximate rendering of a template may be the cause. */
export function parseYamlValues(source: SourceText): Value[] {
  try {
    const { text, roots } = parseYamlTree(source);
    return roots.map((node) => buildValue(text, { node }, true));
  } catch (error) {
    if (!(error instanceof InputError) || !isTemplated(source.value)) throw error;
    return [createUnknown('a template', () => source.locate(0))];
  }
}

/** The first document of `text` that has content, or else a map that is written at the end of `text`. */
export function parseYamlValue(text: SourceText): Value {
  const { value: content } = text;
  const contentEnd = content.trimEnd().length;
  return (
    parseYamlValues(text).find(({ kind }) => kind !== 'null') ??
    createAbsentMap(
      (literal) =>
        insertText(
          text,
          contentEnd,
          contentEnd > 0 ? `\n${formatYamlLiteral(literal)}` : `${formatYamlLiteral(literal)}${content ? '' : '\n'}`,
        ),
      () => text.locate(0),
    )
  );
}

/** Parses `value` if it is a string. Data that an expression would encode is returned as it is. */
export function decodeYaml(value: Value): Value {
  if (value.kind !== 'null' && value.kind !== 'string') return value;
  if (value.kind === 'string' && value.text.value.trim() !== '') return parseYamlValue(value.text);
  return createAbsentMap((literal) => value.replace?.({ [ENCODED_YAML]: literal }) ?? [], value.locate);
}

/** A collection that an alias shares is not extensible, because its other users must not gain keys. */
function buildValue(text: SourceText, slot: YamlSlot, isParentExtensible: boolean): Value {
  const { node, key } = slot;
  const isExtensible = isParentExtensible && !node.isAliased;
  const { event } = node;
  const sourceFields = {
    locate: () => text.locate((key ?? node).start),
    key: key?.event.type === EVENT_ID.SCALAR ? buildScalarText(text, key.event) : undefined,
    remove: () => removeYamlNode(text, slot),
  };
  if (node.target) return { ...buildValue(text, { node: node.target }, false), replace: undefined, ...sourceFields };
  const tag = 'tagStart' in event && event.tagStart >= 0 ? text.value.slice(event.tagStart, event.tagEnd) : '';
  if (/^![^!]/.test(tag) || (event.type === EVENT_ID.MAPPING && text.value.startsWith('{{', node.start)))
    return createUnknown(tag ? 'a YAML tag' : 'a template', sourceFields.locate);

  if (event.type === EVENT_ID.MAPPING)
    return { ...createLazyMap(() => buildMap(text, slot, isExtensible)), ...sourceFields };
  if (event.type !== EVENT_ID.SCALAR) {
    return {
      ...sourceFields,
      kind: 'list',
      listItems: () => node.children.map((child) => buildValue(text, { node: child, parent: slot }, isExtensible)),
      append: (literal) =>
        isExtensible
          ? extendCollection(
              text,
              slot,
              [literal],
              node.children.findLast((child) => isInSameBlock(text, node.start, child.end)),
            )
          : [],
    };
  }
  const scalarText = buildScalarText(text, event);
  const [kind = 'string'] =
    (event.style === SCALAR_STYLE.PLAIN &&
      tag !== '!!str' &&
      PLAIN_KINDS.find(([, pattern]) => pattern.test(scalarText.value))) ||
    [];
  return {
    ...sourceFields,
    kind,
    text:
      kind === 'boolean' ? { ...scalarText, value: String(/^(?:true|yes|on)$/i.test(scalarText.value)) } : scalarText,
    replace: (literal) => (isExtensible ? replaceYamlNode(text, slot, literal) : []),
  };
}

function buildScalarText(text: SourceText, event: ScalarEvent): SourceText {
  if (event.valueStart < 0) return createComputedText('');
  const raw = sliceText(text, event.valueStart, event.valueEnd);
  const value = getScalarValue(text.value, event);
  if (raw.value === value) return raw;
  if (event.style === SCALAR_STYLE.LITERAL_BLOCK) {
    const block = dedentText(raw, event.indent);
    return value.endsWith('\n') ? block : sliceText(block, 0, block.value.trimEnd().length);
  }

  // Folding and escapes shift the offsets, so a range is editable only if its content is written exactly once.
  return {
    value,
    locate: () => raw.locate(0),
    splice(start, end, replacement) {
      const content = value.slice(start, end);
      const offset = raw.value.indexOf(content);
      const isUnique = offset >= 0 && offset === raw.value.lastIndexOf(content);
      return isUnique && !/["'\n]/.test(replacement) ? raw.splice(offset, offset + content.length, replacement) : [];
    },
  };
}

const isInSameBlock = ({ value }: SourceText, ...offsets: [number, number]): boolean =>
  findConditionalBlock(value, offsets[0])?.start === findConditionalBlock(value, offsets[1])?.start;

function buildMap(text: SourceText, slot: YamlSlot, isExtensible: boolean): MapValue {
  const { children } = slot.node;
  const pairs = children.flatMap((node, index) => (index % 2 === 1 ? { key: children[index - 1] ?? node, node } : []));

  /** A template's block that holds the whole map, with its key, does not make one entry differ from another. */
  function isConditional(key: YamlNode): boolean {
    const block = findConditionalBlock(text.value, key.start);
    return (
      block !== undefined && ((slot.key ?? slot.node).start < block.start || block.end < (pairs.at(-1)?.key.start ?? 0))
    );
  }

  const entries = pairs.map(({ key, node }): [string, Value] => {
    const value = buildValue(text, { node, key, parent: slot }, isExtensible);
    const name = getText(buildValue(text, { node: key.target ?? key }, false))?.value ?? UNKNOWN;
    return [name, isConditional(key) ? createUnknown("a template's conditional block", value.locate) : value];
  });
  const mergedMaps = entries
    .filter(([name]) => name === '<<')
    .flatMap(([, value]) => (value.kind === 'list' ? getItems(value).toReversed() : value));
  const previous = pairs.findLast(({ key, node }) => !isConditional(key) && isInSameBlock(text, key.start, node.end));
  return {
    ...createMap([...mergedMaps.flatMap(getEntries), ...entries.filter(([name]) => name !== '<<')]),
    insert: (path, literal) =>
      isExtensible ? extendCollection(text, slot, nestLiteral(path, literal), previous?.node) : [],
  };
}
