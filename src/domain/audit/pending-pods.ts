// Explains each unschedulable workload for which the autoscaler adds no node.
import { formatCount, formatExcerpt } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { getPriorityCutoff } from '../autoscaler/autoscaler.ts';
import { formatComment } from '../autoscaler/fixes/syntax.ts';
import { createNotCheckedFinding, type Finding } from '../model/outcome.ts';
import { getDistance, listBlockers, type ScaleUpBlocker } from './blockers.ts';
import type { NodeTemplate } from './node-template.ts';
import { isTargetedByPod } from './pod-matching.ts';
import { isExpendable, NODE_BOUND_KINDS } from './priorities.ts';
import type { WorkloadPod, ScaleUpDenial } from './resources.ts';
import type { AuditContext } from './rule.ts';

/** The pending pods that have the same requests, selectors and tolerations. */
interface PendingSet {
  /** The oldest. */
  pod: WorkloadPod;
  podCount: number;
  workloadKeys: Set<string>;
  denial?: string;
}

interface GroupEvaluation {
  template: NodeTemplate;
  blockers: ScaleUpBlocker[];
}

const MAX_SET_COUNT = 1000;
// Twenty findings must fit in a table item and an SNS message.
const MAX_LISTED_GROUP_COUNT = 6;
const MAX_FIXED_GROUP_COUNT = 3;
const MAX_BLOCKER_COUNT = 3;
const MAX_TEXT_LENGTH = 3000;
// Another provisioner may still add a node for a newer pod.
const MIN_PENDING_MS = 3 * MINUTE_MS;
// The autoscaler repeats an event that still holds every 5 minutes.
const MAX_DENIAL_AGE_MS = 10 * MINUTE_MS;
const OTHER_PROVISIONER_LABEL = /^karpenter\.|^eks\.amazonaws\.com\/(?:compute-type|instance-)/;

const selectsOtherProvisioner = ({ nodeSelectorTerms }: WorkloadPod): boolean =>
  nodeSelectorTerms.flat().some(({ key, operator }) => OTHER_PROVISIONER_LABEL.test(key) && !operator.includes('Not'));

export function collectPendingPods(context: AuditContext, nowMs: number) {
  const cutoff = getPriorityCutoff(context.autoscaler);
  const setsByConstraints = new Map<string, PendingSet>();
  const setsByPod = new Map<string, PendingSet>();
  let unlistedPodCount = 0;

  function inspectPod(pod: WorkloadPod): void {
    const { namespace, name, workload, requests, nodeSelectorTerms, tolerations } = pod;
    if (
      !pod.isUnschedulable ||
      isExpendable(pod, cutoff) ||
      NODE_BOUND_KINDS.has(workload.kind) ||
      selectsOtherProvisioner(pod)
    )
      return;
    const key = JSON.stringify([requests, nodeSelectorTerms, tolerations]);
    if (!setsByConstraints.has(key) && setsByConstraints.size >= MAX_SET_COUNT) {
      unlistedPodCount++;
      return;
    }
    const set = setsByConstraints.getOrInsert(key, { pod, podCount: 0, workloadKeys: new Set() });
    if (pod.createdAtMs < set.pod.createdAtMs) set.pod = pod;
    set.podCount++;
    set.workloadKeys.add(`${namespace} ${workload.kind} ${workload.name}`);
    setsByPod.set(`${namespace}/${name}`, set);
  }

  function inspectDenial({ namespace, podName, message, reportedAtMs = nowMs }: ScaleUpDenial): void {
    const set = setsByPod.get(`${namespace}/${podName}`);
    if (set && nowMs - reportedAtMs < MAX_DENIAL_AGE_MS) set.denial = message;
  }

  function explainPods(templates: NodeTemplate[]): Finding[] {
    const notice = createNotCheckedFinding(
      `Not explained: ${formatCount(unlistedPodCount, 'more pending pod')}.`,
      'info',
    );
    return [
      ...[...setsByConstraints.values()].flatMap((set) => explainSet(context, set, templates, nowMs) ?? []),
      ...(unlistedPodCount > 0 ? [notice] : []),
    ];
  }

  return { inspectPod, inspectDenial, explainPods, hasPods: (): boolean => setsByPod.size > 0 };
}

