// Splits the autoscaler's log into entries, and quotes them.
import { formatExcerpt } from '../../util/text.ts';

const MAX_ENTRY_LENGTH = 4000;
const QUOTED_ENTRY_COUNT = 3;
// Go wraps an error by prefixing it, so the root cause is at the end.
const [QUOTE_HEAD_LENGTH, QUOTE_TAIL_LENGTH] = [150, 400];

const ERROR_ENTRY =
  /^[EF]\d{4} |^panic|^fatal error: |"level":"(?:error|fatal)"|"err":|unknown flag|forbidden|exec .*(?:error|denied)/;
const KLOG_HEADER = /^[IWEF]\d{4} [^\]]*\] /;
// The AWS SDK v1 prints the cause and the status code on lines of their own.
const CONTINUATION_LINE = /^(?:\s|caused by: )/;
const REQUEST_DETAILS = /,? request ?id: [\w-]+| Encoded authorization failure message: \S+/gi;

/** Each entry is one line, joined with its continuation lines. */
export function parseLogEntries(log: string): string[] {
  const entries: string[] = [];
  for (const line of log.split('\n')) {
    const text = line.slice(0, MAX_ENTRY_LENGTH).trim();
    if (!text) continue;
    const isContinuation = CONTINUATION_LINE.test(line) && KLOG_HEADER.test(entries.at(-1) ?? '');
    entries.push(isContinuation ? `${entries.pop()} ${text}`.slice(0, MAX_ENTRY_LENGTH) : text);
  }
  return entries;
}

const isErrorEntry = (entry: string): boolean => ERROR_ENTRY.test(entry);

function quoteEntry(message: string): string {
  const text = formatExcerpt(message, MAX_ENTRY_LENGTH);
  return text.length <= QUOTE_HEAD_LENGTH + QUOTE_TAIL_LENGTH
    ? text
    : `${text.slice(0, QUOTE_HEAD_LENGTH)} ... ${text.slice(-QUOTE_TAIL_LENGTH)}`;
}

/** The last distinct messages of `entries`, redacted and shortened. */
export function quoteEntries(entries: string[]): string[] {
  const messages = entries.map((entry) => entry.replace(KLOG_HEADER, '').replace(REQUEST_DETAILS, ''));
  return [...new Set(messages.toReversed())].slice(0, QUOTED_ENTRY_COUNT).toReversed().map(quoteEntry);
}

/** The last distinct errors. They are rarely the last lines, because a stack trace or usage text follows them. */
export function extractErrorLines(log: string): string {
  const entries = parseLogEntries(log);
  return quoteEntries(entries.some(isErrorEntry) ? entries.filter(isErrorEntry) : entries).join(' | ');
}

export function appendLogExcerpt(message: string, log = ''): string {
  const excerpt = extractErrorLines(log);
  return excerpt ? `${message} Log: "${excerpt}".` : message;
}

export const hasErrorLine = (log: string): boolean => parseLogEntries(log).some(isErrorEntry);
