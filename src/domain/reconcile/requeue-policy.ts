// When a job reconciles its cluster again. The worker and `sync` share this policy, with different intervals.
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import type { ReconcileHistory, WaitCause } from './request.ts';
import type { ReconcileResult } from './result.ts';

export interface RequeuePolicy {
  pollIntervalMs: Record<Exclude<WaitCause, 'merge' | 'window'>, number>;
  retryIntervalMs: number;
  /** How long a job that was waiting tolerates errors before the image is patched. */
  outageTimeoutMs: number;
  maxAttempts: number;
}

export interface JobProgress {
  requestedAt: number;
  /** The number of reconciliations so far, including the latest. */
  attemptCount: number;
  /** Includes the latest result. */
  history: ReconcileHistory;
  nowMs: number;
  /** Set for a job that may wait for a merge or a maintenance window until then. */
  nextSweepAt?: number;
}

export const WORKER_REQUEUE_POLICY: RequeuePolicy = {
  pollIntervalMs: {
    verification: 5 * SECOND_MS,
    'control-plane': 10 * SECOND_MS,
    canary: 30 * SECOND_MS,
    'new-cluster': 30 * SECOND_MS,
    bake: 30 * SECOND_MS,
  },
  retryIntervalMs: 10 * SECOND_MS,
  outageTimeoutMs: 15 * MINUTE_MS,
  // Below the queue's 1,000 receives, after which a slow job would raise the dead-letter alarm.
  maxAttempts: 950,
};

/** An operator is waiting, and a reconciliation costs no invocation. */
export const CLI_REQUEUE_POLICY: RequeuePolicy = {
  pollIntervalMs: {
    verification: SECOND_MS,
    'control-plane': 2 * SECOND_MS,
    canary: 5 * SECOND_MS,
    'new-cluster': 5 * SECOND_MS,
    bake: 5 * SECOND_MS,
  },
  retryIntervalMs: SECOND_MS,
  outageTimeoutMs: 5 * MINUTE_MS,
  maxAttempts: Infinity,
};

/** Counted from the request, and again from each patch. The schedule takes over afterwards. */
const JOB_TIMEOUT_MS = 2 * HOUR_MS;
// Leaves a margin within the 5 minutes in which a merge is noticed.
const MERGE_POLL_INTERVAL_MS = 4 * MINUTE_MS;
// SQS hides a message for at most 12 hours.
const MAX_DELAY_MS = 11 * HOUR_MS;
const MAX_BACKOFF_MS = 30 * SECOND_MS;
// This many attempts at the maximum back-off last for JOB_TIMEOUT_MS. A rollout's last attempts are spread that far.
const RESERVED_ATTEMPT_COUNT = JOB_TIMEOUT_MS / MAX_BACKOFF_MS;
export const MAX_QUICK_ATTEMPTS = 3;

/** Undefined if the job is complete. */
export function getRequeueDelayMs(
  result: ReconcileResult,
  job: JobProgress,
  policy: RequeuePolicy,
): number | undefined {
  const remainingAttemptCount = policy.maxAttempts - job.attemptCount;
  if (remainingAttemptCount <= 0) return undefined;
  const delayMs = result.error ? getRetryDelayMs(result, job, policy) : getPollDelayMs(result, job, policy);
  const mustConserveAttempts = result.activeRollout && remainingAttemptCount < RESERVED_ATTEMPT_COUNT;
  return delayMs !== undefined && mustConserveAttempts ? MAX_BACKOFF_MS : delayMs;
}

function getPollDelayMs(
  { waitingFor, activeRollout }: ReconcileResult,
  { requestedAt, nowMs, nextSweepAt = 0, history: { windowOpensAt = 0 } }: JobProgress,
  policy: RequeuePolicy,
): number | undefined {
  if (waitingFor === 'merge') return nowMs + MERGE_POLL_INTERVAL_MS < nextSweepAt ? MERGE_POLL_INTERVAL_MS : undefined;
  if (waitingFor === 'window')
    return windowOpensAt < nextSweepAt ? Math.min(Math.max(windowOpensAt - nowMs, SECOND_MS), MAX_DELAY_MS) : undefined;
  const isTimedOut = nowMs - Math.max(requestedAt, windowOpensAt, activeRollout?.patchedAt ?? 0) >= JOB_TIMEOUT_MS;
  // `bakeMinutes` bounds a bake.
  return waitingFor && (!isTimedOut || waitingFor === 'bake') ? policy.pollIntervalMs[waitingFor] : undefined;
}

function getRetryDelayMs(
  { error, activeRollout, autoscaler }: ReconcileResult,
  job: JobProgress,
  policy: RequeuePolicy,
): number | undefined {
  const { requestedAt, attemptCount, history, nowMs } = job;
  const failingSince = history.failingSince ?? nowMs;
  // After a patch every error is retried. For example, the API server returns 401 while STS throttles its authenticator.
  if (activeRollout && error?.reason !== 'cluster-not-found' && nowMs - activeRollout.patchedAt < JOB_TIMEOUT_MS) {
    return Math.min(Math.max(policy.pollIntervalMs.verification, (nowMs - failingSince) / 2), MAX_BACKOFF_MS);
  }
  if (!error?.retryable) return undefined;
  if (history.waitingFor && nowMs - failingSince < policy.outageTimeoutMs) return policy.retryIntervalMs;
  // A cluster that was already unreachable gets one attempt per job, so that a few cannot occupy every worker.
  const shouldRetry = autoscaler !== undefined || failingSince >= requestedAt;
  return shouldRetry && attemptCount < MAX_QUICK_ATTEMPTS ? policy.retryIntervalMs : undefined;
}
