// Simulates Cluster Autoscaler's scaling loop: it lists the pods, and adds and removes nodes.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type AdminClient, applyObjects, type Json, MERGE_PATCH } from '../cluster/admin.ts';
import { findAutoscalerContainer } from '../cluster/autoscaler.ts';
import { formatYamlStatus } from '../cluster/status-text.ts';
import { addNode, listItems, NODE_CPU_MILLICORES, removePod, runKubelet } from './nodes.ts';

export type Fault =
  | 'stalls'
  | 'never-scales-up'
  | 'never-scales-down'
  | 'adds-five-nodes'
  | 'never-registers-nodes'
  | 'scales-up-for-expendable'
  | 'ignores-pods-at-cutoff'
  | 'removes-busy-nodes'
  | 'ignores-preemption'
  | 'keeps-nodes-for-expendable'
  | 'evicts-unevictable-pods';

const SCAN_INTERVAL_MS = 200;
const UNNEEDED_TIME_MS = 1000;
const PRIORITY_CUTOFF = -10;
const MIN_GROUP_SIZE = 1;
const UTILIZATION_THRESHOLD = 0.5;
const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const SCALE_DOWN_DISABLED = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';

/** The autoscaler flags that match the simulation's timing. */
export const SCALER_FLAGS = [
  `--scan-interval=${SCAN_INTERVAL_MS}ms`,
  `--scale-down-unneeded-time=${UNNEEDED_TIME_MS}ms`,
  '--scale-down-delay-after-add=0s',
  '--unremovable-node-recheck-timeout=0s',
  '--max-node-provision-time=1m',
];

interface Scaler extends AsyncDisposable {
  faults: Set<Fault>;
  /** Maps a pod's name to a hook that runs after the pod is scheduled and before it starts. */
  beforeStart: Map<string, (nodeName: string) => Promise<void>>;
}

