import type { Context } from 'aws-lambda';
import { handleEksEvent } from '../src/app/service/eks-event.ts';
import { logger, memoizePorts, createTriggerPorts } from '../src/wiring/lambda.ts';

const getPorts = memoizePorts(createTriggerPorts);

export async function handler(event: unknown, context: Context) {
  logger.addContext(context);
  return handleEksEvent(getPorts(context), event);
}
