// The source of member-account.yaml: one template for every account and region that a hub manages.
import { PRODUCT } from '../src/domain/model/settings.ts';
import { buildAccessRole } from './access-role.ts';
import {
  buildAllowStatement,
  buildArn,
  getResourceArn,
  buildEquals,
  buildNot,
  buildConditionalStatement,
  buildRef,
  type Resource,
  buildRole,
  buildTrustStatement,
} from './cloudformation.ts';
import { apiCallPattern, nativeEventPattern } from './event-patterns.ts';
import { CLUSTER_FUNCTIONS, formatResourceName, formatFunctionRoleName, MEMBER_BUS_NAME } from './names.ts';

const hub = { account: '${HubAccountId}', region: '${HubRegion}' };
const hubBusArn = buildArn('events', `event-bus/${MEMBER_BUS_NAME}`, hub);
const buildHubIamArn = (resource: string) => buildArn('iam', resource, { ...hub, region: '' });

const regionParameter = { Type: 'String', AllowedPattern: '[a-z]+(-[a-z]+)+-\\d+' };

const Parameters = {
  HubAccountId: { Description: 'The account that runs the service', Type: 'String', AllowedPattern: '\\d{12}' },
  HubRegion: { Description: 'The region that runs the service', ...regionParameter },
  RoleRegion: { Description: 'The target region whose stack creates the access role', ...regionParameter },
  RoleName: {
    Description: "The roleName of the service's configuration",
    Type: 'String',
    Default: PRODUCT,
    AllowedPattern: '[\\w+=,.@-]{1,64}',
  },
  Operators: {
    Description: 'ARNs of IAM roles or users that may also assume the access role, to run the CLI',
    Type: 'CommaDelimitedList',
    Default: '',
    AllowedPattern: '(arn:[\\w-]+:iam::\\d{12}:(role|user)/[\\w+=.@/-]+)?',
  },
};

const isHubAccount = buildEquals(buildRef('AWS::AccountId'), buildRef('HubAccountId'));
const buildRegionCondition = (parameter: keyof typeof Parameters) =>
  buildEquals(buildRef('AWS::Region'), buildRef(parameter));

const Conditions = {
  // IAM roles are global, and the hub stack creates the role in the hub account.
  HoldsRole: { 'Fn::And': [buildNot(isHubAccount), buildRegionCondition('RoleRegion')] },
  Forwards: buildNot({ 'Fn::And': [isHubAccount, buildRegionCondition('HubRegion')] }),
  HasOperators: buildNot(buildEquals({ 'Fn::Join': ['', buildRef('Operators')] }, '')),
};

// A role ARN in `Principal` must already exist and becomes invalid if the role is recreated, so a condition is used.
const hubFunctionsTrustStatement = buildTrustStatement(
  { AWS: buildHubIamArn('root') },
  {
    ArnEquals: {
      'aws:PrincipalArn': CLUSTER_FUNCTIONS.map((name) =>
        buildHubIamArn(`role/${formatFunctionRoleName(name, hub.region)}`),
      ),
    },
  },
);

const senderRole = buildRole({
  description: `Forwards EKS events to ${PRODUCT}`,
  trustStatements: [
    buildTrustStatement(
      { Service: 'events.amazonaws.com' },
      { StringEquals: { 'aws:SourceAccount': buildRef('AWS::AccountId') } },
    ),
  ],
  statements: [buildAllowStatement(['events:PutEvents'], [hubBusArn])],
});

const buildForwardingRule = (name: string, EventPattern: object): Resource => ({
  Type: 'AWS::Events::Rule',
  Condition: 'Forwards',
  Properties: {
    Name: formatResourceName(`forward-${name}`),
    State: 'ENABLED',
    EventPattern,
    Targets: [{ Id: 'hub', Arn: hubBusArn, RoleArn: getResourceArn('SenderRole') }],
  },
});

export const memberAccount = {
  Description: `Lets ${PRODUCT} manage the EKS clusters of this account and region`,
  Parameters,
  Conditions,
  Resources: {
    AccessRole: {
      Condition: 'HoldsRole',
      ...buildAccessRole(buildRef('RoleName'), [
        hubFunctionsTrustStatement,
        buildConditionalStatement('HasOperators', buildTrustStatement({ AWS: buildRef('Operators') })),
      ]),
    },
    SenderRole: { Condition: 'Forwards', ...senderRole },
    ForwardApiCalls: buildForwardingRule('api-calls', apiCallPattern),
    ForwardNativeEvents: buildForwardingRule('native-events', nativeEventPattern),
  },
  Outputs: {
    AccessRoleArn: {
      Condition: 'HoldsRole',
      Description: 'The role that clusters enrol',
      Value: getResourceArn('AccessRole'),
    },
  },
};
