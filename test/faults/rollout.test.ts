// Verification and rollback of one cluster, through the handlers.
import { readFileSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { MERGE_PATCH } from '../../sandbox/cluster/admin.ts';
import { RESET_CONNECTION } from '../../sandbox/traffic.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/util/time.ts';
import {
  addOutdatedCluster,
  getSecondsUntilRollback,
  getStoredState,
  NEW_IMAGE,
  NEW_TAG,
  OLD_IMAGE,
  stopAtPatch,
} from '../support/rollouts.ts';
import {
  getFindingCodes,
  runDryRun,
  listPatchedImages,
  getStatusLabels,
  test,
  listWriteCalls,
} from '../support/sandbox.ts';

const listEvents = async (cluster) => (await cluster.admin('GET', '/api/v1/events')).body.items;

describe('verification', () => {
  test('takes two loops of the new leader, and is published within 15 s of the second', async ({ sandbox }) => {
    await sandbox.configure({ bakeMinutes: 10 });
    const cluster = addOutdatedCluster(sandbox);
    expect(await sandbox.runSweep()).toMatchObject([
      {
        status: 'updated',
        message: expect.stringMatching(/holds the lease and completed two loops over 2 node groups/),
      },
    ]);
    const getSecondsSincePatch = (timeMs) => (timeMs - listWriteCalls(sandbox)[0].at) / 1000;
    const publishedAfter = getSecondsSincePatch(sandbox.traffic.listCalls({ action: 'PutEvents' })[0].at);
    expect(publishedAfter).toBeGreaterThanOrEqual(39);
    expect(publishedAfter).toBeLessThan(39 + 15);
    expect(Math.round((getSecondsSincePatch(Date.now()) - publishedAfter) / 60 - 0.25), 'minutes of bake').toBe(10);
    expect(getStatusLabels(sandbox.listLogEvents('outcome'))).toEqual(['updated']);
    expect((await listEvents(cluster)).map(({ reason, involvedObject }) => `${reason} ${involvedObject.name}`)).toEqual(
      ['ImageUpdated cluster-autoscaler', 'Verified cluster-autoscaler'],
    );
  });

  test('reads the text form of the status', async ({ sandbox }) => {
    sandbox.addCluster({ version: '1.29', autoscaler: 'v1.28.0' });
    expect((await sandbox.runSweep())[0].message).toContain('two loops over 2 node groups');
  });

  test.for([
    [['--leader-elect=false'], /runs and completed two loops/, []],
    [['--write-status-configmap=false'], /holds the lease and has not restarted/, ['partial-proof']],
    [['--leader-elect=false', '--write-status-configmap=false'], /runs and has not restarted/, ['partial-proof']],
  ])('with %j states what was verified', async ([flags, message, warnings], { sandbox }) => {
    addOutdatedCluster(sandbox, 'works', { install: { flags } });
    const [outcome] = await sandbox.runSweep();
    expect([outcome.status, outcome.message, getFindingCodes(outcome, 'warning')]).toEqual([
      'updated',
      expect.stringMatching(message),
      warnings,
    ]);
  });

  test('follows the flags that move the lease and the status', async ({ realTimeSandbox }) => {
    const flags = ['--namespace', 'ops', '--status-config-map-name=state', '--leader-elect-resource-name=lock'];
    addOutdatedCluster(realTimeSandbox, 'works', { install: { flags } });
    expect((await realTimeSandbox.runCli(['sync', 'prod', '--json'])).json()[0].message).toMatch(
      /holds the lease and completed two loops/,
    );
  });

  test("is not affected by a webhook that rewrites the pods' images", async ({ sandbox }) => {
    addOutdatedCluster(sandbox);
    sandbox.traffic.intercept(async (call, proceed) => {
      const serverResponse = await proceed();
      if (call.action !== 'GET pods') return serverResponse;
      return {
        ...serverResponse,
        body: JSON.stringify(serverResponse.body).replaceAll('registry.k8s.io', 'cache.example.com'),
      };
    });
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['updated']);
  });

  test('fails while another pod holds the lease', async ({ sandbox }) => {
    await sandbox.configure({ rolloutTimeoutSeconds: 60, bakeMinutes: 0 });
    addOutdatedCluster(sandbox);
    const body = JSON.parse(readFileSync('test/fixtures/status/1.31.5-lease.json', 'utf8'));
    const removeFault = sandbox.traffic.injectFault({ action: 'GET leases' }, { status: 200, body });
    await sandbox.runSweep({ until: () => listPatchedImages(sandbox).length > 1 });
    removeFault();
    await sandbox.drainQueues();
    expect(sandbox.aws.outcomes).toMatchObject([
      { status: 'rolled-back', message: expect.stringContaining('holds the lease') },
    ]);
  });

  test('has its deadline extended after an outage that outlasts it', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'hangs-silently');
    await sandbox.runSweep(stopAtPatch(sandbox));
    const removeFault = sandbox.traffic.injectFault({ service: 'kubernetes' }, RESET_CONNECTION);
    await sandbox.drainQueues({ seconds: 12 });
    advanceClock(11 * MINUTE_MS);
    removeFault();
    await sandbox.drainQueues({ seconds: 10 });
    cluster.behaviours[NEW_TAG] = 'works';
    await sandbox.drainQueues();
    expect([getStatusLabels(sandbox.aws.outcomes), listPatchedImages(sandbox)]).toEqual([['updated'], [NEW_IMAGE]]);
  });
});

