// `tofu fmt` aligns the `=` signs of consecutive lines, and their trailing comments. An edit can change either column.
import { applyEdits } from '../../model/text.ts';
import { findLineStart } from '../lines.ts';
import { inspectHcl, type Node } from './parser.ts';

/** A line as the formatter sees it: a heredoc and its body are one. */
type Line = Node[];

const ATOMS = new Set(['heredoc_template', 'string_lit', 'quoted_template', 'comment', 'numeric_lit']);

/** Aligns `edited` if `original` was aligned. In a file that was not, the other lines are left as they are. */
export const restoreAlignment = (original: string, edited: string): string =>
  alignHcl(original) === original ? alignHcl(edited) : edited;

export const alignHcl = (content: string): string =>
  [findEqualsIndex, findCommentIndex].reduce(
    (text, findTokenIndex) => inspectHcl(text, (root) => alignColumn(text, root, findTokenIndex)),
    content,
  );

/** Only an assignment that ends on its line is aligned. */
function findEqualsIndex(line: Line): number {
  const index = line.findIndex(({ type }) => type === '=');
  const depth = line
    .slice(index)
    .reduce((sum, { text }) => sum + Number(/^[[({]$/.test(text)) - Number(/^[\])}]$/.test(text)), 0);
  const hasMultilineString = line.some(({ type, text }) => type === 'quoted_template' && text.includes('\n'));
  return depth === 0 && !hasMultilineString ? index : -1;
}

const findCommentIndex = (line: Line): number => (line.at(-1)?.type === 'comment' ? line.length - 1 : -1);

function alignColumn(content: string, root: Node, findTokenIndex: (line: Line) => number): string {
  const groups: { start: number; end: number; width: number }[][] = [[]];
  for (const line of splitLines(content, root)) {
    const index = findTokenIndex(line);
    const [previous, token] = [line[index - 1], line[index]];
    if (previous && token) {
      const width = content.slice(findLineStart(content, previous.endIndex), previous.endIndex).length;
      groups.at(-1)?.push({ start: previous.endIndex, end: token.startIndex, width });
    } else groups.push([]);
  }
  const edits = groups.flatMap((gaps) => {
    const maxWidth = gaps.reduce((max, { width }) => Math.max(max, width), 0);
    return gaps.map(({ start, end, width }) => ({ path: '', start, end, text: ' '.repeat(maxWidth - width + 1) }));
  });
  return applyEdits(
    content,
    edits.filter(({ start, end, text }) => end - start !== text.length),
  );
}

function splitLines(content: string, root: Node): Line[] {
  const lines: Line[] = [[]];
  const pendingNodes = [root];
  let previousEnd = 0;
  for (let node = pendingNodes.pop(); node; node = pendingNodes.pop()) {
    if (node.childCount > 0 && !ATOMS.has(node.type)) {
      for (const child of node.children.toReversed()) pendingNodes.push(child);
      continue;
    }
    const breakCount = content.slice(previousEnd, node.startIndex).split('\n', 3).length - 1;
    lines.push(...Array.from({ length: breakCount }, (): Line => []));
    lines.at(-1)?.push(node);
    previousEnd = node.endIndex;
  }
  return lines;
}
