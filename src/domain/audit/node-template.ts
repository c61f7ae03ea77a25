// The node that the autoscaler assumes a group would create: a copy of one of its nodes, or else one built from tags.
import satisfies from 'semver/functions/satisfies.js';
import { getFlagValues } from '../autoscaler/command-line.ts';
import { MANAGED_GROUP_LABEL } from '../autoscaler/discovery.ts';
import { parseQuantity } from '../model/quantity.ts';
import { TRAITS } from '../releases/releases.ts';
import type { NodeGroup } from './groups.ts';
import type { Node, Taint, Tags } from './resources.ts';
import type { AuditContext } from './rule.ts';
import { parseTaint } from './tag-values.ts';
import { getLabelTags, getTaintTags, getTemplateResources } from './template-tags.ts';

export interface NodeSample {
  node: Node;
  nodeCount: number;
}

export interface NodeTemplate {
  group: NodeGroup;
  hasUpcomingNodes: boolean;
  /** `unread` is a group that has nodes, none of which the audit could read. */
  source: 'node' | 'tags' | 'unread';
  labels: Map<string, string>;
  taints: Taint[];
  resources: Map<string, number>;
  /** What a new node is known to have, although the autoscaler does not expect it. */
  untaggedLabels: Map<string, string>;
  untaggedTaints: Taint[];
}

const OS_LABEL = 'kubernetes.io/os';
const CAPACITY_TYPE_LABEL = 'eks.amazonaws.com/capacityType';
const ZONE_LABELS = ['topology.kubernetes.io/zone', 'topology.ebs.csi.aws.com/zone'];
const TRANSIENT_TAINT =
  /ClusterAutoscaler$|^node\.(?:cloudprovider\.)?kubernetes\.io\/|-taint\.cluster-autoscaler\.kubernetes\.io\//;

/** The autoscaler removes start-up and status taints from every template. */
function isBlocking({ autoscaler: { flags } }: AuditContext, { key, effect }: Taint): boolean {
  const isIgnored =
    ['ignore-taint', 'startup-taint', 'status-taint'].some((flag) => getFlagValues(flags, flag).includes(key)) ||
    getFlagValues(flags, 'startup-taint-prefix').some((prefix) => key.startsWith(prefix));
  return effect !== 'PreferNoSchedule' && !TRANSIENT_TAINT.test(key) && !isIgnored;
}

const omitUndefined = (labels: Partial<Tags>): [string, string][] =>
  Object.entries(labels).flatMap(([key, value]) => (value === undefined ? [] : [[key, value] as [string, string]]));

export function buildNodeTemplate(context: AuditContext, group: NodeGroup, sample?: NodeSample): NodeTemplate {
  const template = buildTagTemplate(context, group);
  if (!sample) return template;
  const { node, nodeCount } = sample;
  return {
    group,
    hasUpcomingNodes: nodeCount < group.desiredCapacity,
    source: 'node',
    labels: new Map([...template.labels, ...template.untaggedLabels, ...Object.entries(node.labels)]),
    taints: node.taints.filter((taint) => isBlocking(context, taint)),
    resources: new Map(
      Object.entries(node.allocatable).map(([name, quantity]) => [name, parseQuantity(quantity) ?? 0]),
    ),
    untaggedLabels: new Map(),
    untaggedTaints: [],
  };
}

function buildTagTemplate(context: AuditContext, group: NodeGroup): NodeTemplate {
  const {
    tags,
    zones: [firstZone],
    managedGroup,
  } = group;
  const addsCapacityType = satisfies(context.version, TRAITS.addsCapacityTypeLabel);
  const labels = new Map([
    ...omitUndefined({ [OS_LABEL]: 'linux', ...Object.fromEntries(ZONE_LABELS.map((key) => [key, firstZone])) }),
    ...getLabelTags(tags),
    ...omitUndefined({
      [MANAGED_GROUP_LABEL]: managedGroup?.name,
      [CAPACITY_TYPE_LABEL]: addsCapacityType ? managedGroup?.capacityType : undefined,
      ...managedGroup?.labels,
    }),
  ]);
  const actualLabels = [
    ...getLabelTags(managedGroup?.tags)
      .entries()
      .filter(([key]) => !labels.has(key)),
    ...omitUndefined({
      [OS_LABEL]: managedGroup?.isWindows ? 'windows' : undefined,
      [CAPACITY_TYPE_LABEL]: managedGroup?.capacityType,
    }),
  ];
  const taggedTaints = [...getTaintTags(tags)].flatMap(([key, value]) => parseTaint(key, value) ?? []);
  // The autoscaler drops a managed group's taint if it has no value.
  const { read = [], dropped = [] } = Object.groupBy(managedGroup?.taints ?? [], ({ value }) =>
    value === undefined ? 'dropped' : 'read',
  );
  return {
    group,
    hasUpcomingNodes: group.desiredCapacity > 0,
    source: group.desiredCapacity > 0 ? 'unread' : 'tags',
    labels,
    taints: [...taggedTaints, ...read].filter((taint) => isBlocking(context, taint)),
    resources: getTemplateResources(context, tags, managedGroup),
    untaggedLabels: new Map(actualLabels.filter(([key, value]) => labels.get(key) !== value)),
    untaggedTaints: dropped.filter(
      (taint) => isBlocking(context, taint) && !taggedTaints.some(({ key }) => key === taint.key),
    ),
  };
}
