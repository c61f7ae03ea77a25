// Which Auto Scaling groups the autoscaler scales, and which cluster each belongs to.
import { formatExcerpt } from '../../util/text.ts';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { getFlagValues } from '../autoscaler/command-line.ts';
import { DISCOVERY_FLAG, ENABLED_TAG, listDiscoveryTags, TEMPLATE_PREFIX } from '../autoscaler/discovery.ts';
import { formatComment } from '../autoscaler/fixes/syntax.ts';
import type { AutoscalerStatus } from '../autoscaler/status.ts';
import type { AdoptedGroup } from '../preflight/shared-discovery.ts';
import type { ManagedGroup, ScalingGroup } from './resources.ts';
import type { AuditContext } from './rule.ts';
import { createScalingGroupResource } from './tagged-resource.ts';
import { getTagsByPrefix } from './template-tags.ts';

/** An Auto Scaling group, with the managed node group that owns it. */
export interface NodeGroup extends ScalingGroup {
  managedGroup?: ManagedGroup;
  isAutoscaled: boolean;
  /** The other cluster that its tags assign it to. */
  otherCluster?: string;
  backoff?: AutoscalerStatus['backoffs'][number];
}

const listMissingTags = ({ flags }: Autoscaler, { tags }: ScalingGroup): { key: string; value: string }[] =>
  listDiscoveryTags(flags).filter(({ key, value }) => !Object.hasOwn(tags, key) || (value && tags[key] !== value));

function findOtherCluster({ cluster }: AuditContext, { tags }: ScalingGroup): string | undefined {
  const names = tags['eks:cluster-name']
    ? [tags['eks:cluster-name']]
    : [...getTagsByPrefix('kubernetes.io/cluster/', tags).keys()];
  return names.includes(cluster.name) ? undefined : names[0];
}

/** A group is autoscaled if `status` lists it or the flags select it, since `status` may be missing or stale. */
export const isAutoscaled = (
  autoscaler: Autoscaler,
  status: AutoscalerStatus | undefined,
  group: ScalingGroup,
): boolean =>
  status?.nodeGroups.includes(group.name) === true ||
  getFlagValues(autoscaler.flags, 'nodes').some((spec) => spec.replace(/^\d+:\d+:/, '') === group.name) ||
  (listDiscoveryTags(autoscaler.flags).length > 0 && listMissingTags(autoscaler, group).length === 0);

export function classifyGroups(
  context: AuditContext,
  status: AutoscalerStatus | undefined,
  scalingGroups: ScalingGroup[],
  managedGroups: ManagedGroup[],
): NodeGroup[] {
  return scalingGroups.map((group) => ({
    ...group,
    managedGroup: managedGroups.find(({ scalingGroupNames }) => scalingGroupNames.includes(group.name)),
    isAutoscaled: isAutoscaled(context.autoscaler, status, group),
    otherCluster: findOtherCluster(context, group),
    backoff: status?.backoffs.find(({ name }) => name === group.name),
  }));
}

export const listAdoptedGroups = (groups: NodeGroup[]): AdoptedGroup[] =>
  groups.flatMap(({ name, otherCluster, ...group }) =>
    group.isAutoscaled && otherCluster !== undefined ? { name, otherCluster } : [],
  );

/** Discovery accepts any value, but the autoscaler reads that of a node template tag. */
function suggestTagValue(key: string): string {
  if (key.startsWith(TEMPLATE_PREFIX)) return 'VALUE';
  return key === ENABLED_TAG ? 'true' : 'owned';
}

/** Why the flags do not select `group`, as a clause, and the commands that make them. */
export function explainUndiscovered(context: AuditContext, group: ScalingGroup): { cause: string; fix: string } {
  const missingTags = listMissingTags(context.autoscaler, group);
  if (missingTags.length === 0) {
    const fix = formatComment(`Pass --nodes=MIN:MAX:${formatExcerpt(group.name)} to the autoscaler.`);
    return { cause: 'no --nodes flag names it', fix };
  }
  const { formatSetCommand } = createScalingGroupResource(context.cluster.region, group.name);
  const keys = formatExcerpt(missingTags.map(({ key, value }) => (value ? `${key}=${value}` : key)).join(' and '));
  return {
    cause: `it lacks ${keys}, which --${DISCOVERY_FLAG} requires`,
    fix: missingTags.map(({ key, value }) => formatSetCommand(key, value || suggestTagValue(key))).join('\n'),
  };
}
