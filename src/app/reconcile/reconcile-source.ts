// The stage after the cluster's work: brings the pull request into line with the conclusion.
import { expandSource, type GitSource } from '../../domain/model/git-source.ts';
import { type Conclusion, createConclusion } from '../../domain/reconcile/conclusion.ts';
import { findProposal } from '../../domain/reconcile/find-proposal.ts';
import { getHealth } from '../../domain/reconcile/health.ts';
import {
  applyProposalRecord,
  buildProposalRecord,
  buildProposalRequest,
  findPolledOutcome,
  findQuarantine,
  isCheckDue,
} from '../../domain/reconcile/proposal-schedule.ts';
import type { Proposal } from '../../domain/reconcile/proposal.ts';
import type { CanaryState } from '../../domain/rollout/canary.ts';
import type { ObservedCluster } from './observe.ts';
import { readHealth } from './read-health.ts';

/** While a job waits for a merge, an unchanged image and health repeat the job's last outcome. */
export async function pollForMerge(cluster: ObservedCluster): Promise<Conclusion | undefined> {
  const lastOutcome = findPolledOutcome(cluster.getObservation());
  if (!lastOutcome) return undefined;
  const observation = await readHealth(cluster);
  if ((getHealth(observation).kind === 'degraded') !== (lastOutcome.status === 'unhealthy')) return undefined;

  const tag = observation.request.history.proposalRecord?.pendingTag;
  const quarantine = tag && findQuarantine(observation, tag, await cluster.ports.canary?.getState(tag));
  return quarantine ? undefined : createConclusion(lastOutcome, 'merge');
}

export async function reconcileSource(cluster: ObservedCluster, conclusion: Conclusion): Promise<Conclusion> {
  const observation = cluster.getObservation();
  const { settings, request, isPassive } = observation;
  const proposal = settings.source && settings.mode === 'apply' ? findProposal(observation, conclusion) : undefined;
  if (!settings.source || !proposal) return conclusion;
  const source = expandSource(settings.source, cluster.cluster);
  if (proposal.kind !== 'update') return submitProposal(cluster, conclusion, source, proposal);

  const isUpToDate =
    request.history.proposalRecord?.result.kind === 'unchanged' && !isCheckDue(observation, source, proposal);
  const canaryState = isUpToDate ? undefined : await cluster.ports.canary?.getState(proposal.tag);
  const quarantine = findQuarantine(observation, proposal.tag, canaryState);
  if (!quarantine) return submitProposal(cluster, conclusion, source, proposal, canaryState);

  const isBlocked = isPassive && conclusion.condition.status === 'drifted';
  const condition = { ...conclusion.condition, ...(isBlocked && quarantine.condition) };
  return submitProposal(cluster, { ...conclusion, condition }, source, { kind: 'withdraw', failedTag: proposal.tag });
}

/** Calls the Git host only if its last result is out of date. */
async function submitProposal(
  { ports, getObservation }: ObservedCluster,
  conclusion: Conclusion,
  source: GitSource,
  proposal: Proposal,
  canaryState?: CanaryState,
): Promise<Conclusion> {
  const observation = getObservation();
  let record = observation.request.history.proposalRecord;
  if (!record || isCheckDue(observation, source, proposal)) {
    const request = { ...buildProposalRequest(observation, source, proposal), canaryState };
    record = buildProposalRecord(request, await ports.ensurePullRequest(request), observation.nowMs);
  }
  return applyProposalRecord(observation, conclusion, { source, proposal, record });
}
