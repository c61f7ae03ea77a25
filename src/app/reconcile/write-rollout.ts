// Every write to the Deployment. Each gives the observation from which the next pass starts.
import { formatArn } from '../../domain/model/cluster.ts';
import { createCondition } from '../../domain/model/outcome.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import { buildResult } from '../../domain/reconcile/build-result.ts';
import { createConclusion } from '../../domain/reconcile/conclusion.ts';
import type { DeploymentPatch, KubernetesEvent, RolloutWrite } from '../../domain/reconcile/write.ts';
import { type RolloutState, wasRolledBack } from '../../domain/rollout/state.ts';
import { type RolloutEvent, transitionRollout } from '../../domain/rollout/transition.ts';
import { catchExternalError, ExternalError } from '../../util/errors.ts';
import { runBestEffort } from './best-effort.ts';
import { type ObservedCluster, observeAgain, observeDeployment, type Step } from './observe.ts';
import type { PatchResult } from './ports.ts';

type Denial = Extract<PatchResult, { kind: 'denied' }>;

const PATCHING = createConclusion(
  createCondition('waiting', 'verifying', 'The image is being patched.'),
  'verification',
);

/** Stores the generation that the patch produces. While it is current, the image is the result of this patch. */
export const buildPatch = (
  { getObservation }: ObservedCluster,
  { rollout, image }: DeploymentPatch,
): DeploymentPatch => ({
  rollout: { ...rollout, generation: getObservation().autoscaler.generation + 1 },
  image,
});

/** Writes the image and the state in one conditional patch. After a conflict, it reads the Deployment again. */
export async function patchImage(cluster: ObservedCluster, write: RolloutWrite): Promise<Step | Denial> {
  const pendingPatch = buildPatch(cluster, write);
  await recordPendingPatch(cluster, pendingPatch);
  const step = await catchExternalError(() => sendPatch(cluster, pendingPatch, write.event));
  return step instanceof ExternalError ? { kind: 'interrupted', result: step, pendingPatch } : step;
}

/** Stores a state without a change of the image: in the annotation, or in the history if the cluster may not be written. */
export async function storeRollout(cluster: ObservedCluster, write: RolloutWrite): Promise<Step> {
  const { rollout, event } = write;
  if (!cluster.getObservation().canWrite) return cluster.extend({ rollout }, { recordedRollout: rollout });
  const step = await sendPatch(cluster, buildPatch(cluster, write), event);
  if (step.kind !== 'denied') return step;
  throw new ExternalError('access-denied', `Admission control denied the state annotation: ${step.message}`);
}

export const storeTransition = (
  cluster: ObservedCluster,
  rollout: RolloutState,
  rolloutEvent: RolloutEvent,
  event?: KubernetesEvent,
): Promise<Step> =>
  storeRollout(cluster, { rollout: transitionRollout(rollout, rolloutEvent, cluster.getObservation().nowMs), event });

async function sendPatch(
  cluster: ObservedCluster,
  patch: DeploymentPatch,
  event?: KubernetesEvent,
): Promise<Step | Denial> {
  const { ports, kubernetes } = cluster;
  const { autoscaler, otherAutoscalers, nowMs } = cluster.getObservation();
  const result = await kubernetes.patchDeployment(autoscaler, patch, { dryRun: false });
  if (result.kind !== 'applied') return result.kind === 'conflict' ? observeAgain(cluster) : result;
  if (event) {
    const fields = { cluster: formatArn(cluster.cluster), change: event.reason, message: event.message };
    ports.log(event.type === 'Normal' ? 'info' : 'warning', 'deployment_changed', fields);
    await runBestEffort(cluster, 'create an Event', () => kubernetes.createEvent(autoscaler, event, nowMs));
  }
  return observeDeployment(cluster, result.autoscaler, otherAutoscalers);
}

async function recordPendingPatch(observed: ObservedCluster, pendingPatch: DeploymentPatch): Promise<void> {
  const { ports, request, cluster, getObservation } = observed;
  const ending = { cluster, observation: getObservation(), pendingPatch, result: PATCHING };
  const result = buildResult(request, ending, ports.getNowMs());
  // Without `rollout`, because the canary must not receive a state that is about to be replaced.
  const { image } = pendingPatch;
  const pendingResult = { ...result, rollout: undefined, pendingImage: image, outcome: { ...result.outcome, image } };
  const recordResult = async (): Promise<void> => ports.recordPendingPatch?.(pendingResult);
  // An outage could end the job of an unrecorded rollout, so none starts. A rollback never depends on the record.
  if (wasRolledBack(pendingPatch.rollout)) await runBestEffort(observed, 'record the pending patch', recordResult);
  else await recordResult();
}

/** Undefined if there is no entry, or if it stays. A failure must not block a rollback, and the next pass retries it. */
export async function removeManagedFieldsEntry(cluster: ObservedCluster): Promise<Step | undefined> {
  const { autoscaler, otherAutoscalers, canWrite } = cluster.getObservation();
  if (!canWrite || !autoscaler.managers.includes(PRODUCT)) return undefined;
  const result = await runBestEffort(cluster, 'remove the managedFields entry', () =>
    cluster.kubernetes.removeManagedFieldsEntry(autoscaler),
  );
  if (result?.kind === 'applied') return observeDeployment(cluster, result.autoscaler, otherAutoscalers);
  // The Deployment controller reorders the entries when it writes the status that follows each patch.
  const next = result && (await observeAgain(cluster));
  const isUnchanged =
    next?.kind === 'observed' && next.getObservation().autoscaler.resourceVersion === autoscaler.resourceVersion;
  return isUnchanged ? undefined : next;
}
