// Nodes that are in no autoscaled group. The autoscaler logs a warning for each in every loop, unless it is annotated.
import satisfies from 'semver/functions/satisfies.js';
import { formatCount, formatExcerpt } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { usesAws } from '../autoscaler/command-line.ts';
import { findAnyDiscoveryError, MANAGED_GROUP_LABEL } from '../autoscaler/discovery.ts';
import { formatComment, formatKubectl } from '../autoscaler/fixes/syntax.ts';
import type { Finding } from '../model/outcome.ts';
import { formatVersion } from '../model/version.ts';
import { TRAITS } from '../releases/releases.ts';
import { explainUndiscovered, type NodeGroup } from './groups.ts';
import type { NodeSample } from './node-template.ts';
import type { Node } from './resources.ts';
import type { AuditContext, AuditRule } from './rule.ts';

const ENABLED_KEY = 'k8s.io/cluster-autoscaler-enabled';
// A newer node may have joined its group after the groups were read.
const MIN_NODE_AGE_MS = 5 * MINUTE_MS;
// The autoscaler's own pattern, which also accepts a Fargate node.
const EC2_PROVIDER_ID = /^aws:\/\/\/[-\da-z]*\/[-\da-z]*(?:\/[-\da-z.]*)?$/;
const MAX_LISTED_NODE_COUNT = 20;

export interface NodeRule extends AuditRule<Node> {
  /** The nodes that are in service, by their group's name. */
  nodeSamples: Map<string, NodeSample>;
}

export function createNodeRule(context: AuditContext, groups: NodeGroup[], nowMs: number): NodeRule {
  const {
    autoscaler: { kubeContext },
    version,
  } = context;
  const readsAnnotation = satisfies(version, TRAITS.readsEnabledAnnotation);
  // With no autoscaled group, every node would be reported as unmanaged.
  const hasAutoscaledGroup = groups.some(({ isAutoscaled }) => isAutoscaled);
  const failsOnNonEc2Nodes = satisfies(version, TRAITS.failsOnNonEc2Nodes) && usesAws(context.autoscaler.flags);
  const groupsByInstance = new Map(groups.flatMap((group) => group.instanceIds.map((id) => [id, group])));
  const groupsByManagedName = new Map(
    groups.flatMap((group) => (group.managedGroup ? [[group.managedGroup.name, group]] : [])),
  );
  const nodeSamples = new Map<string, NodeSample>();
  const undiscoveredNodeNames = new Map<NodeGroup, string[]>();
  const findings: Finding[] = [];
  let nonEc2Node: Node | undefined;

  function inspectItem(node: Node): void {
    if (failsOnNonEc2Nodes && node.providerId && !EC2_PROVIDER_ID.test(node.providerId)) {
      nonEc2Node ??= node;
      return;
    }
    const group =
      groupsByInstance.get(node.instanceId ?? '') ?? groupsByManagedName.get(node.labels[MANAGED_GROUP_LABEL] ?? '');
    if (group && node.isInService) nodeSamples.getOrInsert(group.name, { node, nodeCount: 0 }).nodeCount++;
    if (!readsAnnotation || node.name.startsWith('fargate')) return;
    if (group?.isAutoscaled) findings.push(...checkAutoscaledNode(node, kubeContext));
    else if (
      node.isInService &&
      nowMs - node.createdAtMs > MIN_NODE_AGE_MS &&
      node.annotations[ENABLED_KEY] !== 'false'
    ) {
      if (group && node.labels[ENABLED_KEY] !== 'false') undiscoveredNodeNames.getOrInsert(group, []).push(node.name);
      else if (hasAutoscaledGroup) findings.push(...checkUnmanagedNode(node, kubeContext));
    }
  }

  const getFindings = (): Finding[] => [
    ...(nonEc2Node ? [createNonEc2NodeFinding(context, nonEc2Node)] : []),
    // If the flag is at fault, the groups' tags are not.
    ...(findAnyDiscoveryError(context.autoscaler.flags) ? [] : [...undiscoveredNodeNames]).map(([group, nodeNames]) =>
      createUndiscoveredFinding(context, group, nodeNames),
    ),
    ...findings,
  ];
  return { inspectItem, getFindings, nodeSamples };
}

const createNonEc2NodeFinding = ({ version }: AuditContext, { name, providerId = '' }: Node): Finding => ({
  code: 'known-fault',
  severity: 'error',
  message: `${formatVersion(version)} ends each loop with an error, because the node ${name} has the provider id ${formatExcerpt(providerId)}. Hybrid and HyperPod nodes have such ids, and no annotation prevents the error.`,
  fix: 'Upgrade the cluster and the autoscaler to 1.33 or later, or remove those nodes.',
});

function createUndiscoveredFinding(context: AuditContext, group: NodeGroup, nodeNames: string[]): Finding {
  const { cause, fix } = explainUndiscovered(context, group);
  const annotateArguments = [
    'node',
    ...nodeNames.slice(0, MAX_LISTED_NODE_COUNT),
    '--overwrite',
    `${ENABLED_KEY}=false`,
  ];
  return {
    code: 'undiscovered-group',
    severity: 'warning',
    message: `The group ${formatExcerpt(group.name)} has ${formatCount(nodeNames.length, 'node')} in this cluster, but is not autoscaled: ${cause}.`,
    fix: [
      fix,
      formatComment('Only if the group is meant to have a fixed size, run this instead:'),
      formatComment(formatKubectl(context.autoscaler.kubeContext, 'annotate', ...annotateArguments)),
    ].join('\n'),
  };
}

function checkAutoscaledNode(node: Node, kubeContext?: string): Finding[] {
  const code = 'misplaced-annotation';
  if (node.annotations[ENABLED_KEY] === 'false') {
    const message = `The autoscaled node ${node.name} has the annotation ${ENABLED_KEY}=false. It counts as deleted, which can make its group unhealthy.`;
    return [
      {
        code,
        severity: 'error',
        message,
        fix: formatKubectl(kubeContext, 'annotate', 'node', node.name, `${ENABLED_KEY}-`),
      },
    ];
  }
  if (node.labels[ENABLED_KEY] !== 'false') return [];
  const message = `The autoscaled node ${node.name} has the label ${ENABLED_KEY}=false, which does nothing: it is still scaled.`;
  return [
    {
      code,
      severity: 'warning',
      message,
      fix: formatKubectl(kubeContext, 'label', 'node', node.name, `${ENABLED_KEY}-`),
    },
  ];
}

function checkUnmanagedNode(node: Node, kubeContext?: string): Finding[] {
  const effect = 'is in no autoscaled group, so each loop logs that its instance was not found';
  const annotateCommand = formatKubectl(
    kubeContext,
    'annotate',
    'node',
    node.name,
    '--overwrite',
    `${ENABLED_KEY}=false`,
  );
  if (node.labels[ENABLED_KEY] !== 'false')
    return [
      {
        code: 'unmanaged-node',
        severity: 'warning',
        message: `The node ${node.name} ${effect}.`,
        fix: annotateCommand,
      },
    ];
  const message = `The node ${node.name} ${effect}. It has ${ENABLED_KEY} as a label, but only an annotation is read.`;
  return [
    {
      code: 'misplaced-annotation',
      severity: 'warning',
      message,
      fix: `${annotateCommand}\n${formatKubectl(kubeContext, 'label', 'node', node.name, `${ENABLED_KEY}-`)}`,
    },
  ];
}
