// What the autoscaler's status, pod and log say, in `audit` and around an update.
import { expect } from 'vitest';
import { buildNode } from '../../sandbox/cluster/workloads.ts';
import {
  addAuditedCluster,
  buildBackoffResponses,
  buildContainerResponses,
  defineRuleTests,
  STORAGE_KEY,
} from '../support/audit.ts';
import { getFindingCodes, getStatusLabels, runDryRun, test } from '../support/sandbox.ts';

const OOM_KILLED = { lastState: { terminated: { reason: 'OOMKilled' } } };
const CRASHES = { behaviours: { 'v1.35.2': 'crashes' } };
const DENIAL = 'AccessDenied: not authorized to perform: autoscaling:SetDesiredCapacity';
const buildLogResponses = (line) => ({ 'GET pods/log': () => `E0106 10:00:01.000000 1 a.go:1] ${line}` });
const buildForeignNodeScenario = (tag, providerID) => ({ tag, objects: [{ ...buildNode('b'), spec: { providerID } }] });
const buildPriorityScenario = (priorities) => ({
  install: { flags: ['--expander=priority'] },
  objects: [
    {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: 'all' },
      rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }],
    },
    {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRoleBinding',
      metadata: { name: 'all' },
      roleRef: { kind: 'ClusterRole', name: 'all' },
      subjects: [{ kind: 'Group', name: 'system:serviceaccounts' }],
    },
    ...(priorities
      ? [
          {
            apiVersion: 'v1',
            kind: 'ConfigMap',
            metadata: { namespace: 'kube-system', name: 'cluster-autoscaler-priority-expander' },
            data: { priorities },
          },
        ]
      : []),
  ],
});
const buildBufferScenario = (resources) => ({
  ...buildPriorityScenario(),
  install: { flags: ['--capacity-buffer-controller-enabled'] },
  responses: { 'GET apis/autoscaling.x-k8s.io/v1beta1': () => ({ resources }) },
});

defineRuleTests(
  'the autoscaler',
  [
    ['a denied scale-up', { responses: buildBackoffResponses(DENIAL) }, 'error group-backoff', 'group general', DENIAL],
    ['a lack of capacity', { responses: buildBackoffResponses('no Spot capacity') }, 'warning group-backoff'],
    ['a denial in the log', { responses: buildLogResponses(DENIAL) }, 'error aws-denied', 'SetDesiredCapacity'],
    [
      'a harmless denial',
      { responses: buildLogResponses('DescribeNodegroup: AccessDeniedException') },
      'warning aws-denied',
    ],
    ['the fatal line', CRASHES, 'error not-working', 'Failed to create AWS Manager', '--previous'],
    [
      'a crash loop for memory',
      { ...CRASHES, responses: buildContainerResponses(OOM_KILLED) },
      'error not-working',
      'OOMKilled, so raise its memory limit',
    ],
    [
      'OOMKilled between restarts',
      { responses: buildContainerResponses({ ...OOM_KILLED, restartCount: 3 }) },
      'warning out-of-memory',
      '3 restarts',
    ],
    [
      'a tag without its v',
      { tag: '1.35.2', version: '1.35', behaviours: { '1.35.2': 'unpullable' } },
      'error mistyped-tag, error not-working, error no-node-groups',
      'v1.35.2',
    ],
    [
      'a hybrid node',
      buildForeignNodeScenario('v1.32.7', 'eks-hybrid:///eu-west-1/prod/mi-1'),
      'error known-fault',
      'eks-hybrid:',
    ],
    [
      'a HyperPod node',
      buildForeignNodeScenario('v1.28.7', 'aws:///euw1-az1/sagemaker/cluster/hyperpod-1'),
      'error known-fault',
    ],
    [
      'a hybrid node from 1.33',
      buildForeignNodeScenario('v1.33.4', 'eks-hybrid:///eu-west-1/prod/mi-1'),
      'warning unmanaged-node',
    ],
    ['no priorities', buildPriorityScenario(), 'warning ignored-priorities', 'does not exist'],
    [
      'an API that is not served',
      buildBufferScenario([{ name: 'capacityquotas' }]),
      'error missing-api',
      'capacitybuffers in autoscaling.x-k8s.io/v1beta1',
    ],
  ],
  [
    [
      'an old OOM kill',
      {
        responses: buildContainerResponses({
          lastState: { terminated: { reason: 'OOMKilled', finishedAt: '2020-01-01T00:00:00Z' } },
        }),
      },
    ],
    [
      'a Fargate node',
      {
        tag: 'v1.32.7',
        objects: [
          { ...buildNode('fargate-1'), spec: { providerID: 'aws:///eu-west-1a/0a-1b/fargate-ip-1.ec2.internal' } },
        ],
      },
    ],
    ['valid priorities', buildPriorityScenario('10: [.*]')],
    ['an API that is served', buildBufferScenario([{ name: 'capacitybuffers' }])],
  ],
);

