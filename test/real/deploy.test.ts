// Runs `osls deploy` against moto.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  CreateEventBusCommand,
  EventBridgeClient,
  ListRulesCommand,
  ListTargetsByRuleCommand,
  PutEventsCommand,
  PutRuleCommand,
  PutTargetsCommand,
} from '@aws-sdk/client-eventbridge';
import { LambdaClient, ListEventSourceMappingsCommand, ListFunctionsCommand } from '@aws-sdk/client-lambda';
import { CreateQueueCommand, GetQueueAttributesCommand, ReceiveMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { SERVICE_SCOPE } from '../../sandbox/aws/principals.ts';
import { sampleEntries } from '../support/events.ts';
import { TOPIC_ARN } from '../support/fleet.ts';
import {
  runAwsCli,
  runCfnLint,
  clientOptions,
  endpoint,
  runPython,
  runOffline,
  startMoto,
  PARTITION_REGIONS,
  motoEnvironment,
} from '../support/moto.ts';
import {
  copyProject,
  getFunctionStatements,
  groupResourcesByAction,
  type Project,
  VPC_CONFIG,
  resolveProperties,
  listResources,
  getRoleStatements,
} from '../support/template.ts';

const FUNCTIONS = ['backfill', 'drift-check', 'on-eks-event', 'worker'];
const OPERATOR_ARN = 'arn:aws:iam::111111111111:role/sso/platform';
const CONFIG = `
accounts: [111111111111, 022222222222]
roleName: fleet-sync
driftCheckMinutes: 15
logRetentionDays: 7
eventBusName: outcomes
alertTopicArn: ${TOPIC_ARN}
operators: [${OPERATOR_ARN}]
`;

const formatQueueArn = (name: string) => `arn:aws:sqs:eu-west-1:111111111111:${name}`;
const URGENT_QUEUE_ARN = formatQueueArn('eks-autoscaler-sync-urgent.fifo');
const SWEEP_QUEUE_ARN = formatQueueArn('eks-autoscaler-sync-sweep.fifo');
const DEAD_LETTER_QUEUE_ARN = formatQueueArn('eks-autoscaler-sync-dead-letter.fifo');

const sqs = new SQSClient(clientOptions);
const events = new EventBridgeClient(clientOptions);
const lambda = new LambdaClient(clientOptions);
const formatQueueUrl = (arn: string) => `${endpoint}/${SERVICE_SCOPE.account}/${arn.split(':').at(-1)}`;

const disposables = new AsyncDisposableStack();
let deployed: Project;

const listStacks = (region: string) =>
  runAwsCli('cloudformation', 'describe-stacks', '--region', region, '--query', 'Stacks[].[StackName,StackStatus]');
const listRoleNames = () => runAwsCli('iam', 'list-roles', '--query', 'Roles[].RoleName');

beforeAll(async () => {
  deployed = disposables.use(copyProject(CONFIG));
  disposables.use(await startMoto(SERVICE_SCOPE.account));
  await deployed.runOsls(['deploy', '--stage', 'any'], motoEnvironment);
});
afterAll(() => disposables.disposeAsync());

describe('a deployment', () => {
  test('creates one stack in AWS_REGION, independent of the stage', async () => {
    expect(await listStacks('eu-west-1')).toEqual([['eks-autoscaler-sync', 'UPDATE_COMPLETE']]);
    expect(await listStacks('us-east-1')).toEqual([]);
  });

  test('has four functions with both queue URLs', async () => {
    const { Functions = [] } = await lambda.send(new ListFunctionsCommand());
    const findFunction = (name: string) =>
      Functions.find(({ FunctionName }) => FunctionName?.endsWith(`-sync-${name}`));
    expect(Functions).toHaveLength(4);
    for (const name of FUNCTIONS) {
      expect(findFunction(name)).toMatchObject({
        FunctionName: `eks-autoscaler-sync-${name}`,
        Handler: `dist/functions/${name}.handler`,
        Runtime: 'nodejs26.x',
        Environment: {
          Variables: {
            QUEUE_URL: expect.stringMatching(/\/eks-autoscaler-sync-urgent\.fifo$/),
            SWEEP_QUEUE_URL: expect.stringMatching(/\/eks-autoscaler-sync-sweep\.fifo$/),
          },
        },
      });
    }
    expect(findFunction('worker')).toMatchObject({ Timeout: 120, MemorySize: 512 });
    expect(findFunction('backfill')).toMatchObject({ Timeout: 900 });
    // moto drops this property.
    expect(listResources(deployed.readTemplate(), 'AWS::Lambda::Function')).toMatchObject(
      FUNCTIONS.map(() => ({ Properties: { Architectures: ['arm64'] } })),
    );
  });

  test('sets the log retention to logRetentionDays', async () => {
    const groups = await runAwsCli('logs', 'describe-log-groups', '--query', 'sort(logGroups[].logGroupName)');
    expect(groups).toEqual(FUNCTIONS.map((name) => `/aws/lambda/eks-autoscaler-sync-${name}`));
    expect(listResources(deployed.readTemplate(), 'AWS::Logs::LogGroup')).toMatchObject(
      FUNCTIONS.map(() => ({ Properties: { RetentionInDays: 7 } })),
    );
  });

  test('passes cfn-lint in three partitions', async () => {
    expect(await runCfnLint(deployed.templateFile, ...PARTITION_REGIONS)).toBe('');
  });
});

describe('the queues', () => {
  async function getQueueAttributes(arn: string) {
    const command = new GetQueueAttributesCommand({ QueueUrl: formatQueueUrl(arn), AttributeNames: ['All'] });
    return (await sqs.send(command)).Attributes ?? {};
  }

  test.each([URGENT_QUEUE_ARN, SWEEP_QUEUE_ARN])(
    '%s has a 150 s visibility timeout and a maxReceiveCount of 1000',
    async (arn) => {
      const attributes = await getQueueAttributes(arn);
      expect(attributes).toMatchObject({ FifoQueue: 'true', VisibilityTimeout: '150' });
      expect(JSON.parse(attributes.RedrivePolicy ?? '')).toEqual({
        deadLetterTargetArn: DEAD_LETTER_QUEUE_ARN,
        maxReceiveCount: 1000,
      });
    },
  );

  test('retain dead-letter messages for 14 days', async () => {
    expect(await getQueueAttributes(DEAD_LETTER_QUEUE_ARN)).toMatchObject({
      FifoQueue: 'true',
      MessageRetentionPeriod: '1209600',
    });
  });

  test('are encrypted', () => {
    const queues = listResources(deployed.readTemplate(), 'AWS::SQS::Queue');
    expect(queues.map(({ Properties }) => Properties.SqsManagedSseEnabled)).toEqual([true, true, true]);
  });

  test('invoke the worker with batch size 1 and concurrency 10 (urgent) and 5 (sweep)', async () => {
    const { EventSourceMappings = [] } = await lambda.send(new ListEventSourceMappingsCommand());
    const worker = expect.stringMatching(/:function:eks-autoscaler-sync-worker$/);
    expect(
      Object.fromEntries(
        EventSourceMappings.map((mapping) => [mapping.EventSourceArn, [mapping.FunctionArn, mapping.BatchSize]]),
      ),
    ).toEqual({ [URGENT_QUEUE_ARN]: [worker, 1], [SWEEP_QUEUE_ARN]: [worker, 1] });
    expect(listResources(deployed.readTemplate(), 'AWS::Lambda::EventSourceMapping')).toMatchObject(
      Object.entries({ UrgentQueue: 10, SweepQueue: 5 }).map(([queue, MaximumConcurrency]) => ({
        Properties: {
          EventSourceArn: { 'Fn::GetAtt': [queue, 'Arn'] },
          FunctionResponseTypes: ['ReportBatchItemFailures'],
          ScalingConfig: { MaximumConcurrency },
        },
      })),
    );
  });
});

describe('the rules', () => {
  const listRules = async () => (await events.send(new ListRulesCommand())).Rules ?? [];

  /** Copies the rule `Name` to a bus with a queue target, and returns the names of the matching sample events. */
  async function listMatchingEvents(Name: string) {
    const EventBusName = `probe-${crypto.randomUUID()}`;
    const { EventPattern } = (await listRules()).find((rule) => rule.Name === Name) ?? {};
    const { QueueUrl } = await sqs.send(new CreateQueueCommand({ QueueName: EventBusName }));
    await events.send(new CreateEventBusCommand({ Name: EventBusName }));
    await events.send(new PutRuleCommand({ EventBusName, Name, EventPattern }));
    const Targets = [{ Id: 'queue', Arn: formatQueueArn(EventBusName) }];
    await events.send(new PutTargetsCommand({ EventBusName, Rule: Name, Targets }));

    const matched = [];
    for (const { name, entry } of sampleEntries) {
      const Entries = [{ EventBusName, ...entry }];
      expect(await events.send(new PutEventsCommand({ Entries }))).toMatchObject({ FailedEntryCount: 0 });
      const { Messages } = await sqs.send(new ReceiveMessageCommand({ QueueUrl, VisibilityTimeout: 600 }));
      if (Messages?.length) matched.push(name);
    }
    return matched;
  }

  test('match the API calls that start an upgrade or a creation', async () => {
    expect(await listMatchingEvents('eks-autoscaler-sync-api-calls')).toEqual([
      'create-cluster.json',
      'update-cluster-version.json',
    ]);
  });

  test('match the native EKS Succeeded events', async () => {
    expect(await listMatchingEvents('eks-autoscaler-sync-native-events')).toEqual([
      'cluster-creation-succeeded.json',
      'cluster-update-succeeded.json',
      'managed-update-succeeded.json',
    ]);
  });

  test('of the member bus have the same patterns, and may invoke on-eks-event', () => {
    const { Resources } = deployed.readTemplate();
    for (const [index, id] of ['MemberApiCalls', 'MemberNativeEvents'].entries()) {
      const { EventPattern, Targets } =
        Resources[`Eksautoscalersynconekseventrule${index + 1}EventBridgeRule`].Properties;
      expect(Resources[id].Properties).toMatchObject({
        EventBusName: { 'Fn::GetAtt': ['MemberBus', 'Name'] },
        EventPattern,
        Targets: [{ Arn: Targets[0].Arn }],
      });
      expect(Resources[`${id}Permission`].Properties).toMatchObject({
        FunctionName: Targets[0].Arn,
        SourceArn: { 'Fn::GetAtt': [id, 'Arn'] },
      });
    }
  });

  test('each target the expected function', async () => {
    const targetsByRule: Record<string, unknown> = {};
    for (const { Name = '', State, ScheduleExpression } of await listRules()) {
      const { Targets = [] } = await events.send(new ListTargetsByRuleCommand({ Rule: Name }));
      targetsByRule[Name] = [State, ScheduleExpression, ...Targets.map(({ Arn }) => Arn?.split(':').at(-1))];
    }
    expect(targetsByRule).toEqual({
      'eks-autoscaler-sync-api-calls': ['ENABLED', undefined, 'eks-autoscaler-sync-on-eks-event'],
      'eks-autoscaler-sync-native-events': ['ENABLED', undefined, 'eks-autoscaler-sync-on-eks-event'],
      'eks-autoscaler-sync-drift-check': ['ENABLED', 'rate(15 minutes)', 'eks-autoscaler-sync-drift-check'],
    });
  });
});

describe('the roles', () => {
  const accessRoles = ['arn:aws:iam::*:role/fleet-sync'];
  const table = ['arn:aws:dynamodb:eu-west-1:111111111111:table/eks-autoscaler-sync'];

  test.each(
    Object.entries({
      'on-eks-event': { 'sqs:SendMessage': [URGENT_QUEUE_ARN] },
      'drift-check': { 'sqs:SendMessage': [SWEEP_QUEUE_ARN] },
      backfill: { 'sqs:SendMessage': [URGENT_QUEUE_ARN, SWEEP_QUEUE_ARN], 'sts:AssumeRole': accessRoles },
      worker: {
        'sqs:ReceiveMessage': [URGENT_QUEUE_ARN, SWEEP_QUEUE_ARN],
        'sqs:DeleteMessage': [URGENT_QUEUE_ARN, SWEEP_QUEUE_ARN],
        'sqs:GetQueueAttributes': [URGENT_QUEUE_ARN, SWEEP_QUEUE_ARN],
        'sqs:ChangeMessageVisibility': [URGENT_QUEUE_ARN, SWEEP_QUEUE_ARN],
        'sqs:SendMessage': [URGENT_QUEUE_ARN, SWEEP_QUEUE_ARN],
        'sts:AssumeRole': accessRoles,
        'events:PutEvents': ['arn:aws:events:eu-west-1:111111111111:event-bus/outcomes'],
        'sns:Publish': [TOPIC_ARN],
        'sns:ListSubscriptionsByTopic': [TOPIC_ARN],
        'kms:GenerateDataKey*': ['*'],
        'kms:Decrypt': ['*'],
        'dynamodb:GetItem': table,
        'dynamodb:PutItem': table,
        'dynamodb:DeleteItem': table,
        'dynamodb:Query': table,
      },
    }),
  )('allow %s exactly the expected actions', (name, expected) => {
    const logs = [`arn:aws:logs:eu-west-1:111111111111:log-group:/aws/lambda/eks-autoscaler-sync-${name}:*`];
    expect(groupResourcesByAction(getFunctionStatements(deployed.readTemplate(), name, SERVICE_SCOPE))).toEqual({
      'logs:CreateLogStream': logs,
      'logs:PutLogEvents': logs,
      ...expected,
    });
  });

  test.each(['worker', 'backfill'])('allow %s to assume the access role only in the configured accounts', (name) => {
    const statements = getFunctionStatements(deployed.readTemplate(), name, SERVICE_SCOPE);
    expect(
      statements.filter(({ Action }) => Action.includes('sts:AssumeRole')).map(({ Condition }) => Condition),
    ).toEqual([{ StringEquals: { 'aws:ResourceAccount': ['111111111111', '022222222222'] } }]);
  });

  test('allow the worker to publish only with the source eks-autoscaler-sync', () => {
    const statements = getFunctionStatements(deployed.readTemplate(), 'worker', SERVICE_SCOPE);
    expect(statements.find(({ Action }) => Action.includes('events:PutEvents'))?.Condition).toEqual({
      'ForAllValues:StringEquals': { 'events:source': 'eks-autoscaler-sync' },
      Null: { 'events:source': 'false' },
    });
  });

  test('allow only the worker, backfill and operators to assume the access role', async () => {
    const { Role } = await runAwsCli('iam', 'get-role', '--role-name', 'fleet-sync');
    const AWS = ['worker', 'backfill'].map(
      (name) => `arn:aws:iam::111111111111:role/eks-autoscaler-sync-${name}-eu-west-1`,
    );
    expect(Role.AssumeRolePolicyDocument.Statement).toEqual([
      { Effect: 'Allow', Action: ['sts:AssumeRole'], Principal: { AWS: [...AWS, OPERATOR_ARN] } },
    ]);
  });

  test('grant the access role only read actions', () => {
    const clusters = ['arn:aws:eks:*:111111111111:cluster/*'];
    const repositories = ['arn:aws:ecr:*:*:repository/*'];
    expect(groupResourcesByAction(getRoleStatements(deployed.readTemplate(), 'AccessRole', SERVICE_SCOPE))).toEqual({
      'eks:ListClusters': ['*'],
      'eks:DescribeCluster': clusters,
      'eks:ListUpdates': clusters,
      'eks:DescribeUpdate': clusters,
      'eks:ListNodegroups': clusters,
      'eks:DescribeNodegroup': ['arn:aws:eks:*:111111111111:nodegroup/*'],
      'autoscaling:DescribeAutoScalingGroups': ['*'],
      'ecr:DescribePullThroughCacheRules': ['*'],
      'ecr:ListImages': repositories,
      'ecr:DescribeImages': repositories,
    });
  });

  test('hard-code no partition outside configured ARNs', () => {
    expect(
      JSON.stringify(deployed.readTemplate()).replaceAll(TOPIC_ARN, '').replaceAll(OPERATOR_ARN, ''),
    ).not.toContain('arn:aws');
  });

  // More accounts than one Fn::Or accepts.
  const otherAccounts = Array.from({ length: 110 }, (_, index) => 300000000000 + index);

  test.each([
    { region: 'eu-west-2', accounts: [otherAccounts[0]], created: false },
    { region: 'eu-west-3', accounts: [...otherAccounts, SERVICE_SCOPE.account], created: true },
  ])('include the access role only if its account is covered: $created', async ({ region, accounts, created }) => {
    using project = copyProject(JSON.stringify({ accounts, vpc: VPC_CONFIG, roleName: `from-${region}` }));
    await project.runOsls(['deploy', '--region', region], motoEnvironment);
    const names = await listRoleNames();
    expect(names).toContain(`eks-autoscaler-sync-worker-${region}`);
    expect(names.includes(`from-${region}`)).toBe(created);
    expect(await runCfnLint(project.templateFile, region)).toBe('');
  });
});

test('the table is billed on demand, and its items expire', async () => {
  const { Table } = await runAwsCli('dynamodb', 'describe-table', '--table-name', 'eks-autoscaler-sync');
  expect(Table).toMatchObject({
    KeySchema: [
      { AttributeName: 'pk', KeyType: 'HASH' },
      { AttributeName: 'sk', KeyType: 'RANGE' },
    ],
    AttributeDefinitions: [
      { AttributeName: 'pk', AttributeType: 'S' },
      { AttributeName: 'sk', AttributeType: 'S' },
    ],
    BillingModeSummary: { BillingMode: 'PAY_PER_REQUEST' },
  });
  // moto drops this property.
  expect(deployed.readTemplate().Resources.Table?.Properties.TimeToLiveSpecification).toEqual({
    AttributeName: 'expiresAt',
    Enabled: true,
  });
});

// moto's CloudFormation ignores bus policies, alarms and saved queries, so these are read from the template.
test('the member bus accepts EKS events from the configured accounts', () => {
  expect(resolveProperties(deployed.readTemplate(), 'BusPolicy', SERVICE_SCOPE).Statement).toEqual({
    Effect: 'Allow',
    Principal: '*',
    Action: ['events:PutEvents'],
    Resource: ['arn:aws:events:eu-west-1:111111111111:event-bus/eks-autoscaler-sync-members'],
    Condition: {
      StringEquals: { 'aws:PrincipalAccount': ['111111111111', '022222222222'] },
      'ForAllValues:StringEquals': { 'events:source': 'aws.eks' },
    },
  });
});

describe('monitoring', () => {
  const listAlarms = () =>
    listResources(deployed.readTemplate(), 'AWS::CloudWatch::Alarm').map(({ Properties }) => Properties);
  const findAlarm = (name: string) => listAlarms().find(({ AlarmName }) => AlarmName === `eks-autoscaler-sync-${name}`);
  const service = ['service', 'eks-autoscaler-sync'];

  test.each([
    ['needs-attention', 'eks-autoscaler-sync', 'NeedsAttention', ...service],
    [
      'dead-letters',
      'AWS/SQS',
      'ApproximateNumberOfMessagesVisible',
      'QueueName',
      'eks-autoscaler-sync-dead-letter.fifo',
    ],
    ['recursion-dropped', 'AWS/Lambda', 'RecursiveInvocationsDropped', 'FunctionName', 'eks-autoscaler-sync-worker'],
    ...FUNCTIONS.map((name) => [
      `${name}-errors`,
      'AWS/Lambda',
      'Errors',
      'FunctionName',
      `eks-autoscaler-sync-${name}`,
    ]),
  ])(
    '%s fires on one occurrence, and treats missing data as not breaching',
    (name, Namespace, MetricName, Name, Value) => {
      expect(findAlarm(name)).toMatchObject({
        Namespace,
        MetricName,
        Dimensions: [{ Name, Value }],
        ComparisonOperator: 'GreaterThanThreshold',
        Threshold: 0,
        DatapointsToAlarm: 1,
        TreatMissingData: 'notBreaching',
      });
    },
  );

  test('sweep-missed fires when data is missing for driftCheckMinutes plus 30 minutes', () => {
    const alarm = findAlarm('sweep-missed');
    expect(alarm).toMatchObject({
      MetricName: 'SweepsStarted',
      ComparisonOperator: 'LessThanThreshold',
      Threshold: 1,
      TreatMissingData: 'breaching',
      Period: 300,
      EvaluationPeriods: 9,
    });
    expect(alarm).not.toHaveProperty('DatapointsToAlarm');
  });

  test('every alarm notifies the topic when it fires and when it clears', () => {
    expect(listAlarms()).toMatchObject(
      Array.from({ length: 8 }, () => ({ AlarmActions: [TOPIC_ARN], OKActions: [TOPIC_ARN] })),
    );
  });

  test('every alarm has its entry in the runbook', () => {
    const headings = readFileSync('docs/guides/runbook.md', 'utf8')
      .match(/^## .*/gm)
      ?.join(' ')
      .split(/[ ,]+/);
    const names = listAlarms().map(({ AlarmName }) => String(AlarmName).replace('eks-autoscaler-sync-', ''));
    expect(headings).toEqual(expect.arrayContaining(names));
  });

  test('the dashboard shows every alarm', async () => {
    const { DashboardBody } = await runAwsCli(
      'cloudwatch',
      'get-dashboard',
      '--dashboard-name',
      'eks-autoscaler-sync-eu-west-1',
    );
    expect(DashboardBody).not.toContain('${');
    expect(JSON.parse(DashboardBody).widgets[0].properties.alarms).toEqual(
      listAlarms().map(({ AlarmName }) => `arn:aws:cloudwatch:eu-west-1:111111111111:alarm:${String(AlarmName)}`),
    );
  });

  test('the saved queries search the logs of both functions that select images', () => {
    const LogGroupNames = [{ Ref: 'WorkerLogGroup' }, { Ref: 'BackfillLogGroup' }];
    expect(listResources(deployed.readTemplate(), 'AWS::Logs::QueryDefinition')).toMatchObject(
      ['fallbacks', 'fallbacks-by-cluster', 'outcomes-of-note'].map((name) => ({
        Properties: { Name: `eks-autoscaler-sync/${name}`, LogGroupNames },
      })),
    );
  });
});

describe('the zip', () => {
  const getUnzipDirectory = () => join(deployed.directory, 'unzipped');
  const listFiles = (directory: string) =>
    readdirSync(directory, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name).slice(directory.length + 1));

  beforeAll(async () => {
    await runPython('-m', 'zipfile', '--extract', deployed.zipFile, getUnzipDirectory());
  });

  test('contains only the bundles and the configuration', () => {
    const bundles = listFiles('dist/functions').map((file) => `dist/functions/${file}`);
    expect(listFiles(getUnzipDirectory()).toSorted()).toEqual([...bundles, 'eks-autoscaler-sync.yaml'].toSorted());
    expect(readFileSync(join(getUnzipDirectory(), 'eks-autoscaler-sync.yaml'), 'utf8')).toBe(CONFIG);
  });

  const evaluateModule = (code: string, env?: NodeJS.ProcessEnv) =>
    runOffline(process.execPath, ['--input-type=module', '--eval', code], env, getUnzipDirectory());

  test.each(FUNCTIONS)('has a handler that loads for %s', async (name) => {
    const code = `console.log(typeof (await import('./dist/functions/${name}.js')).handler)`;
    expect(await evaluateModule(code)).toBe('function\n');
  });

  test('gives a handler the configuration that it was deployed with', async () => {
    const command = new CreateQueueCommand({ QueueName: 'probe.fifo', Attributes: { FifoQueue: 'true' } });
    const { QueueUrl } = await sqs.send(command);
    const context = { awsRequestId: '1', invokedFunctionArn: 'arn:aws:lambda:eu-west-1:111111111111:function:any' };
    const code = `await (await import('./dist/functions/drift-check.js')).handler({}, ${JSON.stringify(context)})`;
    await evaluateModule(code, { QUEUE_URL: QueueUrl, SWEEP_QUEUE_URL: QueueUrl });
    const { Messages = [] } = await sqs.send(new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10 }));
    expect(Messages.flatMap(({ Body = '' }) => JSON.parse(Body).account ?? [])).toEqual([
      '111111111111',
      '022222222222',
    ]);
  });
});

test('a deployment without a region creates no stack', async () => {
  using project = copyProject();
  await expect(project.runOsls(['deploy'], { ...motoEnvironment, AWS_REGION: undefined })).rejects.toThrow(
    'No AWS region is set.',
  );
  expect(await listStacks('us-east-1')).toEqual([]);
});

test('a deployment with an invalid configuration creates no stack', async () => {
  using project = copyProject('accounts: [123]');
  await expect(project.runOsls(['deploy', '--region', 'ca-central-1'], motoEnvironment)).rejects.toThrow(
    'accounts[0]: expected',
  );
  expect(await listStacks('ca-central-1')).toEqual([]);
});
