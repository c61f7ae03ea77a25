// Line arithmetic on source text. A line's end is before its `\r\n` or `\n`.
import { type EditOptions, type SourceText, substituteText } from '../model/text.ts';

export const findLineStart = (content: string, offset: number): number =>
  offset === 0 ? 0 : content.lastIndexOf('\n', offset - 1) + 1;

export function findLineEnd(content: string, offset: number): number {
  const newlineOffset = content.indexOf('\n', offset);
  if (newlineOffset < 0) return content.length;
  return newlineOffset - Number(newlineOffset > offset && content[newlineOffset - 1] === '\r');
}

/** The match of the sticky `pattern` at `offset`, or an empty string. */
export function matchAt(content: string, offset: number, pattern: RegExp): string {
  pattern.lastIndex = offset;
  return pattern.exec(content)?.[0] ?? '';
}

export const getIndentation = (content: string, offset: number): string =>
  matchAt(content, findLineStart(content, offset), /[ \t]*/y);

export const startsLine = (content: string, offset: number): boolean =>
  content.slice(findLineStart(content, offset), offset).trim() === '';

/** Indents every line of `content` but the first. */
export const indentLines = (content: string, indentation: string): string =>
  content.replace(/\n(?=.)/g, `\n${indentation}`);

export const insertText = (text: SourceText, offset: number, content: string): EditOptions =>
  text.splice(offset, offset, content);

/** Deletes the lines from `start` to `end` with the line break before them, so that a missing final newline stays missing. */
export function removeLines(text: SourceText, start: number, end: number): EditOptions {
  const { value } = text;
  const [lineStart, lineEnd] = [findLineStart(value, start), findLineEnd(value, end)];
  if (lineStart === 0) return text.splice(0, lineEnd + matchAt(value, lineEnd, /\r?\n/y).length, '');
  return text.splice(findLineEnd(value, findLineStart(value, lineStart - 1)), lineEnd, '');
}

/** `text` without `width` columns of indentation, which inserted lines get back. */
export function dedentText(text: SourceText, width: number): SourceText {
  const indents = width > 0 ? [...text.value.matchAll(new RegExp(`(?<=^|\n)[ \t]{1,${width}}`, 'g'))] : [];
  const substitutions = indents.map(({ 0: indent, index }) => ({ start: index, end: index + indent.length, text: '' }));
  return substituteText(text, substitutions, (replacement) => indentLines(replacement, ' '.repeat(width)));
}
