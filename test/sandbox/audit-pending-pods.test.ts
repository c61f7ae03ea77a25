import { buildNode, buildPod, UNSCHEDULABLE_STATUS } from '../../sandbox/cluster/workloads.ts';
import {
  buildBackoffResponses,
  buildPendingPod,
  defineRuleTests,
  STORAGE_KEY,
  TEMPLATE_PREFIX,
} from '../support/audit.ts';

const STORAGE = { 'ephemeral-storage': '10Gi' };
const DEVICE = { 'example.com/fpga': '1' };
const WINDOWS = {
  nodeSelector: { 'kubernetes.io/os': 'windows' },
  requests: { 'vpc.amazonaws.com/PrivateIPv4Address': '1' },
};
const SPOT = { nodeSelector: { 'eks.amazonaws.com/capacityType': 'SPOT' } };
const POOL = { nodeSelector: { pool: 'ci' } };
const POOL_TAG = { [`${TEMPLATE_PREFIX}/label/pool`]: 'ci' };
const ZONE = { nodeSelector: { 'topology.kubernetes.io/zone': 'eu-west-1b' } };

const node = buildNode('a', { labels: { 'topology.kubernetes.io/zone': 'eu-west-1a' } });
node.status.allocatable = { cpu: '1930m', memory: '7Gi', 'ephemeral-storage': '5Gi' };

/** `general` has one small node, and `spot` has none. */
const buildScenario = (pod, spot, { general, objects = [], ...overrides } = {}) => ({
  groups: [{ name: 'general', instances: ['i-a'], ...general }, ...(spot ? [{ name: 'spot', ...spot }] : [])],
  objects: [node, buildPendingPod(pod), ...objects],
  ...overrides,
});
const buildDenial = (message, fields) => ({
  apiVersion: 'v1',
  kind: 'Event',
  metadata: { namespace: 'default', name: 'denial' },
  involvedObject: { namespace: 'default', name: 'job-abc-0' },
  reason: 'NotTriggerScaleUp',
  message,
  ...fields,
});
const twoContainerPod = buildPendingPod({ requests: { cpu: '1' } }, 'pair');
twoContainerPod.spec.containers.push({ ...twoContainerPod.spec.containers[0], name: 'second' });

/** The pod's container requests 1 CPU. */
function buildInitScenario(...initContainers) {
  const pod = buildPendingPod({ requests: { cpu: '1' } });
  pod.spec.initContainers = initContainers.map(([cpu, restartPolicy], index) => ({
    name: `init-${index}`,
    restartPolicy,
    resources: { requests: { cpu } },
  }));
  return { objects: [node, pod] };
}

