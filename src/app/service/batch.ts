import type { SQSBatchResponse } from 'aws-lambda';
import * as z from 'zod';
import { getErrorMessage } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { SECOND_MS } from '../../util/time.ts';
import { validateInput } from '../../util/validation.ts';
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

/**
 * Requeues a job by changing its message's visibility and reporting it as failed. Sending a new message would not work,
 * because Lambda ends such a chain after 16 invocations.
 */
export async function processBatch(ports: WorkerPorts, event: unknown): Promise<SQSBatchResponse> {
  const [{ messageId, receiptHandle, body, eventSourceARN, attributes }] = validateInput(
    sqsEventSchema,
    event,
    'Malformed event',
  ).Records;
  const message: QueueMessage = {
    id: messageId,
    body,
    queueName: ports.queues.getQueueName(eventSourceARN),
    receiptHandle,
    sentAt: attributes.SentTimestamp,
    receiveCount: attributes.ApproximateReceiveCount,
  };
  const delayMs = await processMessage(ports, message);
  if (delayMs === undefined) return { batchItemFailures: [] };

  // If this fails, the queue's own visibility timeout applies, which is only longer.
  await ports.queues
    .changeVisibility(message, Math.ceil(delayMs / SECOND_MS))
    .catch((error) => ports.log('warning', 'postpone_failed', { message: formatExcerpt(getErrorMessage(error)) }));
  return { batchItemFailures: [{ itemIdentifier: messageId }] };
}
