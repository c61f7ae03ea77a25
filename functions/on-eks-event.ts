import { handleEksEvent } from '../src/app/service/eks-event.ts';
import { createHandler } from '../src/wiring/handler.ts';
import { memoizePorts, createTriggerPorts } from '../src/wiring/lambda.ts';

const getPorts = memoizePorts(createTriggerPorts);

export const handler = createHandler((event, context, setCluster) =>
  handleEksEvent(getPorts(context), event, setCluster),
);
