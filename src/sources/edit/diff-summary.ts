// A diff for readers who may have no access to the repository. A secret need not have a recognizable key or format,
// and can share a line with an edit, so only the tokens that are known to be public are shown.
import { structuredPatch } from 'diff';
import { KNOWN_FLAGS } from '../../domain/preflight/flags.ts';
import { escapeControlCharacters, formatExcerpt } from '../../util/text.ts';
import type { FileChange } from './diff.ts';

// An outcome must fit in a Lambda response beside many others.
const MAX_LENGTH = 20_000;

// An escape sequence, or a run with no punctuation of YAML, JSON, HCL or a shell. An image reference is one token.
const TOKEN = /\\.|(?:[^\s,{}[\]()"'=;&|#:\\]|:(?=\w))+/g;
const KEY_SEPARATOR = /^(?:["']?: *| += +|=)["']?$/;
// A version, a constraint, or an image whose tag is one.
const VERSION = /^(?:[\w./:-]+:|[~^])?v?\d+\.\d+(?:\.[\dx*]+)?(?:@sha256:[a-f\d]{64})?$/;

const listTokens = (lines: string[]): Set<string> => new Set(lines.flatMap((line) => line.match(TOKEN) ?? []));

/** Keeps the punctuation, the tokens that pass `isPublic` and their keys. Any other run of tokens becomes `...`. */
function maskLine(line: string, isPublic: (token: string) => boolean): string {
  const tokens = [...line.matchAll(TOKEN)].map(({ 0: text, index }) => ({
    text,
    start: index,
    end: index + text.length,
  }));
  let [masked, offset, isMasking] = ['', 0, false];
  for (const [index, { text, start, end }] of tokens.entries()) {
    const next = tokens[index + 1];
    const isKey =
      next && !next.text.startsWith('-') && KEY_SEPARATOR.test(line.slice(end, next.start)) && isPublic(next.text);
    const isShown = text === '-' || isKey === true || isPublic(text);
    if (isShown || !isMasking) masked += line.slice(offset, start) + (isShown ? formatExcerpt(text) : '...');
    [offset, isMasking] = [end, !isShown];
  }
  return masked + line.slice(offset);
}

function listSummaryLines({ path, before, after }: FileChange): string[] {
  const { hunks } = structuredPatch(path, path, before ?? '', after, undefined, undefined, { context: 0 });
  const listLines = (sign: string): string[] =>
    hunks.flatMap(({ lines }) => lines.filter((line) => line.startsWith(sign)).map((line) => line.slice(1)));
  const [oldTokens, newTokens] = [listTokens(listLines('-')), listTokens(listLines('+'))];
  // The edit wrote every new token. A removed one can be a flag's value or a comment.
  const isPublic = (token: string): boolean =>
    !oldTokens.has(token) ||
    (!newTokens.has(token) && (VERSION.test(token) || KNOWN_FLAGS.has(token.replace(/^--/, ''))));
  return [
    `--- ${before === undefined ? '/dev/null' : `a/${path}`}`,
    `+++ b/${path}`,
    ...hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
      ...lines
        .filter((line) => /^[+-]/.test(line))
        .map((line) => line.charAt(0) + maskLine(line.slice(1).trimEnd(), isPublic)),
    ]),
  ];
}

/** The changed lines of `changes`, with `...` in place of the text that the edits do not concern. */
export function formatDiffSummary(changes: FileChange[]): string {
  const summary = escapeControlCharacters(changes.flatMap(listSummaryLines).join('\n').replaceAll('\t', ' '));
  return summary.length > MAX_LENGTH ? `${summary.slice(0, summary.lastIndexOf('\n', MAX_LENGTH))}\n...` : summary;
}
