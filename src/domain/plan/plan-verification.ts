// The planner of `verify`: a passive rollout of the current image, with no bake.
import { findAmbiguity } from '../autoscaler/autoscaler.ts';
import { parseImage } from '../model/image.ts';
import type { SyncCondition } from '../model/outcome.ts';
import { formatMinor, parseTagMinor } from '../model/version.ts';
import { getRolloutCondition } from '../rollout/rollout-condition.ts';
import type { RolloutState } from '../rollout/state.ts';
import { type Action, createFinishAction } from './action.ts';
import { checkGitOpsOwner, WOULD_CHANGE } from './blockers.ts';
import { hasImageChanged, type Observation } from './observation.ts';
import { planFinish } from './plan-finish.ts';
import { planPassiveStart } from './plan-passive.ts';
import { planRollout } from './plan-rollout.ts';

export function planVerification(observation: Observation): Action {
  const { autoscaler, otherAutoscalers = [], rollout, settings } = observation;
  const ambiguity = findAmbiguity([autoscaler, ...otherAutoscalers]);
  if (ambiguity) return planFinish(observation, createFinishAction(ambiguity));
  if (!rollout || hasImageChanged(observation, rollout))
    return planPassiveStart(observation, { image: autoscaler.image, wasHealthy: false, nodeGroupCount: 0 });

  const action = planRollout({ ...observation, settings: { ...settings, bakeMinutes: 0 } }, rollout);
  if (action) return action;
  if (rollout.phase === 'verified')
    return planFinish(observation, createFinishAction(createVerifiedCondition(observation, rollout)));
  const { reason, message = '' } = rollout.failures.at(-1) ?? {};
  const { findings } = getRolloutCondition(rollout, autoscaler);
  return createFinishAction({ status: 'unhealthy', reason, message, findings });
}

/** An image of another minor fails the check: in a pipeline it usually means that the change was not applied. */
function createVerifiedCondition({ autoscaler, cluster, settings }: Observation, rollout: RolloutState): SyncCondition {
  const { message, findings = [] } = getRolloutCondition(rollout, autoscaler);
  const details = { findings: findings.filter(({ severity }) => severity !== 'info') };
  const { tag } = parseImage(autoscaler.image);
  if (rollout.isOverride || (parseTagMinor(tag) ?? cluster.minor) === cluster.minor)
    return { status: 'in-sync', message, ...details };
  const mismatch = `${message} But ${tag} does not match Kubernetes ${formatMinor(cluster.minor)}.`;
  return { ...(checkGitOpsOwner(autoscaler, settings) ?? WOULD_CHANGE), message: mismatch, ...details };
}
