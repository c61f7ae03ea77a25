// The rollouts, quarantines and queued jobs that d2720af stored. See test/fixtures/stored-d2720af/README.md.
import { describe, expect } from 'vitest';
import { IMAGE_TAG } from '../../src/domain/model/settings.ts';
import { DAY_MS, HOUR_MS } from '../../src/util/time.ts';
import { addClusters, listPatchedClusters, OUTDATED_CLUSTER, readFleetStatus } from '../support/fleet.ts';
import { runSweepAfter } from '../support/gitops.ts';
import { getStoredState, listImagePatches, NEW_IMAGE, NEW_TAG, OLD_IMAGE } from '../support/rollouts.ts';
import { getStatusLabels, listPatchedImages, runDryRun, sendDigests, test } from '../support/sandbox.ts';
import { parseRecord, putItems, readD2720afFixture, restoreSnapshot } from '../support/stored.ts';

const getClusterRecord = ({ items }) => parseRecord(items.find(({ sk }) => sk.S === 'prod'));

describe('a rollout of d2720af', () => {
  test.for([
    ['verifying', ['updated']],
    ['first-loop-seen', ['updated']],
    ['verifying-in-outage', ['updated']],
    // d2720af has already published the update.
    ['baking', []],
  ])('is completed from the snapshot %s, and releases its slot', async ([name, expectedLabels], { sandbox }) => {
    const { cluster } = await restoreSnapshot(sandbox, name);
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(expectedLabels);
    const state = await getStoredState(cluster);
    expect(state).toMatchObject({ phase: 'verified', image: NEW_IMAGE, previousImage: OLD_IMAGE, failed: [] });
    expect([state.bakeEndsAt, listPatchedImages(sandbox)]).toEqual([undefined, []]);

    const nextCluster = sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'next' });
    await sandbox.runBackfill({ clusters: ['next'] }, { seconds: 30 });
    expect(await nextCluster.getImage()).toBe(NEW_IMAGE);
  });

  test('keeps its slot', async ({ sandbox }) => {
    await restoreSnapshot(sandbox, 'baking');
    const nextCluster = sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'next' });
    await sandbox.runBackfill({ clusters: ['next'] }, { seconds: 60 });
    expect(await nextCluster.getImage()).toBe(OLD_IMAGE);
  });

  test.for([
    { name: 'verifying', behaviour: 'crashes', reason: 'crash-loop', expectedImages: [OLD_IMAGE] },
    { name: 'first-loop-seen', behaviour: 'loops-once', reason: 'not-looping', expectedImages: [OLD_IMAGE] },
    { name: 'baking', behaviour: 'crashes-late', reason: 'crash-loop', expectedImages: [OLD_IMAGE] },
    { name: 'rolling-back', behaviour: 'crashes', reason: 'crash-loop', expectedImages: [] },
  ])('is rolled back from the snapshot $name', async ({ name, behaviour, reason, expectedImages }, { sandbox }) => {
    const { cluster } = await restoreSnapshot(sandbox, name, { behaviours: { [NEW_TAG]: behaviour } });
    await sandbox.drainQueues({ until: () => sandbox.aws.outcomes.length > 0 });
    expect(sandbox.aws.outcomes).toMatchObject([
      { status: 'rolled-back', reason, image: OLD_IMAGE, desiredImage: NEW_IMAGE },
    ]);
    expect(await getStoredState(cluster)).toMatchObject({
      phase: 'rolled-back',
      recovered: true,
      failed: [{ image: NEW_IMAGE, reason }],
    });
    expect([listPatchedImages(sandbox), (await runDryRun(sandbox)).status]).toEqual([expectedImages, 'blocked']);
  });

  test('is rolled back from the annotation alone', async ({ sandbox }) => {
    await restoreSnapshot(sandbox, 'verifying', { behaviours: { [NEW_TAG]: 'crashes' }, losesTable: true });
    const outcomes = await sandbox.runSweep({ until: () => sandbox.aws.outcomes.length > 0 });
    expect([getStatusLabels(outcomes), listPatchedImages(sandbox)]).toEqual([['rolled-back/crash-loop'], [OLD_IMAGE]]);
  });

  test('completes a rollback whose images a webhook rewrote', async ({ sandbox }) => {
    const mutateImage = (image) => image.replace('registry.k8s.io', 'mirror.example.com');
    await restoreSnapshot(sandbox, 'rolling-back-with-webhook', { mutateImage });
    await sandbox.drainQueues();
    expect(sandbox.aws.outcomes).toMatchObject([{ status: 'rolled-back', image: mutateImage(OLD_IMAGE) }]);
    expect([listPatchedImages(sandbox), (await runDryRun(sandbox)).reason]).toEqual([[], 'quarantined']);
  });

  test.for(['verified', 'superseded', 'audited'])(
    'is not patched or published again from the snapshot %s',
    async (name, { sandbox }) => {
      await restoreSnapshot(sandbox, name);
      expect([await runSweepAfter(sandbox, HOUR_MS, {}), listPatchedImages(sandbox)]).toEqual([[], []]);
      expect(getStatusLabels(await readFleetStatus(sandbox))).toEqual(['in-sync']);
    },
  );
});

