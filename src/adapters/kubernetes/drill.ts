// A drill's reads outside its own namespace.
import * as z from 'zod';
import type { Cluster, Node } from '../../app/drill/ports.ts';
import type { Autoscaler } from '../../domain/autoscaler/autoscaler.ts';
import { type ApiClient, createPageSchema } from './api.ts';
import { DRILL_LABEL, HEARTBEAT_ANNOTATION, HOSTNAME_LABEL, NAME_PREFIX } from './drill-objects.ts';
import { createWorkspace } from './drill-workspace.ts';
import { readStatus } from './health-signals.ts';
import { hasDeletionTaint, hasReadyCondition, NON_TERMINATED_POD_SELECTOR } from './object-status.ts';
import {
  createListSchema,
  createOptionalSchema,
  metadataSchema,
  optionalStringSchema,
  timestampSchema,
} from './objects.ts';
import { formatPath } from './paths.ts';

const nodeSchema = z.object({
  metadata: metadataSchema.pick({ name: true, labels: true, annotations: true, creationTimestamp: true }),
  spec: z.object({ taints: createListSchema(z.object({ key: z.string() })) }),
  status: z.object({ conditions: createListSchema(z.object({ type: z.string(), status: z.string() })) }),
});
const nodeListSchema = createPageSchema(nodeSchema);
const podListSchema = createPageSchema(
  z.object({ metadata: metadataSchema, spec: z.object({ priority: createOptionalSchema(z.number()) }) }),
);
const eventListSchema = createPageSchema(
  z.object({
    involvedObject: z.object({ namespace: optionalStringSchema, name: optionalStringSchema }),
    lastTimestamp: timestampSchema,
  }),
);
const namespaceListSchema = createPageSchema(z.object({ metadata: metadataSchema }));

const isOutsideDrill = ({ namespace = '' }: { namespace?: string }): boolean => !namespace.startsWith(NAME_PREFIX);

export const createDrillCluster = (
  api: ApiClient,
  autoscaler: Autoscaler,
): Omit<Cluster, 'listManagedGroupNames' | 'listNodeGroupLabels'> => ({
  readProbeTime: async () => (await readStatus(api, autoscaler))?.probedAt,
  listBackoffs: async () => (await readStatus(api, autoscaler))?.backoffs ?? [],

  async listNodes(label) {
    const query = { limit: 250, labelSelector: label && `${label.key}=${label.value}` };
    return (await api.listItems(nodeListSchema, formatPath('nodes'), query)).map(parseNode);
  },

  async readNode(name) {
    const node = await api.findObject(nodeSchema, formatPath('nodes', { name }));
    return node && parseNode(node);
  },

  async listColocatedPods(nodeName) {
    const fieldSelector = `spec.nodeName=${nodeName},${NON_TERMINATED_POD_SELECTOR}`;
    return (await api.listItems(podListSchema, formatPath('pods'), { fieldSelector }))
      .filter((pod) => isOutsideDrill(pod.metadata))
      .map(({ metadata: { namespace, name, ownerReferences }, spec: { priority = 0 } }) => ({
        name: `${namespace}/${name}`,
        priority,
        isDaemon: ownerReferences.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node'),
      }));
  },

  async hasScaleDownEvent({ name, createdAt }) {
    const fieldSelector = `reason=ScaleDown,involvedObject.kind=Node,involvedObject.name=${name}`;
    // Events of cluster-scoped objects are stored in the default namespace.
    const events = await api.listItems(eventListSchema, formatPath('events', { namespace: 'default' }), {
      fieldSelector,
    });
    // A node's name is derived from its IP address, so an earlier node may have had the same name.
    return events.some(({ lastTimestamp = 0 }) => lastTimestamp >= createdAt);
  },

  async findExternalScaleUp(sinceMs) {
    const events = await api.listItems(eventListSchema, formatPath('events'), {
      fieldSelector: 'reason=TriggeredScaleUp',
    });
    const pod = events.find(
      ({ involvedObject, lastTimestamp = 0 }) => lastTimestamp >= sinceMs && isOutsideDrill(involvedObject),
    )?.involvedObject;
    return pod && `${pod.namespace}/${pod.name}`;
  },

  async listWorkspaces() {
    const namespaces = await api.listItems(namespaceListSchema, formatPath('namespaces'), {
      labelSelector: DRILL_LABEL,
    });
    return namespaces.flatMap(({ metadata: { name, labels, annotations, deletionTimestamp } }) => {
      const [id, heartbeat] = [labels[DRILL_LABEL], annotations[HEARTBEAT_ANNOTATION]];
      return id && heartbeat && name === NAME_PREFIX + id && !deletionTimestamp ? [{ id, heartbeat }] : [];
    });
  },

  getWorkspace: (id) => createWorkspace(api, id),
});

const parseNode = ({
  metadata: { name, labels, annotations, creationTimestamp = 0 },
  spec,
  status,
}: z.output<typeof nodeSchema>): Node => ({
  name,
  hostname: labels[HOSTNAME_LABEL] ?? name,
  labels,
  createdAt: creationTimestamp,
  isReady: hasReadyCondition(status.conditions),
  isScaleDownDisabled: annotations['cluster-autoscaler.kubernetes.io/scale-down-disabled'] === 'true',
  isBeingDeleted: hasDeletionTaint(spec.taints),
});
