// The limits on HCL, Git hosts, credential files and secrets. Each CLI process has a heap of 96 MiB by default.
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { describe, expect } from 'vitest';
import { OUTDATED_CLUSTER } from '../support/fleet.ts';
import { addGitOpsCluster, test } from '../support/gitops.ts';
import { runDryRun } from '../support/sandbox.ts';

const MIB = 2 ** 20;
/** Stands for the content of a file that is a symbolic link to /dev/zero. */
const UNBOUNDED = Symbol('unbounded');
const UNBOUNDED_SCRIPT = '#!/bin/sh\nexec /bin/cat /dev/zero';
const CHECK = ['check', '.', '--kubernetes-version', '1.35'];
const RESOLVE = ['resolve', '--kubernetes-version', '1.35'];

const repeatText = (count, format) => Array.from({ length: count }, (_, index) => format(index)).join('');
const nestText = (depth, open, content, close) => open.repeat(depth) + content + close.repeat(depth);

/** Writes `files`, runs the CLI, and returns its output on one line. */
async function runWithFiles(sandbox, args, files = {}, env = {}) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(sandbox.directory, name);
    if (content === UNBOUNDED) symlinkSync('/dev/zero', path);
    else writeFileSync(path, content, { mode: 0o755 });
  }
  const { code, stdout, stderr } = await sandbox.runCli(args, {
    env: { NODE_OPTIONS: '--max-old-space-size=96', ...env },
  });
  expect(code, stderr).toBeOneOf([0, 1, 2]);
  return (stdout + stderr).replace(/\s+/g, ' ');
}

describe.concurrent('HCL', () => {
  const formatRelease = (tag = '"v1.33.4"', locals = '') =>
    `resource "helm_release" "ca" {\n  chart = "cluster-autoscaler"\n  set = [{ name = "image.tag", value = ${tag} }]\n}\nlocals {\n${locals}\n}\n`;
  const formatDoubling = (initial, double) =>
    formatRelease(
      'local.n40',
      `n0 = ${initial}\n${repeatText(40, (index) => `n${index + 1} = ${double(`local.n${index}`)}\n`)}`,
    );
  const formatResources = (byteCount) => {
    const resource = 'resource "aws_s3_bucket" "logs" {\n  bucket = "logs-${var.environment}"\n}\n';
    return resource.repeat(byteCount / resource.length);
  };
  const SPLIT = `split(",", "${'a,'.repeat(9000)}")`;
  const STEP_ERROR = /Cannot read main.tf: its HCL exceeds the limit of 1000000 parser steps/;
  const EXPANSION_ERROR = /main.tf expands to more than 25000 expressions/;

  test.for([
    ['above 4 MiB', formatRelease() + formatResources(4 * MIB + 100), /main.tf: larger than the limit of 4 MiB/],
    ['just below 4 MiB', formatRelease() + formatResources(4 * MIB - 1000), STEP_ERROR],
    ['with a million nested lists', formatRelease(nestText(1e6, '[', '', ']')), STEP_ERROR],
    ['with many comments', formatRelease() + '#\n'.repeat(300_000), /main.tf:1: .*more than 50000 elements/],
    ['with nested lists', formatRelease(nestText(1000, '[', '', ']')), /main.tf:3: .*more than 200 levels deep/],
    [
      'with nested template directives',
      formatRelease(`"${nestText(10_000, '%{if a}', 'x', '%{endif}')}"`),
      /main.tf:3: a template is nested more than 200 levels deep/,
    ],
    [
      'with a string that doubles',
      formatDoubling('"xx"', (name) => `"\${${name}}\${${name}}"`),
      /main.tf expands to more than 32 MiB/,
    ],
    ['with a conditional that doubles', formatDoubling('[1]', (name) => `var.a ? ${name} : ${name}`), EXPANSION_ERROR],
    [
      'with nested for expressions',
      formatRelease(nestText(6, '[for a in local.list : ', '1', ']'), 'list = [1, 2, 3, 4, 5, 6, 7, 8, 9]'),
      EXPANSION_ERROR,
    ],
    ['with a split in a loop', formatRelease(`[for a in ${SPLIT} : ${SPLIT}]`), EXPANSION_ERROR],
  ])('%s is rejected', async ([, text, expectedError], { sandbox }) => {
    expect(await runWithFiles(sandbox, CHECK, { 'main.tf': text })).toMatch(expectedError);
  });

  test('in many large files is rejected', async ({ sandbox }) => {
    const files = Object.fromEntries(
      Array.from({ length: 40 }, (_, index) => [`${index}.tf`, formatResources(MIB / 4)]),
    );
    expect(
      await runWithFiles(
        sandbox,
        CHECK,
        { 'main.tf': formatRelease(), ...files },
        { NODE_OPTIONS: '--max-old-space-size=192' },
      ),
    ).toMatch(/Cannot read \d+.tf: the HCL files together exceed the limit of 6000000 parser steps/);
  });
});

