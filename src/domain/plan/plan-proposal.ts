// Decides when a proposal is taken to the Git host. It follows all work on the cluster, so it delays none.
import { DAY_MS, MINUTE_MS } from '../../util/time.ts';
import { expandSource, type GitSource } from '../model/git-source.ts';
import { formatMinor } from '../model/version.ts';
import { type CanaryBlocker, checkFleetQuarantine } from '../rollout/canary-admission.ts';
import { type Action, createFinishAction, type FinishAction } from './action.ts';
import { findProposal } from './find-proposal.ts';
import { expectsStatus, getHealth, loadHealthSignals } from './health-check.ts';
import { hasInputs, type Observation, parseEffectiveImage } from './observation.ts';
import { applyProposalResult } from './proposal-condition.ts';
import { mayBeOpen, type Proposal, type ProposalRecord } from './proposal.ts';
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

/** While a job waits for a merge, an unchanged image and health repeat the job's last outcome. */
export function planMergePoll(observation: Observation): Action | undefined {
  const { request, autoscaler, cluster, inputs } = observation;
  const { lastOutcome, history } = request;
  const isUnchanged =
    lastOutcome?.image === autoscaler.image && lastOutcome.kubernetesVersion === formatMinor(cluster.minor);
  if (!isUnchanged || history.proposalRecord?.result.kind === 'failed') return undefined;

  const read = loadHealthSignals(observation);
  if (read) return read;
  if ((getHealth(observation).kind === 'degraded') !== (lastOutcome.status === 'unhealthy')) return undefined;

  const tag = history.proposalRecord?.pendingTag;
  if (tag && !hasInputs(inputs, 'canaryState')) return { kind: 'readCanaryState', tag };
  return tag && findQuarantine(observation, tag) ? undefined : createFinishAction(lastOutcome, 'source');
}

function findQuarantine(observation: Observation, tag: string): CanaryBlocker | undefined {
  const { inputs, request } = observation;
  const candidate = { tag, expectsStatus: expectsStatus(observation), force: isForced(request, tag) };
  return inputs.canaryState?.tag === tag && inputs.canaryState.state
    ? checkFleetQuarantine(inputs.canaryState.state, candidate)
    : undefined;
}

export function planProposal(observation: Observation, finish: FinishAction): Action {
  const { settings, cluster, request, inputs } = observation;
  if (!settings.source || settings.mode !== 'apply') return finish;
  const source = expandSource(settings.source, cluster);
  const proposal = findProposal(observation, finish);
  if (!proposal) return finish;
  if (proposal.kind !== 'update') return planGitHostCall(observation, finish, source, proposal);

  const record = request.history.proposalRecord;
  const isSourceUpToDate = record?.result.kind === 'unchanged' && !isCheckDue(observation, source, proposal);
  if (!isSourceUpToDate && inputs.canaryState?.tag !== proposal.tag)
    return { kind: 'readCanaryState', tag: proposal.tag };
  const quarantine = findQuarantine(observation, proposal.tag);
  if (!quarantine) return planGitHostCall(observation, finish, source, proposal);

  const isBlocked = observation.isPassive && finish.condition.status === 'drifted';
  const condition = { ...finish.condition, ...(isBlocked && quarantine.condition) };
  return planGitHostCall(observation, { ...finish, condition }, source, { kind: 'withdraw', failedTag: proposal.tag });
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

function isCheckDue(observation: Observation, source: GitSource, proposal: Proposal): boolean {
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

function planGitHostCall(
  observation: Observation,
  finish: FinishAction,
  source: GitSource,
  proposal: Proposal,
): Action {
  const { cluster, settings, request, inputs, isPassive, nowMs } = observation;
  const { history, assumedMinor } = request;
  const force = proposal.kind !== 'withdraw' && isForced(request, proposal.tag);
  const dryRun = request.dryRun === true;
  const record: ProposalRecord | undefined = inputs.proposalResult
    ? {
        key: formatKey(source, proposal),
        pendingTag: proposal.kind === 'update' && !proposal.isVerified ? proposal.tag : undefined,
        isForced: force || undefined,
        checkedAt: nowMs,
        result: inputs.proposalResult,
      }
    : history.proposalRecord;

  if (!record || (!inputs.proposalResult && isCheckDue(observation, source, proposal))) {
    const options = {
      mayBeOpen: mayBeOpen(record),
      patchedTag: isPassive ? undefined : parseEffectiveImage(observation).tag,
      force,
      reopens: request.force === true || (force && record?.result.kind === 'failed'),
      dryRun,
      isMinorAssumed: assumedMinor !== undefined,
    };
    const canaryState = inputs.canaryState?.state;
    return { kind: 'ensurePullRequest', request: { proposal, cluster, settings, source, canaryState, ...options } };
  }

  const { kind, retryable } = record.result;
  const expectsMerge = isPassive && isAwaited(observation, proposal) && ['open', 'unchanged', 'shared'].includes(kind);
  return {
    ...finish,
    condition: applyProposalResult(finish.condition, record, source, isPassive),
    waitingFor: finish.waitingFor ?? (!dryRun && (expectsMerge || retryable) ? 'source' : undefined),
    proposalRecord: record,
  };
}
