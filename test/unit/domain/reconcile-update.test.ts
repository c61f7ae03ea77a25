import { describe, expect, test } from 'vitest';
import {
  buildAnalysis,
  buildFailure,
  buildLease,
  buildPod,
  buildStatus,
  getTimeAgo,
  LOGS,
  NEW_IMAGE,
  NOW,
  OLD_IMAGE,
  REPOSITORY,
} from '../../support/domain.ts';
import { formatStep, runFirstPass } from '../../support/reconciler.ts';

const [HOUR_SECONDS, DAY_SECONDS] = [3600, 86_400];
const CRASHING = { phase: 'unready', restartCount: 3, failure: { reason: 'crash-loop', message: 'It crashes.' } };
const PAUSED = { isPaused: true, settings: { mode: 'report' } };
const FAILED_LOOPS = { leaderLog: { text: LOGS.twoFailedLoops } };
const INVALID_TAG = { status: 'blocked', reason: 'invalid-tag', message: '' };

describe('an image that crashes during verification', () => {
  const buildPrevious = (previousImage, wasHealthy) => ({
    previousImage,
    previous: { wasHealthy, wasRestorable: wasHealthy, nodeGroupCount: 2 },
  });
  const RECENT_OUTAGE = { history: { lastUnreachableAt: getTimeAgo(30) } };

  test.for([
    ['by default', {}, 'patch rolling-back quarantine'],
    [
      'after a previous image that was starting',
      { rollout: buildPrevious(OLD_IMAGE, false) },
      'patch rolling-back quarantine',
    ],
    [
      'after a known-bad image',
      { rollout: buildPrevious(`${REPOSITORY}:v1.32.6`, false) },
      'patch failed day unhealthy',
    ],
    [
      'after a known-bad image that was healthy',
      { rollout: buildPrevious(`${REPOSITORY}:v1.32.6`, true) },
      'patch rolling-back quarantine',
    ],
    ['after a higher minor', { rollout: buildPrevious(`${REPOSITORY}:v1.35.2`, false) }, 'patch failed day unhealthy'],
    [
      'after a higher minor that was healthy',
      { rollout: buildPrevious(`${REPOSITORY}:v1.35.2`, true) },
      'patch rolling-back quarantine',
    ],
    ['with `rollback: false`', { settings: { rollback: false } }, 'patch failed quarantine unhealthy'],
    ['with changed flags', { autoscaler: { install: { flags: ['--v=4'] } } }, 'patch failed day unhealthy'],
    [
      'when admission denies the rollback',
      { inputs: { patchDenial: 'unsigned' } },
      'patch failed quarantine unhealthy',
    ],
    ['while the control plane is updating', { cluster: { state: 'updating' } }, 'patch rolling-back none'],
    [
      'after a failed control plane update',
      { inputs: { versionUpdates: [{ state: 'abandoned', createdAt: NOW }] } },
      'patch rolling-back none',
    ],
    ['after a change of the container', { rollout: { containerHash: 'other' } }, 'patch failed day unhealthy'],
    [
      'before and after a change of the container',
      { rollout: { containerHash: 'other', analysis: buildAnalysis({ hasShownFailure: true }) } },
      'patch rolling-back quarantine',
    ],
    ['during a pause', PAUSED, 'record failed quarantine unhealthy'],
    [
      '24 hours after the patch',
      { rollout: { ageSeconds: DAY_SECONDS, updatedAt: NOW } },
      'patch rolling-back quarantine',
    ],
    [
      'after a pause, within 24 hours of the patch',
      { rollout: { ageSeconds: DAY_SECONDS - 1, updatedAt: NOW, wasPaused: true } },
      'patch rolling-back quarantine',
    ],
    [
      'after a pause, 24 hours after the patch',
      { rollout: { ageSeconds: DAY_SECONDS, updatedAt: NOW, wasPaused: true } },
      'patch failed quarantine unhealthy',
    ],
    ['with a lost lease and no outage', { inputs: { podLog: LOGS.lostLease } }, 'patch rolling-back quarantine'],
    [
      'with a panic after an outage',
      { request: RECENT_OUTAGE, rollout: { updatedAt: NOW } },
      'patch rolling-back quarantine',
    ],
    [
      'with a lost lease after an outage',
      { request: RECENT_OUTAGE, rollout: { updatedAt: NOW }, inputs: { podLog: LOGS.lostLease } },
      'patch rolling-back day',
    ],
  ])('%s', async ([, { rollout, ...overrides }, expected]) => {
    expect(
      formatStep(
        await runFirstPass({ pod: CRASHING, rollout: { analysis: buildAnalysis(), ...rollout }, ...overrides }),
      ),
    ).toBe(expected);
  });

  test('is not quarantined if the previous image crashes too', async () => {
    const rollout = { phase: 'rolling-back', analysis: buildAnalysis(), failures: [buildFailure()] };
    expect(formatStep(await runFirstPass({ autoscaler: { image: OLD_IMAGE }, pod: CRASHING, rollout }))).toBe(
      'patch rolled-back day',
    );
  });
});

