import { buildCredentials } from '../../sandbox/aws/principals.ts';
import { createEksToken } from '../../src/adapters/aws/eks-token.ts';
import { connectApi } from '../../src/adapters/kubernetes/api.ts';

/** Connects to `cluster` as the access role. Each option overrides one input of the token. */
export function connectAsRole(cluster, { name = cluster.name, secretAccessKey = '', signedAt = Date.now() } = {}) {
  const roleCredentials = buildCredentials({ account: cluster.account, name: 'role', roleName: 'eks-autoscaler-sync' });
  const credentials = { ...roleCredentials, ...(secretAccessKey && { secretAccessKey }) };
  const { endpoint, certificateAuthority } = cluster.describe();
  const getCredentials = async () => ({
    headers: {
      authorization: `Bearer ${await createEksToken({ name, region: cluster.region }, credentials, signedAt)}`,
    },
  });
  return connectApi({ endpoint, certificateAuthority: atob(certificateAuthority.data), getCredentials });
}
