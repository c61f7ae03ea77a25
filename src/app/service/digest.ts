// Operators get an urgent outcome immediately, and all others in one digest for each drift check.
import pMap from 'p-map';
import { formatAlert, formatDigest, isUrgent } from '../../domain/notifications/alert.ts';
import { catchExternalError } from '../../util/errors.ts';
import { SECOND_MS } from '../../util/time.ts';
import type { AlertChannel, DigestStore, Notifier, QueueMessage, WorkerPorts } from './ports.ts';

const MAX_ATTEMPTS = 8;
const RETRY_DELAY_MS = 30 * SECOND_MS;
const DELETE_CONCURRENCY = 16;

export const createAlertNotifier = ({ id, sendAlert }: AlertChannel, digests: DigestStore): Notifier => ({
  id,
  isForOperators: true,
  async publish(outcome, isRecovery) {
    if (!isUrgent(outcome) && !isRecovery) return digests.putEntry(id, outcome);
    // Otherwise the digest would report the cluster's earlier outcome after this one.
    await digests.deleteEntry(id, outcome.cluster);
    await sendAlert(formatAlert(outcome));
  },
});

/** Returns the requeue delay in milliseconds. Entries that were not sent stay for the next digest. */
export async function sendDigests(ports: WorkerPorts, { receiveCount }: QueueMessage): Promise<number | undefined> {
  let delayMs: number | undefined;
  for (const channel of ports.alertChannels) {
    const error = await catchExternalError(() => sendDigest(channel, ports.digests));
    if (!error) continue;
    const canRetry = error.retryable && receiveCount < MAX_ATTEMPTS;
    ports.log(canRetry ? 'warning' : 'error', 'digest_failed', { channel: channel.id, message: error.message });
    if (canRetry) delayMs = RETRY_DELAY_MS;
    else ports.addMetric('NeedsAttention', 1);
  }
  return delayMs;
}

async function sendDigest({ id, sendAlert }: AlertChannel, digests: DigestStore): Promise<void> {
  const entries = await digests.listEntries(id);
  const alert = formatDigest(entries.map(({ outcome }) => outcome));
  if (!alert) return;
  await sendAlert(alert);
  await pMap(entries, ({ deleteIfUnchanged }) => deleteIfUnchanged(), { concurrency: DELETE_CONCURRENCY });
}
