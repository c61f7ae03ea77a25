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
import { canAdvanceRollout, type Observation, parseEffectiveImage } from './observation.ts';
import { hasImageChanged } from './plan-rollout.ts';
import type { WaitCause } from './request.ts';

/** Completes the condition with the health and the findings of the image that is set on the Deployment. */
export function planFinish(observation: Observation, action: FinishAction): Action {
  const read = loadHealthSignals(observation);
  if (read) return read;

  const { autoscaler, cluster, settings, inputs } = observation;
  const health = getHealth(observation);
  const isUpdatable = settings.mode === 'apply' && !checkGitOpsOwner(autoscaler, settings);
  const { condition, findings: healthFindings } = applyHealth(observation, action.condition, health, isUpdatable);
  const version = getEffectiveVersion(parseEffectiveImage(observation).tag, cluster.minor);
  const podEnvironments = listImagePods(inputs.workload?.pods ?? [], autoscaler.image).map(
    ({ environment }) => environment,
  );
  const findings = [
    ...checkUnverifiedRollout(observation),
    ...healthFindings,
    ...checkKnownFaults({ autoscaler, version, denied: [], live: { region: cluster.region, podEnvironments } }),
    ...(inputs.resolution?.findings ?? []),
    ...(condition.findings ?? []),
  ];
  const desiredImage = action.condition.status === 'in-sync' ? autoscaler.image : condition.desiredImage;
  const windowWait = action.waitingFor === 'window' ? action.waitingFor : undefined;
  return {
    ...action,
    health,
    condition: { ...condition, desiredImage, findings: adaptToAssumedVersion(observation, findings) },
    waitingFor:
      condition.status === 'waiting'
        ? (action.waitingFor ?? 'verification')
        : (getBakeWait(observation, health) ?? windowWait),
  };
}

/** A bake that cannot complete, because the autoscaler is degraded, is left to the schedule at its nominal end. */
function getBakeWait(observation: Observation, health: Health): WaitCause | undefined {
  const { rollout, nowMs } = observation;
  const bakeEndsAt = canAdvanceRollout(observation) ? rollout?.bakeEndsAt : undefined;
  return bakeEndsAt !== undefined && (health.kind !== 'degraded' || nowMs < bakeEndsAt) ? 'bake' : undefined;
}

function checkUnverifiedRollout(observation: Observation): Finding[] {
  const { rollout, autoscaler, cluster } = observation;
  if (!rollout || !isInProgress(rollout) || hasImageChanged(observation, rollout)) return [];
  const message = `${autoscaler.image} was patched, and its verification has not been completed.`;
  return [
    { code: 'unverified', severity: 'warning', message, fix: formatShellCommand(PRODUCT, 'sync', formatArn(cluster)) },
  ];
}
