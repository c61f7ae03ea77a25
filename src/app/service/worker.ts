import { DIGEST_JOB, type Job, jobSchema } from '../../codecs/job.ts';
import { getSweepIntervalMs, isScopeOff } from '../../config/fleet.ts';
import { type ClusterId, formatArn } from '../../domain/model/cluster.ts';
import { type ClusterRecord, isRolloutRecorded } from '../../domain/notifications/cluster-record.ts';
import type { ReconcileHistory } from '../../domain/reconcile/request.ts';
import { advanceHistory, type ReconcileResult } from '../../domain/reconcile/result.ts';
import { catchExternalError, ExternalError, InputError } from '../../util/errors.ts';
import { DAY_MS } from '../../util/time.ts';
import { validateJson } from '../../util/validation.ts';
import { reconcileCluster } from '../reconcile/reconcile.ts';
import { buildScopeFailureOutcome } from '../reconcile/select-clusters.ts';
import { completeAttempt, logRecordError } from './complete-attempt.ts';
import { sendDigests } from './digest.ts';
import type { QueueMessage, WorkerPorts } from './ports.ts';
import { openRecordWriter } from './record-writer.ts';

/** Returns the requeue delay in milliseconds, or undefined if the message can be deleted. */
export async function processMessage(ports: WorkerPorts, message: QueueMessage): Promise<number | undefined> {
  if (message.body === DIGEST_JOB) return sendDigests(ports, message);
  try {
    const job = validateJson(jobSchema, message.body, 'Malformed message');
    if (!ports.mayManage(job)) {
      throw new InputError(`Account ${job.account}, region ${job.region} is outside the configuration`);
    }
    return await (job.name === '*' ? processScopeJob(ports, job, message) : processClusterJob(ports, job, message));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    ports.log('error', 'message_rejected', { message: error.message, messageId: message.id });
    return undefined;
  }
}

/** Queues a job for each cluster of one account and region, preferred canaries first. */
async function processScopeJob(ports: WorkerPorts, job: Job, message: QueueMessage): Promise<number | undefined> {
  const clusters = await catchExternalError(async () => {
    const listed = isScopeOff(ports.config, job) ? [] : await ports.eks.listClusters(job);
    const byPreference = Map.groupBy(listed, (cluster) => ports.getSettings(cluster).canary);
    const jobs = [true, false]
      .flatMap((isPreferred) => byPreference.get(isPreferred) ?? [])
      .map((cluster) => ({ ...cluster, trigger: job.trigger }));
    await ports.queues.sendJobs(message.queueName, jobs, message.id);
    return listed;
  });
  if (clusters instanceof ExternalError) {
    const result = { outcome: buildScopeFailureOutcome(job, clusters), error: clusters };
    return completeAttempt(ports, { job, message, writer: await openRecordWriter(ports, job) }, result);
  }
  const error = await catchExternalError(() => pruneRecords(ports, job, clusters));
  if (error) logRecordError(ports, job, error);
  return undefined;
}

/** Deletes the records and the failures of deleted clusters, and the record of an earlier failure to list the scope. */
async function pruneRecords({ records, canary, config }: WorkerPorts, job: Job, clusters: ClusterId[]): Promise<void> {
  const obsoleteNames = new Set(await records.listRecordNames(job)).difference(
    new Set(clusters.map(({ name }) => name)),
  );
  // The clusters of a scope that is off are not listed, and still exist.
  const deletedNames = isScopeOff(config, job) ? [] : [...obsoleteNames].filter((name) => name !== '*');
  const deletedArns = deletedNames.map((name) => formatArn({ ...job, name }));
  if (deletedArns.length > 0)
    for (const imageKey of await records.listImageKeys()) await canary.removeClusters(imageKey, deletedArns);
  for (const name of obsoleteNames) await records.deleteRecord({ ...job, name });
}

async function processClusterJob(ports: WorkerPorts, job: Job, message: QueueMessage): Promise<number | undefined> {
  const writer = await openRecordWriter(ports, job);
  const record = writer.getRecord();
  const history = record ? selectHistory(ports, job, record) : {};

  async function recordPendingPatch(result: ReconcileResult): Promise<void> {
    const error = await catchExternalError(() =>
      writer.writeResult(result, advanceHistory(history, result, ports.getNowMs()), record?.audit),
    );
    if (!error) return;
    if (!isRolloutRecorded(writer.getRecord(), result.activeRollout)) throw error;
    logRecordError(ports, job, error);
  }

  const { trigger, updateId, force } = job;
  const isPollingForMerge = record?.history.waitingFor === 'merge' && record.checkedAt >= message.sentAt;
  const lastOutcome = isPollingForMerge && message.receiveCount > 1 ? record.outcome : undefined;
  const readsLog = isDailyCheckDue(ports, history.logReadAt);
  const request = {
    cluster: job,
    trigger,
    updateId,
    force,
    readsLog,
    requestedAt: message.sentAt,
    history,
    lastOutcome,
  };
  return completeAttempt(
    ports,
    { job, message, writer },
    await reconcileCluster({ ...ports, recordPendingPatch }, request),
  );
}

/** True if the next sweep would be a day or more after `checkedAt`. */
const isDailyCheckDue = ({ config, getNowMs }: WorkerPorts, checkedAt = 0): boolean =>
  getNowMs() + getSweepIntervalMs(config) - checkedAt >= DAY_MS;

/** Omits `deploymentRef` to make the reconciliation search the cluster, which finds any second autoscaler. */
function selectHistory(
  ports: WorkerPorts,
  { trigger }: Job,
  { history, outcome: { status } }: ClusterRecord,
): ReconcileHistory {
  const isSearchDue = isDailyCheckDue(ports, history.searchedAt);
  const isRoutineSweep = trigger === 'schedule' && (status === 'in-sync' || status === 'updated') && !isSearchDue;
  return isRoutineSweep || history.waitingFor || history.activeRollout
    ? history
    : { ...history, deploymentRef: undefined };
}
