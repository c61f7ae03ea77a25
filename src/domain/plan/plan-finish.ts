import { formatShellCommand } from '../../util/text.ts';
import type { Health } from '../autoscaler/health.ts';
import { listImagePods } from '../autoscaler/pod.ts';
import { formatArn } from '../model/cluster.ts';
import type { Finding } from '../model/outcome.ts';
import { PRODUCT } from '../model/settings.ts';
import { getEffectiveVersion } from '../model/version.ts';
import { checkKnownFaults } from '../preflight/preflight.ts';
import { isInProgress } from '../rollout/state.ts';
import type { Action, FinishAction } from './action.ts';
import { adaptToAssumedVersion } from './assumed-version.ts';
import { checkGitOpsOwner } from './blockers.ts';
import { applyHealth, getHealth, loadHealthSignals } from './health-check.ts';
import { canAdvanceRollout, hasImageChanged, type Observation, parseEffectiveImage } from './observation.ts';
import { isRollbackDue } from './plan-monitoring.ts';
import { checkPausedRollback } from './plan-rollback.ts';
import type { WaitCause } from './request.ts';

/** Completes the condition with the health and the findings of the image that is set on the Deployment. */
export function planFinish(observation: Observation, action: FinishAction): Action {
  const read = loadHealthSignals(observation);
  if (read) return read;

  const { autoscaler, cluster, inputs } = observation;
  const health = getHealth(observation);
  const condition = applyHealth(observation, action.condition, health);
  const version = getEffectiveVersion(parseEffectiveImage(observation).tag, cluster.minor);
  const podEnvironments = listImagePods(inputs.workload?.pods ?? [], autoscaler.image).map(
    ({ environment }) => environment,
  );
  const findings = [
    ...checkUnverifiedRollout(observation),
    ...(isRolloutFailure(observation, health) ? checkPausedRollback(observation) : []),
    ...checkKnownFaults({ autoscaler, version, denied: [], live: { region: cluster.region, podEnvironments } }),
    ...(inputs.resolution?.findings ?? []),
    ...(condition.findings ?? []),
  ];
  const desiredImage = action.condition.status === 'in-sync' ? autoscaler.image : condition.desiredImage;
  // An unhealthy autoscaler does not end the wait for the update that may repair it.
  const isWaiting = [action.condition, condition].some(({ status }) => status === 'waiting');
  const windowWait = action.waitingFor === 'window' ? action.waitingFor : undefined;
  const hasPendingRollback = wouldRollBack(observation, health);
  const message = hasPendingRollback
    ? `${condition.message} \`sync\` or the service rolls it back.`
    : condition.message;
  return {
    ...action,
    health,
    hasPendingRollback,
    condition: { ...condition, message, desiredImage, findings: adaptToAssumedVersion(observation, findings) },
    waitingFor: isWaiting ? (action.waitingFor ?? 'verification') : (getBakeWait(observation, health) ?? windowWait),
  };
}

function isRolloutFailure(observation: Observation, health: Health): boolean {
  const { rollout } = observation;
  if (!rollout || health.kind !== 'degraded' || health.failure.reason === 'cluster-unhealthy') return false;
  return rollout.phase === 'verifying' || rollout.phase === 'failed' || isRollbackDue(observation, rollout, health);
}

function wouldRollBack(observation: Observation, health: Health): boolean {
  const { autoscaler, rollout, request, settings } = observation;
  const mayPatch = settings.mode === 'apply' && settings.rollback && !checkGitOpsOwner(autoscaler, settings);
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
