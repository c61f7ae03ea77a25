import { expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { HOUR_MS } from '../../src/util/time.ts';
import {
  ACCOUNTS,
  addClusters,
  listPatchedClusters,
  REGIONS,
  readFleetStatus,
  countByStatus,
  TOPIC_ARN,
} from '../support/fleet.ts';
import { sendDigests, test, UPSTREAM, listWriteCalls } from '../support/sandbox.ts';

test('200 clusters in 5 accounts and 2 regions, with concurrent workers', async ({ sandbox }) => {
  await sandbox.configure({ accounts: ACCOUNTS, regions: REGIONS, alertTopicArn: TOPIC_ARN, bakeMinutes: 0.25 });
  const clusters = ACCOUNTS.flatMap((account) =>
    REGIONS.flatMap((region) => addClusters(sandbox, 20, { account, region })),
  );
  const runNextSweep = () => (advanceClock(HOUR_MS), sandbox.runSweep({ concurrency: 4 }));

  // A release that hangs reaches two clusters, and an account that denies AssumeRole is reported.
  sandbox.behaviours['v1.34.5'] = 'hangs';
  sandbox.aws.sts.deniedAccounts.add(ACCOUNTS[2]);
  const firstOutcomes = await runNextSweep();
  expect(countByStatus(firstOutcomes)).toEqual({
    'rolled-back/not-looping': 2,
    'blocked/quarantined': 158,
    'failed/access-denied': 2,
  });
  expect(listPatchedClusters(sandbox, 'v1.34.5')).toHaveLength(2);
  expect(
    firstOutcomes
      .filter((outcome) => outcome.status === 'failed')
      .map(({ cluster }) => cluster)
      .toSorted(),
  ).toEqual(REGIONS.map((region) => `arn:aws:eks:${region}:333333333333:cluster/*`));

  // With a working release and access to that account, every cluster converges.
  sandbox.registry.tags.push('v1.34.6');
  sandbox.aws.sts.deniedAccounts.clear();
  expect(countByStatus(await runNextSweep())).toEqual({ updated: 200 });
  expect(new Set(await Promise.all(clusters.map((cluster) => cluster.getImage())))).toEqual(
    new Set([`${UPSTREAM}:v1.34.6`]),
  );

  await sendDigests(sandbox);
  const initialCounts = [listWriteCalls(sandbox).length, sandbox.aws.alerts.length];
  expect(await runNextSweep()).toEqual([]);
  expect([listWriteCalls(sandbox).length, sandbox.aws.alerts.length]).toEqual(initialCounts);
  expect(countByStatus(await readFleetStatus(sandbox))).toEqual({ 'in-sync': 200 });
  expect(sandbox.workerErrors).toEqual([]);
});
