// Splices YAML. Each function returns edits of the text around one node, and never prints existing content again.
import { dump, EVENT_ID } from 'js-yaml';
import { combineOptions, type EditOptions, type SourceText } from '../../model/text.ts';
import { ENCODED_YAML, type Literal } from '../../model/value.ts';
import {
  findLineEnd,
  findLineStart,
  getIndentation,
  indentLines,
  insertText,
  matchAt,
  removeLines,
  startsLine,
} from '../lines.ts';
import { isFlowCollection, type YamlNode } from './syntax.ts';

/** A node with the collection that holds it and, in a mapping, its key. */
export interface YamlSlot {
  node: YamlNode;
  key?: YamlNode;
  parent?: YamlSlot;
}

function encodeStrings(literal: Literal): unknown {
  if (Array.isArray(literal)) return literal.map(encodeStrings);
  if (literal === null || typeof literal !== 'object') return literal;
  if (ENCODED_YAML in literal) return `${formatYamlLiteral(literal[ENCODED_YAML])}\n`;
  return Object.fromEntries(Object.entries(literal).map(([key, value]) => [key, encodeStrings(value)]));
}

export const formatYamlLiteral = (literal: Literal, flowLevel = -1): string =>
  dump(encodeStrings(literal), { lineWidth: -1, flowLevel }).trimEnd();

/** JSON is valid in every flow collection, including a `.json` file. */
const formatFlow = (literal: Literal): string =>
  JSON.stringify(encodeStrings(literal), undefined, 1).replace(/,\n */g, ', ').replace(/\n */g, '');

const getColumn = (content: string, offset: number): number =>
  content.slice(findLineStart(content, offset), offset).replace('\uFEFF', '').length;

const findColonEnd = (content: string, key: YamlNode): number => key.end + matchAt(content, key.end, /\s*:/y).length;

export function replaceYamlNode(text: SourceText, { node, key, parent }: YamlSlot, literal: Literal): EditOptions {
  const { value: content } = text;
  if (!parent || isFlowCollection(parent.node) || !key)
    return text.splice(node.start, node.end, `${node.start === node.end ? ' ' : ''}${formatFlow(literal)}`);

  // The entry is formatted with a placeholder key, whose length is then cut off.
  const [firstLine = '', ...lines] = formatYamlLiteral({ k: literal }).slice('k:'.length).split('\n');
  const indentation = ' '.repeat(getColumn(content, key.start));
  const valueOptions = text.splice(findColonEnd(content, key), node.end, firstLine);
  if (lines.length === 0) return valueOptions;
  // A comment stays on the key's line.
  const block = lines.map((line) => `\n${indentation}${line}`).join('');
  return combineOptions(insertText(text, findLineEnd(content, node.end), block), valueOptions);
}

/** Adds the entries or the items of `literal` to the collection in `slot`, after its child `previous`. */
export function extendCollection(
  text: SourceText,
  slot: YamlSlot,
  literal: Literal,
  previous: YamlNode | undefined,
): EditOptions {
  const { value: content } = text;
  const { node } = slot;
  if (node.children.length === 0) return replaceYamlNode(text, slot, literal);
  if (!previous) return [];

  if (isFlowCollection(node)) {
    const { start } = node.children.at(node.event.type === EVENT_ID.MAPPING ? -2 : -1) ?? previous;
    const separator = startsLine(content, start) ? `\n${getIndentation(content, start)}` : ' ';
    return insertText(text, previous.end, `,${separator}${formatFlow(literal).slice(1, -1)}`);
  }
  const indentation = ' '.repeat(
    getColumn(content, node.event.type === EVENT_ID.MAPPING ? (node.children[0]?.start ?? 0) : node.start),
  );
  const lineEnd = findLineEnd(content, previous.end);
  // Comments that are indented further belong to `previous`.
  const comments = matchAt(content, lineEnd, new RegExp(String.raw`(?:\r?\n${indentation} +#(?!⟨).*)*`, 'y'));
  // A new rule has its lists in brackets if the rule before it does.
  const flowLevel = Array.isArray(literal) && content.slice(previous.start, previous.end).includes('verbs: [') ? 2 : -1;
  return insertText(
    text,
    lineEnd + comments.length,
    indentLines(`\n${formatYamlLiteral(literal, flowLevel)}`, indentation),
  );
}

export function removeYamlNode(text: SourceText, { node, key, parent }: YamlSlot): EditOptions {
  const { value: content } = text;
  if (!parent) return [];
  const { children } = parent.node;
  const first = key ?? node;
  if (isFlowCollection(parent.node)) {
    const separator = matchAt(content, node.end, /\s*,[ \t]*/y);
    const isAloneOnLine =
      startsLine(content, first.start) &&
      /^(?:#|$)/.test(content.slice(node.end + separator.length, findLineEnd(content, node.end)));
    if (separator && isAloneOnLine) return removeLines(text, first.start, node.end);
    if (separator) return text.splice(first.start, node.end + separator.length, '');
    return text.splice(children[children.indexOf(first) - 1]?.end ?? first.start, node.end, '');
  }

  const start = key ? key.start : content.lastIndexOf('-', node.start - 1);
  if (!startsLine(content, start)) return [];
  const options = removeLines(text, start, node.end);
  // An empty key would be null, which makes Helm delete the chart's defaults.
  const isLastChild = children.length === (key ? 2 : 1);
  return isLastChild && parent.key
    ? combineOptions(options, insertText(text, findColonEnd(content, parent.key), key ? ' {}' : ' []'))
    : options;
}
