// The CLI with several accounts, and each way in which credentials fail.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { buildCredentials } from '../../sandbox/aws/principals.ts';
import { buildQueryError } from '../../sandbox/aws/responses.ts';
import { createCertificate } from '../../sandbox/certificate.ts';
import { startServer } from '../../sandbox/server.ts';
import { NO_RESPONSE } from '../../sandbox/traffic.ts';
import { OUTDATED_CLUSTER } from '../support/fleet.ts';
import { NEW_TAG } from '../support/rollouts.ts';
import { getStatusLabels, listPatchedImages, TERMINAL_ENVIRONMENT, test } from '../support/sandbox.ts';

const [FIRST, SECOND] = ['111111111111', '222222222222'];
const NO_KEYS = { AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '', AWS_SESSION_TOKEN: '' };

function formatProfile(name, account) {
  const { accessKeyId, secretAccessKey, sessionToken } = buildCredentials({ account, name: 'admin' });
  return `[profile ${name}]\nregion = eu-west-1\naws_access_key_id = ${accessKeyId}\naws_secret_access_key = ${secretAccessKey}\naws_session_token = ${sessionToken}\n`;
}

const ROLE_PROFILE = `role_arn = arn:aws:iam::${SECOND}:role/eks-autoscaler-sync\nsource_profile = first\n`;

function setUpAccounts(sandbox, extraProfile = '') {
  writeFileSync(
    join(sandbox.directory, 'aws-config'),
    `${formatProfile('first', FIRST)}${formatProfile('second', SECOND)}[profile extra]\n${extraProfile}`,
  );
  return [
    sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'a' }),
    sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'b', account: SECOND }),
  ];
}

const listNames = (result) => result.json().map(({ cluster }) => cluster.split('/')[1]);

test('a fleet plan needs only `profiles`, and one profile that is wrong fails only its account', async ({
  sandbox,
}) => {
  setUpAccounts(sandbox);
  await sandbox.configure({ profiles: { [FIRST]: 'first', [SECOND]: 'second', '333333333333': 'first' } });
  const outcomes = (await sandbox.runCli(['plan', '--json'], { env: { ...NO_KEYS, AWS_REGION: '' } })).json();
  expect(getStatusLabels(outcomes)).toEqual(['failed/access-denied', 'drifted/plan', 'drifted/plan']);
  expect(outcomes[0].message).toBe(
    `The AWS profile first is for the account ${FIRST}, but \`profiles\` gives it for 333333333333.`,
  );
  expect(sandbox.traffic.listCalls({ action: 'AssumeRole' })).toEqual([]);
});

test('--profile takes precedence over keys and `profiles`, and --region over `regions`', async ({ sandbox }) => {
  setUpAccounts(sandbox);
  sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'c', region: 'us-east-1' });
  await sandbox.configure({ regions: ['eu-west-1', 'us-east-1'], profiles: { [FIRST]: 'first' } });
  expect(listNames(await sandbox.runCli(['plan', '--json', '--profile', 'second']))).toEqual(['b']);
  expect(listNames(await sandbox.runCli(['plan', '--json', '--region', 'us-east-1']))).toEqual(['c']);
});

test('an MFA profile asks for one code', async ({ sandbox }) => {
  setUpAccounts(sandbox, `${ROLE_PROFILE}mfa_serial = arn:aws:iam::${FIRST}:mfa/device\n`);
  const result = await sandbox.runCli(['plan', '--json', '--profile', 'extra'], {
    env: TERMINAL_ENVIRONMENT,
    input: '123456\n',
  });
  expect(listNames(result)).toEqual(['b']);
  expect(
    sandbox.traffic.listCalls({ action: 'AssumeRole' }).map(({ request }) => /TokenCode=(\d+)/.exec(request.body)[1]),
  ).toEqual(['123456']);
  // The fixture would check these calls against the service's access role, but this role is the user's own.
  sandbox.traffic.calls.length = 0;
});

