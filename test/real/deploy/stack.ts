import { LambdaClient, ListFunctionsCommand } from '@aws-sdk/client-lambda';
import { describe, expect, test } from 'vitest';
import { runAwsCli, runCfnLint, clientOptions, PARTITION_REGIONS, motoEnvironment } from '../../support/moto.ts';
import { copyProject, type Project, listResources } from '../../support/template.ts';
import { FUNCTIONS } from './fixtures.ts';

const lambda = new LambdaClient(clientOptions);
const listStacks = (region: string) =>
  runAwsCli('cloudformation', 'describe-stacks', '--region', region, '--query', 'Stacks[].[StackName,StackStatus]');

export function defineStackTests(getProject: () => Project) {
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
      expect(listResources(getProject().readTemplate(), 'AWS::Lambda::Function')).toMatchObject(
        FUNCTIONS.map(() => ({ Properties: { Architectures: ['arm64'] } })),
      );
    });

    test('sets the log retention to logRetentionDays', async () => {
      const groups = await runAwsCli('logs', 'describe-log-groups', '--query', 'sort(logGroups[].logGroupName)');
      expect(groups).toEqual(FUNCTIONS.map((name) => `/aws/lambda/eks-autoscaler-sync-${name}`));
      expect(listResources(getProject().readTemplate(), 'AWS::Logs::LogGroup')).toMatchObject(
        FUNCTIONS.map(() => ({ Properties: { RetentionInDays: 7 } })),
      );
    });

    test('passes cfn-lint in three partitions', async () => {
      expect(await runCfnLint(getProject().templateFile, ...PARTITION_REGIONS)).toBe('');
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
}
