import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { buildAutoscalerDeployment, UPSTREAM } from '../../../sandbox/cluster/install.ts';
import { deploymentSchema, findAutoscalers } from '../../../src/adapters/kubernetes/deployment.ts';
import { formatDeploymentFix } from '../../../src/domain/autoscaler/fixes/deployment-fix.ts';
import { detectInstallMethod } from '../../../src/domain/autoscaler/install-method.ts';
import { listRequirements } from '../../../src/domain/preflight/access.ts';
import { checkCompatibility, checkStrategy } from '../../../src/domain/preflight/preflight.ts';

const RELEASE = { 'meta.helm.sh/release-name': 'ca' };
const CHART = { 'helm.sh/chart': 'cluster-autoscaler-9.53.0' };
const LAST_APPLIED = { 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
const HELM_PROVIDER = 'terraform-provider-helm_v3.1.2_x5';
const DIGEST = `sha256:${'a'.repeat(64)}`;

function createAutoscaler(overrides, install = {}) {
  const [autoscaler] = findAutoscalers(
    deploymentSchema.parse(buildAutoscalerDeployment({ image: 'v1.32.7', ...install })),
  );
  return { ...autoscaler, kubeContext: 'prod', ...overrides };
}

test.for([
  [{}, { kind: 'live-object' }],
  [{ kubeContext: undefined }, { kind: 'manifest' }],
  [{ annotations: LAST_APPLIED }, { kind: 'manifest' }],
  [
    { annotations: LAST_APPLIED, labels: CHART },
    { kind: 'chart-values', chartVersion: '9.53.0' },
  ],
  [{ annotations: RELEASE, labels: { 'helm.sh/chart': 'custom-9.53.0' } }, { kind: 'chart-values' }],
  [{ annotations: RELEASE, managers: ['helm', 'Terraform'] }, { kind: 'chart-values' }],
  [{ annotations: { ...RELEASE, 'objectset.rio.cattle.io/id': 'addons' } }, { kind: 'manifest' }],
  [{ annotations: RELEASE, managers: [HELM_PROVIDER, 'argocd-controller'] }, { kind: 'chart-values' }],
  [{ managers: ['terraform-provider-helm_v2.17.0_x5'] }, { kind: 'terraform-helm', setSyntax: 'blocks' }],
  [{ managers: ['terraform-provider-helm_v2.17.0_x5', HELM_PROVIDER] }, { kind: 'terraform-helm', setSyntax: 'list' }],
  [{ managers: ['HashiCorp'] }, { kind: 'terraform-deployment' }],
  [{ managers: ['HashiCorp'], annotations: LAST_APPLIED }, { kind: 'terraform-manifest' }],
])('detectInstallMethod of %j is %j', ([overrides, expectedMethod]) => {
  expect(detectInstallMethod(createAutoscaler(overrides))).toEqual(expectedMethod);
});

test.for([
  { managers: ['argocd-controller'] },
  { managers: ['argocd-controller'], labels: { 'helm.sh/chart': 'cluster-autoscaler-9.35.0' } },
  { labels: { 'helm.toolkit.fluxcd.io/name': 'ca', ...CHART } },
  { labels: { 'keel.sh/policy': 'patch' } },
  { ownerReference: 'Autoscaler main' },
  { kubeContext: undefined },
])('no fix for %j is a kubectl command', (overrides) => {
  const install = { flags: ['--parallel-drain'], container: { env: [] }, spec: { strategy: { type: 'Recreate' } } };
  const autoscaler = createAutoscaler(overrides, install);
  const denied = listRequirements(autoscaler, '1.35.0').slice(0, 1);
  const findings = [...checkCompatibility({ autoscaler, version: '1.35.0', denied }), ...checkStrategy(autoscaler)];
  expect(findings.map(({ fix }) => fix)).toEqual(Array(4).fill(expect.stringMatching(/^#(?![^]*kubectl)/)));
});

test.for([
  ['localhost:5000/ca:1.35', { repository: 'localhost:5000/ca', tag: '1.35' }],
  [`${UPSTREAM}:v1.35.0@${DIGEST}`, { repository: UPSTREAM, tag: `v1.35.0@${DIGEST}` }],
  [`${UPSTREAM}@${DIGEST}`, { repository: UPSTREAM, tag: `latest@${DIGEST}` }],
])('the chart values for %s are %j', ([image, expectedValues]) => {
  expect(load(formatDeploymentFix(createAutoscaler({ labels: CHART }), { image }))).toEqual({ image: expectedValues });
});

test.for([
  [{}, { replicaCount: 1 }],
  [{ 'eks-autoscaler-sync/state': '{}' }, { replicaCount: 1, image: { repository: UPSTREAM, tag: 'v1.32.7' } }],
])('with the annotations %j, the values of a fix are %j', ([annotations, expectedValues]) => {
  const autoscaler = createAutoscaler({ labels: CHART, annotations });
  expect(load(formatDeploymentFix(autoscaler, { replicas: 1 }))).toEqual(expectedValues);
});

test("a `set` value escapes Terraform's templates and Helm's separator", () => {
  const assignedFlag = { name: 'expander', value: '${file("a")},%{b}' };
  expect(formatDeploymentFix(createAutoscaler({ managers: [HELM_PROVIDER] }), { assignedFlag })).toContain(
    '{ name = "extraArgs.expander", value = "$${file(\\"a\\")}\\\\,%%{b}" }',
  );
});

test('a replacement flag keeps its value, and the fix warns if the running release rejects it', () => {
  const autoscaler = createAutoscaler({ labels: CHART }, { image: 'v1.32.0', flags: ['--lease-resource-name', 'ca'] });
  const [{ fix }] = checkCompatibility({ autoscaler, version: '1.33.4', denied: [] });
  expect(load(fix)).toEqual({ extraArgs: { 'leader-elect-resource-name': 'ca' } });
  expect(fix).toMatch(/The running v1.32.0 exits on it[^]*Delete lease-resource-name from extraArgs/);
});
