// The planner: maps an observation to the next action.
import { findAmbiguity } from '../autoscaler/autoscaler.ts';
import type { SyncCondition } from '../model/outcome.ts';
import { getReasonDetails } from '../model/reasons.ts';
import { PRODUCT } from '../model/settings.ts';
import { getRolloutCondition } from '../rollout/rollout-condition.ts';
import { getPatchedAt, type RolloutState } from '../rollout/state.ts';
import { type Action, createFinishAction } from './action.ts';
import { checkMode } from './cluster-gates.ts';
import { canAdvanceRollout, hasImageChanged, type Observation } from './observation.ts';
import { planFinish } from './plan-finish.ts';
import { planImage } from './plan-image.ts';
import { planRefutation } from './plan-monitoring.ts';
import { planPassiveChange } from './plan-passive.ts';
import { planMergePoll, planProposal, resumePendingUpdate } from './plan-proposal.ts';
import { checkPausedRollback } from './plan-rollback.ts';
import { planRollout } from './plan-rollout.ts';
import { planVerification } from './plan-verification.ts';

export function planUpdate(current: Observation): Action {
  if (current.request.verifiesOnly) return planVerification(current);
  const observation = resumePendingUpdate(current);
  const poll = planMergePoll(observation);
  if (poll) return poll;
  const action = planCluster(observation);
  return action.kind === 'finish' ? planProposal(observation, action) : action;
}

function planCluster(observation: Observation): Action {
  const { autoscaler, otherAutoscalers = [], cluster, settings, request, rollout, canWrite, inputs } = observation;
  if (canWrite && autoscaler.managers.includes(PRODUCT) && !inputs.keepsManagedFieldsEntry)
    return { kind: 'removeManagedFieldsEntry' };

  const rolloutAction =
    (observation.isPassive && planPassiveChange(observation)) ||
    (rollout && planRollout(observation, rollout)) ||
    (canAdvanceRollout(observation) && planRefutation(observation));
  if (rolloutAction) return rolloutAction;

  const unreportedResult = rollout && !request.dryRun && findUnreportedResult(observation, rollout);
  const isOwnResult = rollout && getPatchedAt(rollout) >= request.requestedAt && rollout.minor === cluster.minor;
  if (unreportedResult && isOwnResult) return planResult(observation, unreportedResult);

  const gate =
    checkMode(settings, 'The configuration or a cluster tag')?.condition ??
    findAmbiguity([autoscaler, ...otherAutoscalers]);
  const action = gate ? createFinishAction(gate) : planImage(observation);
  if (action.kind !== 'finish') return action;
  return unreportedResult && isImpliedByResult(action.condition)
    ? planResult(observation, unreportedResult)
    : planFinish(observation, action);
}

/** A rollout that completed after the request was made is reported to it, even across a crash of the worker. */
function findUnreportedResult(observation: Observation, rollout: RolloutState): SyncCondition | undefined {
  const isUnreported =
    (rollout.completedAt ?? -Infinity) >= observation.request.requestedAt && !hasImageChanged(observation, rollout);
  return isUnreported ? getRolloutCondition(rollout, observation.autoscaler) : undefined;
}

const isImpliedByResult = ({ reason }: SyncCondition): boolean =>
  !reason || reason === 'off' || getReasonDetails(reason)?.followsRollout === true;

/** The result of a failed rollout already states the autoscaler's health. */
function planResult(observation: Observation, result: SyncCondition): Action {
  if (result.status === 'updated') return planFinish(observation, createFinishAction(result));
  return createFinishAction({ ...result, findings: [...checkPausedRollback(observation), ...(result.findings ?? [])] });
}
