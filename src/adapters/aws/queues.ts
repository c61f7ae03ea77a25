import { hash } from 'node:crypto';
import { ChangeMessageVisibilityCommand, SendMessageBatchCommand, SQSClient } from '@aws-sdk/client-sqs';
import pMap from 'p-map';
import pRetry from 'p-retry';
import type { QueueName, Queues } from '../../app/service/ports.ts';
import { DIGEST_JOB } from '../../codecs/job.ts';
import { formatArn } from '../../domain/model/cluster.ts';
import { getBaseOptions, callAws, PARTIAL_FAILURE_RETRIES } from './client.ts';

interface Message {
  group: string;
  body: string;
}

const BATCH_SIZE = 10;
// An organization has thousands of scopes, which `drift-check` must queue within its timeout.
const BATCH_CONCURRENCY = 8;

// Group and deduplication ids are limited to 128 characters, and an ARN can be longer.
const buildBatchEntry = ({ group, body }: Message, index: number, idempotencyKey: string) => ({
  Id: String(index),
  MessageBody: body,
  MessageGroupId: hash('sha256', group),
  MessageDeduplicationId: hash('sha256', `${idempotencyKey} ${group}`),
});

export function createQueues(urls: Record<QueueName, string>): Queues {
  const sqs = new SQSClient({ ...getBaseOptions(), useQueueUrlAsEndpoint: false });

  async function sendBatch(queueName: QueueName, messages: Message[], idempotencyKey: string) {
    const Entries = messages.map((message, index) => buildBatchEntry(message, index, idempotencyKey));
    // Entries can fail in an HTTP 200 response. Deduplication makes it safe to resend the whole batch.
    await pRetry(async () => {
      const { Failed: [failedEntry] = [] } = await sqs.send(
        new SendMessageBatchCommand({ QueueUrl: urls[queueName], Entries }),
      );
      if (failedEntry) throw new Error(`an entry was rejected: ${failedEntry.Code}`);
    }, PARTIAL_FAILURE_RETRIES);
  }

  return {
    getQueueName: (queueArn) => (urls.sweep.endsWith(`/${queueArn.split(':').at(-1)}`) ? 'sweep' : 'urgent'),

    async sendJobs(queueName, jobs, idempotencyKey) {
      const messages = jobs.map((job) => ({ group: formatArn(job), body: JSON.stringify(job) }));
      const batches = Map.groupBy(messages, (_, index) => Math.floor(index / BATCH_SIZE)).values();
      // Clusters stay in order, because preferred canaries come first.
      const concurrency = jobs[0]?.name === '*' ? BATCH_CONCURRENCY : 1;
      await pMap(batches, (batch) => callAws('sqs:SendMessage', () => sendBatch(queueName, batch, idempotencyKey)), {
        concurrency,
      });
    },

    sendDigestJob: (idempotencyKey) =>
      callAws('sqs:SendMessage', () => sendBatch('sweep', [{ group: 'digest', body: DIGEST_JOB }], idempotencyKey)),

    async changeVisibility({ queueName, receiptHandle }, timeoutSeconds) {
      const input = { QueueUrl: urls[queueName], ReceiptHandle: receiptHandle, VisibilityTimeout: timeoutSeconds };
      await callAws('sqs:ChangeMessageVisibility', () => sqs.send(new ChangeMessageVisibilityCommand(input)));
    },
  };
}
