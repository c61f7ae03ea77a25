// HCL's quoted strings, heredocs and template files.
import { formatHclValue } from '../../../domain/autoscaler/fixes/syntax.ts';
import { formatExcerpt } from '../../../util/text.ts';
import {
  createComputedText,
  type Location,
  sliceText,
  type SourceText,
  substituteText,
  UNKNOWN,
} from '../../model/text.ts';
import { createString, createUnknown, getText, markUnknown, type Value } from '../../model/value.ts';
import { dedentText, findLineStart, startsLine } from '../lines.ts';
import { renderTemplate, type TemplateAction } from '../template/template.ts';
import { createHclError, findChild, MAX_DEPTH, type Node } from './parser.ts';
import { addTraits, combineMinorUses } from './traits.ts';

type Evaluate = (expression: Node) => Value;

const DIRECTIVE_KINDS = new Map<string, 'open' | 'else' | 'close'>([
  ['template_if_intro', 'open'],
  ['template_for_start', 'open'],
  ['template_else_intro', 'else'],
  ['template_if_end', 'close'],
  ['template_for_end', 'close'],
]);
const ESCAPES: Record<string, string> = { '\\n': '\n', '\\r': '\r', '\\t': '\t' };

const escapeTemplate = (content: string): string => content.replace(/([$%])\{/g, '$1$1{');
const escapeQuoted = (content: string): string => formatHclValue(content).slice(1, -1);

/** `node` is a `string_lit`, a `quoted_template` or a `heredoc_template`. */
export function evaluateString(source: SourceText, node: Node, evaluate: Evaluate): Value {
  const isQuoted = node.type !== 'heredoc_template';
  const start = isQuoted ? node.startIndex + 1 : source.value.indexOf('\n', node.startIndex) + 1;
  const end = isQuoted ? node.endIndex - 1 : findLineStart(source.value, node.endIndex);
  const body = sliceText(source, start, end);

  const parts = listParts(source, node);
  const [onlyExpression] =
    parts.length === 1 && isQuoted && parts[0]?.text === body.value ? [findChild(parts[0], 'expression')] : [];
  if (onlyExpression) return evaluate(onlyExpression);

  const isIndented = !isQuoted && node.text.startsWith('<<-');
  const ranges = parts.map((part) => ({ part, start: part.startIndex - start, end: part.endIndex - start }));
  const isLiteral = (offset: number): boolean => !ranges.some((range) => range.start < offset && offset < range.end);
  const width = body.value
    .matchAll(/^[ \t]*(?=[^\s%])/gm)
    .filter(({ index }) => isIndented && isLiteral(index))
    .reduce((min, [indent]) => Math.min(min, indent.length), isIndented ? body.value.length : 0);

  const causes = new Map<number, Value>();
  const values: Value[] = [];
  const actions = ranges.map(({ part, ...range }): TemplateAction => {
    const [kind, expression] = [DIRECTIVE_KINDS.get(part.type), findChild(part, 'expression')];
    const value = !kind && expression && !stripsWhitespace(body.value, range) ? evaluate(expression) : undefined;
    if (value) values.push(value);
    const cause = createUnknown(
      kind ? 'a template directive' : `the interpolation ${formatExcerpt(part.text, 80)}`,
      () => body.locate(range.start),
    );
    const text = getText(value);
    // An action that is alone on its line is replaced together with its indentation.
    const offsets = [
      range.start,
      ...(startsLine(body.value, range.start) ? [findLineStart(body.value, range.start)] : []),
    ];
    if (!text) for (const offset of offsets) causes.set(offset, value?.kind === 'unknown' ? value : cause);
    // A comment can only mark a branch that has lines of its own.
    return kind && !isQuoted ? { ...range, kind } : { ...range, kind: 'value', text: text && indentText(text, width) };
  });
  const escapes = [...body.value.matchAll(isQuoted ? /\\(?:u\w{4}|U\w{8}|.)|([$%])\1\{/g : /([$%])\1\{/g)]
    .filter(({ index }) => isLiteral(index))
    .map(({ 0: escape, index }): TemplateAction => ({
      kind: 'escape',
      start: index,
      end: index + escape.length,
      text: decodeEscape(escape),
    }));
  const text = renderTemplate(
    { ...body, locate: (offset) => locateCause(causes.get(offset)) ?? body.locate(offset) },
    [...actions, ...escapes].toSorted((a, b) => a.start - b.start),
    isQuoted ? escapeQuoted : escapeTemplate,
  );
  return addTraits(createString(isIndented ? dedentText(text, width) : text), { minorUse: combineMinorUses(values) });
}

function decodeEscape(escape: string): string {
  if (!/^\\u/i.test(escape)) return ESCAPES[escape] ?? escape.slice(1);
  const codePoint = Number(`0x${escape.slice(2)}`);
  return codePoint <= 0x10ffff ? String.fromCodePoint(codePoint) : UNKNOWN;
}

/** True if a `~` of the interpolation in `range` is next to whitespace, or to an escape sequence that may be whitespace. */
const stripsWhitespace = (body: string, { start, end }: { start: number; end: number }): boolean =>
  (body[start + 2] === '~' && /(?:\s|\\.)$/.test(body.slice(Math.max(0, start - 2), start))) ||
  (body[end - 2] === '~' && /[\s\\]/.test(body.charAt(end)));

/** A heredoc's indentation is removed only from its own lines, so an interpolated value gets as much beforehand. */
function indentText(text: SourceText, width: number): SourceText {
  if (width === 0 || !text.value.includes('\n')) return text;
  const lineBreak = `\n${' '.repeat(width)}`;
  const substitutions = text.value
    .matchAll(/\n/g)
    .map(({ index }) => ({ start: index, end: index + 1, text: lineBreak }));
  return substituteText(text, [...substitutions], (replacement) => replacement.replaceAll(lineBreak, '\n'));
}

function locateCause(cause: Value | undefined): Location | undefined {
  const location = cause?.locate();
  if (!cause || !location) return undefined;
  const { description, advice } = markUnknown(cause);
  return { ...location, cause: { description, advice } };
}

/** The text of `value` inside another string. */
export const getInterpolatedText = (value: Value): SourceText =>
  getText(value) ?? { ...createComputedText(UNKNOWN), locate: () => locateCause(value) };

/** The interpolations and the directives of a template, in order. */
function listParts(source: SourceText, node: Node, depth = 0): Node[] {
  if (depth > MAX_DEPTH) throw createHclError(source, node, `a template is nested more than ${MAX_DEPTH} levels deep`);
  return node.children.flatMap((child) => {
    if (child.type === 'template_interpolation' || DIRECTIVE_KINDS.has(child.type)) return child;
    return /^template_(?:directive|if|for)$/.test(child.type)
      ? listParts(source, child, depth + Number(child.type === 'template_directive'))
      : [];
  });
}
