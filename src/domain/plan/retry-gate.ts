// Whether an image that has failed on the cluster may be tried again now.
import { formatTimestamp } from '../../util/time.ts';
import { parseImage } from '../model/image.ts';
import { createCondition } from '../model/outcome.ts';
import { isLowerPatch } from '../model/version.ts';
import type { Target } from '../releases/selection.ts';
import { getBackoffEnd, getRetryTime, isCounted, MAX_CHANGE_RETRY_COUNT } from '../rollout/evidence.ts';
import { explainFailure } from '../rollout/rollout-condition.ts';
import type { ImageFailure } from '../rollout/state.ts';
import { type Action, createFinishAction } from './action.ts';
import { getHealth, loadLeaderLog } from './health-check.ts';
import { hasInputs, type Observation } from './observation.ts';
import { isForced } from './request.ts';

const REVERT_MERGED = 'It was reverted in the source';

export function appliesToTarget(failure: ImageFailure, target: Target): boolean {
  const { repository, tag } = parseImage(failure.image);
  const isSameTag = tag === target.tag;
  if (!isCounted(failure)) return isSameTag && repository === target.repository;
  // Each attempt interrupts scaling, and an older patch is unlikely to contain the fix.
  return target.source === 'override' ? isSameTag && failure.wasOverride : isSameTag || isLowerPatch(target.tag, tag);
}

/** Undefined if none of `failures` keeps `target` from the cluster. */
export function planPastFailures(
  observation: Observation,
  target: Target,
  failures: ImageFailure[],
): Action | undefined {
  const { request } = observation;
  for (const failure of failures.toReversed()) {
    const isSameTag = parseImage(failure.image).tag === target.tag;
    // One request makes one attempt, even with `force`.
    if (isSameTag && failure.failedAt >= request.requestedAt) return planBlock(observation, target, failure);
    if (isForced(request, target.tag) || !appliesToTarget(failure, target) || failure.hold === 'none') continue;
    const action = isSameTag ? planRetry(observation, target, failure) : planBlock(observation, target, failure);
    if (action) return action;
  }
  return undefined;
}

/** `nextAttempt` completes "The next attempt is". With neither it nor a retry time, the image is quarantined. */
function planBlock(
  { autoscaler, cluster, nowMs }: Observation,
  target: Target,
  failure: ImageFailure,
  nextAttempt = formatRetryTime(getRetryTime(failure), nowMs),
  quarantineNote = '',
): Action {
  const cause = `${parseImage(failure.image).tag} failed on this cluster at ${formatTimestamp(failure.failedAt)}: ${failure.message}`;
  const condition = nextAttempt
    ? createCondition('blocked', 'retry-later', `The next attempt is ${nextAttempt}. ${cause}`)
    : createCondition('blocked', 'quarantined', `${target.tag} is quarantined, because ${cause}${quarantineNote}`);
  return createFinishAction({ ...condition, findings: explainFailure(autoscaler, cluster.minor, failure) });
}

function formatRetryTime(retryAt: number | undefined, nowMs: number): string {
  if (retryAt === undefined) return '';
  return retryAt > nowMs ? `after ${formatTimestamp(retryAt)}` : 'at the next reconciliation';
}

function planRetry(observation: Observation, target: Target, failure: ImageFailure): Action | undefined {
  const { settings, inputs, isPassive, nowMs } = observation;
  const block = (nextAttempt?: string): Action => planBlock(observation, target, failure, nextAttempt);
  const requireForce = (cause: string): Action =>
    planBlock(observation, target, failure, '', ` ${cause}, so only \`--force\` retries it.`);
  // A controller's image returns to the previous one only by a merged revert.
  if (isPassive && isCounted(failure)) return requireForce(REVERT_MERGED);

  const scheduledAt = getRetryTime(failure);
  if (scheduledAt === undefined) {
    if ((failure.changeRetryCount ?? 0) >= MAX_CHANGE_RETRY_COUNT)
      return requireForce(`It has failed again after ${MAX_CHANGE_RETRY_COUNT} changes`);
    const change = detectChange(observation, failure);
    if (change !== true) return change || block();
  }
  const retryAt = scheduledAt ?? getBackoffEnd(failure);
  if (nowMs < retryAt) return block(formatRetryTime(retryAt, nowMs));

  const read = loadLeaderLog(observation);
  if (read) return read;
  if (getHealth(observation).kind !== 'healthy') return block('once the autoscaler is healthy');
  if (!settings.source || isPassive) return undefined;
  if (!hasInputs(inputs, 'hasMergedRevert'))
    return { kind: 'findMergedRevert', source: settings.source, tag: target.tag };
  if (inputs.hasMergedRevert === undefined) return block('once the Git host shows that no revert was merged');
  return inputs.hasMergedRevert ? requireForce(REVERT_MERGED) : undefined;
}

/** Whether an input of the quarantined `failure` has changed, or the read that shows it. */
function detectChange({ autoscaler, inputs }: Observation, failure: ImageFailure): boolean | Action {
  const { containerHash = autoscaler.containerHash, diagnosis, isDenialConfirmed } = failure;
  if (containerHash !== autoscaler.containerHash) return true;
  if (!isDenialConfirmed || !diagnosis?.deniedAccess) return false;
  if (!hasInputs(inputs, 'isStillDenied')) return { kind: 'reviewDenial', accesses: diagnosis.deniedAccess };
  return inputs.isStillDenied === false;
}
