// What a job makes of a rollout that it finds unfinished: a wait, a fresh start, or an explanation of a changed image.
import { HOUR_MS, MINUTE_MS } from '../../util/time.ts';
import { createCondition } from '../model/outcome.ts';
import { getAnalysisTimeouts } from '../rollout/deadline.ts';
import { getPatchedAt, isActive, isInProgress, type RolloutState, wasRolledBack } from '../rollout/state.ts';
import type { RolloutEvent } from '../rollout/transition.ts';
import { type Conclusion, createConclusion } from './conclusion.ts';
import { startImageAnalysis } from './health.ts';
import { hasImageChanged, type Observation } from './observation.ts';

/** A read-only caller assumes for this long after the patch that another job finishes the rollout. */
const ABANDONED_AFTER_MS = 15 * MINUTE_MS;
/** Longer than any analysis waits without a write, apart from its scan intervals. */
const STALE_ANALYSIS_MS = HOUR_MS;

export const isAbandoned = ({ nowMs }: Observation, rollout: RolloutState): boolean =>
  nowMs - getPatchedAt(rollout) > ABANDONED_AFTER_MS;

/** The state to continue from, if `rollout` was paused or left so long that its deadlines and restart counts are out of date. */
export function findResumption(observation: Observation, rollout: RolloutState): RolloutState | undefined {
  const { autoscaler, settings, request, canWrite, nowMs } = observation;
  const { pausedRollout: paused } = request.history;
  const wasPaused =
    canWrite && isActive(rollout) && paused?.startedAt === rollout.startedAt && paused.updatedAt >= rollout.updatedAt;
  if (wasPaused) return { ...rollout, failures: paused.failures, wasPaused };

  const { initializationMs } = getAnalysisTimeouts(autoscaler, settings);
  const isStale = isInProgress(rollout) && nowMs - rollout.updatedAt > STALE_ANALYSIS_MS + initializationMs;
  return isStale && !hasImageChanged(observation, rollout) ? rollout : undefined;
}

export function createResumedEvent(observation: Observation): RolloutEvent {
  const { autoscaler, settings, nowMs } = observation;
  const earliestDeadlineAt = nowMs + getAnalysisTimeouts(autoscaler, settings).loopMs;
  return { kind: 'resumed', analysis: { ...startImageAnalysis(observation, autoscaler.image), earliestDeadlineAt } };
}

/** For a Deployment whose image is not the one that `rollout` applied. Undefined if the state stays as it is. */
export function explainImageChange(
  { autoscaler, canWrite }: Observation,
  rollout: RolloutState,
): RolloutEvent | undefined {
  const { image, generation } = autoscaler;
  // Nothing has changed the spec since the last patch, so the difference is the work of a mutating webhook.
  if (canWrite && generation === rollout.generation && rollout.phase !== 'superseded')
    return { kind: 'imageMutated', image };
  return isActive(rollout) ? { kind: 'superseded' } : undefined;
}

export function createVerificationWait({ request }: Observation, rollout: RolloutState, detail: string): Conclusion {
  const subject = request.verifiesOnly ? 'The image' : `The ${wasRolledBack(rollout) ? 'restored' : 'new'} image`;
  return createConclusion(
    createCondition('waiting', 'verifying', `${subject} is not verified yet. ${detail}`),
    'verification',
  );
}
