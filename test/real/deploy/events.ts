import {
  CreateEventBusCommand,
  EventBridgeClient,
  ListRulesCommand,
  ListTargetsByRuleCommand,
  PutEventsCommand,
  PutRuleCommand,
  PutTargetsCommand,
} from '@aws-sdk/client-eventbridge';
import { CreateQueueCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { describe, expect, test } from 'vitest';
import { SERVICE_SCOPE } from '../../../sandbox/aws/principals.ts';
import { sampleEntries } from '../../support/events.ts';
import { clientOptions } from '../../support/moto.ts';
import { type Project, resolveProperties } from '../../support/template.ts';
import { formatQueueArn, sqs } from './fixtures.ts';

const events = new EventBridgeClient(clientOptions);

export function defineEventTests(getProject: () => Project) {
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
      const { Resources } = getProject().readTemplate();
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

  // moto's CloudFormation ignores bus policies, so this one is read from the template.
  test('the member bus accepts EKS events from the configured accounts', () => {
    expect(resolveProperties(getProject().readTemplate(), 'BusPolicy', SERVICE_SCOPE).Statement).toEqual({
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
}
