// The log of a container run. It is generated from its end, so that the tail of a long run is cheap.
import { isLoopInterval, type LeaderProfile } from './behaviours.ts';
import { type Container, type ContainerRun, getLastTerminatedRun } from './kubelet.ts';
import { FLAG_LINES, LEASE_ACQUIRED_LINE, LOOP_START_LINE } from './log-lines.ts';

export interface LogQuery {
  isPrevious: boolean;
  /** The time of the earliest line. */
  since: number;
  tailLines: number;
}

interface LogEntry {
  loggedAt: number;
  lines: string[];
}

/** The severity of a klog line, and its time and process id if it has them. */
const KLOG_PREFIX = /^([IWEF])(?:\d{4} [\d:.]+ +\d+)? (?=\S+:\d+\] )/;

function formatEntry({ loggedAt, lines }: LogEntry): string[] {
  const time = new Date(loggedAt).toISOString().slice(5, -1).replace('-', '').replace('T', ' ');
  return lines.flatMap((line) => line.replace(KLOG_PREFIX, `$1${time}000       1 `).split('\n'));
}

function getIntervalLines(profile: LeaderProfile, index: number): string[] {
  const { logLines = [], logPeriod = 1, firstLoopAfter = 1 } = profile;
  if (!isLoopInterval(profile, index)) return index === 0 && isLoopInterval(profile, 1) ? [] : logLines;
  return [LOOP_START_LINE, ...((index - firstLoopAfter) % logPeriod === 0 ? logLines : [])];
}

/** A standby logs no error, because it calls nothing but the lease. */
function* listEntriesBackwards(run: ContainerRun, loopMs: number): Generator<LogEntry> {
  const { startedAt, leadingSince, exit, spans = [] } = run;
  if (exit) yield { loggedAt: exit.finishedAt, lines: exit.logLines };
  if (leadingSince !== undefined) {
    for (const { profile, firstIndex, lastIndex } of spans.toReversed()) {
      const lastLoggedIndex = Math.min(lastIndex, profile.logLines ? Infinity : (profile.lastLoopAfter ?? Infinity));
      for (let index = lastLoggedIndex; index >= firstIndex; index--) {
        yield { loggedAt: leadingSince + index * loopMs, lines: getIntervalLines(profile, index) };
      }
    }
    yield { loggedAt: leadingSince, lines: [LEASE_ACQUIRED_LINE] };
  }
  if (!run.hasRejectedFlags) yield { loggedAt: startedAt, lines: FLAG_LINES };
}

/** Undefined if the container has had no such run. */
export function buildContainerLog(container: Container, query: LogQuery, loopMs: number): string | undefined {
  const { isPrevious, since, tailLines } = query;
  const run = isPrevious ? getLastTerminatedRun(container) : container.run;
  if (!run) return undefined;
  const reversedLines: string[] = [];
  for (const entry of listEntriesBackwards(run, loopMs)) {
    if (entry.loggedAt < since || reversedLines.length >= tailLines) break;
    reversedLines.push(...formatEntry(entry).toReversed());
  }
  return reversedLines
    .slice(0, tailLines)
    .map((line) => `${line}\n`)
    .toReversed()
    .join('');
}
