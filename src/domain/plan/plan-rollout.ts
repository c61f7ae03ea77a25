// Advances an existing rollout. It needs only the cluster.
import { HOUR_MS, MINUTE_MS } from '../../util/time.ts';
import { createCondition } from '../model/outcome.ts';
import { evaluateRollout } from '../rollout/analysis.ts';
import { getAnalysisTimeouts } from '../rollout/deadline.ts';
import { getPatchedAt, isActive, isInProgress, type RolloutState, wasRolledBack } from '../rollout/state.ts';
import type { RolloutEvent } from '../rollout/transition.ts';
import { type Action, createFinishAction, loadMissingInputs, planTransition } from './action.ts';
import {
  describeFailure,
  getHealth,
  getHealthSignals,
  loadHealthSignals,
  loadLeaderLog,
  loadPodLog,
  startImageAnalysis,
} from './health-check.ts';
import { canAdvanceRollout, hasImageChanged, type Observation } from './observation.ts';
import { planMonitoring, planRecovery } from './plan-monitoring.ts';
import { planRollback } from './plan-rollback.ts';

/** A read-only caller assumes for this long after the patch that another job finishes the rollout. */
const ABANDONED_AFTER_MS = 15 * MINUTE_MS;
/** Longer than any analysis waits without a write, apart from its scan intervals. */
const STALE_ANALYSIS_MS = HOUR_MS;

/** Undefined if the rollout needs no action, so that image selection follows. */
export function planRollout(observation: Observation, rollout: RolloutState): Action | undefined {
  const isChanged = hasImageChanged(observation, rollout);
  if (!canAdvanceRollout(observation))
    return isInProgress(rollout) && !isChanged ? planReadOnlyWait(observation, rollout) : undefined;
  const resumption = planResumption(observation, rollout);
  if (resumption) return resumption;
  if (isChanged)
    return observation.isPassive
      ? undefined
      : (planImageChange(observation, rollout) ?? planRecovery(observation, rollout));
  switch (rollout.phase) {
    case 'verifying':
    case 'rolling-back':
      return planAnalysis(observation, rollout);
    case 'verified':
    case 'failed':
      return planMonitoring(observation, rollout) ?? planRecovery(observation, rollout);
    case 'rolled-back':
    case 'superseded':
      return planRecovery(observation, rollout);
  }
}

/** The deadlines and restart counts of a rollout that was paused or abandoned are out of date, so it is verified afresh. */
function planResumption(observation: Observation, rollout: RolloutState): Action | undefined {
  const { autoscaler, settings, request, canWrite, nowMs } = observation;
  const { pausedRollout: paused } = request.history;
  const wasPaused =
    canWrite && isActive(rollout) && paused?.startedAt === rollout.startedAt && paused.updatedAt >= rollout.updatedAt;
  const state = wasPaused ? { ...rollout, failures: paused.failures, wasPaused } : rollout;
  if (hasImageChanged(observation, rollout))
    return wasPaused ? planTransition(observation, state, { kind: 'superseded' }) : undefined;

  const { loopMs, initializationMs } = getAnalysisTimeouts(autoscaler, settings);
  const isStale = isInProgress(rollout) && nowMs - rollout.updatedAt > STALE_ANALYSIS_MS + initializationMs;
  if (!wasPaused && !isStale) return undefined;
  const analysis = { ...startImageAnalysis(observation, autoscaler.image), earliestDeadlineAt: nowMs + loopMs };
  return (
    loadMissingInputs(observation, 'workload') ?? planTransition(observation, state, { kind: 'resumed', analysis })
  );
}

function planImageChange(observation: Observation, rollout: RolloutState): Action | undefined {
  const { image, generation } = observation.autoscaler;
  // Nothing has changed the spec since the last patch, so the difference is the work of a mutating webhook.
  if (observation.canWrite && generation === rollout.generation && rollout.phase !== 'superseded') {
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
    ignoresLoopErrors: settings.ignoreFindings.includes('loop-failing'),
  });
  switch (result.kind) {
    case 'pending':
      return planWait(observation, rollout, result.message);
    case 'logRequired':
      return loadPodLog(observation, result.pod);
    case 'leaderLogRequired':
      return loadLeaderLog(observation);
    case 'advanced':
      return planTransition(observation, rollout, { kind: 'analysisAdvanced', analysis: result.analysis });
    case 'passed': {
      const conclusion = wasRolledBack(rollout) ? `${rollout.previousImage} is restored and works.` : result.message;
      const event: RolloutEvent = wasRolledBack(rollout)
        ? { kind: 'rollbackCompleted', recovered: true, conclusion }
        : {
            kind: 'verified',
            conclusion,
            bakeMs: Math.ceil(settings.bakeMinutes * MINUTE_MS),
            lacksLog: result.lacksLog,
          };
      return planTransition(observation, rollout, event, { type: 'Normal', reason: 'Verified', message: conclusion });
    }
    case 'failed': {
      if (!wasRolledBack(rollout)) return planRollback(observation, rollout, result.failure, result.pod);
      const { failure, pod } = result;
      const logRead = loadPodLog(observation, pod, failure);
      if (logRead) return logRead;
      const conclusion = `${rollout.previousImage} is restored but did not recover. ${describeFailure(observation, failure, pod).message}`;
      const message = `${rollout.failures.at(-1)?.message} ${conclusion}`;
      const event: RolloutEvent = { kind: 'rollbackCompleted', recovered: false, conclusion };
      return planTransition(observation, rollout, event, { type: 'Warning', reason: 'NotWorking', message });
    }
  }
}
