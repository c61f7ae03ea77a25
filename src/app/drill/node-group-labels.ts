import { isAutoscaled } from '../../domain/audit/groups.ts';
import type { ManagedGroup, ScalingGroup } from '../../domain/audit/resources.ts';
import { getLabelTags } from '../../domain/audit/template-tags.ts';
import type { Autoscaler } from '../../domain/autoscaler/autoscaler.ts';
import type { AutoscalerStatus } from '../../domain/autoscaler/status.ts';
import type { Labels } from './ports.ts';

/** The autoscaler reads label tags from an Auto Scaling group only, never from a managed node group. */
export const collectNodeGroupLabels = (
  autoscaler: Autoscaler,
  status: AutoscalerStatus | undefined,
  scalingGroups: ScalingGroup[],
  managedGroups: ManagedGroup[],
): Labels[] => [
  ...managedGroups.map(({ labels }) => labels),
  ...scalingGroups
    .filter((group) => isAutoscaled(autoscaler, status, group))
    .map(({ tags }) => Object.fromEntries(getLabelTags(tags))),
];
