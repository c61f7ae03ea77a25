// Reasons not to patch an image that is better than the current one.
import { DAY_MS, formatTimestamp } from '../../util/time.ts';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { createSourceChangeFinding, detectOwner } from '../autoscaler/owner.ts';
import { parseImage } from '../model/image.ts';
import { createCondition, type SyncCondition } from '../model/outcome.ts';
import { IMAGE_TAG, MODE_TAG, type Settings } from '../model/settings.ts';
import { isLowerPatch } from '../model/version.ts';
import type { Target } from '../releases/selection.ts';
import { getManagedImage, type ImageFailure, listImageFailures, type RolloutState } from '../rollout/state.ts';
import { getHealth } from './health-check.ts';
import type { Observation } from './observation.ts';
import { isForced } from './request.ts';

export interface ProposedUpdate {
  target: Target;
  desiredImage: string;
  /** The latest rollout, even if `kubectl rollout undo` has removed it from the Deployment. */
  lastRollout?: RolloutState;
}

export const findUpdateBlocker = (observation: Observation, update: ProposedUpdate): SyncCondition | undefined =>
  checkPastFailures(observation, update) ??
  checkExternalRevert(observation, update) ??
  checkPaused(observation.autoscaler);

function checkPastFailures(
  observation: Observation,
  { target, lastRollout }: ProposedUpdate,
): SyncCondition | undefined {
  const failures = lastRollout ? listImageFailures(lastRollout, observation.autoscaler.image) : [];
  const failure = failures.findLast((candidate) => isBlockedByFailure(observation, target, candidate));
  if (!failure) return undefined;

  const { image, failedAt, message, hold } = failure;
  const cause = `${parseImage(image).tag} failed on this cluster at ${formatTimestamp(failedAt)}: ${message}`;
  if (hold === 'quarantine')
    return createCondition('blocked', 'quarantined', `${target.tag} is quarantined, because ${cause}`);
  const retryTime = hold === 'day' ? `after ${formatTimestamp(failedAt + DAY_MS)}` : 'at the next reconciliation';
  return createCondition('blocked', 'retry-later', `The next attempt is ${retryTime}. ${cause}`);
}

function isBlockedByFailure({ request, nowMs }: Observation, target: Target, failure: ImageFailure): boolean {
  const { repository, tag } = parseImage(failure.image);
  const isSameTag = tag === target.tag;
  // One request makes one attempt, even with `force`.
  if (isSameTag && failure.failedAt >= request.requestedAt) return true;
  if (isForced(request, target.tag)) return false;
  switch (failure.hold) {
    case 'none':
      return false;
    case 'day':
      return isSameTag && repository === target.repository && nowMs - failure.failedAt < DAY_MS;
    case 'quarantine':
      // Each attempt interrupts scaling, and an older patch is unlikely to contain the fix.
      return target.source === 'override'
        ? isSameTag && failure.wasOverride
        : isSameTag || isLowerPatch(target.tag, tag);
  }
}

/** An external change can be a routine Helm run or an emergency rollback, and the two are indistinguishable. */
function checkExternalRevert(
  observation: Observation,
  { desiredImage, lastRollout }: ProposedUpdate,
): SyncCondition | undefined {
  const { autoscaler, cluster, request, nowMs } = observation;
  const managedImage = getManagedImage(lastRollout);
  if (!lastRollout || !managedImage || managedImage === autoscaler.image || lastRollout.minor !== cluster.minor)
    return undefined;

  const restoreAt = Math.max(autoscaler.progressedAt ?? 0, lastRollout.updatedAt) + DAY_MS;
  const isDeferred = request.trigger === 'schedule' && getHealth(observation).kind !== 'degraded' && nowMs < restoreAt;
  // The request that patched the image does not patch it a second time.
  if (!isDeferred && request.requestedAt > lastRollout.startedAt) return undefined;
  const message = `The image was changed externally from ${managedImage} to ${autoscaler.image}. The first sweep after ${formatTimestamp(restoreAt)} restores it, unless the cluster tag ${IMAGE_TAG} pins the image or ${MODE_TAG} pauses updates.`;
  return {
    ...createCondition('blocked', 'reverted', message),
    findings: [createSourceChangeFinding(autoscaler, desiredImage)],
  };
}

const checkPaused = ({ paused }: Autoscaler): SyncCondition | undefined =>
  paused
    ? createCondition('blocked', 'paused', 'The Deployment is paused, so a new image would not roll out.')
    : undefined;

export function checkGitOpsOwner(autoscaler: Autoscaler, { allowGitOpsWrites }: Settings): SyncCondition | undefined {
  const owner = detectOwner(autoscaler);
  return owner?.isController && !allowGitOpsWrites
    ? createCondition(
        'drifted',
        'gitops-managed',
        `The Deployment is managed by ${owner.name}, so the change must be made there.`,
      )
    : undefined;
}

export const WOULD_CHANGE = createCondition('drifted', 'plan', 'The image would change.');

export const REPORT_ONLY = createCondition(
  'drifted',
  'plan',
  'The image would change, but the configuration or a cluster tag sets `mode: report`. Admission policies were not checked.',
);
