// A cluster's Auto Scaling groups, and the managed node groups that own some of them.
import type { ClusterId } from '../../src/domain/model/cluster.ts';
import type { Response } from '../server.ts';
import { getPage, buildQueryResult } from './responses.ts';

export interface NodeGroup {
  name: string;
  tags?: Record<string, string>;
  instances?: string[];
  max?: number;
  zones?: string[];
  /** Fields of the DescribeNodegroup response: `tags`, `labels`, `taints`, `diskSize`. */
  managed?: object;
}

export const buildManagedNodeGroup = ({ account, region, name: cluster }: ClusterId, { name, managed }: NodeGroup) => ({
  nodegroupName: name,
  nodegroupArn: `arn:aws:eks:${region}:${account}:nodegroup/${cluster}/${name}/id`,
  resources: { autoScalingGroups: [{ name }] },
  ...managed,
});

const escapeXml = (text: string) => text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
const formatMembers = (tag: string, items: string[]) =>
  `<${tag}>${items.map((item) => `<member>${item}</member>`).join('')}</${tag}>`;

export function describeScalingGroups(groups: NodeGroup[], form: URLSearchParams): Response {
  const names = [...form].filter(([key]) => key.startsWith('AutoScalingGroupNames.')).map(([, name]) => name);
  const selected = groups.filter(({ name }) => names.length === 0 || names.includes(name));
  const { page, nextToken } = getPage(selected, form.get('NextToken'), Number(form.get('MaxRecords') ?? 50));
  const groupElements = page.map(({ name, tags = {}, instances = [], max = 10_000, zones = [], managed }) =>
    [
      `<AutoScalingGroupName>${name}</AutoScalingGroupName>`,
      `<DesiredCapacity>${instances.length}</DesiredCapacity><MaxSize>${max}</MaxSize>`,
      formatMembers('AvailabilityZones', zones),
      formatMembers(
        'Instances',
        instances.map((id) => `<InstanceId>${id}</InstanceId>`),
      ),
      formatMembers(
        'Tags',
        Object.entries({ ...tags, ...(managed && { 'eks:nodegroup-name': name }) }).map(
          ([key, value]) => `<Key>${escapeXml(key)}</Key><Value>${escapeXml(value)}</Value>`,
        ),
      ),
    ].join(''),
  );
  return buildQueryResult(
    'DescribeAutoScalingGroups',
    formatMembers('AutoScalingGroups', groupElements) + (nextToken ? `<NextToken>${nextToken}</NextToken>` : ''),
  );
}
