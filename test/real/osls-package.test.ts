// Runs the osls commands that need no AWS endpoint: `package` and `print`.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { MAX_ACCOUNTS } from '../../infra/deployment.ts';
import { SERVICE_SCOPE } from '../../sandbox/aws/principals.ts';
import { createCertificate } from '../../sandbox/certificate.ts';
import { PARTITION_REGIONS, runCfnLint } from '../support/moto.ts';
import {
  copyProject,
  getFunctionStatements,
  groupResourcesByAction,
  listResources,
  packageTemplate,
  type Project,
  resolveProperties,
  VPC_CONFIG,
} from '../support/template.ts';

describe('the largest configuration', () => {
  const scope = { account: '111111111111', region: 'ap-southeast-2' };
  const accounts = Array.from({ length: MAX_ACCOUNTS }, (_, index) => 300000000000 + index);
  let project: Project;

  beforeAll(async () => {
    const config = {
      accounts,
      vpc: VPC_CONFIG,
      roleName: 'r'.repeat(64),
      eventBusName: 'b'.repeat(256),
      alertTopicArn: `arn:aws:sns:${scope.region}:${scope.account}:${'t'.repeat(256)}`,
      driftCheckMinutes: 1440,
    };
    project = copyProject(JSON.stringify(config));
    await project.runOsls(['package', '--region', scope.region]);
  });
  afterAll(() => project[Symbol.dispose]());

  test('passes cfn-lint in three partitions', async () => {
    // cfn-lint needs minutes to solve a condition of 450 operands. deploy/roles.ts lints one of the same depth.
    const Conditions = { CoversOwnAccount: { 'Fn::Equals': [{ Ref: 'AWS::AccountId' }, scope.account] } };
    const templateFile = join(project.directory, 'short-condition.json');
    writeFileSync(templateFile, JSON.stringify({ ...project.readTemplate(), Conditions }));
    expect(await runCfnLint(templateFile, ...PARTITION_REGIONS)).toBe('');
  });

  test('has a condition that compares every account, with 2 to 10 operands in each Fn::Or', () => {
    function listComparisons({ 'Fn::Or': operands, 'Fn::Equals': comparison }) {
      if (!operands) return [comparison];
      expect(operands.length).toBeGreaterThanOrEqual(2);
      expect(operands.length).toBeLessThanOrEqual(10);
      return operands.flatMap(listComparisons);
    }
    expect(listComparisons(project.readTemplate().Conditions.CoversOwnAccount)).toEqual(
      accounts.map((account) => [{ Ref: 'AWS::AccountId' }, String(account)]),
    );
  });

  test("fits IAM's limit, and uses under 75% of the bus policy limit", () => {
    const getJsonLength = (logicalId: string, key: string) =>
      JSON.stringify(resolveProperties(project.readTemplate(), logicalId, scope)[key]).length;
    expect(getJsonLength('WorkerRole', 'Policies')).toBeLessThan(10_240);
    expect(getJsonLength('BusPolicy', 'Statement')).toBeLessThan(10_240 * 0.75);
  });

  test('is rejected with MAX_ACCOUNTS + 1 accounts', async () => {
    await expect(packageTemplate(JSON.stringify({ accounts: [...accounts, scope.account] }))).rejects.toThrow(
      "accounts: one deployment's policies hold 450 accounts, found 451.",
    );
  });

  test('puts only the functions that reach clusters in the VPC', () => {
    const functions = listResources(project.readTemplate(), 'AWS::Lambda::Function');
    const VpcConfig = { SubnetIds: VPC_CONFIG.subnetIds, SecurityGroupIds: VPC_CONFIG.securityGroupIds };
    expect(
      Object.fromEntries(functions.map(({ Properties }) => [Properties.FunctionName, Properties.VpcConfig])),
    ).toEqual({
      'eks-autoscaler-sync-backfill': VpcConfig,
      'eks-autoscaler-sync-worker': VpcConfig,
    });
  });

  test.each(['worker', 'backfill'])(
    'allows Lambda to manage the network interfaces of %s, and denies its code',
    (name) => {
      const statements = getFunctionStatements(project.readTemplate(), name, scope);
      const code = `arn:aws:lambda:${scope.region}:${scope.account}:function:eks-autoscaler-sync-${name}`;
      expect(statements.filter(({ Action }) => Action[0]?.startsWith('ec2:'))).toMatchObject([
        {
          Effect: 'Allow',
          Action: expect.arrayContaining(['ec2:CreateNetworkInterface', 'ec2:DeleteNetworkInterface']),
        },
        { Effect: 'Deny', Action: ['ec2:*'], Condition: { ArnEquals: { 'lambda:SourceFunctionArn': code } } },
      ]);
    },
  );
});

