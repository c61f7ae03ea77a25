// A pod whose priority is below the cutoff never triggers a scale-up.
import { formatCount } from '../../util/text.ts';
import { type Autoscaler, getPriorityCutoff } from '../autoscaler/autoscaler.ts';
import { formatDeploymentFix } from '../autoscaler/fixes/deployment-fix.ts';
import { formatComment, formatKubectl } from '../autoscaler/fixes/syntax.ts';
import { createNotCheckedFinding, type Finding } from '../model/outcome.ts';
import type { WorkloadPod } from './resources.ts';
import type { AuditRule } from './rule.ts';

const MAX_WORKLOAD_COUNT = 1000;

// DaemonSet pods and static pods do not trigger a scale-up at any priority.
export const NODE_BOUND_KINDS = new Set(['daemonset', 'node']);
const MUTABLE_TEMPLATE_KINDS = new Set(['deployment', 'statefulset', 'replicaset']);

export const isExpendable = ({ priority }: WorkloadPod, cutoff: number): boolean =>
  priority !== undefined && priority < cutoff;

const isPlaceholder = ({ workload, images }: WorkloadPod): boolean =>
  /over-?provision|placeholder|balloon|headroom/.test(workload.name) ||
  images.every((image) => /(?:^|\/)pause(?:-\w+)?(?:[:@]|$)/.test(image));

export function createPriorityRule(autoscaler: Autoscaler): AuditRule<WorkloadPod> {
  const cutoff = getPriorityCutoff(autoscaler);
  const workloads = new Map<string, { pod: WorkloadPod; pendingCount: number }>();
  let unlistedPodCount = 0;

  function inspectItem(pod: WorkloadPod): void {
    if (!isExpendable(pod, cutoff) || NODE_BOUND_KINDS.has(pod.workload.kind)) return;
    const key = `${pod.namespace} ${pod.workload.kind} ${pod.workload.name}`;
    const { pod: examplePod = pod, pendingCount = 0 } = workloads.get(key) ?? {};
    // Pending pods and placeholders have a higher limit, because their findings have a higher severity.
    const maxCount = pod.isUnschedulable || isPlaceholder(pod) ? 2 * MAX_WORKLOAD_COUNT : MAX_WORKLOAD_COUNT;
    if (!workloads.has(key) && workloads.size >= maxCount) unlistedPodCount++;
    else
      workloads.set(key, {
        pod: pod.isUnschedulable ? pod : examplePod,
        pendingCount: pendingCount + Number(pod.isUnschedulable),
      });
  }

  function getFindings(): Finding[] {
    const unlistedFinding = createNotCheckedFinding(
      `Not listed: the workloads of ${formatCount(unlistedPodCount, 'more expendable pod')}.`,
      'info',
    );
    return [
      ...[...workloads.values()].map(({ pod, pendingCount }) => createExpendableFinding(autoscaler, pod, pendingCount)),
      ...(unlistedPodCount > 0 ? [unlistedFinding] : []),
    ];
  }

  return { inspectItem, getFindings };
}

function createExpendableFinding(autoscaler: Autoscaler, pod: WorkloadPod, pendingCount: number): Finding {
  const { namespace, name, workload, priority } = pod;
  const isPlaceholderPod = isPlaceholder(pod);
  const effect = isPlaceholderPod
    ? 'It is a placeholder, but no node is added for it, so it reserves no spare capacity.'
    : 'It never triggers a scale-up.';
  const pendingNote =
    pendingCount > 0 ? ` That leaves ${formatCount(pendingCount, 'pod')} pending, such as ${name}.` : '';
  return {
    code: 'expendable-workload',
    severity: (isPlaceholderPod && 'error') || (pendingCount > 0 ? 'warning' : 'info'),
    message: `The ${workload.kind} ${namespace}/${workload.name} has priority ${priority}, below the cutoff of ${getPriorityCutoff(autoscaler)}. ${effect}${pendingNote}`,
    fix: formatPriorityFix(autoscaler, pod),
  };
}

function formatPriorityFix(autoscaler: Autoscaler, { namespace, workload, priority }: WorkloadPod): string {
  const cutoff = getPriorityCutoff(autoscaler);
  // At a priority of 0 or more, pods of the default priority could no longer preempt the workload.
  if (cutoff >= 0) {
    const assignedFlag = { name: 'expendable-pods-priority-cutoff', value: String(priority) };
    return formatDeploymentFix(autoscaler, { assignedFlag });
  }

  // A PriorityClass's value is immutable, and the other workloads of the current class may be expendable by design.
  const priorityClassName = `lowest-that-scales${cutoff}`;
  const { kubeContext } = autoscaler;
  const createArguments = [
    'priorityclass',
    priorityClassName,
    `--value=${cutoff}`,
    '--dry-run=client',
    '--output=yaml',
  ];
  const lines = [
    `${formatKubectl(kubeContext, 'create', ...createArguments)} | ${formatKubectl(kubeContext, 'apply', '--filename', '-')}`,
    formatComment(`Then set priorityClassName: ${priorityClassName} in the source of the ${workload.kind}.`),
  ];
  if (!MUTABLE_TEMPLATE_KINDS.has(workload.kind)) return lines.join('\n');

  // The audit reads pods, which do not show the workload's owner. The patch would conflict with one, so it is a comment.
  const patch = JSON.stringify({ spec: { template: { spec: { priorityClassName } } } });
  const resource = `${workload.kind}/${workload.name}`;
  return [
    ...lines,
    formatComment('Only if neither Helm, Terraform nor a controller manages it, run this instead:'),
    formatComment(formatKubectl(kubeContext, 'patch', '--namespace', namespace, resource, '--patch', patch)),
  ].join('\n');
}