test.for([
  ['hangs-silently', 11 * MINUTE_MS, 'unhealthy/not-looping'],
  ['hangs-silently', 9 * MINUTE_MS, 'in-sync'],
  ['crashes', MINUTE_MS, 'unhealthy/crash-loop'],
  ['unpullable', 0, 'unhealthy/image-pull'],
  ['unschedulable', 0, 'unhealthy/unschedulable'],
])('an unmanaged autoscaler that %s for %i ms is %s', async ([behaviour, durationMs, expected], { sandbox }) => {
  const cluster = sandbox.addCluster({ version: '1.34', autoscaler: NEW_IMAGE });
  await cluster.getDeployment();
  cluster.behaviours[NEW_TAG] = behaviour;
  await cluster.getDeployment();
  advanceClock(durationMs);
  expect([getStatusLabels(await sandbox.runSweep()), listWriteCalls(sandbox)]).toEqual([[expected], []]);
});

describe('rollback', () => {
  // The new pod takes the lease 19 s after the patch.
  test.for([
    ['hangs', 'not-looping', [19 + 30, 19 + 60], 'quarantined', /failed to list \*v1.ResourceSlice/],
    ['hangs-without-status', 'not-looping', [19 + 30, 19 + 60], 'quarantined', /failed to list \*v1.ResourceSlice/],
    ['hangs-silently', 'not-looping', [600, 615], 'quarantined', /has not completed a loop/],
    ['never-leads', 'not-looping', [600, 615], 'quarantined', /No pod of this image holds the lease/],
    ['loops-once', 'not-looping', [325, 345], 'quarantined', /No second loop/],
    ['finds-no-node-groups', 'no-node-groups', [39, 60], 'quarantined', /none of the 3 node groups/],
    ['loses-most-node-groups', 'no-node-groups', [39, 60], 'quarantined', /1 of the 3 node groups/],
    ['panics', 'crash-loop', [0, 50], 'quarantined', /Log: "panic: /],
    ['crashes', 'crash-loop', [0, 50], 'retry-later', /Log: ".*Failed to create AWS Manager: .*AccessDenied/],
    ['cannot-start', 'crash-loop', [0, 15], 'quarantined', /permission denied/],
    ['unpullable', 'image-pull', [600, 615], 'retry-later', /ImagePullBackOff/],
    ['unschedulable', 'unschedulable', [600, 615], 'retry-later', /0\/3 nodes are available/],
  ])('of an image that %s', async ([behaviour, reason, [minSeconds, maxSeconds], nextReason, message], { sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, behaviour, { statusNodeGroups: ['general', 'spot', 'gpu'] });
    expect(await sandbox.runSweep()).toMatchObject([
      {
        status: 'rolled-back',
        reason,
        image: OLD_IMAGE,
        desiredImage: NEW_IMAGE,
        message: expect.stringMatching(message),
      },
    ]);
    expect(getSecondsUntilRollback(sandbox)).toBeGreaterThanOrEqual(minSeconds - 2);
    expect(getSecondsUntilRollback(sandbox)).toBeLessThan(maxSeconds);
    expect((await listEvents(cluster))[1]).toMatchObject({ type: 'Warning', reason: 'RolledBack' });

    await sandbox.runBackfill({ all: true });
    expect([(await runDryRun(sandbox)).reason, listPatchedImages(sandbox)]).toEqual([
      nextReason,
      [NEW_IMAGE, OLD_IMAGE],
    ]);
    advanceClock(DAY_MS);
    expect((await runDryRun(sandbox)).reason).toBe(nextReason === 'quarantined' ? nextReason : 'plan');
  });

  test('quarantines the lower patches too, until a newer release, an override or force', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'hangs');
    await sandbox.runSweep();
    async function getPlannedReason(tags, config) {
      sandbox.registry.tags = tags;
      await sandbox.configure(config);
      return (await runDryRun(sandbox)).reason;
    }
    expect(await getPlannedReason(['v1.34.3'])).toBe('quarantined');
    expect(await getPlannedReason(['v1.34.6'])).toBe('plan');
    expect(await getPlannedReason([], { autoscalerImageTagOverride: NEW_TAG })).toBe('plan');

    await getPlannedReason([NEW_TAG]);
    await sandbox.runBackfill({ clusters: ['prod'], force: true });
    expect(listPatchedImages(sandbox)).toEqual([NEW_IMAGE, OLD_IMAGE, NEW_IMAGE, OLD_IMAGE]);
    cluster.behaviours[NEW_TAG] = 'works';
    expect(getStatusLabels(await sandbox.runBackfill({ clusters: ['prod'], force: true }))).toEqual(['updated']);
  });

  test('of an override is not repeated every hour', async ({ sandbox }) => {
    await sandbox.configure({ autoscalerImageTagOverride: NEW_TAG });
    addOutdatedCluster(sandbox, 'hangs');
    await sandbox.runSweep();
    await sandbox.runSweep();
    expect(listPatchedImages(sandbox)).toEqual([NEW_IMAGE, OLD_IMAGE]);
  });

  test.for(['before', 'after'])(
    'to an image that broke %s the patch ends as unhealthy, with no quarantine',
    async (order, { sandbox }) => {
      const cluster = addOutdatedCluster(sandbox, 'hangs');
      if (order === 'before') cluster.behaviours['v1.33.4'] = 'hangs';
      await sandbox.runSweep(stopAtPatch(sandbox));
      cluster.behaviours['v1.33.4'] = 'hangs';
      await sandbox.drainQueues();
      expect(sandbox.aws.outcomes).toMatchObject([
        { status: 'unhealthy', image: OLD_IMAGE, message: expect.stringContaining('did not recover') },
      ]);
      expect((await getStoredState(cluster)).failed).toMatchObject([{ hold: 'day' }]);
      advanceClock(HOUR_MS);
      expect(getStatusLabels([await runDryRun(sandbox)])).toEqual(['unhealthy/not-looping']);
    },
  );

  test('can be disabled', async ({ sandbox }) => {
    await sandbox.configure({ rollback: false, rolloutTimeoutSeconds: 60.5 });
    addOutdatedCluster(sandbox, 'hangs-silently');
    expect([getStatusLabels(await sandbox.runSweep()), listPatchedImages(sandbox)]).toEqual([
      ['unhealthy/not-looping'],
      [NEW_IMAGE],
    ]);
  });

  test('restores the image that works, not that of a stalled external rollout', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'hangs');
    cluster.behaviours['v1.33.9'] = 'unpullable';
    await cluster.setImage('v1.33.9');
    await sandbox.runSweep();
    expect(listPatchedImages(sandbox)).toEqual([NEW_IMAGE, OLD_IMAGE]);
  });

  test('during a control plane update does not quarantine the image', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'hangs');
    await sandbox.runSweep(stopAtPatch(sandbox));
    cluster.startUpgrade('1.35', { seconds: 60, result: 'Failed' });
    await sandbox.drainQueues();
    expect([await cluster.getImage(), (await runDryRun(sandbox)).reason]).toEqual([OLD_IMAGE, 'plan']);
  });
});

