// Advances an existing rollout: its analysis, its bake, and the monitoring that follows. It needs only the cluster.
import { DAY_MS, MINUTE_MS } from '../../util/time.ts';
import { findCrashLoop } from '../autoscaler/health.ts';
import { appendLogExcerpt, hasAccessDenial, hasApiServerOutage } from '../autoscaler/pod-log.ts';
import { type HealthFailure, listImagePods, type Pod, STABLE_RUN_MS } from '../autoscaler/pod.ts';
import { MAX_INACTIVITY_MS } from '../autoscaler/signals.ts';
import { createCondition } from '../model/outcome.ts';
import { evaluateRollout } from '../rollout/analysis.ts';
import { getAnalysisTimeouts } from '../rollout/deadline.ts';
import {
  getLastAppliedImage,
  getPatchedAt,
  isActive,
  isBaking,
  isInProgress,
  type RolloutState,
  wasRolledBack,
} from '../rollout/state.ts';
import { type RolloutEvent, transitionRollout } from '../rollout/transition.ts';
import { type Action, createFinishAction, type KubernetesEvent, loadMissingInputs, planStateWrite } from './action.ts';
import { getHealth, getHealthSignals, loadHealthSignals, loadPodLog } from './health-check.ts';
import { canAdvanceRollout, type Observation } from './observation.ts';
import { haveFlagsChanged, planRollback } from './plan-rollback.ts';

/** For this long after the patch, an image that crashes or hangs is rolled back. */
const ROLLBACK_WINDOW_MS = DAY_MS;
/** A read-only caller assumes for this long after the patch that another job finishes the rollout. */
const ABANDONED_AFTER_MS = 15 * MINUTE_MS;

/** Undefined if the rollout needs no action, so that image selection follows. */
export function planRollout(observation: Observation, rollout: RolloutState): Action | undefined {
  if (hasImageChanged(observation, rollout))
    return observation.canWrite ? planImageChange(observation, rollout) : undefined;
  if (!canAdvanceRollout(observation))
    return isInProgress(rollout) ? planReadOnlyWait(observation, rollout) : undefined;
  switch (rollout.phase) {
    case 'verifying':
    case 'rolling-back':
      return planAnalysis(observation, rollout);
    case 'verified':
    case 'failed':
      return planMonitoring(observation, rollout);
    case 'rolled-back':
    case 'superseded':
      return undefined;
  }
}

export function hasImageChanged({ autoscaler }: Observation, rollout: RolloutState): boolean {
  return getLastAppliedImage(rollout) !== autoscaler.image;
}

const planTransition = (
  observation: Observation,
  rollout: RolloutState,
  rolloutEvent: RolloutEvent,
  event?: KubernetesEvent,
): Action => planStateWrite(observation, transitionRollout(rollout, rolloutEvent, observation.nowMs), event);

function planImageChange(observation: Observation, rollout: RolloutState): Action | undefined {
  const { image, generation } = observation.autoscaler;
  // Nothing has changed the spec since the last patch, so the difference is the work of a mutating webhook.
  if (generation === rollout.generation && rollout.phase !== 'superseded') {
    return planTransition(observation, rollout, { kind: 'imageMutated', image });
  }
  return isActive(rollout) ? planTransition(observation, rollout, { kind: 'superseded' }) : undefined;
}

function planWait({ request }: Observation, rollout: RolloutState, detail: string): Action {
  const subject = request.verifiesOnly ? 'The image' : `The ${wasRolledBack(rollout) ? 'restored' : 'new'} image`;
  return createFinishAction(
    createCondition('waiting', 'verifying', `${subject} is not verified yet. ${detail}`),
    'verification',
  );
}

function planReadOnlyWait(observation: Observation, rollout: RolloutState): Action | undefined {
  if (observation.nowMs - getPatchedAt(rollout) > ABANDONED_AFTER_MS) return undefined;
  const read = loadHealthSignals(observation);
  if (read || getHealth(observation).kind === 'degraded') return read;
  return planWait(observation, rollout, 'The service or `sync` completes the verification.');
}

