import {
  AWS_ERRORS,
  DENIED_LIST_LINE,
  DENIED_NODE_GROUP_LINES,
  formatPanicLines,
  formatRefreshErrorLines,
  formatStartErrorLines,
  GROUP_SIZE_ERROR_LINE,
  LEASE_LOST_LINE,
  LEASE_TIMEOUT_LINE,
  NO_TEMPLATE_LINES,
  SIGTERM_LINES,
} from './log-lines.ts';

/** The simulated runtime behaviour of an image. */
export type Behaviour =
  | 'works'
  /** Initializes for 36 scan intervals, then works. */
  | 'starts-slowly'
  /** Stops looping and logs a denied list call. From the start of a container, it stays at Initializing. */
  | 'hangs'
  /** As 'hangs', with no error in the log. */
  | 'hangs-silently'
  /** As 'hangs', before it writes any status. */
  | 'hangs-without-status'
  /** Stops after 12 loops, with no error in the log. */
  | 'hangs-late'
  | 'loops-once'
  /** Is Ready, and never acquires the lease. */
  | 'never-leads'
  | 'finds-no-node-groups'
  /** Lists only the first node group. */
  | 'loses-most-node-groups'
  | 'reports-unhealthy-cluster'
  | 'restarts-once'
  /** Exits on an AWS denial after it has acquired the lease, before its first loop. */
  | 'crashes'
  /** Panics after it has acquired the lease, before its first loop. */
  | 'panics'
  /** Rejects its last flag other than --cloud-provider, and exits before it can acquire the lease. */
  | 'unknown-flag'
  /** AWS answers 503. A running container fails each loop and its status freezes. A starting one exits. */
  | 'aws-outage'
  /** As 'aws-outage', with a WebIdentityErr. */
  | 'loses-credentials'
  /** Fails every scale-up, while its status is Healthy and advances. */
  | 'no-node-template'
  /** Ends each loop with an error, while its status is Healthy and advances. */
  | 'loop-ends-early'
  /** Is OOMKilled after 12 loops of each container run. */
  | 'oom'
  /** Cannot renew the lease, and exits before its first loop. */
  | 'loses-lease'
  /** Works, and logs a harmless denial every 36 loops. */
  | 'denied-describe-nodegroup'
  /** Panics after 12 loops of each container run. */
  | 'crashes-late'
  | 'cannot-start'
  | 'unpullable'
  | 'unschedulable';

export interface Exit {
  exitCode: number;
  /** By default, 'Error'. */
  reason?: string;
  logLines: string[];
}

/** How a behaviour differs from 'works' while its container holds the lease. Times are in scan intervals. */
export interface LeaderProfile {
  firstLoopAfter?: number;
  /** The time of the last loop. 0 also stops a container that was looping when its behaviour changed. */
  lastLoopAfter?: number;
  /** Logged in each loop, and in each scan interval in which a loop is overdue. */
  logLines?: string[];
  /** Limits `logLines` to one loop in this many. */
  logPeriod?: number;
  /** Its loops end before they write the status. */
  freezesStatus?: boolean;
  /** `after` counts from the last status write if `freezesStatus` is set, and otherwise from the start of leadership. */
  exit?: Exit & { after: number };
  /** Replaces this profile for a container run that has completed a loop. */
  afterFirstLoop?: LeaderProfile;
}

export const isLoopInterval = (
  { firstLoopAfter = 1, lastLoopAfter = Infinity }: LeaderProfile,
  index: number,
): boolean => index >= firstLoopAfter && index <= lastLoopAfter;

/** The exit of a leader that could not renew its lease, as when the control plane is replaced. */
export const LEASE_LOST_EXIT: Exit = { exitCode: 255, logLines: [LEASE_LOST_LINE] };

/** The liveness probe fails after `--max-failing-time`, 15 minutes, and the process handles the kubelet's SIGTERM. */
const LIVENESS_EXIT = { after: 90, exitCode: 0, reason: 'Completed', logLines: SIGTERM_LINES };

const buildCrashProfile = (exitCode: number, logLines: string[]): LeaderProfile => ({
  lastLoopAfter: 0,
  exit: { after: 0.3, exitCode, logLines },
});

const buildAwsFailureProfile = (awsError: string): LeaderProfile => ({
  ...buildCrashProfile(255, formatStartErrorLines(awsError)),
  afterFirstLoop: { logLines: formatRefreshErrorLines(awsError), freezesStatus: true, exit: LIVENESS_EXIT },
});

export const LEADER_PROFILES: Partial<Record<Behaviour, LeaderProfile>> = {
  'starts-slowly': { firstLoopAfter: 36 },
  hangs: { lastLoopAfter: 0, logLines: [DENIED_LIST_LINE] },
  'hangs-silently': { lastLoopAfter: 0 },
  'hangs-without-status': { lastLoopAfter: 0, logLines: [DENIED_LIST_LINE] },
  'hangs-late': { lastLoopAfter: 12 },
  'loops-once': { lastLoopAfter: 1 },
  'restarts-once': { exit: { after: 0.3, exitCode: 1, logLines: [] } },
  crashes: buildCrashProfile(255, formatStartErrorLines(AWS_ERRORS.roleDenied)),
  panics: buildCrashProfile(2, formatPanicLines('Start')),
  'crashes-late': { exit: { after: 12.3, exitCode: 2, logLines: formatPanicLines('RunOnce') } },
  'aws-outage': buildAwsFailureProfile(AWS_ERRORS.unavailable),
  'loses-credentials': buildAwsFailureProfile(AWS_ERRORS.providerDeleted),
  'no-node-template': { logLines: NO_TEMPLATE_LINES },
  'loop-ends-early': { logLines: [GROUP_SIZE_ERROR_LINE] },
  oom: { exit: { after: 12.3, exitCode: 137, reason: 'OOMKilled', logLines: [] } },
  'loses-lease': buildCrashProfile(255, [LEASE_TIMEOUT_LINE, LEASE_LOST_LINE]),
  'denied-describe-nodegroup': { logLines: DENIED_NODE_GROUP_LINES, logPeriod: 36 },
};