describe('a failure that d2720af stored', () => {
  test.for([
    ['rolled-back', false],
    ['rolled-back', true],
    ['rolling-back', false],
    ['rolled-back-in-bake', false],
    ['override-rolled-back', false],
  ])('keeps the quarantine of the snapshot %s (table lost: %s)', async ([name, losesTable], { sandbox }) => {
    // The image now works, so any retry would change the outcome.
    await restoreSnapshot(sandbox, name, { behaviours: {}, losesTable });
    await sandbox.drainQueues();
    for (const delayMs of [2 * HOUR_MS, 2 * DAY_MS, 10 * DAY_MS]) {
      await runSweepAfter(sandbox, delayMs, {});
      expect(getStatusLabels(sandbox.listLogEvents('outcome')).at(-1)).toBe('blocked/quarantined');
    }
    expect(listPatchedImages(sandbox)).toEqual([]);
  });

  test('keeps a fleet-wide quarantine, until a forced update is verified', async ({ sandbox }) => {
    await restoreSnapshot(sandbox, 'fleet-quarantine', { behaviours: {} });
    const thirdCluster = sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'third' });
    expect(await sandbox.runSweep()).toMatchObject([
      {
        cluster: thirdCluster.arn,
        reason: 'quarantined',
        message: expect.stringMatching(/fleet-wide.*cluster\/prod.*cluster\/second/),
      },
    ]);
    for (const delayMs of [2 * HOUR_MS, 2 * DAY_MS, 10 * DAY_MS])
      expect(await runSweepAfter(sandbox, delayMs, {})).toEqual([]);
    expect(listPatchedImages(sandbox)).toEqual([]);

    await sandbox.runBackfill({ clusters: ['prod'], force: true });
    await runSweepAfter(sandbox, HOUR_MS, {});
    expect(await thirdCluster.getImage()).toBe(NEW_IMAGE);
  });

  test("keeps a fleet-wide quarantine through the tag's record if the digest is unknown", async ({ sandbox }) => {
    await restoreSnapshot(sandbox, 'fleet-quarantine');
    // Without the cluster tag, a registry outage selects the bundled release, which is not quarantined.
    sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'third', tags: { [IMAGE_TAG]: NEW_TAG } });
    sandbox.traffic.injectFault({ service: 'registry' }, { status: 503, headers: { 'retry-after': '9' } });
    await sandbox.runBackfill({ clusters: ['third'] }, { seconds: 600 });
    expect([getStatusLabels(sandbox.aws.outcomes), listPatchedImages(sandbox)]).toEqual([['blocked/quarantined'], []]);
  });

  test.for([
    ['hold-day', DAY_MS],
    ['hold-none', 0],
  ])('is retried from the snapshot %s after %i ms', async ([name, holdMs], { sandbox }) => {
    await restoreSnapshot(sandbox, name, { behaviours: {} });
    expect((await runDryRun(sandbox)).reason).toBe(holdMs > 0 ? 'retry-later' : 'plan');
    expect(getStatusLabels(await runSweepAfter(sandbox, holdMs + HOUR_MS, {}))).toEqual(['updated']);
  });

  test('stays unhealthy and unpatched if its rollback was disabled', async ({ sandbox }) => {
    await restoreSnapshot(sandbox, 'failed');
    expect([await runSweepAfter(sandbox, HOUR_MS, {}), listPatchedImages(sandbox)]).toEqual([[], []]);
    expect(getStatusLabels(await readFleetStatus(sandbox))).toEqual(['unhealthy/crash-loop']);
  });
});