function formatSubject({ pod: { namespace, name, workload }, podCount, workloadKeys }: PendingSet): string {
  if (podCount === 1) return `No node is added for the pending pod ${namespace}/${name}.`;
  const others = workloadKeys.size > 1 ? ` and ${formatCount(workloadKeys.size - 1, 'similar workload')}` : '';
  return `No node is added for the ${workload.kind} ${namespace}/${workload.name}${others}, with ${podCount} pending pods such as ${namespace}/${name}.`;
}

function explainSet(
  context: AuditContext,
  set: PendingSet,
  templates: NodeTemplate[],
  nowMs: number,
): Finding | undefined {
  const { pod, denial } = set;
  const evaluations = templates
    .filter((template) => template.group.isAutoscaled || isTargetedByPod(template, pod))
    .map((template) => ({ template, blockers: listBlockers(context, template, pod) }))
    .toSorted((a, b) => getDistance(a.blockers) - getDistance(b.blockers));
  const [best] = evaluations;
  const report = denial ? ` The autoscaler reports: "${formatExcerpt(denial)}".` : '';
  if (!best?.blockers.length) {
    const message = `${formatSubject(set)}${report}`;
    return denial ? { code: 'pending-pods', severity: 'warning', message } : undefined;
  }

  const candidates = evaluations.filter(({ blockers }) => getDistance(blockers) === getDistance(best.blockers));
  const blockers = candidates.flatMap((candidate) => candidate.blockers);
  const hasKind = (kind: ScaleUpBlocker['kind']): boolean => blockers.some((blocker) => blocker.kind === kind);
  const isFault = !hasKind('mismatch') && (hasKind('possible-fault') ? candidates.length === 1 : hasKind('fault'));
  const omittedCount = evaluations.length - MAX_LISTED_GROUP_COUNT;
  const sentences = [
    formatSubject(set),
    ...evaluations.slice(0, MAX_LISTED_GROUP_COUNT).map(formatEvaluation),
    ...(omittedCount > 0 ? [`${formatCount(omittedCount, 'more group')} cannot take it either.`] : []),
  ];
  const fixable = candidates
    .map(listFixableBlockers)
    .filter(({ length }) => length > 0)
    .slice(0, MAX_FIXED_GROUP_COUNT);
  return {
    code: fixable.flat().find(({ code }) => code)?.code ?? 'pending-pods',
    severity: isFault && nowMs - pod.createdAtMs >= MIN_PENDING_MS ? 'error' : 'warning',
    message: sentences.join(' ').slice(0, MAX_TEXT_LENGTH) + report,
    fix: fixable.map(formatFixes).join('\n') || undefined,
  };
}

const formatEvaluation = ({ template, blockers }: GroupEvaluation): string =>
  `The group ${formatExcerpt(template.group.name)} is not used, because ${blockers
    .slice(0, MAX_BLOCKER_COUNT)
    .map(({ cause }) => cause)
    .join('; ')}.`;

/** If the group's nodes cannot run the pod, a higher limit or another tag does not help. */
function listFixableBlockers({ blockers }: GroupEvaluation): ScaleUpBlocker[] {
  const mismatches = blockers.filter(({ kind }) => kind === 'mismatch');
  return (mismatches.length > 0 ? mismatches : blockers).filter(({ fix }) => fix).slice(0, MAX_BLOCKER_COUNT);
}

const formatFixes = (blockers: ScaleUpBlocker[]): string =>
  [
    ...(blockers.some(({ kind }) => kind === 'possible-fault')
      ? [formatComment("Only if this group's nodes can run the pod:")]
      : []),
    ...blockers.map(({ fix }) => fix),
  ].join('\n');
