// Set-ups that `check` must keep out of Git, and those that it must not mistake for one.
import { expect } from 'vitest';
import { buildAutoscalerObjects } from '../../sandbox/cluster/install.ts';
import { formatManifests } from '../../src/app/enrolment/manifests.ts';
import { test } from '../support/sandbox.ts';

const buildObjects = (install) => buildAutoscalerObjects({ image: 'v1.35.2', ...install });
const [, account, role, binding, deployment] = buildObjects();
const bindTo = (subject) => [role, { ...binding, subjects: [{ ...binding.subjects[0], ...subject }] }, deployment];
const chartLabels = { 'helm.sh/chart': 'cluster-autoscaler-9.54.0' };
const priorityConfig = {
  kind: 'ConfigMap',
  metadata: { name: 'cluster-autoscaler-priority-expander' },
  data: { priorities: '1: ["*"]' },
};
const buildRelease = (values) => [
  {
    kind: 'HelmRelease',
    metadata: { name: 'ca' },
    spec: {
      chart: { spec: { chart: 'cluster-autoscaler', version: '9.59.0' } },
      values: { awsRegion: 'eu-west-1', image: { tag: 'v1.35.2' }, ...values },
    },
  },
];

test.for([
  [
    'a binding in another namespace',
    bindTo({ namespace: 'default' }),
    2,
    /missing-rbac.*kube-system\/cluster-autoscaler, only for default\//,
  ],
  ['a binding for another account', bindTo({ name: 'other' }), 2, /blocked.*missing-rbac/],
  ['a role that nothing binds', [role, deployment], 2, /blocked.*missing-rbac/],
  ['a binding with a variable', bindTo({ namespace: '${NAMESPACE}' }), 0, /in-sync.*not-checked/],
  [
    'a placeholder',
    buildObjects({ flags: ['--node-group-auto-discovery=asg:tag=a/<NAME>'] }),
    2,
    /blocked.*invalid-flag.*<NAME>/,
  ],
  [
    'ignored priorities',
    [
      ...buildRelease({
        extraObjects: [priorityConfig],
        autoDiscovery: { clusterName: 'a' },
        extraArgs: { expander: 'priority' },
      }),
    ],
    0,
    /ignored-priorities/,
  ],
  [
    'a rendered chart with no Deployment',
    [{ ...account, metadata: { ...account.metadata, labels: chartLabels } }],
    1,
    /autoDiscovery.clusterName/,
  ],
  [
    'an escaped comma',
    buildRelease({ autoDiscovery: { clusterName: 'a' }, extraArgs: { expander: 'most-pods\\,random' } }),
    0,
    /^(?!.*warning).*in-sync/,
  ],
  [
    'a YAML 1.1 boolean',
    formatManifests(buildRelease({ autoDiscovery: { clusterName: 'a' }, extraArgs: { profiling: 'BOOLEAN' } })).replace(
      'BOOLEAN',
      'no',
    ),
    0,
    /^(?!.*warning).*in-sync/,
  ],
  [
    'only the shared tag',
    buildRelease({ autoDiscovery: { clusterName: 'a', tags: ['k8s.io/cluster-autoscaler/enabled'] } }),
    0,
    /warning shared-discovery/,
  ],
  ['a release with no groups', buildRelease({}), 0, /warning no-deployment/],
  [
    'a release with listed groups',
    buildRelease({ autoscalingGroups: [{ name: 'a', minSize: 0, maxSize: 2 }] }),
    0,
    /^(?!.*warning).*in-sync/,
  ],
  ['no replicas', buildObjects({ spec: { replicas: 0 } }), 0, /^(?!.*unsafe-strategy).*scaled-to-zero/],
  ['a tag without its v', buildObjects({ image: '1.35.2' }), 2, /drifted \(plan\).*:v1\.35\.2/],
])('%s', async ([, objects, expectedExitCode, expectedOutput], { realTimeSandbox }) => {
  const { code, stdout, stderr } = await realTimeSandbox.runCli(['check', '-', '--kubernetes-version', '1.35'], {
    input: Array.isArray(objects) ? formatManifests(objects) : objects,
  });
  expect([code, (stdout + stderr).replace(/\s+/g, ' ')]).toEqual([
    expectedExitCode,
    expect.stringMatching(expectedOutput),
  ]);
});
