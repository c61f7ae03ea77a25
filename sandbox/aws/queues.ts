import { buildApp } from 'fauxqs';
import type { QueueName } from '../../src/app/service/ports.ts';
import type { Response } from '../server.ts';

export const VISIBILITY_SECONDS = 150;
export const QUEUE_NAMES: QueueName[] = ['urgent', 'sweep'];

export const formatQueueName = (queueName: QueueName) => `eks-autoscaler-sync-${queueName}.fifo`;

export type Queues = Awaited<ReturnType<typeof startQueues>>;

/** The service's FIFO queues, in the fauxqs emulator. */
export async function startQueues() {
  const app = buildApp({ logger: false });
  const getUrl = (queueName: QueueName) => `http://127.0.0.1/000000000000/${formatQueueName(queueName)}`;
  /** The end of each in-flight message's visibility timeout, by receipt handle. */
  const inFlightMessages = new Map<string, { queueName: QueueName; visibleAt: number }>();

  const injectRequest = (action: string, input: object) =>
    app.inject({
      method: 'POST',
      url: '/',
      headers: { 'content-type': 'application/x-amz-json-1.0', 'x-amz-target': `AmazonSQS.${action}` },
      payload: JSON.stringify(input),
    });

  for (const queueName of QUEUE_NAMES) {
    await injectRequest('CreateQueue', {
      QueueName: formatQueueName(queueName),
      Attributes: { VisibilityTimeout: String(VISIBILITY_SECONDS) },
    });
  }

  return {
    getUrl,
    inFlightMessages,
    callAction: async (action: string, queueName: QueueName, input: object) =>
      (await injectRequest(action, { QueueUrl: getUrl(queueName), ...input })).json(),

    async handleRequest(
      action: string,
      input: { ReceiptHandle?: string; VisibilityTimeout?: number },
    ): Promise<Response> {
      const { statusCode, body } = await injectRequest(action, input);
      const message = inFlightMessages.get(input.ReceiptHandle ?? '');
      if (message && statusCode === 200) message.visibleAt = Date.now() + (input.VisibilityTimeout ?? 0) * 1000;
      return { status: statusCode, body };
    },

    [Symbol.asyncDispose]: () => app.close(),
  };
}
