import pRetry from 'p-retry';
import { connectEks } from '../adapters/aws/eks.ts';
import type { Identity } from '../adapters/aws/identity.ts';
import { listManagedGroupNames, readManagedGroups, readScalingGroups } from '../adapters/aws/node-groups.ts';
import { createDrillCluster } from '../adapters/kubernetes/drill.ts';
import { readStatus } from '../adapters/kubernetes/health-signals.ts';
import { collectNodeGroupLabels } from '../app/drill/node-group-labels.ts';
import type { Cluster } from '../app/drill/ports.ts';
import type { Autoscaler } from '../domain/autoscaler/autoscaler.ts';
import type { ClusterInfo } from '../domain/model/cluster.ts';
import { connectCluster } from './clusters.ts';

export function createDrillPorts(
  cluster: ClusterInfo,
  identity: Identity,
  autoscaler: Autoscaler,
): Cluster & Disposable {
  const api = connectCluster(cluster, addCredentialRetries(identity));
  return {
    ...createDrillCluster(api, autoscaler),
    listManagedGroupNames: () => listManagedGroupNames(connectEks(identity), cluster),
    async listNodeGroupLabels() {
      const clientOptions = { ...identity.getClientOptions(cluster.account), region: cluster.region };
      const [status, scalingGroups, managedGroups] = await Promise.all([
        readStatus(api, autoscaler),
        readScalingGroups(clientOptions),
        readManagedGroups(connectEks(identity), cluster),
      ]);
      return collectNodeGroupLabels(autoscaler, status, scalingGroups, managedGroups);
    },
    [Symbol.dispose]: api[Symbol.dispose],
  };
}

/** A drill outlasts its EKS token, and often its credentials. A transient refresh error must not abort it. */
const addCredentialRetries = (identity: Identity): Identity => ({
  ...identity,
  getClientOptions(account) {
    const options = identity.getClientOptions(account);
    return { ...options, credentials: () => pRetry(() => options.credentials(), { retries: 3, minTimeout: 500 }) };
  },
});
