import { redactCredentials } from './redaction.ts';

// Control characters are terminal commands, and format characters can reorder or hide the displayed text.
const UNPRINTABLE = /(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

// Bounds the cost of redaction: a response body may be 16 MiB.
const MAX_INPUT_LENGTH = 20_000;

// The start of a credential has no recognizable format, so any final word but a lower-case one may be one.
const TRUNCATED_WORD = /(?<=^|[ "'=])(?![a-z]+$)[^ "'=]{1,128}$/;

/** Escapes control and format characters, except newlines, in JSON's `\uXXXX` notation. */
export const escapeControlCharacters = (text: string): string =>
  text.replace(UNPRINTABLE, (character) =>
    character
      .split('')
      .map((codeUnit) => `\\u${codeUnit.charCodeAt(0).toString(16).padStart(4, '0')}`)
      .join(''),
  );

/**
 * Formats external `text` for a message: one line of at most `maxLength` characters, with credentials redacted.
 * A `text` longer than `maxLength` may have been truncated before redaction, so its final word is not trusted.
 */
export function formatExcerpt(text: string, maxLength = 400): string {
  const redacted = redactCredentials(text.slice(0, MAX_INPUT_LENGTH).replace(/\s+/g, ' ').trim());
  const line = text.length > maxLength ? redacted.replace(TRUNCATED_WORD, '...') : redacted;
  return escapeControlCharacters(line.length > maxLength ? `${line.slice(0, maxLength)}...` : line);
}

/** Formats a POSIX shell command line, quoting each argument that needs it. */
export const formatShellCommand = (...argv: string[]): string =>
  argv
    .map((argument) => (/^[\w@%+=:,./-]+$/.test(argument) ? argument : `'${argument.replaceAll("'", `'\\''`)}'`))
    .join(' ');

export const formatCount = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
