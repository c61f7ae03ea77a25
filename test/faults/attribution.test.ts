// When a failure is rolled back, and for how long it counts against the image.
import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { formatAutoscalerManifest } from '../../sandbox/git/gitops.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/util/time.ts';
import { addClusters, countByStatus, listPatchedClusters, TOPIC_ARN } from '../support/fleet.ts';
import { addGitOpsCluster, HELM_METADATA, listStates, MANIFEST_PATH, test } from '../support/gitops.ts';
import {
  addUpdatedCluster,
  findFinding,
  getLabel,
  getLastOutcome,
  listLabelsAfter,
  listPatchedTags,
  OLD_TAG,
  reconcileAfter,
  setBehaviour,
  setMemoryLimit,
  stopAtStatus,
} from '../support/incidents.ts';
import { addOutdatedCluster, listImagePatches, NEW_IMAGE, NEW_TAG, OLD_IMAGE } from '../support/rollouts.ts';
import { getStatusLabels, runDryRun } from '../support/sandbox.ts';

const CONTAINER_CHANGES = [
  ['flags', (cluster) => cluster.patchContainer({ args: ['--expander=priority'] })],
  ['environment', (cluster) => cluster.patchContainer({ env: [{ name: 'HTTPS_PROXY', value: 'proxy' }] })],
  ['environment sources', (cluster) => cluster.patchContainer({ envFrom: [{ secretRef: { name: 'aws' } }] })],
  ['resources', (cluster) => setMemoryLimit(cluster, '64Mi')],
  ['service account', (cluster) => cluster.patch({ spec: { template: { spec: { serviceAccountName: 'other' } } } })],
];

describe('after the bake', () => {
  test.for([
    ['oom', 22, 'rolled-back/crash-loop'],
    ['hangs-silently', 1, 'rolled-back/not-looping'],
    ['panics', 24, 'unhealthy/crash-loop'],
    ['crashes', 1, 'unhealthy/crash-loop'],
    ['loses-credentials', 3, 'unhealthy/crash-loop'],
    ['loses-lease', 12, 'unhealthy/crash-loop'],
    ['hangs', 2, 'unhealthy/not-looping'],
    ['finds-no-node-groups', 1, 'unhealthy/no-node-groups'],
    ['reports-unhealthy-cluster', 1, 'unhealthy/cluster-unhealthy'],
    ['loop-ends-early', 22.6, 'unhealthy/loop-failing'],
  ])('an image that %s after %d hours is %s', async ([behaviour, hours, label], { sandbox }) => {
    const cluster = await addUpdatedCluster(sandbox);
    advanceClock(hours * HOUR_MS);
    await setBehaviour(cluster, behaviour, [NEW_TAG]);
    expect(await listLabelsAfter(sandbox, cluster, 40 * MINUTE_MS)).toEqual([label]);

    await setBehaviour(cluster, 'works');
    const isRolledBack = label.startsWith('rolled-back');
    expect(await listLabelsAfter(sandbox, cluster, 61 * MINUTE_MS)).toEqual([isRolledBack ? 'updated' : 'in-sync']);
    expect(listPatchedTags(sandbox, cluster)).toEqual(isRolledBack ? [NEW_TAG, OLD_TAG, NEW_TAG] : [NEW_TAG]);
  });

  test.for(['loses-lease', 'loses-credentials'])(
    'the recovery from %s is not rolled back at any moment',
    async (behaviour, { sandbox }) => {
      const cluster = await addUpdatedCluster(sandbox);
      advanceClock(HOUR_MS);
      await setBehaviour(cluster, behaviour);
      await listLabelsAfter(sandbox, cluster, 11 * MINUTE_MS, 4.1 * MINUTE_MS, 10 * MINUTE_MS);
      await setBehaviour(cluster, 'works');
      const labels = await listLabelsAfter(sandbox, cluster, ...Array(8).fill(50_000), 10 * MINUTE_MS);
      expect([labels.at(-1), listPatchedTags(sandbox, cluster)]).toEqual(['in-sync', [NEW_TAG]]);
    },
  );

  test.for(['unschedulable', 'unpullable'])(
    'a pod that was %s for hours gets time to start',
    async (behaviour, { sandbox }) => {
      const cluster = await addUpdatedCluster(sandbox);
      await setBehaviour(cluster, behaviour);
      await cluster.evictPods();
      await listLabelsAfter(sandbox, cluster, HOUR_MS, 3 * HOUR_MS);
      await setBehaviour(cluster, 'works');
      expect(await listLabelsAfter(sandbox, cluster, 0)).toEqual(['in-sync']);
      expect(listPatchedTags(sandbox, cluster)).toEqual([NEW_TAG]);
    },
  );

  test('`plan` announces the rollback that `sync` performs', async ({ realTimeSandbox }) => {
    const cluster = await addUpdatedCluster(realTimeSandbox);
    await setBehaviour(cluster, 'panics', [NEW_TAG]);
    advanceClock(5 * MINUTE_MS);
    expect((await runDryRun(realTimeSandbox)).message).toContain('rolls it back');
    const { code, json } = await realTimeSandbox.runCli(['sync', 'prod', '--json']);
    expect([code, getStatusLabels(json()), await cluster.getImage()]).toEqual([
      2,
      ['rolled-back/crash-loop'],
      OLD_IMAGE,
    ]);
  });
});

