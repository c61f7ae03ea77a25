import { AutoScalingClient, paginateDescribeAutoScalingGroups } from '@aws-sdk/client-auto-scaling';
import { DescribeNodegroupCommand, type Nodegroup, paginateListNodegroups } from '@aws-sdk/client-eks';
import type { ManagedGroup, ScalingGroup } from '../../domain/audit/resources.ts';
import type { ClusterId } from '../../domain/model/cluster.ts';
import { callAws, type ClientOptions, ignoreNotFound } from './client.ts';
import type { CallEks } from './eks.ts';
import { collectPages } from './paging.ts';

// The most names that one request accepts.
const PAGE_SIZE = 100;

/** Without `names`, every group in the account and region. */
export function readScalingGroups(
  options: ClientOptions & { region: string },
  names?: string[],
): Promise<ScalingGroup[]> {
  const pages = paginateDescribeAutoScalingGroups(
    { client: new AutoScalingClient(options), pageSize: PAGE_SIZE },
    { AutoScalingGroupNames: names?.slice(0, PAGE_SIZE) },
  );
  return callAws('autoscaling:DescribeAutoScalingGroups', () =>
    collectPages(pages, ({ AutoScalingGroups = [] }) =>
      AutoScalingGroups.map(
        ({
          AutoScalingGroupName = '',
          Tags = [],
          DesiredCapacity = 0,
          MaxSize = 0,
          AvailabilityZones = [],
          Instances = [],
        }) => ({
          name: AutoScalingGroupName,
          tags: Object.fromEntries(Tags.map(({ Key = '', Value = '' }) => [Key, Value])),
          desiredCapacity: DesiredCapacity,
          maxSize: MaxSize,
          zones: AvailabilityZones,
          instanceIds: Instances.flatMap(({ InstanceId }) => InstanceId ?? []),
        }),
      ),
    ),
  );
}

export const listManagedGroupNames = (callEks: CallEks, cluster: ClusterId): Promise<string[]> =>
  callEks(cluster, 'eks:ListNodegroups', (client) =>
    collectPages(paginateListNodegroups({ client }, { clusterName: cluster.name }), (page) => page.nodegroups),
  );

export async function readManagedGroups(callEks: CallEks, cluster: ClusterId): Promise<ManagedGroup[]> {
  const clusterName = cluster.name;
  const groupNames = await listManagedGroupNames(callEks, cluster);
  const describeGroup = (nodegroupName: string) =>
    callEks(cluster, 'eks:DescribeNodegroup', (client) =>
      client.send(new DescribeNodegroupCommand({ clusterName, nodegroupName })).catch(ignoreNotFound),
    );
  return (await Promise.all(groupNames.map(describeGroup))).flatMap((response) =>
    response?.nodegroup ? buildManagedGroup(response.nodegroup) : [],
  );
}

const TAINT_EFFECTS = { NO_SCHEDULE: 'NoSchedule', PREFER_NO_SCHEDULE: 'PreferNoSchedule', NO_EXECUTE: 'NoExecute' };

const buildManagedGroup = ({
  nodegroupName = '',
  nodegroupArn = '',
  tags = {},
  labels = {},
  taints = [],
  diskSize,
  amiType,
  capacityType,
  resources,
}: Nodegroup): ManagedGroup => ({
  name: nodegroupName,
  arn: nodegroupArn,
  tags,
  labels,
  taints: taints.map(({ key = '', value, effect }) => ({
    key,
    value,
    effect: (effect && TAINT_EFFECTS[effect]) ?? '',
  })),
  diskGibibytes: diskSize,
  isWindows: amiType?.startsWith('WINDOWS') ?? false,
  capacityType,
  scalingGroupNames: resources?.autoScalingGroups?.flatMap(({ name }) => name ?? []) ?? [],
});
