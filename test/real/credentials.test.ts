// The real AWS CLI is the oracle for the account and the region that the CLI and `npm run deploy` use.
import { writeFileSync } from 'node:fs';
import { expect } from 'vitest';
import { buildCredentials } from '../../sandbox/aws/principals.ts';
import { getToolPath } from '../../sandbox/real/tools.ts';
import { runOffline } from '../support/moto.ts';
import { test } from '../support/sandbox.ts';
import { copyProject } from '../support/template.ts';

const ENVIRONMENT_ACCOUNT = '111111111111';
const PROFILES = {
  default: { account: '222222222222', region: 'us-west-2' },
  north: { account: '333333333333', region: 'eu-north-1' },
  south: { account: '444444444444', region: 'eu-south-1' },
};
const NO_KEYS = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined, AWS_SESSION_TOKEN: undefined };

/** Writes PROFILES, and returns an environment with the keys of ENVIRONMENT_ACCOUNT, no region, and `overrides`. */
function createEnvironment(sandbox, overrides) {
  const env = { ...sandbox.buildAwsEnvironment('admin'), AWS_REGION: undefined, ...overrides };
  const sections = Object.entries(PROFILES).map(([name, { account, region }]) => {
    const { accessKeyId, secretAccessKey } = buildCredentials({ account, name: 'admin' });
    const header = name === 'default' ? name : `profile ${name}`;
    return `[${header}]\nregion=${region}\naws_access_key_id=${accessKeyId}\naws_secret_access_key=${secretAccessKey}\n`;
  });
  writeFileSync(env.AWS_CONFIG_FILE, sections.join(''));
  return env;
}

/** Runs `command`, and returns its output or error, with each account and region for which it signed a request. */
async function recordCallers(sandbox, command) {
  const callCount = sandbox.traffic.calls.length;
  const output = await command().catch((error) => error.message);
  const callers = sandbox.traffic.calls.slice(callCount).map(({ account, region }) => `${account} ${region}`);
  return { output, callers: [...new Set(callers)] };
}

async function runEachProgram(sandbox, env, profileFlag?) {
  using project = copyProject();
  const formatFlag = (name) => (profileFlag ? [name, profileFlag] : []);
  return {
    awsCli: await recordCallers(sandbox, () =>
      runOffline(getToolPath('awscli', 'aws'), ['sts', 'get-caller-identity', ...formatFlag('--profile')], env),
    ),
    cli: await recordCallers(sandbox, async () => (await sandbox.runCli(['plan'], { env })).stderr),
    // The sandbox has no CloudFormation, so the deployment fails at its first request.
    deploy: await recordCallers(sandbox, () => project.runOsls(['deploy', ...formatFlag('--aws-profile')], env)),
  };
}

test.for([
  ['keys', {}, `${ENVIRONMENT_ACCOUNT} us-west-2`],
  ['keys and AWS_PROFILE', { AWS_PROFILE: 'north' }, `${ENVIRONMENT_ACCOUNT} eu-north-1`],
  ['keys and AWS_DEFAULT_PROFILE', { AWS_DEFAULT_PROFILE: 'south' }, `${ENVIRONMENT_ACCOUNT} eu-south-1`],
  ['AWS_DEFAULT_PROFILE', { ...NO_KEYS, AWS_DEFAULT_PROFILE: 'south' }, '444444444444 eu-south-1'],
  [
    'both profile variables',
    { ...NO_KEYS, AWS_PROFILE: 'north', AWS_DEFAULT_PROFILE: 'south' },
    '333333333333 eu-north-1',
  ],
  ['no variable', NO_KEYS, '222222222222 us-west-2'],
])(
  'with %s, every program uses the same account and region',
  async ([, overrides, expectedCaller], { realTimeSandbox }) => {
    const { awsCli, cli, deploy } = await runEachProgram(
      realTimeSandbox,
      createEnvironment(realTimeSandbox, overrides),
    );
    expect(awsCli.callers).toEqual([expectedCaller]);
    expect([cli, deploy.callers]).toEqual([{ callers: awsCli.callers, output: '' }, awsCli.callers]);
    expect(deploy.output).not.toContain('Multiple credential sources');
  },
);

test('--aws-profile takes precedence over keys, as --profile does in the AWS CLI', async ({ realTimeSandbox }) => {
  const { awsCli, deploy } = await runEachProgram(
    realTimeSandbox,
    createEnvironment(realTimeSandbox, { AWS_PROFILE: 'north' }),
    'south',
  );
  expect([awsCli.callers, deploy.callers]).toEqual([['444444444444 eu-south-1'], ['444444444444 eu-south-1']]);
});

test.for([
  ['an unknown AWS_PROFILE', { AWS_PROFILE: 'missing' }, /profile .missing./],
  ['an unknown AWS_DEFAULT_PROFILE', { ...NO_KEYS, AWS_DEFAULT_PROFILE: 'missing' }, /profile .missing./],
  ['a key id with no secret key', { AWS_PROFILE: 'north', AWS_SECRET_ACCESS_KEY: undefined }, /AWS_SECRET_ACCESS_KEY/],
])(
  'with %s, every program fails before its first request',
  async ([, overrides, expectedError], { realTimeSandbox }) => {
    const expected = { callers: [], output: expect.stringMatching(expectedError) };
    expect(
      await runEachProgram(realTimeSandbox, {
        ...createEnvironment(realTimeSandbox, overrides),
        AWS_REGION: 'eu-west-1',
      }),
    ).toEqual({
      awsCli: expected,
      cli: expected,
      deploy: expected,
    });
  },
);
