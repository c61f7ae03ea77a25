import * as z from 'zod';
import type { Kubernetes } from '../../app/reconcile/ports.ts';
import { parseMinor } from '../../domain/model/version.ts';
import type { ApiClient } from './api.ts';
import { readLease, readStatus } from './health-signals.ts';
import { createEvent, patchDeployment, removeManagedFieldsEntry } from './patch.ts';
import { listDeniedAccess } from './reviews.ts';
import { readAutoscalers, searchAutoscalers } from './search.ts';
import { readPodLog, readWorkload } from './workload.ts';

const versionSchema = z.object({ gitVersion: z.string() });
const resourceListSchema = z.object({ resources: z.array(z.object({ name: z.string() })) });

export const createKubernetes = (api: ApiClient): Kubernetes => ({
  getServerMinor: async () => parseMinor((await api.readObject(versionSchema, '/version')).gitVersion),
  async listAutoscalers(deploymentRef) {
    const autoscalers = await (deploymentRef ? readAutoscalers(api, deploymentRef) : searchAutoscalers(api));
    return autoscalers.map((autoscaler) => ({ ...autoscaler, kubeContext: api.kubeContext }));
  },
  getWorkload: (autoscaler) => readWorkload(api, autoscaler),
  getStatus: (autoscaler) => readStatus(api, autoscaler),
  getLease: (autoscaler) => readLease(api, autoscaler),
  readPodLog: (autoscaler, pod, options) => readPodLog(api, autoscaler, pod, options),
  async isApiServed({ apiVersion, resource }) {
    const list = await api.findObject(resourceListSchema, `/apis/${apiVersion}`);
    return list?.resources.some(({ name }) => name === resource) ?? false;
  },
  listDeniedAccess: (autoscaler, accesses) => listDeniedAccess(api, autoscaler, accesses),
  patchDeployment: (autoscaler, patch, options) => patchDeployment(api, autoscaler, patch, options),
  removeManagedFieldsEntry: (autoscaler) => removeManagedFieldsEntry(api, autoscaler),
  createEvent: (autoscaler, event, nowMs) => createEvent(api, autoscaler, event, nowMs),
  getClockOffsetMs: api.getClockOffsetMs,
  [Symbol.dispose]: api[Symbol.dispose],
});
