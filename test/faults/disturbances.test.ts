// Rollouts under default settings, with concurrent faults and changes in the cluster.
import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { buildAutoscalerObjects } from '../../sandbox/cluster/install.ts';
import { computeDigest } from '../../sandbox/registry.ts';
import { NO_RESPONSE, RESET_CONNECTION } from '../../sandbox/traffic.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/util/time.ts';
import { addClusters, listPatchedClusters, countByStatus } from '../support/fleet.ts';
import {
  addOutdatedCluster,
  getSecondsUntilRollback,
  getStoredState,
  injectOutageAfterPatch,
  isImagePatch,
  listImagePatches,
  NEW_IMAGE,
  NEW_TAG,
  OLD_IMAGE,
  stopAtPatch,
} from '../support/rollouts.ts';
import { runDryRun, listPatchedImages, getStatusLabels, testWithBake as test, UPSTREAM } from '../support/sandbox.ts';

const getDigest = (image) => computeDigest(image.split(':').at(-1));

describe.for([
  ['pins the digest', (image) => (image.includes('@') ? image : `${image}@${getDigest(image)}`)],
  ['replaces the tag by its digest', (image) => (image.includes('@') ? image : `${UPSTREAM}@${getDigest(image)}`)],
  ['moves the image to a mirror', (image) => image.replace('registry.k8s.io', 'mirror.example.com')],
])('with a webhook that %s', ([, mutateImage]) => {
  test('a working image is verified, and patched once', async ({ sandbox }) => {
    const cluster = Object.assign(addOutdatedCluster(sandbox), { mutateImage });
    expect(await sandbox.runSweep()).toMatchObject([{ status: 'updated', image: mutateImage(NEW_IMAGE) }]);
    advanceClock(2 * DAY_MS);
    expect([await sandbox.runBackfill({ all: true }), listPatchedImages(sandbox)]).toEqual([[], [NEW_IMAGE]]);
    expect([(await runDryRun(sandbox)).status, await cluster.getImage()]).toEqual(['in-sync', mutateImage(NEW_IMAGE)]);
  });

  test('a broken image is rolled back, and reaches two clusters', async ({ sandbox }) => {
    // The sandbox finds a behaviour by tag, and an image without one has the empty tag.
    const clusters = addClusters(sandbox, 3).map((cluster) => Object.assign(cluster, { mutateImage }));
    for (const cluster of clusters) {
      const isNew = () => listImagePatches(sandbox).filter((call) => call.cluster === cluster.arn).length === 1;
      Object.defineProperty(cluster.behaviours, '', { get: () => (isNew() ? 'hangs' : 'works'), configurable: true });
    }
    sandbox.behaviours[NEW_TAG] = 'hangs';
    expect(countByStatus(await sandbox.runSweep())).toEqual({ 'rolled-back/not-looping': 2, 'blocked/quarantined': 1 });
    expect([await sandbox.runSweep(), listPatchedClusters(sandbox, NEW_TAG).length]).toEqual([[], 2]);
  });
});

