// Evaluates the functions' recorded AWS calls against the policies of their roles.
import picomatch from 'picomatch';
import { buildStack } from '../../infra/stack.ts';
import { GIT_SECRET_ARN } from '../../sandbox/git/host.ts';
import { SERVICE_DEFAULTS } from '../../src/config/schema.ts';
import { TOPIC_ARN } from './fleet.ts';

/** Returns the IAM action, the resource and the condition keys of one call. */
export function describeAccess({ service, action, account, region, cluster, request: { body } }) {
  const formatArn = (resource, scope = `${region}:${account}`) => `arn:aws:${service}:${scope}:${resource}`;
  const form = new URLSearchParams(body);
  const input = body.startsWith('{') ? JSON.parse(body) : {};
  const resource =
    {
      sqs: () => formatArn(input.QueueUrl.split('/').at(-1)),
      dynamodb: () => formatArn(`table/${input.TableName}`),
      events: () => formatArn(`event-bus/${input.Entries[0].EventBusName}`),
      secretsmanager: () => input.SecretId,
      sns: () => form.get('TopicArn'),
      sts: () => form.get('RoleArn'),
      eks: () => (action === 'DescribeNodegroup' ? cluster.replace(':cluster/', ':nodegroup/') : (cluster ?? '*')),
      ecr: () =>
        input.repositoryName ? formatArn(`repository/${input.repositoryName}`, `${region}:${input.registryId}`) : '*',
    }[service]?.() ?? '*';
  const keys = { 'aws:ResourceAccount': resource.split(':')[4], 'events:source': input.Entries?.[0].Source };
  return { action: `${service}:${action.replace(/Batch$/, '')}`, resource, keys };
}

export const isAllowed = (statements, { action, resource, keys }) =>
  statements.some(
    ({ Effect, Action, Resource, Condition = {} }) =>
      Effect === 'Allow' &&
      Action.includes(action) &&
      Resource.some((pattern) => picomatch.isMatch(resource, pattern, { bash: true })) &&
      Object.entries({ ...Condition.StringEquals, ...Condition['ForAllValues:StringEquals'] }).every(([key, values]) =>
        [values].flat().includes(keys[key]),
      ),
  );

export const ROLES = {
  'on-eks-event': 'OnEksEventRole',
  'drift-check': 'DriftCheckRole',
  backfill: 'BackfillRole',
  worker: 'WorkerRole',
  role: 'AccessRole',
};

// Enables every setting that adds an action to a role.
const { Resources } = buildStack({
  ...SERVICE_DEFAULTS,
  roleName: 'any',
  organization: { units: ['ou-any'] },
  alertTopicArn: TOPIC_ARN,
  source: { repository: 'https://github.com/example/gitops', path: 'clusters/{name}' },
  gitHosts: [{ secretArn: GIT_SECRET_ARN }],
});
const listGrantedActions = (caller) =>
  Resources[ROLES[caller]].Properties.Policies[0].PolicyDocument.Statement.flatMap(({ Action }) => Action);

/** Checked after every sandbox test, so that calls on rare code paths are covered. */
export const listUngrantedActions = ({ traffic }) =>
  traffic.calls
    .filter((call) => call.caller in ROLES && !listGrantedActions(call.caller).includes(describeAccess(call).action))
    .map(({ caller, service, action }) => `${caller} may not call ${service}:${action}`);
