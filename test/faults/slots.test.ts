// A cluster that no longer rolls an image out frees its canary slot at once, and a preferred canary gets the first one.
import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { HOUR_MS, MINUTE_MS } from '../../src/util/time.ts';
import { listPatchedClusters } from '../support/fleet.ts';
import { listPatchedTags, stopAtStatus } from '../support/incidents.ts';
import { addOutdatedCluster, isImagePatch, listImagePatches, NEW_TAG, stopAtPatch } from '../support/rollouts.ts';
import { testWithBake as test } from '../support/sandbox.ts';

const INTERRUPTIONS = [
  ['scaled to 0', (_, cluster) => cluster.patch({ spec: { replicas: 0 } })],
  ['without its Deployment', (_, cluster) => cluster.admin('DELETE', cluster.path)],
  ['deleted', (sandbox, cluster) => sandbox.aws.eks.clusters.delete(cluster.arn)],
  ['paused', (_, cluster) => Object.assign(cluster.tags, { 'eks-autoscaler-sync:mode': 'off' })],
];

/** A slot that is not released expires after 10 minutes. */
async function expectFreeSlot(sandbox) {
  const next = addOutdatedCluster(sandbox, 'works', { name: 'next' });
  const until = () => listPatchedTags(sandbox, next).length > 0;
  await sandbox.runBackfill({ clusters: ['next'] }, { seconds: 100, until });
  expect(listPatchedTags(sandbox, next)).toEqual([NEW_TAG]);
}

describe('the slot is released', () => {
  test.for(INTERRUPTIONS)('by a cluster that is %s just before its patch', async ([, interrupt], { sandbox }) => {
    const cluster = addOutdatedCluster(sandbox);
    const removeInterceptor = sandbox.traffic.intercept(async (call, proceed) => {
      if (!isImagePatch(call)) return proceed();
      removeInterceptor();
      await interrupt(sandbox, cluster);
      return proceed();
    });
    await sandbox.runSweep({ seconds: 30 });
    await expectFreeSlot(sandbox);
  });

  describe.for([
    ['verification', stopAtPatch],
    ['bake', (sandbox) => stopAtStatus(sandbox, 'updated')],
  ])('during the %s', ([, stop]) => {
    test.for(INTERRUPTIONS)('by a cluster that is %s', async ([, interrupt], { sandbox }) => {
      const cluster = addOutdatedCluster(sandbox);
      await sandbox.runSweep(stop(sandbox));
      await interrupt(sandbox, cluster);
      await expectFreeSlot(sandbox);
    });
  });
});

describe('when a maintenance window opens', () => {
  async function addClustersBeforeWindow(sandbox, canaryOptions) {
    const opensAt = Math.floor((Date.now() + 50 * MINUTE_MS) / MINUTE_MS) * MINUTE_MS;
    const [start, end] = [opensAt, opensAt + HOUR_MS].map((time) => new Date(time).toISOString().slice(11, 16));
    await sandbox.configure({
      maintenanceWindows: [{ start, end }],
      overrides: [{ match: { name: 'staging' }, canary: true }],
    });
    addOutdatedCluster(sandbox);
    return { opensAt, staging: addOutdatedCluster(sandbox, 'works', { name: 'staging', ...canaryOptions }) };
  }

  test('the preferred canary is first, even if its job is minutes late', async ({ sandbox }) => {
    const { opensAt, staging } = await addClustersBeforeWindow(sandbox);
    await sandbox.runBackfill({ clusters: ['prod'] }, { seconds: (opensAt - Date.now()) / 1000 + 240 });
    await sandbox.runBackfill({ clusters: ['staging'] }, stopAtPatch(sandbox));
    expect(listPatchedClusters(sandbox, NEW_TAG)).toEqual([staging.arn]);
  });

  test('a blocked canary delays the others by 5 minutes', async ({ sandbox }) => {
    const { opensAt } = await addClustersBeforeWindow(sandbox, { install: { spec: { paused: true } } });
    advanceClock(10 * MINUTE_MS);
    await sandbox.runSweep(stopAtPatch(sandbox));
    expect(Math.floor((listImagePatches(sandbox)[0].at - opensAt) / MINUTE_MS)).toBeOneOf([5, 6]);
  });
});
