// One least-privilege execution role per function.
import type { QueueName } from '../src/app/service/ports.ts';
import { listConfiguredSources } from '../src/config/fleet.ts';
import { PRODUCT } from '../src/domain/model/settings.ts';
import {
  buildAllowStatement,
  buildArn,
  buildPolicyVariable,
  REGION,
  type Resources,
  buildRole,
  type Statement,
  buildSub,
  buildTrustStatement,
} from './cloudformation.ts';
import type { ServiceConfig } from './deployment.ts';
import {
  CLUSTER_FUNCTIONS,
  formatResourceName,
  type FunctionName,
  formatFunctionRoleName,
  formatLogGroupName,
} from './names.ts';
import { buildQueueArn } from './queues.ts';
import { tableArn } from './table.ts';

const WORK_QUEUES: QueueName[] = ['urgent', 'sweep'];

const allowSendMessage = (queueNames: QueueName[]) =>
  buildAllowStatement(['sqs:SendMessage'], queueNames.map(buildQueueArn));

// The event source mapping makes the first three calls with the function's role.
const consumeMessagesStatement = buildAllowStatement(
  ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes', 'sqs:ChangeMessageVisibility'],
  WORK_QUEUES.map(buildQueueArn),
);

const tableAccessStatement = buildAllowStatement(
  ['dynamodb:GetItem', 'dynamodb:PutItem', 'dynamodb:DeleteItem', 'dynamodb:Query'],
  [tableArn],
);

// Restricts the accounts with a condition, because a list of ARNs is four times as long and the policy size is limited.
function buildAccountCondition({ accounts, organization }: ServiceConfig): Statement['Condition'] {
  if (!organization) return accounts && { StringEquals: { 'aws:ResourceAccount': [...new Set(accounts)] } };
  const unitPaths = organization.units?.map((unit) => `*/${unit}/*`);
  return {
    StringEquals: { 'aws:ResourceOrgID': buildPolicyVariable('aws:PrincipalOrgID') },
    ...(unitPaths && { 'ForAnyValue:StringLike': { 'aws:ResourceOrgPaths': unitPaths } }),
  };
}

function allowAssumeAccessRole(config: ServiceConfig): Statement {
  const Condition = buildAccountCondition(config);
  const roleArn = buildArn('iam', `role/${config.roleName}`, { region: '', account: Condition && '*' });
  return { ...buildAllowStatement(['sts:AssumeRole'], [roleArn]), ...(Condition && { Condition }) };
}

const allowListAccounts = (isNeeded: unknown): Statement[] =>
  isNeeded ? [buildAllowStatement(['organizations:ListAccounts'], ['*'])] : [];

const allowPublishOutcomes = ({ eventBusName }: ServiceConfig): Statement => ({
  ...buildAllowStatement(['events:PutEvents'], [buildArn('events', `event-bus/${eventBusName}`)]),
  Condition: { 'ForAllValues:StringEquals': { 'events:source': PRODUCT }, Null: { 'events:source': 'false' } },
});

/** The publisher of an encrypted topic needs its key. For another account's key, the key policy alone is not enough. */
function allowPublishAlerts({ alertTopicArn }: ServiceConfig): Statement[] {
  if (!alertTopicArn) return [];
  const Condition = { StringEquals: { 'kms:EncryptionContext:aws:sns:topicArn': alertTopicArn } };
  return [
    buildAllowStatement(['sns:Publish', 'sns:ListSubscriptionsByTopic'], [alertTopicArn]),
    { ...buildAllowStatement(['kms:GenerateDataKey*', 'kms:Decrypt'], ['*']), Condition },
  ];
}

/** A full ARN ends in a hyphen and six random characters, which the configuration may omit. */
function allowReadSecrets({ gitHosts = [], registries = [] }: ServiceConfig, otherArn?: string): Statement[] {
  const secretArns = [...[...gitHosts, ...registries].map(({ secretArn }) => secretArn), otherArn];
  const arns = [...new Set(secretArns.flatMap((arn) => (arn ? [arn, `${arn}-??????`] : [])))];
  if (arns.length === 0) return [];
  const Condition = { StringLike: { 'kms:EncryptionContext:SecretARN': arns } };
  return [
    buildAllowStatement(['secretsmanager:GetSecretValue'], arns),
    { ...buildAllowStatement(['kms:Decrypt'], ['*']), Condition },
  ];
}

const networkInterfacesStatement = buildAllowStatement(
  [
    'ec2:CreateNetworkInterface',
    'ec2:DeleteNetworkInterface',
    'ec2:DescribeNetworkInterfaces',
    'ec2:DescribeSubnets',
    'ec2:AssignPrivateIpAddresses',
    'ec2:UnassignPrivateIpAddresses',
  ],
  ['*'],
);

/** Lambda requires the EC2 actions on `*`. Only calls from the function's code carry `lambda:SourceFunctionArn`. */
const buildVpcStatements = (name: FunctionName): Statement[] => [
  networkInterfacesStatement,
  {
    Effect: 'Deny',
    Action: ['ec2:*'],
    Resource: ['*'],
    Condition: {
      ArnEquals: { 'lambda:SourceFunctionArn': buildArn('lambda', `function:${formatResourceName(name)}`) },
    },
  },
];

export function buildFunctionRoles(config: ServiceConfig): Resources {
  function buildFunctionRole(name: FunctionName, statements: Statement[]) {
    const isClusterFunction = CLUSTER_FUNCTIONS.includes(name);
    return buildRole({
      // Member accounts trust these roles by ARN, so their names must be deterministic.
      name: isClusterFunction ? buildSub(formatFunctionRoleName(name, REGION)) : undefined,
      description: `Runs the function ${formatResourceName(name)}`,
      trustStatements: [buildTrustStatement({ Service: 'lambda.amazonaws.com' })],
      statements: [
        buildAllowStatement(
          ['logs:CreateLogStream', 'logs:PutLogEvents'],
          [buildArn('logs', `log-group:${formatLogGroupName(name)}:*`)],
        ),
        ...statements,
        ...(isClusterFunction && config.vpc ? buildVpcStatements(name) : []),
      ],
    });
  }

  return {
    OnEksEventRole: buildFunctionRole('on-eks-event', [
      allowSendMessage(['urgent']),
      ...allowListAccounts(config.organization?.units),
    ]),
    DriftCheckRole: buildFunctionRole('drift-check', [
      allowSendMessage(['sweep']),
      ...allowListAccounts(config.organization),
    ]),
    BackfillRole: buildFunctionRole('backfill', [
      allowSendMessage(WORK_QUEUES),
      allowAssumeAccessRole(config),
      ...allowReadSecrets(config),
      ...allowListAccounts(config.organization),
    ]),
    WorkerRole: buildFunctionRole('worker', [
      consumeMessagesStatement,
      allowSendMessage(WORK_QUEUES),
      allowAssumeAccessRole(config),
      tableAccessStatement,
      allowPublishOutcomes(config),
      ...allowPublishAlerts(config),
      ...allowReadSecrets(config, config.slackWebhookSecretArn),
      ...allowListAccounts(config.organization && listConfiguredSources(config).length > 0),
    ]),
  };
}
