import { expect } from 'vitest';
import { advanceClock, clockOffsetMs } from '../../sandbox/clock.ts';
import { HOUR_MS, MINUTE_MS } from '../../src/util/time.ts';
import { addClusters } from '../support/fleet.ts';
import { addGitOpsCluster, listStates, startBackfill, test } from '../support/gitops.ts';
import { addOutdatedCluster, listImagePatches, NEW_IMAGE } from '../support/rollouts.ts';
import { getStatusLabels } from '../support/sandbox.ts';

function buildWindow(delayMinutes, lengthMinutes) {
  const opensAt = (Math.floor(Date.now() / MINUTE_MS) + delayMinutes) * MINUTE_MS;
  const [start, end] = [opensAt, opensAt + lengthMinutes * MINUTE_MS].map((time) =>
    new Date(time).toISOString().slice(11, 16),
  );
  return { opensAt, maintenanceWindows: [{ start, end }] };
}

test("a backfill's patch release starts when a short window opens, two sweeps later", async ({ sandbox }) => {
  const { opensAt, maintenanceWindows } = buildWindow(150, 5);
  await sandbox.configure({ maintenanceWindows });
  sandbox.addCluster({ version: '1.34', autoscaler: 'v1.34.3' });
  expect(await sandbox.runBackfill({ clusters: ['prod'] })).toMatchObject([
    { status: 'drifted', reason: 'outside-window', windowOpensAt: new Date(opensAt).toISOString() },
  ]);
  // The sandbox's clock without the real time that elapses from here on, so that a slow CPU cannot increase it.
  const baseTime = Date.now() - clockOffsetMs[0];
  let simulatedPatchTime;
  sandbox.traffic.intercept((_call, proceed) => {
    if (listImagePatches(sandbox).length > 0) simulatedPatchTime ??= baseTime + clockOffsetMs[0];
    return proceed();
  });
  for (let sweepIndex = 0; sweepIndex < 2; sweepIndex++) {
    advanceClock(HOUR_MS);
    await sandbox.runSweep();
  }
  expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['drifted/outside-window', 'updated']);
  expect(listImagePatches(sandbox)[0].at).toBeGreaterThanOrEqual(opensAt);
  expect(simulatedPatchTime).toBeLessThan(opensAt + MINUTE_MS);
});

test('no image is patched after the window has closed, but a rollback is', async ({ sandbox }) => {
  // Starts at a full minute, so that the window's remaining length is independent of the time of day.
  advanceClock(MINUTE_MS - (Date.now() % MINUTE_MS));
  await sandbox.configure({ maintenanceWindows: buildWindow(0, 2).maintenanceWindows, bakeMinutes: 10 });
  addClusters(sandbox, 2, { behaviours: { 'v1.34.5': 'crashes-late' } });
  expect(getStatusLabels(await sandbox.runSweep())).toEqual([
    'updated',
    'drifted/outside-window',
    'rolled-back/crash-loop',
  ]);
});

test('a window that closes during the preflight prevents the patch', async ({ sandbox }) => {
  await sandbox.configure({ maintenanceWindows: buildWindow(0, 3).maintenanceWindows });
  addOutdatedCluster(sandbox);
  let hasAdvanced = false;
  sandbox.traffic.intercept(async ({ request }, proceed) => {
    const response = await proceed();
    if (!hasAdvanced && request.body.includes('"pk":{"S":"image"}')) advanceClock(3 * MINUTE_MS);
    hasAdvanced ||= request.body.includes('"pk":{"S":"image"}');
    return response;
  });
  expect([getStatusLabels(await sandbox.runSweep()), listImagePatches(sandbox)]).toEqual([
    ['drifted/outside-window'],
    [],
  ]);
});

test('a forced backfill overrides a quarantine when the window opens', async ({ sandbox }) => {
  const behaviours = { 'v1.34.5': 'crashes' };
  const cluster = addOutdatedCluster(sandbox, 'crashes', { behaviours });
  await sandbox.runSweep();
  behaviours['v1.34.5'] = 'works';
  await sandbox.configure({ maintenanceWindows: buildWindow(20, 5).maintenanceWindows });
  const outcomes = await sandbox.runBackfill({ clusters: ['prod'], force: true });
  expect([getStatusLabels(outcomes), await cluster.getImage()]).toEqual([
    ['drifted/outside-window', 'updated'],
    NEW_IMAGE,
  ]);
});

test('a pull request does not wait', async ({ sandbox, github }) => {
  const { repository } = await addGitOpsCluster(sandbox, github, {
    config: { maintenanceWindows: buildWindow(150, 5).maintenanceWindows },
  });
  await startBackfill(sandbox);
  expect(await listStates(repository)).toEqual(['open']);
});

test('sync returns outside a window, unless it is told to ignore it', async ({ realTimeSandbox }) => {
  await realTimeSandbox.configure({ maintenanceWindows: buildWindow(150, 5).maintenanceWindows });
  const cluster = addOutdatedCluster(realTimeSandbox);
  expect(await realTimeSandbox.runCli(['sync', 'prod'])).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('The next maintenance window opens at'),
  });
  expect([(await realTimeSandbox.runCli(['sync', 'prod', '--ignore-window'])).code, await cluster.getImage()]).toEqual([
    0,
    NEW_IMAGE,
  ]);
});
