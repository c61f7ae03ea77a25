// Whether a node template meets a pod's selectors and tolerations.
import type { NodeTemplate } from './node-template.ts';
import type { LabelRequirement, WorkloadPod, Taint } from './resources.ts';

// The autoscaler derives these from the instance type and the zone, which the audit does not look up.
const DERIVED_LABEL =
  /^(?:(?:beta|node|topology|failure-domain\.beta)\.)?kubernetes\.io\/(?:arch|os|hostname|instance-type|region|zone)$|^topology\.ebs\.csi/;

export function isMetByValue({ operator, values }: LabelRequirement, value: string | undefined): boolean {
  if (operator === 'Gt' || operator === 'Lt')
    return Math.sign(Number(value) - Number(values[0])) === (operator === 'Gt' ? 1 : -1);
  const isMatch = operator.endsWith('In') ? value !== undefined && values.includes(value) : value !== undefined;
  return isMatch !== operator.includes('Not');
}

/** A label whose value the audit does not know is assumed to match. */
export function meetsRequirement({ labels, source, group }: NodeTemplate, requirement: LabelRequirement): boolean {
  const value = labels.get(requirement.key);
  return (
    (value === undefined && ((source === 'unread' && !group.managedGroup) || DERIVED_LABEL.test(requirement.key))) ||
    isMetByValue(requirement, value)
  );
}

export const toleratesTaint = ({ tolerations }: WorkloadPod, taint: Taint): boolean =>
  tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );

/** True if the pod selects a label, or tolerates a taint, that not every group has. */
export const isTargetedByPod = (
  { labels, taints, untaggedLabels, untaggedTaints }: NodeTemplate,
  pod: WorkloadPod,
): boolean =>
  [...taints, ...untaggedTaints].some(({ key }) => pod.tolerations.some((toleration) => toleration.key === key)) ||
  pod.nodeSelectorTerms.flat().some((requirement) => {
    const { key, operator } = requirement;
    const value = untaggedLabels.get(key) ?? (DERIVED_LABEL.test(key) ? undefined : labels.get(key));
    return value !== undefined && !operator.includes('Not') && isMetByValue(requirement, value);
  });
