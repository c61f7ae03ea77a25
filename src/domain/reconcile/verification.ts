// The outcomes of `verify`.
import { parseImage } from '../model/image.ts';
import type { OutcomeDetails } from '../model/outcome.ts';
import { formatMinor, parseTagMinor } from '../model/version.ts';
import { getRolloutCondition } from '../rollout/rollout-condition.ts';
import type { RolloutState } from '../rollout/state.ts';
import { findGitOpsBlocker, WOULD_CHANGE } from './blockers.ts';
import type { Observation } from './observation.ts';

export function createFailedVerification({ autoscaler }: Observation, rollout: RolloutState): OutcomeDetails {
  const { reason, message = '' } = rollout.failures.at(-1) ?? {};
  return { status: 'unhealthy', reason, message, findings: getRolloutCondition(rollout, autoscaler).findings };
}

/** An image of another minor fails the check: in a pipeline it usually means that the change was not applied. */
export function createVerifiedCondition(
  { autoscaler, cluster, settings }: Observation,
  rollout: RolloutState,
): OutcomeDetails {
  const { message, findings = [] } = getRolloutCondition(rollout, autoscaler);
  const details = { findings: findings.filter(({ severity }) => severity !== 'info') };
  const { tag } = parseImage(autoscaler.image);
  if (rollout.isOverride || (parseTagMinor(tag) ?? cluster.minor) === cluster.minor)
    return { status: 'in-sync', message, ...details };
  const mismatch = `${message} But ${tag} does not match Kubernetes ${formatMinor(cluster.minor)}.`;
  return { ...(findGitOpsBlocker(autoscaler, settings) ?? WOULD_CHANGE), message: mismatch, ...details };
}
