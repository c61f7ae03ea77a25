// HCL's quoted strings, heredocs and template files.
import { formatHclValue } from '../../../domain/autoscaler/fixes/syntax.ts';
import { sliceText, type SourceText } from '../../../domain/sources/text.ts';
import { createString, getText, type Value } from '../../../domain/sources/value.ts';
import { dedentText, findLineStart } from '../lines.ts';
import { renderTemplate, type TemplateAction } from '../template.ts';
import { createHclError, findChild, MAX_DEPTH, type Node } from './parser.ts';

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

  const actions = parts.map((part): TemplateAction => {
    const range = { start: part.startIndex - start, end: part.endIndex - start };
    const [kind, expression] = [DIRECTIVE_KINDS.get(part.type), findChild(part, 'expression')];
    return kind ? { ...range, kind } : { ...range, kind: 'value', text: expression && getText(evaluate(expression)) };
  });
  const escapes = [...body.value.matchAll(isQuoted ? /\\.|([$%])\1\{/g : /([$%])\1\{/g)]
    .filter(({ index }) => !actions.some((action) => action.start <= index && index < action.end))
    .map(({ 0: escape, index }): TemplateAction => ({
      kind: 'escape',
      start: index,
      end: index + escape.length,
      text: ESCAPES[escape] ?? escape.slice(1),
    }));
  const text = renderTemplate(
    body,
    [...actions, ...escapes].toSorted((a, b) => a.start - b.start),
    isQuoted ? escapeQuoted : escapeTemplate,
  );
  if (isQuoted || !node.text.startsWith('<<-')) return createString(text);
  const width = body.value
    .matchAll(/^[ \t]*(?=[^\s%])/gm)
    .reduce((min, [indent]) => Math.min(min, indent.length), body.value.length);
  return createString(dedentText(text, width));
}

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