defineRuleTests(
  'a group with no nodes',
  [
    [
      'no storage tag',
      buildScenario({ requests: STORAGE }, { managed: { diskSize: 80 } }),
      'error missing-resource-tag',
      'default/job-abc-0',
      `{"${STORAGE_KEY}":"80Gi"}`,
    ],
    [
      'a storage tag with no unit',
      buildScenario({ requests: STORAGE }, { tags: { [STORAGE_KEY]: '100' } }),
      'error missing-resource-tag',
      'declares 100, which is below the requested 10Gi',
    ],
    [
      'a disk that is too small',
      buildScenario({ requests: STORAGE }, { managed: { diskSize: 8 } }),
      'warning pending-pods',
      'a node has 8Gi',
    ],
    [
      'a device, in the group that the pod selects',
      buildScenario({ requests: DEVICE, ...POOL }, { tags: POOL_TAG }),
      'error missing-resource-tag',
      'resources/example.com/fpga',
    ],
    [
      'a device, in the group whose taint the pod tolerates',
      buildScenario(
        { requests: DEVICE, tolerations: [{ key: 'fpga', operator: 'Exists' }] },
        { managed: { taints: [{ key: 'fpga', effect: 'NO_SCHEDULE' }] } },
      ),
      'error missing-resource-tag',
      'group spot',
    ],
    [
      'a device that either of two groups may have',
      { groups: [{ name: 'general' }, { name: 'spot' }], objects: [buildPendingPod({ requests: DEVICE })] },
      'warning missing-resource-tag',
      "Only if this group's nodes",
    ],
    [
      'no label tag',
      buildScenario(POOL, {}),
      'error missing-template-tag',
      `"Key":"${TEMPLATE_PREFIX}/label/pool","Value":"ci"`,
      'general is not used, because the pod selects pool=ci, and it has no such label',
    ],
    [
      'a Windows group with neither tag',
      buildScenario(WINDOWS, { managed: { amiType: 'WINDOWS_CORE_2022_x86_64' } }),
      'error missing-template-tag',
      'label/kubernetes.io/os","Value":"windows"',
      'resources/vpc.amazonaws.com/PrivateIPv4Address',
    ],
    [
      'the one group of the capacity type',
      buildScenario(
        { ...SPOT, requests: { 'ephemeral-storage': '1Gi' } },
        { managed: { capacityType: 'SPOT' } },
        { general: { managed: { capacityType: 'ON_DEMAND' } } },
      ),
      'error missing-resource-tag',
      'it has ON_DEMAND',
    ],
    [
      'a release that lacks the capacity type label',
      buildScenario(SPOT, { managed: { capacityType: 'SPOT' } }, { tag: 'v1.28.7' }),
      'error missing-template-tag',
      'label/eks.amazonaws.com/capacityType',
    ],
    [
      'a taint that the autoscaler drops',
      buildScenario(POOL, { managed: { labels: { pool: 'ci' }, taints: [{ key: 'gpu', effect: 'NO_SCHEDULE' }] } }),
      'warning missing-template-tag',
      'taint/gpu","Value":":NoSchedule"',
    ],
    [
      'a quoted taint value',
      buildScenario(
        { ...POOL, tolerations: [{ key: 'spot', value: 'false' }] },
        { tags: { ...POOL_TAG, [`${TEMPLATE_PREFIX}/taint/spot`]: "'false':NoSchedule" } },
      ),
      'warning pending-pods',
      "does not tolerate its taint spot='false'",
    ],
    [
      'a group whose first zone is another',
      buildScenario(ZONE, { managed: {}, zones: ['eu-west-1a', 'eu-west-1b'] }),
      'warning pending-pods',
      'spot is not used, because the pod selects topology.kubernetes.io/zone=eu-west-1b, and it has eu-west-1a',
    ],
  ],
  [
    ['a tagged group', buildScenario({ requests: STORAGE, ...POOL }, { tags: { [STORAGE_KEY]: '80Gi', ...POOL_TAG } })],
    ["a managed group's label", buildScenario(POOL, { managed: { labels: { pool: 'ci' } } })],
    ['a group in the zone', buildScenario(ZONE, { zones: ['eu-west-1b'] })],
    ['a GPU, which the instance type determines', buildScenario({ requests: { cpu: '8', 'nvidia.com/gpu': '1' } }, {})],
  ],
);

defineRuleTests(
  'a pending pod',
  [
    [
      'a group at its maximum',
      buildScenario({}, undefined, { general: { max: 1 } }),
      'warning pending-pods',
      'maximum size of 1',
      '--max-size 2',
    ],
    [
      'a group in backoff',
      buildScenario({}, undefined, { responses: buildBackoffResponses('VcpuLimitExceeded') }),
      'error pending-pods, warning group-backoff',
      'in backoff ("VcpuLimitExceeded")',
    ],
    [
      'containers that together exceed a node',
      { ...buildScenario({}), objects: [node, twoContainerPod] },
      'warning pending-pods',
      'requests 2 of cpu, and a node has 1.93',
    ],
    [
      'a cause that only the autoscaler knows',
      buildScenario({}, undefined, { objects: [buildDenial('1 node(s) had volume node affinity conflict')] }),
      'warning pending-pods',
      'reports: "1 node(s) had volume node affinity conflict"',
    ],
    [
      'similar workloads once',
      buildScenario(POOL, {}, { objects: [buildPendingPod(POOL, 'other')] }),
      'error missing-template-tag',
      'and 1 similar workload, with 2 pending pods',
    ],
    [
      'events that may not be listed',
      { ...buildScenario({}), responses: { 'GET events': () => 'not JSON' } },
      'info not-checked',
      'events',
    ],
  ],
  [
    ['a scale-up to the maximum', buildScenario({}, undefined, { general: { instances: ['i-a', 'i-b'], max: 2 } })],
    [
      'a start-up taint',
      buildScenario(
        POOL,
        { tags: { ...POOL_TAG, [`${TEMPLATE_PREFIX}/taint/cni`]: ':NoSchedule' } },
        { install: { flags: ['--startup-taint=cni'] } },
      ),
    ],
    ['a normal scale-up', buildScenario({ requests: { cpu: '500m', memory: '1Gi' } }, { max: 0 })],
    [
      'an old event',
      buildScenario({}, undefined, { objects: [buildDenial('old', { lastTimestamp: '2020-01-01T00:00:00Z' })] }),
    ],
    ["Karpenter's pod", buildScenario({ nodeSelector: { 'karpenter.sh/nodepool': 'default' } }, {})],
    ['a running pod', { objects: [node, buildPod('job', POOL)] }],
    [
      'a pod that waits for a preemption',
      { objects: [node, buildPod('job', POOL, { ...UNSCHEDULABLE_STATUS, nominatedNodeName: 'a' })] },
    ],
  ],
);

