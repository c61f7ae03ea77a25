// How the flags of the AWS provider select Auto Scaling groups.
import { formatExcerpt } from '../../util/text.ts';
import { type Flag, getFlagValues, usesAws } from './command-line.ts';

export const DISCOVERY_FLAG = 'node-group-auto-discovery';
export const ENABLED_TAG = 'k8s.io/cluster-autoscaler/enabled';
export const TEMPLATE_PREFIX = 'k8s.io/cluster-autoscaler/node-template/';
/** The label in which EKS puts the name of a node's managed node group. */
export const MANAGED_GROUP_LABEL = 'eks.amazonaws.com/nodegroup';

const SPEC_PREFIX = 'asg:tag=';
const PLACEHOLDER = /<.*>|(?:YOUR|\/)[-_ ]?CLUSTER[-_ ]?NAME\b|\$\{|\{\{/;

/** A group must have every tag of every discovery flag. An empty `value` matches any value. */
export const listDiscoveryTags = (flags: Flag[]): { key: string; value: string }[] =>
  getFlagValues(flags, DISCOVERY_FLAG)
    .flatMap((spec) => (spec.startsWith(SPEC_PREFIX) ? spec.slice(SPEC_PREFIX.length).split(',') : []))
    .map((tag) => tag.split(/=(.*)/s))
    .map(([key = '', value = '']) => ({ key, value }));

/** Why one value of the discovery flag can select no group, as a clause. */
export function findDiscoveryError(spec: string): string | undefined {
  if (!spec.startsWith(SPEC_PREFIX)) return `it does not start with ${SPEC_PREFIX}, so the autoscaler exits`;
  for (const tag of spec.slice(SPEC_PREFIX.length).split(',')) {
    const cause =
      (PLACEHOLDER.test(tag) && 'is a placeholder') ||
      (/^\s|\s$|\s=|=\s/.test(tag) && 'has a stray space') ||
      (/["'\u2018-\u201D]/.test(tag) && 'has a quotation mark') ||
      (/^(?:[^=]*\/)?(?:=|$)/.test(tag) && 'has an incomplete key');
    if (cause) return `its tag "${formatExcerpt(tag)}" ${cause}, so it matches no group`;
  }
  return undefined;
}

/** The first error of any discovery flag of the AWS provider. */
export const findAnyDiscoveryError = (flags: Flag[]): string | undefined =>
  usesAws(flags) ? getFlagValues(flags, DISCOVERY_FLAG).map(findDiscoveryError).find(Boolean) : undefined;
