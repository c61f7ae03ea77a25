// `bump` through the built CLI, on files on disk.
import { execFileSync } from 'node:child_process';
import { chmodSync, lstatSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { buildHelmRelease, readRepository, writeRepository } from '../support/repository.ts';
import { buildPreloadEnvironment, getStatusLabels, test } from '../support/sandbox.ts';

const PATH = 'clusters/prod/autoscaler.yaml';
const RELEASE = buildHelmRelease();
const EDITED = `${RELEASE.replace('9.46.6', '9.54.0').replace('max-empty-bulk-delete', 'max-scale-down-parallelism')}    image:\n      tag: v1.35.2\n`;

const runBump = (sandbox, args = [], options) =>
  sandbox.runCli(['bump', 'repo/clusters', '--kubernetes-version', '1.35', ...args], options);

test("prints the guide's diff, which git applies, and writes nothing", async ({ realTimeSandbox }) => {
  const root = writeRepository(realTimeSandbox, { [PATH]: RELEASE });
  const { code, stdout, stderr } = await runBump(realTimeSandbox);
  const [, documentedDiff] = /```diff\n([^`]+)/.exec(readFileSync('docs/guides/bump.md', 'utf8'));
  expect([code, stdout, readRepository(root)]).toEqual([2, documentedDiff, { [PATH]: RELEASE }]);
  expect(stderr.replace(/\s+/g, ' ')).toContain(
    `edit ${PATH}:9: raise the chart to 9.54.0, because v1.35.2 must list/watch resourceclaims`,
  );

  execFileSync('git', ['apply'], { cwd: root, input: stdout });
  expect(readRepository(root)).toEqual({ [PATH]: EDITED });
});

test.for([
  ['UTF-16LE with CRLF', (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['UTF-16BE', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  ['Latin-1', (text) => Buffer.from(`# café\n${text}`, 'latin1')],
])('--write keeps %s and the mode, and a second run changes nothing', async ([, encodeText], { realTimeSandbox }) => {
  const file = join(writeRepository(realTimeSandbox, { [PATH]: encodeText(RELEASE) }), PATH);
  chmodSync(file, 0o664);
  const results = [await runBump(realTimeSandbox, ['--write', '--json']), await runBump(realTimeSandbox, ['--json'])];
  expect(results.map(({ code, json }) => [code, ...getStatusLabels(json())])).toEqual([
    [0, 'updated/source-edited'],
    [0, 'in-sync'],
  ]);
  expect([readFileSync(file), lstatSync(file).mode & 0o777]).toEqual([encodeText(EDITED), 0o664]);
});

test("--cluster edits only that cluster's declaration, for its version and its tag", async ({ realTimeSandbox }) => {
  realTimeSandbox.addCluster({ version: '1.35', tags: { 'eks-autoscaler-sync:image-tag': 'v1.35.0' } });
  const otherFiles = { 'clusters/qa/autoscaler.yaml': buildHelmRelease('qa') };
  const root = writeRepository(realTimeSandbox, { [PATH]: RELEASE, ...otherFiles });
  const { code } = await realTimeSandbox.runCli(['bump', 'repo', '--cluster', 'prod', '--write']);
  expect([code, readRepository(root)]).toEqual([0, { [PATH]: EDITED.replace('v1.35.2', 'v1.35.0'), ...otherFiles }]);
  expect(realTimeSandbox.traffic.calls.filter(({ service }) => service === 'kubernetes')).toEqual([]);
});

test.for(['writeFileSync', 'renameSync'])(
  'a failure of the second %s leaves every file as it was',
  async (functionName, { realTimeSandbox }) => {
    const files = { [PATH]: RELEASE, 'clusters/qa/autoscaler.yaml': buildHelmRelease('qa') };
    const root = writeRepository(realTimeSandbox, files);
    const env = buildPreloadEnvironment(`
    import fs from 'node:fs';
    const original = fs.${functionName};
    let callCount = 0;
    fs.${functionName} = (...args) => {
      if (String(args[0]).endsWith('.tmp') && ++callCount === 2) throw new Error('no space left on device');
      return original(...args);
    };
  `);
    expect(await runBump(realTimeSandbox, ['--write'], { env })).toMatchObject({
      code: 1,
      stderr: 'error: No file was changed, because a write failed: no space left on device\n',
    });
    expect(readRepository(root)).toEqual(files);
  },
);

test('edits the target of a symbolic link in the repository, and rejects one that leaves it', async ({
  realTimeSandbox,
}) => {
  const root = writeRepository(realTimeSandbox, { [PATH]: RELEASE });
  symlinkSync('prod/autoscaler.yaml', join(root, 'clusters/link.yaml'));
  await runBump(realTimeSandbox, ['--write']);
  expect([readRepository(root), lstatSync(join(root, 'clusters/link.yaml')).isSymbolicLink()]).toEqual([
    { [PATH]: EDITED },
    true,
  ]);

  writeFileSync(join(realTimeSandbox.directory, 'outside.yaml'), RELEASE);
  symlinkSync('../../outside.yaml', join(root, 'clusters/outside.yaml'));
  expect(await runBump(realTimeSandbox, ['--write'])).toMatchObject({
    code: 1,
    stderr: 'error: Cannot read clusters/outside.yaml: it is a symbolic link that leaves the repository\n',
  });
});

test("--format markdown gives each edit's reason, and keeps the repository's text inert", async ({
  realTimeSandbox,
}) => {
  writeRepository(realTimeSandbox, { 'clusters/@team `x` <b>#1.yaml': RELEASE });
  const { stdout } = await runBump(realTimeSandbox, ['--format', 'markdown']);
  expect(stdout).toContain('## Cluster Autoscaler for Kubernetes 1.35\n\n### `` clusters/@team `x` <b>#1.yaml:1 ``\n');
  expect(stdout).toContain(
    ': Rename `--max-empty-bulk-delete` to `--max-scale-down-parallelism`, because `v1.35.2` exits on',
  );
  expect(stdout).toContain('[1.35.2](https://github.com/kubernetes/autoscaler/releases/tag/cluster-autoscaler-1.35.2)');
  expect(stdout.replace(/(`+).+?\1(?!`)/g, '')).not.toMatch(/[@<]|#\d/);
});

test.for([
  [['bump', 'repo'], 'Pass --kubernetes-version or --cluster.'],
  [['bump', 'repo', '--kubernetes-version', '1.35', '--cluster', 'prod'], 'cannot be used with'],
  [['bump', 'missing', '--kubernetes-version', '1.35'], 'Cannot read missing: no such file or directory'],
])('rejects %j', async ([args, expectedError], { realTimeSandbox }) => {
  expect(await realTimeSandbox.runCli(args)).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(expectedError),
  });
});
