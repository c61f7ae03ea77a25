// The stack resources that osls does not generate from the functions in serverless.yml.
import { buildAccessRole } from './access-role.ts';
import { buildAlarms } from './alarms.ts';
import { buildOr, getResourceArn, buildEquals, buildRef, buildTrustStatement } from './cloudformation.ts';
import { dashboard } from './dashboard.ts';
import type { ServiceConfig } from './deployment.ts';
import { buildFunctionRoles } from './function-roles.ts';
import { logQueries } from './log-queries.ts';
import { buildMemberEvents } from './member-events.ts';
import { queues } from './queues.ts';
import { table } from './table.ts';

const buildAccountCondition = (account: string) => buildEquals(buildRef('AWS::AccountId'), account);

export function buildStack(config: ServiceConfig) {
  const { accounts, roleName, operators = [] } = config;
  // CloudFormation evaluates whether `accounts` includes the stack's account, so packaging needs no credentials.
  const Conditions = accounts && { CoversOwnAccount: buildOr([...new Set(accounts)].map(buildAccountCondition)) };
  const ownAccountCondition = Conditions && { Condition: 'CoversOwnAccount' };
  const trustedPrincipals = [getResourceArn('WorkerRole'), getResourceArn('BackfillRole'), ...new Set(operators)];

  return {
    Description: "Keeps Cluster Autoscaler on each EKS cluster's minor",
    ...(Conditions && { Conditions }),
    Resources: {
      ...queues,
      Table: table,
      ...buildFunctionRoles(config),
      AccessRole: {
        ...buildAccessRole(roleName, [buildTrustStatement({ AWS: trustedPrincipals })]),
        ...ownAccountCondition,
      },
      ...buildMemberEvents(config),
      ...buildAlarms(config),
      ...logQueries,
      Dashboard: dashboard,
    },
    Outputs: {
      AccessRoleArn: {
        Description: 'The role that clusters enrol',
        Value: getResourceArn('AccessRole'),
        ...ownAccountCondition,
      },
    },
  };
}
