import type { Ports } from '../app/reconcile/ports.ts';
import { type ClusterSelection, selectClusters } from '../app/reconcile/select-clusters.ts';
import { isScopeOff } from '../config/fleet.ts';
import type { Config } from '../config/schema.ts';
import type { Scope } from '../domain/model/cluster.ts';
import { InputError } from '../util/errors.ts';
import { resolveFleet } from '../wiring/cli-fleet.ts';
import { createCallerGitOptions } from '../wiring/cli-git.ts';
import { type ClusterIdentity, createClusterPorts } from '../wiring/clusters.ts';
import { environment } from '../wiring/environment.ts';
import { createCallerRegistryAccess } from '../wiring/registry-access.ts';
import { type CommonOptions, createLog, loadCliConfig } from './options.ts';

/** What every command that reaches clusters starts from. */
export interface Session extends ClusterSelection {
  config: Config;
  identity: ClusterIdentity;
  region: string;
  /** The scopes that were searched. */
  scopes: Scope[];
  ports: Ports;
}

/** With `requiresUniqueName`, a plain name must match at most one cluster. */
export async function openSession(
  selectors: string[],
  options: CommonOptions,
  { assumesRole, requiresUniqueName }: { assumesRole: boolean; requiresUniqueName: boolean },
): Promise<Session> {
  // `profiles` would direct the command to other accounts than that of --profile.
  const config = { ...loadCliConfig(options), ...(options.profile && { profiles: undefined }) };
  const fleet = await resolveFleet(config, selectors, { assumesRole, regionOption: options.region });
  const identity: ClusterIdentity = { ...fleet.identity };
  const git = createCallerGitOptions(fleet.allScopes, options.config);
  const ports = createClusterPorts(config, identity, createLog(options), {
    git,
    registries: createCallerRegistryAccess(config),
  });
  const selection = await selectClusters(ports.eks, fleet.scopes, selectors, requiresUniqueName, (scope) =>
    isScopeOff(config, scope),
  );

  if (options.kubeconfig !== undefined || options.context !== undefined) {
    if (selectors.length !== 1 || selection.clusters.length > 1)
      throw new InputError('--kubeconfig and --context are for one named cluster.');
    const { createKubeconfigConnection } = await import('../adapters/kubernetes/kubeconfig.ts');
    // One connection serves every reconciliation, so that an exec plugin's token is cached.
    let connection: ReturnType<typeof createKubeconfigConnection> | undefined;
    identity.createConnection = (cluster) =>
      (connection ??= createKubeconfigConnection(cluster, options, environment.getKubeconfigFiles()));
  }
  return { config, identity, region: fleet.region, scopes: fleet.scopes, ports, ...selection };
}
