import { describe, expect, test } from 'vitest';
import { SERVICE_SCOPE } from '../../../sandbox/aws/principals.ts';
import { TOPIC_ARN } from '../../support/fleet.ts';
import { runAwsCli, runCfnLint, motoEnvironment } from '../../support/moto.ts';
import {
  copyProject,
  getFunctionStatements,
  groupResourcesByAction,
  type Project,
  VPC_CONFIG,
  getRoleStatements,
} from '../../support/template.ts';
import { OPERATOR_ARN, URGENT_QUEUE_ARN, SWEEP_QUEUE_ARN } from './fixtures.ts';

const listRoleNames = () => runAwsCli('iam', 'list-roles', '--query', 'Roles[].RoleName');

export function defineRoleTests(getProject: () => Project) {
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
      expect(groupResourcesByAction(getFunctionStatements(getProject().readTemplate(), name, SERVICE_SCOPE))).toEqual({
        'logs:CreateLogStream': logs,
        'logs:PutLogEvents': logs,
        ...expected,
      });
    });

    test.each(['worker', 'backfill'])('allow %s to assume the access role only in the configured accounts', (name) => {
      const statements = getFunctionStatements(getProject().readTemplate(), name, SERVICE_SCOPE);
      expect(
        statements.filter(({ Action }) => Action.includes('sts:AssumeRole')).map(({ Condition }) => Condition),
      ).toEqual([{ StringEquals: { 'aws:ResourceAccount': ['111111111111', '022222222222'] } }]);
    });

    test('allow the worker to publish only with the source eks-autoscaler-sync', () => {
      const statements = getFunctionStatements(getProject().readTemplate(), 'worker', SERVICE_SCOPE);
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
      expect(
        groupResourcesByAction(getRoleStatements(getProject().readTemplate(), 'AccessRole', SERVICE_SCOPE)),
      ).toEqual({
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
        JSON.stringify(getProject().readTemplate()).replaceAll(TOPIC_ARN, '').replaceAll(OPERATOR_ARN, ''),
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
}
