import { describe, expect } from 'vitest';
import { parseManifests } from '../../sandbox/cluster/handle.ts';
import { buildEnrolmentRbac, DEFAULT_ENROLMENT } from '../../src/app/enrolment/rbac.ts';
import { buildRoleAndBinding } from '../../src/domain/model/rbac.ts';
import { getFindingCodes, getStatusLabels, listWriteCalls, runDryRun, test, UPSTREAM } from '../support/sandbox.ts';

const DRA_RESOURCES = ['resourceclaims', 'resourceslices', 'deviceclasses'];

/** Plans the update of an install from v1.29.5 to `tag`, on a cluster of the tag's minor. */
async function runDryRunTo(sandbox, tag, install = {}, options = {}) {
  const version = /1\.\d+/.exec(tag)?.[0] ?? '1.35';
  const tags = { 'eks-autoscaler-sync:image-tag': tag };
  const cluster = sandbox.addCluster({ version, tags, autoscaler: { image: 'v1.29.5', ...install }, ...options });
  return Object.assign(await runDryRun(sandbox), { fakeCluster: cluster });
}

const filterFindings = (outcome, code) => outcome.findings.filter((finding) => finding.code === code);

describe("the autoscaler's RBAC", () => {
  test('is reviewed for subresources and for named objects', async ({ sandbox }) => {
    const outcome = await runDryRunTo(sandbox, 'v1.35.0', { omittedResources: ['pods/eviction', 'leases', 'events'] });
    expect(outcome.reason).toBe('missing-rbac');
    expect(filterFindings(outcome, 'missing-rbac')).toMatchObject([
      {
        severity: 'error',
        message: expect.stringMatching(/create pods\/eviction.*update leases \(coordination.k8s.io\)/),
      },
      { severity: 'warning', message: expect.stringContaining(' events') },
    ]);
  });

  const SUBJECT = { kind: 'ServiceAccount', namespace: 'kube-system', name: 'cluster-autoscaler' };
  const buildGrant = (metadata, [group, resource], subject = SUBJECT) =>
    buildRoleAndBinding(metadata, [{ apiGroups: [group], resources: [resource], verbs: ['*'] }], subject);
  const OWN_ROLE = { namespace: 'kube-system', name: 'cluster-autoscaler' };
  const [CONFIG_MAPS, STORAGE, ALL] = [
    ['', 'configmaps'],
    ['storage.k8s.io', '*'],
    ['*', '*'],
  ];
  const STORAGE_RESOURCES = ['csinodes', 'csidrivers'];

  // Each row has the resources that the ClusterRole omits, further objects, the number of reviews and the reason.
  test.for([
    ['its ClusterRole', [], [], 0, 'plan'],
    ['its ClusterRole and its Role', ['configmaps'], buildGrant(OWN_ROLE, CONFIG_MAPS), 0, 'plan'],
    ['a role with another name', STORAGE_RESOURCES, buildGrant({ name: 'extra' }, STORAGE), 4, 'plan'],
    ['a Role, for cluster-wide access', STORAGE_RESOURCES, buildGrant(OWN_ROLE, STORAGE), 4, 'missing-rbac'],
    [
      'a binding of another subject',
      [],
      buildGrant({ name: SUBJECT.name }, ALL, { ...SUBJECT, namespace: 'other' }),
      47,
      'missing-rbac',
    ],
  ])('is evaluated with %s', async ([, omittedResources, objects, reviewCount, reason], { sandbox }) => {
    await sandbox.addCluster({ version: '1.34', autoscaler: { image: 'v1.33.4', omittedResources } }).apply(objects);
    expect((await runDryRun(sandbox)).reason).toBe(reason);
    expect(sandbox.traffic.listCalls({ action: 'POST subjectaccessreviews' })).toHaveLength(reviewCount);
  });

  test.for(['clusterrolebindings', 'clusterroles'])(
    'has the same findings if the enrolment may not read %s',
    async (resource, { sandbox }) => {
      const { findings } = await runDryRunTo(sandbox, 'v1.35.0', { omittedResources: ['leases', 'events', 'jobs'] });
      sandbox.traffic.injectFault({ action: `GET ${resource}` }, { status: 403 });
      expect(await runDryRun(sandbox)).toMatchObject({ reason: 'missing-rbac', findings });
    },
  );

  test('is granted by the fix, which names the first chart version with the rule', async ({ sandbox }) => {
    const outcome = await runDryRunTo(sandbox, 'v1.35.0', {
      omittedResources: ['volumeattachments', ...DRA_RESOURCES],
      metadata: { annotations: { 'meta.helm.sh/release-name': 'ca' } },
    });
    const [{ fix }] = filterFindings(outcome, 'missing-rbac');
    expect(fix).toContain('Helm chart to 9.54.0');
    await outcome.fakeCluster.apply(parseManifests(/'([^]*)'/.exec(fix)[1])[0].items);
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['updated']);
  });
});

