import {
  type Cluster as EksCluster,
  DescribeClusterCommand,
  DescribeUpdateCommand,
  EKSClient,
  paginateListClusters,
  paginateListUpdates,
  type Update,
} from '@aws-sdk/client-eks';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Eks } from '../../app/reconcile/ports.ts';
import { type ClusterId, type ClusterInfo, formatArn, formatScope, type Scope } from '../../domain/model/cluster.ts';
import type { VersionUpdate } from '../../domain/model/control-plane.ts';
import { isOptInRegion } from '../../domain/model/regions.ts';
import { parseMinor } from '../../domain/model/version.ts';
import { ExternalError } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { DAY_MS, HOUR_MS, SECOND_MS } from '../../util/time.ts';
import { createAsyncCache } from '../http/cache.ts';
import { callAws, hasErrorName, ignoreNotFound } from './client.ts';
import type { Identity } from './identity.ts';
import { collectPages } from './paging.ts';

/** EKS documents no read rate limit, and throttles well below 100 concurrent calls. */
const MAX_CONCURRENT_CALLS = 5;

/** Calls EKS within the concurrency limit of `scope`. */
export type CallEks = <Result>(
  scope: Scope,
  action: string,
  call: (client: EKSClient) => Promise<Result>,
) => Promise<Result>;

export function connectEks(identity: Identity): CallEks {
  const getConnection = createAsyncCache<{ client: EKSClient; limitConcurrency: LimitFunction }>(() => HOUR_MS);
  return async (scope, action, call) => {
    const { account, region } = scope;
    const { client, limitConcurrency } = await getConnection(formatScope(scope), async () => ({
      client: new EKSClient({ ...identity.getClientOptions(account), region, cacheMiddleware: true }),
      limitConcurrency: pLimit(MAX_CONCURRENT_CALLS),
    }));
    return limitConcurrency(() => callAws(action, () => call(client)));
  };
}

export function createEks(callEks: CallEks): Eks {
  // A completed update is immutable, so only running updates are read again.
  const getCachedUpdate = createAsyncCache<Update>(({ status }) =>
    status === 'InProgress' || !status ? SECOND_MS / 10 : DAY_MS,
  );

  async function getVersionUpdate(id: ClusterId, updateId: string): Promise<VersionUpdate | undefined> {
    const update = await getCachedUpdate(`${formatArn(id)} ${updateId}`, async () => {
      const response = await callEks(id, 'eks:DescribeUpdate', (client) =>
        client.send(new DescribeUpdateCommand({ name: id.name, updateId })).catch(ignoreNotFound),
      );
      return response?.update ?? {};
    });
    return buildVersionUpdate(update);
  }

  return {
    getVersionUpdate,

    async listClusters({ account, region }) {
      const names = await callEks({ account, region }, 'eks:ListClusters', (client) =>
        collectPages(paginateListClusters({ client, pageSize: 100 }, {}), (page) => page.clusters).catch(
          (error: unknown) => {
            // A region that the account has not enabled knows none of its credentials.
            if (isOptInRegion(region) && hasErrorName(error, 'UnrecognizedClientException')) return [];
            throw error;
          },
        ),
      );
      return names.map((name) => ({ account, region, name }));
    },

    async describeCluster(id) {
      const response = await callEks(id, 'eks:DescribeCluster', (client) =>
        client.send(new DescribeClusterCommand({ name: id.name })).catch(ignoreNotFound),
      );
      if (response?.cluster) return buildClusterInfo(id, response.cluster);
      throw new ExternalError('cluster-not-found', `There is no cluster ${id.name} in ${id.account}, ${id.region}.`);
    },

    async listVersionUpdates(id) {
      const updateIds = await callEks(id, 'eks:ListUpdates', (client) =>
        collectPages(paginateListUpdates({ client }, { name: id.name }), (page) => page.updateIds).catch(
          ignoreNotFound,
        ),
      );
      const updates = await Promise.all((updateIds ?? []).map((updateId) => getVersionUpdate(id, updateId)));
      return updates.filter((update) => update !== undefined);
    },
  };
}

const STATE_BY_STATUS: Record<string, ClusterInfo['state']> = {
  ACTIVE: 'active',
  CREATING: 'creating',
  PENDING: 'creating',
  DELETING: 'inactive',
  FAILED: 'inactive',
};

function buildClusterInfo({ account, region, name }: ClusterId, cluster: EksCluster): ClusterInfo {
  const { connectorConfig, outpostConfig, status = '', version = '', resourcesVpcConfig: network } = cluster;
  const state = connectorConfig || outpostConfig ? 'unmanaged' : (STATE_BY_STATUS[status] ?? 'updating');
  const minor = parseMinor(version);
  if (minor === undefined && (state === 'active' || state === 'updating')) {
    throw new ExternalError(
      'api-error',
      `EKS gives the version as "${formatExcerpt(version)}", which is not a Kubernetes minor.`,
    );
  }
  return {
    account,
    region,
    name,
    state,
    minor: minor ?? 0,
    createdAt: cluster.createdAt?.getTime() ?? 0,
    tags: cluster.tags ?? {},
    endpoint: cluster.endpoint ?? '',
    certificateAuthority: Buffer.from(cluster.certificateAuthority?.data ?? '', 'base64').toString(),
    network: { public: network?.endpointPublicAccess ?? true, publicCidrs: network?.publicAccessCidrs ?? [] },
    hasAccessEntries: (cluster.accessConfig?.authenticationMode ?? 'CONFIG_MAP') !== 'CONFIG_MAP',
  };
}

function buildVersionUpdate({ type, status, params, createdAt }: Update): VersionUpdate | undefined {
  if (type !== 'VersionUpdate' && type !== 'VersionRollback') return undefined;
  const unsuccessfulState = status === 'Failed' || status === 'Cancelled' ? 'abandoned' : 'running';
  return {
    state: status === 'Successful' ? 'succeeded' : unsuccessfulState,
    target: parseMinor(params?.find((param) => param.type === 'Version')?.value ?? ''),
    createdAt: createdAt?.getTime() ?? 0,
  };
}
