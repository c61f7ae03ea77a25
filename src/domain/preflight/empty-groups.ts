// The autoscaler keeps the last node of an emptied group as its template, but only in memory.
import { formatExcerpt } from '../../util/text.ts';
import { TEMPLATE_PREFIX } from '../autoscaler/discovery.ts';
import type { Finding } from '../model/outcome.ts';

export interface TaggedGroup {
  name: string;
  tags: Record<string, string>;
}

/** EKS gives the autoscaler the labels and taints of a managed node group. */
const hasTemplate = ({ tags }: TaggedGroup): boolean =>
  Object.keys(tags).some((key) => key.startsWith(TEMPLATE_PREFIX) || key === 'eks:nodegroup-name');

export function checkEmptyGroups(emptyGroups: TaggedGroup[]): Finding[] {
  const names = emptyGroups.filter((group) => !hasTemplate(group)).map(({ name }) => name);
  if (names.length === 0) return [];
  return [
    {
      code: 'untagged-empty-group',
      severity: 'warning',
      message: `These groups have no nodes and no node template tags: ${formatExcerpt(names.join(', '))}. The update restarts the autoscaler, which then forgets the labels, taints and resources of their last nodes, and no longer scales them up for pods that need those.`,
      fix: `Tag each Auto Scaling group with ${TEMPLATE_PREFIX}label/KEY, taint/KEY and resources/NAME for what its nodes have.`,
    },
  ];
}