describe('a queued job of d2720af', () => {
  test.for([
    ['upgrade-in-progress', 'updated'],
    ['creation-in-progress', 'in-sync'],
    ['forced-job-queued', 'updated'],
  ])('in the snapshot %s ends as %s', async ([name, expectedStatus], { sandbox }) => {
    const { cluster } = await restoreSnapshot(sandbox, name, { behaviours: {} });
    await sandbox.drainQueues();
    expect([getStatusLabels(sandbox.aws.outcomes), await cluster.getImage()]).toEqual([[expectedStatus], NEW_IMAGE]);
  });

  // Without the stored trigger and tag, a sweep would neither take a patch release nor override the quarantine.
  test.for(['update-deferred', 'forced-update-deferred'])(
    'in the snapshot %s patches when its window opens',
    async (name, { sandbox }) => {
      const { snapshot } = await restoreSnapshot(sandbox, name, { behaviours: {} });
      await sandbox.drainQueues();
      expect([getStatusLabels(sandbox.aws.outcomes), listPatchedImages(sandbox)]).toEqual([['updated'], [NEW_IMAGE]]);
      expect(listImagePatches(sandbox)[0].at).toBeGreaterThanOrEqual(getClusterRecord(snapshot).windowOpensAt);
    },
  );

  test('sends the stored digest entries once to each channel', async ({ sandbox }) => {
    const { slack } = await restoreSnapshot(sandbox, 'digest-queued');
    const listTexts = () => [sandbox.aws.alerts.map(({ Message }) => Message), slack.messages];
    const expectedTexts = [expect.stringContaining('cluster/custom')];
    await sandbox.drainQueues();
    expect(listTexts()).toEqual([expectedTexts, expectedTexts]);
    await sendDigests(sandbox);
    expect([...listTexts(), sandbox.aws.outcomes]).toEqual([expectedTexts, expectedTexts, []]);
  });
});

describe('the table of d2720af', () => {
  test('has its outbox published once to each channel', async ({ sandbox }) => {
    const { slack } = await restoreSnapshot(sandbox, 'outbox');
    await runSweepAfter(sandbox, HOUR_MS, {});
    await runSweepAfter(sandbox, HOUR_MS, {});
    const expectedTexts = [expect.stringContaining('rolled-back (crash-loop)')];
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['rolled-back/crash-loop']);
    expect([sandbox.aws.alerts.map(({ Subject }) => Subject), slack.messages]).toEqual([expectedTexts, expectedTexts]);
  });

  test("keeps an audit's findings until the next audit is due", async ({ sandbox }) => {
    const { snapshot } = await restoreSnapshot(sandbox, 'audited');
    const { findings } = getClusterRecord(snapshot).audit;
    await runSweepAfter(sandbox, HOUR_MS, {});
    expect(findings).not.toEqual([]);
    expect(sandbox.listLogEvents('outcome').at(-1).findings).toEqual(expect.arrayContaining(findings));
  });

  test('lets every cluster update concurrently if the image record is `proved`', async ({ sandbox }) => {
    const provedItem = readD2720afFixture('image-records').find((item) => parseRecord(item).proved);
    await putItems(sandbox, [provedItem]);
    addClusters(sandbox, 4, { behaviours: { [NEW_TAG]: 'starts-slowly' } });
    await sandbox.runSweep({ seconds: 60 });
    expect(listPatchedClusters(sandbox, NEW_TAG)).toHaveLength(4);
  });
});
