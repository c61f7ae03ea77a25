// Lists the nodes, pods and events of a cluster page by page.
import * as z from 'zod';
import type { Node, WorkloadPod, ScaleUpDenial } from '../../domain/audit/resources.ts';
import { parseQuantity } from '../../domain/model/quantity.ts';
import { type ApiClient, createPageSchema } from './api.ts';
import { hasDeletionTaint, hasReadyCondition, NON_TERMINATED_POD_SELECTOR } from './object-status.ts';
import {
  createListSchema,
  createOptionalSchema,
  metadataSchema,
  optionalStringSchema,
  stringMapSchema,
  timestampSchema,
} from './objects.ts';
import { formatPath } from './paths.ts';

// A page of the largest pods stays within the response size limit.
const PAGE_SIZE = 250;

const conditionsSchema = createListSchema(
  z.object({ type: z.string(), status: z.string(), reason: optionalStringSchema }),
);

const nodePageSchema = createPageSchema(
  z.object({
    metadata: metadataSchema.pick({
      name: true,
      labels: true,
      annotations: true,
      creationTimestamp: true,
      deletionTimestamp: true,
    }),
    spec: z.object({
      providerID: optionalStringSchema,
      taints: createListSchema(z.object({ key: z.string(), value: optionalStringSchema, effect: z.string() })),
    }),
    status: z.object({ conditions: conditionsSchema, allocatable: stringMapSchema }),
  }),
);

export async function* readNodes(api: ApiClient): AsyncGenerator<Node[]> {
  for await (const { items } of api.listPages(nodePageSchema, formatPath('nodes'), { query: { limit: PAGE_SIZE } })) {
    yield (items ?? []).map(
      ({ metadata: { name, labels, annotations, creationTimestamp = 0, deletionTimestamp }, spec, status }) => ({
        name,
        labels,
        annotations,
        providerId: spec.providerID,
        taints: spec.taints,
        allocatable: status.allocatable,
        instanceId: spec.providerID?.split('/').at(-1),
        createdAtMs: creationTimestamp,
        isInService: !deletionTimestamp && hasReadyCondition(status.conditions) && !hasDeletionTaint(spec.taints),
      }),
    );
  }
}

const containersSchema = createListSchema(
  z.object({
    image: optionalStringSchema,
    restartPolicy: optionalStringSchema,
    resources: createOptionalSchema(z.object({ requests: stringMapSchema })),
  }),
);
const nodeSelectorTermSchema = z.object({
  matchExpressions: createListSchema(
    z.object({ key: z.string(), operator: z.string(), values: createListSchema(z.string()) }),
  ),
});

const podSchema = z.object({
  metadata: z.object({
    namespace: z.string(),
    name: z.string(),
    creationTimestamp: timestampSchema,
    labels: createOptionalSchema(z.object({ 'pod-template-hash': optionalStringSchema })),
    ownerReferences: metadataSchema.shape.ownerReferences,
  }),
  spec: z.object({
    priority: createOptionalSchema(z.number()),
    containers: containersSchema,
    initContainers: containersSchema,
    nodeSelector: stringMapSchema,
    affinity: createOptionalSchema(
      z.object({
        nodeAffinity: createOptionalSchema(
          z.object({
            requiredDuringSchedulingIgnoredDuringExecution: createOptionalSchema(
              z.object({ nodeSelectorTerms: createListSchema(nodeSelectorTermSchema) }),
            ),
          }),
        ),
      }),
    ),
    tolerations: createListSchema(
      z.object({
        key: optionalStringSchema,
        operator: optionalStringSchema,
        value: optionalStringSchema,
        effect: optionalStringSchema,
      }),
    ),
  }),
  status: z.object({ conditions: conditionsSchema, nominatedNodeName: optionalStringSchema }),
});
const podPageSchema = createPageSchema(podSchema);

export async function* readPods(api: ApiClient): AsyncGenerator<WorkloadPod[]> {
  const query = { limit: PAGE_SIZE, fieldSelector: NON_TERMINATED_POD_SELECTOR };
  for await (const { items } of api.listPages(podPageSchema, formatPath('pods'), { query }))
    yield (items ?? []).map(buildPod);
}

function buildPod({ metadata, spec, status }: z.output<typeof podSchema>): WorkloadPod {
  const selectorRequirements = Object.entries(spec.nodeSelector).map(([key, value]) => ({
    key,
    operator: 'In',
    values: [value],
  }));
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const isUnschedulable =
    !status.nominatedNodeName && status.conditions.some(({ reason }) => reason === 'Unschedulable');
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    workload: getWorkloadRef(metadata),
    priority: spec.priority,
    images: spec.containers.map(({ image = '' }) => image),
    createdAtMs: metadata.creationTimestamp ?? 0,
    isUnschedulable,
    requests: isUnschedulable ? sumRequests(spec) : {},
    nodeSelectorTerms: terms?.map(({ matchExpressions }) => [...selectorRequirements, ...matchExpressions]) ?? [
      selectorRequirements,
    ],
    tolerations: spec.tolerations,
  };
}

/** The containers and the sidecars run together. Any other init container runs with the sidecars that precede it. */
function sumRequests({ containers, initContainers }: z.output<typeof podSchema>['spec']): WorkloadPod['requests'] {
  const runningTotals = new Map<string, number>();
  const peakTotals = new Map<string, number>();
  function addRequests({ resources }: (typeof containers)[number], keepsRunning: boolean): void {
    for (const [name, quantity] of Object.entries(resources?.requests ?? {})) {
      const total = (runningTotals.get(name) ?? 0) + (parseQuantity(quantity) ?? 0);
      peakTotals.set(name, Math.max(peakTotals.get(name) ?? 0, total));
      if (keepsRunning) runningTotals.set(name, total);
    }
  }
  for (const container of initContainers) addRequests(container, container.restartPolicy === 'Always');
  for (const container of containers) addRequests(container, true);
  return Object.fromEntries(peakTotals.entries().filter(([, total]) => total > 0));
}

function getWorkloadRef({
  name,
  labels,
  ownerReferences: [owner],
}: z.output<typeof podSchema>['metadata']): WorkloadPod['workload'] {
  if (!owner) return { kind: 'pod', name };
  // A Deployment names its ReplicaSets after itself and the hash.
  const suffix = `-${labels?.['pod-template-hash']}`;
  return owner.kind === 'ReplicaSet' && owner.name.endsWith(suffix)
    ? { kind: 'deployment', name: owner.name.slice(0, -suffix.length) }
    : { kind: owner.kind.toLowerCase(), name: owner.name };
}

const eventPageSchema = createPageSchema(
  z.object({
    involvedObject: z.object({ namespace: optionalStringSchema, name: z.string() }),
    message: optionalStringSchema,
    lastTimestamp: timestampSchema,
  }),
);

export async function* readDenials(api: ApiClient): AsyncGenerator<ScaleUpDenial[]> {
  const query = { fieldSelector: 'reason=NotTriggerScaleUp' };
  for await (const { items } of api.listPages(eventPageSchema, formatPath('events'), { query })) {
    yield (items ?? []).map(({ involvedObject: { namespace, name }, message = '', lastTimestamp }) => ({
      namespace,
      podName: name,
      message,
      reportedAtMs: lastTimestamp,
    }));
  }
}
