// Why the autoscaler does not scale one group up for one pod.
import { formatExcerpt, formatShellCommand } from '../../util/text.ts';
import { TEMPLATE_PREFIX } from '../autoscaler/discovery.ts';
import type { FindingCode } from '../model/findings.ts';
import { formatQuantity } from '../model/quantity.ts';
import { explainUndiscovered } from './groups.ts';
import type { NodeTemplate } from './node-template.ts';
import { isMetByValue, meetsRequirement, toleratesTaint } from './pod-matching.ts';
import type { LabelRequirement, WorkloadPod } from './resources.ts';
import type { AuditContext } from './rule.ts';
import { createManagedGroupResource, createScalingGroupResource } from './tagged-resource.ts';
import { readsManagedTags, RESOURCE_PREFIX } from './template-tags.ts';

export interface ScaleUpBlocker {
  /**
   * With `mismatch` the group's nodes cannot run the pod. With `fault` they could, and with `limit` too, but the limit may be
   * intended. With `possible-fault` they could if they have what no tag declares.
   */
  kind: 'mismatch' | 'fault' | 'limit' | 'possible-fault';
  /** A clause about the group. */
  cause: string;
  code?: FindingCode;
  fix?: string;
}

const EPHEMERAL_STORAGE = 'ephemeral-storage';
const INSTANCE_TYPE_RESOURCES = new Set(['cpu', 'memory', 'nvidia.com/gpu']);

export function listBlockers(context: AuditContext, template: NodeTemplate, pod: WorkloadPod): ScaleUpBlocker[] {
  const [labelBlockers = []] = pod.nodeSelectorTerms
    .map((term) => term.flatMap((requirement) => findLabelBlocker(context, template, requirement) ?? []))
    .toSorted((a, b) => getDistance(a) - getDistance(b));
  return [
    ...listGroupBlockers(context, template),
    ...labelBlockers,
    ...listTaintBlockers(context, template, pod),
    ...Object.keys(pod.requests).flatMap((name) => findResourceBlocker(context, template, pod, name) ?? []),
  ];
}

const DISTANCES = { limit: 1, fault: 1, 'possible-fault': 2, mismatch: 3 };

/** Lower for a group that is more likely to be meant for the pod. */
export const getDistance = (blockers: ScaleUpBlocker[]): number =>
  Math.max(0, ...blockers.map(({ kind }) => DISTANCES[kind]));

function listGroupBlockers(context: AuditContext, { group, hasUpcomingNodes }: NodeTemplate): ScaleUpBlocker[] {
  const { name, desiredCapacity, maxSize, backoff, managedGroup } = group;
  if (!group.isAutoscaled)
    return [{ kind: 'fault', code: 'undiscovered-group', ...explainUndiscovered(context, group) }];
  if (backoff)
    return [
      {
        kind: 'fault',
        cause: `it is in backoff${backoff.message ? ` ("${formatExcerpt(backoff.message, 300)}")` : ''}`,
      },
    ];
  if (desiredCapacity < maxSize || hasUpcomingNodes) return [];
  const command = managedGroup
    ? [
        'eks',
        'update-nodegroup-config',
        '--cluster-name',
        context.cluster.name,
        '--nodegroup-name',
        managedGroup.name,
        '--scaling-config',
        `maxSize=${maxSize + 1}`,
      ]
    : [
        'autoscaling',
        'update-auto-scaling-group',
        '--auto-scaling-group-name',
        name,
        '--max-size',
        String(maxSize + 1),
      ];
  const fix = formatShellCommand('aws', ...command, '--region', context.cluster.region);
  return [{ kind: 'limit', cause: `it is at its maximum size of ${maxSize}`, fix }];
}

const formatTagCommand = ({ cluster }: AuditContext, { group }: NodeTemplate, path: string, value: string): string =>
  createScalingGroupResource(cluster.region, group.name).formatSetCommand(TEMPLATE_PREFIX + path, value);

