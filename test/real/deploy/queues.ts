import { LambdaClient, ListEventSourceMappingsCommand } from '@aws-sdk/client-lambda';
import { GetQueueAttributesCommand } from '@aws-sdk/client-sqs';
import { describe, expect, test } from 'vitest';
import { SERVICE_SCOPE } from '../../../sandbox/aws/principals.ts';
import { clientOptions, endpoint } from '../../support/moto.ts';
import { type Project, listResources } from '../../support/template.ts';
import { formatQueueArn, URGENT_QUEUE_ARN, SWEEP_QUEUE_ARN, sqs } from './fixtures.ts';

const DEAD_LETTER_QUEUE_ARN = formatQueueArn('eks-autoscaler-sync-dead-letter.fifo');
const lambda = new LambdaClient(clientOptions);
const formatQueueUrl = (arn: string) => `${endpoint}/${SERVICE_SCOPE.account}/${arn.split(':').at(-1)}`;

export function defineQueueTests(getProject: () => Project) {
  describe('the queues', () => {
    async function getQueueAttributes(arn: string) {
      const command = new GetQueueAttributesCommand({ QueueUrl: formatQueueUrl(arn), AttributeNames: ['All'] });
      return (await sqs.send(command)).Attributes ?? {};
    }

    test.each([URGENT_QUEUE_ARN, SWEEP_QUEUE_ARN])(
      '%s has a 150 s visibility timeout and a maxReceiveCount of 1000',
      async (arn) => {
        const attributes = await getQueueAttributes(arn);
        expect(attributes).toMatchObject({ FifoQueue: 'true', VisibilityTimeout: '150' });
        expect(JSON.parse(attributes.RedrivePolicy ?? '')).toEqual({
          deadLetterTargetArn: DEAD_LETTER_QUEUE_ARN,
          maxReceiveCount: 1000,
        });
      },
    );

    test('retain dead-letter messages for 14 days', async () => {
      expect(await getQueueAttributes(DEAD_LETTER_QUEUE_ARN)).toMatchObject({
        FifoQueue: 'true',
        MessageRetentionPeriod: '1209600',
      });
    });

    test('are encrypted', () => {
      const queues = listResources(getProject().readTemplate(), 'AWS::SQS::Queue');
      expect(queues.map(({ Properties }) => Properties.SqsManagedSseEnabled)).toEqual([true, true, true]);
    });

    test('invoke the worker with batch size 1 and concurrency 10 (urgent) and 5 (sweep)', async () => {
      const { EventSourceMappings = [] } = await lambda.send(new ListEventSourceMappingsCommand());
      const worker = expect.stringMatching(/:function:eks-autoscaler-sync-worker$/);
      expect(
        Object.fromEntries(
          EventSourceMappings.map((mapping) => [mapping.EventSourceArn, [mapping.FunctionArn, mapping.BatchSize]]),
        ),
      ).toEqual({ [URGENT_QUEUE_ARN]: [worker, 1], [SWEEP_QUEUE_ARN]: [worker, 1] });
      expect(listResources(getProject().readTemplate(), 'AWS::Lambda::EventSourceMapping')).toMatchObject(
        Object.entries({ UrgentQueue: 10, SweepQueue: 5 }).map(([queue, MaximumConcurrency]) => ({
          Properties: {
            EventSourceArn: { 'Fn::GetAtt': [queue, 'Arn'] },
            FunctionResponseTypes: ['ReportBatchItemFailures'],
            ScalingConfig: { MaximumConcurrency },
          },
        })),
      );
    });
  });
}
