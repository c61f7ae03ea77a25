// Performs the planner's actions. It makes no decisions.
import { getLeaderLogSeconds } from '../../domain/autoscaler/signals.ts';
import { formatArn } from '../../domain/model/cluster.ts';
import { expandSource } from '../../domain/model/git-source.ts';
import type { Action, DeploymentPatch, FinishAction, KubernetesEvent } from '../../domain/plan/action.ts';
import type { Observation, PlanInputs } from '../../domain/plan/observation.ts';
import { catchExternalError, ExternalError } from '../../util/errors.ts';
import { convertDenialToFinding, reviewRelease } from './access-review.ts';
import { runBestEffort } from './best-effort.ts';
import { loadInputs } from './load-inputs.ts';
import { buildObservation, getServerTimeMs, observeCluster, type ReconcileContext } from './observe.ts';

/** Returns the next observation, or finishes if the autoscaler is gone. */
export async function executeAction(
  context: ReconcileContext,
  observation: Observation,
  action: Exclude<Action, FinishAction>,
): Promise<Observation | FinishAction> {
  const { ports, kubernetes } = context;
  const { autoscaler, canWrite } = observation;
  const extendObservation = (inputs: Partial<PlanInputs>): Observation => addInputs(context, observation, inputs);
  // A slow kubelet or Git host must not age the signals that were read before.
  const keepTime = (inputs: Partial<PlanInputs>): Observation => ({
    ...extendObservation(inputs),
    nowMs: observation.nowMs,
  });

  switch (action.kind) {
    case 'load':
      return extendObservation(await loadInputs(context, observation, action.inputs));
    case 'searchAutoscalers':
      return observeCluster(context);
    case 'readPodLog': {
      const podLog = await runBestEffort(context, "read the pod's log", () =>
        kubernetes.readPodLog(autoscaler, action.pod, action),
      );
      return extendObservation({ podLog: podLog ?? '' });
    }
    case 'readLeaderLog': {
      const options = { previousRun: false, sinceSeconds: getLeaderLogSeconds(autoscaler) };
      const text = await catchExternalError(() => kubernetes.readPodLog(autoscaler, action.pod, options));
      return keepTime({ leaderLog: text instanceof ExternalError ? { error: text.message } : { text } });
    }
    case 'reviewDenial': {
      const denied = await runBestEffort(context, 'review the denied access', () =>
        kubernetes.listDeniedAccess(autoscaler, action.accesses),
      );
      return extendObservation({ isStillDenied: denied && denied.length > 0 });
    }
    case 'findMergedRevert': {
      const hasMergedRevert = await runBestEffort(context, 'list the pull requests', () =>
        ports.hasMergedRevert(expandSource(action.source, context.cluster), action.tag),
      );
      return keepTime({ hasMergedRevert });
    }
    case 'reviewAccess':
      return extendObservation({
        accessReview: await reviewRelease(kubernetes, autoscaler, action.version, {
          canWrite,
        }),
      });
    case 'checkCanary':
      return extendObservation({
        canaryCheck: await runBestEffort(context, 'read the canary state', async () =>
          ports.canary?.findBlocker(action.request),
        ),
      });
    case 'acquireCanarySlot':
      return extendObservation({ slotBlocker: await ports.canary?.acquireSlot(action.request) });
    case 'dryRunPatch':
      return executeDryRun(context, observation, action.patch);
    case 'patchDeployment':
      return executePatch(context, observation, action.patch, action.event);
    case 'recordRollout':
      context.recordedRollout = action.rollout;
      return { ...extendObservation({}), rollout: action.rollout };
    case 'readCanaryState':
      return extendObservation({ canaryState: { tag: action.tag, state: await ports.canary?.getState(action.tag) } });
    case 'ensurePullRequest':
      return keepTime({ proposalResult: await ports.ensurePullRequest(action.request) });
    case 'removeManagedFieldsEntry':
      return executeEntryRemoval(context, observation);
  }
}

const addInputs = (context: ReconcileContext, observation: Observation, inputs: Partial<PlanInputs>): Observation => ({
  ...observation,
  nowMs: getServerTimeMs(context),
  inputs: { ...observation.inputs, ...inputs },
});

async function executeEntryRemoval(
  context: ReconcileContext,
  observation: Observation,
): Promise<Observation | FinishAction> {
  const { autoscaler, otherAutoscalers } = observation;
  // A failure must not block a rollback. The next reconciliation retries it.
  const result = await runBestEffort(context, 'remove the managedFields entry', () =>
    context.kubernetes.removeManagedFieldsEntry(autoscaler),
  );
  if (result?.kind === 'applied') return buildObservation(context, result.autoscaler, otherAutoscalers);
  // The Deployment controller reorders the entries when it writes the status that follows each patch.
  const next = result && (await observeCluster(context, autoscaler, otherAutoscalers));
  const hasChanged = next?.kind !== 'observation' || next.autoscaler.resourceVersion !== autoscaler.resourceVersion;
  return next && hasChanged ? next : addInputs(context, observation, { keepsManagedFieldsEntry: true });
}

async function executeDryRun(
  context: ReconcileContext,
  observation: Observation,
  patch: DeploymentPatch,
): Promise<Observation | FinishAction> {
  const { autoscaler, otherAutoscalers, canWrite } = observation;
  const result = await context.kubernetes
    .patchDeployment(autoscaler, patch, { dryRun: true })
    .catch((error: unknown) => ({
      kind: 'notChecked' as const,
      finding: convertDenialToFinding(error, 'Admission policies', canWrite),
    }));
  if (result.kind === 'conflict') return observeCluster(context, autoscaler, otherAutoscalers);
  return addInputs(context, observation, {
    dryRun:
      result.kind === 'applied'
        ? { kind: 'accepted', appliedImage: result.autoscaler.image, containerHash: result.autoscaler.containerHash }
        : result,
  });
}

async function executePatch(
  context: ReconcileContext,
  observation: Observation,
  patch: DeploymentPatch,
  event?: KubernetesEvent,
): Promise<Observation | FinishAction> {
  const { ports, kubernetes, cluster } = context;
  const { autoscaler, otherAutoscalers, nowMs } = observation;
  const result = await kubernetes.patchDeployment(autoscaler, patch, { dryRun: false });
  switch (result.kind) {
    case 'conflict':
      return observeCluster(context, autoscaler, otherAutoscalers);
    case 'denied':
      if (patch.image !== undefined) return addInputs(context, observation, { patchDenial: result.message });
      throw new ExternalError('access-denied', `Admission control denied the state annotation: ${result.message}`);
    case 'applied':
      if (event) {
        const fields = { cluster: formatArn(cluster), change: event.reason, message: event.message };
        ports.log(event.type === 'Normal' ? 'info' : 'warning', 'deployment_changed', fields);
        await runBestEffort(context, 'create an Event', () => kubernetes.createEvent(autoscaler, event, nowMs));
      }
      return buildObservation(context, result.autoscaler, otherAutoscalers);
  }
}
