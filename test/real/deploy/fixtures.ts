// The deployed configuration, and the values that several groups of tests share.
import { SQSClient } from '@aws-sdk/client-sqs';
import { TOPIC_ARN } from '../../support/fleet.ts';
import { clientOptions } from '../../support/moto.ts';

export const FUNCTIONS = ['backfill', 'drift-check', 'on-eks-event', 'worker'];
export const OPERATOR_ARN = 'arn:aws:iam::111111111111:role/sso/platform';
export const CONFIG = `
accounts: [111111111111, 022222222222]
roleName: fleet-sync
driftCheckMinutes: 15
logRetentionDays: 7
eventBusName: outcomes
alertTopicArn: ${TOPIC_ARN}
operators: [${OPERATOR_ARN}]
`;

export const formatQueueArn = (name: string) => `arn:aws:sqs:eu-west-1:111111111111:${name}`;
export const URGENT_QUEUE_ARN = formatQueueArn('eks-autoscaler-sync-urgent.fifo');
export const SWEEP_QUEUE_ARN = formatQueueArn('eks-autoscaler-sync-sweep.fifo');

export const sqs = new SQSClient(clientOptions);
