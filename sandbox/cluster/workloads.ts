import type { Json } from './admin.ts';

export const buildNode = (name: string, metadata: Json = {}): Json => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name, ...metadata },
  spec: { providerID: `aws:///eu-west-1a/i-${name}` },
  status: { conditions: [{ type: 'Ready', status: 'True' }] },
});

export const UNSCHEDULABLE_STATUS = {
  phase: 'Pending',
  conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }],
};

/** A pod of the Deployment `workload`. */
export const buildPod = (
  workload: string,
  { container, ...spec }: Json = {},
  status: Json = { phase: 'Running' },
  index = 0,
): Json => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: {
    namespace: 'default',
    name: `${workload}-abc-${index}`,
    labels: { 'pod-template-hash': 'abc' },
    ownerReferences: [{ kind: 'ReplicaSet', name: `${workload}-abc` }],
  },
  spec: { priority: 0, containers: [{ name: 'main', image: 'registry.example.com/app:1', ...container }], ...spec },
  status,
});
