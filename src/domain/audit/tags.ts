// For a group with no nodes, the autoscaler builds the node template from tags. It ignores an invalid tag silently.
import satisfies from 'semver/functions/satisfies.js';
import { formatExcerpt } from '../../util/text.ts';
import { TEMPLATE_PREFIX } from '../autoscaler/discovery.ts';
import type { Finding } from '../model/outcome.ts';
import { isQuantity } from '../model/quantity.ts';
import { formatVersion } from '../model/version.ts';
import { TRAITS } from '../releases/releases.ts';
import type { NodeGroup } from './groups.ts';
import type { ManagedGroup, ScalingGroup, Tags } from './resources.ts';
import type { AuditContext } from './rule.ts';
import { suggestQuantity, suggestTaint, parseTaint } from './tag-values.ts';
import { createManagedGroupResource, createScalingGroupResource, type TaggedResource } from './tagged-resource.ts';
import {
  getLabelTags,
  getTagsByPrefix,
  getTaintTags,
  getTemplateResources,
  readsManagedTags,
  RESOURCE_PREFIX,
} from './template-tags.ts';

// A release note documented this prefix, but no release reads it.
const SHORT_RESOURCE_PREFIX = 'k8s.io/cluster-autoscaler/resources/';

const createTagFinding = (
  code: Finding['code'],
  resource: TaggedResource,
  key: string,
  cause: string,
  ...commands: string[]
): Finding => ({
  code,
  severity: 'warning',
  message: `${resource.description} has the tag ${formatExcerpt(key)}, ${cause}. A scale-up from zero ignores it.`,
  fix: commands.join('\n'),
});

/** `scalingGroups` is undefined if the Auto Scaling groups could not be read. */
export const checkTags = (
  context: AuditContext,
  groups: NodeGroup[],
  managedGroups: ManagedGroup[],
  scalingGroups?: ScalingGroup[],
): Finding[] => [
  ...groups.flatMap((group) => checkScalingGroupTags(context, group)),
  ...managedGroups.flatMap((group) =>
    checkManagedGroupTags(
      context,
      group,
      scalingGroups?.find(({ name }) => group.scalingGroupNames.includes(name)),
    ),
  ),
];

function checkScalingGroupTags(context: AuditContext, { name, tags, managedGroup }: NodeGroup): Finding[] {
  const resource = createScalingGroupResource(context.cluster.region, name);
  const invalidTaints = [...getTaintTags(tags)].filter(([key, value]) => !parseTaint(key, value));
  const overriddenLabels = [...getLabelTags(tags)].filter(
    ([key, value]) => (new Map(Object.entries(managedGroup?.labels ?? {})).get(key) ?? value) !== value,
  );
  return [
    ...checkResourceTags(tags, getTemplateResources(context, tags, managedGroup), resource, resource),
    ...invalidTaints.map(([taint, value]) => {
      const key = `${TEMPLATE_PREFIX}taint/${taint}`;
      return createTagFinding(
        'invalid-tag-value',
        resource,
        key,
        `whose value "${formatExcerpt(value)}" is not value:Effect`,
        resource.formatSetCommand(key, suggestTaint(value)),
      );
    }),
    ...overriddenLabels.map(([label]) => {
      const key = `${TEMPLATE_PREFIX}label/${label}`;
      return createTagFinding(
        'unread-tag',
        resource,
        key,
        "which the managed node group's own label overrides",
        resource.formatDeleteCommand(key),
      );
    }),
  ];
}

function checkManagedGroupTags(context: AuditContext, group: ManagedGroup, scalingGroup?: ScalingGroup): Finding[] {
  const { region } = context.cluster;
  const resource = createManagedGroupResource(region, group);
  const scalingGroupResource = createScalingGroupResource(region, group.scalingGroupNames[0] ?? 'NAME');
  const readsResourceTags = readsManagedTags(context);
  const resourceTagFindings = checkResourceTags(
    group.tags,
    getTemplateResources(context, scalingGroup?.tags, group),
    resource,
    readsResourceTags ? resource : scalingGroupResource,
  );
  // An unread tag is a fault only if the Auto Scaling group lacks it.
  if (!scalingGroup) return resourceTagFindings;

  const unreadTagFindings = [...getTagsByPrefix(TEMPLATE_PREFIX, group.tags)].flatMap(([path, value]) => {
    const key = TEMPLATE_PREFIX + path;
    const [kind, name = ''] = path.split(/\/(.*)/);
    const isRedundant =
      key in scalingGroup.tags ||
      (kind === 'resources' && (readsResourceTags || !isQuantity(value))) ||
      (kind === 'csi-driver' && satisfies(context.version, TRAITS.readsCsiDriverTag)) ||
      (kind === 'label' && Object.hasOwn(group.labels, name)) ||
      // The autoscaler drops a group's own taint if it has no value.
      (kind === 'taint' && group.taints.some((taint) => taint.key === name && taint.value !== undefined));
    if (isRedundant) return [];
    const cause =
      kind === 'resources'
        ? `which ${formatVersion(context.version)} is too old to read there`
        : 'which is read only on an Auto Scaling group';
    return createTagFinding(
      'unread-tag',
      resource,
      key,
      cause,
      scalingGroupResource.formatSetCommand(key, kind === 'taint' ? suggestTaint(value) : value),
    );
  });
  return [...resourceTagFindings, ...unreadTagFindings];
}

/** `targetResource` is the resource on which the running release reads a corrected tag. */
function checkResourceTags(
  tags: Tags,
  knownResources: Map<string, number>,
  resource: TaggedResource,
  targetResource: TaggedResource,
): Finding[] {
  const shortKeyTags = [...getTagsByPrefix(SHORT_RESOURCE_PREFIX, tags)].filter(([name]) => !knownResources.has(name));
  const invalidTags = [...getTagsByPrefix(RESOURCE_PREFIX, tags)].filter(([, value]) => !isQuantity(value));
  return [
    ...shortKeyTags.map(([name, value]) =>
      createTagFinding(
        'unread-tag',
        resource,
        SHORT_RESOURCE_PREFIX + name,
        'which lacks node-template/ and is never read',
        targetResource.formatSetCommand(RESOURCE_PREFIX + name, suggestQuantity(value)),
        resource.formatDeleteCommand(SHORT_RESOURCE_PREFIX + name),
      ),
    ),
    ...invalidTags.map(([name, value]) =>
      createTagFinding(
        'invalid-tag-value',
        resource,
        RESOURCE_PREFIX + name,
        `whose value "${formatExcerpt(value)}" is not a Kubernetes quantity`,
        resource.formatSetCommand(RESOURCE_PREFIX + name, suggestQuantity(value)),
      ),
    ),
  ];
}
