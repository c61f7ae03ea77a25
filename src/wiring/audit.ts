import { connectEks } from '../adapters/aws/eks.ts';
import type { Identity } from '../adapters/aws/identity.ts';
import { readManagedGroups, readScalingGroups } from '../adapters/aws/node-groups.ts';
import { createAsyncCache } from '../adapters/http/cache.ts';
import type { ApiClient } from '../adapters/kubernetes/api.ts';
import { readPriorities } from '../adapters/kubernetes/health-signals.ts';
import { readNodes, readPods, readDenials } from '../adapters/kubernetes/inventory.ts';
import { createKubernetes } from '../adapters/kubernetes/kubernetes.ts';
import { auditCluster } from '../app/audit/audit.ts';
import type { Inventory } from '../app/audit/ports.ts';
import type { Ports } from '../app/reconcile/ports.ts';
import type { WorkerPorts } from '../app/service/ports.ts';
import type { ScalingGroup } from '../domain/audit/resources.ts';
import { type ClusterInfo, formatScope } from '../domain/model/cluster.ts';
import { MINUTE_MS } from '../util/time.ts';
import { connectCluster } from './clusters.ts';

// Well below the age at which a node or a pending pod gives an error. The pods of a large cluster take as long to list.
const SCALING_GROUPS_TTL_MS = MINUTE_MS;
// An expired listing stays in memory until it is evicted.
const MAX_CACHED_SCOPE_COUNT = 32;

export type InventoryFactory = (cluster: ClusterInfo, api: ApiClient) => Inventory;

/** The inventories of one factory share each scope's listing of Auto Scaling groups. */
export function createInventoryFactory(identity: Identity): InventoryFactory {
  const cacheListing = createAsyncCache<ScalingGroup[]>(() => SCALING_GROUPS_TTL_MS, {
    maxEntryCount: MAX_CACHED_SCOPE_COUNT,
  });
  return (cluster, api) => ({
    listScalingGroups: () =>
      cacheListing(formatScope(cluster), () =>
        readScalingGroups({ ...identity.getClientOptions(cluster.account), region: cluster.region }),
      ),
    listManagedGroups: () => readManagedGroups(connectEks(identity), cluster),
    listNodePages: () => readNodes(api),
    listPodPages: () => readPods(api),
    listDenialPages: () => readDenials(api),
    readPriorities: (namespace) => readPriorities(api, namespace),
  });
}

export function createAuditor({ eks, getSettings, getNowMs }: Ports, identity: Identity): WorkerPorts['auditCluster'] {
  const createInventory = createInventoryFactory(identity);
  return async (id, autoscaler, deadline) => {
    const cluster = await eks.describeCluster(id);
    using api = connectCluster(cluster, identity);
    const inventory = createInventory(cluster, api);
    return await auditCluster({
      cluster,
      settings: getSettings(id),
      autoscaler,
      kubernetes: createKubernetes(api),
      inventory,
      getNowMs,
      deadline,
    });
  };
}
