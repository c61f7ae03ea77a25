// Maps a proposal and the state of the Git host to at most one change of the pull request.
import { isLowerPatch } from '../model/version.ts';
import type { ProposalRequest, ProposalResult } from '../reconcile/proposal.ts';
import { type Commit, type Marker, parseChangeId, type PullRequest } from './pull-request.ts';

export interface PullRequestContent {
  marker: Marker;
  changeId: string;
  /** False if the source has the tag, and only its repository, RBAC or flags change. */
  changesTag: boolean;
  title: string;
  body: string;
}

export interface PullRequestInput extends Pick<ProposalRequest, 'proposal' | 'patchedTag' | 'reopens'> {
  clusterArn: string;
  /** The other clusters that have the same source. */
  sharingArns: string[];
  branch: string;
  /** Undefined if the branch does not exist. */
  head?: Commit;
  /** Those of `branch`, newest first. */
  pullRequests: PullRequest[];
}

export type PullRequestAction =
  | { kind: 'keep'; result: ProposalResult }
  | { kind: 'close'; pullRequest: PullRequest; result: ProposalResult }
  /** Without `pullRequest`, one is opened. */
  | { kind: 'write'; content: PullRequestContent; needsCommit: boolean; pullRequest?: PullRequest };

const findOpenPullRequest = ({ pullRequests }: PullRequestInput): PullRequest | undefined =>
  pullRequests.find(({ state }) => state === 'open');

const hasExternalCommit = ({ head }: PullRequestInput): boolean =>
  head !== undefined && parseChangeId(head) === undefined;

const formatForeignCommit = ({ branch }: PullRequestInput): string =>
  `The branch ${branch} has an external commit, so it is left as it is.`;

const keepResult = (result: ProposalResult): PullRequestAction => ({ kind: 'keep', result });

/** For a proposal that changes no file. `result` says why. */
export function planWithdrawal(input: PullRequestInput, result: ProposalResult): PullRequestAction {
  const open = findOpenPullRequest(input);
  const isRevertStillNeeded =
    input.proposal.kind === 'revert' && open?.marker?.revertedTag && result.kind !== 'unchanged';
  if (!open || result.kind === 'failed' || isRevertStillNeeded || !isObsolete(input, open)) return keepResult(result);
  return hasExternalCommit(input)
    ? keepResult({
        kind: 'open',
        url: open.url,
        message: `The pull request should be closed. ${formatForeignCommit(input)}`,
      })
    : { kind: 'close', pullRequest: open, result };
}

function isObsolete({ proposal, clusterArn, patchedTag }: PullRequestInput, { marker }: PullRequest): boolean {
  if (!marker) return true;
  const obsoleteTag = proposal.kind === 'update' ? proposal.tag : proposal.failedTag;
  if (!marker.revertedTag && marker.tag === obsoleteTag) return true;
  return marker.cluster === clusterArn && (marker.revertedTag !== undefined || marker.tag !== patchedTag);
}

export function planPullRequest(input: PullRequestInput, content: PullRequestContent): PullRequestAction {
  const { head, pullRequests, reopens } = input;
  const open = findOpenPullRequest(input);
  const isProposed = open?.marker !== undefined && isSameChange(open.marker, content.marker);
  const rejection = reopens || isProposed ? undefined : findRejection(input, content);
  if (rejection) return keepResult(rejection);
  if (open?.marker && takesPrecedence(input, open.marker, content.marker))
    return keepResult({ kind: 'open', url: open.url });

  // A finished pull request keeps its commits, so its branch can be replaced.
  const isHeadFinished = !open && pullRequests.some(({ headSha }) => headSha === head?.sha);
  if (hasExternalCommit(input) && !isHeadFinished) {
    if (!open)
      return keepResult({ kind: 'failed', message: `${formatForeignCommit(input)} Delete it to get a pull request.` });
    const message = isProposed
      ? undefined
      : `The pull request is not for ${content.marker.tag}. ${formatForeignCommit(input)}`;
    return keepResult({ kind: 'open', url: open.url, message });
  }

  const needsCommit = !head || isHeadFinished || parseChangeId(head) !== content.changeId;
  const isCurrent = open && !needsCommit && open.title === content.title && open.body.trim() === content.body.trim();
  return isCurrent
    ? keepResult({ kind: 'open', url: open.url })
    : { kind: 'write', content, needsCommit, pullRequest: open };
}

const isSameChange = (a: Marker, b: Marker): boolean => a.tag === b.tag && a.revertedTag === b.revertedTag;

function findRejection(
  { proposal, clusterArn, pullRequests }: PullRequestInput,
  { marker: desired, changesTag }: PullRequestContent,
): ProposalResult | undefined {
  const candidates = pullRequests.filter(({ marker, state }) => state !== 'closed' || !marker?.isWithdrawn);
  const createRejection = ({ url }: PullRequest, verbPhrase: string): ProposalResult => ({
    kind: 'rejected',
    url,
    message: `The change to ${desired.tag} ${verbPhrase}, so it is not proposed again.`,
  });
  // A registry outage must not turn a rejected release into a pull request for the bundled one.
  const isFallback = proposal.kind === 'update' && proposal.tagOrigin === 'bundled';
  const isRejected = (marker: Marker): boolean =>
    isSameChange(marker, desired) || (isFallback && isLowerPatch(desired.tag, marker.tag));
  const closed = candidates.find(({ state, marker }) => state === 'closed' && marker && isRejected(marker));
  if (closed) return createRejection(closed, 'was closed without a merge');

  const latest = candidates.find(({ state }) => state !== 'closed');
  if (proposal.kind !== 'update' || !latest?.marker) return undefined;
  const { state, marker } = latest;
  if (state === 'merged' && changesTag && isSameChange(marker, desired))
    return createRejection(latest, 'was merged and then undone');
  const isVerifiedAgain = proposal.isVerified && marker.cluster === clusterArn;
  return marker.revertedTag === desired.tag && !isVerifiedAgain ? createRejection(latest, 'has a revert') : undefined;
}

/** Without this, clusters that share a source, or a registry outage, would keep rewriting the pull request. */
function takesPrecedence({ proposal, sharingArns }: PullRequestInput, open: Marker, desired: Marker): boolean {
  const isOtherCluster = sharingArns.includes(open.cluster);
  if (proposal.kind !== 'update') return isOtherCluster && open.revertedTag !== undefined;
  if (isLowerPatch(desired.tag, open.revertedTag ?? open.tag) && proposal.tagOrigin !== 'override')
    return isOtherCluster || proposal.tagOrigin === 'bundled';
  return isOtherCluster && isSameChange(open, desired);
}
