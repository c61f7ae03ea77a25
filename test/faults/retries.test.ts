// When an image that has failed on a cluster is tried there again.
import { execFileSync } from 'node:child_process';
import { expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { LEADER_PROFILES } from '../../sandbox/cluster/behaviours.ts';
import { parseManifests } from '../../sandbox/cluster/handle.ts';
import { DENIED_LIST_LINE } from '../../sandbox/cluster/log-lines.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/util/time.ts';
import { addGitOpsCluster, HELM_METADATA, startBackfill, test } from '../support/gitops.ts';
import {
  addUpdatedCluster,
  findFinding,
  getLabel,
  listLabelsAfter,
  listPatchedTags,
  OLD_TAG,
  reconcileAfter,
  setBehaviour,
  setMemoryLimit,
} from '../support/incidents.ts';
import { addOutdatedCluster, getStoredState, NEW_TAG } from '../support/rollouts.ts';
import { getStatusLabels } from '../support/sandbox.ts';

const [CRASHED, RETRY_LATER, QUARANTINED] = ['rolled-back/crash-loop', 'blocked/retry-later', 'blocked/quarantined'];

// A release that needs an API which the preflight's tables do not have.
LEADER_PROFILES['needs-pod-groups'] = {
  lastLoopAfter: 0,
  logLines: [DENIED_LIST_LINE.replaceAll('resourceslices', 'podgroups').replaceAll('resource.k8s', 'scheduling.k8s')],
};

test.for([
  ['panics', [CRASHED, QUARANTINED, QUARANTINED, QUARANTINED]],
  ['loses-lease', [CRASHED, QUARANTINED, QUARANTINED, QUARANTINED]],
  ['loses-credentials', [CRASHED, RETRY_LATER, CRASHED, QUARANTINED]],
  ['no-node-template', ['rolled-back/loop-failing', RETRY_LATER, 'rolled-back/loop-failing', QUARANTINED]],
  ['loop-ends-early', ['rolled-back/loop-failing', QUARANTINED, QUARANTINED, QUARANTINED]],
  ['unpullable', ['rolled-back/image-pull', RETRY_LATER, RETRY_LATER, 'rolled-back/image-pull']],
])(
  'a verification of an image that %s, then sweeps after 55 minutes, 65 minutes and 3 days',
  async ([behaviour, labels], { sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, behaviour);
    expect(await listLabelsAfter(sandbox, cluster, 0, 55 * MINUTE_MS, 10 * MINUTE_MS, 3 * DAY_MS)).toEqual(labels);
  },
);

test('a failure after the bake counts until the retry has outlasted it', async ({ sandbox }) => {
  const cluster = await addUpdatedCluster(sandbox);
  const failAfter = async (delayMs) => {
    advanceClock(delayMs);
    await setBehaviour(cluster, 'panics', [NEW_TAG]);
    const outcome = await reconcileAfter(sandbox, cluster, 5 * MINUTE_MS);
    await setBehaviour(cluster, 'works');
    return getLabel(outcome);
  };
  expect(await failAfter(6 * HOUR_MS)).toBe(CRASHED);
  expect(await listLabelsAfter(sandbox, cluster, 61 * MINUTE_MS, 3 * HOUR_MS)).toEqual(['updated', 'in-sync']);
  expect(await failAfter(2 * HOUR_MS)).toBe(CRASHED);
  expect(await listLabelsAfter(sandbox, cluster, 3 * DAY_MS)).toEqual([QUARANTINED]);

  await setMemoryLimit(cluster, '1Gi');
  expect(await listLabelsAfter(sandbox, cluster, 5 * MINUTE_MS, 6 * HOUR_MS)).toEqual(['updated', 'in-sync']);
  expect((await getStoredState(cluster)).failures ?? []).toEqual([]);
});

test('three changes of the container each allow a retry, after waits that double', async ({ sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'panics');
  await sandbox.runSweep();
  for (const hours of [1, 2, 4]) {
    await setMemoryLimit(cluster, `${hours}Gi`);
    expect(await listLabelsAfter(sandbox, cluster, hours * HOUR_MS - 5 * MINUTE_MS, 6 * MINUTE_MS)).toEqual([
      RETRY_LATER,
      CRASHED,
    ]);
  }
  await setMemoryLimit(cluster, '8Gi');
  const outcome = await reconcileAfter(sandbox, cluster, 2 * DAY_MS);
  expect(getLabel(outcome)).toBe(QUARANTINED);
  expect(outcome.message).toContain('only `--force`');

  await setBehaviour(cluster, 'works');
  expect(getStatusLabels(await sandbox.runBackfill({ clusters: ['prod'], force: true }))).toEqual(['updated']);
});

test.for([
  ['a replacement of its pods', (cluster) => cluster.evictPods()],
  ['a second replica', (cluster) => cluster.patch({ spec: { replicas: 2 } })],
  ['a pod label', (cluster) => cluster.patch({ spec: { template: { metadata: { labels: { team: 'a' } } } } })],
])('%s allows no retry', async ([, changeDeployment], { sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'panics');
  await sandbox.runSweep();
  await changeDeployment(cluster);
  expect(await listLabelsAfter(sandbox, cluster, 2 * DAY_MS)).toEqual([QUARANTINED]);
});

test('the printed RBAC fix allows a retry', async ({ sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'needs-pod-groups');
  await sandbox.runSweep();
  const outcome = await reconcileAfter(sandbox, cluster, 2 * HOUR_MS);
  expect(getLabel(outcome)).toBe(QUARANTINED);
  const [, printCommand] = /^(printf .*) \| kubectl apply /s.exec(findFinding(outcome, 'missing-rbac').fix);
  const objects = parseManifests(execFileSync('sh', ['-c', printCommand], { encoding: 'utf8' }));
  await cluster.apply(objects.flatMap((object) => object.items ?? object));
  await setBehaviour(cluster, 'works');
  expect(await listLabelsAfter(sandbox, cluster, MINUTE_MS)).toEqual(['updated']);
});

test('a denial that RBAC does not confirm allows no retry', async ({ sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'hangs');
  expect(await listLabelsAfter(sandbox, cluster, 0, 2 * DAY_MS)).toEqual(['rolled-back/not-looping', QUARANTINED]);
});

test('dropping the unknown flag allows a retry', async ({ sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'unknown-flag', {
    install: { flags: ['--skip-nodes-with-system-pods'] },
  });
  await sandbox.runSweep();
  await cluster.patchContainer({ command: ['./cluster-autoscaler', '--cloud-provider=aws'] });
  await setBehaviour(cluster, 'works');
  const outcome = await reconcileAfter(sandbox, cluster, 61 * MINUTE_MS);
  expect([getLabel(outcome), findFinding(outcome, 'removed-flag')]).toEqual(['updated', undefined]);
});

test.for([
  ['aws-outage', 'unhealthy/crash-loop'],
  ['no-node-template', 'unhealthy/loop-failing'],
  ['reports-unhealthy-cluster', 'unhealthy/cluster-unhealthy'],
])('a retry waits while the autoscaler has %s', async ([behaviour, label], { sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'crashes');
  await sandbox.runSweep();
  await setBehaviour(cluster, behaviour);
  expect(await listLabelsAfter(sandbox, cluster, 2 * HOUR_MS, 2 * DAY_MS)).toEqual([label, label]);
  expect(listPatchedTags(sandbox, cluster)).toEqual([NEW_TAG, OLD_TAG]);
  await setBehaviour(cluster, 'works');
  expect(await listLabelsAfter(sandbox, cluster, HOUR_MS)).toEqual(['updated']);
});

test.for([
  ['Helm', { metadata: HELM_METADATA }],
  ['Flux', {}],
])('after a merged revert of a %s cluster, only `force` retries', async ([owner, install], { sandbox, github }) => {
  const { cluster, repository, mergeAndApply } = await addGitOpsCluster(sandbox, github, { install });
  // The service has patched a Helm cluster to each image before its pull request is merged.
  const mergePullRequest = owner === 'Helm' ? repository.mergePullRequest : mergeAndApply;
  await startBackfill(sandbox);
  await mergePullRequest(1);
  await sandbox.drainQueues();
  advanceClock(HOUR_MS);
  await setBehaviour(cluster, 'panics', [NEW_TAG]);
  await reconcileAfter(sandbox, cluster, 5 * MINUTE_MS, { seconds: 120 });
  await mergePullRequest(2);
  await sandbox.drainQueues();
  await setBehaviour(cluster, 'works');
  await setMemoryLimit(cluster, '1Gi');
  expect(await listLabelsAfter(sandbox, cluster, 2 * HOUR_MS, 2 * DAY_MS)).toEqual([QUARANTINED, QUARANTINED]);
  expect(sandbox.listLogEvents('outcome').at(-1).message).toContain('only `--force`');
  expect(await repository.listPullRequests()).toHaveLength(2);

  await sandbox.runBackfill({ clusters: ['prod'], force: true }, { seconds: 90 });
  expect(await repository.listPullRequests()).toHaveLength(3);
});