describe('a region', () => {
  test('is found when a webhook injected it into the pod', async ({ sandbox }) => {
    const { fakeCluster, findings } = await runDryRunTo(sandbox, 'v1.35.0', { container: { env: [] } });
    expect(findings[0].fix).toContain(
      '{"name":"cluster-autoscaler","env":[{"name":"AWS_REGION","value":"eu-west-1"}]}',
    );
    const [pod] = structuredClone((await fakeCluster.admin('GET', '/api/v1/pods')).body.items);
    pod.spec.containers[0].env = [{ name: 'AWS_REGION', value: 'eu-west-1' }];
    await fakeCluster.apply([{ apiVersion: 'v1', kind: 'Pod', ...pod }]);
    expect((await runDryRun(sandbox)).reason).toBe('plan');
  });
});

test('a paused Deployment is not written', async ({ sandbox }) => {
  await sandbox.addCluster({ version: '1.34', autoscaler: 'v1.33.4' }).patch({ spec: { paused: true } });
  expect(getStatusLabels(await sandbox.runSweep())).toEqual(['blocked/paused']);
});

test.for([400, 403, 422])(
  'an admission policy that returns %i for the dry run blocks the update',
  async (status, { sandbox }) => {
    sandbox.traffic.injectFault({ action: 'PATCH deployments' }, { status, body: { message: 'only signed images' } });
    sandbox.addCluster({ version: '1.34', autoscaler: 'v1.33.4' });
    const [outcome] = await sandbox.runSweep();
    expect([outcome.reason, outcome.findings[0].message]).toEqual([
      'admission-denied',
      expect.stringContaining('only signed images'),
    ]);
    expect(listWriteCalls(sandbox)).toEqual([]);
  },
);

test('`ignoreFindings` lowers the listed code to info', async ({ sandbox }) => {
  await sandbox.configure({ ignoreFindings: ['missing-region'] });
  const outcome = await runDryRunTo(sandbox, 'v1.35.0', { container: { env: [] }, flags: ['--parallel-drain'] });
  expect([getFindingCodes(outcome), getFindingCodes(outcome, 'info')[0]]).toEqual([['removed-flag'], 'missing-region']);
});

test('a denied check is a warning in a plan, and prevents a write', async ({ sandbox }) => {
  for (const action of ['GET clusterroles', 'POST subjectaccessreviews'])
    sandbox.traffic.injectFault({ action }, { status: 403, body: { message: 'forbidden' } });
  const enrolment = buildEnrolmentRbac({ ...DEFAULT_ENROLMENT, readOnly: true });
  const outcome = await runDryRunTo(sandbox, 'v1.34.3', {}, { enrolment });
  expect([outcome.reason, getFindingCodes(outcome, 'warning')]).toEqual(['plan', ['not-checked', 'not-checked']]);
  expect([getStatusLabels(await sandbox.runSweep()), listWriteCalls(sandbox)]).toEqual([['failed/access-denied'], []]);
});

test('`plan` and `sync` print both images, the findings and the release notes between them', async ({
  realTimeSandbox,
}) => {
  realTimeSandbox.addCluster({ version: '1.34', autoscaler: { image: 'v1.32.7', omittedResources: ['events'] } });
  for (const command of ['plan', 'sync']) {
    const { stdout } = await realTimeSandbox.runCli([command, 'prod']);
    expect(stdout).toContain(`before  ${UPSTREAM}:v1.32.7\n  after   ${UPSTREAM}:v1.34.5\n  warning missing-rbac`);
    expect(stdout.match(/(?<=releases\/tag\/cluster-autoscaler-).*/g)).toEqual(['1.33.0', '1.34.0', '1.34.5']);
  }
});

test('`ignoreFindings` applies to a finding of the completed rollout', async ({ sandbox }) => {
  await sandbox.configure({ ignoreFindings: ['partial-proof'], bakeMinutes: 0 });
  sandbox.addCluster({ version: '1.34', autoscaler: { image: 'v1.33.4', flags: ['--write-status-configmap=false'] } });
  await sandbox.runBackfill({ clusters: ['prod'] });
  const { findings } = sandbox.aws.outcomes.at(-1);
  expect(findings.filter(({ code }) => code === 'partial-proof')).toMatchObject([{ severity: 'info' }]);
});

test('`ignoreFindings` marks a preflight finding once', async ({ sandbox }) => {
  await sandbox.configure({ ignoreFindings: ['release-notes'] });
  sandbox.addCluster({ version: '1.34', autoscaler: { image: 'v1.33.4' } });
  const { stdout } = await sandbox.runCli(['plan', 'prod', '--json']);
  expect(stdout.match(/\(Ignored\.\)/g)).toHaveLength(1);
});
