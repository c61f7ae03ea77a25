// Every write to the autoscaler's Deployment, and the Events about it.
import type { PatchResult } from '../../app/reconcile/ports.ts';
import { encodeRolloutState } from '../../codecs/rollout-state.ts';
import type { Autoscaler } from '../../domain/autoscaler/autoscaler.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import type { DeploymentPatch, KubernetesEvent } from '../../domain/reconcile/write.ts';
import { STATE_ANNOTATION } from '../../domain/rollout/state.ts';
import { formatTimestamp } from '../../util/time.ts';
import type { HttpResponse } from '../http/http.ts';
import { type ApiClient, getStatusMessage } from './api.ts';
import { deploymentSchema, findAutoscalers } from './deployment.ts';
import { formatPath } from './paths.ts';
import { isAllowed } from './reviews.ts';

const MAX_EVENT_NAME_LENGTH = 200;
const MAX_EVENT_MESSAGE_LENGTH = 1000;

function buildPrecondition({ resourceVersion }: Autoscaler): object {
  return { resourceVersion };
}

function buildContainerPatches({ container }: Autoscaler, image: string): object[] {
  return [{ name: container, image }];
}

export async function patchDeployment(
  api: ApiClient,
  autoscaler: Autoscaler,
  { rollout, image }: DeploymentPatch,
  { dryRun }: { dryRun: boolean },
): Promise<PatchResult> {
  const response = await api.sendApiRequest(formatPath('deployments', autoscaler), {
    method: 'PATCH',
    contentType: 'application/strategic-merge-patch+json',
    query: { fieldManager: PRODUCT, dryRun: dryRun ? 'All' : undefined },
    body: {
      metadata: { ...buildPrecondition(autoscaler), annotations: { [STATE_ANNOTATION]: encodeRolloutState(rollout) } },
      ...(image && { spec: { template: { spec: { containers: buildContainerPatches(autoscaler, image) } } } }),
    },
  });
  const { status } = response;
  const { namespace, name } = autoscaler;
  // RBAC and admission control both return 403. If RBAC allows the patch, admission control denied it.
  const access = { verb: 'patch', group: 'apps', resource: 'deployments', namespace, name };
  const isAdmissionDenial = status === 400 || status === 422 || (status === 403 && (await isAllowed(api, access)));
  return isAdmissionDenial
    ? { kind: 'denied', message: getStatusMessage(response) }
    : parsePatchResponse(api, autoscaler, response);
}

/** Helm 4 uses server-side apply, and its next upgrade fails on a field that another manager owns. */
export async function removeManagedFieldsEntry(api: ApiClient, autoscaler: Autoscaler): Promise<PatchResult> {
  const entryPath = `/metadata/managedFields/${autoscaler.managers.indexOf(PRODUCT)}`;
  const response = await api.sendApiRequest(formatPath('deployments', autoscaler), {
    method: 'PATCH',
    contentType: 'application/json-patch+json',
    query: { fieldManager: PRODUCT },
    body: [
      { op: 'test', path: `${entryPath}/manager`, value: PRODUCT },
      { op: 'remove', path: entryPath },
    ],
  });
  // A failed `test` operation gives 422: the entries have moved.
  return response.status === 422 ? { kind: 'conflict' } : parsePatchResponse(api, autoscaler, response);
}

function parsePatchResponse(
  api: ApiClient,
  { container, kubeContext }: Autoscaler,
  response: HttpResponse,
): PatchResult {
  if (response.status === 404 || response.status === 409) return { kind: 'conflict' };
  const patched = findAutoscalers(api.decodeResponse(deploymentSchema, response)).find(
    (autoscaler) => autoscaler.container === container,
  );
  return patched ? { kind: 'applied', autoscaler: { ...patched, kubeContext } } : { kind: 'conflict' };
}

export async function createEvent(
  api: ApiClient,
  autoscaler: Autoscaler,
  { type, reason, message }: KubernetesEvent,
  nowMs: number,
): Promise<void> {
  const { namespace, name, uid } = autoscaler;
  const response = await api.sendApiRequest(formatPath('events', { namespace }), {
    method: 'POST',
    body: {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { namespace, name: `${name.slice(0, MAX_EVENT_NAME_LENGTH)}.${reason.toLowerCase()}${nowMs}` },
      involvedObject: { apiVersion: 'apps/v1', kind: 'Deployment', namespace, name, uid },
      source: { component: PRODUCT },
      firstTimestamp: formatTimestamp(nowMs),
      lastTimestamp: formatTimestamp(nowMs),
      count: 1,
      type,
      reason,
      message: message.slice(0, MAX_EVENT_MESSAGE_LENGTH),
    },
  });
  if (response.status !== 201) throw api.createResponseError(response);
}
