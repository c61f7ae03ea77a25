import { buildNode, buildPod, UNSCHEDULABLE_STATUS } from '../../sandbox/cluster/workloads.ts';
import {
  buildSpotScenario,
  CONTEXT_FLAG,
  defineRuleTests,
  DISABLED,
  ENABLED_KEY,
  PAUSE_CONTAINER,
} from '../support/audit.ts';

defineRuleTests(
  'the node annotation',
  [
    [
      'a node in no group',
      { objects: [buildNode('a'), buildNode('b')] },
      'warning unmanaged-node',
      `kubectl annotate ${CONTEXT_FLAG} node b --overwrite ${ENABLED_KEY}=false`,
    ],
    [
      'a value that is not exactly false',
      { objects: [buildNode('b', { annotations: { [ENABLED_KEY]: 'False' } })] },
      'warning unmanaged-node',
      'node b',
    ],
    [
      'a label',
      { objects: [buildNode('b', { labels: DISABLED })] },
      'warning misplaced-annotation',
      `kubectl annotate ${CONTEXT_FLAG} node b`,
      `kubectl label ${CONTEXT_FLAG} node b ${ENABLED_KEY}-`,
    ],
    [
      'a label on an autoscaled node',
      { objects: [buildNode('a', { labels: DISABLED })] },
      'warning misplaced-annotation',
      'does nothing',
    ],
    [
      'an autoscaled node',
      { objects: [buildNode('a', { annotations: DISABLED })] },
      'error misplaced-annotation',
      `kubectl annotate ${CONTEXT_FLAG} node a ${ENABLED_KEY}-`,
    ],
  ],
  [
    ['an annotated node', { objects: [buildNode('b', { annotations: DISABLED, labels: DISABLED })] }],
    ['a Fargate node', { objects: [buildNode('fargate-ip-10-0-0-1')] }],
    ['a release before 1.29', { tag: 'v1.28.7', objects: [buildNode('b'), buildNode('a', { annotations: DISABLED })] }],
    [
      'a node whose instance is already terminated',
      { objects: [{ ...buildNode('b'), status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } }] },
    ],
    [
      'a node of an autoscaled managed group',
      buildSpotScenario({}, {}, { objects: [buildNode('b', { labels: { 'eks.amazonaws.com/nodegroup': 'spot' } })] }),
    ],
  ],
);

const buildCutoffScenario = (value) => ({ install: { flags: ['--expendable-pods-priority-cutoff', value] } });
const daemonSetPod = buildPod('agent', { priority: -100 });
daemonSetPod.metadata.ownerReferences = [{ kind: 'DaemonSet', name: 'agent' }];

defineRuleTests(
  'a priority',
  [
    [
      'a placeholder at -11',
      {
        objects: [0, 1].map((index) =>
          buildPod('spare', { priority: -11, container: PAUSE_CONTAINER }, undefined, index),
        ),
      },
      'error expendable-workload',
      'deployment default/spare',
      '--value=-10',
      `# kubectl patch ${CONTEXT_FLAG} --namespace default deployment/spare --patch`,
    ],
    [
      'a placeholder under a raised cutoff',
      { ...buildCutoffScenario('0'), objects: [buildPod('overprovisioning', { priority: -10 })] },
      'error expendable-workload',
      'cutoff=-10',
    ],
    [
      'a pending pod',
      {
        objects: [buildPod('batch', { priority: -11 }), buildPod('batch', { priority: -11 }, UNSCHEDULABLE_STATUS, 1)],
      },
      'warning expendable-workload',
      '1 pod pending, such as batch-abc-1',
    ],
    [
      'a running workload',
      { objects: [buildPod('batch', { priority: -11 })] },
      'info expendable-workload',
      'never triggers a scale-up',
    ],
  ],
  [
    [
      'priority -10',
      { objects: [buildPod('spare', { priority: -10, container: PAUSE_CONTAINER }, UNSCHEDULABLE_STATUS)] },
    ],
    [
      'a lowered cutoff',
      { ...buildCutoffScenario('-100'), objects: [buildPod('spare', { priority: -50, container: PAUSE_CONTAINER })] },
    ],
    ['no priority', { ...buildCutoffScenario('5'), objects: [buildPod('app', { priority: undefined })] }],
    [
      'a DaemonSet, and a completed pod',
      { objects: [daemonSetPod, buildPod('done', { priority: -11 }, { phase: 'Succeeded' })] },
    ],
  ],
);

defineRuleTests(
  'the autoscaler',
  [
    [
      'no replicas',
      { install: { flags: ['--nodes=0:5:general'], spec: { replicas: 0 } } },
      'error not-working',
      `kubectl patch ${CONTEXT_FLAG}`,
      '{"spec":{"replicas":1}}',
    ],
    ['version skew', { tag: 'v1.34.5', version: '1.35' }, 'error version-skew', 'eks-autoscaler-sync sync arn:'],
    [
      'a rule that this release needs',
      { install: { omittedResources: ['deviceclasses'] } },
      'error missing-rbac',
      'deviceclasses',
    ],
    [
      'a stalled loop',
      { behaviours: { 'v1.35.2': 'loops-once' } },
      'error not-working',
      'no loop',
      `kubectl logs ${CONTEXT_FLAG}`,
    ],
    [
      'no node groups',
      { behaviours: { 'v1.35.2': 'finds-no-node-groups' }, objects: [buildNode('b')] },
      'error no-node-groups',
      'auto-discovery',
    ],
  ],
  [
    ['an older patch', { tag: 'v1.35.0' }],
    ['a rule that only a later release needs', { tag: 'v1.34.5', install: { omittedResources: ['deviceclasses'] } }],
  ],
);
