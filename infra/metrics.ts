// The metrics that the alarms and the dashboard read.
import { PRODUCT } from '../src/domain/model/settings.ts';
import { formatResourceName, type FunctionName } from './names.ts';
import { type Queue, formatQueueName } from './queues.ts';

export type Metric = [namespace: string, name: string, dimension: string, value: string];

export const buildServiceMetric = (name: string): Metric => [PRODUCT, name, 'service', PRODUCT];

export const buildFunctionMetric = (name: string, functionName: FunctionName): Metric => [
  'AWS/Lambda',
  name,
  'FunctionName',
  formatResourceName(functionName),
];

export const buildQueueMetric = (name: string, queue: Queue): Metric => [
  'AWS/SQS',
  name,
  'QueueName',
  formatQueueName(queue),
];
