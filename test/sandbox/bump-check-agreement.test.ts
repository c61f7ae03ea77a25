// What `check` accepts, and that it agrees with `bump`, through the built CLI.
import { expect } from 'vitest';
import { buildAutoscalerObjects, buildUnrelatedDeployment } from '../../sandbox/cluster/install.ts';
import { computeDigest } from '../../sandbox/registry.ts';
import { formatManifests } from '../../src/app/enrolment/manifests.ts';
import { buildHelmRelease, readRepository, writeRepository } from '../support/repository.ts';
import { getStatusLabels, test } from '../support/sandbox.ts';

const buildManifests = (image, install = {}) => ({
  'autoscaler.yaml': formatManifests(buildAutoscalerObjects({ image, ...install })),
});

async function runCommand(sandbox, command, args = []) {
  const { code, json } = await sandbox.runCli([command, 'repo', '--kubernetes-version', '1.35', '--json', ...args]);
  const outcomes = json();
  const findings = outcomes.flatMap((outcome) =>
    outcome.findings.map((finding) => `${finding.severity} ${finding.code}`),
  );
  return { code, labels: getStatusLabels(outcomes), findings };
}

test.for([
  ['an older patch', 'v1.35.1', {}, [], 0, 'in-sync', 'info newer-patch'],
  [
    'an older patch with followPatches',
    'v1.35.1',
    { followPatches: true },
    [],
    2,
    'drifted/plan',
    'info release-notes',
  ],
  ['an older patch with --tag', 'v1.35.1', {}, ['--tag', 'v1.35.2'], 2, 'drifted/plan', 'info release-notes'],
  ['a release above the minor', 'v1.36.0', {}, ['--fail-on', 'blocked'], 2, 'blocked/too-new', 'info release-notes'],
  ["one architecture's digest", `v1.35.2@${computeDigest('amd64')}`, {}, [], 0, 'in-sync', 'warning digest-mismatch'],
  [
    "another patch's digest",
    `v1.35.1@${computeDigest('v1.35.0')}`,
    {},
    [],
    2,
    'drifted/plan',
    'warning digest-mismatch',
  ],
])('check on %s', async ([, image, config, args, code, label, finding], { realTimeSandbox }) => {
  await realTimeSandbox.configure(config);
  writeRepository(realTimeSandbox, buildManifests(image));
  expect(await runCommand(realTimeSandbox, 'check', args)).toEqual({
    code,
    labels: [label],
    findings: expect.arrayContaining([finding]),
  });
});

test('check rejects an older patch that the registry lacks', async ({ realTimeSandbox }) => {
  realTimeSandbox.registry.tags = ['v1.35.2'];
  writeRepository(realTimeSandbox, buildManifests('v1.35.1'));
  expect(await runCommand(realTimeSandbox, 'check')).toMatchObject({ code: 2, labels: ['drifted/no-image'] });
});

test.for([
  ['another Deployment', buildUnrelatedDeployment('cluster-autoscaler-placeholder')],
  ['a reference to the Deployment', { kind: 'VerticalPodAutoscaler', spec: { targetRef: { kind: 'Deployment' } } }],
])('check reads a role in a file that also has %s', async ([, object], { realTimeSandbox }) => {
  const objects = buildAutoscalerObjects({ image: 'v1.35.2', omittedResources: ['deviceclasses'] });
  writeRepository(realTimeSandbox, {
    'deployment.yaml': formatManifests(objects.slice(-1)),
    'support/objects.yaml': formatManifests([...objects.slice(0, -1), object]),
  });
  expect(await runCommand(realTimeSandbox, 'check')).toMatchObject({ code: 2, labels: ['blocked/missing-rbac'] });
});