describe('a verified image', () => {
  const BAKING = { bakeEndsAt: NOW + 60_000 };
  const NO_NODE_GROUPS = { status: buildStatus({ nodeGroups: [] }) };
  const LATE_FAILURE = buildFailure({ survivedMs: HOUR_SECONDS * 1000 });
  const buildLateRetry = (ageSeconds) => ({
    rollout: { ageSeconds, failures: [LATE_FAILURE] },
    pod: { ageSeconds },
    inputs: { lease: buildLease({ ageSeconds }) },
  });
  const HANG = { status: buildStatus({ ageSeconds: 601 }) };

  test.for([
    ['that is baking', { rollout: BAKING }, 'in-sync bake'],
    ['that has looped after its bake', { rollout: { bakeEndsAt: getTimeAgo(5) } }, 'patch verified'],
    [
      'that has not looped since its bake ended',
      { rollout: { bakeEndsAt: getTimeAgo(5) }, inputs: { status: buildStatus({ ageSeconds: 400 }) } },
      'in-sync bake',
    ],
    [
      'whose flags change in its bake',
      { rollout: BAKING, autoscaler: { install: { flags: ['--v=4'] } } },
      'patch superseded',
    ],
    ['that is replaced in its bake', { rollout: BAKING, autoscaler: { image: OLD_IMAGE } }, 'patch superseded'],
    [
      'that AWS denies in its bake',
      { rollout: BAKING, pod: CRASHING, inputs: { podLog: LOGS.awsDenial } },
      'patch rolling-back quarantine',
    ],
    [
      'that crashes after 23 hours',
      { rollout: { ageSeconds: 23 * HOUR_SECONDS }, pod: CRASHING },
      'patch rolling-back quarantine',
    ],
    [
      'that hangs after 23 hours',
      { rollout: { ageSeconds: 23 * HOUR_SECONDS }, pod: { ageSeconds: HOUR_SECONDS }, inputs: HANG },
      'patch rolling-back quarantine',
    ],
    [
      'that crashes after 24 hours',
      { rollout: { ageSeconds: DAY_SECONDS }, pod: CRASHING },
      'patch verified unhealthy',
    ],
    [
      'that AWS denies after its bake',
      { pod: CRASHING, inputs: { podLog: LOGS.awsDenial } },
      'patch verified unhealthy',
    ],
    [
      'that RBAC denies after its bake',
      { pod: { ageSeconds: HOUR_SECONDS }, inputs: { ...HANG, podLog: LOGS.deniedList } },
      'patch verified unhealthy',
    ],
    [
      'that panics after a denied call',
      { pod: CRASHING, inputs: { podLog: `${LOGS.deniedWatch}\n${LOGS.panic}` } },
      'patch rolling-back quarantine',
    ],
    ['that crashes on another minor', { pod: CRASHING, cluster: { minor: 35 } }, 'patch verified unhealthy'],
    [
      'that crashes with other flags',
      { pod: CRASHING, autoscaler: { install: { flags: ['--v=4'] } } },
      'patch verified unhealthy',
    ],
    ['that crashes, for a read-only caller', { pod: CRASHING, canWrite: false }, 'unhealthy crash-loop'],
    [
      'with a crashing spare replica at the end of its bake',
      {
        rollout: { bakeEndsAt: getTimeAgo(5) },
        inputs: { workload: { pods: [buildPod(), buildPod({ name: 'spare', ...CRASHING })], pastRollouts: [] } },
      },
      'patch rolling-back quarantine',
    ],
    [
      'that restarted in its bake',
      { rollout: { completedAt: getTimeAgo(605), bakeEndsAt: getTimeAgo(5) }, pod: { restartCount: 1 } },
      'in-sync bake',
    ],
    [
      'that has run for 10 minutes since a restart in its bake',
      {
        rollout: { completedAt: getTimeAgo(900), bakeEndsAt: getTimeAgo(300) },
        pod: { restartCount: 1, ageSeconds: 600 },
      },
      'patch verified',
    ],
    [
      'whose replacement pod finds a stale status',
      { pod: { ageSeconds: 3 }, inputs: HANG },
      'waiting verifying verification',
    ],
    [
      'that is killed after a denied watch',
      { pod: CRASHING, inputs: { podLog: LOGS.deniedWatch } },
      'patch rolling-back quarantine',
    ],
    [
      'with a fatal Go error after a lost lease',
      { pod: CRASHING, inputs: { podLog: `${LOGS.lostLease}\nfatal error: concurrent map writes` } },
      'patch rolling-back quarantine',
    ],
    [
      'that crashes in its bake while a cluster tag is invalid',
      { rollout: BAKING, pod: CRASHING, blocker: INVALID_TAG },
      'patch rolling-back quarantine',
    ],
    [
      'that crashes with another environment',
      { rollout: { containerHash: 'other' }, pod: CRASHING },
      'patch verified unhealthy',
    ],
    [
      'that loses its lease after its bake',
      { pod: CRASHING, inputs: { podLog: LOGS.lostLease } },
      'patch verified unhealthy',
    ],
    [
      'whose loops fail at the end of its bake',
      { rollout: { bakeEndsAt: getTimeAgo(5) }, inputs: FAILED_LOOPS },
      'patch rolling-back quarantine',
    ],
    ['whose loops fail after its bake', { inputs: FAILED_LOOPS }, 'patch verified unhealthy'],
    [
      'that loses its node groups in its bake',
      { rollout: BAKING, inputs: NO_NODE_GROUPS },
      'patch rolling-back quarantine',
    ],
    ['that loses its node groups after its bake', { inputs: NO_NODE_GROUPS }, 'patch verified unhealthy'],
    [
      'that reports an Unhealthy cluster in its bake',
      { rollout: BAKING, inputs: { status: buildStatus({ isClusterUnhealthy: true }) } },
      'unhealthy cluster-unhealthy bake',
    ],
    [
      'that crashes in its bake during a pause',
      { ...PAUSED, rollout: BAKING, pod: CRASHING },
      'record failed quarantine unhealthy',
    ],
    ['whose retry is baking', { rollout: { ...BAKING, failures: [buildFailure()] } }, 'in-sync bake'],
    ['whose retry has baked', { rollout: { bakeEndsAt: getTimeAgo(5), failures: [buildFailure()] } }, 'patch verified'],
    [
      'whose retry has baked after a failure that followed a bake',
      { rollout: { bakeEndsAt: getTimeAgo(5), failures: [LATE_FAILURE] } },
      'patch verified quarantine',
    ],
    ['whose retry has not outlasted that failure', buildLateRetry(HOUR_SECONDS), 'in-sync'],
    ['whose retry has outlasted that failure', buildLateRetry(HOUR_SECONDS + 1), 'patch verified'],
    ['that has recovered', { rollout: { unhealthy: buildFailure() } }, 'patch verified'],
  ])('%s', async ([, { rollout, ...overrides }, expected]) => {
    expect(formatStep(await runFirstPass({ rollout: { phase: 'verified', ...rollout }, ...overrides }))).toBe(expected);
  });
});