const OUTDATED = { tag: 'v1.34.5', version: '1.35' };

test('an update of an autoscaler with a group in backoff succeeds, with a warning', async ({ sandbox }) => {
  await addAuditedCluster(sandbox, { ...OUTDATED, responses: buildBackoffResponses(DENIAL) });
  const [{ status, findings }] = await sandbox.runSweep();
  expect([status, findings[0]]).toMatchObject([
    'updated',
    { code: 'group-backoff', severity: 'warning', message: expect.stringContaining(DENIAL) },
  ]);
});

test.for([
  ['1.35', 'blocked/missing-api'],
  ['1.34', 'drifted/plan'],
])(
  'an API that is not served blocks only an update that newly needs it: %s',
  async ([version, expectedLabel], { sandbox }) => {
    const responses = Object.fromEntries(
      ['v1alpha1', 'v1beta1'].map((name) => [`GET apis/autoscaling.x-k8s.io/${name}`, () => ({ resources: [] })]),
    );
    await addAuditedCluster(sandbox, { ...buildBufferScenario(), tag: 'v1.34.3', version, responses });
    expect(getStatusLabels([await runDryRun(sandbox)])).toEqual([expectedLabel]);
  },
);

test('a rollback names an OOM kill', async ({ sandbox }) => {
  await addAuditedCluster(sandbox, { ...OUTDATED, ...CRASHES, responses: buildContainerResponses(OOM_KILLED) });
  expect(await sandbox.runSweep()).toMatchObject([
    { status: 'rolled-back', message: expect.stringContaining('OOMKilled') },
  ]);
});

test.for([
  ['untagged', {}, ['untagged-empty-group']],
  ['tagged', { tags: { [STORAGE_KEY]: '1Gi' } }, []],
  ['managed', { managed: {} }, []],
  ['running', { instances: ['i-b'] }, []],
])('the preflight warns of a group that a restart would forget: %s', async ([, group, expectedCodes], { sandbox }) => {
  await addAuditedCluster(sandbox, { ...OUTDATED, groups: [Object.assign({ name: 'spot' }, group)] });
  const outcome = await runDryRun(sandbox);
  expect([outcome.reason, getFindingCodes(outcome, 'warning')]).toEqual(['plan', expectedCodes]);
});

test('sync warns of such a group before it patches, and again in the result', async ({ realTimeSandbox }) => {
  realTimeSandbox.addCluster({ version: '1.35', autoscaler: 'v1.34.5' }).nodeGroups.push({ name: 'spot' });
  expect(await realTimeSandbox.runCli(['sync', 'prod'])).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/^prod: warning: These groups have no nodes/),
    stdout: expect.stringContaining('warning untagged-empty-group'),
  });
});

test('an upstream tag without its v is replaced', async ({ sandbox }) => {
  await addAuditedCluster(sandbox, { tag: '1.35.2', version: '1.35', behaviours: { '1.35.2': 'unpullable' } });
  expect(await sandbox.runSweep()).toMatchObject([{ status: 'updated', image: expect.stringMatching(/:v1.35.2$/) }]);
});
