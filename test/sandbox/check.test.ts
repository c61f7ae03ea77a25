import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';
import { describe, expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { buildAutoscalerObjects, buildUnrelatedDeployment } from '../../sandbox/cluster/install.ts';
import { computeDigest } from '../../sandbox/registry.ts';
import { formatManifests } from '../../src/app/enrolment/manifests.ts';
import { getFindingCodes, ECR_HOST, getStatusLabels, test, UPSTREAM } from '../support/sandbox.ts';

const objectsWithoutSliceRule = buildAutoscalerObjects({ image: 'v1.34.5', omittedResources: ['resourceslices'] });
const [, , role, binding, deployment] = buildAutoscalerObjects({ image: 'v1.34.5' });
const manifestYaml = formatManifests(objectsWithoutSliceRule);

const runCheck = (realTimeSandbox, input, ...args) =>
  realTimeSandbox.runCli(['check', '-', '--kubernetes-version', '1.35', '--json', ...args], {
    input: Array.isArray(input) ? formatManifests(input) : input,
  });

function writeFiles(realTimeSandbox, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(realTimeSandbox.directory, name)), { recursive: true });
    writeFileSync(join(realTimeSandbox.directory, name), content);
  }
}

test('selects the image and runs the preflight with no cluster and no AWS call', async ({ realTimeSandbox }) => {
  const { code, json } = await runCheck(realTimeSandbox, [role, binding, deployment]);
  expect([code, json()]).toMatchObject([
    2,
    [
      {
        cluster: 'kube-system/cluster-autoscaler',
        kubernetesVersion: '1.35',
        reason: 'plan',
        desiredImage: `${UPSTREAM}:v1.35.2`,
      },
    ],
  ]);
  expect(realTimeSandbox.traffic.calls.filter(({ service }) => service !== 'registry')).toEqual([]);
});

test.for([
  ['passes', {}, 0, 'in-sync'],
  ['passes where a webhook may inject the region', { container: { env: [] } }, 0, 'in-sync'],
  ['is blocked by a missing rule', { omittedResources: ['resourceslices'] }, 2, 'blocked/missing-rbac'],
  ['is blocked by a removed flag', { flags: ['--max-empty-bulk-delete=5'] }, 2, 'blocked/removed-flag'],
])(
  'a pull request that already has the desired image %s',
  async ([, overrides, expectedExitCode, expectedLabel], { realTimeSandbox }) => {
    const { code, json } = await runCheck(realTimeSandbox, buildAutoscalerObjects({ image: 'v1.35.2', ...overrides }));
    expect([code, ...getStatusLabels(json())]).toEqual([expectedExitCode, expectedLabel]);
  },
);

test.for([
  ['a release that does not exist', { image: 'v1.35.20' }, 'drifted/no-image', []],
  [
    "a new tag with the old one's digest",
    { image: `v1.35.2@${computeDigest('v1.34.5')}` },
    'drifted/plan',
    ['digest-mismatch'],
  ],
  [
    'a strategy that stops scaling',
    { image: 'v1.35.2', spec: { strategy: { type: 'Recreate' } } },
    'in-sync',
    ['unsafe-strategy'],
  ],
])('reports %s', async ([, overrides, expectedLabel, expectedWarnings], { realTimeSandbox }) => {
  const outcomes = (await runCheck(realTimeSandbox, buildAutoscalerObjects(overrides))).json();
  expect([...getStatusLabels(outcomes), getFindingCodes(outcomes[0], 'warning')]).toEqual([
    expectedLabel,
    expectedWarnings,
  ]);
});

test('evaluates a HelmRelease without rendering it', async ({ realTimeSandbox }) => {
  const spec = { chart: { spec: { chart: 'cluster-autoscaler', version: '9.46.6' } } };
  const { code, json } = await runCheck(realTimeSandbox, [{ kind: 'HelmRelease', metadata: { name: 'ca' }, spec }]);
  expect([code, json()]).toMatchObject([
    2,
    [{ reason: 'missing-rbac', image: `${UPSTREAM}:v1.32.0`, source: 'standard input:1' }],
  ]);
});