describe('an external change during verification', () => {
  test('of the image is neither rolled back nor overwritten', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'hangs');
    await sandbox.runBackfill({ clusters: ['prod'] }, stopAtPatch(sandbox));
    await cluster.setImage('v1.33.9');
    await sandbox.drainQueues();
    expect(sandbox.aws.outcomes).toMatchObject([
      { reason: 'reverted', desiredImage: NEW_IMAGE, previousImage: OLD_IMAGE },
    ]);

    await cluster.setImage(NEW_IMAGE);
    await sandbox.runSweep();
    expect(listPatchedImages(sandbox)).toEqual([NEW_IMAGE]);
  });

  test('of the flags prevents the rollback', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'hangs');
    await sandbox.runSweep(stopAtPatch(sandbox));
    await cluster.patchContainer({ args: ['--node-deletion-candidate-ttl=1m'] });
    await sandbox.drainQueues();
    expect([getStatusLabels(sandbox.aws.outcomes), listPatchedImages(sandbox)]).toEqual([
      ['unhealthy/not-looping'],
      [NEW_IMAGE],
    ]);
  });

  test('of anything else does not prevent the rollback', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'hangs');
    await sandbox.runSweep(stopAtPatch(sandbox));
    await cluster.admin('PATCH', cluster.path, { metadata: { labels: { team: 'platform' } } }, MERGE_PATCH);
    await sandbox.drainQueues();
    expect(listPatchedImages(sandbox)).toEqual([NEW_IMAGE, OLD_IMAGE]);
  });
});

