import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { program } from '../../src/cli/program.ts';
import { OUTDATED_CLUSTER } from '../support/fleet.ts';
import { TERMINAL_ENVIRONMENT, test } from '../support/sandbox.ts';

const ESCAPE = '\u001B';

test("the README's example equals the output of `plan`", async ({ realTimeSandbox }) => {
  const flags = ['--enable-dynamic-resource-allocation=false', '--frequent-loops-enabled'];
  realTimeSandbox.addCluster({ name: 'payments', version: '1.34', autoscaler: { image: 'v1.34.5', flags } });
  realTimeSandbox.addCluster({ name: 'staging', version: '1.35', autoscaler: 'v1.35.2' });
  const { stdout } = await realTimeSandbox.runCli(['plan', '--kubernetes-version', '1.35']);
  const [, documentedOutput] = /^\$ eks-autoscaler-sync plan --kubernetes-version 1\.35\n([^]*?)^```/m.exec(
    readFileSync('README.md', 'utf8'),
  );
  expect(documentedOutput).toBe(stdout);
});

test('a table fits 100 columns, and truncated names stay distinct', async ({ realTimeSandbox }) => {
  await realTimeSandbox.configure({
    accounts: ['111111111111', '222222222222'],
    regions: ['ap-southeast-2', 'eu-west-1'],
  });
  for (const suffix of ['blue', 'green'])
    realTimeSandbox.addCluster({ ...OUTDATED_CLUSTER, name: `${'platform-'.repeat(9)}${suffix}` });
  const autoscaler = { image: 'v1.33.4', spec: { strategy: { type: 'Recreate' } } };
  realTimeSandbox.addCluster({ ...OUTDATED_CLUSTER, account: '222222222222', region: 'ap-southeast-2', autoscaler });
  const table = (await realTimeSandbox.runCli(['plan'])).stdout.split('\n\n')[0].split('\n');
  expect(Math.max(...table.map((line) => line.length))).toBeLessThanOrEqual(100);
  expect(table.slice(1).map((line) => /prod|blue|green/.exec(line)[0])).toEqual(['prod', 'blue', 'green']);
  expect(new Set(table.map((line) => line.search(/ACCOUNT|\d{12}/))).size).toBe(1);
});

test('colour and progress are for a terminal only, and NO_COLOR is honoured', async ({ realTimeSandbox }) => {
  realTimeSandbox.addCluster(OUTDATED_CLUSTER);
  const [piped, coloured, plain] = await Promise.all(
    [{}, TERMINAL_ENVIRONMENT, { ...TERMINAL_ENVIRONMENT, NO_COLOR: '1' }].map((env) =>
      realTimeSandbox.runCli(['plan'], { env }),
    ),
  );
  expect([piped, coloured, plain].map(({ stdout }) => stdout.includes(ESCAPE))).toEqual([false, true, false]);
  expect([piped.stderr, coloured.stderr]).toEqual(['', expect.stringContaining('Finding clusters')]);
});

test.for([
  ['y\n', 'v1.34.5'],
  ['\n', 'v1.33.4'],
])('on a terminal, sync prompts for confirmation: %j', async ([input, tag], { realTimeSandbox }) => {
  const cluster = realTimeSandbox.addCluster(OUTDATED_CLUSTER);
  expect((await realTimeSandbox.runCli(['sync', 'prod'], { env: TERMINAL_ENVIRONMENT, input })).stderr).toContain(
    'Update 1 cluster? [y/N]',
  );
  expect((await cluster.getImage()).split(':')[1]).toBe(tag);
});

describe('a first run', () => {
  const emptyKeys = { AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '', AWS_SESSION_TOKEN: '' };

  test.for([
    ['no region', { AWS_REGION: '' }, /No AWS region is set. Set AWS_REGION/],
    ['no credentials', emptyKeys, /No AWS credentials were found. Set AWS_PROFILE, or run: aws configure/],
    ['an expired SSO session', { ...emptyKeys, AWS_PROFILE: 'team' }, /Run: aws sso login --profile team/],
  ])('with %s prints a one-line error with the fix', async ([, env, expectedError], { realTimeSandbox }) => {
    const profile =
      'sso_start_url = http://127.0.0.1:1/\nsso_region = eu-west-1\nsso_account_id = 111111111111\nsso_role_name = admin';
    writeFileSync(join(realTimeSandbox.directory, 'aws-config'), `[profile team]\n${profile}\n`);
    for (const args of [['plan'], ['status'], ['backfill', '--all']]) {
      const { code, stderr } = await realTimeSandbox.runCli(args, {
        env: Object.assign({ HOME: realTimeSandbox.directory }, env),
      });
      expect([code, stderr.split('\n')]).toEqual([1, [expect.stringMatching(expectedError), '']]);
    }
  });

  test('finds every command and option in the help and the docs', async ({ realTimeSandbox }) => {
    const page = readFileSync('docs/reference/cli.md', 'utf8');
    expect((await realTimeSandbox.runCli(['--version'])).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
    for (const command of program.commands) {
      expect((await realTimeSandbox.runCli([command.name(), '--help'])).stdout).toMatch(
        new RegExp(`Examples:\n.*eks-autoscaler-sync ${command.name()}`),
      );
      for (const term of [`\`${command.name()}`, ...command.options.map(({ long }) => long)])
        expect(page).toContain(term);
    }
  });
});

describe('untrusted text is escaped', () => {
  const CONTROL_SEQUENCES = `${ESCAPE}]0;title\u0007\u009B2J\r\u202E`;

  test('from tags, annotations, pod logs and arguments', async ({ realTimeSandbox }) => {
    realTimeSandbox.addCluster({
      ...OUTDATED_CLUSTER,
      name: 'tagged',
      tags: { 'eks-autoscaler-sync:mode': CONTROL_SEQUENCES },
    });
    realTimeSandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'custom', autoscaler: `x${CONTROL_SEQUENCES}` });
    const annotations = { 'meta.helm.sh/release-name': CONTROL_SEQUENCES };
    realTimeSandbox.addCluster({
      ...OUTDATED_CLUSTER,
      autoscaler: { image: 'v1.33.4', metadata: { annotations } },
      behaviours: { 'v1.34.5': 'cannot-start' },
    });
    realTimeSandbox.traffic.injectFault(
      { action: 'GET pods/log' },
      { status: 200, body: `panic: ${CONTROL_SEQUENCES}` },
    );
    for (const args of [
      ['plan'],
      ['plan', '--json', '--verbose'],
      ['sync', 'prod'],
      ['plan', CONTROL_SEQUENCES],
      [CONTROL_SEQUENCES],
      ['status', '--config', CONTROL_SEQUENCES],
    ]) {
      const { stdout, stderr } = await realTimeSandbox.runCli(args);
      expect(stdout + stderr, args.join(' ')).toContain('\\u001b]0;title');
      expect(stdout + stderr).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
    }
  });

  test('in a printed command', async ({ realTimeSandbox }) => {
    const flags = ['--enable-dynamic-resource-allocation=false'];
    realTimeSandbox.addCluster({
      version: '1.35',
      autoscaler: { image: 'v1.34.5', flags, metadata: { name: "a';$id" } },
    });
    const { stdout } = await realTimeSandbox.runCli(['plan']);
    expect(stdout).toContain(String.raw`--namespace kube-system 'deployment/a'\'';$id'`);
  });
});
