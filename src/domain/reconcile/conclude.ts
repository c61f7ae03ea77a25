// Completes a conclusion with the autoscaler's health, or with the result of its last rollout.
import { formatShellCommand } from '../../util/text.ts';
import type { Health } from '../autoscaler/health.ts';
import { listImagePods } from '../autoscaler/pod.ts';
import { formatArn } from '../model/cluster.ts';
import type { Finding, OutcomeDetails } from '../model/outcome.ts';
import { getReasonDetails } from '../model/reasons.ts';
import { PRODUCT } from '../model/settings.ts';
import { getEffectiveVersion } from '../model/version.ts';
import { checkKnownFaults } from '../preflight/preflight.ts';
import { getRolloutCondition } from '../rollout/rollout-condition.ts';
import { getPatchedAt, isInProgress } from '../rollout/state.ts';
import { adaptToAssumedVersion } from './assumed-version.ts';
import { findGitOpsBlocker } from './blockers.ts';
import type { Conclusion } from './conclusion.ts';
import { applyHealth, getHealth } from './health.ts';
import { isRollbackDue } from './monitoring.ts';
import { canAdvanceRollout, hasImageChanged, type Observation, parseEffectiveImage } from './observation.ts';
import type { WaitCause } from './request.ts';
import { checkPausedRollback } from './rollback.ts';

/** Completes the condition with the health and the findings of the image that is set on the Deployment. */
export function addHealth(observation: Observation, conclusion: Conclusion): Conclusion {
  const { autoscaler, cluster, signals } = observation;
  const health = getHealth(observation);
  const condition = applyHealth(observation, conclusion.condition, health);
  const version = getEffectiveVersion(parseEffectiveImage(observation).tag, cluster.minor);
  const podEnvironments = listImagePods(signals.workload?.pods ?? [], autoscaler.image).map(
    ({ environment }) => environment,
  );
  const findings = [
    ...checkUnverifiedRollout(observation),
    ...(isRolloutFailure(observation, health) ? checkPausedRollback(observation) : []),
    ...checkKnownFaults({ autoscaler, version, denied: [], live: { region: cluster.region, podEnvironments } }),
    ...(conclusion.registryFindings ?? []),
    ...(condition.findings ?? []),
  ];
  const desiredImage = conclusion.condition.status === 'in-sync' ? autoscaler.image : condition.desiredImage;
  // An unhealthy autoscaler does not end the wait for the update that may repair it.
  const isWaiting = [conclusion.condition, condition].some(({ status }) => status === 'waiting');
  const windowWait = conclusion.waitingFor === 'window' ? conclusion.waitingFor : undefined;
  const hasPendingRollback = wouldRollBack(observation, health);
  const message = hasPendingRollback
    ? `${condition.message} \`sync\` or the service rolls it back.`
    : condition.message;
  return {
    ...conclusion,
    health,
    hasPendingRollback,
    condition: { ...condition, message, desiredImage, findings: adaptToAssumedVersion(observation, findings) },
    waitingFor: isWaiting
      ? (conclusion.waitingFor ?? 'verification')
      : (getBakeWait(observation, health) ?? windowWait),
  };
}

function isRolloutFailure(observation: Observation, health: Health): boolean {
  const { rollout } = observation;
  if (!rollout || health.kind !== 'degraded' || health.failure.reason === 'cluster-unhealthy') return false;
  return rollout.phase === 'verifying' || rollout.phase === 'failed' || isRollbackDue(observation, rollout, health);
}

function wouldRollBack(observation: Observation, health: Health): boolean {
  const { autoscaler, rollout, request, settings } = observation;
  const mayPatch = settings.mode === 'apply' && settings.rollback && !findGitOpsBlocker(autoscaler, settings);
  if (!request.dryRun || !mayPatch || !rollout || hasImageChanged(observation, rollout)) return false;
  return isRollbackDue(observation, rollout, health);
}

/** A bake that cannot complete, because the autoscaler is degraded, is left to the schedule at its nominal end. */
function getBakeWait(observation: Observation, health: Health): WaitCause | undefined {
  const { rollout, nowMs } = observation;
  const bakeEndsAt = canAdvanceRollout(observation) ? rollout?.bakeEndsAt : undefined;
  return bakeEndsAt !== undefined && (health.kind !== 'degraded' || nowMs < bakeEndsAt) ? 'bake' : undefined;
}

function checkUnverifiedRollout(observation: Observation): Finding[] {
  const { rollout, autoscaler, cluster, settings } = observation;
  if (!rollout || !isInProgress(rollout) || hasImageChanged(observation, rollout)) return [];
  const message = `${autoscaler.image} was patched, and its verification has not been completed.`;
  const command = settings.mode === 'apply' ? 'sync' : 'verify';
  const fix = formatShellCommand(PRODUCT, command, formatArn(cluster));
  return [{ code: 'unverified', severity: 'warning', message, fix }];
}

/**
 * A rollout that completed after the request was made is reported to it, even across a crash of the worker. `isOwn` is
 * true if it was also patched since then, for the cluster's present minor.
 */
export function findUnreportedResult(
  observation: Observation,
): { condition: OutcomeDetails; isOwn: boolean } | undefined {
  const { autoscaler, cluster, request, rollout } = observation;
  if (!rollout || request.dryRun || hasImageChanged(observation, rollout)) return undefined;
  if ((rollout.completedAt ?? -Infinity) < request.requestedAt) return undefined;
  const isOwn = getPatchedAt(rollout) >= request.requestedAt && rollout.minor === cluster.minor;
  return { condition: getRolloutCondition(rollout, autoscaler), isOwn };
}

export const isImpliedByResult = ({ reason }: OutcomeDetails): boolean =>
  !reason || reason === 'off' || getReasonDetails(reason)?.followsRollout === true;

export const addPausedRollback = (observation: Observation, { condition, ...conclusion }: Conclusion): Conclusion => ({
  ...conclusion,
  condition: { ...condition, findings: [...checkPausedRollback(observation), ...(condition.findings ?? [])] },
});