test("a webhook that ignores dry runs is recognized, even if the patch's response is lost", async ({ sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'hangs');
  const removeFault = sandbox.traffic.intercept(async (call, proceed) => {
    if (!isImagePatch(call)) return proceed();
    cluster.mutateImage = (image) => (image.includes('@') ? image : `${image}@${getDigest(image)}`);
    await proceed();
    removeFault();
    await sandbox.lambda.kill('worker');
    return NO_RESPONSE;
  });
  expect([getStatusLabels(await sandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['rolled-back/not-looping'],
    `${OLD_IMAGE}@${getDigest(OLD_IMAGE)}`,
  ]);
});

test('a patch that a webhook would turn into the current image is not made', async ({ sandbox }) => {
  await sandbox.configure({ autoscalerRegistryURL: 'registry.k8s.io' });
  const cluster = sandbox.addCluster({
    version: '1.34',
    autoscaler: NEW_IMAGE.replace('registry.k8s.io', 'mirror.example.com'),
  });
  cluster.mutateImage = (image) => image.replace('registry.k8s.io', 'mirror.example.com');
  expect([getStatusLabels(await sandbox.runSweep()), listPatchedImages(sandbox)]).toEqual([['in-sync'], []]);
});

describe('an API server outage right after the patch', () => {
  test.for([
    [30, 'HTTP 503', undefined],
    [30, 'HTTP 401', { status: 401 }],
    [120, 'HTTP 403', { status: 403 }],
    [120, 'resets', RESET_CONNECTION],
  ])('of %i s with %s ends in a rollback, by the same job', async ([seconds, , response], { sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'crashes');
    injectOutageAfterPatch(sandbox, cluster, seconds, response);
    expect([getStatusLabels(await sandbox.runSweep()), await cluster.getImage()]).toEqual([
      ['rolled-back/crash-loop'],
      OLD_IMAGE,
    ]);
  });

  test('of an hour is published with both images, polled every 30 s, and ends in a verification', async ({
    sandbox,
  }) => {
    injectOutageAfterPatch(sandbox, addOutdatedCluster(sandbox), 3600);
    const images = { desiredImage: NEW_IMAGE, previousImage: OLD_IMAGE };
    expect(await sandbox.runSweep()).toMatchObject([
      { status: 'failed', ...images },
      { status: 'updated', ...images },
    ]);
    const timeouts = sandbox.traffic
      .listCalls({ action: 'ChangeMessageVisibility' })
      .map(({ request }) => JSON.parse(request.body).VisibilityTimeout);
    expect([timeouts[0], Math.max(...timeouts)]).toEqual([5, 30]);
  });

  test('that never ends fails the job after two hours', async ({ sandbox }) => {
    injectOutageAfterPatch(sandbox, addOutdatedCluster(sandbox), Infinity);
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['failed/api-error']);
    expect(Math.round((Date.now() - listImagePatches(sandbox)[0].at) / MINUTE_MS / 5) * 5).toBe(120);
  });

  test('that follows a crash of the worker does not end the job', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'crashes');
    const removeFault = sandbox.traffic.intercept(async (call, proceed) => {
      const serverResponse = await proceed();
      if (isImagePatch(call)) await (removeFault(), sandbox.lambda.kill('worker'));
      return serverResponse;
    });
    injectOutageAfterPatch(sandbox, cluster, 280);
    await sandbox.runSweep();
    expect(await cluster.getImage()).toBe(OLD_IMAGE);
  });
});

test('a crashing image is rolled back although the previous pod had just restarted', async ({ sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'crashes');
  for (const delayMs of [MINUTE_MS, 0]) {
    await cluster.restartContainers();
    advanceClock(delayMs);
  }
  expect([getStatusLabels(await sandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['rolled-back/crash-loop'],
    OLD_IMAGE,
  ]);
  expect((await getStoredState(cluster)).before.working).toBe(false);
});

describe('a working image is verified, and never rolled back, after', () => {
  test('a start of 6 minutes', async ({ sandbox }) => {
    addOutdatedCluster(sandbox, 'starts-slowly');
    expect([getStatusLabels(await sandbox.runSweep()), listPatchedImages(sandbox)]).toEqual([['updated'], [NEW_IMAGE]]);
  });

  test.for([
    ['unpullable', 10],
    ['unpullable', 200],
    ['unschedulable', 290],
    ['unschedulable', 580],
  ])('being %s for %i s', async ([behaviour, seconds], { sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, behaviour);
    await sandbox.runSweep({ seconds });
    cluster.behaviours[NEW_TAG] = 'works';
    await sandbox.drainQueues();
    expect([getStatusLabels(sandbox.aws.outcomes), listPatchedImages(sandbox)]).toEqual([['updated'], [NEW_IMAGE]]);
  });

  test.for([
    ['evictPods', 25],
    ['evictPods', 32],
    ['evictPods', 200],
    ['restartContainers', 32],
    ['restartContainers', 200],
  ])('%s after %i s', async ([disturbance, seconds], { sandbox }) => {
    const cluster = addOutdatedCluster(sandbox);
    await sandbox.runSweep({ seconds });
    await cluster[disturbance]();
    await sandbox.drainQueues();
    expect([getStatusLabels(sandbox.aws.outcomes), listPatchedImages(sandbox)]).toEqual([['updated'], [NEW_IMAGE]]);
    expect((await getStoredState(cluster)).bakeEndsAt).toBeUndefined();
  });

  test('the installation of a second autoscaler', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox);
    await sandbox.runSweep(stopAtPatch(sandbox));
    await cluster.apply(
      buildAutoscalerObjects({ image: OLD_IMAGE, name: 'another-autoscaler', spec: { paused: true } }),
    );
    await sandbox.aws.table.callAction('DeleteItem', {
      Key: { pk: { S: '111111111111:eu-west-1' }, sk: { S: 'prod' } },
    });
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['updated']);
  });
});

test('an invalid cluster tag does not prevent a rollback', async ({ sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'crashes', { tags: {} });
  await sandbox.runSweep(stopAtPatch(sandbox));
  cluster.tags['eks-autoscaler-sync:mode'] = 'aply';
  await sandbox.drainQueues();
  expect([getStatusLabels(sandbox.aws.outcomes), await cluster.getImage()]).toEqual([
    ['rolled-back/crash-loop'],
    OLD_IMAGE,
  ]);
});