const DERIVED_TAG = {
  'main.tf': `variable "cluster_version" {}
resource "helm_release" "autoscaler" {
  name    = "autoscaler"
  chart   = "cluster-autoscaler"
  version = "9.50.0"
  set = [
    { name = "autoDiscovery.clusterName", value = "prod" },
    { name = "image.tag", value = "v\${var.cluster_version}.0" },
  ]
}
`,
};
const SECRET_VALUES = `${buildHelmRelease()}    image: { tag: v1.34.5 }\n  valuesFrom: [{ kind: Secret, name: site }]\n`;

test.for([
  [
    'the digest of another release',
    buildManifests(`v1.35.2@${computeDigest('v1.34.5')}`),
    [],
    0,
    computeDigest('v1.35.2'),
  ],
  ['values in a Secret', { 'release.yaml': SECRET_VALUES }, [], 0, 'tag: v1.35.2'],
  ['a derived tag with --tag', DERIVED_TAG, ['--tag', 'v1.35.2'], 0, 'version = "9.54.0"'],
  ['a derived tag with --registry', DERIVED_TAG, ['--registry', 'mirror.localhost'], 0, 'mirror.localhost/autoscaling'],
  ['a flag that no release accepts', buildManifests('v1.34.5', { flags: ['--scan-interval=10'] }), [], 2, ':v1.35.2'],
])('bump and check agree on %s', async ([, files, args, code, expectedText], { realTimeSandbox }) => {
  const root = writeRepository(realTimeSandbox, files);
  const bumped = await runCommand(realTimeSandbox, 'bump', ['--write', args].flat());
  const checked = await runCommand(realTimeSandbox, 'check', args);
  expect([bumped.labels, bumped.code, checked.code]).toEqual([['updated/source-edited'], code, code]);
  expect(Object.values(readRepository(root)).join('')).toContain(expectedText);
});

test('bump does not exit with 0 while the registry cannot confirm its tag', async ({ realTimeSandbox }) => {
  realTimeSandbox.traffic.intercept((call, proceed) => (call.service === 'registry' ? { status: 403 } : proceed()));
  writeRepository(realTimeSandbox, buildManifests('v1.34.5'));
  expect(await runCommand(realTimeSandbox, 'bump', ['--write'])).toMatchObject({
    code: 2,
    findings: expect.arrayContaining(['error api-error']),
  });
});

test('a values file is not edited beside a release that is refused', async ({ realTimeSandbox }) => {
  const files = {
    'release.yaml': `${buildHelmRelease()}    image: { tag: "\${TAG}" }\n`,
    'tier/cluster-autoscaler-values.yaml': 'autoDiscovery:\n  clusterName: prod\nimage:\n  tag: v1.34.5\n',
  };
  const root = writeRepository(realTimeSandbox, files);
  const { labels } = await runCommand(realTimeSandbox, 'bump', ['--write']);
  expect([labels, readRepository(root)]).toEqual([['blocked/unsupported-source', 'blocked/unsupported-source'], files]);
});

test('a minor beyond the tables is not checked and never ready, but is updated', async ({ realTimeSandbox }) => {
  realTimeSandbox.registry.tags.push('v1.41.0');
  writeRepository(realTimeSandbox, buildManifests('v1.41.0'));
  const checked = await realTimeSandbox.runCli(['check', 'repo', '--kubernetes-version', '1.41']);
  expect([checked.code, checked.stdout.replace(/\s+/g, ' ')]).toEqual([
    0,
    expect.stringContaining('is newer than 1.37'),
  ]);

  await realTimeSandbox.configure({ ignoreFindings: ['not-checked'] });
  realTimeSandbox.addCluster({ version: '1.41', autoscaler: 'v1.35.2' });
  const planned = await realTimeSandbox.runCli(['plan', '--kubernetes-version', '1.41']);
  expect(planned.stdout).toContain('Not ready for Kubernetes 1.41 on 1 of 1 cluster: prod (not-checked).');
  expect(await realTimeSandbox.runSweep()).toMatchObject([
    { status: 'updated', findings: [{ code: 'not-checked' }, {}, {}] },
  ]);
});
