// What follows a reconciliation in the worker: the log, the metrics, the record, and the requeue delay.
import { isDeepStrictEqual } from 'node:util';
import type { Job } from '../../codecs/job.ts';
import { getSweepIntervalMs } from '../../config/fleet.ts';
import { formatArn } from '../../domain/model/cluster.ts';
import { getSeverity, hasSameLabel, isInSyncOrSkipped, type Outcome } from '../../domain/model/outcome.ts';
import type { ClusterRecord } from '../../domain/notifications/cluster-record.ts';
import { isLongWait, type ReconcileHistory } from '../../domain/reconcile/request.ts';
import { getRequeueDelayMs, MAX_QUICK_ATTEMPTS, WORKER_REQUEUE_POLICY } from '../../domain/reconcile/requeue-policy.ts';
import { advanceHistory, type ReconcileResult } from '../../domain/reconcile/result.ts';
import { catchExternalError, type ExternalError } from '../../util/errors.ts';
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import type { QueueMessage, WorkerPorts } from './ports.ts';
import type { RecordWriter } from './record-writer.ts';
import { addAuditFindings, refreshAudit } from './scheduled-audit.ts';

interface Attempt {
  job: Job;
  message: QueueMessage;
  writer: RecordWriter;
}

// Each refresh renews the canary slot, which expires after 10 minutes.
const RECORD_REFRESH_MS = 2 * MINUTE_MS;
// An outage that leaves a patched image unmonitored for this long is published, while the job goes on.
const OUTAGE_REPORT_DELAY_MS = 5 * MINUTE_MS;
// A change of these alone is not worth a write.
const IGNORED_HISTORY = { searchedAt: undefined, sweptAt: undefined, logReadAt: undefined };
const RECORD_RETRY_DELAY_MS = 30 * SECOND_MS;

/** Returns the requeue delay in milliseconds, or undefined if the job is complete. */
export async function completeAttempt(
  ports: WorkerPorts,
  attempt: Attempt,
  reconciled: ReconcileResult,
): Promise<number | undefined> {
  const { job, message, writer } = attempt;
  const record = writer.getRecord();
  const audit = writer.isAvailable ? await refreshAudit(ports, job, message, reconciled, record?.audit) : undefined;
  const result = { ...reconciled, outcome: addAuditFindings(reconciled.outcome, audit) };

  const nowMs = ports.getNowMs();
  const sweptAt = job.trigger === 'schedule' && !job.isFollowUp ? message.sentAt : record?.history.sweptAt;
  const history = { ...advanceHistory(record?.history ?? {}, result, nowMs), sweptAt };
  const nextSweepAt = message.queueName === 'sweep' ? predictNextSweepAt(ports, message, sweptAt) : undefined;
  const progress = { requestedAt: message.sentAt, attemptCount: message.receiveCount, history, nowMs, nextSweepAt };
  const delayMs = getRequeueDelayMs(result, progress, WORKER_REQUEUE_POLICY);
  const isFinal = delayMs === undefined;
  const isLongOutage = result.activeRollout && nowMs - (history.failingSince ?? nowMs) >= OUTAGE_REPORT_DELAY_MS;
  const isReportable = isFinal || (result.error ? isLongOutage : result.outcome.status !== 'waiting');
  if (isReportable && !isAlreadyLogged(message, result.outcome, record)) logOutcome(ports, result.outcome);

  const error = await catchExternalError(async () => {
    if (isFinal) await writer.writeResult(result, { ...history, waitingFor: undefined }, audit);
    else if (result.error && !isReportable) await writer.writeHistory(history);
    else if (!record || isRecordOutdated(record, result, history, nowMs))
      await writer.writeResult(result, history, audit);
    if (isLongWait(result.waitingFor) && message.queueName === 'urgent') await sendFollowUp(ports, attempt);
  });
  if (!error) return delayMs;
  logRecordError(ports, job, error);
  // The record holds the alert and the canary's report, which must not wait for a long poll interval.
  if (!isFinal) return error.retryable ? Math.min(delayMs, RECORD_RETRY_DELAY_MS) : delayMs;
  return getRecordRetryDelayMs(ports, message, result.outcome, error);
}

/** The first sweep after `message` was sent. */
function predictNextSweepAt({ config }: WorkerPorts, { sentAt }: QueueMessage, sweptAt = sentAt): number {
  const intervalMs = getSweepIntervalMs(config);
  return sweptAt + (Math.floor((sentAt - sweptAt) / intervalMs) + 1) * intervalMs;
}

const sendFollowUp = ({ queues }: WorkerPorts, { job: { account, region, name }, message }: Attempt): Promise<void> =>
  queues.sendJobs('sweep', [{ account, region, name, trigger: 'schedule', isFollowUp: true }], message.id);

/** A job that goes on after its outcome, as in a bake, logs and counts that outcome once. */
const isAlreadyLogged = ({ sentAt, receiveCount }: QueueMessage, outcome: Outcome, record?: ClusterRecord): boolean =>
  receiveCount > 1 &&
  outcome.status !== 'waiting' &&
  record !== undefined &&
  record.checkedAt >= sentAt &&
  hasSameLabel(record.outcome, outcome);

function isRecordOutdated(
  record: ClusterRecord,
  { outcome, rollout }: ReconcileResult,
  history: ReconcileHistory,
  nowMs: number,
): boolean {
  return (
    !hasSameLabel(record.outcome, outcome) ||
    record.outcome.image !== outcome.image ||
    !isDeepStrictEqual({ ...record.history, ...IGNORED_HISTORY }, { ...history, ...IGNORED_HISTORY }) ||
    (rollout !== undefined && rollout.updatedAt !== record.canaryReportedAt) ||
    (outcome.status !== 'waiting' && record.outbox.length > 0) ||
    nowMs - record.checkedAt >= RECORD_REFRESH_MS
  );
}

function logOutcome({ log, addMetric }: WorkerPorts, outcome: Outcome): void {
  const { status, reason = 'none' } = outcome;
  log(getSeverity(outcome), 'outcome', outcome);
  addMetric('Outcomes', 1, { status, reason });
  addMetric('NeedsAttention', Number(getSeverity(outcome) === 'error'));
}

export function logRecordError({ log }: WorkerPorts, job: Job, { retryable, message }: ExternalError): void {
  log(retryable ? 'warning' : 'error', 'record_failed', { cluster: formatArn(job), message });
}

/** For a final outcome that could not be stored or published. The next sweep also retries the outbox. */
function getRecordRetryDelayMs(
  ports: WorkerPorts,
  { receiveCount }: QueueMessage,
  outcome: Outcome,
  error: ExternalError,
): number | undefined {
  const maxAttempts = isInSyncOrSkipped(outcome) ? MAX_QUICK_ATTEMPTS : WORKER_REQUEUE_POLICY.maxAttempts;
  if (error.retryable && receiveCount < maxAttempts) return RECORD_RETRY_DELAY_MS;
  // Nothing else would report that the notifications themselves fail.
  ports.addMetric('NeedsAttention', 1);
  return undefined;
}