test('a forced retry that is rolled back again is published', async ({ sandbox }) => {
  addOutdatedCluster(sandbox, 'crashes');
  await sandbox.runSweep();
  expect(getStatusLabels(await sandbox.runBackfill({ clusters: ['prod'], force: true }))).toEqual([
    'rolled-back/crash-loop',
  ]);
});

test('an eviction does not count as the second loop', async ({ sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'loops-once');
  await sandbox.runSweep({ seconds: 120 });
  await cluster.evictPods();
  await sandbox.drainQueues();
  expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['rolled-back/not-looping']);
});

test('a rollback with a replica that was always pending ends as rolled back, not as unhealthy', async ({ sandbox }) => {
  addOutdatedCluster(sandbox, 'works', { install: { spec: { replicas: 2 } }, schedulablePodCount: 1 });
  expect(getStatusLabels(await sandbox.runSweep())).toEqual(['rolled-back/unschedulable']);
});

describe('a failure after verification', () => {
  test.for([
    ['crashes-late', 'crash-loop', 6],
    ['hangs-late', 'not-looping', 14],
  ])(
    'of a release that %s is rolled back in the bake, and reaches two clusters',
    async ([behaviour, reason, maxMinutes], { sandbox }) => {
      sandbox.behaviours[NEW_TAG] = behaviour;
      const clusters = addClusters(sandbox, 4);
      expect(countByStatus(await sandbox.runSweep())).toEqual({
        updated: 2,
        [`rolled-back/${reason}`]: 2,
        'blocked/quarantined': 2,
      });
      expect(getSecondsUntilRollback(sandbox)).toBeLessThan(maxMinutes * 60);
      expect(await Promise.all(clusters.map((cluster) => cluster.getImage()))).toEqual(Array(4).fill(OLD_IMAGE));
    },
  );

  test.for([0, 1, 2, 3, 4])(
    'is rolled back by the next sweep without a bake, %i minutes into the crash cycle',
    async (minutes, { sandbox }) => {
      await sandbox.configure({ bakeMinutes: 0 });
      addOutdatedCluster(sandbox, 'crashes-late');
      await sandbox.runSweep();
      advanceClock(HOUR_MS + minutes * 85_000);
      expect(getStatusLabels(await sandbox.runSweep())).toEqual(['rolled-back/crash-loop']);
    },
  );

  describe.for([false, true])('that an operator reverts (annotation removed: %s)', (removesAnnotation) => {
    test.for([
      [1, 'finds-no-node-groups', 'no-node-groups', 'blocked/quarantined', [NEW_IMAGE]],
      [24, 'hangs', 'not-looping', 'rolled-back/not-looping', [NEW_IMAGE, NEW_IMAGE, OLD_IMAGE]],
    ])(
      'is quarantined only if it was found within 24 hours: %i hours after the bake, it %s',
      async ([hours, behaviour, reason, expectedLabel, expectedImages], { sandbox }) => {
        const cluster = addOutdatedCluster(sandbox);
        await sandbox.runSweep();
        advanceClock(hours * HOUR_MS);
        await cluster.getImage();
        cluster.behaviours[NEW_TAG] = behaviour;
        advanceClock(HOUR_MS);
        expect(getStatusLabels(await sandbox.runSweep())).toEqual([`unhealthy/${reason}`]);

        await cluster.setImage(OLD_IMAGE);
        if (removesAnnotation)
          await cluster.patch({ metadata: { annotations: { 'eks-autoscaler-sync/state': null } } });
        advanceClock(3 * DAY_MS);
        expect([getStatusLabels(await sandbox.runSweep()), listPatchedImages(sandbox)]).toEqual([
          [expectedLabel],
          expectedImages,
        ]);
      },
    );
  });
});

test('a forced rollout lifts the quarantine, so that later drift is repaired', async ({ sandbox }) => {
  const cluster = addOutdatedCluster(sandbox, 'panics');
  await sandbox.runSweep();
  cluster.behaviours[NEW_TAG] = 'works';
  await sandbox.runBackfill({ clusters: ['prod'], force: true });
  await cluster.setImage(OLD_IMAGE);
  advanceClock(25 * HOUR_MS);
  await sandbox.runSweep();
  expect(listPatchedImages(sandbox)).toEqual([NEW_IMAGE, OLD_IMAGE, NEW_IMAGE, NEW_IMAGE]);
});
