import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { load } from 'js-yaml';
import { expect } from 'vitest';
import { test, UPSTREAM } from '../support/sandbox.ts';

async function runResolve(realTimeSandbox, text) {
  await realTimeSandbox.configure(text);
  return realTimeSandbox.runCli(['resolve', '--kubernetes-version', '1.30']);
}

test.for([
  ['an unquoted 1.30', 'autoscalerImageTagOverride: 1.30', `${UPSTREAM}:1.30`],
  [
    'an unquoted minor as a key',
    'discoveryRegistryURL: 127.0.0.1:1\nfallbackTags:\n  1.30: v1.30.9',
    `${UPSTREAM}:v1.30.9`,
  ],
  [
    'a byte order mark, CRLF and comments',
    '\uFEFF# comment\r\n---\r\nautoscalerImageTagOverride: x # pinned\r\n---\r\n',
    `${UPSTREAM}:x`,
  ],
  ['JSON', '{\n\t"autoscalerImageTagOverride": "x"\n}', `${UPSTREAM}:x`],
  [
    'a scheme and a slash',
    'autoscalerImageTagOverride: x\nautoscalerRegistryURL: HTTPS://Mirror.example.com/k8s/',
    'mirror.example.com/k8s/autoscaling/cluster-autoscaler:x',
  ],
  [
    'anchors, and a list that is commented out',
    'autoscalerImageTagOverride: &pin x\nignoreFindings:\n# - stale\noverrides:\n- &a { match: {}, autoscalerImageTagOverride: *pin }\n- { <<: *a, mode: off }',
    `${UPSTREAM}:x`,
  ],
])('parses a file with %s', async ([, text, image], { realTimeSandbox }) => {
  expect(await runResolve(realTimeSandbox, text)).toMatchObject({ code: 0, stdout: `${image}\n` });
});

test('an account id keeps its leading zeros', async ({ realTimeSandbox }) => {
  await realTimeSandbox.configure('accounts: [001234567012]\nmode: off');
  realTimeSandbox.addCluster({ account: '001234567012', version: '1.35' });
  expect((await realTimeSandbox.runCli(['plan', '--json'])).json()).toMatchObject([
    { cluster: expect.stringContaining(':001234567012:'), reason: 'off' },
  ]);
});

test.for(['', '\n# nothing yet\n', '---\n'])(
  'applies the defaults for the empty file %j',
  async (text, { realTimeSandbox }) => {
    await realTimeSandbox.configure(text);
    expect(await realTimeSandbox.runCli(['plan'])).toMatchObject({ code: 0, stdout: 'No clusters were found.\n' });
  },
);

test.for([
  [
    'mode: report\naccounts:\n  - 111111111111\n  - 1234567012',
    ':4: accounts[1]: expected an account id of 12 digits, found "1234567012"',
  ],
  ['accounts: [1.11111E+11]', ':1: accounts[0]: expected an account id of 12 digits, found "1.11111E+11"'],
  ['mode: report\nmode: apply', ':2: duplicated mapping key'],
  ['mode: report\n---\nmode: apply', ':3: expected one YAML document, found a second'],
  ['overrides:\n  - match: { nmae: qa }', ':2: overrides[0].match.nmae: unknown key'],
  ['mode:', ':1: mode: expected one of'],
  ['rolloutTimeoutSeconds: 5m', ':1: rolloutTimeoutSeconds: expected a number'],
  ['fallbackTags: { 1.30: v1.31.0 }', ':1: fallbackTags.1.30: expected a release of that minor'],
])('rejects %j with the line number and the cause', async ([text, expectedError], { realTimeSandbox }) => {
  expect(await runResolve(realTimeSandbox, text)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`eks-autoscaler-sync.yaml${expectedError}`),
  });
});

test('rejects a configuration file with the extension .yml', async ({ realTimeSandbox }) => {
  renameSync(
    join(realTimeSandbox.directory, 'eks-autoscaler-sync.yaml'),
    join(realTimeSandbox.directory, 'eks-autoscaler-sync.yml'),
  );
  expect((await realTimeSandbox.runCli(['plan'])).stderr).toMatch(/Rename eks-autoscaler-sync.yml/);
});

test('the JSON Schema accepts the documented example and unquoted scalars, and rejects unknown keys and values', () => {
  const isValid = new Ajv({ allowUnionTypes: true }).compile(
    JSON.parse(readFileSync('eks-autoscaler-sync.schema.json', 'utf8')),
  );
  const example = load(/```yaml\n([^`]+)/.exec(readFileSync('docs/reference/configuration.md', 'utf8'))[1]);
  const unquotedScalars = { accounts: [111111111111], rollback: false, autoscalerImageTagOverride: 1.3 };
  expect([example, unquotedScalars, { mdoe: 'off' }, { mode: 'dry' }].map((config) => isValid(config))).toEqual([
    true,
    true,
    false,
    false,
  ]);
});