describe("a failure that follows an operator's change", () => {
  test.for(CONTAINER_CHANGES)('of the %s is never rolled back', async ([, changeContainer], { sandbox }) => {
    const cluster = await addUpdatedCluster(sandbox);
    await setBehaviour(cluster, 'panics');
    await changeContainer(cluster);
    expect(await listLabelsAfter(sandbox, cluster, 20 * MINUTE_MS)).toEqual(['unhealthy/crash-loop']);
    expect(listPatchedTags(sandbox, cluster)).toEqual([NEW_TAG]);
  });

  test.for([
    ['verification', (sandbox, cluster) => ({ until: () => listPatchedTags(sandbox, cluster).length > 0 })],
    ['bake', (sandbox) => stopAtStatus(sandbox, 'updated')],
  ])('during the %s is not rolled back, and leaves no quarantine', async ([, getDrainOptions], { sandbox }) => {
    await sandbox.configure({ bakeMinutes: 2 });
    const cluster = addOutdatedCluster(sandbox);
    await sandbox.runSweep(getDrainOptions(sandbox, cluster));
    await setBehaviour(cluster, 'panics');
    await setMemoryLimit(cluster, '64Mi');
    await sandbox.drainQueues();
    expect(await listLabelsAfter(sandbox, cluster, 10 * MINUTE_MS)).toEqual(['unhealthy/crash-loop']);
    await setBehaviour(cluster, 'works');
    await setMemoryLimit(cluster, '600Mi');
    expect(await listLabelsAfter(sandbox, cluster, HOUR_MS)).toEqual(['in-sync']);
    expect(listPatchedTags(sandbox, cluster)).toEqual([NEW_TAG]);
  });

  test('of a pod annotation is rolled back', async ({ sandbox }) => {
    const cluster = await addUpdatedCluster(sandbox);
    await setBehaviour(cluster, 'panics', [NEW_TAG]);
    await cluster.patch({ spec: { template: { metadata: { annotations: { restartedAt: 'now' } } } } });
    expect(await listLabelsAfter(sandbox, cluster, 20 * MINUTE_MS)).toEqual(['rolled-back/crash-loop']);
  });
});

