import * as z from 'zod';
import { clusterNameSchema, type Job, scopeShape, updateIdSchema } from '../../codecs/job.ts';
import {
  formatArn,
  CLUSTER_NAME_PATTERN,
  parseArn,
  isSameScope,
  getScopeWildcard,
} from '../../domain/model/cluster.ts';
import type { Trigger } from '../../domain/releases/image-policy.ts';
import { validateInput } from '../../util/validation.ts';
import { API_CALL, API_CALLS, NATIVE_EVENTS } from './eks-event-types.ts';
import type { TriggerPorts } from './ports.ts';

const eksEventSchema = z.object({
  id: z.string().min(1),
  source: z.literal('aws.eks'),
  'detail-type': z.string(),
  ...scopeShape,
  resources: z.array(z.string()).nullish(),
  detail: z.record(z.string(), z.unknown()),
});
type EksEvent = z.output<typeof eksEventSchema>;

// Older CloudTrail records say `clusterName`, newer ones `name`.
const clusterRefSchema = z
  .object({ name: clusterNameSchema.optional(), clusterName: clusterNameSchema.optional() })
  .nullish();

const apiCallSchema = z.object({
  detail: z.object({
    eventName: z.string(),
    requestParameters: clusterRefSchema,
    responseElements: z
      .object({ cluster: clusterRefSchema, update: z.object({ id: updateIdSchema.optional() }).nullish() })
      .nullish(),
  }),
});

type EksEventResult = { queued: string[] } | { ignored: string };

/** Queues one job for an EKS event. Only the cluster's identity is read from the event. */
export async function handleEksEvent(
  ports: TriggerPorts,
  payload: unknown,
  setCluster: (cluster: string) => void,
): Promise<EksEventResult> {
  const { config, queues, log } = ports;
  const event = validateInput(eksEventSchema, payload, 'Malformed event');
  // The bus accepts the events of the whole organization, so only its units need a listing.
  const isManaged =
    ports.mayManage(event) &&
    (!config.organization?.units || (await ports.listScopes()).some((scope) => isSameScope(scope, event)));
  const result = isManaged
    ? parseJob(event)
    : ignoreEvent(`${event.account}, ${event.region} is outside the configuration`);
  if (result.kind === 'ignored') {
    log('info', 'event_ignored', { message: result.message, eventId: event.id });
    return { ignored: result.message };
  }
  const { job } = result;
  setCluster(formatArn(job));
  await queues.sendJobs('urgent', [job], event.id);
  log('info', 'job_queued', { cluster: formatArn(job), trigger: job.trigger, eventId: event.id });
  return { queued: [formatArn(job)] };
}

type ParseResult = { kind: 'job'; job: Job } | { kind: 'ignored'; message: string };

const ignoreEvent = (message: string): ParseResult => ({ kind: 'ignored', message });

function parseJob(event: EksEvent): ParseResult {
  const { account, region } = event;
  const buildJob = (trigger: Trigger, name?: string): Job =>
    name === undefined ? { ...getScopeWildcard(event), trigger: 'update' } : { account, region, name, trigger };

  if (event['detail-type'] !== API_CALL) {
    const trigger = NATIVE_EVENTS.get(event['detail-type']);
    return trigger
      ? { kind: 'job', job: buildJob(trigger, findClusterName(event)) }
      : ignoreEvent('no upgrade or creation has succeeded');
  }
  if (event.detail.errorCode) return ignoreEvent('the call failed');

  const { eventName, requestParameters, responseElements } = validateInput(
    apiCallSchema,
    event,
    'Malformed event',
  ).detail;
  const trigger = API_CALLS.get(eventName);
  if (!trigger) return ignoreEvent('the call neither upgrades nor creates a cluster');
  const name = [requestParameters, responseElements?.cluster]
    .map((clusterRef) => clusterRef?.name ?? clusterRef?.clusterName)
    .find(Boolean);
  return { kind: 'job', job: { ...buildJob(trigger, name), updateId: name && responseElements?.update?.id } };
}

/** AWS does not document which field of its native events names the cluster, so only unambiguous values are used. */
function findClusterName(event: EksEvent): string | undefined {
  const { resources, detail } = event;
  const arns = [...(resources ?? []), ...Object.values(detail)].flatMap((value) =>
    typeof value === 'string' ? (parseArn(value) ?? []) : [],
  );
  const names = [...arns.filter((arn) => isSameScope(arn, event)).map(({ name }) => name), detail.clusterName];
  return names.find((name): name is string => typeof name === 'string' && CLUSTER_NAME_PATTERN.test(name));
}
