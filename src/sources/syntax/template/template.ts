// Renders a template far enough to parse it as YAML. Values are substituted, and control flow is not run: every branch
// is kept, between comments that mark it as conditional.
import { LRUCache } from 'lru-cache';
import { createComputedText, type SourceText, type Substitution, substituteText, UNKNOWN } from '../../model/text.ts';
import { findLineEnd, findLineStart, getIndentation } from '../lines.ts';

export type TemplateAction = { start: number; end: number } & (
  | { kind: 'open' | 'else' | 'close' | 'comment' }
  /** `text` is undefined if the value is unknown. */
  | { kind: 'value'; text?: SourceText }
  | { kind: 'escape'; text: string }
);

const MARKERS = { open: '#⟨if⟩', else: '#⟨end⟩⟨if⟩', close: '#⟨end⟩', comment: '#' };

export const isTemplated = (content: string): boolean => content.includes('⟨');

/** `actions` are ordered and disjoint. `encode` escapes text that is inserted into the template. */
export function renderTemplate(
  source: SourceText,
  actions: TemplateAction[],
  encode?: (replacement: string) => string,
): SourceText {
  // With the directives and the unknown values blanked, a line is blank if it held nothing else.
  const blanks = actions.map((action) => ({
    ...action,
    text: ('text' in action && action.text ? 'x' : ' ').repeat(action.end - action.start),
  }));
  const blanked = substituteText(source, blanks).value;
  let previousEnd = 0;

  const substitutions = actions.map((action): Substitution => {
    const { start, end } = action;
    const [lineStart, lineEnd] = [findLineStart(blanked, start), findLineEnd(blanked, end)];
    const isFirstOnLine = previousEnd <= lineStart;
    previousEnd = end;
    // An empty value after a key is supplied from elsewhere, and would read as a null that can be overwritten.
    const isPlaceholder =
      action.kind === 'value' && action.text?.value === '' && blanked.slice(lineStart, start).trimEnd().endsWith(':');
    if ('text' in action && action.text !== undefined && !isPlaceholder) return { start, end, text: action.text };
    if (blanked.slice(lineStart, lineEnd).trim() !== '')
      return { start, end, text: action.kind === 'comment' ? '' : createComputedText(UNKNOWN) };

    const [previousLine, nextLine] = findAdjacentLines(blanked, lineStart, lineEnd);
    const content = action.kind === 'value' || action.kind === 'escape' ? undefined : MARKERS[action.kind];
    if (!isFirstOnLine) return { start, end, text: ` ${content ?? ''}` };
    // A comment that is indented like the lines that it marks stays inside their block scalar.
    if (content)
      return {
        start: lineStart,
        end,
        text: getIndentation(action.kind === 'open' ? nextLine : previousLine, 0) + content,
      };

    const width = /\bn?indent +(\d{1,3})/.exec(source.value.slice(start, end))?.[1];
    const indentation = width === undefined ? getIndentation(source.value, start) : ' '.repeat(Number(width));
    const isListItem = [previousLine, nextLine].some((line) => line.startsWith(`${indentation}- `));
    return {
      start: lineStart,
      end,
      text: isListItem ? `${indentation}- ${UNKNOWN}` : `${indentation}${UNKNOWN}: ${UNKNOWN}`,
    };
  });
  return substituteText(source, substitutions, encode);
}

/** The nearest lines with content before `start` and after `end`. */
function findAdjacentLines(content: string, start: number, end: number): [string, string] {
  const getLine = (offset: number): string =>
    content.slice(findLineStart(content, offset), findLineEnd(content, offset));
  let [before, after] = [start, end];
  while (before > 0 && /\s/.test(content[before] ?? ' ')) before--;
  while (/\s/.test(content[after] ?? '')) after++;
  return [getLine(before), getLine(after)];
}

interface Block {
  start: number;
  end: number;
}

const blocksByContent = new LRUCache<string, Block[]>({
  max: 8,
  memoMethod(content) {
    const blocks: Block[] = [];
    const openBlocks: Block[] = [];
    for (const { 0: marker, index } of content.matchAll(/⟨(?:if|end)⟩/g)) {
      const block = marker === '⟨if⟩' ? { start: index, end: content.length } : openBlocks.pop();
      if (block && marker === '⟨end⟩') block.end = index;
      else if (block) for (const list of [blocks, openBlocks]) list.push(block);
    }
    return blocks;
  },
});

/** The innermost conditional block of a rendered template that contains `offset`. */
export const findConditionalBlock = (content: string, offset: number): Block | undefined =>
  blocksByContent.memo(content).findLast(({ start, end }) => start < offset && offset <= end);