describe('a tag that the registry does not confirm', () => {
  const objects = buildAutoscalerObjects({ image: 'v1.35.99' });

  test.for([
    [
      'denies every request',
      { service: 'registry' },
      401,
      /Could not list the tags of \S+: \S+ returned HTTP 401, and no login is configured/,
    ],
    ['is unavailable', { service: 'registry' }, 503, /returned HTTP 503/],
    ['has no tag listing', { action: 'GET tags' }, 405, /returned HTTP 405/],
    ['denies manifests', { action: 'HEAD manifests' }, 403, /Could not check the manifest of \S+:v1\.35\.2/],
  ])('fails if the registry %s', async ([, filter, status, expectedMessage], { realTimeSandbox }) => {
    realTimeSandbox.traffic.injectFault(filter, { status });
    const { code, json } = await runCheck(realTimeSandbox, objects);
    expect([code, getStatusLabels(json()), json()[0].findings]).toEqual([
      1,
      ['failed/api-error'],
      [{ code: 'not-checked', severity: 'warning', message: expect.stringMatching(expectedMessage) }],
    ]);
  });

  test('fails if ECR denies the listing', async ({ realTimeSandbox }) => {
    await realTimeSandbox.configure({ discoveryRegistryURL: ECR_HOST });
    realTimeSandbox.traffic.injectFault({ action: 'ListImages' }, buildAwsError(400, 'AccessDeniedException'));
    const { code, json } = await runCheck(realTimeSandbox, objects);
    expect([code, json()[0].findings[0].message]).toEqual([1, expect.stringContaining('ecr:ListImages')]);
  });

  test.for([[[]], [['v1.34.3']]])('is drift if the registry lists only %j', async ([tags], { realTimeSandbox }) => {
    realTimeSandbox.registry.tags = tags;
    const { code, json } = await runCheck(realTimeSandbox, objects);
    expect([code, ...getStatusLabels(json()), json()[0].desiredImage]).toEqual([2, 'drifted/no-image', undefined]);
  });

  test('passes if `ignoreFindings` has not-checked', async ({ realTimeSandbox }) => {
    await realTimeSandbox.configure({ ignoreFindings: ['not-checked'] });
    realTimeSandbox.traffic.injectFault({ service: 'registry' }, { status: 401 });
    const { code, json } = await runCheck(realTimeSandbox, objects);
    expect([code, getFindingCodes(json()[0], 'info')]).toEqual([0, ['not-checked']]);
  });

  test('passes with --tag, with a warning if a pinned digest is unchecked', async ({ realTimeSandbox }) => {
    realTimeSandbox.traffic.injectFault({ service: 'registry' }, { status: 401 });
    const pinnedObjects = buildAutoscalerObjects({ image: `v1.35.2@${computeDigest('v1.35.2')}` });
    const { code, json } = await runCheck(realTimeSandbox, pinnedObjects, '--tag', 'v1.35.2');
    expect([code, getFindingCodes(json()[0], 'warning')]).toEqual([0, ['not-checked']]);
  });
});

test('--tag checks one exact release, with no registry request', async ({ realTimeSandbox }) => {
  const { code } = await runCheck(realTimeSandbox, buildAutoscalerObjects({ image: 'v1.35.0' }), '--tag', 'v1.35.0');
  expect([code, realTimeSandbox.traffic.calls]).toEqual([0, []]);
});

