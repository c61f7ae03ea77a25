import { formatExcerpt } from '../../util/text.ts';
import { SECOND_MS } from '../../util/time.ts';

const MAX_LINE_LENGTH = 1000;
const QUOTED_LINE_COUNT = 3;

const ERROR_LINE =
  /^[EF]\d{4} |^panic|^fatal error: |"level":"(?:error|fatal)"|"err":|unknown flag|forbidden|exec .*(?:error|denied)/;
const KLOG_HEADER = /^[IWEF]\d{4} [^\]]*\] /;

// A denied `watch` is absent: the autoscaler works without it.
const BLOCKED_START =
  /(?:failed to list|retrieving (?:resource|lease) lock).*(?:forbidden|could not find the requested resource)|cannot list resource/i;
// The autoscaler exits when it cannot renew its lease, and cannot start while the API server is unreachable.
const API_SERVER_OUTAGE =
  /lost master|leaderelection lost|(?:\/api\/v1|\/apis\/).*(?:connection refused|i\/o timeout|deadline exceeded)/i;
const ACCESS_DENIAL =
  /forbidden|unauthorized|not authorized|AccessDenied|ExpiredToken|InvalidClientTokenId|WebIdentityErr|NoCredentialProviders|failed to (?:refresh cached|retrieve) credentials/i;

/** Three times the typical duration of a first loop. Before that, a denial in the log may be one that recovers. */
export const BLOCKED_START_TIMEOUT_MS = 30 * SECOND_MS;

const splitLines = (log: string): string[] =>
  log
    .split('\n')
    .map((line) => line.slice(0, MAX_LINE_LENGTH).trim())
    .filter(Boolean);

/** The last distinct error lines. They are rarely the last lines, because a stack trace or usage text follows them. */
export function extractErrorLines(log: string): string {
  const lines = splitLines(log);
  const errorLines = lines.filter((line) => ERROR_LINE.test(line));
  const messages = (errorLines.length > 0 ? errorLines : lines).map((line) => line.replace(KLOG_HEADER, ''));
  return [...new Set(messages.toReversed())]
    .slice(0, QUOTED_LINE_COUNT)
    .toReversed()
    .map((message) => formatExcerpt(message, 300))
    .join(' | ');
}

export function appendLogExcerpt(message: string, log = ''): string {
  const excerpt = extractErrorLines(log);
  return excerpt ? `${message} Log: "${excerpt}".` : message;
}

export const hasErrorLine = (log: string): boolean => splitLines(log).some((line) => ERROR_LINE.test(line));

/** True if `log` shows a failed call without which the first loop never starts. */
export const hasBlockedStart = (log: string): boolean => splitLines(log).some((line) => BLOCKED_START.test(line));

/** The last errors that could explain a failure. There are none beside a Go panic, and a denied `watch` is harmless. */
function extractCauseLines(log: string): string {
  if (/^(?:panic|fatal error): /m.test(log)) return '';
  return extractErrorLines(
    splitLines(log)
      .filter((line) => !/cannot watch resource/.test(line))
      .join('\n'),
  );
}

export const hasApiServerOutage = (log: string): boolean => API_SERVER_OUTAGE.test(extractCauseLines(log));

/** True if the last errors in `log` show that AWS or the API server denies the autoscaler. */
export const hasAccessDenial = (log: string): boolean => ACCESS_DENIAL.test(extractCauseLines(log));

export const isAwsDenial = (text: string): boolean =>
  /AccessDenied|UnauthorizedOperation|not authorized to/i.test(text);

/** The last distinct lines in which AWS denies a call. */
export const extractAwsDenials = (log: string): string[] =>
  [
    ...new Set(
      splitLines(log)
        .filter(isAwsDenial)
        .map((line) => line.replace(KLOG_HEADER, '').replace(/,? request ?id: [\w-]+/gi, '')),
    ),
  ]
    .slice(-QUOTED_LINE_COUNT)
    .map((line) => formatExcerpt(line, 600));
