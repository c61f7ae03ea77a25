import { randomUUID } from 'node:crypto';
import sampleCreateEvent from '../../events/create-cluster.json' with { type: 'json' };
import sampleUpdateEvent from '../../events/update-cluster-version.json' with { type: 'json' };
import { formatArn, type ClusterId, getPartition } from '../../src/domain/model/cluster.ts';
import type { User } from '../../src/domain/model/rbac.ts';
import type { NodeGroup } from './node-groups.ts';
import { verifyToken } from './token.ts';

interface Update {
  id: string;
  type: string;
  version: string;
  startsAt: number;
  endsAt: number;
  result: 'Successful' | 'Failed';
}

export interface EksOptions extends ClusterId {
  version: string;
  tags: Record<string, string>;
  endpoint: string;
  certificateAuthority: string;
}

// EKS still reports ACTIVE for this long after an update starts.
const STATUS_LAG_MS = 15_000;

export type EksCluster = ReturnType<typeof createEksCluster>;

/** A cluster in the EKS API. Its state is computed from the clock, so nothing runs between calls. */
export function createEksCluster({
  account,
  region,
  name,
  version: initialVersion,
  tags,
  endpoint,
  certificateAuthority,
}: EksOptions) {
  const updates: Update[] = [];
  const buildEventEnvelope = () => ({ id: randomUUID(), account, region });
  const getVersion = () =>
    updates.findLast(({ endsAt, result }) => endsAt <= Date.now() && result === 'Successful')?.version ??
    initialVersion;

  const cluster = {
    account,
    region,
    name,
    arn: formatArn({ account, region, name }),
    tags,
    updates,
    getVersion,
    createdAt: Date.now() - 30 * 86_400_000,
    activeAt: 0,
    nodeGroups: [] as NodeGroup[],
    /** Whether the role has an access entry. */
    hasAccessEntry: true,
    /** Fields that override those of the DescribeCluster response. */
    describeOverrides: {} as object,

    /** Starts an upgrade or a rollback, and returns its CloudTrail event. */
    startUpgrade(
      targetVersion: string,
      { seconds = 600, result = 'Successful', id = randomUUID() }: Partial<Update & { seconds: number }> = {},
    ) {
      const type = targetVersion < getVersion() ? 'VersionRollback' : 'VersionUpdate';
      updates.push({
        id,
        type,
        version: targetVersion,
        startsAt: Date.now(),
        endsAt: Date.now() + seconds * 1000,
        result,
      });
      const detail = {
        requestParameters: { name, version: targetVersion },
        responseElements: { update: { id, type } },
      };
      return { ...sampleUpdateEvent, ...buildEventEnvelope(), detail: { ...sampleUpdateEvent.detail, ...detail } };
    },

    /** Puts the cluster in the status CREATING for `seconds`, and returns the CloudTrail event. */
    startCreation({ seconds = 600 } = {}) {
      Object.assign(cluster, { createdAt: Date.now(), activeAt: Date.now() + seconds * 1000 });
      const detail = { requestParameters: { name }, responseElements: { cluster: { name, arn: cluster.arn } } };
      return { ...sampleCreateEvent, ...buildEventEnvelope(), detail: { ...sampleCreateEvent.detail, ...detail } };
    },

    describe(): object {
      const now = Date.now();
      const commonFields = { name, arn: cluster.arn, version: getVersion(), tags, createdAt: cluster.createdAt / 1000 };
      if (now < cluster.activeAt) return { ...commonFields, status: 'CREATING' };
      return {
        ...commonFields,
        status: updates.some(({ startsAt, endsAt }) => now >= startsAt + STATUS_LAG_MS && now < endsAt)
          ? 'UPDATING'
          : 'ACTIVE',
        endpoint,
        certificateAuthority: { data: Buffer.from(certificateAuthority).toString('base64') },
        resourcesVpcConfig: { endpointPublicAccess: true, publicAccessCidrs: ['0.0.0.0/0'] },
        accessConfig: { authenticationMode: 'API' },
        ...cluster.describeOverrides,
      };
    },

    describeUpdate(updateId: string) {
      const update = updates.find(({ id }) => id === updateId);
      return (
        update && {
          id: updateId,
          type: update.type,
          status: Date.now() < update.endsAt ? 'InProgress' : update.result,
          params: [{ type: 'Version', value: update.version }],
          createdAt: update.startsAt / 1000,
        }
      );
    },

    /** `admin` is the cluster's creator. A role needs an access entry, which maps it to the group `roleName`. */
    authenticate(token: string, stsOrigin = `https://sts.${region}.${getPartition(region).domain}`): User | undefined {
      const principal = verifyToken(token, name, stsOrigin);
      if (principal?.account !== account) return undefined;
      if (principal.name === 'admin') return { user: 'admin', groups: ['system:masters'] };
      const { roleName } = principal;
      return roleName && cluster.hasAccessEntry ? { user: `role/${roleName}`, groups: [roleName] } : undefined;
    },
  };
  return cluster;
}
