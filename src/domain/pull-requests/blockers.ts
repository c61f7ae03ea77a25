// Reasons not to propose an update. Each leaves the source as it is.
import type { SourceOutcome } from '../../sources/model/source-outcome.ts';
import { formatExcerpt } from '../../util/text.ts';
import { type ClusterInfo, formatArn } from '../model/cluster.ts';
import { formatSource } from '../model/git-source.ts';
import { parseImage } from '../model/image.ts';
import { type Finding, isErrorFinding, isInSyncOrSkipped } from '../model/outcome.ts';
import { applyClusterTags, type Settings } from '../model/settings.ts';
import { formatMinor } from '../model/version.ts';
import type { ProposalRequest, ProposalResult } from '../reconcile/proposal.ts';
import { hasFailed } from '../rollout/canary.ts';
import type { ChangeRequest } from './description.ts';

/** Another cluster that has the same source, with its configured settings. */
export interface SharingCluster {
  cluster: ClusterInfo;
  settings: Settings;
}

const MAX_NAMED_COUNT = 10;

export function findSharingBlocker(request: ProposalRequest, others: SharingCluster[]): ProposalResult | undefined {
  if (request.proposal.kind !== 'update') return undefined;
  const conflicts = others.flatMap((other) => {
    const conflict = findConflict(request, other);
    return conflict ? `${formatArn(other.cluster)} (${conflict})` : [];
  });
  if (conflicts.length === 0) return undefined;
  const omittedCount = conflicts.length - MAX_NAMED_COUNT;
  const names = conflicts.slice(0, MAX_NAMED_COUNT).join(', ') + (omittedCount > 0 ? ` and ${omittedCount} more` : '');
  return { kind: 'shared', message: `${formatSource(request.source)} is also the source of ${names}.` };
}

function findConflict(request: ProposalRequest, { cluster, settings }: SharingCluster): string | undefined {
  const { canaryState, force, isMinorAssumed } = request;
  if (cluster.minor !== request.cluster.minor && !isMinorAssumed) return `Kubernetes ${formatMinor(cluster.minor)}`;
  const tagResult = applyClusterTags(settings, cluster.tags);
  if (tagResult.kind === 'invalid') return 'an invalid cluster tag';
  const { mode, autoscalerImageTagOverride: pinnedTag } = tagResult.settings;
  // The other cluster's owner has paused updates, and a merge would change its image.
  if (mode !== 'apply') return `mode ${mode}`;
  if (pinnedTag !== request.settings.autoscalerImageTagOverride)
    return pinnedTag ? `pinned to ${pinnedTag}` : 'not pinned';
  return canaryState && hasFailed(canaryState, formatArn(cluster)) && !force ? 'the image failed there' : undefined;
}

/** Undefined if the edits in `outcomes` make the whole proposal. */
export function findEditBlocker(
  { proposal, source }: ChangeRequest,
  outcomes: SourceOutcome[],
): ProposalResult | undefined {
  const createUnsupported = (message: string): ProposalResult => ({ kind: 'unsupported', message });
  if (outcomes.length === 0) return createUnsupported(`${formatSource(source)} declares no autoscaler.`);
  const isUnaffected = ({ image }: SourceOutcome): boolean =>
    proposal.kind === 'revert' && image !== undefined && parseImage(image).tag !== proposal.failedTag;
  if (outcomes.every(isUnaffected)) return { kind: 'unchanged' };

  const refused = outcomes.find((outcome) => !outcome.edits && !isInSyncOrSkipped(outcome));
  if (refused) {
    const isCause = (finding: Finding): boolean => isErrorFinding(finding) || finding.code === 'not-checked';
    const causes = [refused.message, ...refused.findings.filter(isCause).map(({ message }) => message)];
    const message = `In ${source.repository}: ${formatExcerpt(causes.join(' '), 1000)}`;
    // The registry did not give the digest.
    if (refused.reason === 'no-image' && causes.length > 1) return { kind: 'failed', message, retryable: true };
    return { kind: refused.reason === 'shared-source' ? 'shared' : 'unsupported', message };
  }
  const edits = outcomes.flatMap((outcome) => outcome.edits ?? []);
  if (edits.length === 0) return { kind: 'unchanged' };

  // A merge would bring the image to a cluster on which it cannot work.
  const liveErrors = proposal.kind === 'update' ? proposal.findings.filter(isErrorFinding) : [];
  const unfixed = liveErrors.find(({ code }) => !edits.some(({ fixes }) => fixes === code));
  return (
    unfixed &&
    createUnsupported(
      `${formatSource(source)} does not declare what causes ${unfixed.code} on the cluster. The pull request follows once that is fixed.`,
    )
  );
}
