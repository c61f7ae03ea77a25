import { handleEksEvent } from '../src/app/service/eks-event.ts';
import type { Queues } from '../src/app/service/ports.ts';
import { formatArn } from '../src/domain/model/cluster.ts';
import { createHandler } from '../src/wiring/handler.ts';
import { memoizePorts, createTriggerPorts } from '../src/wiring/lambda.ts';

const getPorts = memoizePorts(createTriggerPorts);

export const handler = createHandler((event, context, setCluster) => {
  const ports = getPorts(context);
  // The cluster is known once the event has been parsed into a job.
  const sendJobs: Queues['sendJobs'] = (queueName, jobs, idempotencyKey) => {
    setCluster(jobs.map(formatArn).join(', '));
    return ports.queues.sendJobs(queueName, jobs, idempotencyKey);
  };
  return handleEksEvent({ ...ports, queues: { ...ports.queues, sendJobs } }, event);
});
