import type { AwsCredentialIdentityProvider } from '@smithy/types';
import type { ClusterConnection } from '../../app/reconcile/ports.ts';
import { type ClusterInfo, formatArn } from '../../domain/model/cluster.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import { ExternalError } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { createEksToken } from './eks-token.ts';

/** The connection to a cluster's EKS endpoint, authenticated with `getCredentials`. */
export function createEksConnection(
  cluster: ClusterInfo,
  getCredentials: AwsCredentialIdentityProvider,
): ClusterConnection {
  const { endpoint, certificateAuthority, hasAccessEntries } = cluster;
  if (!endpoint.startsWith('https://') || !certificateAuthority.includes('BEGIN CERTIFICATE')) {
    throw new ExternalError(
      'unreachable',
      `EKS returned no HTTPS endpoint and certificate authority for ${cluster.name}.`,
    );
  }
  return {
    endpoint,
    certificateAuthority,
    kubeContext: formatArn(cluster),
    getCredentials: async (nowMs) => ({
      headers: { authorization: `Bearer ${await createEksToken(cluster, await getCredentials(), nowMs)}` },
    }),
    unauthorizedHint: `It has no ${hasAccessEntries ? 'access entry' : 'access entry or aws-auth mapping'} for the caller. \`${PRODUCT} onboard\` prints how to enrol the access role.`,
    unreachableHint: formatNetworkHint(cluster),
  };
}

function formatNetworkHint({ network: { public: isPublic, publicCidrs } }: ClusterInfo): string {
  if (!isPublic) {
    return "The endpoint is private only: the caller needs a route to the cluster's VPC (the `vpc` setting) and port 443 open in the cluster's security group. The CLI can use a tunnel through --kubeconfig.";
  }
  if (publicCidrs.length > 0 && !publicCidrs.includes('0.0.0.0/0')) {
    return `The public endpoint admits only ${formatExcerpt(publicCidrs.join(', '))}: the caller needs an address there, such as a NAT gateway's (the \`vpc\` setting).`;
  }
  return "The endpoint is open to all addresses, so check the caller's egress.";
}