describe('the RBAC in the files', () => {
  const buildBinding = (overrides) => ({
    ...binding,
    metadata: { name: 'more' },
    roleRef: { kind: 'ClusterRole', name: 'more' },
    ...overrides,
  });
  const sliceRule = { apiGroups: ['resource.k8s.io'], resources: ['resourceslices'], verbs: ['list', 'watch'] };
  const buildObjectsWithExtraRole = (ruleOverrides, bindingOverrides) => [
    ...objectsWithoutSliceRule,
    { ...role, metadata: { name: 'more' }, rules: [{ ...sliceRule, ...ruleOverrides }] },
    buildBinding(bindingOverrides),
  ];

  test.for([
    ['a second role', buildObjectsWithExtraRole()],
    ['wildcards', buildObjectsWithExtraRole({ apiGroups: ['*'], resources: ['*'], verbs: ['*'] })],
    [
      'a group',
      buildObjectsWithExtraRole({}, { subjects: [{ kind: 'Group', name: 'system:serviceaccounts:kube-system' }] }),
    ],
    ['cluster-admin', [buildBinding({ roleRef: { kind: 'ClusterRole', name: 'cluster-admin' } }), deployment]],
    ['a Deployment with no namespace', [role, binding, { ...deployment, metadata: { name: 'cluster-autoscaler' } }]],
  ])('grants access through %s', async ([, objects], { realTimeSandbox }) => {
    const [outcome] = (await runCheck(realTimeSandbox, objects)).json();
    expect([outcome.cluster, outcome.reason, getFindingCodes(outcome, 'warning')]).toEqual([
      'kube-system/cluster-autoscaler',
      'plan',
      [],
    ]);
  });

  test.for([
    ['a rule for one name', buildObjectsWithExtraRole({ resourceNames: ['one'] })],
    ['a rule in another group', buildObjectsWithExtraRole({ apiGroups: [''] })],
    ['a binding in one namespace', buildObjectsWithExtraRole({}, { kind: 'RoleBinding' })],
    [
      "another account's binding",
      buildObjectsWithExtraRole(
        {},
        { subjects: [{ kind: 'ServiceAccount', name: 'cluster-autoscaler', namespace: 'other' }] },
      ),
    ],
  ])('does not grant access through %s', async ([, objects], { realTimeSandbox }) => {
    expect(getStatusLabels((await runCheck(realTimeSandbox, objects)).json())).toEqual(['blocked/missing-rbac']);
  });

  test.for([
    [/no ClusterRoleBinding for the service account kube-system\/cluster-autoscaler/, [deployment]],
    [/the files lack the ClusterRole cluster-autoscaler/, [binding, deployment]],
    [
      /is aggregated in the cluster/,
      [{ ...role, rules: null, aggregationRule: { clusterRoleSelectors: [] } }, binding, deployment],
    ],
  ])('is not checked if it is incomplete: %s', async ([expectedMessage, objects], { realTimeSandbox }) => {
    const [{ reason, findings }] = (await runCheck(realTimeSandbox, objects)).json();
    expect([reason, findings[0]]).toMatchObject([
      'plan',
      { code: 'not-checked', message: expect.stringMatching(expectedMessage) },
    ]);
  });
});

