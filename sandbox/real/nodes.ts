// Node objects without instances, and one simulated kubelet for all of them.
import {
  type AdminClient,
  applyObjects,
  type Json,
  formatObjectPath,
  STRATEGIC_MERGE_PATCH,
} from '../cluster/admin.ts';

export const NODE_GROUP_LABEL = 'eks.amazonaws.com/nodegroup';
export const NODE_CPU_MILLICORES = 2000;

export const listItems = async (admin: AdminClient, path: string): Promise<Json[]> =>
  (await admin('GET', path)).body.items;

const formatPodPath = ({ metadata }: Json): string => formatObjectPath({ apiVersion: 'v1', kind: 'Pod', metadata });

export const removePod = (admin: AdminClient, pod: Json): ReturnType<AdminClient> =>
  admin('DELETE', `${formatPodPath(pod)}?gracePeriodSeconds=0`);

export function addNode(admin: AdminClient, name: string, labels: Json): Promise<void> {
  const capacity = { cpu: `${NODE_CPU_MILLICORES}m`, memory: '8Gi', pods: '20' };
  const metadata = { name, labels: { ...labels, 'kubernetes.io/hostname': `${name}.internal` } };
  const status = { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] };
  return applyObjects(admin, [{ apiVersion: 'v1', kind: 'Node', metadata, status }]);
}

/** Starts scheduled pods and terminates deleted pods. The image `missing` causes an ImagePullBackOff. */
export async function runKubelet(admin: AdminClient, pods: Json[]): Promise<void> {
  for (const pod of pods.filter(({ spec }) => spec.nodeName)) {
    const [{ name, image, lifecycle }] = pod.spec.containers;
    const { deletionTimestamp } = pod.metadata;
    if (deletionTimestamp) {
      if (!lifecycle?.preStop || Date.now() >= Date.parse(deletionTimestamp)) await removePod(admin, pod);
    } else if (pod.status.phase === 'Pending') {
      const waiting = { reason: 'ImagePullBackOff', message: `Back-off pulling image "${image}"` };
      const status =
        image === 'missing' ? { containerStatuses: [{ name, image, state: { waiting } }] } : { phase: 'Running' };
      await admin('PATCH', `${formatPodPath(pod)}/status`, { status }, STRATEGIC_MERGE_PATCH);
    }
  }
}
