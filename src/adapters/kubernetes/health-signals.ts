import * as z from 'zod';
import { type Autoscaler, getSignalRefs } from '../../domain/autoscaler/autoscaler.ts';
import type { Lease } from '../../domain/autoscaler/signals.ts';
import { parseStatus, type AutoscalerStatus } from '../../domain/autoscaler/status.ts';
import { PRIORITY_CONFIG_MAP } from '../../domain/preflight/priority-config.ts';
import type { ApiClient } from './api.ts';
import { optionalStringSchema, stringMapSchema, timestampSchema } from './objects.ts';
import { formatPath } from './paths.ts';

const configMapSchema = z.object({ data: stringMapSchema });
const leaseSchema = z.object({
  spec: z.object({ holderIdentity: optionalStringSchema, acquireTime: timestampSchema, renewTime: timestampSchema }),
});

export async function readStatus(api: ApiClient, autoscaler: Autoscaler): Promise<AutoscalerStatus | undefined> {
  const { namespace, status: name } = getSignalRefs(autoscaler);
  const configMap = name
    ? await api.findObject(configMapSchema, formatPath('configmaps', { namespace, name }))
    : undefined;
  return configMap && parseStatus(configMap.data.status ?? '');
}

export async function readPriorities(api: ApiClient, namespace: string): Promise<string | undefined> {
  const configMap = await api.findObject(
    configMapSchema,
    formatPath('configmaps', { namespace, name: PRIORITY_CONFIG_MAP }),
  );
  return configMap && (configMap.data.priorities ?? '');
}

export async function readLease(api: ApiClient, autoscaler: Autoscaler): Promise<Lease | undefined> {
  const { namespace, lease: name } = getSignalRefs(autoscaler);
  const lease = name ? await api.findObject(leaseSchema, formatPath('leases', { namespace, name })) : undefined;
  const { holderIdentity = '', acquireTime = 0, renewTime = acquireTime } = lease?.spec ?? {};
  return lease && { holder: holderIdentity, acquiredAt: acquireTime, renewedAt: renewTime };
}
