// The pull requests and passive rollouts that d2720af stored. See test/fixtures/stored-d2720af/README.md.
import { describe, expect } from 'vitest';
import { decodeMarker } from '../../src/codecs/pull-request-marker.ts';
import { IMAGE_TAG } from '../../src/domain/model/settings.ts';
import { DAY_MS, HOUR_MS } from '../../src/util/time.ts';
import { listStates, MANIFEST_PATH, runSweepAfter } from '../support/gitops.ts';
import { NEW_IMAGE, NEW_TAG, OLD_IMAGE } from '../support/rollouts.ts';
import { getStatusLabels, listWriteCalls, test } from '../support/sandbox.ts';
import { restoreSnapshot } from '../support/stored.ts';

const getLastOutcome = (sandbox) => sandbox.listLogEvents('outcome').at(-1);
const getLastLabel = (sandbox) => getStatusLabels([getLastOutcome(sandbox)])[0];
const getBranchHeads = ({ branches }) => Object.fromEntries([...branches].map(([branch, { sha }]) => [branch, sha]));

/** Merges the newest pull request, and sets the image that the source then declares, as its controller would. */
async function mergeAndApply({ cluster, repository }) {
  await repository.mergePullRequest(repository.pullRequests.length);
  await cluster.setImage(/image: (\S+)/.exec(String(await repository.readFile(MANIFEST_PATH)))[1]);
}

describe('an open pull request of d2720af', () => {
  test.for([
    { name: 'update-open' },
    { name: 'update-open', losesTable: true },
    { name: 'update-open', losesTable: true, provider: 'gitlab' },
    { name: 'revert-open' },
    { name: 'forced-update-open' },
    { name: 'patched-update-open' },
    { name: 'patched-update-open', losesTable: true },
  ])('is adopted with its commit: %j', async ({ name, ...options }, { sandbox }) => {
    const { snapshot, repository } = await restoreSnapshot(sandbox, name, options);
    const pullRequests = await repository.listPullRequests();
    await sandbox.drainQueues();
    await runSweepAfter(sandbox, 2 * DAY_MS);
    expect(sandbox.traffic.listCalls({ service: 'git' })).not.toEqual([]);
    expect(getLastOutcome(sandbox).pullRequestUrl).toBe(pullRequests.at(-1).url);
    expect(await listStates(repository)).toEqual(pullRequests.map(({ state }) => state));
    expect(getBranchHeads(repository)).toEqual(snapshot.repository.branches);
  });

  test('is updated to a newer release', async ({ sandbox }) => {
    const { repository } = await restoreSnapshot(sandbox, 'update-open');
    sandbox.registry.tags.push('v1.34.6');
    await runSweepAfter(sandbox, HOUR_MS);
    const pullRequests = await repository.listPullRequests();
    expect(pullRequests).toMatchObject([{ state: 'open', title: expect.stringContaining('v1.34.6') }]);
    expect(decodeMarker(pullRequests[0].body).tag).toBe('v1.34.6');
    expect(String(await repository.readFile(MANIFEST_PATH, pullRequests[0].branch))).toContain(':v1.34.6');
    expect(await repository.getChanges(1)).toEqual({ commitCount: 1, paths: [MANIFEST_PATH] });
  });

  test('is withdrawn when the cluster no longer needs it', async ({ sandbox }) => {
    const { cluster, repository } = await restoreSnapshot(sandbox, 'update-open');
    cluster.tags[IMAGE_TAG] = 'v1.33.4';
    await runSweepAfter(sandbox, HOUR_MS);
    expect(await listStates(repository)).toEqual(['closed']);
    expect(decodeMarker(repository.pullRequests[0].body)).toMatchObject({ tag: NEW_TAG, isWithdrawn: true });
  });

  test.for([
    ['update-open', { status: 'updated', image: NEW_IMAGE, previousImage: OLD_IMAGE }],
    ['forced-update-open', { status: 'updated', image: NEW_IMAGE, previousImage: OLD_IMAGE }],
    ['revert-open', { status: 'rolled-back', image: OLD_IMAGE }],
  ])('in the snapshot %s is verified after its merge', async ([name, expectedOutcome], { sandbox }) => {
    const restored = await restoreSnapshot(sandbox, name);
    if (expectedOutcome.status === 'updated') restored.cluster.behaviours[NEW_TAG] = 'works';
    await mergeAndApply(restored);
    await sandbox.drainQueues();
    expect(sandbox.aws.outcomes).toMatchObject([expectedOutcome]);
    expect([new Set(await listStates(restored.repository)), listWriteCalls(sandbox)]).toEqual([
      new Set(['merged']),
      [],
    ]);
  });
});