describe.for([
  ['works', 'updated', NEW_IMAGE],
  ['hangs', 'rolled-back', OLD_IMAGE],
])('a worker that is killed after patching an image that %s', ([behaviour, status, image]) => {
  test.for(['redelivery', 'a sweep', 'a backfill', 'an event'])(
    `is resumed by %s, and ends ${status}`,
    async (trigger, { sandbox }) => {
      const cluster = addOutdatedCluster(sandbox, behaviour);
      const removeFault = sandbox.traffic.intercept(async (_call, proceed) => {
        const serverResponse = await proceed();
        if (listPatchedImages(sandbox).length > 0) await (removeFault(), sandbox.lambda.kill('worker'));
        return serverResponse;
      });
      await sandbox.runSweep(stopAtPatch(sandbox));
      expect(sandbox.workerErrors).toEqual(['The function was killed.']);

      if (trigger !== 'redelivery') {
        await sandbox.aws.queues.callAction('PurgeQueue', 'sweep', {});
        advanceClock(HOUR_MS);
      }
      const resumeByTrigger = {
        redelivery: () => sandbox.drainQueues(),
        'a sweep': () => sandbox.runSweep(),
        'a backfill': () => sandbox.runBackfill({ clusters: ['prod'] }),
        'an event': () => sandbox.sendEvent(cluster.startUpgrade('1.34', { seconds: 0 })),
      };
      await resumeByTrigger[trigger]();
      expect([sandbox.aws.outcomes, await cluster.getImage()]).toMatchObject([[{ status }], image]);
    },
  );
});