describe('during the bake', () => {
  test.for([
    ['aws-outage', 'rolled-back/loop-failing'],
    ['finds-no-node-groups', 'rolled-back/no-node-groups'],
    ['reports-unhealthy-cluster', 'unhealthy/cluster-unhealthy'],
  ])('an image that %s is %s, and is in sync after the cause', async ([behaviour, label], { sandbox }) => {
    await sandbox.configure({ bakeMinutes: 2 });
    const cluster = addOutdatedCluster(sandbox);
    await sandbox.runSweep(stopAtStatus(sandbox, 'updated'));
    await setBehaviour(cluster, behaviour, [NEW_TAG]);
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['updated', label]);
    await setBehaviour(cluster, 'works');
    expect((await listLabelsAfter(sandbox, cluster, 61 * MINUTE_MS, HOUR_MS))[1]).toBe('in-sync');
  });
});

describe("an operator's revert", () => {
  test.for([
    ['a healthy image', 'works', 1, 'updated'],
    ['an image that failed after 24 hours', 'panics', 25, 'updated'],
    ['an image that failed on an AWS call', 'crashes', 1, 'updated'],
    ['an image that the service found failing', 'loop-ends-early', 23.2, 'blocked/quarantined'],
  ])('of %s', async ([, behaviour, hours, label], { sandbox }) => {
    const cluster = await addUpdatedCluster(sandbox);
    advanceClock(hours * HOUR_MS);
    await setBehaviour(cluster, behaviour, [NEW_TAG]);
    await reconcileAfter(sandbox, cluster, 15 * MINUTE_MS);
    await cluster.setImage(OLD_TAG);
    await setBehaviour(cluster, 'works');
    expect((await listLabelsAfter(sandbox, cluster, 0, 25 * HOUR_MS))[1]).toBe(label);
  });
});

describe('a fleet-wide quarantine', () => {
  /** Returns four clusters. NEW_TAG has failed on the first two, and is kept from the others. */
  async function quarantineFleet(sandbox, behaviour) {
    sandbox.behaviours[NEW_TAG] = behaviour;
    const clusters = addClusters(sandbox, 4);
    expect(countByStatus(await sandbox.runSweep())).toEqual({ 'rolled-back/crash-loop': 2, 'blocked/quarantined': 2 });
    const failedArns = listPatchedClusters(sandbox, NEW_TAG);
    return clusters.toSorted((a, b) => failedArns.includes(b.arn) - failedArns.includes(a.arn));
  }

  test.for([
    ['one of its clusters is deleted', (sandbox, cluster) => sandbox.aws.eks.clusters.delete(cluster.arn)],
    ['the previous image fails on one of its clusters', (_, cluster) => setBehaviour(cluster, 'oom')],
    ['an operator runs the image on one of its clusters', (_, cluster) => cluster.setImage(NEW_TAG)],
    ["a change of one cluster's container lets it bake", (_, cluster) => setMemoryLimit(cluster, '1Gi')],
  ])('lifts when %s', async ([, removeEvidence], { sandbox }) => {
    const [failed, otherFailed, ...others] = await quarantineFleet(sandbox, 'panics');
    sandbox.behaviours[NEW_TAG] = 'works';
    await removeEvidence(sandbox, failed);
    await listLabelsAfter(sandbox, otherFailed, 61 * MINUTE_MS, HOUR_MS);
    expect(await Promise.all(others.map(({ getImage }) => getImage()))).toEqual([NEW_IMAGE, NEW_IMAGE]);
    expect(getLabel(getLastOutcome(sandbox, otherFailed))).toBe('blocked/quarantined');
  });

  test('stays if the previous image fails more than 24 hours later', async ({ sandbox }) => {
    const [failed, , other] = await quarantineFleet(sandbox, 'panics');
    advanceClock(DAY_MS);
    await setBehaviour(failed, 'oom');
    expect(await listLabelsAfter(sandbox, other, HOUR_MS, HOUR_MS)).toEqual(Array(2).fill('blocked/quarantined'));
  });

  test('is passed by one retry at a time, and by no other cluster', async ({ sandbox }) => {
    const clusters = await quarantineFleet(sandbox, 'crashes');
    const earlierPatchCount = listImagePatches(sandbox).length;
    await reconcileAfter(sandbox, clusters[0], 61 * MINUTE_MS, { concurrency: 4 });
    await reconcileAfter(sandbox, clusters[0], 3 * DAY_MS);
    const attempts = [NEW_TAG, OLD_TAG, NEW_TAG, OLD_TAG];
    expect(clusters.map((cluster) => listPatchedTags(sandbox, cluster))).toEqual([attempts, attempts, [], []]);
    const patchedArns = listImagePatches(sandbox)
      .slice(earlierPatchCount)
      .map(({ cluster }) => cluster);
    expect(patchedArns[1]).toBe(patchedArns[0]);
  });

  test('is followed by a slow start', async ({ sandbox }) => {
    const clusters = await quarantineFleet(sandbox, 'crashes');
    const all = [...clusters, ...addClusters(sandbox, 2, { name: 'new' })];
    await sandbox.configure({ bakeMinutes: 1 });
    sandbox.behaviours[NEW_TAG] = 'works';
    const earlierPatchCount = listImagePatches(sandbox).length;
    await listLabelsAfter(sandbox, all[0], 61 * MINUTE_MS, HOUR_MS);
    const patchTimes = listImagePatches(sandbox)
      .slice(earlierPatchCount)
      .map(({ at }) => at);
    // The batches are 1, 1, 2 and the rest, each after a bake.
    const followsBake = (index) => patchTimes[index] - patchTimes[index - 1] >= MINUTE_MS;
    expect([patchTimes.length, followsBake(1), followsBake(2), followsBake(4)]).toEqual([6, true, true, true]);
  });
});

