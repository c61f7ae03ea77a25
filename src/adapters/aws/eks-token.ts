import { Sha256 } from '@smithy/core/checksum';
import { SignatureV4 } from '@smithy/signature-v4';
import type { AwsCredentialIdentity } from '@smithy/types';
import { type ClusterId, getPartition } from '../../domain/model/cluster.ts';

/** The bearer token that EKS accepts: a presigned GetCallerIdentity call, bound to the cluster's name. */
export async function createEksToken(
  cluster: ClusterId,
  credentials: AwsCredentialIdentity,
  nowMs: number,
): Promise<string> {
  const { name, region } = cluster;
  const hostname = `sts.${region}.${getPartition(region).domain}`;
  const { query = {} } = await new SignatureV4({ service: 'sts', region, credentials, sha256: Sha256 }).presign(
    {
      method: 'GET',
      protocol: 'https:',
      hostname,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host: hostname, 'x-k8s-aws-id': name },
    },
    // EKS rejects the signer's default expiry of an hour.
    { expiresIn: 60, signingDate: new Date(nowMs) },
  );
  const search = new URLSearchParams(
    Object.entries(query).map(([key, value]): [string, string] => [key, String(value)]),
  );
  return `k8s-aws-v1.${Buffer.from(`https://${hostname}/?${search.toString()}`).toString('base64url')}`;
}
