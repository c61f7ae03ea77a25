// The title and the body of a pull request. They hold no pod log, because a repository has other readers than a cluster.
import { formatCode, formatMarkdownFinding, formatPullRequestBody } from '../../sources/edit/markdown.ts';
import type { SourceOutcome } from '../../sources/model/source-outcome.ts';
import { formatCount } from '../../util/text.ts';
import { isSourceChangeFinding } from '../autoscaler/owner.ts';
import { formatArn } from '../model/cluster.ts';
import { type Finding, isErrorFinding } from '../model/outcome.ts';
import { PRODUCT } from '../model/settings.ts';
import type { Proposal, ProposalRequest, UpdateProposal } from '../reconcile/proposal.ts';
import { SLOW_START_CLUSTER_COUNT } from '../rollout/canary.ts';

export type ChangeRequest = ProposalRequest & { proposal: Exclude<Proposal, { kind: 'withdraw' }> };

/** The source's own preflight has the release notes and the changed defaults, and the pull request replaces the advice to edit the source. */
const isOmitted = (finding: Finding): boolean =>
  finding.code === 'release-notes' || finding.code === 'changed-default' || isSourceChangeFinding(finding);

export function formatTitle({ proposal: { kind, tag }, source: { path } }: ChangeRequest): string {
  const location = path === '.' ? '' : ` in ${path.slice(-80)}`;
  return `${kind === 'revert' ? 'Revert' : 'Update'} Cluster Autoscaler to ${tag}${location}`;
}

export function formatBody(request: ChangeRequest, outcomes: SourceOutcome[], sharingArns: string[]): string {
  const { proposal } = request;
  const cluster = formatCode(formatArn(request.cluster));
  const paragraphs =
    proposal.kind === 'revert'
      ? [
          `**${formatCode(proposal.failedTag)} failed on ${cluster}** (${formatCode(proposal.reason)}). This restores ${formatCode(proposal.tag)}. ${formatCode(`${PRODUCT} status`)} shows the details.`,
        ]
      : [formatLivePreflight(proposal, cluster), formatFleetResult(request, proposal)];
  const sharing = `The source is also that of ${formatCount(sharingArns.length, 'other cluster')}: ${sharingArns.slice(0, 20).map(formatCode).join(', ')}.`;
  const footer = `${PRODUCT} keeps this pull request up to date and never merges it. Close it to decline this image. Push to its branch to take it over.`;
  const introduction = [...paragraphs, sharingArns.length > 0 ? sharing : ''].filter(Boolean);
  return `${formatPullRequestBody(outcomes, introduction)}\n\n---\n\n${footer}`;
}

function formatLivePreflight({ tag, isVerified, findings }: UpdateProposal, cluster: string): string {
  if (isVerified)
    return `${formatCode(tag)} passed the preflight on ${cluster}, and was patched and verified there. Without this change, the next apply restores the previous image.`;
  const summary = findings.some(isErrorFinding)
    ? `The preflight of ${formatCode(tag)} on ${cluster} found errors, which this change fixes.`
    : `${formatCode(tag)} passed the preflight on ${cluster}.`;
  const lines = findings.filter((finding) => !isOmitted(finding)).map(formatMarkdownFinding);
  return [summary, lines.join('\n')].filter(Boolean).join('\n\n');
}

function formatFleetResult({ canaryState, cluster }: ChangeRequest, { isVerified }: UpdateProposal): string {
  if (!canaryState) return '';
  const { isSlowStartComplete, bakedClusters, partiallyVerifiedClusters } = canaryState;
  if (isSlowStartComplete) return `The image has been verified on at least ${SLOW_START_CLUSTER_COUNT} clusters.`;
  const { size } = new Set([
    ...bakedClusters,
    ...partiallyVerifiedClusters,
    ...(isVerified ? [formatArn(cluster)] : []),
  ]);
  return `The image has been verified on ${size === 0 ? 'no cluster yet' : formatCount(size, 'cluster')}.`;
}
