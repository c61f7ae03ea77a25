// What the autoscaler's log says about why it does not scale.
import satisfies from 'semver/functions/satisfies.js';
import { SECOND_MS } from '../../util/time.ts';
import type { Access } from '../model/rbac.ts';
import type { Version } from '../model/version.ts';
import { LOOP_ERRORS } from '../releases/loop-errors.ts';
import { parseLogEntries, quoteEntries } from './pod-log.ts';

// A denied `watch` is absent: the autoscaler works without it.
const BLOCKED_START =
  /(?:failed to list|retrieving (?:resource|lease) lock).*(?:forbidden|could not find the requested resource)|cannot list resource/i;
const CRASH = /^(?:panic|fatal error): /;
const FATAL_ENTRY = /^F\d{4} |"level":"fatal"|unknown flag/;
// The autoscaler exits when it cannot renew its lease, and cannot start while the API server is unreachable.
const API_SERVER_OUTAGE =
  /lost master|leaderelection lost|(?:\/api\/v1|\/apis\/).*(?:connection (?:refused|reset)|timeout|deadline exceeded|no route to host|EOF)|the server is currently unable|etcdserver: /i;
const API_SERVER_DENIAL = /forbidden|\bUnauthorized\b|asked for the client to provide credentials/;
const AWS_DENIAL = /AccessDenied|UnauthorizedOperation|not authorized to/i;
// The forms of both AWS SDKs, and the error codes that appear without them.
const AWS_FAILURE =
  /status ?code: [45]\d\d|operation error [A-Za-z\d ]{1,40}:|RequestError|RequestCanceled|ServiceUnavailable|InternalFailure|Throttling|RequestLimitExceeded|ExpiredToken|InvalidClientTokenId|WebIdentityErr|NoCredentialProviders|EC2MetadataError|failed to (?:refresh cached|retrieve) credentials/i;
// Logged from --v=4.
const LOOP_START = /Starting main loop/;

/** Three times the typical duration of a first loop. Before that, a denial in the log may be one that recovers. */
export const BLOCKED_START_TIMEOUT_MS = 30 * SECOND_MS;

/** True if `log` shows a failed call without which the first loop never starts. */
export const hasBlockedStart = (log: string): boolean =>
  parseLogEntries(log).some((entry) => BLOCKED_START.test(entry));

export const isAwsDenial = (text: string): boolean => AWS_DENIAL.test(text);

/** The last distinct entries in which AWS denies a call. */
export const extractAwsDenials = (log: string): string[] => quoteEntries(parseLogEntries(log).filter(isAwsDenial));

export interface LoopError {
  /** The error's entries, after the one that gives their cause. */
  log: string;
  /** False if it has occurred in one loop only, so that it may be transient. */
  isPersistent: boolean;
}

/** The error that stops the latest loops in `log` from scaling. With `isStatusFresh`, the status still advances. */
export function findLoopError(log: string, version: Version, isStatusFresh: boolean): LoopError | undefined {
  const rules = LOOP_ERRORS.filter(
    ({ releases = '*', freezesStatus }) => satisfies(version, releases) && !(freezesStatus && isStatusFresh),
  );
  const findRule = (entry: string) => rules.find(({ pattern }) => pattern.test(entry));
  const entries = parseLogEntries(log);
  const loops: string[][] = [[]];
  for (const entry of entries) {
    if (LOOP_START.test(entry)) loops.push([]);
    else if (findRule(entry)) loops.at(-1)?.push(entry);
  }
  const hasLoopStarts = loops.length > 1;
  // The last loop may not have reached the error yet.
  if (loops.at(-1)?.length === 0) loops.pop();
  const failedLoops = loops.slice(loops.findLastIndex((errors) => errors.length === 0) + 1);
  const errors = failedLoops.flat();
  const rule = findRule(errors.at(-1) ?? '');
  if (!rule) return undefined;

  const cause = entries.findLast((entry) => rule.causePattern?.test(entry));
  return {
    log: [...(cause ? [cause] : []), ...errors.slice(-2)].join('\n'),
    isPersistent: rule.freezesStatus === true || (hasLoopStarts ? failedLoops : errors).length > 1,
  };
}

/** The error that ended the container or its last loop. Any other error in `log` may be harmless. */
function findLastError(log: string, version: Version): string {
  const entries = parseLogEntries(log);
  return (
    entries.find((entry) => CRASH.test(entry)) ??
    entries.findLast((entry) => FATAL_ENTRY.test(entry)) ??
    findLoopError(log, version, false)?.log ??
    // Only what follows the start of the last loop can have stopped it.
    entries
      .slice(entries.findLastIndex((entry) => LOOP_START.test(entry)) + 1)
      .findLast((entry) => BLOCKED_START.test(entry) || API_SERVER_OUTAGE.test(entry)) ??
    ''
  );
}

/** What a failure's log names as its cause. It is stored with the failure, because the log goes with the pod. */
export interface Diagnosis {
  /** Set if the last error is a failed call. */
  failedCall?: 'aws' | 'api-server-outage' | 'api-server-denial';
  unknownFlag?: string;
  deniedAccess?: Access[];
  /** An IAM action. */
  deniedAction?: string;
}

function classifyFailedCall(error: string): Diagnosis['failedCall'] {
  if (CRASH.test(error)) return undefined;
  if (API_SERVER_OUTAGE.test(error)) return 'api-server-outage';
  if (AWS_FAILURE.test(error) || isAwsDenial(error)) return 'aws';
  return API_SERVER_DENIAL.test(error) ? 'api-server-denial' : undefined;
}

// The patterns admit only names, because the result goes into a fix that an operator applies.
const DENIED_ACCESS =
  /cannot ([a-z]{1,20}) resource \\*"([a-z\d/.-]{1,80})\\*" in API group \\*"([a-z\d.-]{0,100})\\*"(?: in the namespace \\*"([a-z\d-]{1,63})\\*")?/;
const MAX_DENIED_COUNT = 8;

function listDeniedAccess(log: string): Access[] {
  const accesses = parseLogEntries(log)
    .filter((entry) => BLOCKED_START.test(entry) || FATAL_ENTRY.test(entry))
    .flatMap((entry) => {
      const [text, verb = '', resource = '', group = '', namespace] = DENIED_ACCESS.exec(entry) ?? [];
      return text ? [[text, { verb, group, resource, namespace }] as const] : [];
    });
  return [...new Map(accesses).values()].slice(0, MAX_DENIED_COUNT);
}

export function diagnoseLog(log: string, version: Version): Diagnosis {
  const error = findLastError(log, version);
  const failedCall = classifyFailedCall(error);
  const deniedAccess = failedCall === 'api-server-denial' ? listDeniedAccess(log) : [];
  return {
    failedCall,
    unknownFlag: /unknown flag: --(\w[\w-]{0,99})/.exec(error)?.[1]?.replaceAll('_', '-'),
    deniedAccess: deniedAccess.length > 0 ? deniedAccess : undefined,
    deniedAction: /not authorized to perform:? ([a-z\d-]{1,40}:[A-Za-z]{1,80})/i.exec(error)?.[1],
  };
}
