import { startSweep } from '../src/app/service/drift-check.ts';
import { createHandler } from '../src/wiring/handler.ts';
import { memoizePorts, createTriggerPorts } from '../src/wiring/lambda.ts';

const getPorts = memoizePorts(createTriggerPorts);

export const handler = createHandler((_event, context) =>
  startSweep(getPorts(context), 'schedule', context.awsRequestId),
);
