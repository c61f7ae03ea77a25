// Reasons not to patch an image that is better than the current one.
import { DAY_MS, formatTimestamp } from '../../util/time.ts';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { isStopped } from '../autoscaler/health.ts';
import { createSourceChangeFinding, detectOwner } from '../autoscaler/owner.ts';
import { createCondition, type OutcomeDetails } from '../model/outcome.ts';
import { IMAGE_TAG, MODE_TAG, PRODUCT, type Settings } from '../model/settings.ts';
import type { Target } from '../releases/selection.ts';
import { getManagedImage, getRequestedImage, type ImageFailure, type RolloutState } from '../rollout/state.ts';
import { getHealth } from './health.ts';
import type { Observation } from './observation.ts';

export interface ProposedUpdate {
  target: Target;
  desiredImage: string;
  /** The latest rollout, even if `kubectl rollout undo` has removed it from the Deployment. */
  lastRollout?: RolloutState;
  failures: ImageFailure[];
}

export const findUpdateBlocker = (observation: Observation, update: ProposedUpdate): OutcomeDetails | undefined =>
  findExternalRevert(observation, update) ??
  findOtherWriter(observation, update) ??
  findPausedBlocker(observation.autoscaler);

/** Only the schedule waits, and only while the autoscaler runs. */
const isRestoreDeferred = (observation: Observation, restoreAt: number): boolean =>
  observation.request.trigger === 'schedule' && !isStopped(getHealth(observation)) && observation.nowMs < restoreAt;

/** An external change can be a routine Helm run or an emergency rollback, and the two are indistinguishable. */
function findExternalRevert(
  observation: Observation,
  { desiredImage, lastRollout }: ProposedUpdate,
): OutcomeDetails | undefined {
  const { autoscaler, cluster, request } = observation;
  const managedImage = getManagedImage(lastRollout);
  if (!lastRollout || !managedImage || managedImage === autoscaler.image || lastRollout.minor !== cluster.minor)
    return undefined;

  const restoreAt = Math.max(autoscaler.progressedAt ?? 0, lastRollout.updatedAt) + DAY_MS;
  // The request that patched the image does not patch it a second time.
  if (!isRestoreDeferred(observation, restoreAt) && request.requestedAt > lastRollout.startedAt) return undefined;
  const message = `The image was changed externally from ${managedImage} to ${autoscaler.image}. The first sweep after ${formatTimestamp(restoreAt)} restores it, unless the cluster tag ${IMAGE_TAG} pins the image or ${MODE_TAG} pauses updates.`;
  return {
    ...createCondition('blocked', 'reverted', message),
    findings: [createSourceChangeFinding(autoscaler, desiredImage)],
  };
}

/** Another hub, or a `sync` with another configuration, writes the same annotation. Only the history tells them apart. */
function findOtherWriter(
  observation: Observation,
  { desiredImage, lastRollout }: ProposedUpdate,
): OutcomeDetails | undefined {
  const { autoscaler, cluster, request, isPassive } = observation;
  if (isPassive || lastRollout?.image !== autoscaler.image || lastRollout.minor !== cluster.minor) return undefined;
  const { previous, previousImage, requestedPreviousImage = previousImage, startedAt } = lastRollout;
  const wouldUndo = previous.wasManaged && requestedPreviousImage === desiredImage;
  const isOwnPatch = request.history.lastPatchedImage === getRequestedImage(lastRollout);
  if (!wouldUndo || isOwnPatch || !isRestoreDeferred(observation, startedAt + DAY_MS)) return undefined;
  const message = `Another deployment of ${PRODUCT}, or \`sync\`, changed the image from ${desiredImage} to ${autoscaler.image}. The first sweep after ${formatTimestamp(startedAt + DAY_MS)} restores it. Give both the same configuration, or set \`mode: off\` in one.`;
  return createCondition('blocked', 'reverted', message);
}

const findPausedBlocker = ({ paused }: Autoscaler): OutcomeDetails | undefined =>
  paused
    ? createCondition('blocked', 'paused', 'The Deployment is paused, so a new image would not roll out.')
    : undefined;

export function findGitOpsBlocker(autoscaler: Autoscaler, { allowGitOpsWrites }: Settings): OutcomeDetails | undefined {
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
