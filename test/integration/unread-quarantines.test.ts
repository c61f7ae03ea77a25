// The CLI reports that it could not read the service's fleet-wide quarantines, but only if there is a service.
import { expect } from 'vitest';
import { SERVICE_SCOPE } from '../../sandbox/aws/principals.ts';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { SHIPPED_ENROLMENT } from '../../sandbox/cluster/handle.ts';
import { OUTDATED_CLUSTER, TOPIC_ARN } from '../support/fleet.ts';
import { addOutdatedCluster } from '../support/rollouts.ts';
import { test } from '../support/sandbox.ts';

const [DENIED, NO_TABLE] = ['AccessDeniedException', 'ResourceNotFoundException'];
const TOPIC = { alertTopicArn: TOPIC_ARN };
const ACCOUNTS = { accounts: [SERVICE_SCOPE.account] };
const DENIAL_WARNING = expect.stringMatching(
  /^warning: .*needs dynamodb:GetItem on the table eks-autoscaler-sync in eu-west-1/,
);
const NO_TABLE_WARNING = expect.stringMatching(/^warning: .*no table eks-autoscaler-sync in eu-west-1/);

const listNotices = ({ findings }) =>
  findings
    .filter(({ code, message }) => code === 'not-checked' && message.includes('fleet-wide quarantines'))
    .map(({ severity, message }) => `${severity}: ${message}`);

async function configureService(sandbox, config, errorName) {
  await sandbox.configure(config);
  if (errorName) sandbox.traffic.injectFault({ service: 'dynamodb' }, buildAwsError(400, errorName));
}

test.for([
  ['a key of the service', TOPIC, DENIED, [DENIAL_WARNING]],
  ["the service's role", ACCOUNTS, DENIED, [DENIAL_WARNING]],
  ["the service's role in another account", ACCOUNTS, NO_TABLE, [NO_TABLE_WARNING]],
  [
    'a topic in another region',
    { alertTopicArn: TOPIC_ARN.replace('eu-west-1', 'us-east-1') },
    NO_TABLE,
    [NO_TABLE_WARNING],
  ],
  ['ignoreFindings', { ...TOPIC, ignoreFindings: ['not-checked'] }, DENIED, [expect.stringMatching(/^info: /)]],
  ['a readable table', TOPIC, undefined, []],
  ['a service that is not deployed yet', TOPIC, NO_TABLE, []],
  ['no service', {}, DENIED, []],
  ['no service and no table', {}, NO_TABLE, []],
  ["a role of the user's own", { ...ACCOUNTS, roleName: 'admin' }, DENIED, []],
])('plan with %s', async ([, config, errorName, expected], { realTimeSandbox }) => {
  await configureService(realTimeSandbox, config, errorName);
  const subjects = [{ kind: 'Group', name: config.roleName ?? 'eks-autoscaler-sync' }];
  const enrolment = SHIPPED_ENROLMENT.map((object) => (object.subjects ? { ...object, subjects } : object));
  realTimeSandbox.addCluster({ ...OUTDATED_CLUSTER, enrolment });
  realTimeSandbox.addCluster({ name: 'current', version: '1.34', autoscaler: 'v1.34.5', enrolment });
  const outcomes = (await realTimeSandbox.runCli(['plan', '--json'])).json();
  expect(outcomes.map((outcome) => [outcome.status, listNotices(outcome)])).toEqual([
    ['drifted', expected],
    ['in-sync', []],
  ]);
});

test.for([
  ['works', '--yes', 'updated', [DENIAL_WARNING]],
  ['crashes', '--yes', 'rolled-back', [DENIAL_WARNING]],
  ['works', '--force', 'updated', []],
])(
  'the result of sync if the image %s, with %s',
  async ([behaviour, option, status, expected], { realTimeSandbox }) => {
    await configureService(realTimeSandbox, TOPIC, DENIED);
    addOutdatedCluster(realTimeSandbox, behaviour);
    const [outcome] = (await realTimeSandbox.runCli(['sync', 'prod', '--json', option])).json();
    expect([outcome.status, listNotices(outcome)]).toEqual([status, expected]);
  },
);
