import { getPartition, type Scope } from '../../domain/model/cluster.ts';

const ECR_HOST = /^(\d{12})\.dkr[.-]ecr(?:-fips)?\.([a-z\d-]+)\.(.+)$/;
const DUAL_STACK_DOMAINS = new Set(['on.aws', 'on.amazonwebservices.com.cn']);

/** Returns the account and region of a private ECR host. Public ECR is read through the OCI protocol. */
export function parseEcrHost(host: string): Scope | undefined {
  const [, account, region = '', domain = ''] = ECR_HOST.exec(host) ?? [];
  return account && (domain === getPartition(region).domain || DUAL_STACK_DOMAINS.has(domain))
    ? { account, region }
    : undefined;
}
