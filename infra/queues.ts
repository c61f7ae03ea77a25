import type { QueueName } from '../src/app/service/ports.ts';
import { PRODUCT } from '../src/domain/model/settings.ts';
import { DAY_MS, SECOND_MS } from '../src/util/time.ts';
import { buildArn, getResourceArn, type Resource, type Resources } from './cloudformation.ts';

export const WORKER_TIMEOUT_SECONDS = 120;

export type Queue = QueueName | 'dead-letter';

export const formatQueueName = (name: Queue) => `${PRODUCT}-${name}.fifo`;

export const buildQueueArn = (name: QueueName) => buildArn('sqs', formatQueueName(name));

const buildFifoQueue = (name: Queue, retentionDays: number, properties: object = {}): Resource => ({
  Type: 'AWS::SQS::Queue',
  // A retained queue would block a new stack from using its name. The next sweep requeues every cluster.
  DeletionPolicy: 'Delete',
  UpdateReplacePolicy: 'Delete',
  Properties: {
    QueueName: formatQueueName(name),
    FifoQueue: true,
    SqsManagedSseEnabled: true,
    MessageRetentionPeriod: (retentionDays * DAY_MS) / SECOND_MS,
    ...properties,
  },
});

const buildWorkQueue = (name: QueueName) =>
  buildFifoQueue(name, 4, {
    // AWS recommends six times the function timeout, but a terminated worker's rollout must be resumed promptly.
    VisibilityTimeout: WORKER_TIMEOUT_SECONDS + 30,
    // The SQS maximum, because every requeue increments the receive count.
    RedrivePolicy: { deadLetterTargetArn: getResourceArn('DeadLetterQueue'), maxReceiveCount: 1000 },
  });

export const queues: Resources = {
  UrgentQueue: buildWorkQueue('urgent'),
  SweepQueue: buildWorkQueue('sweep'),
  DeadLetterQueue: buildFifoQueue('dead-letter', 14),
};
