// Decides when a proposal is taken to the Git host. It follows all work on the cluster, so it delays none.
import { DAY_MS, MINUTE_MS } from '../../util/time.ts';
import type { GitSource } from '../model/git-source.ts';
import type { Outcome } from '../model/outcome.ts';
import { formatMinor } from '../model/version.ts';
import { type CanaryBlocker, findFleetQuarantine } from '../rollout/canary-admission.ts';
import type { CanaryState } from '../rollout/canary.ts';
import type { Conclusion } from './conclusion.ts';
import { expectsStatus } from './health.ts';
import { type Observation, parseEffectiveImage } from './observation.ts';
import { applyProposalResult } from './proposal-condition.ts';
import {
  mayBeOpen,
  type Proposal,
  type ProposalRecord,
  type ProposalRequest,
  type ProposalResult,
} from './proposal.ts';
import { isForced } from './request.ts';

// Shorter than the interval at which a job polls for a merge.
const RETRY_INTERVAL_MS = 3 * MINUTE_MS;

/** A pending update keeps the effect of the trigger that proposed it, or the next sweep would withdraw it. */
export function resumePendingUpdate(observation: Observation): Observation {
  const { request, settings, isPassive } = observation;
  const record = request.history.proposalRecord;
  if (!isPassive || !record?.pendingTag || !mayBeOpen(record)) return observation;
  return {
    ...observation,
    settings: { ...settings, followPatches: true },
    request: { ...request, forcedTag: record.isForced ? record.pendingTag : undefined },
  };
}

/** The outcome with which the job began to wait for a merge, if the image and the cluster's version are still the same. */
export function findPolledOutcome({
  request: { lastOutcome, history },
  autoscaler,
  cluster,
}: Observation): Outcome | undefined {
  const isUnchanged =
    lastOutcome?.image === autoscaler.image && lastOutcome.kubernetesVersion === formatMinor(cluster.minor);
  return isUnchanged && history.proposalRecord?.result.kind !== 'failed' ? lastOutcome : undefined;
}

/** `state` is undefined if the caller has no canary. */
export function findQuarantine(observation: Observation, tag: string, state?: CanaryState): CanaryBlocker | undefined {
  const candidate = { tag, expectsStatus: expectsStatus(observation), force: isForced(observation.request, tag) };
  return state && findFleetQuarantine(state, candidate);
}

function formatKey({ repository, path, branch = '' }: GitSource, proposal: Proposal): string {
  const detail =
    proposal.kind === 'update'
      ? [proposal.tag, proposal.isVerified]
      : [proposal.failedTag, proposal.kind === 'revert' && proposal.isRestored];
  return [repository, branch, path, proposal.kind, ...detail].join(' ');
}

/** True if the cluster stays drifted, blocked or unhealthy until the pull request is merged. */
const isAwaited = ({ isPassive }: Observation, proposal: Proposal): boolean =>
  proposal.kind === 'update' ? !proposal.isVerified : proposal.kind === 'revert' && isPassive && !proposal.isRestored;

export function isCheckDue(observation: Observation, source: GitSource, proposal: Proposal): boolean {
  const { request, nowMs } = observation;
  const record = request.history.proposalRecord;
  if (record?.key !== formatKey(source, proposal)) return true;
  const { checkedAt, result } = record;
  if (checkedAt >= request.requestedAt) return result.kind === 'failed' && nowMs - checkedAt >= RETRY_INTERVAL_MS;
  if (isAwaited(observation, proposal) || request.trigger === 'manual') return true;
  switch (result.kind) {
    case 'failed':
    case 'shared':
      return true;
    case 'open':
    case 'unsupported':
      return nowMs - checkedAt >= DAY_MS;
    case 'planned':
    case 'unchanged':
    case 'rejected':
      return false;
  }
}

export function buildProposalRequest(observation: Observation, source: GitSource, proposal: Proposal): ProposalRequest {
  const { cluster, settings, request, isPassive } = observation;
  const record = request.history.proposalRecord;
  const force = proposal.kind !== 'withdraw' && isForced(request, proposal.tag);
  return {
    proposal,
    cluster,
    settings,
    source,
    mayBeOpen: mayBeOpen(record),
    patchedTag: isPassive ? undefined : parseEffectiveImage(observation).tag,
    force,
    reopens: request.force === true || (force && record?.result.kind === 'failed'),
    dryRun: request.dryRun === true,
    isMinorAssumed: request.assumedMinor !== undefined,
  };
}

export const buildProposalRecord = (
  { source, proposal, force }: ProposalRequest,
  result: ProposalResult,
  nowMs: number,
): ProposalRecord => ({
  key: formatKey(source, proposal),
  pendingTag: proposal.kind === 'update' && !proposal.isVerified ? proposal.tag : undefined,
  isForced: force || undefined,
  checkedAt: nowMs,
  result,
});

export function applyProposalRecord(
  observation: Observation,
  conclusion: Conclusion,
  { source, proposal, record }: { source: GitSource; proposal: Proposal; record: ProposalRecord },
): Conclusion {
  const { request, isPassive } = observation;
  const { kind, retryable } = record.result;
  const expectsMerge = isPassive && isAwaited(observation, proposal) && ['open', 'unchanged', 'shared'].includes(kind);
  return {
    ...conclusion,
    condition: applyProposalResult(conclusion.condition, record, source, isPassive),
    waitingFor: conclusion.waitingFor ?? (!request.dryRun && (expectsMerge || retryable) ? 'merge' : undefined),
    proposalRecord: record,
  };
}
