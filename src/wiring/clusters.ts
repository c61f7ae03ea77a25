import { createEksConnection } from '../adapters/aws/cluster-connection.ts';
import { connectEks, createEks } from '../adapters/aws/eks.ts';
import type { Identity } from '../adapters/aws/identity.ts';
import { createAsyncCache } from '../adapters/http/cache.ts';
import { type ApiClient, connectApi } from '../adapters/kubernetes/api.ts';
import { createKubernetes } from '../adapters/kubernetes/kubernetes.ts';
import type { RegistryAccess } from '../adapters/registry/access.ts';
import { createCatalogs } from '../adapters/registry/catalogs.ts';
import type { ClusterConnection, Log, Ports } from '../app/reconcile/ports.ts';
import { getSettings } from '../config/fleet.ts';
import type { Config } from '../config/schema.ts';
import type { ClusterInfo } from '../domain/model/cluster.ts';
import { catchExternalError, ExternalError } from '../util/errors.ts';
import { MINUTE_MS } from '../util/time.ts';
import { loadOnFirstCall } from './lazy.ts';
import type { GitOptions } from './pull-requests.ts';

const ROLE_CHECK_TTL_MS = MINUTE_MS;

export interface ClusterIdentity extends Identity {
  /** Replaces the EKS endpoint and token. */
  createConnection?: (cluster: ClusterInfo) => ClusterConnection;
}

export const connectCluster = (cluster: ClusterInfo, identity: ClusterIdentity): ApiClient =>
  connectApi(
    identity.createConnection?.(cluster) ??
      createEksConnection(cluster, identity.getClientOptions(cluster.account).credentials),
  );

/** Creates the ports of a reconciliation, for both the Lambda functions and the CLI. */
export function createClusterPorts(
  config: Config,
  identity: ClusterIdentity,
  log: Log,
  { git, registries }: { git: GitOptions; registries: RegistryAccess },
): Ports {
  const getCachedAccess = createAsyncCache<boolean>(() => ROLE_CHECK_TTL_MS);
  /** A worker cannot list the organization, so it tries the role. */
  async function hasAccessTo(account: string): Promise<boolean> {
    if (config.accounts?.includes(account) || config.profiles?.[account]) return true;
    if (!config.organization) return false;
    const { credentials } = identity.getClientOptions(account);
    return getCachedAccess(account, async () => !((await catchExternalError(credentials)) instanceof ExternalError));
  }
  const loadGitHosts = async () => (await import('./pull-requests.ts')).connectGitHosts(config, ports, git);
  const ports: Ports = {
    eks: createEks(connectEks(identity)),
    connectKubernetes: (cluster) => createKubernetes(connectCluster(cluster, identity)),
    getCatalog: createCatalogs({
      access: registries,
      // The role in the registry's own account needs no repository policy, and one listing then serves the fleet.
      getReaderAccount: async (registry, cluster) =>
        ((await hasAccessTo(registry.account)) ? registry : cluster)?.account,
      getClientOptions: async (account) => identity.getClientOptions(account),
    }),
    async describeScalingGroups({ account, region }, names) {
      const { readScalingGroups } = await import('../adapters/aws/node-groups.ts');
      return readScalingGroups({ ...identity.getClientOptions(account), region }, names);
    },
    getSettings: (cluster) => getSettings(config, cluster),
    ensurePullRequest: loadOnFirstCall(async () => (await loadGitHosts()).ensurePullRequest),
    hasMergedRevert: loadOnFirstCall(async () => (await loadGitHosts()).hasMergedRevert),
    log,
    getNowMs: () => Date.now(),
  };
  return ports;
}
