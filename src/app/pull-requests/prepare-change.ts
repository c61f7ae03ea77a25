// Runs `bump` on a commit for one proposal.
import { encodeMarker } from '../../codecs/pull-request-marker.ts';
import { formatArn } from '../../domain/model/cluster.ts';
import { parseImage } from '../../domain/model/image.ts';
import { findEditBlocker, type SharingCluster } from '../../domain/pull-requests/blockers.ts';
import { type ChangeRequest, formatBody, formatTitle } from '../../domain/pull-requests/description.ts';
import type { PullRequestContent } from '../../domain/pull-requests/plan-pull-request.ts';
import { getChangeId, getSourceId } from '../../domain/pull-requests/pull-request.ts';
import type { ProposalResult } from '../../domain/reconcile/proposal.ts';
import { getDiscoveryRepository } from '../../domain/releases/selection.ts';
import { formatDiffSummary } from '../../sources/edit/diff-summary.ts';
import type { SourceOutcome } from '../../sources/model/source-outcome.ts';
import { ExternalError, InputError } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { planBump } from '../bump/bump.ts';
import type { CommitFile, GitRepository, PullRequestPorts } from './ports.ts';

export type PreparedChange =
  | { kind: 'edited'; content: PullRequestContent; baseSha: string; files: CommitFile[]; diff: string }
  | { kind: 'none'; result: ProposalResult };

export async function prepareChange(
  ports: PullRequestPorts,
  request: ChangeRequest,
  { repository, baseBranch, others }: { repository: GitRepository; baseBranch: string; others: SharingCluster[] },
): Promise<PreparedChange> {
  const { proposal, cluster, settings, source } = request;
  const base = await repository.getBranchHead(baseBranch);
  if (!base) throw new ExternalError('api-error', `${source.repository} has no branch ${formatExcerpt(baseBranch)}.`);

  const target = {
    tag: proposal.tag,
    tagOrigin: proposal.kind === 'update' ? proposal.tagOrigin : ('override' as const),
  };
  const bumpRequest = { ports, minor: cluster.minor, settings, scope: cluster, target };
  const clusterNames = [cluster.name, ...others.map((other) => other.cluster.name)];
  const edited = await ports
    .editCommit({ repository, sha: base.sha, path: source.path, minor: cluster.minor }, (sources) =>
      planBump(bumpRequest, sources, clusterNames),
    )
    .catch((error: unknown) => (error instanceof InputError ? error : Promise.reject(error)));
  if (edited instanceof InputError) {
    const message = `In ${source.repository}: ${formatExcerpt(edited.message, 1000)}`;
    return { kind: 'none', result: { kind: 'unsupported', message } };
  }
  const { outcomes, changes } = edited.plan;
  const result = findEditBlocker(request, outcomes) ?? (await findRevertedImageBlocker(ports, request, outcomes));
  if (result) return { kind: 'none', result };

  const revertedTag = proposal.kind === 'revert' ? proposal.failedTag : undefined;
  const marker = { cluster: formatArn(cluster), tag: proposal.tag, revertedTag };
  const changesTag = outcomes.some(({ image = '' }) => parseImage(image).tag !== proposal.tag);
  const sharingArns = others.map((other) => formatArn(other.cluster));
  const body = encodeMarker(marker, getSourceId(baseBranch, source.path), formatBody(request, outcomes, sharingArns));
  return {
    kind: 'edited',
    content: { marker, changeId: getChangeId(changes), changesTag, title: formatTitle(request), body },
    baseSha: base.sha,
    files: edited.files,
    diff: formatDiffSummary(changes),
  };
}

/** A revert keeps the source's repository, which the failed change may have replaced with one that lacks the old tag. */
async function findRevertedImageBlocker(
  { getCatalog }: PullRequestPorts,
  { proposal, cluster, settings }: ChangeRequest,
  outcomes: SourceOutcome[],
): Promise<ProposalResult | undefined> {
  const image = outcomes.find(({ edits }) => edits?.length)?.desiredImage;
  if (proposal.kind !== 'revert' || !proposal.hasMoved || !image) return undefined;
  const catalog = await getCatalog(getDiscoveryRepository(settings, parseImage(image).repository), cluster);
  return (await catalog.getManifest(proposal.tag)).kind === 'absent'
    ? { kind: 'unsupported', message: `${formatExcerpt(image)} does not exist, so revert the source manually.` }
    : undefined;
}