describe('the hours until the retry of an image that fails', () => {
  const AWS_DENIAL = { inputs: { podLog: LOGS.awsDenial } };
  const UNPULLABLE = { phase: 'pending', ageSeconds: 600, failure: { reason: 'image-pull', message: 'No such tag.' } };
  const buildRetry = (failedAttemptCount, followsCountedFailure) => ({
    ...AWS_DENIAL,
    rollout: { retry: { failedAttemptCount, followsCountedFailure } },
  });

  test.for([
    ['with a panic during verification', {}, undefined],
    ['with an AWS denial during verification', AWS_DENIAL, 1],
    ['with a panic after verification', { rollout: { phase: 'verified' } }, 1],
    ['again in its retry', buildRetry(1, true), undefined],
    ['after one failure that does not count', buildRetry(1, false), 2],
    ['after four failures that do not count', buildRetry(4, false), 16],
    ['after five failures that do not count', buildRetry(5, false), 24],
    ['to start its pod', { pod: UNPULLABLE, rollout: { ageSeconds: 600 } }, 24],
  ])('%s', async ([, { rollout, ...overrides }, expectedHours]) => {
    const { patch } = await runFirstPass({
      pod: CRASHING,
      rollout: { analysis: buildAnalysis(), ...rollout },
      ...overrides,
    });
    const { retryAt } = patch.rollout.failures.at(-1);
    expect([patch.image, retryAt && (retryAt - NOW) / 1000 / HOUR_SECONDS]).toEqual([OLD_IMAGE, expectedHours]);
  });
});

test('an unhealthy outcome keeps the blocker as a finding', async () => {
  expect((await runFirstPass({ pod: CRASHING, blocker: INVALID_TAG })).condition).toMatchObject({
    status: 'unhealthy',
    reason: 'crash-loop',
    findings: [{ code: 'invalid-tag' }],
  });
});

test.for([
  [5, { phase: 'verifying', image: `${NEW_IMAGE}@sha256:1`, requestedImage: NEW_IMAGE, generation: 6 }],
  [4, { phase: 'superseded', image: NEW_IMAGE }],
])(
  'attributes a changed image to a webhook only at the generation of the patch: %i',
  async ([generation, expected]) => {
    expect(
      (await runFirstPass({ autoscaler: { image: `${NEW_IMAGE}@sha256:1` }, rollout: { generation } })).patch.rollout,
    ).toMatchObject(expected);
  },
);

test('a known fault of the running image is detected from the variables that a webhook injects into its pod', async () => {
  const image = `${REPOSITORY}:v1.26.2`;
  const { condition } = await runFirstPass({
    autoscaler: { install: { image } },
    cluster: { minor: 26 },
    pod: { environment: { names: ['AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE'] } },
    inputs: { registry: { tags: ['v1.26.2'] } },
  });
  expect(condition.findings).toMatchObject([{ code: 'known-fault', message: expect.stringContaining('Pod Identity') }]);
});
