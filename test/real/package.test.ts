// Tests the packed CLI, installed outside the checkout.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { runCli } from '../../sandbox/cli.ts';
import { OUTDATED_CLUSTER } from '../support/fleet.ts';
import { getStatusLabels, buildPreloadEnvironment, test } from '../support/sandbox.ts';

/** The environment without the checkout's node_modules/.bin and the variables that `npm run` sets. */
const npmEnvironment = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(?:package|lifecycle|config_(?:local_prefix|allow_scripts))/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(':')
    .filter((directory) => !directory.includes('node_modules'))
    .join(':'),
};
const runProgram = async (cwd, program, ...args) =>
  (await promisify(execFile)(program, args, { cwd, env: npmEnvironment })).stdout.trim();

async function copyCheckout(directory) {
  const source = join(directory, 'source');
  const files = (await runProgram('.', 'git', 'ls-files', '--cached', '--others', '--exclude-standard')).split('\n');
  for (const file of files.filter((path) => existsSync(path))) cpSync(file, join(source, file));
  await runProgram(
    source,
    'sh',
    '-ec',
    'git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm test',
  );
  return source;
}

const formatRelease = (tag) => `resource "helm_release" "ca" {
  chart   = "cluster-autoscaler"
  version = "9.54.0"
  set     = [{ name = "image.tag", value = "${tag}" }]
}
`;

const SOURCES = {
  tarball: async (directory) =>
    join(directory, await runProgram('.', 'npm', 'pack', '--silent', '--pack-destination', directory)),
  'git URL': async (directory) => `git+file://${await copyCheckout(directory)}`,
};

test.for(Object.keys(SOURCES))(
  'a package installed from a %s is under 4 MiB and runs sync and bump',
  async (source, { realTimeSandbox }) => {
    const projectDirectory = join(realTimeSandbox.directory, 'empty');
    mkdirSync(projectDirectory);
    await runProgram(
      projectDirectory,
      'npm',
      'install',
      '--prefer-offline',
      '--no-audit',
      await SOURCES[source](realTimeSandbox.directory),
    );

    const modules = join(projectDirectory, 'node_modules');
    expect(readdirSync(modules).filter((name) => !name.startsWith('.'))).toEqual(['eks-autoscaler-sync']);
    const sizes = readdirSync(modules, { recursive: true }).map((file) => statSync(join(modules, file)).size);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(4 * 2 ** 20);

    const runInstalledCli = (...args) =>
      realTimeSandbox.runCli(args, {
        command: [join(modules, '.bin/eks-autoscaler-sync')],
        env: { PATH: dirname(process.execPath) },
      });
    realTimeSandbox.addCluster(OUTDATED_CLUSTER);
    expect(getStatusLabels((await runInstalledCli('sync', 'prod', '--json')).json())).toEqual(['updated']);
    expect(await runInstalledCli('onboard', 'prod')).toMatchObject({ code: 0 });

    const terraformFile = join(realTimeSandbox.directory, 'main.tf');
    writeFileSync(terraformFile, formatRelease('v1.34.5'));
    expect(await runInstalledCli('bump', 'main.tf', '--kubernetes-version', '1.35', '--write')).toMatchObject({
      code: 0,
    });
    expect(readFileSync(terraformFile, 'utf8')).toBe(formatRelease('v1.35.2'));
  },
);

test('exits with a one-line error on an unsupported Node.js version', async () => {
  const env = buildPreloadEnvironment(`Object.defineProperty(process.versions, 'node', { value: '24.11.0' })`);
  expect(await runCli(['--help'], { env })).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^.*requires Node.js 26 or later, found 24.11.0.*nvm install 26.*\n$/),
  });
});
