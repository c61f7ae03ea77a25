import { describe, expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { PUBLISHED_TAGS } from '../../sandbox/registry.ts';
import { DEFAULT_ENROLMENT, buildEnrolmentRbac } from '../../src/app/enrolment/rbac.ts';
import { evaluateReadiness } from '../../src/cli/readiness.ts';
import { MIRROR_REPOSITORY, MIRROR_KEY, test, UPSTREAM } from '../support/sandbox.ts';

const formatClusterArn = (name, region = 'eu-west-1') => `arn:aws:eks:${region}:111111111111:cluster/${name}`;

const buildOutcome = (name, overrides = {}) => ({
  cluster: formatClusterArn(name),
  status: 'drifted',
  reason: 'plan',
  message: '',
  desiredImage: `${UPSTREAM}:v1.35.2`,
  findings: [],
  ...overrides,
});

const buildFindingOverrides = (code, severity) => ({ findings: [{ code, severity, message: '' }] });
const IN_SYNC = { status: 'in-sync', reason: undefined };
const BLOCKED = { status: 'blocked', reason: 'missing-rbac' };
const READY = 'Ready for Kubernetes 1.35: no blocker was found on 1 cluster.';
const formatNotReady = (cause) => `Not ready for Kubernetes 1.35 on 1 of 1 cluster: prod (${cause}).`;

describe('evaluateReadiness', () => {
  test.for([
    ['a planned change', {}, READY],
    ['an image that is in sync', IN_SYNC, READY],
    ['a warning', buildFindingOverrides('missing-rbac', 'warning'), READY],
    ['an ignored not-checked finding', buildFindingOverrides('not-checked', 'info'), READY],
    ['a not-checked finding', buildFindingOverrides('not-checked', 'warning'), formatNotReady('not-checked')],
    [
      'an unchecked image in sync',
      { ...IN_SYNC, ...buildFindingOverrides('not-checked', 'warning') },
      formatNotReady('not-checked'),
    ],
    ['an error finding', buildFindingOverrides('no-node-groups', 'error'), formatNotReady('no-node-groups')],
    ['a blocked update', BLOCKED, formatNotReady('missing-rbac')],
    ['a failure', { status: 'failed', reason: 'unreachable' }, formatNotReady('unreachable')],
    ['no image', { reason: 'no-image', desiredImage: undefined }, formatNotReady('no v1.35 image')],
    ['an image of a lower minor', { desiredImage: `${UPSTREAM}:v1.34.3` }, formatNotReady('no v1.35 image')],
    ['an override with no version', { ...IN_SYNC, desiredImage: `${UPSTREAM}:qa` }, formatNotReady('no v1.35 image')],
    ['a skipped cluster', { status: 'skipped', reason: 'off' }, 'No autoscaler was checked for Kubernetes 1.35.'],
  ])('summarizes %s', ([, overrides, summary]) => {
    expect(evaluateReadiness([buildOutcome('prod', overrides)], 35)).toEqual({
      summary,
      hasUnreadyCluster: summary.startsWith('Not ready'),
    });
  });

  test('names at most five clusters, blocked ones first', () => {
    const unhealthy = ['a', 'b', 'c', 'd', 'e', 'f'].map((name) =>
      buildOutcome(name, { status: 'unhealthy', reason: 'no-pod' }),
    );
    expect(evaluateReadiness([...unhealthy, buildOutcome('ready'), buildOutcome('z', BLOCKED)], 35).summary).toBe(
      'Not ready for Kubernetes 1.35 on 7 of 8 clusters: z (missing-rbac), a (no-pod), b (no-pod), c (no-pod), d (no-pod) and 2 more.',
    );
  });

  test('uses the ARN of a cluster whose name is ambiguous', () => {
    const cluster = formatClusterArn('prod', 'us-east-1');
    expect(
      evaluateReadiness([buildOutcome('prod'), buildOutcome('prod', { ...BLOCKED, cluster })], 35).summary,
    ).toContain(`: ${cluster} (missing-rbac).`);
  });
});

describe('plan --kubernetes-version', () => {
  const CLUSTER = { version: '1.34', autoscaler: 'v1.34.5' };
  const FORBIDDEN = { status: 403, body: { message: 'forbidden' } };

  async function runPlan(realTimeSandbox) {
    const { stdout, code } = await realTimeSandbox.runCli(['plan', '--kubernetes-version', '1.35']);
    return { code, text: stdout.replace(/\s+/g, ' '), lastLine: stdout.trimEnd().split('\n').at(-1) };
  }

  test.for([
    ['the tag listing', { service: 'registry' }, { status: 401 }, /127\.0\.0\.1:\d+ returned HTTP 401/],
    ['a manifest', { action: 'HEAD manifests' }, { status: 403 }, /manifest of \S+:v1.35.2: \S+ returned HTTP 403/],
    [
      'an access review',
      { action: 'POST subjectaccessreviews' },
      FORBIDDEN,
      /not-checked: [^.]*RBAC[^.]*\. .*forbidden/,
    ],
  ])(
    'is not ready if %s is denied, unless that is ignored',
    async ([, filter, response, expectedCause], { realTimeSandbox }) => {
      realTimeSandbox.addCluster(CLUSTER);
      realTimeSandbox.traffic.injectFault({ action: 'GET clusterroles' }, FORBIDDEN);
      realTimeSandbox.traffic.injectFault(filter, response);
      expect(await runPlan(realTimeSandbox)).toMatchObject({
        lastLine: formatNotReady('not-checked'),
        text: expect.stringMatching(expectedCause),
      });
      await realTimeSandbox.configure({ ignoreFindings: ['not-checked'] });
      expect((await runPlan(realTimeSandbox)).lastLine).toBe(READY);
    },
  );

  test("is not ready if ECR's pull-through cache rules are denied", async ({ realTimeSandbox }) => {
    await realTimeSandbox.configure('');
    realTimeSandbox.aws.ecr.repositories.set(MIRROR_KEY, PUBLISHED_TAGS);
    realTimeSandbox.addCluster({ ...CLUSTER, autoscaler: `${MIRROR_REPOSITORY}:v1.34.5` });
    realTimeSandbox.traffic.injectFault(
      { action: 'DescribePullThroughCacheRules' },
      buildAwsError(400, 'AccessDeniedException'),
    );
    expect(await runPlan(realTimeSandbox)).toMatchObject({
      lastLine: formatNotReady('not-checked'),
      text: expect.stringContaining('ecr:DescribePullThroughCacheRules'),
    });
  });

  test('exits with 2 if a cluster is in sync but unchecked', async ({ realTimeSandbox }) => {
    realTimeSandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.2' });
    realTimeSandbox.traffic.injectFault({ service: 'registry' }, { status: 401 });
    expect(await runPlan(realTimeSandbox)).toMatchObject({ code: 2, lastLine: formatNotReady('not-checked') });
  });

  test('is not ready for a read-only caller, except in report mode, where it names the omitted check', async ({
    realTimeSandbox,
  }) => {
    await realTimeSandbox.configure({ roleName: 'eks-autoscaler-sync' });
    realTimeSandbox.addCluster({ ...CLUSTER, enrolment: buildEnrolmentRbac({ ...DEFAULT_ENROLMENT, readOnly: true }) });
    expect((await runPlan(realTimeSandbox)).lastLine).toBe(formatNotReady('not-checked'));
    await realTimeSandbox.configure({ roleName: 'eks-autoscaler-sync', mode: 'report' });
    expect((await runPlan(realTimeSandbox)).lastLine).toBe(
      `${READY} Admission policies were not checked where the service does not write the image: prod.`,
    );
  });

  test('names a GitOps cluster that fails the preflight', async ({ realTimeSandbox }) => {
    const metadata = { labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps' } };
    realTimeSandbox.addCluster({ ...CLUSTER, name: 'dev', autoscaler: { image: 'v1.34.5', metadata } });
    realTimeSandbox.addCluster({
      ...CLUSTER,
      autoscaler: { image: 'v1.34.5', metadata, omittedResources: ['deviceclasses'] },
    });
    expect(await runPlan(realTimeSandbox)).toMatchObject({
      lastLine: 'Not ready for Kubernetes 1.35 on 1 of 2 clusters: prod (missing-rbac).',
      text: expect.stringMatching(
        /prod 1.35 .{0,20} blocked \(missing-rbac\) dev 1.35 .{0,20} drifted \(gitops-managed\)/,
      ),
    });
  });
});

describe('a plan for the next version', () => {
  const planNextVersion = async (sandbox, image) => {
    const metadata = { annotations: { 'meta.helm.sh/release-name': 'ca' } };
    sandbox.addCluster({ version: '1.34', autoscaler: { image, metadata } });
    return (await sandbox.runCli(['plan', '--kubernetes-version', '1.35', '--json'])).json()[0].findings;
  };

  test('prints no fix that sets its image', async ({ realTimeSandbox }) => {
    expect((await planNextVersion(realTimeSandbox, 'v1.34.5')).find(({ code }) => code === 'change-at-source')).toEqual(
      {
        code: 'change-at-source',
        severity: 'info',
        message: expect.stringContaining('only after the control plane runs 1.35'),
      },
    );
  });

  test('warns of an autoscaler that is already on it', async ({ realTimeSandbox }) => {
    expect(await planNextVersion(realTimeSandbox, 'v1.35.2')).toMatchObject([
      { code: 'version-skew', severity: 'warning' },
    ]);
  });
});
