// The Go templates of Helm, helmfile and ApplicationSet. Only references to values are evaluated. Jinja's blocks are
// recognized too, so that a Jinja template can be parsed.
import { joinTexts, sliceText, type SourceText } from '../../model/text.ts';
import { createString, getText, type Value } from '../../model/value.ts';
import { renderTemplate, type TemplateAction } from './template.ts';

/** Looks up a reference such as `.Values.image.tag`, given without its dots. Undefined is unknown, and null is unset. */
export type ResolveReference = (path: string[]) => Value | undefined;

const ACTION = /\{[{%]-?\s*(\/\*[^]{0,5000}?\*\/|(?:"[^"\n]*"|`[^`]*`|[^"`]){0,2000}?)\s*-?[}%]\}/dg;
const DIRECTIVES = [
  ['open', /^(?:if|range|with|define|block|for)\b/],
  ['else', /^(?:else|elif)\b/],
  ['close', /^end(?:if|for|block)?\b/],
  ['comment', /^(?:\/\*|\$\w+\s*:?=|set\s)/],
] as const;

/** For a file outside any chart. One that has a directive on a line of its own is a template, whose values are unknown. */
export const renderIfTemplate = (text: SourceText): SourceText =>
  /^[ \t]*\{[{%]-?\s*(?:if|range|for|with)\b/m.test(text.value) ? renderGoTemplate(text, () => undefined) : text;

export function renderGoTemplate(source: SourceText, resolveReference: ResolveReference): SourceText {
  const actions = [...source.value.matchAll(ACTION)].map(
    ({ 0: action, 1: body = '', index: start, indices }): TemplateAction => {
      const range = { start, end: start + action.length };
      const [kind] = DIRECTIVES.find(([, pattern]) => pattern.test(body)) ?? [];
      return kind
        ? { ...range, kind }
        : {
            ...range,
            kind: 'value',
            text: evaluatePipeline(sliceText(source, ...(indices?.[1] ?? [0, 0])), resolveReference),
          };
    },
  );
  return actions.length > 0 ? renderTemplate(source, actions) : source;
}

const OPERAND = /"[^"\\]*"|`[^`]*`|\$?\.?[\w-]+(?:\.[\w-]+)*/.source;
const PIPELINE = new RegExp(String.raw`^(${OPERAND})(?:\s*\|\s*default\s+(${OPERAND}))?(\s*\|\s*s?quote)?$`, 'd');

function evaluatePipeline(pipeline: SourceText, resolveReference: ResolveReference): SourceText | undefined {
  const [operandRange, defaultRange, quoteRange] = PIPELINE.exec(pipeline.value)?.indices?.slice(1) ?? [];
  function evaluateOperand([start, end]: [number, number]): Value | undefined {
    const operand = pipeline.value.slice(start, end);
    return /^["`]/.test(operand)
      ? createString(sliceText(pipeline, start + 1, end - 1))
      : resolveReference(operand.replace(/^\$?\.?/, '').split('.'));
  }

  const value = operandRange && evaluateOperand(operandRange);
  const isEmpty = value?.kind === 'null' || getText(value)?.value === '';
  const text = getText(defaultRange && isEmpty ? evaluateOperand(defaultRange) : value);
  return text && quoteRange ? joinTexts('"', text, '"') : text;
}
