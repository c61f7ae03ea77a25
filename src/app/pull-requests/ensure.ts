// Reconciles a source's pull request with a proposal. The Git host holds all state, so every step is idempotent.
import pRetry from 'p-retry';
import { decodeMarker, encodeMarker } from '../../codecs/pull-request-marker.ts';
import { formatArn } from '../../domain/model/cluster.ts';
import type { GitSource } from '../../domain/model/git-source.ts';
import { findSharingBlocker, type SharingCluster } from '../../domain/pull-requests/blockers.ts';
import { planPullRequest, planWithdrawal } from '../../domain/pull-requests/plan-pull-request.ts';
import {
  formatBranchName,
  formatCommitMessage,
  getSourceId,
  type PullRequest,
} from '../../domain/pull-requests/pull-request.ts';
import type { ProposalRequest, ProposalResult } from '../../domain/reconcile/proposal.ts';
import { catchExternalError, ConflictError, ExternalError } from '../../util/errors.ts';
import type { GitRepository, PullRequestPorts } from './ports.ts';
import { prepareChange, type PreparedChange } from './prepare-change.ts';
import { listSharingClusters } from './sharing.ts';

interface Attempt {
  repository: GitRepository;
  baseBranch: string;
  others: SharingCluster[];
  sharingBlocker?: ProposalResult;
}

// Another job can win the race for the commit, and again for the pull request.
const CONFLICT_RETRIES = {
  retries: 3,
  minTimeout: 200,
  randomize: true,
  shouldRetry: ({ error }: { error: Error }) => error instanceof ConflictError,
};

/** An external error is returned as a result, so that it never fails the cluster's reconciliation. */
export async function ensurePullRequest(ports: PullRequestPorts, request: ProposalRequest): Promise<ProposalResult> {
  const { proposal, source, cluster } = request;
  const result = await catchExternalError(async () => {
    const listed =
      proposal.kind === 'withdraw' ? [] : await catchExternalError(() => listSharingClusters(ports, request));
    // A revert does not wait for the other clusters.
    if (listed instanceof ExternalError && proposal.kind === 'update') throw listed;
    const others = listed instanceof ExternalError ? [] : listed;
    const sharingBlocker = findSharingBlocker(request, others);
    if (sharingBlocker && !request.mayBeOpen) return sharingBlocker;

    const repository = ports.openRepository(source);
    const baseBranch = source.branch ?? (await repository.getDefaultBranch());
    const attempt = { repository, baseBranch, others, sharingBlocker };
    return pRetry(() => reconcilePullRequest(ports, request, attempt), CONFLICT_RETRIES);
  });
  if (!(result instanceof ExternalError)) return result;
  ports.log('warning', 'pull_request_failed', { cluster: formatArn(cluster), message: result.message });
  return { kind: 'failed', message: result.message, retryable: result.retryable };
}

export async function hasMergedRevert(ports: PullRequestPorts, source: GitSource, tag: string): Promise<boolean> {
  const repository = ports.openRepository(source);
  const pullRequests = await listPullRequests(
    repository,
    source.branch ?? (await repository.getDefaultBranch()),
    source,
  );
  return pullRequests.some(({ state, marker }) => state === 'merged' && marker?.revertedTag === tag);
}

/** Newest first. */
async function listPullRequests(
  repository: GitRepository,
  baseBranch: string,
  { path }: GitSource,
): Promise<PullRequest[]> {
  return (await repository.listPullRequests(formatBranchName(baseBranch, path), getSourceId(baseBranch, path)))
    .map((pullRequest) => ({ ...pullRequest, marker: decodeMarker(pullRequest.body) }))
    .toSorted((a, b) => b.number - a.number);
}

async function reconcilePullRequest(
  ports: PullRequestPorts,
  request: ProposalRequest,
  attempt: Attempt,
): Promise<ProposalResult> {
  const { proposal, source, patchedTag, reopens, dryRun } = request;
  const { repository, baseBranch, others, sharingBlocker } = attempt;
  const [branch, sourceId] = [formatBranchName(baseBranch, source.path), getSourceId(baseBranch, source.path)];
  const clusterArn = formatArn(request.cluster);

  // Listed before the base is read. In the other order, a merge in between would appear to have been undone.
  const pullRequests = await listPullRequests(repository, baseBranch, source);
  const change: PreparedChange =
    proposal.kind === 'withdraw' || sharingBlocker
      ? { kind: 'none', result: sharingBlocker ?? { kind: 'unchanged' } }
      : await prepareChange(ports, { ...request, proposal }, attempt);
  const head = await repository.getBranchHead(branch);

  const sharingArns = others.map(({ cluster }) => formatArn(cluster));
  const input = { proposal, clusterArn, sharingArns, patchedTag, reopens, branch, head, pullRequests };
  const action =
    change.kind === 'edited' ? planPullRequest(input, change.content) : planWithdrawal(input, change.result);
  const diff = change.kind === 'edited' ? change.diff : undefined;
  if (action.kind === 'keep')
    return dryRun && action.result.kind === 'open' ? { ...action.result, diff } : action.result;
  if (dryRun) {
    const url = action.pullRequest?.url;
    return {
      ...(action.kind === 'close' ? action.result : { kind: url ? 'open' : 'planned', url, diff }),
      needsWrite: true,
    };
  }

  const logChange = (description: string, url: string): void =>
    ports.log('info', 'pull_request_changed', { cluster: clusterArn, change: description, pullRequestUrl: url });
  if (action.kind === 'close') {
    const { number, url, title, body, marker } = action.pullRequest;
    const withdrawnBody = marker ? encodeMarker({ ...marker, isWithdrawn: true }, sourceId, body) : body;
    await repository.updatePullRequest(number, { title, body: withdrawnBody }, { closes: true });
    logChange('closed', url);
    return action.result;
  }

  const { content, needsCommit, pullRequest } = action;
  const { title, body, changeId } = content;
  if (needsCommit && change.kind === 'edited') {
    const message = formatCommitMessage(title, changeId);
    await repository.pushCommit({
      branch,
      previousSha: head?.sha,
      baseBranch,
      baseSha: change.baseSha,
      message,
      files: change.files,
    });
  }
  if (pullRequest) await repository.updatePullRequest(pullRequest.number, { title, body }, { closes: false });
  const { url } = pullRequest ?? (await repository.createPullRequest(branch, baseBranch, { title, body }));
  logChange(pullRequest ? 'updated' : 'opened', url);
  return { kind: 'open', url };
}
