// With `audit: true`, outcomes carry the findings of an audit that the schedule repeats daily.
import type { Job } from '../../codecs/job.ts';
import type { FindingCode } from '../../domain/model/findings.ts';
import { compareBySeverity, createNotCheckedFinding, type Finding, type Outcome } from '../../domain/model/outcome.ts';
import type { ClusterRecord } from '../../domain/notifications/cluster-record.ts';
import { isLongWait } from '../../domain/reconcile/request.ts';
import type { ReconcileResult } from '../../domain/reconcile/result.ts';
import { catchExternalError, ExternalError } from '../../util/errors.ts';
import { formatCount } from '../../util/text.ts';
import { DAY_MS, MINUTE_MS } from '../../util/time.ts';
import type { QueueMessage, WorkerPorts } from './ports.ts';

type StoredAudit = ClusterRecord['audit'];

// Half of the worker's timeout.
const AUDIT_TIMEOUT_MS = MINUTE_MS;
// An outcome must fit in a table item, an event and an SNS message.
const MAX_FINDING_COUNT = 20;
/** Every reconciliation reports these itself, from newer data. */
const RECONCILE_CODES = new Set<string>([
  'version-skew',
  'not-working',
  'no-status',
  'no-node-groups',
  'cluster-unhealthy',
  'loop-failing',
  'group-backoff',
] satisfies FindingCode[]);

/** Returns `lastAudit`, or a new audit if one is due. It runs after the reconciliation, so it delays no update. */
export async function refreshAudit(
  ports: WorkerPorts,
  job: Job,
  { receiveCount }: QueueMessage,
  { autoscaler, error, waitingFor }: ReconcileResult,
  lastAudit: StoredAudit,
): Promise<StoredAudit> {
  if (!ports.getSettings(job).audit) return undefined;
  const auditedAt = ports.getNowMs();
  // Only on the first receive, so that an audit that crashes the worker is not repeated.
  const isDue = job.trigger === 'schedule' && receiveCount === 1 && auditedAt - (lastAudit?.auditedAt ?? 0) >= DAY_MS;
  if (!isDue || !autoscaler || error || (waitingFor && !isLongWait(waitingFor))) return lastAudit;

  const result = await catchExternalError(() => ports.auditCluster(job, autoscaler, auditedAt + AUDIT_TIMEOUT_MS));
  const findings =
    result instanceof ExternalError
      ? [createNotCheckedFinding(`Not checked: the audit. ${result.message}`)]
      : truncateFindings(result.filter(({ code }) => !RECONCILE_CODES.has(code)));
  return { auditedAt, findings };
}

function truncateFindings(findings: Finding[]): Finding[] {
  const excessCount = findings.length - MAX_FINDING_COUNT;
  if (excessCount <= 0) return findings;
  const notice = createNotCheckedFinding(`\`audit\` shows ${formatCount(excessCount, 'more finding')}.`, 'info');
  return [...findings.slice(0, MAX_FINDING_COUNT), notice];
}

export function addAuditFindings(outcome: Outcome, audit: StoredAudit): Outcome {
  const messages = new Set(outcome.findings.map(({ message }) => message));
  const newFindings = audit?.findings.filter(({ message }) => !messages.has(message)) ?? [];
  return { ...outcome, findings: [...outcome.findings, ...newFindings].toSorted(compareBySeverity) };
}
