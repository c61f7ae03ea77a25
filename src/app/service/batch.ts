import type { SQSBatchResponse } from 'aws-lambda';
import * as z from 'zod';
import { jobSchema } from '../../codecs/job.ts';
import { formatArn } from '../../domain/model/cluster.ts';
import { getErrorMessage, InputError } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { SECOND_MS } from '../../util/time.ts';
import { validateInput, validateJson } from '../../util/validation.ts';
import type { QueueMessage, WorkerPorts } from './ports.ts';
import { processMessage } from './worker.ts';

const recordSchema = z.object({
  messageId: z.string(),
  receiptHandle: z.string(),
  body: z.string(),
  eventSourceARN: z.string(),
  attributes: z.object({ SentTimestamp: z.coerce.number(), ApproximateReceiveCount: z.coerce.number() }),
});

// The event source mappings have a batch size of 1.
const sqsEventSchema = z.object({ Records: z.tuple([recordSchema]) });

// Long enough for the invocation to end before another worker receives the job.
const TIMEOUT_REQUEUE_DELAY_MS = 5 * SECOND_MS;

const parseRecord = (event: unknown): z.output<typeof recordSchema> =>
  validateInput(sqsEventSchema, event, 'Malformed event').Records[0];

function parseMessage({ queues }: WorkerPorts, event: unknown): QueueMessage {
  const { messageId, receiptHandle, body, eventSourceARN, attributes } = parseRecord(event);
  return {
    id: messageId,
    body,
    queueName: queues.getQueueName(eventSourceARN),
    receiptHandle,
    sentAt: attributes.SentTimestamp,
    receiveCount: attributes.ApproximateReceiveCount,
  };
}

/** If this fails, the queue's own visibility timeout applies, which is only longer. */
const requeueMessage = ({ queues, log }: WorkerPorts, message: QueueMessage, delayMs: number): Promise<void> =>
  queues
    .changeVisibility(message, Math.ceil(delayMs / SECOND_MS))
    .catch((error) => log('warning', 'postpone_failed', { message: formatExcerpt(getErrorMessage(error)) }));

/**
 * Requeues a job by changing its message's visibility and reporting it as failed. Sending a new message would not work,
 * because Lambda ends such a chain after 16 invocations.
 */
export async function processBatch(ports: WorkerPorts, event: unknown): Promise<SQSBatchResponse> {
  const message = parseMessage(ports, event);
  const delayMs = await processMessage(ports, message);
  if (delayMs === undefined) return { batchItemFailures: [] };
  await requeueMessage(ports, message, delayMs);
  return { batchItemFailures: [{ itemIdentifier: message.id }] };
}

export const requeueTimedOutJob = (ports: WorkerPorts, event: unknown): Promise<void> =>
  requeueMessage(ports, parseMessage(ports, event), TIMEOUT_REQUEUE_DELAY_MS);

/** Returns the ARN of the job's cluster, or undefined for a digest job or a malformed `event`. */
export function findJobCluster(event: unknown): string | undefined {
  try {
    return formatArn(validateJson(jobSchema, parseRecord(event).body, 'Malformed message'));
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}
