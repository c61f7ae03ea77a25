import type { Minor } from './version.ts';

/** An account and a region, within which a cluster's name is unique. */
export interface Scope {
  account: string;
  region: string;
}

export interface ClusterId extends Scope {
  name: string;
}

export interface ClusterInfo extends ClusterId {
  minor: Minor;
  /** The version that the cluster runs, if `minor` is only assumed. */
  actualMinor?: Minor;
  /** `unmanaged` is a connected or Outposts cluster, whose version EKS does not run. */
  state: 'active' | 'creating' | 'updating' | 'inactive' | 'unmanaged';
  createdAt: number;
  tags: Record<string, string>;
  endpoint: string;
  /** A PEM bundle, which holds two certificate authorities during a rotation. */
  certificateAuthority: string;
  network: { public: boolean; publicCidrs: string[] };
  hasAccessEntries: boolean;
}

export const ACCOUNT_PATTERN = /^\d{12}$/;
export const REGION_PATTERN = /^[a-z]{2,4}(?:-[a-z]+)+-\d{1,2}$/;
export const CLUSTER_NAME_PATTERN = /^[\dA-Za-z][\w-]{0,99}$/;

const PARTITIONS = [
  { prefix: 'cn-', name: 'aws-cn', domain: 'amazonaws.com.cn' },
  { prefix: 'us-gov-', name: 'aws-us-gov', domain: 'amazonaws.com' },
  { prefix: 'eusc-', name: 'aws-eusc', domain: 'amazonaws.eu' },
  { prefix: 'us-iso-', name: 'aws-iso', domain: 'c2s.ic.gov' },
  { prefix: 'us-isob-', name: 'aws-iso-b', domain: 'sc2s.sgov.gov' },
  { prefix: 'eu-isoe-', name: 'aws-iso-e', domain: 'cloud.adc-e.uk' },
  { prefix: 'us-isof-', name: 'aws-iso-f', domain: 'csp.hci.ic.gov' },
];

export const getPartition = (region: string): { name: string; domain: string } =>
  PARTITIONS.find(({ prefix }) => region.startsWith(prefix)) ?? { name: 'aws', domain: 'amazonaws.com' };

export const formatArn = ({ account, region, name }: ClusterId): string =>
  `arn:${getPartition(region).name}:eks:${region}:${account}:cluster/${name}`;

export const formatRoleArn = ({ account, region }: Scope, roleName: string): string =>
  `arn:${getPartition(region).name}:iam::${account}:role/${roleName}`;

/** Identifies every cluster of a scope, in a job, an outcome or a cluster record. */
export const getScopeWildcard = ({ account, region }: Scope): ClusterId => ({ account, region, name: '*' });

export const formatScope = ({ account, region }: Scope): string => `${account} ${region}`;

export const isSameScope = (a: Scope, b: Scope): boolean => a.account === b.account && a.region === b.region;

/** The name is not validated, because it may be a glob. */
export function parseArn(arn: string): ClusterId | undefined {
  const [, region = '', account = '', name = ''] = /^arn:[\w-]+:eks:([^:]+):(\d{12}):cluster\/(.+)$/.exec(arn) ?? [];
  return REGION_PATTERN.test(region) ? { account, region, name } : undefined;
}
