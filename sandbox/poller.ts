// Lambda's event source mapping: receives one message per invocation, and deletes each processed message.
import { setTimeout as sleep } from 'node:timers/promises';
import type { QueueName } from '../src/app/service/ports.ts';
import { getErrorMessage } from '../src/util/errors.ts';
import { QUEUE_NAMES, formatQueueName, type Queues, VISIBILITY_SECONDS } from './aws/queues.ts';
import { advanceClock } from './clock.ts';
import type { Json } from './cluster/admin.ts';

export interface DrainOptions {
  /** Stops early, leaving messages queued, once `until` returns true or `seconds` have elapsed on the clock. */
  until?: () => boolean | Promise<boolean>;
  seconds?: number;
  /** The maximum number of concurrent invocations per queue. */
  concurrency?: number;
  /** Also keeps the two queues from overlapping, so that one environment, with its caches, takes every invocation. */
  isSerial?: boolean;
}

const DRAIN_TIMEOUT_SECONDS = 6 * 3600;

/** With `realTime`, idle time cannot be skipped, so in-flight messages are made visible early instead. */
export function createPoller(queues: Queues, invokeWorker: (event: Json) => Promise<Json>, realTime: boolean) {
  /** The error messages of failed invocations. */
  const errors: string[] = [];

  async function deliverMessage(queueName: QueueName, { MessageId, ReceiptHandle, Body, Attributes }: Json) {
    queues.inFlightMessages.set(ReceiptHandle, { queueName, visibleAt: Date.now() + VISIBILITY_SECONDS * 1000 });
    const eventSourceARN = `arn:aws:sqs:eu-west-1:000000000000:${formatQueueName(queueName)}`;
    const record = {
      messageId: MessageId,
      receiptHandle: ReceiptHandle,
      body: Body,
      attributes: Attributes,
      eventSourceARN,
    };
    const response = await invokeWorker({ Records: [record] }).catch(
      (error: unknown) => void errors.push(getErrorMessage(error)),
    );
    if (response?.batchItemFailures.length !== 0) return;
    queues.inFlightMessages.delete(ReceiptHandle);
    await queues.callAction('DeleteMessage', queueName, { ReceiptHandle });
  }

  async function waitForVisibility(deadline: number) {
    if (realTime) await sleep(200);
    else
      advanceClock(
        Math.min(deadline, ...[...queues.inFlightMessages.values()].map(({ visibleAt }) => visibleAt)) - Date.now(),
      );
    for (const [ReceiptHandle, { queueName, visibleAt }] of queues.inFlightMessages) {
      if (!realTime && visibleAt > Date.now()) continue;
      queues.inFlightMessages.delete(ReceiptHandle);
      await queues.callAction('ChangeMessageVisibility', queueName, { ReceiptHandle, VisibilityTimeout: 0 });
    }
  }

  /** Delivers messages until the queues are empty. */
  async function drain({ until = () => false, seconds, concurrency = 1, isSerial }: DrainOptions = {}) {
    const deadline = Date.now() + (seconds ?? DRAIN_TIMEOUT_SECONDS) * 1000;
    const activeDeliveries = new Map<Promise<unknown>, QueueName>();
    while (!(await until()) && Date.now() < deadline) {
      const wasIdle = activeDeliveries.size === 0;
      for (const queueName of QUEUE_NAMES) {
        if (isSerial && activeDeliveries.size > 0) break;
        const MaxNumberOfMessages =
          concurrency -
          [...activeDeliveries.values()].filter((activeQueueName) => activeQueueName === queueName).length;
        const input = { MaxNumberOfMessages, MessageSystemAttributeNames: ['All'] };
        const { Messages = [] } =
          MaxNumberOfMessages > 0 ? await queues.callAction('ReceiveMessage', queueName, input) : {};
        for (const message of Messages) {
          const delivery: Promise<unknown> = deliverMessage(queueName, message).then(() =>
            activeDeliveries.delete(delivery),
          );
          activeDeliveries.set(delivery, queueName);
        }
      }
      // Also polls every 100 ms, because the other queue may receive a message during a delivery.
      if (activeDeliveries.size > 0)
        await Promise.race([...activeDeliveries.keys(), sleep(100, undefined, { ref: false })]);
      else if (wasIdle && queues.inFlightMessages.size === 0) return;
      else if (wasIdle) await waitForVisibility(deadline);
    }
    await Promise.all(activeDeliveries.keys());
    if (seconds === undefined && Date.now() >= deadline)
      throw new Error(
        `The queues were not empty after ${DRAIN_TIMEOUT_SECONDS} s. Last worker error: ${errors.at(-1)}`,
      );
  }

  return { drain, errors };
}
