// Splices HCL. `align.ts` then restores the columns that `tofu fmt` expects.
import { formatHclValue } from '../../../domain/autoscaler/fixes/syntax.ts';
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
import { formatYamlLiteral } from '../yaml/edit.ts';
import { listLabels, listMembers, type Node } from './parser.ts';

export interface HclFile {
  source: SourceText;
  /** False in a variable's default and in a tfvars file. */
  allowsFunctions: boolean;
}

const formatKey = (key: string): string => (/^[a-z_][\w-]*$/i.test(key) ? key : formatHclValue(key));

const formatMultiline = (open: string, lines: string[], close: string): string =>
  `${indentLines([open, ...lines].join('\n'), '  ')}\n${close}`;

export const formatAttribute = (file: HclFile, key: string, literal: Literal): string =>
  `${formatKey(key)} = ${formatLiteral(file, literal)}`;

const formatAttributes = (file: HclFile, literal: Literal): string[] =>
  Object.entries(literal ?? {}).map(([key, value]: [string, Literal]) => formatAttribute(file, key, value));

export function formatLiteral(file: HclFile, literal: Literal): string {
  if (literal === null || typeof literal !== 'object')
    return typeof literal === 'string' ? formatHclValue(literal) : String(literal);
  if (Array.isArray(literal)) return `[${literal.map((item) => formatLiteral(file, item)).join(', ')}]`;
  if (!(ENCODED_YAML in literal)) return formatMultiline('{', formatAttributes(file, literal), '}');
  const data = literal[ENCODED_YAML];
  return file.allowsFunctions
    ? `yamlencode(${formatLiteral(file, data)})`
    : formatHclValue(`${formatYamlLiteral(data)}\n`);
}

export const replaceHclNode = (file: HclFile, node: Node, literal: Literal): EditOptions =>
  file.source.splice(
    node.startIndex,
    node.endIndex,
    indentLines(formatLiteral(file, literal), getIndentation(file.source.value, node.startIndex)),
  );

/** Inserts `content` on new lines after `sibling`, with its indentation. */
function insertAfter({ source }: HclFile, sibling: Node, content: string): EditOptions {
  const indentation = getIndentation(source.value, sibling.startIndex);
  return insertText(source, findLineEnd(source.value, sibling.endIndex), indentLines(`\n${content}`, indentation));
}

/** Adds `content` to the object or tuple `collection`, which holds `elements`. */
export function appendElement(file: HclFile, collection: Node, elements: Node[], content: string): EditOptions {
  const { source } = file;
  const isObject = collection.type === 'object';
  const last = elements.at(-1);
  const indentation = getIndentation(source.value, (last ?? collection).startIndex);
  if (!last) {
    const isMultiline = collection.text.includes('\n');
    if (isMultiline)
      return insertText(
        source,
        findLineEnd(source.value, collection.startIndex),
        indentLines(`\n${content}`, `${indentation}  `),
      );
    return source.splice(
      collection.startIndex,
      collection.endIndex,
      indentLines(isObject ? formatMultiline('{', [content], '}') : `[${content}]`, indentation),
    );
  }

  const comma = matchAt(source.value, last.endIndex, /[ \t]*,/y);
  const isOnOwnLines =
    startsLine(source.value, last.startIndex) && findLineEnd(source.value, last.endIndex) < collection.endIndex;
  if (isOnOwnLines && (comma || isObject)) return insertAfter(file, last, `${content}${comma && ','}`);
  // Nothing may follow a heredoc's delimiter on its line.
  if (last.descendantsOfType('heredoc_template').some(({ endIndex }) => endIndex === last.endIndex)) return [];
  if (isOnOwnLines) return combineOptions(insertAfter(file, last, content), insertText(source, last.endIndex, ','));
  return insertText(
    source,
    last.endIndex,
    `, ${content.replace(/(?<![{[(])\n *(?![ }])/g, ', ').replace(/\n */g, ' ')}`,
  );
}

/** Adds an attribute to `container`, a file or a block, after its last attribute. */
export function appendAttribute(file: HclFile, container: Node, key: string, literal: Literal): EditOptions {
  const { source } = file;
  const content = formatAttribute(file, key, literal);
  const last = listMembers(container, 'attribute').findLast((attribute) => listLabels(attribute)[0] !== 'depends_on');
  if (!last) return container.type === 'block' ? [] : insertText(source, 0, `${content}\n`);
  return startsLine(source.value, last.startIndex)
    ? insertAfter(file, last, content.includes('\n') ? `\n${content}` : content)
    : [];
}

/** Adds a block of the same type after `sibling`, with the same spacing as before it. */
export function appendBlock(file: HclFile, sibling: Node, literal: Literal): EditOptions {
  const block = formatMultiline(`${listLabels(sibling)[0]} {`, formatAttributes(file, literal), '}');
  return insertAfter(
    file,
    sibling,
    findBlankLineBefore(file.source.value, sibling) === undefined ? block : `\n${block}`,
  );
}

function findBlankLineBefore(content: string, node: Node): number | undefined {
  const lineStart = findLineStart(content, node.startIndex);
  const previousStart = findLineStart(content, Math.max(0, lineStart - 1));
  return content.slice(previousStart, lineStart).trim() === '' ? previousStart : undefined;
}

/** Removes a block, an attribute or a collection's element, with its comma. */
export function removeHclNode({ source }: HclFile, node: Node): EditOptions {
  const { value: content } = source;
  const comma = matchAt(content, node.endIndex, /[ \t]*,[ \t]*/y);
  const rest = content.slice(node.endIndex + comma.length, findLineEnd(content, node.endIndex));
  if (startsLine(content, node.startIndex) && /^\s*(?:#|\/\/|$)/.test(rest))
    return removeLines(
      source,
      (node.type === 'block' ? findBlankLineBefore(content, node) : undefined) ?? node.startIndex,
      node.endIndex,
    );
  if (comma) return source.splice(node.startIndex, node.endIndex + comma.length, '');
  const previous = node.previousSibling;
  const isOnlyElement = previous?.type !== ',';
  return source.splice(
    isOnlyElement ? (previous?.endIndex ?? node.startIndex) : previous.startIndex,
    isOnlyElement ? (node.nextSibling?.startIndex ?? node.endIndex) : node.endIndex,
    '',
  );
}