test('an image that an operator deploys after a rollback gets no revert', async ({ sandbox, github }) => {
  const { cluster, repository } = await addGitOpsCluster(sandbox, github, {
    install: { metadata: HELM_METADATA },
    behaviours: { [NEW_TAG]: 'panics' },
  });
  expect(await listLabelsAfter(sandbox, cluster, 0)).toEqual(['rolled-back/crash-loop']);
  await setBehaviour(cluster, 'works');
  await repository.commitFiles({
    [MANIFEST_PATH]: formatAutoscalerManifest({ image: NEW_IMAGE, metadata: HELM_METADATA }),
  });
  await cluster.setImage(NEW_TAG);
  await listLabelsAfter(sandbox, cluster, 0, 2 * MINUTE_MS, DAY_MS);
  await sandbox.runBackfill({ all: true });
  expect([getLabel(getLastOutcome(sandbox, cluster)), await listStates(repository)]).toEqual(['in-sync', []]);
});

describe('a failure explains itself', () => {
  test.for([
    ['unknown-flag', 'removed-flag', '--balance-similar-node-groups'],
    ['hangs', 'missing-rbac', 'resourceslices'],
    ['no-node-template', 'aws-denied', 'ec2:DescribeLaunchTemplateVersions'],
    ['crashes', 'aws-denied', 'sts:AssumeRoleWithWebIdentity'],
  ])('for an image that %s, with %s', async ([behaviour, code, subject], { sandbox }) => {
    await sandbox.configure({ alertTopicArn: TOPIC_ARN });
    const cluster = addOutdatedCluster(sandbox, behaviour, { install: { flags: ['--balance-similar-node-groups'] } });
    const finding = findFinding(await reconcileAfter(sandbox, cluster, 0), code);
    expect(finding).toMatchObject({
      severity: 'error',
      message: expect.stringContaining(subject),
      fix: expect.any(String),
    });
    expect(findFinding(await reconcileAfter(sandbox, cluster, MINUTE_MS), code)).toEqual(finding);

    // The rollback has deleted the pod, so the alert quotes its log and does not refer to it.
    const [{ Message }] = sandbox.aws.alerts;
    expect(Message).toMatch(new RegExp(`Log: ".*${subject}`));
    expect(Message).toContain(finding.fix);
    expect(Message).not.toMatch(/pod's log|kubectl.* logs/);
  });
});