describe.concurrent('a Git host', () => {
  /** Without `content`, the result is only the header of the entry. */
  async function compressEntry(header, content) {
    const archive = pack();
    if (!content) {
      archive.entry(header).on('error', () => {});
      for await (const chunk of archive) return gzipSync(chunk);
    }
    archive.entry(header, content);
    archive.finalize();
    // An archive ends with two empty blocks.
    return gzipSync((await buffer(archive)).subarray(0, -1024));
  }
  // Concatenated gzip members are one stream.
  const repeatBytes = (count, bytes) => Buffer.concat(Array(count).fill(bytes));
  const repeatEntry = async (count, header, size = 0) =>
    repeatBytes(count, await compressEntry(header, Buffer.alloc(size)));
  const [ARCHIVE, FILE, LIST] = ['GET download', 'GET /contents/:path+', 'GET /pulls'];

  test.for([
    [
      'an archive that expands to 2 GiB',
      ARCHIVE,
      () => repeatEntry(128, { name: 'a/b' }, 16 * MIB),
      /more than 1024 MiB of files/,
    ],
    [
      'an archive with an entry of 2 GiB',
      ARCHIVE,
      () => compressEntry({ name: 'a/b', size: 2048 * MIB }),
      /more than 1024 MiB of files/,
    ],
    [
      'an archive with too much YAML',
      ARCHIVE,
      () => repeatEntry(7, { name: 'a/b.yaml' }, 16 * MIB),
      /more than 96 MiB of YAML and HCL/,
    ],
    ['an archive with too many files', ARCHIVE, () => repeatEntry(200_001, { name: 'a/b' }), /more than 200000 files/],
    [
      'an archive with too many directories',
      ARCHIVE,
      () => repeatEntry(200_001, { name: 'a/b', type: 'directory' }),
      /more than 200000 directories/,
    ],
    [
      'an archive with long paths',
      ARCHIVE,
      () => repeatEntry(500, { name: `a/${'b'.repeat(MIB)}` }),
      /more than 32 MiB of paths/,
    ],
    ['a large file', FILE, () => Buffer.alloc(33 * MIB), /autoscaler.yaml\S*: larger than the limit of 32 MiB/],
    [
      'large JSON',
      LIST,
      () => Buffer.alloc(17 * MIB, ' '),
      /pulls failed \(the response is larger than the limit of 16 MiB/,
    ],
    [
      'JSON with many values',
      LIST,
      () => `[${'{},'.repeat(5e6)}{}]`,
      /pulls cannot be read: more than 500000 JSON values/,
    ],
    ['JSON with a long list', LIST, () => `[${'{},'.repeat(2e5)}{}]`, /pulls cannot be read: .*100 items/],
    ['deeply nested JSON', LIST, () => nestText(200_000, '[', '', ']'), /pulls cannot be read: .*expected object/],
  ])('that sends %s is rejected', async ([, action, buildBody, expectedError], { sandbox, github }) => {
    await addGitOpsCluster(sandbox, github);
    const body = await buildBody();
    sandbox.traffic.injectFault({ action }, (response) => response.writeHead(200).end(body));
    const args = ['plan', 'prod', '--json', '--config', 'eks-autoscaler-sync.yaml'];
    expect(await runWithFiles(sandbox, args, {}, { GITHUB_TOKEN: github.token })).toMatch(expectedError);
  });
});

describe.concurrent('Docker', () => {
  test.for([
    ['an unbounded config.json', { 'config.json': UNBOUNDED }, /config.json: larger than the limit of 1 MiB/],
    [
      'a deeply nested config.json',
      { 'config.json': `{"auths":${nestText(500_000, '[', '', ']')}}` },
      /config.json does not have the expected JSON format/,
    ],
    [
      'a helper with unbounded output',
      { 'config.json': '{"credsStore":"test"}', 'docker-credential-test': UNBOUNDED_SCRIPT },
      /the output of docker-credential-test is larger than the limit of 1 MiB/,
    ],
  ])('with %s gives no login', async ([, files, expectedError], { sandbox }) => {
    sandbox.traffic.injectFault(
      { service: 'registry' },
      { status: 401, headers: { 'www-authenticate': 'Basic realm="a"' } },
    );
    const env = { DOCKER_CONFIG: sandbox.directory, PATH: sandbox.directory };
    expect(await runWithFiles(sandbox, RESOLVE, files, env)).toMatch(expectedError);
  });
});

describe.concurrent('a kubeconfig', () => {
  const formatKubeconfig = (server, { cluster, user }) =>
    JSON.stringify({
      'current-context': 'a',
      clusters: [{ name: 'a', cluster: { server, ...cluster } }],
      users: [{ name: 'a', user }],
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    });
  const FILE_ERROR = /Cannot read zero: larger than the limit of 1 MiB/;
  const OUTPUT_ERROR = /the output of \S+ is larger than the limit of 1 MiB/;

  test.for([
    ['unbounded content', { content: UNBOUNDED }, /Cannot read kubeconfig: larger than the limit of 4 MiB/],
    ['deep nesting', { content: nestText(100_000, '[', '', ']') }, /kubeconfig:1: .*(?:nest|depth)/i],
    ['an unbounded certificate-authority', { cluster: { 'certificate-authority': 'zero' } }, FILE_ERROR],
    ['an unbounded client-certificate', { user: { 'client-certificate': 'zero' } }, FILE_ERROR],
    ['an unbounded client-key', { user: { 'client-key': 'zero' } }, FILE_ERROR],
    ['an unbounded token-file', { user: { 'token-file': 'zero' } }, FILE_ERROR],
    ['a plugin with unbounded output', { user: { exec: { command: './plugin' } } }, OUTPUT_ERROR],
    [
      'a plugin with unbounded error output',
      { user: { exec: { command: '/bin/sh', args: ['-c', 'exec ./plugin >&2'] } } },
      OUTPUT_ERROR,
    ],
  ])('with %s is rejected', async ([, options, expectedError], { sandbox }) => {
    const { endpoint } = sandbox.addCluster(OUTDATED_CLUSTER).describe();
    const kubeconfig = options.content ?? formatKubeconfig(endpoint, options);
    const files = { kubeconfig, zero: UNBOUNDED, plugin: UNBOUNDED_SCRIPT };
    expect(await runWithFiles(sandbox, ['plan', 'prod', '--kubeconfig', 'kubeconfig'], files)).toMatch(expectedError);
  });

  test.for([
    ['is merged', '{ users: [{ name: b, user: { token-file: /dev/zero } }] }', /access-denied/, ['Bearer from-file']],
    ['is limited', UNBOUNDED, /Cannot read second: larger than the limit of 4 MiB/, []],
  ])('that is second in KUBECONFIG %s', async ([, second, expectedOutput, expectedHeaders], { sandbox }) => {
    const { endpoint } = sandbox.addCluster(OUTDATED_CLUSTER).describe();
    const files = {
      first: formatKubeconfig(endpoint, { user: { 'token-file': 'token' } }),
      second,
      token: 'from-file\n',
    };
    const args = ['plan', 'prod', '--context', 'a'];
    expect(await runWithFiles(sandbox, args, files, { KUBECONFIG: 'first:second' })).toMatch(expectedOutput);
    const calls = sandbox.traffic.listCalls({ service: 'kubernetes' });
    expect(new Set(calls.map(({ request }) => request.headers.authorization))).toEqual(new Set(expectedHeaders));
  });
});

test.for([
  ['AWS_CA_BUNDLE', {}, { AWS_CA_BUNDLE: 'zero' }],
  ['ca_bundle', { 'aws-config': '[default]\nca_bundle = zero\n' }, {}],
  ['caFile', {}, {}],
])('an unbounded %s is rejected', async ([setting, files, env], { sandbox }) => {
  sandbox.addCluster(OUTDATED_CLUSTER);
  await sandbox.configure({ registries: [{ host: new URL(sandbox.registry.url).host, caFile: 'zero' }] });
  const args = ['plan', 'prod', '--json', '--config', 'eks-autoscaler-sync.yaml'];
  expect(await runWithFiles(sandbox, args, { zero: UNBOUNDED, ...files }, env)).toMatch(
    new RegExp(`Cannot read ${setting} \\S*zero: larger than the limit of 4 MiB`),
  );
});

test.for([
  ['too large', 'x'.repeat(MIB), /The secret arn:\S+ is larger than the limit of 64 KiB/],
  ['deeply nested', nestText(30_000, '[', '', ']'), /The secret arn:\S+ must hold a token/],
])('a secret that is %s is rejected', async ([, text, expectedError], { sandbox, github }) => {
  await addGitOpsCluster(sandbox, github);
  for (const arn of sandbox.aws.secrets.keys()) sandbox.aws.secrets.set(arn, text);
  expect(JSON.stringify(await runDryRun(sandbox))).toMatch(expectedError);
});