/** `groups` contains each group's labels. Each group starts at its minimum size of one node. */
export async function startScaler(admin: AdminClient, groups: Json[], faults = new Set<Fault>()): Promise<Scaler> {
  const firstLoopAt = Date.now();
  const processedPodUids = new Set<string>();
  const lastNeededAtByNode = new Map<string, number>();
  const beforeStart: Scaler['beforeStart'] = new Map();
  const addGroupNode = (labels: Json): Promise<void> => addNode(admin, `node-${randomUUID().slice(0, 8)}`, labels);
  for (const labels of groups) await addGroupNode(labels);

  async function recordEvent(involvedObject: Json, reason: string, message: string): Promise<void> {
    const metadata = { namespace: involvedObject.namespace ?? 'default', name: randomUUID() };
    const event = { metadata, involvedObject, reason, message, count: 1, lastTimestamp: new Date().toISOString() };
    await admin('POST', `/api/v1/namespaces/${metadata.namespace}/events`, event);
  }

  function needsNewNode({ metadata, spec, status }: Json): boolean {
    if (processedPodUids.has(metadata.uid) || spec.nodeName) return false;
    if (!status.conditions?.some(({ reason }: Json) => reason === 'Unschedulable')) return false;
    if (status.nominatedNodeName) return faults.has('ignores-preemption');
    if (spec.priority === PRIORITY_CUTOFF) return !faults.has('ignores-pods-at-cutoff');
    return spec.priority > PRIORITY_CUTOFF || faults.has('scales-up-for-expendable');
  }

  async function scaleUpForPod(pod: Json, nodes: Json[]): Promise<void> {
    const { namespace, name, uid } = pod.metadata;
    const podRef = { kind: 'Pod', namespace, name, uid };
    const labels = groups.find((groupLabels) => matchesNodeAffinity(pod, groupLabels));
    processedPodUids.add(uid);
    if (!labels || faults.has('never-scales-up')) {
      await recordEvent(podRef, 'NotTriggerScaleUp', "pod didn't trigger scale-up: 1 max node group size reached");
      return;
    }
    const size = nodes.filter((node) => isInGroup(node, labels)).length;
    const increase = faults.has('adds-five-nodes') ? 5 : 1;
    const message = `pod triggered scale-up: [{asg ${size}->${size + increase} (max: 9)}]`;
    await recordEvent(podRef, 'TriggeredScaleUp', message);
    if (faults.has('never-registers-nodes')) return;
    for (let index = 0; index < increase; index++) await addGroupNode(labels);
  }

  /** The autoscaler omits expendable pods from its cluster snapshot. */
  function isInSnapshot({ spec }: Json): boolean {
    if (spec.priority === PRIORITY_CUTOFF) return !faults.has('removes-busy-nodes');
    return spec.priority > PRIORITY_CUTOFF || faults.has('keeps-nodes-for-expendable');
  }

  /** Without the annotation, only a pod that has a controller is evictable. */
  function isEvictable({ metadata }: Json): boolean {
    const annotation = metadata.annotations?.[SAFE_TO_EVICT];
    if (annotation === 'false') return faults.has('evicts-unevictable-pods');
    return annotation === 'true' || Boolean(metadata.ownerReferences);
  }

  /** Applies to a node of any age, regardless of its group's size. */
  function isNeeded(node: Json, nodes: Json[], pods: Json[]): boolean {
    // The scheduler may not yet have bound the pod for which the node was added.
    if (pods.some(({ metadata, spec }) => !spec.nodeName && processedPodUids.has(metadata.uid))) return true;
    if (node.metadata.annotations?.[SCALE_DOWN_DISABLED] === 'true') return true;
    const getPodsOnNode = ({ metadata }: Json): Json[] =>
      pods.filter((pod) => pod.spec.nodeName === metadata.name && isInSnapshot(pod));
    const millicores = sumCpuRequests(getPodsOnNode(node));
    const hasDestination = nodes.some(
      (otherNode) => otherNode !== node && sumCpuRequests(getPodsOnNode(otherNode)) + millicores <= NODE_CPU_MILLICORES,
    );
    return (
      !getPodsOnNode(node).every(isEvictable) ||
      millicores > UTILIZATION_THRESHOLD * NODE_CPU_MILLICORES ||
      !hasDestination
    );
  }

  /** Of the nodes in groups above their minimum size, returns the one that has been unneeded the longest. */
  function findRemovableNode(nodes: Json[], nowMs: number): Json | undefined {
    const getUnneededMs = ({ metadata }: Json): number => nowMs - (lastNeededAtByNode.get(metadata.name) ?? nowMs);
    return groups
      .map((labels) => nodes.filter((node) => isInGroup(node, labels)))
      .flatMap((groupNodes) => (groupNodes.length > MIN_GROUP_SIZE ? groupNodes : []))
      .filter((node) => getUnneededMs(node) > UNNEEDED_TIME_MS)
      .toSorted((left, right) => getUnneededMs(right) - getUnneededMs(left))[0];
  }

  async function removeNode(name: string, pods: Json[]): Promise<void> {
    const taints = [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }];
    await admin('PATCH', `/api/v1/nodes/${name}`, { spec: { taints } }, MERGE_PATCH);
    await recordEvent({ kind: 'Node', name }, 'ScaleDown', 'marked the node as toBeDeleted/unschedulable');
    await admin('DELETE', `/api/v1/nodes/${name}`);
    for (const pod of pods) if (pod.spec.nodeName === name) await removePod(admin, pod);
  }

  const listWorkloadPods = async (): Promise<Json[]> =>
    (await listItems(admin, '/api/v1/pods')).filter((pod) => !findAutoscalerContainer(pod));

  async function runLoop(): Promise<void> {
    const nowMs = Date.now();
    const nodes = await listItems(admin, '/api/v1/nodes');
    const pods = await listWorkloadPods();
    for (const { metadata, spec, status } of pods)
      if (spec.nodeName && status.phase === 'Pending') await beforeStart.get(metadata.name)?.(spec.nodeName);
    await runKubelet(admin, pods);
    if (faults.has('stalls')) return;

    for (const pod of pods.filter(needsNewNode)) await scaleUpForPod(pod, nodes);
    for (const node of nodes) {
      const { name } = node.metadata;
      if (!lastNeededAtByNode.has(name) || isNeeded(node, nodes, pods)) lastNeededAtByNode.set(name, nowMs);
    }
    const removableNode = findRemovableNode(nodes, nowMs);
    if (removableNode && !faults.has('never-scales-down')) await removeNode(removableNode.metadata.name, pods);

    const metadata = { namespace: 'kube-system', name: 'cluster-autoscaler-status' };
    const status = formatYamlStatus({
      writtenAt: nowMs,
      firstLoopAt,
      nodeGroups: ['asg'],
      backoffMessage: faults.has('never-scales-up') ? 'VcpuLimitExceeded' : undefined,
    });
    await applyObjects(admin, [{ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { status } }]);
  }

  const abortController = new AbortController();
  const loopPromise = (async () => {
    while (!abortController.signal.aborted) await Promise.all([runLoop(), sleep(SCAN_INTERVAL_MS)]);
  })();

  return {
    faults,
    beforeStart,
    async [Symbol.asyncDispose]() {
      abortController.abort();
      await loopPromise;
      await admin('DELETE', '/api/v1/nodes');
      await admin('DELETE', '/api/v1/namespaces/default/events');
      for (const pod of await listWorkloadPods()) await removePod(admin, pod);
    },
  };
}

const isInGroup = ({ metadata }: Json, groupLabels: Json): boolean =>
  Object.entries(groupLabels).every(([key, value]) => metadata.labels[key] === value);

const parseMillicores = (quantity: string): number => Number.parseFloat(quantity) * (quantity.endsWith('m') ? 1 : 1000);

const sumCpuRequests = (pods: Json[]): number =>
  pods.reduce((sum, { spec }) => sum + parseMillicores(spec.containers[0].resources.requests?.cpu ?? '0'), 0);

function matchesNodeAffinity({ spec }: Json, labels: Json): boolean {
  const terms = spec.affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms;
  return (terms?.[0].matchExpressions ?? []).every(
    ({ key, operator, values }: Json) => values.includes(labels[key]) === (operator === 'In'),
  );
}
