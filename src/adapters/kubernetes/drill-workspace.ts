// The requests in a drill's own namespace, including all of its writes.
import pRetry from 'p-retry';
import * as z from 'zod';
import type { DrillPod, ScaleUpEvent, Workspace } from '../../app/drill/ports.ts';
import { formatKubectl } from '../../domain/autoscaler/fixes/syntax.ts';
import { formatExcerpt } from '../../util/text.ts';
import { type ApiClient, type ApiRequest, createPageSchema } from './api.ts';
import {
  buildHeartbeatAnnotation,
  buildNamespace,
  buildPod,
  buildPriorityClass,
  DRILL_LABEL,
  GUARD_LABEL,
  NAME_PREFIX,
} from './drill-objects.ts';
import { NON_TERMINATED_POD_SELECTOR } from './object-status.ts';
import { createListSchema, createOptionalSchema, metadataSchema, optionalStringSchema } from './objects.ts';
import { formatPath } from './paths.ts';

const waitingStateSchema = z.object({ reason: optionalStringSchema, message: optionalStringSchema });
const podSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ nodeName: optionalStringSchema }),
  status: z.object({
    phase: optionalStringSchema,
    nominatedNodeName: optionalStringSchema,
    conditions: createListSchema(z.object({ reason: optionalStringSchema })),
    containerStatuses: createListSchema(
      z.object({ state: z.object({ waiting: createOptionalSchema(waitingStateSchema) }) }),
    ),
  }),
});
const podListSchema = createPageSchema(podSchema);
const eventSchema = z.object({
  involvedObject: z.object({ name: optionalStringSchema }),
  reason: optionalStringSchema,
  message: optionalStringSchema,
  count: createOptionalSchema(z.number()),
});
const eventListSchema = createPageSchema(eventSchema);
const uidSchema = z.object({ metadata: z.object({ uid: z.string() }) });

export function createWorkspace(api: ApiClient, id: string): Workspace {
  const namespace = NAME_PREFIX + id;
  const namespacePath = formatPath('namespaces', { name: namespace });
  const podsPath = formatPath('pods', { namespace });
  const labelSelector = `${DRILL_LABEL}=${id}`;

  async function sendWrite(path: string, request: ApiRequest, ignoredStatus?: number): Promise<void> {
    const response = await api.sendApiRequest(path, request);
    if (response.status >= 300 && response.status !== ignoredStatus) throw api.createResponseError(response);
  }
  // Every name is unique to this drill, so HTTP 409 means that the request was sent twice.
  const sendCreate = (path: string, body: object): Promise<void> => sendWrite(path, { method: 'POST', body }, 409);
  const sendDelete = (path: string, query?: ApiRequest['query']): Promise<void> =>
    sendWrite(path, { method: 'DELETE', query }, 404);

  return {
    namespace,
    deleteCommand: formatKubectl(api.kubeContext, 'delete', 'namespace', namespace),

    createNamespace: () => sendCreate(formatPath('namespaces'), buildNamespace(id)),

    async createPriorityClasses(priorities) {
      const { uid } = (await api.readObject(uidSchema, namespacePath)).metadata;
      for (const [tier, value] of Object.entries(priorities))
        await sendCreate(formatPath('priorityclasses'), buildPriorityClass(id, uid, tier, value));
    },

    sendHeartbeat: () =>
      sendWrite(namespacePath, {
        method: 'PATCH',
        contentType: 'application/merge-patch+json',
        body: { metadata: { annotations: buildHeartbeatAnnotation() } },
      }),

    // Admission rejects a pod until its cache contains the new priority class and service account.
    createPod: (request) => pRetry(() => sendCreate(podsPath, buildPod(id, request)), { retries: 5, minTimeout: 200 }),

    async readPod(name) {
      const pod = await api.findObject(podSchema, formatPath('pods', { namespace, name }));
      return pod && parsePod(pod);
    },

    async listGuardPods() {
      const query = { labelSelector: GUARD_LABEL, fieldSelector: NON_TERMINATED_POD_SELECTOR };
      const pods = await api.listItems(podListSchema, podsPath, query);
      return pods.filter(({ metadata }) => !metadata.deletionTimestamp).map(parsePod);
    },

    listScaleUpEvents: async () =>
      (await api.listItems(eventListSchema, formatPath('events', { namespace }))).flatMap(parseScaleUpEvent),

    deletePod: (name) => sendDelete(formatPath('pods', { namespace, name }), { gracePeriodSeconds: 1 }),

    deleteTestPods: () =>
      sendDelete(podsPath, { labelSelector: `${labelSelector},!${GUARD_LABEL}`, gracePeriodSeconds: 1 }),

    async deleteAll() {
      // The requests are independent. The pods are deleted explicitly because namespace finalization can hang.
      const results = await Promise.allSettled([
        sendDelete(podsPath, { labelSelector, gracePeriodSeconds: 1 }),
        sendDelete(formatPath('priorityclasses'), { labelSelector }),
        sendDelete(namespacePath),
      ]);
      for (const result of results) if (result.status === 'rejected') throw result.reason;
    },
  };
}

function parsePod({ metadata: { creationTimestamp = 0 }, spec, status }: z.output<typeof podSchema>): DrillPod {
  const pullFailure = status.containerStatuses
    .map(({ state }) => state.waiting)
    .find((waiting) => waiting?.reason === 'ImagePullBackOff' || waiting?.reason === 'InvalidImageName');
  const isRunning = status.phase === 'Running';
  return {
    createdAt: creationTimestamp,
    nodeName: spec.nodeName,
    isUnschedulable: status.conditions.some(({ reason }) => reason === 'Unschedulable'),
    nominatedNodeName: status.nominatedNodeName,
    isAdmitted: isRunning || status.containerStatuses.length > 0,
    isRunning,
    imagePullError: pullFailure && formatExcerpt(pullFailure.message ?? 'its image cannot be pulled.'),
  };
}

function parseScaleUpEvent({
  involvedObject,
  reason,
  message = '',
  count,
}: z.output<typeof eventSchema>): ScaleUpEvent[] {
  const event = { podName: involvedObject.name ?? '', message: formatExcerpt(message) };
  if (reason === 'NotTriggerScaleUp') return [{ ...event, requestedNodeCount: 0 }];
  if (reason !== 'TriggeredScaleUp') return [];
  // Example message: pod triggered scale-up: [{general 2->3 (max: 5)}]
  const sizeIncrease = [...message.matchAll(/ (\d+)->(\d+) /g)].reduce(
    (sum, [, oldSize, newSize]) => sum + Number(newSize) - Number(oldSize),
    0,
  );
  return [{ ...event, requestedNodeCount: Math.max(sizeIncrease, 1) * (count || 1) }];
}
