// Compatibility with the data that release 0.1.0 stored. See test/fixtures/stored-v1/README.md.
import { readFileSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { memberAccount } from '../../infra/member-account.ts';
import { advanceClock } from '../../sandbox/clock.ts';
import { addClusters, listPatchedClusters, OUTDATED_CLUSTER, readFleetStatus } from '../support/fleet.ts';
import { getStoredState } from '../support/rollouts.ts';
import { getStatusLabels, listPatchedImages, listWriteCalls, runDryRun, test, UPSTREAM } from '../support/sandbox.ts';
import { parseRecord, putItems, replayPatch, shiftTimestamps } from '../support/stored.ts';
import { packageTemplate } from '../support/template.ts';

const FIXTURES = 'test/fixtures/stored-v1';
const [PREVIOUS_IMAGE, NEW_IMAGE] = [`${UPSTREAM}:v1.33.4`, `${UPSTREAM}:v1.34.5`];

const readFixture = (name) => JSON.parse(readFileSync(`${FIXTURES}/${name}.json`, 'utf8'));
const rollouts = readFixture('rollouts');

/** Stores `items` as if the newest cluster record among them had just been written. */
function restoreItems(sandbox, items) {
  const checkedAt = Math.max(...items.map((item) => parseRecord(item).checkedAt ?? 0));
  return putItems(sandbox, shiftTimestamps(items, Date.now() - checkedAt));
}

/** Replays a captured rollout on a new cluster `prod`, with its original timing, and restores the table and the queue. */
async function restoreRollout(sandbox, rollout) {
  // The annotations contain a hash of these flags.
  const container = { command: ['./cluster-autoscaler', '--cloud-provider=aws'] };
  const cluster = sandbox.addCluster({ version: '1.33', autoscaler: { image: PREVIOUS_IMAGE, container } });
  const { patches, items, messages, capturedAt } = shiftTimestamps(rollout, Date.now() - rollout.patches[0].at);
  cluster.startUpgrade('1.34', { seconds: 0, id: messages[0] && JSON.parse(messages[0].MessageBody).updateId });
  // The upgrade ended before the rollout started.
  Object.assign(cluster.updates[0], { startsAt: Date.now() - 601_000, endsAt: Date.now() - 1000 });

  for (const patch of patches) {
    advanceClock(patch.at - Date.now());
    await replayPatch(cluster, patch);
  }
  advanceClock(capturedAt - Date.now());
  await putItems(sandbox, items);
  for (const message of messages) {
    await sandbox.aws.queues.callAction('SendMessage', 'urgent', { ...message, MessageDeduplicationId: 'restored' });
  }
  return cluster;
}

describe('a rollout started by 0.1.0', () => {
  test.for(['patched', 'first-loop-seen'])('is verified when resumed at "%s"', async (name, { sandbox }) => {
    const cluster = await restoreRollout(sandbox, rollouts[name]);
    await sandbox.drainQueues();
    expect(sandbox.aws.outcomes).toMatchObject([
      { status: 'updated', image: NEW_IMAGE, previousImage: PREVIOUS_IMAGE },
    ]);
    expect(await getStoredState(cluster)).toMatchObject({ phase: 'verified', failed: [] });
    expect(listPatchedImages(sandbox)).toEqual([]);

    // The canary lock that 0.1.0 acquired is released.
    const nextCluster = sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'next' });
    await sandbox.runBackfill({ clusters: ['next'] }, { seconds: 1 });
    expect(await nextCluster.getImage()).toBe(NEW_IMAGE);
  });

  test.for([
    { name: 'patched', behaviour: 'panics', reason: 'crash-loop', expectedWrites: [PREVIOUS_IMAGE] },
    { name: 'first-loop-seen', behaviour: 'loops-once', reason: 'not-looping', expectedWrites: [PREVIOUS_IMAGE] },
    { name: 'rolling-back', behaviour: 'panics', reason: 'crash-loop', expectedWrites: [] },
  ])(
    'is rolled back and quarantined when resumed at $name',
    async ({ name, behaviour, reason, expectedWrites }, { sandbox }) => {
      sandbox.behaviours['v1.34.5'] = behaviour;
      const cluster = await restoreRollout(sandbox, rollouts[name]);
      await sandbox.drainQueues();
      expect(sandbox.aws.outcomes).toMatchObject([
        { status: 'rolled-back', reason, image: PREVIOUS_IMAGE, desiredImage: NEW_IMAGE },
      ]);
      expect(await getStoredState(cluster)).toMatchObject({
        phase: 'rolled-back',
        recovered: true,
        failed: [{ image: NEW_IMAGE, reason, hold: 'quarantine' }],
      });
      expect(listPatchedImages(sandbox)).toEqual(expectedWrites);
      expect(await runDryRun(sandbox)).toMatchObject({ reason: 'quarantined' });
    },
  );
});

