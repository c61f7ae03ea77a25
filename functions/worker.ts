import type { Context } from 'aws-lambda';
import { processBatch } from '../src/app/service/batch.ts';
import { logger, memoizePorts } from '../src/wiring/lambda.ts';
import { createWorkerPorts } from '../src/wiring/worker.ts';

const getPorts = memoizePorts(createWorkerPorts);

export async function handler(event: unknown, context: Context) {
  logger.addContext(context);
  return processBatch(getPorts(context), event);
}
