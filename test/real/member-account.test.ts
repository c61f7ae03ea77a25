// infra/member-account.yaml, deployed into moto as a StackSet would: the same parameters in each account and region.
import { readFileSync } from 'node:fs';
import {
  CreateEventBusCommand,
  EventBridgeClient,
  ListRulesCommand,
  PutEventsCommand,
  PutRuleCommand,
  PutTargetsCommand,
} from '@aws-sdk/client-eventbridge';
import { CreateQueueCommand, ReceiveMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { formatRoleArn, type Scope } from '../../src/domain/model/cluster.ts';
import { sampleEntries } from '../support/events.ts';
import { createAwsCli, runCfnLint, clientOptions, startMoto, PARTITION_REGIONS } from '../support/moto.ts';
import { packageTemplate, getRoleStatements } from '../support/template.ts';

const TEMPLATE = 'infra/member-account.yaml';
const HUB = { account: '123456789012', region: 'eu-west-1' };
const HUB_SECOND_REGION = { ...HUB, region: 'us-east-1' };
const MEMBER = { account: '022222222222', region: 'eu-west-1' };
const MEMBER_SECOND_REGION = { ...MEMBER, region: 'us-east-1' };

async function createClients(scope: Scope) {
  const { region } = scope;
  const command = new AssumeRoleCommand({ RoleArn: formatRoleArn(scope, 'admin'), RoleSessionName: 'test' });
  const { Credentials } = await new STSClient({ ...clientOptions, region }).send(command);
  const accessKeyId = Credentials?.AccessKeyId ?? '';
  return {
    runAws: createAwsCli({ AWS_ACCESS_KEY_ID: accessKeyId, AWS_REGION: region }),
    events: new EventBridgeClient({
      ...clientOptions,
      region,
      credentials: { ...clientOptions.credentials, accessKeyId },
    }),
  };
}

async function deployStack(scope: Scope, overrides: Record<string, string> = {}) {
  const values = { HubAccountId: HUB.account, HubRegion: HUB.region, RoleRegion: HUB.region, ...overrides };
  const parameters = Object.entries(values).map(([ParameterKey, ParameterValue]) => ({ ParameterKey, ParameterValue }));
  const { runAws } = await createClients(scope);
  await runAws(
    'cloudformation',
    'create-stack',
    '--stack-name=member',
    `--template-body=file://${TEMPLATE}`,
    '--capabilities=CAPABILITY_NAMED_IAM',
    `--parameters=${JSON.stringify(parameters)}`,
  );
}

async function getTrustStatements(scope: Scope, roleName: string) {
  const { Role } = await (await createClients(scope)).runAws('iam', 'get-role', '--role-name', roleName);
  // moto leaves a null in a list where CloudFormation drops the item.
  return Role.AssumeRolePolicyDocument.Statement.filter(Boolean);
}

async function getPolicyStatements(scope: Scope, roleName: string) {
  const { runAws } = await createClients(scope);
  const policy = await runAws('iam', 'get-role-policy', '--role-name', roleName, '--policy-name', 'permissions');
  // moto returns an inline policy as Python prints it.
  return JSON.parse(policy.PolicyDocument.replaceAll("'", '"')).Statement;
}

const FUNCTIONS_TRUST_STATEMENT = {
  Effect: 'Allow',
  Action: ['sts:AssumeRole'],
  Principal: { AWS: 'arn:aws:iam::123456789012:root' },
  Condition: {
    ArnEquals: {
      'aws:PrincipalArn': [
        'arn:aws:iam::123456789012:role/eks-autoscaler-sync-worker-eu-west-1',
        'arn:aws:iam::123456789012:role/eks-autoscaler-sync-backfill-eu-west-1',
      ],
    },
  },
};

let moto: AsyncDisposable;
beforeAll(async () => {
  moto = await startMoto();
  for (const scope of [HUB, HUB_SECOND_REGION, MEMBER_SECOND_REGION, MEMBER]) await deployStack(scope);
});
afterAll(() => moto[Symbol.asyncDispose]());

test('passes cfn-lint in three partitions', async () => {
  expect(await runCfnLint(TEMPLATE, ...PARTITION_REGIONS)).toBe('');
});

// moto resolves AWS::Partition to `aws` in every region.
test('hard-codes no partition', () => {
  expect(readFileSync(TEMPLATE, 'utf8')).not.toContain('arn:aws');
});

const FORWARDING_RESOURCES = ['ForwardApiCalls', 'ForwardNativeEvents', 'SenderRole'];

test.each([
  { location: "a member's role region", scope: MEMBER, expectedIds: ['AccessRole', ...FORWARDING_RESOURCES] },
  { location: "a member's other region", scope: MEMBER_SECOND_REGION, expectedIds: FORWARDING_RESOURCES },
  { location: "the hub's other region", scope: HUB_SECOND_REGION, expectedIds: FORWARDING_RESOURCES },
  { location: "the hub's own region", scope: HUB, expectedIds: [] },
])('the stack in $location contains $expectedIds', async ({ scope, expectedIds }) => {
  const { runAws } = await createClients(scope);
  const query = '--query=sort(StackResources[].LogicalResourceId)';
  expect(await runAws('cloudformation', 'describe-stack-resources', '--stack-name=member', query)).toEqual(expectedIds);
});

describe('the access role', () => {
  test("trusts only the hub's worker and backfill roles, before they exist", async () => {
    expect(await getTrustStatements(MEMBER, 'eks-autoscaler-sync')).toEqual([FUNCTIONS_TRUST_STATEMENT]);
  });

  test('applies the RoleName, RoleRegion and Operators parameters', async () => {
    const scope = { account: '333333333333', region: 'us-east-1' };
    const operators = ['arn:aws:iam::123456789012:role/sso/platform', 'arn:aws:iam::333333333333:user/operator'];
    await deployStack(scope, { RoleName: 'fleet-sync', RoleRegion: scope.region, Operators: operators.join(',') });
    expect(await getTrustStatements(scope, 'fleet-sync')).toEqual([
      FUNCTIONS_TRUST_STATEMENT,
      { Effect: 'Allow', Action: ['sts:AssumeRole'], Principal: { AWS: operators } },
    ]);
  });

  test("has the same policy as the hub's access role", async () => {
    const hubStatements = getRoleStatements(await packageTemplate(), 'AccessRole', MEMBER);
    expect(await getPolicyStatements(MEMBER, 'eks-autoscaler-sync')).toEqual(hubStatements);
  });
});

describe('forwarding', () => {
  const sqs = new SQSClient(clientOptions);
  let QueueUrl: string | undefined;

  beforeAll(async () => {
    const events = new EventBridgeClient(clientOptions);
    ({ QueueUrl } = await sqs.send(new CreateQueueCommand({ QueueName: 'arrivals' })));
    const EventPattern = JSON.stringify({ source: [{ exists: true }] });
    const EventBusName = 'eks-autoscaler-sync-members';
    await events.send(new CreateEventBusCommand({ Name: EventBusName }));
    await events.send(new PutRuleCommand({ EventBusName, Name: 'everything', EventPattern }));
    const Targets = [{ Id: 'queue', Arn: 'arn:aws:sqs:eu-west-1:123456789012:arrivals' }];
    await events.send(new PutTargetsCommand({ EventBusName, Rule: 'everything', Targets }));
  });

  test.each([MEMBER, MEMBER_SECOND_REGION, HUB_SECOND_REGION])(
    "forwards only upgrade and creation events from $account, $region to the hub's bus, once each",
    async (scope) => {
      const { events } = await createClients(scope);
      const receivedEvents = [];
      for (const { name, entry } of sampleEntries) {
        await events.send(new PutEventsCommand({ Entries: [entry] }));
        const receiveCommand = new ReceiveMessageCommand({ QueueUrl, VisibilityTimeout: 600, MaxNumberOfMessages: 10 });
        const { Messages = [] } = await sqs.send(receiveCommand);
        receivedEvents.push(...Messages.map(() => name));
      }
      expect(receivedEvents).toEqual([
        'cluster-creation-succeeded.json',
        'cluster-update-succeeded.json',
        'create-cluster.json',
        'managed-update-succeeded.json',
        'update-cluster-version.json',
      ]);
    },
  );

  test("uses a role that only this account's EventBridge may assume, and only for the hub's bus", async () => {
    const { runAws, events } = await createClients(MEMBER);
    const { Rules = [] } = await events.send(new ListRulesCommand());
    expect(Rules).toHaveLength(2);
    for (const { Name } of Rules) {
      const [arn] = await runAws('events', 'list-targets-by-rule', `--rule=${Name}`, '--query=Targets[].RoleArn');
      const senderRoleName = arn.split('/').at(-1);
      expect(await getTrustStatements(MEMBER, senderRoleName)).toMatchObject([
        {
          Principal: { Service: 'events.amazonaws.com' },
          Condition: { StringEquals: { 'aws:SourceAccount': MEMBER.account } },
        },
      ]);
      expect(await getPolicyStatements(MEMBER, senderRoleName)).toEqual([
        {
          Effect: 'Allow',
          Action: ['events:PutEvents'],
          Resource: ['arn:aws:events:eu-west-1:123456789012:event-bus/eks-autoscaler-sync-members'],
        },
      ]);
    }
  });
});
