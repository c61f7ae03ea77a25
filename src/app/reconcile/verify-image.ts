// The pass of `verify`: a passive rollout of the current image, with no bake.
import { findAmbiguity } from '../../domain/autoscaler/autoscaler.ts';
import { addHealth } from '../../domain/reconcile/conclude.ts';
import { createConclusion } from '../../domain/reconcile/conclusion.ts';
import { hasImageChanged } from '../../domain/reconcile/observation.ts';
import { createFailedVerification, createVerifiedCondition } from '../../domain/reconcile/verification.ts';
import { advancePhase, startPassiveRollout } from './advance-rollout.ts';
import type { ObservedCluster, Step } from './observe.ts';
import { readHealth } from './read-health.ts';

export async function verifyImage(cluster: ObservedCluster): Promise<Step> {
  const observation = cluster.getObservation();
  const { autoscaler, otherAutoscalers = [], rollout, settings } = observation;
  const ambiguity = findAmbiguity([autoscaler, ...otherAutoscalers]);
  if (ambiguity) return addHealth(await readHealth(cluster), createConclusion(ambiguity));
  if (!rollout || hasImageChanged(observation, rollout))
    return startPassiveRollout(cluster, { image: autoscaler.image, wasHealthy: false, nodeGroupCount: 0 });

  const step = await advancePhase(cluster.extend({ settings: { ...settings, bakeMinutes: 0 } }), rollout);
  if (step) return step;
  if (rollout.phase !== 'verified') return createConclusion(createFailedVerification(observation, rollout));
  return addHealth(await readHealth(cluster), createConclusion(createVerifiedCondition(observation, rollout)));
}
