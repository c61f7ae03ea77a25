// The bus to which other accounts and regions forward their EKS events. On the default bus they would trigger its other rules.
import { buildArn, buildPolicyVariable, getResourceArn, type Resources, type Statement } from './cloudformation.ts';
import type { ServiceConfig } from './deployment.ts';
import { apiCallPattern, nativeEventPattern } from './event-patterns.ts';
import { formatResourceName, MEMBER_BUS_NAME } from './names.ts';

const FUNCTION_ID = 'OnDasheksDasheventLambdaFunction';
const EventBusName = { 'Fn::GetAtt': ['MemberBus', 'Name'] };

const buildRule = (logicalId: string, name: string, EventPattern: object): Resources => ({
  [logicalId]: {
    Type: 'AWS::Events::Rule',
    Properties: {
      Name: formatResourceName(`member-${name}`),
      EventBusName,
      State: 'ENABLED',
      EventPattern,
      Targets: [{ Id: 'on-eks-event', Arn: getResourceArn(FUNCTION_ID) }],
    },
  },
  [`${logicalId}Permission`]: {
    Type: 'AWS::Lambda::Permission',
    Properties: {
      Action: 'lambda:InvokeFunction',
      FunctionName: getResourceArn(FUNCTION_ID),
      Principal: 'events.amazonaws.com',
      SourceArn: getResourceArn(logicalId),
    },
  },
});

const buildPolicyStatement = ({ accounts }: ServiceConfig): Statement => ({
  Effect: 'Allow',
  // Listing the accounts as principals would double the policy size.
  Principal: '*',
  Action: ['events:PutEvents'],
  Resource: [buildArn('events', `event-bus/${MEMBER_BUS_NAME}`)],
  Condition: {
    StringEquals: accounts
      ? { 'aws:PrincipalAccount': [...new Set(accounts)] }
      : { 'aws:PrincipalOrgID': buildPolicyVariable('aws:ResourceOrgID') },
    // PutEvents rejects an `aws.` source from callers, so this condition matches only events forwarded by a rule.
    'ForAllValues:StringEquals': { 'events:source': 'aws.eks' },
  },
});

export const buildMemberEvents = (config: ServiceConfig): Resources => ({
  MemberBus: { Type: 'AWS::Events::EventBus', Properties: { Name: MEMBER_BUS_NAME } },
  ...buildRule('MemberApiCalls', 'api-calls', apiCallPattern),
  ...buildRule('MemberNativeEvents', 'native-events', nativeEventPattern),
  ...((config.accounts || config.organization) && {
    BusPolicy: {
      Type: 'AWS::Events::EventBusPolicy',
      Properties: {
        EventBusName,
        StatementId: formatResourceName('members'),
        Statement: buildPolicyStatement(config),
      },
    },
  }),
});
