import { createIdentity, type Identity } from '../adapters/aws/identity.ts';
import type { Ports } from '../app/reconcile/ports.ts';
import type { TriggerPorts } from '../app/service/ports.ts';
import { type GetGitCredentials, parseGitCredentials } from '../config/git-credentials.ts';
import type { Scope } from '../domain/model/cluster.ts';
import { PRODUCT } from '../domain/model/settings.ts';
import { MINUTE_MS } from '../util/time.ts';
import { createClusterPorts } from './clusters.ts';
import { createTriggerPorts } from './lambda.ts';
import { limitHeapGrowth } from './memory.ts';
import { createServiceRegistryAccess } from './registry-access.ts';
import { readSecret } from './secrets.ts';

const getServiceCredentials: GetGitCredentials = ({ url, secretArn }) => ({
  hint: secretArn
    ? `Check \`source\`, and that the credentials of ${url} in Secrets Manager may write to the repository.`
    : `Set the \`secretArn\` of ${url} in \`gitHosts\`.`,
  async loadCredentials() {
    if (!secretArn) return undefined;
    return parseGitCredentials(await readSecret(secretArn), `The secret ${secretArn}`);
  },
});

export function createBackfillPorts(serviceScope: Scope): TriggerPorts & Ports & { identity: Identity } {
  limitHeapGrowth();
  const ports = createTriggerPorts(serviceScope, { usesProxy: true });
  const identity = createIdentity(serviceScope.region, ports.config.roleName ?? PRODUCT);
  // The timeout is half of the worker's.
  const git = { listScopes: ports.listScopes, getCredentials: getServiceCredentials, timeoutMs: MINUTE_MS };
  const registries = createServiceRegistryAccess(ports.config, readSecret);
  return { ...ports, ...createClusterPorts(ports.config, identity, ports.log, { git, registries }), identity };
}
