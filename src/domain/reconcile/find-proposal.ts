// Derives a cluster's proposal from its state alone, so that a crash cannot lose one.
import { parseImage, TAG_PATTERN } from '../model/image.ts';
import { type Finding, isErrorFinding } from '../model/outcome.ts';
import { parseTagMinor } from '../model/version.ts';
import type { Target } from '../releases/selection.ts';
import { findOperatorRevert, findOwnFailure, isCounted } from '../rollout/evidence.ts';
import { getRequestedImage, isBaking, isInProgress, type RolloutState, wasRolledBack } from '../rollout/state.ts';
import type { Conclusion } from './conclusion.ts';
import type { Observation } from './observation.ts';
import { mayBeOpen, type Proposal, type UpdateProposal } from './proposal.ts';
import { canRestorePreviousImage } from './rollback.ts';

/** Undefined if `findings` hold an error that no edit of the source fixes. */
export function createUpdateProposal({ tag, tagOrigin }: Target, findings: Finding[]): UpdateProposal | undefined {
  const isFixable = findings
    .filter(isErrorFinding)
    .every(({ code }) => code === 'missing-rbac' || code === 'removed-flag');
  return isFixable ? { kind: 'update', tag, tagOrigin, isVerified: false, findings } : undefined;
}

/** Undefined if the pull request, if there is one, is left as it is. */
export function findProposal(observation: Observation, conclusion: Conclusion): Proposal | undefined {
  const { rollout, request } = observation;
  const isMonitoring = rollout && (isInProgress(rollout) || (isBaking(rollout) && !request.proposesDuringBake));
  if (isMonitoring || (conclusion.waitingFor && !['bake', 'window'].includes(conclusion.waitingFor))) return undefined;
  if (conclusion.proposal) return conclusion.proposal;

  const record = request.history.proposalRecord;
  const hasNewResult = observation.isPassive && (rollout?.completedAt ?? 0) > (record?.checkedAt ?? 0);
  // A registry outage changes the target for a while, which is no reason to close a pull request.
  const isTargetKnown = conclusion.registryFindings?.length === 0;
  if (record?.pendingTag && mayBeOpen(record) && !isTargetKnown) {
    const isApplied = parseImage(observation.autoscaler.image).tag === record.pendingTag;
    if (!hasNewResult || !(isApplied || rollout?.phase === 'failed')) return undefined;
  }
  const proposal =
    rollout && (findRevert(observation, rollout, conclusion) ?? findVerifiedUpdate(observation, rollout, conclusion));
  return proposal ?? ((mayBeOpen(record) && isTargetKnown) || hasNewResult ? { kind: 'withdraw' } : undefined);
}

/** The tag comes from a cluster, and goes into a commit. */
function getValidTag(image: string): string | undefined {
  const { tag = '' } = parseImage(image);
  return TAG_PATTERN.test(tag) ? tag : undefined;
}

function findRevert(observation: Observation, rollout: RolloutState, { health }: Conclusion): Proposal | undefined {
  const { autoscaler, cluster, settings, isPassive } = observation;
  const isRestored = wasRolledBack(rollout);
  const hasFailed = rollout.phase === 'failed' || isRestored;
  const isCurrent =
    rollout.minor === cluster.minor && [rollout.image, rollout.previousImage].includes(autoscaler.image);
  const failedTag = getValidTag(getRequestedImage(rollout));
  if (!hasFailed || !isCurrent || !failedTag) return undefined;
  // The image runs again and works, or it failed only after an operator's change of the container.
  const failure = findOwnFailure(rollout);
  const hasRecovered = !isPassive && health?.kind === 'healthy';
  const isExcused = !isCounted(failure) && failure?.containerHash !== rollout.containerHash;
  if (autoscaler.image === rollout.image && (hasRecovered || isExcused)) return undefined;

  const previousImage = rollout.requestedPreviousImage ?? rollout.previousImage;
  const tag = getValidTag(previousImage);
  const hasMoved = parseImage(previousImage).repository !== parseImage(getRequestedImage(rollout)).repository;
  return tag && tag !== failedTag && settings.rollback && canRestorePreviousImage(rollout, cluster.minor)
    ? { kind: 'revert', tag, failedTag, reason: rollout.failures.at(-1)?.reason ?? 'unhealthy', isRestored, hasMoved }
    : { kind: 'withdraw', failedTag };
}

/** It also applies after an apply has put the source's older image back. */
function findVerifiedUpdate(
  { autoscaler, cluster, isPassive }: Observation,
  rollout: RolloutState,
  { condition }: Conclusion,
): Proposal | undefined {
  const tag = getValidTag(getRequestedImage(rollout));
  if (isPassive || rollout.phase !== 'verified' || rollout.minor !== cluster.minor || !tag) return undefined;
  if (findOperatorRevert(rollout, autoscaler.image)) return { kind: 'withdraw', failedTag: tag };

  const desiredImage = condition.desiredImage ?? autoscaler.image;
  if (desiredImage !== rollout.image && parseImage(desiredImage).tag !== tag) return undefined;
  const discoveredSource = parseTagMinor(tag) === cluster.minor ? 'registry' : 'bundled';
  const tagOrigin = rollout.isOverride ? 'override' : discoveredSource;
  return { kind: 'update', tag, tagOrigin, isVerified: true, findings: [] };
}
