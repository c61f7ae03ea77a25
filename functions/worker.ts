import { findJobCluster, processBatch, requeueTimedOutJob } from '../src/app/service/batch.ts';
import { createHandler } from '../src/wiring/handler.ts';
import { memoizePorts } from '../src/wiring/lambda.ts';
import { createWorkerPorts } from '../src/wiring/worker.ts';

const getPorts = memoizePorts(createWorkerPorts);

export const handler = createHandler(
  (event, context, setCluster) => {
    setCluster(findJobCluster(event));
    return processBatch(getPorts(context), event);
  },
  { onTimeout: (event, context) => requeueTimedOutJob(getPorts(context), event) },
);