function findLabelBlocker(
  context: AuditContext,
  template: NodeTemplate,
  requirement: LabelRequirement,
): ScaleUpBlocker | undefined {
  const { source, labels, untaggedLabels, group } = template;
  const { key, operator, values } = requirement;
  const createTagBlocker = (kind: ScaleUpBlocker['kind'], value: string): ScaleUpBlocker => ({
    kind,
    code: 'missing-template-tag',
    cause: `no tag declares its label ${formatExcerpt(`${key}=${value}`)} while it has no nodes`,
    fix: formatTagCommand(context, template, `label/${key}`, value),
  });
  const untaggedValue = untaggedLabels.get(key);
  if (
    untaggedValue === undefined ? meetsRequirement(template, requirement) : isMetByValue(requirement, untaggedValue)
  ) {
    const needsTag = untaggedValue !== undefined && source === 'tags' && !meetsRequirement(template, requirement);
    return needsTag ? createTagBlocker('fault', untaggedValue) : undefined;
  }
  // EKS describes the labels of a managed group. Only a tag tells the operating system of any other.
  const mayHaveLabel =
    source === 'tags' &&
    !group.managedGroup &&
    (!labels.has(key) || key === 'kubernetes.io/os') &&
    !key.startsWith('eks.amazonaws.com/');
  if (mayHaveLabel && (operator === 'In' || operator === 'Exists'))
    return createTagBlocker('possible-fault', values[0] ?? 'true');
  const value = untaggedValue ?? labels.get(key);
  const selector = formatExcerpt(`${key} ${operator} ${values.join(',')}`.replace(' In ', '='));
  return {
    kind: 'mismatch',
    cause: `the pod selects ${selector}, and it has ${value === undefined ? 'no such label' : formatExcerpt(value)}`,
  };
}

const listTaintBlockers = (context: AuditContext, template: NodeTemplate, pod: WorkloadPod): ScaleUpBlocker[] =>
  [...template.taints, ...template.untaggedTaints]
    .filter((taint) => !toleratesTaint(pod, taint))
    .map((taint) => {
      const cause = `the pod does not tolerate its taint ${formatExcerpt(taint.value ? `${taint.key}=${taint.value}` : taint.key)}`;
      if (template.source !== 'tags' || template.taints.includes(taint)) return { kind: 'mismatch', cause };
      return {
        kind: 'mismatch',
        code: 'missing-template-tag',
        cause: `${cause}, which no tag declares, so the autoscaler adds a node that the pod cannot use`,
        fix: formatTagCommand(context, template, `taint/${taint.key}`, `:${taint.effect}`),
      };
    });

function findResourceBlocker(
  context: AuditContext,
  template: NodeTemplate,
  pod: WorkloadPod,
  name: string,
): ScaleUpBlocker | undefined {
  const { source, resources, group } = template;
  const [request = 0, capacity] = [pod.requests[name], resources.get(name)];
  if (source === 'unread' || (capacity ?? 0) >= request) return undefined;
  const requestText = `${formatQuantity(request)} of ${formatExcerpt(name)}`;
  if (source === 'node')
    return resources.size > 0
      ? { kind: 'mismatch', cause: `the pod requests ${requestText}, and a node has ${formatQuantity(capacity ?? 0)}` }
      : undefined;
  if (capacity === undefined && INSTANCE_TYPE_RESOURCES.has(name)) return undefined;

  const { managedGroup } = group;
  const diskBytes =
    name === EPHEMERAL_STORAGE && managedGroup?.diskGibibytes ? managedGroup.diskGibibytes * 2 ** 30 : undefined;
  if (diskBytes && diskBytes < request)
    return { kind: 'mismatch', cause: `the pod requests ${requestText}, and a node has ${formatQuantity(diskBytes)}` };
  const { region } = context.cluster;
  const resource =
    managedGroup && readsManagedTags(context)
      ? createManagedGroupResource(region, managedGroup)
      : createScalingGroupResource(region, group.name);
  const command = resource.formatSetCommand(RESOURCE_PREFIX + name, formatQuantity(diskBytes ?? request));
  // Every node has ephemeral storage, but not a device.
  const isCertain = capacity === undefined && name === EPHEMERAL_STORAGE;
  return {
    kind: isCertain || diskBytes ? 'fault' : 'possible-fault',
    code: 'missing-resource-tag',
    cause: `it has no nodes, and ${capacity === undefined ? 'no tag declares' : `its tag declares ${formatQuantity(capacity)}, which is below`} the requested ${requestText}`,
    fix: diskBytes
      ? command
      : `# The value is the pod's request. Replace it with the capacity of one node.\n${command}`,
  };
}
