// Loads as few signals as the autoscaler's health needs, and applies that health to a condition.
import { getSignalRefs } from '../autoscaler/autoscaler.ts';
import { evaluateHealth, type Health, type HealthContext, isAutoscalerActive } from '../autoscaler/health.ts';
import { appendLogExcerpt } from '../autoscaler/pod-log.ts';
import { hasCrashed, type HealthFailure, type Pod } from '../autoscaler/pod.ts';
import type { HealthSignals } from '../autoscaler/signals.ts';
import type { Finding, SyncCondition } from '../model/outcome.ts';
import { getReasonDetails } from '../model/reasons.ts';
import { canWriteStatus } from '../preflight/access-review.ts';
import { startAnalysis } from '../rollout/analysis.ts';
import { getAnalysisTimeouts } from '../rollout/deadline.ts';
import type { Analysis } from '../rollout/state.ts';
import { type Action, loadMissingInputs } from './action.ts';
import type { Observation } from './observation.ts';

export const getHealthSignals = ({ autoscaler, inputs, nowMs }: Observation): HealthSignals => ({
  autoscaler,
  pods: inputs.workload?.pods ?? [],
  lease: inputs.lease,
  status: inputs.status,
  podLog: inputs.podLog,
  nowMs,
});

export const startImageAnalysis = (observation: Observation, image: string): Analysis =>
  startAnalysis(
    image,
    getHealthSignals(observation),
    getAnalysisTimeouts(observation.autoscaler, observation.settings),
  );

export const getHealthContext = ({ inputs, request }: Observation): HealthContext => ({
  canWriteStatus: inputs.canWriteStatus,
  progressingSince: request.history.progressingSince,
});

/** Whether the autoscaler can write a status that shows its loop. */
export const expectsStatus = ({ autoscaler, inputs }: Observation): boolean =>
  getSignalRefs(autoscaler).status !== undefined &&
  (inputs.accessReview ? canWriteStatus(inputs.accessReview) : inputs.canWriteStatus !== false);

/** Valid once `loadHealthSignals` returns undefined. */
export const getHealth = (observation: Observation): Health =>
  evaluateHealth(getHealthSignals(observation), getHealthContext(observation));

export function loadPodLog({ inputs }: Observation, pod?: Pod, failure?: HealthFailure): Action | undefined {
  if (!pod || inputs.podLog !== undefined) return undefined;
  return { kind: 'readPodLog', pod, previousRun: hasCrashed(pod, failure) };
}

/** The next read that `getHealth` needs. For a healthy autoscaler that is the status alone, or else the lease. */
export function loadHealthSignals(observation: Observation): Action | undefined {
  const { autoscaler, inputs } = observation;
  const writesStatus = getSignalRefs(autoscaler).status !== undefined;
  const firstRead = loadMissingInputs(observation, writesStatus ? 'status' : 'lease');
  if (firstRead) return firstRead;

  if (!autoscaler.rolloutComplete || !isAutoscalerActive(getHealthSignals(observation))) {
    const isStatusMissing = writesStatus && !inputs.status;
    const nextRead = loadMissingInputs(
      observation,
      'workload',
      'lease',
      ...(isStatusMissing ? (['canWriteStatus'] as const) : []),
    );
    if (nextRead) return nextRead;
  }
  const health = getHealth(observation);
  if (health.kind === 'healthy') return undefined;
  return loadPodLog(observation, health.pod, health.kind === 'degraded' ? health.failure : undefined);
}

/** Returns the condition as `health` changes it, and the findings to add. `isUpdatable` is false if no run may patch. */
export function applyHealth(
  { inputs }: Observation,
  condition: SyncCondition,
  health: Health,
  isUpdatable: boolean,
): { condition: SyncCondition; findings: Finding[] } {
  switch (health.kind) {
    case 'healthy':
      return { condition, findings: health.findings };
    case 'progressing': {
      const starting = { status: 'waiting', reason: 'verifying', message: 'The autoscaler is starting.' } as const;
      return { condition: condition.status === 'in-sync' ? { ...condition, ...starting } : condition, findings: [] };
    }
    case 'degraded': {
      const message = appendLogExcerpt(health.failure.message, inputs.podLog);
      if (isUpdatable && condition.reason && !getReasonDetails(condition.reason)?.precludesUpdate) {
        return { condition, findings: [{ code: 'not-working', severity: 'error', message }] };
      }
      const unhealthy = {
        status: 'unhealthy',
        reason: health.failure.reason,
        message: `${condition.message} ${message}`,
      } as const;
      return { condition: { ...condition, ...unhealthy }, findings: [] };
    }
  }
}
