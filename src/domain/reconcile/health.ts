// The health of an observed autoscaler: which signals it needs, and how it changes a condition.
import { getSignalRefs } from '../autoscaler/autoscaler.ts';
import { type Degraded, evaluateHealth, type Health, type HealthContext } from '../autoscaler/health.ts';
import { type Diagnosis, diagnoseLog } from '../autoscaler/log-diagnosis.ts';
import { appendLogExcerpt } from '../autoscaler/pod-log.ts';
import { hasCrashed, type HealthFailure, type Pod, STABLE_RUN_MS } from '../autoscaler/pod.ts';
import { type HealthSignals, isStatusStale } from '../autoscaler/signals.ts';
import { createNotCheckedFinding, type Finding, getSeverity, type OutcomeDetails } from '../model/outcome.ts';
import { getEffectiveVersion } from '../model/version.ts';
import { type AccessReview, canWriteStatus } from '../preflight/access-review.ts';
import { checkDiagnosis } from '../preflight/learned.ts';
import { startAnalysis } from '../rollout/analysis.ts';
import { getAnalysisTimeouts } from '../rollout/deadline.ts';
import { type Analysis, getLastAppliedImage } from '../rollout/state.ts';
import { type Observation, parseEffectiveImage } from './observation.ts';

export function getHealthSignals(observation: Observation): HealthSignals {
  const { autoscaler, cluster, signals, nowMs } = observation;
  return {
    autoscaler,
    version: getEffectiveVersion(parseEffectiveImage(observation).tag, cluster.actualMinor ?? cluster.minor),
    pods: signals.workload?.pods ?? [],
    lease: signals.lease,
    status: signals.status,
    podLog: signals.podLog,
    leaderLog: signals.leaderLog,
    nowMs: signals.readAt ?? nowMs,
  };
}

export const startImageAnalysis = (observation: Observation, image: string): Analysis =>
  startAnalysis(
    image,
    { ...getHealthSignals(observation), nowMs: observation.nowMs },
    getAnalysisTimeouts(observation.autoscaler, observation.settings),
  );

export function getHealthContext({ autoscaler, signals, request: { history }, settings }: Observation): HealthContext {
  return {
    canWriteStatus: signals.canWriteStatus,
    progressingSince: history.progressingSince,
    lastReason: history.lastFailure?.image === autoscaler.image ? history.lastFailure.reason : undefined,
    ignoredCodes: settings.ignoreFindings,
  };
}

/** Whether the autoscaler can write a status that shows its loop. */
export const expectsStatus = ({ autoscaler, signals }: Observation, review?: AccessReview): boolean =>
  getSignalRefs(autoscaler).status !== undefined &&
  (review ? canWriteStatus(review) : signals.canWriteStatus !== false);

/** Valid for an observation that `readHealth` returned. */
export const getHealth = (observation: Observation): Health =>
  evaluateHealth(getHealthSignals(observation), getHealthContext(observation));

/** The annotation tells a caller without a history that the last result came from the log. */
export function needsLeaderLog(observation: Observation): boolean {
  const { request, rollout, autoscaler } = observation;
  const unrecoveredFailure = rollout?.recovered === false ? rollout.failures.at(-1) : undefined;
  const isSameImage = rollout !== undefined && getLastAppliedImage(rollout) === autoscaler.image;
  return (
    request.readsLog === true ||
    isStatusStale(getHealthSignals(observation)) ||
    getHealthContext(observation).lastReason === 'loop-failing' ||
    (isSameImage && (rollout.unhealthy ?? unrecoveredFailure)?.reason === 'loop-failing')
  );
}

/** Between two crashes the status appears healthy, apart from showing a recent start. */
export function couldBeCrashing(observation: Observation): boolean {
  const { signals, nowMs } = observation;
  return (
    nowMs - (signals.status?.healthChangedAt ?? nowMs) < STABLE_RUN_MS ||
    getHealthContext(observation).lastReason === 'crash-loop'
  );
}

/** The failure's message with its quotation from the log, and the cause that the log names. */
export function describeFailure(
  observation: Observation,
  failure: HealthFailure,
  pod?: Pod,
): { message: string; diagnosis: Diagnosis } {
  const log = failure.log ?? (pod && observation.signals.podLog) ?? '';
  // The kernel ended the container, whatever it had logged.
  const wasKilled = hasCrashed(pod, failure) && pod?.oomKilledAt !== undefined;
  return {
    message: wasKilled ? failure.message : appendLogExcerpt(failure.message, log),
    diagnosis: diagnoseLog(wasKilled ? '' : log, getHealthSignals(observation).version),
  };
}

const checkUnreadLog = ({ signals: { leaderLog } }: Observation): Finding[] =>
  leaderLog && 'error' in leaderLog
    ? [createNotCheckedFinding(`Not checked: the autoscaler's log. ${leaderLog.error}`)]
    : [];

/** Returns the condition as `health` changes it, with the findings about that health. */
export function applyHealth(observation: Observation, condition: OutcomeDetails, health: Health): OutcomeDetails {
  const { findings = [] } = condition;
  switch (health.kind) {
    case 'healthy': {
      const unread = condition.status === 'updated' ? [] : checkUnreadLog(observation);
      return { ...condition, findings: [...health.findings, ...unread, ...findings] };
    }
    case 'progressing':
      return condition.status === 'in-sync'
        ? { ...condition, status: 'waiting', reason: 'verifying', message: 'The autoscaler is starting.' }
        : condition;
    case 'degraded':
      return createUnhealthyCondition(observation, condition, health);
  }
}

function createUnhealthyCondition(
  observation: Observation,
  condition: OutcomeDetails,
  { failure, pod, findings: statusFindings = [] }: Degraded,
): OutcomeDetails {
  const { message, diagnosis } = describeFailure(observation, failure, pod);
  const { autoscaler, version } = getHealthSignals(observation);
  const { reason, findings = [] } = condition;
  const isReplaced = reason !== undefined && !findings.some(({ code }) => code === reason);
  const replaced: Finding[] = isReplaced
    ? [{ code: reason, severity: getSeverity(condition), message: condition.message }]
    : [];
  const learned = checkDiagnosis(autoscaler, version, diagnosis).filter(
    (finding) => !findings.some((other) => other.message === finding.message),
  );
  return {
    ...condition,
    status: 'unhealthy',
    reason: failure.reason,
    message: reason ? message : `${message} ${condition.message}`,
    findings: [...statusFindings, ...learned, ...checkUnreadLog(observation), ...replaced, ...findings],
  };
}
