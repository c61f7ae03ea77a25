import { runBackfill } from '../src/app/service/backfill.ts';
import { createBackfillPorts } from '../src/wiring/backfill.ts';
import { createHandler } from '../src/wiring/handler.ts';
import { memoizePorts } from '../src/wiring/lambda.ts';

const getPorts = memoizePorts(createBackfillPorts);

export const handler = createHandler((payload, context, setCluster) => {
  if (payload instanceof Object && 'clusters' in payload && Array.isArray(payload.clusters))
    setCluster(payload.clusters.filter((selector) => typeof selector === 'string').join(', '));
  return runBackfill(getPorts(context), payload, context.awsRequestId);
});