describe('a result stored by 0.1.0', () => {
  test('is not written or published again for a verified cluster', async ({ sandbox }) => {
    await restoreRollout(sandbox, rollouts.verified);
    expect(await sandbox.runSweep()).toEqual([]);
    expect(getStatusLabels(await readFleetStatus(sandbox))).toEqual(['in-sync']);
    expect(listPatchedImages(sandbox)).toEqual([]);
  });

  test('lets every cluster update concurrently if the image record is `proved`', async ({ sandbox }) => {
    await restoreItems(sandbox, rollouts.verified.items);
    addClusters(sandbox, 20);
    // The first loop of this image takes over 300 seconds, so no verification completes before the limit.
    sandbox.behaviours['v1.34.5'] = 'starts-slowly';
    await sandbox.runSweep({ seconds: 300, until: () => listPatchedClusters(sandbox, 'v1.34.5').length === 20 });
    expect(listPatchedClusters(sandbox, 'v1.34.5')).toHaveLength(20);
  });

  test('keeps the quarantine in a state annotation', async ({ sandbox }) => {
    await restoreRollout(sandbox, { ...rollouts['rolled-back'], items: [] });
    advanceClock(2 * 86_400_000);
    expect(await sandbox.runSweep()).toMatchObject([
      { status: 'blocked', reason: 'quarantined', message: expect.stringContaining('Failed to create AWS Manager') },
    ]);
    expect(listWriteCalls(sandbox)).toEqual([]);
  });

  test('keeps the outcomes, the last notifications and the fleet-wide quarantine in the table', async ({ sandbox }) => {
    await restoreItems(sandbox, readFixture('fleet-quarantine'));
    expect(getStatusLabels(await readFleetStatus(sandbox))).toEqual([
      'rolled-back/crash-loop',
      'rolled-back/crash-loop',
    ]);

    for (const name of ['prod', 'second', 'third']) sandbox.addCluster({ ...OUTDATED_CLUSTER, name });
    expect(await sandbox.runSweep()).toMatchObject([
      {
        cluster: expect.stringMatching(/third$/),
        reason: 'quarantined',
        message: expect.stringMatching(/cluster\/prod.*cluster\/second/),
      },
    ]);
    expect(listWriteCalls(sandbox)).toEqual([]);
  });

  test('is listed by `status` with every status, reason and finding code', async ({ sandbox }) => {
    const items = readFixture('cluster-records').filter(({ sk }) => sk.S.startsWith('enum-'));
    await putItems(
      sandbox,
      items.map((item) => ({ ...item, expiresAt: { N: '9999999999' } })),
    );
    const outcomesByCluster = Object.fromEntries(
      (await readFleetStatus(sandbox)).map((outcome) => [outcome.cluster, outcome]),
    );
    expect(Object.keys(outcomesByCluster)).toHaveLength(items.length);
    for (const { outcome } of items.map(parseRecord)) {
      // `status` adds the finding `stale` to an old record.
      expect(outcomesByCluster[outcome.cluster]).toMatchObject({
        ...outcome,
        findings: expect.arrayContaining(outcome.findings),
      });
    }
  });
});

describe('a value from a newer release', () => {
  const finding = { code: 'future-code', severity: 'warning', message: 'A future finding.' };
  const clusterItem = rollouts.verified.items.find(({ sk }) => sk.S === 'prod');
  const outcome = {
    ...parseRecord(clusterItem).outcome,
    status: 'blocked',
    reason: 'future-reason',
    findings: [finding],
  };
  const outboxEntry = { channel: 'future-channel', outcome };
  const record = { ...parseRecord(clusterItem), outcome, announced: outcome, unsent: [outboxEntry] };
  const items = [{ ...clusterItem, record: { S: JSON.stringify(record) } }];

  test('in a cluster record is shown by `status`', async ({ sandbox }) => {
    await restoreItems(sandbox, items);
    expect(await readFleetStatus(sandbox)).toMatchObject([outcome]);
    const { stdout, stderr, code } = await sandbox.runCli(['status', 'prod']);
    expect({ stderr, code }).toEqual({ stderr: '', code: 2 });
    expect(stdout).toMatch(/future-reason.*A future finding/s);
  });

  test('in a cluster record stays in the outbox, and does not block the other channels', async ({ sandbox }) => {
    await restoreItems(sandbox, items);
    sandbox.addCluster({ version: '1.34', autoscaler: 'v1.34.5' });
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['in-sync']);
    const { Item } = await sandbox.aws.table.callAction('GetItem', { Key: { pk: clusterItem.pk, sk: clusterItem.sk } });
    expect(parseRecord(Item)).toMatchObject({ outcome: { status: 'in-sync' }, unsent: [outboxEntry] });
    expect(sandbox.workerErrors).toEqual([]);
  });

  test('in a state annotation keeps its quarantine', async ({ sandbox }) => {
    const rollout = JSON.parse(JSON.stringify(rollouts['rolled-back']).replaceAll('crash-loop', 'future-reason'));
    await restoreRollout(sandbox, { ...rollout, items: [] });
    expect(await sandbox.runSweep()).toMatchObject([{ status: 'blocked', reason: 'quarantined' }]);
    expect(listWriteCalls(sandbox)).toEqual([]);
  });

  test('in a state annotation is reported when its rollback completes', async ({ sandbox }) => {
    sandbox.behaviours['v1.34.5'] = 'panics';
    const rollout = JSON.parse(JSON.stringify(rollouts['rolling-back']).replaceAll('crash-loop', 'future-reason'));
    await restoreRollout(sandbox, rollout);
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['rolled-back/future-reason']);
    expect(sandbox.workerErrors).toEqual([]);
  });
});

test.for([
  ['hub', () => packageTemplate(readFileSync(`${FIXTURES}/configuration.yaml`, 'utf8'))],
  ['member', () => memberAccount],
])('the %s template keeps every logical id of 0.1.0', async ([name, buildTemplate]) => {
  const template = await buildTemplate();
  const { Resources: resourceTypes, ...otherSections } = readFixture('logical-ids')[name];
  const entries = Object.entries(template.Resources).map(([logicalId, { Type }]) => [logicalId, Type]);
  expect(Object.fromEntries(entries)).toMatchObject(resourceTypes);
  for (const [section, logicalIds] of Object.entries(otherSections)) {
    expect(Object.keys(template[section] ?? {}), section).toEqual(expect.arrayContaining(logicalIds));
  }
});
