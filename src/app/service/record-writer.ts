// Writes one cluster's record during one invocation, and publishes its outbox.
import { getSweepIntervalMs } from '../../config/fleet.ts';
import { type ClusterId, formatArn } from '../../domain/model/cluster.ts';
import { parseImage } from '../../domain/model/image.ts';
import {
  type ClusterRecord,
  isRolloutRecorded,
  type Notification,
  updateClusterRecord,
} from '../../domain/notifications/cluster-record.ts';
import type { ReconcileHistory } from '../../domain/reconcile/request.ts';
import { holdsCanarySlot, type ReconcileResult } from '../../domain/reconcile/result.ts';
import { isActive } from '../../domain/rollout/state.ts';
import { catchExternalError, ConflictError, ExternalError } from '../../util/errors.ts';
import type { WorkerPorts } from './ports.ts';

const MAX_MERGE_ATTEMPTS = 3;

/** Each write throws the error of the initial read, if that failed. */
export interface RecordWriter {
  /** The record as it was last read or written. */
  getRecord: () => ClusterRecord | undefined;
  isAvailable: boolean;
  /** Stores `result`, reports its rollout to the canary, and publishes what is due. */
  writeResult: (result: ReconcileResult, history: ReconcileHistory, audit: ClusterRecord['audit']) => Promise<void>;
  /** Leaves the stored outcome as it is. */
  writeHistory: (history: ReconcileHistory) => Promise<void>;
}

/** Does not throw if the table is unavailable, because verification and rollback do not depend on it. */
export async function openRecordWriter(ports: WorkerPorts, cluster: ClusterId): Promise<RecordWriter> {
  const initial = await catchExternalError(() => ports.records.getRecord(cluster));
  let { value: record, revision } = initial instanceof ExternalError ? { value: undefined, revision: 0 } : initial;

  async function tryPutRecord(next: ClusterRecord): Promise<boolean> {
    if (!(await ports.records.putRecord(cluster, next, revision))) return false;
    record = next;
    revision++;
    return true;
  }

  /** Each queue can run a job for this cluster. The other job's record is kept, except that it must not hide a patch. */
  async function mergeActiveRollout(rejected: ClusterRecord): Promise<void> {
    const { activeRollout } = rejected.history;
    if (!activeRollout) return;
    for (let attempt = 0; attempt < MAX_MERGE_ATTEMPTS; attempt++) {
      ({ value: record, revision } = await ports.records.getRecord(cluster));
      if (isRolloutRecorded(record, activeRollout)) return;
      if (await tryPutRecord(record ? { ...record, history: { ...record.history, activeRollout } } : rejected)) return;
    }
  }

  async function putRecord(next: ClusterRecord): Promise<void> {
    if (await tryPutRecord(next)) return;
    await mergeActiveRollout(next);
    throw new ConflictError(`Another worker modified the record of ${formatArn(cluster)}.`);
  }

  return {
    getRecord: () => record,
    isAvailable: !(initial instanceof ExternalError),

    async writeResult(result, history, audit) {
      const { outcome, rollout, baseline } = result;
      if (initial instanceof ExternalError) throw initial;
      const next = updateClusterRecord(record, {
        outcome,
        completedAt: rollout?.completedAt,
        history,
        nowMs: ports.getNowMs(),
        sweepIntervalMs: getSweepIntervalMs(ports.config),
        channels: ports.notifiers,
      });
      if (rollout && (isActive(rollout) || rollout.updatedAt !== next.canaryReportedAt)) {
        // A controller starts a rollout without a slot.
        const options = {
          holdsSlot: holdsCanarySlot(result),
          canLiftQuarantine: history.proposalRecord?.isForced === true,
        };
        if (baseline) await ports.canary.adoptRollout(outcome.cluster, rollout, options);
        else await ports.canary.reportRollout(outcome.cluster, rollout, options);
      }
      // The Deployment, its annotation or the cluster is gone, so no state of the rollout will release the slot.
      const lostRollout = rollout || history.activeRollout ? undefined : record?.history.activeRollout;
      const { tag } = parseImage(lostRollout?.desiredImage ?? '');
      if (tag) await ports.canary.releaseSlot({ clusterArn: outcome.cluster, tag });
      const stored = { ...next, audit, canaryReportedAt: rollout?.updatedAt ?? next.canaryReportedAt };
      await putRecord(stored);

      const { outbox, error } = await publishOutbox(ports, stored.outbox);
      if (outbox.length < stored.outbox.length) await putRecord({ ...stored, outbox });
      if (error) throw error;
    },

    async writeHistory(history) {
      if (initial instanceof ExternalError) throw initial;
      if (record) await putRecord({ ...record, history });
    },
  };
}

/** Publishes in order, and returns what is left: the notifications of channels that failed, or that have no notifier. */
async function publishOutbox(
  { notifiers }: WorkerPorts,
  notifications: Notification[],
): Promise<{ outbox: Notification[]; error?: ExternalError }> {
  const outbox: Notification[] = [];
  let error: ExternalError | undefined;
  for (const notification of notifications) {
    const notifier = notifiers.find(({ id }) => id === notification.channel);
    const isDeliverable = notifier !== undefined && !outbox.some(({ channel }) => channel === notifier.id);
    const result = isDeliverable
      ? await catchExternalError(() => notifier.publish(notification.outcome, notification.isRecovery))
      : undefined;
    if (result instanceof ExternalError) error = result;
    if (!isDeliverable || result instanceof ExternalError) outbox.push(notification);
  }
  return { outbox, error };
}
