import type { Context } from 'aws-lambda';
import { startSweep } from '../src/app/service/drift-check.ts';
import { logger, memoizePorts, createTriggerPorts } from '../src/wiring/lambda.ts';

const getPorts = memoizePorts(createTriggerPorts);

export async function handler(_event: unknown, context: Context) {
  logger.addContext(context);
  return startSweep(getPorts(context), 'schedule', context.awsRequestId);
}