test.for([
  [
    'a failing credential_process',
    'credential_process = /bin/sh -c "echo vault is sealed >&2; exit 1"',
    undefined,
    /credential_process that failed: vault is sealed/,
  ],
  ['an MFA profile with no terminal', `${ROLE_PROFILE}mfa_serial = device`, undefined, /needs an MFA code for device/],
  [
    'a denied role',
    ROLE_PROFILE,
    buildQueryError(403, 'AccessDenied'),
    /extra could not assume its role \(AccessDenied/,
  ],
  [
    'an expired session',
    formatProfile('x', FIRST).replace(/.*\n/, ''),
    buildQueryError(403, 'ExpiredToken'),
    /the session has expired/,
  ],
  ['a silent STS', ROLE_PROFILE, NO_RESPONSE, /AWS could not be reached/],
])('%s has its own message', async ([, profile, stsResponse, expectedError], { sandbox }) => {
  setUpAccounts(sandbox, profile);
  if (stsResponse) sandbox.traffic.injectFault({ service: 'sts' }, stsResponse);
  expect(await sandbox.runCli(['plan', '--profile', 'extra'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(expectedError),
  });
  // Each attempt has a timeout of 5 seconds.
  expect(sandbox.traffic.listCalls({ service: 'sts' }).length).toBeLessThanOrEqual(2);
});

test("a profile's ca_bundle is trusted", async ({ sandbox }) => {
  const certificate = await createCertificate();
  using sts = await startServer(() => buildQueryError(403, 'ExpiredToken'), certificate);
  writeFileSync(join(sandbox.directory, 'bundle.pem'), certificate.cert);
  setUpAccounts(sandbox, `${formatProfile('x', FIRST).replace(/.*\n/, '')}ca_bundle = bundle.pem\n`);
  const runPlan = async (profile) =>
    (await sandbox.runCli(['plan', '--profile', profile], { env: { AWS_ENDPOINT_URL: sts.url } })).stderr;
  expect(await runPlan('first')).toMatch(/self-signed\scertificate/);
  expect(await runPlan('extra')).toContain('the session has expired');
});

describe('a fleet command', () => {
  test('plan --fail-on blocked is a gate for an upgrade', async ({ sandbox }) => {
    sandbox.addCluster({ name: 'ready', version: '1.34', autoscaler: 'v1.34.5' });
    sandbox.addCluster({
      name: 'blocked',
      version: '1.34',
      autoscaler: { image: 'v1.34.5', omittedResources: ['deviceclasses'] },
    });
    const runPlan = async (...args) => {
      const result = await sandbox.runCli(['plan', '--kubernetes-version', '1.35', '--json', ...args]);
      return [result.code, ...result.json().map(({ ready }) => ready)];
    };
    expect([
      await runPlan('ready'),
      await runPlan('ready', '--fail-on', 'blocked'),
      await runPlan('--fail-on', 'blocked'),
    ]).toEqual([
      [2, true],
      [0, true],
      [2, false, true],
    ]);
  });

  test('audit --all names the cluster of each finding, and continues after a failure', async ({ sandbox }) => {
    const clusters = ['denied', 'old'].map((name) => sandbox.addCluster({ ...OUTDATED_CLUSTER, name }));
    sandbox.addCluster({ name: 'empty', version: '1.34' });
    sandbox.traffic.injectFault({ service: 'kubernetes', cluster: clusters[0].arn }, { status: 403 });
    const result = await sandbox.runCli(['audit', '--all', '--json']);
    expect(result.code).toBe(1);
    expect(result.json()).toEqual(
      expect.arrayContaining(
        ['not-checked', 'version-skew'].map((code, index) =>
          expect.objectContaining({ code, cluster: clusters[index].arn }),
        ),
      ),
    );
    expect((await sandbox.runCli(['audit', 'o*'])).stdout).toMatch(/^arn:.*\/old\n.*\n1 autoscaler audited\./s);
  });

  test("onboard writes a file for each cluster, and replaces no one else's", async ({ sandbox }) => {
    setUpAccounts(sandbox);
    await sandbox.configure({ profiles: { [FIRST]: 'first', [SECOND]: 'second' } });
    const [directoryA, directoryB] = [`${FIRST}/eu-west-1/a`, `${SECOND}/eu-west-1/b`].map((path) =>
      join(sandbox.directory, 'out', path),
    );
    mkdirSync(directoryA, { recursive: true });
    writeFileSync(join(directoryA, 'eks-autoscaler-sync.tf'), '# Mine\n');
    expect((await sandbox.runCli(['onboard', '--all'])).stderr).toContain('several clusters need --output-directory');
    expect([
      (await sandbox.runCli(['onboard', '*', '--output-directory', 'out'])).code,
      existsSync(join(directoryA, 'eks-autoscaler-sync.yaml')),
    ]).toEqual([0, true]);

    const result = await sandbox.runCli(['onboard', '--all', '--format', 'terraform', '--output-directory', 'out']);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('`onboard` did not write it') });
    expect(readFileSync(join(directoryA, 'eks-autoscaler-sync.tf'), 'utf8')).toBe('# Mine\n');
    expect(readFileSync(join(directoryB, 'eks-autoscaler-sync.tf'), 'utf8')).toContain(
      `principal_arn     = "arn:aws:iam::${SECOND}:role/eks-autoscaler-sync"`,
    );
  });

  test('onboard from the wrong account says so', async ({ sandbox }) => {
    const [, other] = setUpAccounts(sandbox);
    expect((await sandbox.runCli(['onboard', other.arn])).stderr).toContain(
      `is in the account ${SECOND}, but the credentials are for ${FIRST}`,
    );
    expect((await sandbox.runCli(['onboard', 'b'])).stderr).toMatch(
      /no cluster b in 111111111111.*uses your own credentials/,
    );
    await sandbox.configure({ regions: ['eu-west-1', 'us-east-1'], organization: {} });
    for (const args of [['b'], ['--all', '--output-directory', 'out']])
      expect((await sandbox.runCli(['onboard', ...args])).stderr).toMatch(/uses\syour\sown\scredentials/);
  });
});

test('the command that resumes an interrupted sync keeps --profile and --region', async ({ realTimeSandbox }) => {
  writeFileSync(join(realTimeSandbox.directory, 'aws-config'), formatProfile('first', FIRST));
  const cluster = realTimeSandbox.addCluster({ ...OUTDATED_CLUSTER, behaviours: { [NEW_TAG]: 'unschedulable' } });
  const optionArguments = ['--profile', 'first', '--region', 'eu-west-1'];
  const syncProcess = realTimeSandbox.runCli(['sync', cluster.name, ...optionArguments]);
  await expect.poll(() => listPatchedImages(realTimeSandbox).length, { timeout: 60_000, interval: 10 }).toBe(1);
  syncProcess.child.kill('SIGINT');
  expect((await syncProcess).stderr).toContain(`sync ${cluster.arn} ${optionArguments.join(' ')}\n`);
});
