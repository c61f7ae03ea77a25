// The autoscaler's pods and ReplicaSets.
import * as z from 'zod';
import type { PodLogOptions } from '../../app/reconcile/ports.ts';
import { decodeRolloutState } from '../../codecs/rollout-state.ts';
import type { Autoscaler } from '../../domain/autoscaler/autoscaler.ts';
import { type HealthFailure, OOM_EXPLANATION, type Pod } from '../../domain/autoscaler/pod.ts';
import type { Workload } from '../../domain/reconcile/observation.ts';
import { STATE_ANNOTATION } from '../../domain/rollout/state.ts';
import { formatExcerpt } from '../../util/text.ts';
import { type ApiClient, createPageSchema } from './api.ts';
import { getContainerEnvironment } from './deployment.ts';
import { hasReadyCondition } from './object-status.ts';
import {
  containerSchema,
  createListSchema,
  createOptionalSchema,
  metadataSchema,
  optionalStringSchema,
  timestampSchema,
} from './objects.ts';
import { formatPath } from './paths.ts';

const causeShape = { reason: optionalStringSchema, message: optionalStringSchema };
const runSchema = createOptionalSchema(
  z.object({ startedAt: timestampSchema, finishedAt: timestampSchema, reason: optionalStringSchema }),
);

const podSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    containers: z.array(containerSchema),
    hostNetwork: createOptionalSchema(z.boolean()),
    hostname: optionalStringSchema,
    nodeName: optionalStringSchema,
  }),
  status: z.object({
    phase: optionalStringSchema,
    conditions: createListSchema(z.object({ type: z.string(), status: z.string(), ...causeShape })),
    containerStatuses: createListSchema(
      z.object({
        name: z.string(),
        restartCount: createOptionalSchema(z.number()),
        state: createOptionalSchema(
          z.object({ waiting: createOptionalSchema(z.object(causeShape)), running: runSchema, terminated: runSchema }),
        ),
        lastState: createOptionalSchema(z.object({ terminated: runSchema })),
      }),
    ),
  }),
});
type PodObject = z.output<typeof podSchema>;

const replicaSetSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ template: z.object({ spec: z.object({ containers: z.array(containerSchema) }) }) }),
});
type ReplicaSet = z.output<typeof replicaSetSchema>;

const podPageSchema = createPageSchema(podSchema);
const replicaSetPageSchema = createPageSchema(replicaSetSchema);

const TEMPLATE_HASH_LABEL = 'pod-template-hash';
// Enough to reach past the usage text or the stack trace that follows a fatal error.
const LOG_TAIL_LINES = 500;
// One loop over 28 groups logs about 650 lines.
const RECENT_LOG_TAIL_LINES = 10_000;

export async function readWorkload(api: ApiClient, autoscaler: Autoscaler): Promise<Workload> {
  const { namespace, selector: labelSelector } = autoscaler;
  // In sequence, because a second connection's handshake takes longer than one request.
  const pods = await api.listItems(podPageSchema, formatPath('pods', { namespace }), { labelSelector });
  const selectedReplicaSets = await api.listItems(replicaSetPageSchema, formatPath('replicasets', { namespace }), {
    labelSelector,
  });
  const replicaSets = selectedReplicaSets.filter(({ metadata }) =>
    metadata.ownerReferences.some(({ name }) => name === autoscaler.name),
  );
  return {
    pods: pods.flatMap((pod) => convertPod(pod, autoscaler.container, replicaSets) ?? []),
    pastRollouts: replicaSets
      .flatMap(({ metadata }) => metadata.annotations[STATE_ANNOTATION] ?? [])
      .map(decodeRolloutState)
      .flatMap((decoded) => (decoded.kind === 'decoded' ? decoded.rollout : [])),
  };
}

/** Undefined for a pod that has terminated, or that lacks the container. */
function convertPod(pod: PodObject, containerName: string, replicaSets: ReplicaSet[]): Pod | undefined {
  const { metadata, spec, status } = pod;
  const isAutoscaler = ({ name }: { name: string }): boolean => name === containerName;
  const container = spec.containers.find(isAutoscaler);
  if (!container || status.phase === 'Failed' || status.phase === 'Succeeded') return undefined;

  const replicaSet = replicaSets.find(
    ({ metadata: { labels } }) => labels[TEMPLATE_HASH_LABEL] === metadata.labels[TEMPLATE_HASH_LABEL],
  );
  const { image = '' } = replicaSet?.spec.template.spec.containers.find(isAutoscaler) ?? container;
  const { restartCount = 0, state, lastState } = status.containerStatuses.find(isAutoscaler) ?? {};
  const lastRun = lastState?.terminated;
  const createdAt = metadata.creationTimestamp ?? 0;
  const { reason, finishedAt } = state?.terminated ?? lastRun ?? {};
  const oomKilledAt = reason === 'OOMKilled' ? (finishedAt ?? state?.running?.startedAt ?? createdAt) : undefined;
  const failure = findPodFailure(pod, state?.waiting);
  return {
    name: metadata.name,
    image,
    hostname: (spec.hostNetwork ? spec.nodeName : spec.hostname) ?? metadata.name,
    onHostNetwork: spec.hostNetwork ?? false,
    createdAt,
    startedAt: state?.running?.startedAt ?? createdAt,
    phase: getPodPhase(pod),
    restartCount,
    lastRunMs: lastRun?.startedAt && lastRun.finishedAt ? lastRun.finishedAt - lastRun.startedAt : undefined,
    environment: getContainerEnvironment(container),
    oomKilledAt,
    failure:
      failure && oomKilledAt !== undefined ? { ...failure, message: `${failure.message} ${OOM_EXPLANATION}` } : failure,
  };
}

function getPodPhase({ metadata: { deletionTimestamp }, status }: PodObject): Pod['phase'] {
  if (deletionTimestamp) return 'terminating';
  if (hasReadyCondition(status.conditions)) return 'ready';
  return status.phase === 'Running' ? 'unready' : 'pending';
}

const FAILURE_REASONS = new Map<string | undefined, HealthFailure['reason']>([
  ['ErrImagePull', 'image-pull'],
  ['ImagePullBackOff', 'image-pull'],
  ['ErrImageNeverPull', 'image-pull'],
  ['InvalidImageName', 'image-pull'],
  ['CrashLoopBackOff', 'crash-loop'],
  ['RunContainerError', 'crash-loop'],
  ['Unschedulable', 'unschedulable'],
]);

function findPodFailure(pod: PodObject, waiting?: { reason?: string; message?: string }): HealthFailure | undefined {
  const cause =
    waiting ?? pod.status.conditions.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  const reason = FAILURE_REASONS.get(cause?.reason);
  const detail = cause?.message ? ` (${formatExcerpt(cause.message, 300)})` : '';
  return reason && { reason, message: `The pod ${pod.metadata.name} reports ${cause?.reason}${detail}.` };
}

export async function readPodLog(
  api: ApiClient,
  { namespace, container }: Autoscaler,
  { name }: Pod,
  { previousRun, sinceSeconds }: PodLogOptions,
): Promise<string> {
  const tailLines = sinceSeconds === undefined ? LOG_TAIL_LINES : RECENT_LOG_TAIL_LINES;
  const query = { container, tailLines, sinceSeconds, previous: previousRun ? 'true' : undefined };
  const response = await api.sendApiRequest(`${formatPath('pods', { namespace, name })}/log`, { query, accept: '*/*' });
  // A pod that has no node has an empty log, with the status 204.
  if (response.status >= 300) throw api.createResponseError(response);
  return response.body;
}