const CLUSTER_TAGS = { 'k8s.io/cluster-autoscaler/enabled': 'true', 'k8s.io/cluster-autoscaler/prod': 'owned' };
const buildDiscoveryScenario = (tags, group, objects = [], overrides = {}) => ({
  install: { flags: [`--node-group-auto-discovery=asg:tag=${tags}`] },
  groups: [{ name: 'general', instances: ['i-a'], tags: CLUSTER_TAGS }, ...(group ? [group] : [])],
  objects: [node, ...objects],
  ...overrides,
});
const BOTH_KEYS = Object.keys(CLUSTER_TAGS).join(',');
const NO_GROUPS = { behaviours: { 'v1.35.2': 'finds-no-node-groups' } };

defineRuleTests(
  'discovery',
  [
    [
      'a group with nodes that lacks a tag',
      buildDiscoveryScenario(
        BOTH_KEYS,
        { name: 'gpu', instances: ['i-b'], tags: { 'k8s.io/cluster-autoscaler/enabled': 'true' } },
        [buildNode('b')],
      ),
      'warning undiscovered-group',
      'gpu has 1 node',
      'it lacks k8s.io/cluster-autoscaler/prod,',
      '# kubectl annotate',
    ],
    [
      'an empty group that a pending pod selects',
      buildDiscoveryScenario(BOTH_KEYS, { name: 'batch', tags: POOL_TAG }, [buildPendingPod(POOL)]),
      'error undiscovered-group',
      '"ResourceId":"batch"',
    ],
    [
      "another cluster's name",
      buildDiscoveryScenario('k8s.io/cluster-autoscaler/staging', undefined, [], NO_GROUPS),
      'error no-node-groups, warning undiscovered-group',
      'it lacks k8s.io/cluster-autoscaler/staging',
    ],
    [
      'a stray space',
      buildDiscoveryScenario(BOTH_KEYS.replace(',', ', '), undefined, [], NO_GROUPS),
      'error no-node-groups, error invalid-flag',
      'has a stray space',
    ],
    [
      'the shared tag alone',
      buildDiscoveryScenario('k8s.io/cluster-autoscaler/enabled'),
      'warning shared-discovery',
      BOTH_KEYS,
    ],
    [
      "another cluster's group",
      buildDiscoveryScenario('k8s.io/cluster-autoscaler/enabled', {
        name: 'x',
        tags: { ...CLUSTER_TAGS, 'kubernetes.io/cluster/staging': 'owned' },
      }),
      'error shared-discovery',
      'group x of the cluster staging',
    ],
  ],
  [
    [
      "another cluster's group that is not selected",
      buildDiscoveryScenario(BOTH_KEYS, { name: 'x', tags: { 'eks:cluster-name': 'staging' } }),
    ],
    [
      'an annotated group of a fixed size',
      buildDiscoveryScenario(BOTH_KEYS, { name: 'x', instances: ['i-b'] }, [
        buildNode('b', { annotations: { 'k8s.io/cluster-autoscaler-enabled': 'false' } }),
      ]),
    ],
  ],
);

defineRuleTests(
  'init containers',
  [
    [
      'a sidecar that adds to the containers',
      buildInitScenario(['1', 'Always']),
      'warning pending-pods',
      'requests 2 of cpu',
    ],
    [
      'an init container that follows a sidecar',
      buildInitScenario(['500m', 'Always'], ['1500m']),
      'warning pending-pods',
      'requests 2 of cpu',
    ],
  ],
  [
    ['an init container that runs alone', buildInitScenario(['1500m'])],
    ['an init container that precedes a sidecar', buildInitScenario(['1500m'], ['500m', 'Always'])],
  ],
);