function planAnalysis(observation: Observation, rollout: RolloutState): Action | undefined {
  const read = loadMissingInputs(observation, 'workload', 'lease', 'status');
  if (read) return read;

  const { autoscaler, settings, request } = observation;
  const result = evaluateRollout({
    ...getHealthSignals(observation),
    rollout,
    timeouts: getAnalysisTimeouts(autoscaler, settings),
    wasUnreachable: (request.history.lastUnreachableAt ?? 0) > rollout.updatedAt,
  });
  switch (result.kind) {
    case 'pending':
      return planWait(observation, rollout, result.message);
    case 'logRequired':
      return loadPodLog(observation, result.pod);
    case 'advanced':
      return planTransition(observation, rollout, { kind: 'analysisAdvanced', analysis: result.analysis });
    case 'passed': {
      const conclusion = wasRolledBack(rollout) ? `${rollout.previousImage} is restored and works.` : result.message;
      const event: RolloutEvent = wasRolledBack(rollout)
        ? { kind: 'rollbackCompleted', recovered: true, conclusion }
        : { kind: 'verified', conclusion, bakeMs: Math.ceil(settings.bakeMinutes * MINUTE_MS) };
      return planTransition(observation, rollout, event, { type: 'Normal', reason: 'Verified', message: conclusion });
    }
    case 'failed': {
      if (!wasRolledBack(rollout)) return planRollback(observation, rollout, result.failure, result.pod);
      const conclusion = `${rollout.previousImage} is restored but did not recover. ${result.failure.message}`;
      const message = `${rollout.failures.at(-1)?.message} ${conclusion}`;
      const event: RolloutEvent = { kind: 'rollbackCompleted', recovered: false, conclusion };
      return planTransition(observation, rollout, event, { type: 'Warning', reason: 'NotWorking', message });
    }
  }
}

function planMonitoring(observation: Observation, rollout: RolloutState): Action | undefined {
  const { cluster, inputs, nowMs } = observation;
  const hasContextChanged = cluster.minor !== rollout.minor || haveFlagsChanged(observation, rollout);
  if (hasContextChanged && isBaking(rollout)) return planTransition(observation, rollout, { kind: 'superseded' });

  const canRollBack =
    rollout.phase === 'verified' && !hasContextChanged && nowMs - rollout.startedAt < ROLLBACK_WINDOW_MS;
  // Between two crashes the status appears healthy, apart from showing a recent start.
  const couldBeCrashing = isBaking(rollout) || nowMs - (inputs.status?.healthChangedAt ?? nowMs) < STABLE_RUN_MS;
  const read =
    loadHealthSignals(observation) ??
    (canRollBack && couldBeCrashing ? loadMissingInputs(observation, 'workload') : undefined);
  if (read) return read;

  // A healthy leader can hide a crashing replica, which must not count as a finished bake.
  const pods = listImagePods(inputs.workload?.pods ?? [], observation.autoscaler.image);
  const health = (isBaking(rollout) && findCrashLoop(pods, nowMs)) || getHealth(observation);
  if (health.kind === 'healthy') {
    if (rollout.unhealthy) return planTransition(observation, rollout, { kind: 'healthChanged', unhealthy: undefined });
    return isBakeComplete(observation, rollout, pods)
      ? planTransition(observation, rollout, { kind: 'bakeCompleted' })
      : undefined;
  }
  if (health.kind === 'progressing' || !isCrashOrHang(health.failure)) return undefined;

  const { failure, pod } = health;
  if (canRollBack && !hasExternalCause(observation, rollout)) {
    return planRollback(observation, rollout, { ...failure, causedByImage: true }, pod);
  }
  const unhealthy = {
    reason: failure.reason,
    message: appendLogExcerpt(failure.message, inputs.podLog),
    failedAt: nowMs,
  };
  return rollout.unhealthy ? undefined : planTransition(observation, rollout, { kind: 'healthChanged', unhealthy });
}

const isCrashOrHang = ({ reason }: HealthFailure): boolean => reason === 'crash-loop' || reason === 'not-looping';

/**
 * Requires a loop after the bake's end, because a hang takes `MAX_INACTIVITY_MS` to count as one. A container that
 * restarted since the verification must have outlasted a crash loop's cycle.
 */
function isBakeComplete({ inputs, nowMs }: Observation, rollout: RolloutState, pods: Pod[]): boolean {
  const { bakeEndsAt = Infinity, completedAt = 0 } = rollout;
  const hasRecentRestart = pods.some(
    ({ restartCount, startedAt }) => restartCount > 0 && startedAt > completedAt && nowMs - startedAt < STABLE_RUN_MS,
  );
  return (inputs.status?.probedAt ?? nowMs) >= bakeEndsAt && !hasRecentRestart;
}

/** After the bake, a failure that AWS or the API server causes is not a reason to roll back. */
function hasExternalCause(
  { cluster, inputs: { podLog = '' }, nowMs }: Observation,
  { bakeEndsAt }: RolloutState,
): boolean {
  const isAfterBake = bakeEndsAt === undefined || nowMs > bakeEndsAt + MAX_INACTIVITY_MS;
  return isAfterBake && (cluster.state === 'updating' || hasAccessDenial(podLog) || hasApiServerOutage(podLog));
}