describe('with no configuration file', () => {
  test('the service covers its own account with the defaults', async () => {
    const template = await packageTemplate();
    expect(groupResourcesByAction(getFunctionStatements(template, 'worker', SERVICE_SCOPE))).toMatchObject({
      'sts:AssumeRole': ['arn:aws:iam::111111111111:role/eks-autoscaler-sync'],
      'events:PutEvents': ['arn:aws:events:eu-west-1:111111111111:event-bus/default'],
    });
    expect(template.Resources.AccessRole).toEqual({
      Type: 'AWS::IAM::Role',
      Properties: expect.objectContaining({ RoleName: 'eks-autoscaler-sync' }),
    });
    expect(template.Resources.WorkerLogGroup?.Properties.RetentionInDays).toBe(30);
    expect(JSON.stringify(template)).toContain('rate(60 minutes)');
    expect(JSON.stringify(template)).not.toMatch(
      /VpcConfig|ec2:|sns:|kms:|secretsmanager:|organizations:|AlarmActions|EventBusPolicy/,
    );
  });
});

test('an organization with a private registry and Slack passes cfn-lint, and each function gets only its own rights', async () => {
  const [registrySecret, slackSecret] = ['registry', 'slack'].map(
    (name) => `arn:aws:secretsmanager:eu-west-1:111111111111:secret:${name}`,
  );
  const registries = [{ host: 'harbor.example.com', secretArn: registrySecret, caFile: 'ca.pem' }];
  using project = copyProject(JSON.stringify({ organization: {}, registries, slackWebhookSecretArn: slackSecret }));
  await expect(project.runOsls(['package'])).rejects.toThrow(/Cannot read caFile/);
  writeFileSync(join(project.directory, 'ca.pem'), (await createCertificate()).cert);
  await project.runOsls(['package']);
  expect(await runCfnLint(project.templateFile, 'eu-west-1')).toBe('');
  expect(readFileSync(join(project.directory, '.serverless/eks-autoscaler-sync.zip')).includes('ca.pem')).toBe(true);

  const getStatements = (name) => getFunctionStatements(project.readTemplate(), name, SERVICE_SCOPE);
  const listResourcesOf = (action) =>
    ['on-eks-event', 'drift-check', 'backfill', 'worker'].map((name) =>
      groupResourcesByAction(getStatements(name))[action]?.filter((arn) => !arn.endsWith('?')),
    );
  expect(listResourcesOf('organizations:ListAccounts')).toEqual([undefined, ['*'], ['*'], undefined]);
  expect(listResourcesOf('secretsmanager:GetSecretValue')).toEqual([
    undefined,
    undefined,
    [registrySecret],
    [registrySecret, slackSecret],
  ]);
  expect(getStatements('worker').find(({ Action }) => Action[0] === 'sts:AssumeRole').Condition).toEqual({
    StringEquals: { 'aws:ResourceOrgID': { 'Fn::Join': ['', ['$', '{aws:PrincipalOrgID}']] } },
  });
});

describe('the region', () => {
  const noRegion = { AWS_REGION: undefined };

  test.each([
    { from: '--region', args: ['--region', 'eu-north-1'], env: {} },
    { from: 'AWS_PROFILE', args: [], env: { ...noRegion, AWS_PROFILE: 'north' } },
    { from: '--aws-profile', args: ['--aws-profile', 'north'], env: noRegion },
    { from: 'AWS_DEFAULT_REGION', args: [], env: { ...noRegion, AWS_DEFAULT_REGION: 'eu-north-1' } },
  ])('comes from $from', async ({ args, env }) => {
    using project = copyProject();
    const AWS_CONFIG_FILE = join(project.directory, 'aws-config');
    writeFileSync(AWS_CONFIG_FILE, '[profile north]\nregion = eu-north-1\n');
    const print = ['print', '--path', 'provider.region', '--format', 'text'];
    expect(await project.runOsls([...print, ...args], { AWS_CONFIG_FILE, ...env })).toBe('eu-north-1\n');
  });
});

describe('invalid input', () => {
  test.each([
    ['regions: [eu-west-1]\nmod: report', 'eks-autoscaler-sync.yaml:2: mod: unknown key'],
    ['logRetentionDays: 2', 'eks-autoscaler-sync.yaml:1: logRetentionDays: expected one of 1, 3, 5'],
    [
      'alertTopicArn: arn:aws:sns:us-east-1:111111111111:alerts',
      'eks-autoscaler-sync.yaml: alertTopicArn: alarms in eu-west-1 can notify only a topic in eu-west-1.',
    ],
  ])('fails packaging and names the field: %j', async (config, message) => {
    await expect(packageTemplate(config)).rejects.toThrow(`Error:\n${message}`);
  });

  test('EKS_AUTOSCALER_SYNC_CONFIG may name only the file that is packaged', async () => {
    using project = copyProject('mode: apply');
    writeFileSync(join(project.directory, 'other.yaml'), 'mode: report');
    await expect(project.runOsls(['package'], { EKS_AUTOSCALER_SYNC_CONFIG: 'other.yaml' })).rejects.toThrow(
      'EKS_AUTOSCALER_SYNC_CONFIG names other.yaml',
    );
    await project.runOsls(['package'], { EKS_AUTOSCALER_SYNC_CONFIG: './eks-autoscaler-sync.yaml' });
    expect(existsSync(project.zipFile)).toBe(true);
  });

  test('a project that was not built is not packaged', async () => {
    using project = copyProject('mode: report');
    rmSync(join(project.directory, 'dist'), { recursive: true });
    await expect(project.runOsls(['package'])).rejects.toThrow('npm run build');
  });
});
