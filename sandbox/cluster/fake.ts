import type { User } from '../../src/domain/model/rbac.ts';
import type { Response } from '../server.ts';
import { type AdminClient, applyObjects, type Json } from './admin.ts';
import { type ApiRequest, handleApiRequest } from './api-server.ts';
import { type AutoscalerOptions, simulateAutoscaler, type Timings } from './autoscaler.ts';
import type { Behaviour } from './behaviours.ts';
import { reconcileDeployments } from './deployment-controller.ts';
import type { LogQuery } from './log.ts';
import { createStore } from './store.ts';

interface FakeClusterOptions extends AutoscalerOptions {
  buildObjects: () => Json[];
  getVersion: () => string;
  timings: Timings;
  getBehaviour: (image: string) => Behaviour;
  mutateImage: (image: string) => string;
}

const ADMIN: User = { user: 'admin', groups: ['system:masters'] };

function parseLogQuery(parameters: URLSearchParams): LogQuery {
  const getNumber = (name: string): number => Number(parameters.get(name) ?? Infinity);
  return {
    isPrevious: parameters.get('previous') === 'true',
    since: Date.now() - getNumber('sinceSeconds') * 1000,
    tailLines: getNumber('tailLines'),
  };
}

/** An in-memory cluster. Its controllers run only during a request, so an idle cluster uses no CPU. */
export function createFakeCluster({
  buildObjects,
  getVersion,
  timings,
  getBehaviour,
  mutateImage,
  ...autoscalerOptions
}: FakeClusterOptions) {
  let fixedTimeMs: number | undefined;
  const store = createStore(() => fixedTimeMs ?? Date.now());
  const buildAdminRequest = (method: string, path: string, body?: Json, contentType?: string): ApiRequest => ({
    user: ADMIN,
    method,
    url: new URL(path, 'https://cluster'),
    body: body && JSON.parse(JSON.stringify(body)),
    contentType,
  });
  const internalAdmin: AdminClient = async (...args) => handleApiRequest(store, buildAdminRequest(...args));
  const runAutoscaler = simulateAutoscaler(internalAdmin, timings, getBehaviour, autoscalerOptions);

  async function advanceControllers() {
    // Pods appear, become ready, and replace the old ones: three passes.
    for (let pass = 0; pass < 3; pass++) {
      reconcileDeployments(store);
      await runAutoscaler(store.getTime());
    }
  }

  const installedAt = Date.now() - 3_600_000;
  async function installObjects() {
    fixedTimeMs = installedAt;
    await applyObjects(internalAdmin, buildObjects());
    await advanceControllers();
    fixedTimeMs += timings.loopMs * 3;
    await advanceControllers();
    fixedTimeMs = undefined;
  }

  let lastResponse: Promise<unknown> | undefined;
  function enqueueRequest(request: ApiRequest) {
    const response = (lastResponse ?? installObjects()).then(async () => {
      if (request.url.pathname.endsWith('accessreviews')) return handleApiRequest(store, request);
      await advanceControllers();
      const result = handleApiRequest(store, request, mutateImage);
      if (request.method !== 'GET') await advanceControllers();
      return result;
    });
    lastResponse = response;
    return response;
  }

  async function handleRequest(request: ApiRequest): Promise<Response> {
    if (request.url.pathname === '/version')
      return { status: 200, body: { gitVersion: `v${getVersion()}.2-eks-3025e55` } };
    const response = await enqueueRequest(request);
    if (!request.url.pathname.endsWith('/log') || response.status !== 200) return response;
    const { uid, name } = response.body.metadata;
    const log = runAutoscaler.getLog(uid, parseLogQuery(request.url.searchParams));
    return log === undefined
      ? { status: 400, body: { kind: 'Status', code: 400, message: `no such container run in pod "${name}"` } }
      : { status: 200, body: log };
  }

  return {
    admin: ((...args) => enqueueRequest(buildAdminRequest(...args))) satisfies AdminClient,
    handleRequest,
    /** `query` has the parameters of the log endpoint. */
    readLog: async ({ namespace, name }: Json, query = ''): Promise<unknown> =>
      (await handleRequest(buildAdminRequest('GET', `/api/v1/namespaces/${namespace}/pods/${name}/log?${query}`))).body,
  };
}
