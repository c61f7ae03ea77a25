// All CLI output passes through this module, which escapes control characters in external text.
import { createInterface } from 'node:readline/promises';
import { styleText } from 'node:util';
import { escapeControlCharacters } from '../util/text.ts';

export const TERMINAL_WIDTH = 100;

type Style = Parameters<typeof styleText>[0];

/** A line of output, styled as a whole. */
export type Line = string | { text: string; style: Style };

export function printLines(lines: Line[], stream: NodeJS.WriteStream = process.stdout): void {
  const hasColours = stream.isTTY && stream.hasColors();
  const renderLine = (line: Line) => {
    if (typeof line === 'string') return escapeControlCharacters(line);
    return hasColours
      ? styleText(line.style, escapeControlCharacters(line.text), { validateStream: false })
      : escapeControlCharacters(line.text);
  };
  stream.write(`${lines.map(renderLine).join('\n')}\n`);
}

/** Wraps `text` at whitespace. A word that exceeds the width is not split, so that a URL or an ARN can be copied. */
export function wrapText(text: string, indent = ''): string[] {
  const linePattern = new RegExp(String.raw`(?:.{1,${TERMINAL_WIDTH - indent.length}}|\S+)(?:\s+|$)`, 'g');
  const lines = escapeControlCharacters(text).match(linePattern) ?? [''];
  return lines
    .flatMap((line) => `${indent}${line}`.replace(/\n$/, '').split('\n'))
    .map((line) => line.replace(/ +$/, ''));
}

export const printJson = (value: unknown): void => printLines([JSON.stringify(value, undefined, 2)]);

export const printStderr = (...lines: Line[]): void => printLines(lines, process.stderr);

export const isInteractive = (): boolean => process.stdin.isTTY && process.stderr.isTTY;

export async function promptForConfirmation(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    // Ctrl-C and Ctrl-D reject the promise, which counts as a denial.
    return /^y(?:es)?$/i.test((await terminal.question(`${question} [y/N] `).catch(() => '')).trim());
  } finally {
    terminal.close();
  }
}

export const TERMINATION_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
