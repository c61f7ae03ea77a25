// What the service stores about a cluster between reconciliations.
import { formatImage, parseImage } from '../model/image.ts';
import { type Finding, hasSameLabel, isInSyncOrSkipped, type Outcome } from '../model/outcome.ts';
import { isPodStartFailure, type SyncStatus } from '../model/reasons.ts';
import type { ActiveRollout, ReconcileHistory } from '../reconcile/request.ts';

interface OutcomeSummary extends Pick<Outcome, 'status' | 'reason' | 'image' | 'desiredImage' | 'kubernetesVersion'> {
  /** When the reported rollout completed. It distinguishes two attempts with the same images and the same result. */
  completedAt?: number;
}

export interface Notification {
  /** A notifier's id. */
  channel: string;
  outcome: Outcome;
  /** The outcome ends an `unhealthy` one, so operators receive it as promptly. */
  isRecovery?: boolean;
}

export interface ClusterRecord {
  outcome: Outcome;
  /** When the status or the reason last changed. */
  changedAt: number;
  checkedAt: number;
  staleAt: number;
  history: ReconcileHistory;
  /** The `updatedAt` of the last rollout state that the canary received. */
  canaryReportedAt?: number;
  /** The last daily audit. */
  audit?: { auditedAt: number; findings: Finding[] };
  lastNotified?: OutcomeSummary;
  /** Notifications are stored before they are published, so that neither a crash nor a failed publish loses one. */
  outbox: Notification[];
}

export interface Channel {
  id: string;
  /** True if operators read it, as opposed to programs. */
  isForOperators: boolean;
}

export interface RecordUpdate {
  outcome: Outcome;
  /** When the cluster's last rollout completed. */
  completedAt?: number;
  history: ReconcileHistory;
  nowMs: number;
  sweepIntervalMs: number;
  channels: Channel[];
}

const MAX_OUTBOX_SIZE = 10;
const INCONCLUSIVE_STATUSES = new Set<SyncStatus>(['unhealthy', 'failed', 'skipped']);
// Two missed sweeps, and a margin.
const STALE_SWEEP_COUNT = 2.5;

/** A webhook or a registry outage changes whether the digest is known, not which image is meant. */
const removeDigest = (image?: string): string | undefined =>
  image && formatImage({ ...parseImage(image), digest: undefined });

/** A value that either side lacks is no change. */
const hasChanged = <Value>(previous?: Value, current?: Value): boolean =>
  previous !== undefined && current !== undefined && previous !== current;

export function shouldNotify(outcome: OutcomeSummary, last?: OutcomeSummary): boolean {
  if (outcome.status === 'waiting') return false;
  if (!last || last.image !== outcome.image || hasChanged(last.kubernetesVersion, outcome.kubernetesVersion))
    return true;
  if (hasChanged(last.completedAt, outcome.completedAt)) return true;
  if (hasChanged(removeDigest(last.desiredImage), removeDigest(outcome.desiredImage))) return true;
  return !isSteadyStateAfter(last, outcome) && (last.status !== outcome.status || last.reason !== outcome.reason);
}

/** The state that an update or a rollback settles into is part of that event. */
function isSteadyStateAfter(last: OutcomeSummary, { status, reason }: OutcomeSummary): boolean {
  if (last.status === 'updated') return status === 'in-sync' || reason === 'no-image';
  return last.status === 'rolled-back' && (reason === 'quarantined' || reason === 'retry-later');
}

/** True unless `activeRollout` is newer than the one in `record`. An outage ends a job that finds none in the record. */
export const isRolloutRecorded = (record: ClusterRecord | undefined, activeRollout?: ActiveRollout): boolean =>
  !activeRollout || (record?.history.activeRollout?.patchedAt ?? -Infinity) >= activeRollout.patchedAt;

export function updateClusterRecord(previous: ClusterRecord | undefined, update: RecordUpdate): ClusterRecord {
  const { outcome, history, nowMs, sweepIntervalMs, channels } = update;
  const isUnchanged = previous && hasSameLabel(previous.outcome, outcome);
  const record: ClusterRecord = {
    outbox: [],
    ...previous,
    outcome,
    history,
    changedAt: isUnchanged ? previous.changedAt : nowMs,
    checkedAt: nowMs,
    staleAt: nowMs + STALE_SWEEP_COUNT * sweepIntervalMs,
  };
  const { status, reason, image, desiredImage, kubernetesVersion } = outcome;
  // A daily retry that cannot start a pod interrupts nothing, so it is published once.
  const isHandover = status === 'updated' || (status === 'rolled-back' && !isPodStartFailure(reason));
  const completedAt = isHandover ? update.completedAt : undefined;
  const summary = { status, reason, image, desiredImage, kubernetesVersion, completedAt };
  if (!shouldNotify(summary, record.lastNotified)) return record;

  // Otherwise the first sweep would send operators one message for each healthy cluster.
  const isRoutine = record.lastNotified === undefined && isInSyncOrSkipped(outcome);
  const isRecovery = (record.lastNotified?.status === 'unhealthy' && !INCONCLUSIVE_STATUSES.has(status)) || undefined;
  const notifications = channels
    .filter(({ isForOperators }) => !isForOperators || !isRoutine)
    .map(({ id }) => ({ channel: id, outcome, isRecovery }));
  return {
    ...record,
    lastNotified: summary,
    outbox: [...record.outbox, ...notifications].slice(-MAX_OUTBOX_SIZE),
  };
}