describe('input files', () => {
  const omitSource = (stdout) => stdout.replace(/"source": ".*"/, '');
  const list = { apiVersion: 'v1', kind: 'List', items: objectsWithoutSliceRule };
  const verbs = ['get', 'list', 'watch'];
  const listWithSharedArrays = JSON.parse(JSON.stringify(list), (key, value) =>
    key === 'verbs' && value.join() === verbs.join() ? verbs : value,
  );

  test.for([
    ['a byte order mark and CRLF', `\uFEFF${manifestYaml.replaceAll('\n', '\r\n')}`],
    ['UTF-16, as PowerShell writes it', Buffer.from(`\uFEFF${manifestYaml}`, 'utf16le')],
    ['comments and empty documents', `---\n# Source: a.yaml\n---\n\n---\n${manifestYaml}...\n---\n`],
    ['kind: List', dump(list, { noRefs: true })],
    ['JSON', JSON.stringify(list, undefined, '\t')],
    ['a JSON array', JSON.stringify(objectsWithoutSliceRule)],
    ['anchors', dump(listWithSharedArrays)],
    ['a merge key', manifestYaml.replace(/^kind: Deployment$/m, '<<: { kind: Deployment }')],
    [
      'unrelated objects, complete or partial',
      `replicas: 3\n---\nkind: Deployment\nmetadata: { name: patch }\n---\n${formatManifests([buildUnrelatedDeployment('app')])}---\n${manifestYaml}`,
    ],
    [
      'a repeated key, of which the last applies',
      manifestYaml.replace(/^kind: Deployment$/m, 'kind: Job\nkind: Deployment'),
    ],
    [
      'a bracket at the indentation of its key',
      manifestYaml.replace(
        /^( +)command:\n(?: +- .*\n)+/m,
        '$1command: [\n$1"./cluster-autoscaler",\n"--cloud-provider=aws"\n$1]\n',
      ),
    ],
    ['an unrelated document that is invalid', `${manifestYaml}---\nRole: !Ref [\n`],
    ['the same objects twice', `${manifestYaml}---\n${manifestYaml}`],
  ])('with %s give the same result', async ([, input], { realTimeSandbox }) => {
    const [expected, actual] = [await runCheck(realTimeSandbox, manifestYaml), await runCheck(realTimeSandbox, input)];
    expect([actual.stderr, omitSource(actual.stdout), getStatusLabels(actual.json())]).toEqual([
      '',
      omitSource(expected.stdout),
      ['blocked/missing-rbac'],
    ]);
  });

  test('in several files and directories give the same result', async ({ realTimeSandbox }) => {
    writeFiles(realTimeSandbox, {
      'ca/role.yml': formatManifests(objectsWithoutSliceRule.slice(0, 3)),
      'ca/deep/binding.json': JSON.stringify(binding),
      'ca/README.md': '{{',
      'ca/.git/x.yaml': '{{',
      'app.txt': formatManifests([deployment]),
    });
    const { stdout } = await realTimeSandbox.runCli([
      'check',
      'ca',
      'app.txt',
      '--kubernetes-version',
      '1.35',
      '--json',
    ]);
    expect(omitSource(stdout)).toBe(omitSource((await runCheck(realTimeSandbox, manifestYaml)).stdout));
  });

  test.for([
    ['nothing', '', /holds no Kubernetes objects/],
    ['broken YAML', 'kind: Deployment\nmetadata: [cluster-autoscaler\n', /^error: standard input:\d: /],
    [
      'a no-break space',
      manifestYaml.replace('kind: ClusterRoleBinding', 'kind:\u00A0ClusterRoleBinding'),
      /no-break space \(U\+00A0\)/,
    ],
    [
      'an error after skipped documents',
      `kind: A\n---\nkind: B\nb: [\n---\nkind: Deployment\nname: cluster-autoscaler: x\n`,
      /standard input:7: bad indentation/,
    ],
    [
      'a malformed autoscaler',
      [{ ...deployment, spec: { ...deployment.spec, replicas: 'two' } }],
      /standard input:9: spec.replicas: expected number.*found "two"/,
    ],
    [
      "two clusters' roles",
      [...objectsWithoutSliceRule, role],
      /standard input:\d+: the ClusterRole cluster-autoscaler differs from the one at standard input:\d+/,
    ],
  ])('with %s are rejected, with the location and the cause', async ([, input, expectedError], { realTimeSandbox }) => {
    expect(await runCheck(realTimeSandbox, input)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(expectedError),
    });
  });

  test('that do not exist are distinguished from files with no autoscaler', async ({ realTimeSandbox }) => {
    expect((await realTimeSandbox.runCli(['check', 'missing.yaml', '--kubernetes-version', '1.35'])).stderr).toBe(
      'error: Cannot read missing.yaml: no such file or directory\n',
    );
    expect(getStatusLabels((await runCheck(realTimeSandbox, [buildUnrelatedDeployment('app')])).json())).toEqual([
      'skipped/no-autoscaler',
    ]);
  });
});
