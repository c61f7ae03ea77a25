import type { Context } from 'aws-lambda';
import { runBackfill } from '../src/app/service/backfill.ts';
import { createBackfillPorts } from '../src/wiring/backfill.ts';
import { logger, memoizePorts } from '../src/wiring/lambda.ts';

const getPorts = memoizePorts(createBackfillPorts);

export async function handler(payload: unknown, context: Context) {
  logger.addContext(context);
  return runBackfill(getPorts(context), payload, context.awsRequestId);
}
