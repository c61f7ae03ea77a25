import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { TOPIC_ARN } from '../../support/fleet.ts';
import { runAwsCli } from '../../support/moto.ts';
import { type Project, listResources } from '../../support/template.ts';
import { FUNCTIONS } from './fixtures.ts';

export function defineMonitoringTests(getProject: () => Project) {
  // moto's CloudFormation ignores alarms and saved queries, so these are read from the template.
  describe('monitoring', () => {
    const listAlarms = () =>
      listResources(getProject().readTemplate(), 'AWS::CloudWatch::Alarm').map(({ Properties }) => Properties);
    const findAlarm = (name: string) =>
      listAlarms().find(({ AlarmName }) => AlarmName === `eks-autoscaler-sync-${name}`);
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
      expect(listResources(getProject().readTemplate(), 'AWS::Logs::QueryDefinition')).toMatchObject(
        ['fallbacks', 'fallbacks-by-cluster', 'outcomes-of-note'].map((name) => ({
          Properties: { Name: `eks-autoscaler-sync/${name}`, LogGroupNames },
        })),
      );
    });
  });
}
