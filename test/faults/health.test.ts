// An autoscaler that does not scale is never reported as in sync.
import { expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { buildAutoscalerObjects } from '../../sandbox/cluster/install.ts';
import { HOUR_MS, MINUTE_MS } from '../../src/util/time.ts';
import { readFleetStatus } from '../support/fleet.ts';
import { addOutdatedCluster, NEW_IMAGE, NEW_TAG } from '../support/rollouts.ts';
import { getFindingCodes, getStatusLabels, test, listWriteCalls } from '../support/sandbox.ts';

const addCurrentCluster = (sandbox, behaviour = 'works', install = {}) =>
  sandbox.addCluster({
    version: '1.34',
    autoscaler: { image: NEW_IMAGE, ...install },
    behaviours: { [NEW_TAG]: behaviour },
  });

test.for([
  ['never-leads', []],
  ['never-leads', ['--write-status-configmap=false']],
  ['hangs-without-status', []],
  ['hangs-silently', []],
])(
  'an autoscaler that %s with %j is unhealthy for the service, `plan` and `audit`',
  async ([behaviour, flags], { sandbox }) => {
    addCurrentCluster(sandbox, behaviour, { flags });
    expect([getStatusLabels(await sandbox.runSweep()), listWriteCalls(sandbox)]).toEqual([
      ['unhealthy/not-looping'],
      [],
    ]);
    const { code, json } = await sandbox.runCli(['plan', '--json']);
    expect([code, getStatusLabels(json())]).toEqual([2, ['unhealthy/not-looping']]);
    expect(getFindingCodes({ findings: (await sandbox.runCli(['audit', 'prod', '--json'])).json() })).toContain(
      'not-working',
    );
  },
);

test('an autoscaler that may not write its status is in sync, with a warning', async ({ sandbox }) => {
  addCurrentCluster(sandbox, 'works', { omittedResources: ['configmaps'] });
  sandbox.traffic.injectFault({ action: 'GET configmaps' }, { status: 404 });
  const [outcome] = await sandbox.runSweep();
  expect([outcome.status, getFindingCodes(outcome, 'warning')]).toEqual(['in-sync', ['no-status']]);
});

test('an autoscaler that is evicted every 3 minutes and never loops is unhealthy within 20 minutes', async ({
  sandbox,
}) => {
  const cluster = addCurrentCluster(sandbox);
  await cluster.getImage();
  cluster.behaviours[NEW_TAG] = 'hangs-silently';
  await cluster.evictPods();
  await sandbox.lambda.invoke('drift-check', {});
  for (let evictionCount = 0; evictionCount < 6; evictionCount++) {
    await sandbox.drainQueues({ seconds: 10 });
    advanceClock(3 * MINUTE_MS);
    await cluster.evictPods();
  }
  expect(sandbox.aws.outcomes).toMatchObject([
    { status: 'unhealthy', message: expect.stringContaining('started repeatedly') },
  ]);
  advanceClock(MINUTE_MS);
  expect([await sandbox.runSweep(), getStatusLabels(await readFleetStatus(sandbox))]).toEqual([
    [],
    ['unhealthy/not-looping'],
  ]);
});

test.for([
  ['reports-unhealthy-cluster', 'cluster-unhealthy'],
  ['finds-no-node-groups', 'no-node-groups'],
])(
  'an autoscaler that %s has the error %s in `plan`, `sync` and `status`',
  async ([behaviour, expectedCode], { sandbox }) => {
    addCurrentCluster(sandbox, behaviour);
    await sandbox.runSweep();
    for (const args of [['plan'], ['sync', 'prod'], ['status']]) {
      const { code, json } = await sandbox.runCli([...args, '--json']);
      expect([code, getFindingCodes(json()[0])], args[0]).toEqual([2, [expectedCode]]);
    }
  },
);

test('an update on an Unhealthy cluster is unhealthy, and is not rolled back', async ({ sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'reports-unhealthy-cluster');
  const outcomes = await sandbox.runSweep();
  expect([getStatusLabels(outcomes), getFindingCodes(outcomes[0]), await cluster.getImage()]).toEqual([
    ['unhealthy/cluster-unhealthy'],
    ['cluster-unhealthy'],
    NEW_IMAGE,
  ]);
});

test.for([60, 1440])(
  'a second autoscaler is detected within a day, with a sweep every %i minutes',
  async (driftCheckMinutes, { sandbox }) => {
    await sandbox.configure({ driftCheckMinutes });
    const cluster = addCurrentCluster(sandbox);
    await sandbox.runSweep();
    await cluster.apply(
      buildAutoscalerObjects({ image: 'v1.32.7', name: 'gpu-cluster-autoscaler', spec: { paused: true } }),
    );
    for (let elapsedMs = 0; elapsedMs < 24 * HOUR_MS; elapsedMs += driftCheckMinutes * MINUTE_MS) {
      advanceClock(driftCheckMinutes * MINUTE_MS);
      await sandbox.runSweep();
    }
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['in-sync', 'blocked/ambiguous']);
  },
);

test('a known fault of the running release is listed by `status`', async ({ sandbox }) => {
  sandbox.addCluster({ version: '1.34', autoscaler: 'v1.34.0' });
  await sandbox.runSweep();
  const [outcome] = await readFleetStatus(sandbox);
  expect([outcome.status, getFindingCodes(outcome, 'warning')]).toEqual(['in-sync', ['known-fault']]);
});

test.for([11, -16, 180])(
  "a local clock that is off by %i minutes does not change the CLI's result",
  async (minutes, { realTimeSandbox }) => {
    const env = { SANDBOX_CLOCK_OFFSET_MS: String(Date.now() - new Date().getTime() + minutes * MINUTE_MS) };
    addOutdatedCluster(realTimeSandbox);
    expect(getStatusLabels((await realTimeSandbox.runCli(['sync', 'prod', '--json'], { env })).json())).toEqual([
      'updated',
    ]);
    expect(getStatusLabels((await realTimeSandbox.runCli(['plan', '--json'], { env })).json())).toEqual(['in-sync']);
  },
);