describe('a finished pull request of d2720af', () => {
  test.for([
    { name: 'update-closed', expectedLabel: 'drifted/pull-request-closed' },
    { name: 'update-closed', losesTable: true, expectedLabel: 'drifted/pull-request-closed' },
    { name: 'passive-rolled-back', expectedLabel: 'blocked/quarantined' },
    // The marker of the merged revert is then the only record of the failure.
    { name: 'passive-rolled-back', losesTable: true, expectedLabel: 'drifted/pull-request-closed' },
  ])('is not proposed again: %j', async ({ name, losesTable, expectedLabel }, { sandbox }) => {
    const { repository } = await restoreSnapshot(sandbox, name, { behaviours: {}, losesTable });
    const expectedStates = await listStates(repository);
    for (const delayMs of [2 * HOUR_MS, 2 * DAY_MS, 10 * DAY_MS]) {
      await runSweepAfter(sandbox, delayMs);
      expect([getLastLabel(sandbox), await listStates(repository)]).toEqual([expectedLabel, expectedStates]);
    }
  });

  test('is proposed again if the service withdrew it', async ({ sandbox }) => {
    const { cluster, repository } = await restoreSnapshot(sandbox, 'update-withdrawn');
    delete cluster.tags[IMAGE_TAG];
    await runSweepAfter(sandbox, HOUR_MS);
    expect(await listStates(repository)).toEqual(['closed', 'open']);
    expect(repository.pullRequests[1].branch).toBe(repository.pullRequests[0].branch);
  });
});

describe('a passive rollout of d2720af', () => {
  test.for([
    ['passive-verifying', ['updated'], 'in-sync'],
    // d2720af has already published the update.
    ['passive-baking', [], 'in-sync'],
    ['passive-rolling-back', ['rolled-back/crash-loop'], 'blocked/quarantined'],
  ])('is completed from the snapshot %s', async ([name, expectedLabels, expectedFinalLabel], { sandbox }) => {
    const { repository } = await restoreSnapshot(sandbox, name);
    const expectedStates = await listStates(repository);
    await sandbox.drainQueues();
    await runSweepAfter(sandbox, 2 * DAY_MS);
    expect([getStatusLabels(sandbox.aws.outcomes), getLastLabel(sandbox)]).toEqual([
      expectedLabels,
      expectedFinalLabel,
    ]);
    expect([await listStates(repository), listWriteCalls(sandbox)]).toEqual([expectedStates, []]);
  });

  test.for([
    ['passive-verifying', 'crashes'],
    ['passive-baking', 'crashes-late'],
  ])('gets a revert from the snapshot %s if the image %s', async ([name, behaviour], { sandbox }) => {
    const { repository } = await restoreSnapshot(sandbox, name, { behaviours: { [NEW_TAG]: behaviour } });
    await sandbox.drainQueues({ until: () => sandbox.aws.outcomes.length > 0 });
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['unhealthy/crash-loop']);
    expect([await listStates(repository), listWriteCalls(sandbox)]).toEqual([['merged', 'open'], []]);
    expect(decodeMarker(repository.pullRequests[1].body)).toMatchObject({ tag: 'v1.33.4', revertedTag: NEW_TAG });
  });
});
