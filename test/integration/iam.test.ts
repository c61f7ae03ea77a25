import { expect } from 'vitest';
import { SERVICE_SCOPE } from '../../sandbox/aws/principals.ts';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { PUBLISHED_TAGS } from '../../sandbox/registry.ts';
import { OUTDATED_CLUSTER, TOPIC_ARN } from '../support/fleet.ts';
import { describeAccess, isAllowed, ROLES } from '../support/iam.ts';
import { MIRROR_KEY, MIRROR_REPOSITORY, runDryRun, test } from '../support/sandbox.ts';
import { getFunctionStatements, getRoleStatements, packageTemplate } from '../support/template.ts';

// Lambda and SNS perform these actions with the function's role.
const DELEGATED_ACTIONS = /^logs:|^kms:|^sqs:(?:ReceiveMessage|DeleteMessage|GetQueueAttributes)$/;

test('the packaged roles allow every call that the functions make, and no other', async ({ sandbox }) => {
  const config = JSON.stringify({
    accounts: [SERVICE_SCOPE.account, '222222222222'],
    audit: true,
    eventBusName: 'outcomes',
    alertTopicArn: TOPIC_ARN,
  });
  const template = await packageTemplate(config);
  await sandbox.configure(config);
  sandbox.aws.ecr.repositories.set(MIRROR_KEY, PUBLISHED_TAGS);
  const cluster = sandbox.addCluster({ ...OUTDATED_CLUSTER, autoscaler: `${MIRROR_REPOSITORY}:v1.33.4` });

  sandbox.traffic.injectFault({ action: 'ListImages' }, buildAwsError(400, 'AccessDeniedException'), 1);
  await runDryRun(sandbox);
  await sandbox.sendEvent(cluster.startUpgrade('1.35', { seconds: 20 }));
  await sandbox.runBackfill({ clusters: ['prod'] });
  await sandbox.runBackfill({ all: true });
  cluster.nodeGroups.push({ name: 'general', managed: {} });
  await sandbox.runSweep();
  sandbox.aws.eks.clusters.clear();
  await sandbox.runSweep();

  for (const caller of Object.keys(ROLES)) {
    const statements =
      caller === 'role'
        ? getRoleStatements(template, ROLES.role, SERVICE_SCOPE)
        : getFunctionStatements(template, caller, SERVICE_SCOPE);
    // The other account's role has the same statements for its own resources.
    const accesses = sandbox.traffic.listCalls({ caller, account: SERVICE_SCOPE.account }).map(describeAccess);
    const grantedActions = statements
      .flatMap(({ Action }) => Action)
      .filter((action) => !DELEGATED_ACTIONS.test(action));
    expect(
      accesses.filter((access) => !isAllowed(statements, access)),
      caller,
    ).toEqual([]);
    expect(new Set(accesses.map(({ action }) => action)), caller).toEqual(new Set(grantedActions));
  }

  const unlistedAccountAccess = {
    action: 'sts:AssumeRole',
    resource: 'arn:aws:iam::999999999999:role/eks-autoscaler-sync',
    keys: { 'aws:ResourceAccount': '999999999999' },
  };
  expect(isAllowed(getFunctionStatements(template, 'worker', SERVICE_SCOPE), unlistedAccountAccess)).toBe(false);
});
