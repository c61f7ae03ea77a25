import { describe, expect, test } from 'vitest';
import { decodeRolloutState, encodeRolloutState } from '../../../src/codecs/rollout-state.ts';
import {
  buildFailure,
  buildInitializingStatus,
  buildRollout,
  buildStatus,
  LOGS,
  getTimeAgo,
  NOW,
  OLD_IMAGE,
  REPOSITORY,
} from '../../support/domain.ts';
import { formatStep, runFirstPass } from '../../support/reconciler.ts';

const [HOUR_SECONDS, DAY_SECONDS] = [3600, 86_400];
const CRASHING = { phase: 'unready', restartCount: 3, failure: { reason: 'crash-loop', message: 'It crashes.' } };
const INVALID_TAG = { status: 'blocked', reason: 'invalid-tag', message: '' };

describe('an outdated image', () => {
  const buildRolledBack = (failure) => ({
    rollout: {
      phase: 'rolled-back',
      ageSeconds: 2 * DAY_SECONDS,
      failures: [buildFailure({ failedAt: getTimeAgo(HOUR_SECONDS), ...failure })],
    },
  });
  const REVERTED = { phase: 'verified', ageSeconds: 2 * DAY_SECONDS };
  const PULL_FAILURE = buildFailure({ reason: 'image-pull', failedAt: 0, hold: 'day' });
  const DUE_RETRY = buildRolledBack({ retryAt: NOW });
  const DENIAL = {
    isDenialConfirmed: true,
    diagnosis: { deniedAccess: [{ verb: 'list', group: '', resource: 'nodes' }] },
  };
  const buildRetryWithSource = (hasMergedRevert) => ({
    ...DUE_RETRY,
    settings: { source: { repository: 'https://git.example.com/platform/gitops', path: '.' } },
    inputs: { hasMergedRevert, proposalResult: { kind: 'unchanged' } },
  });
  const ARGO_CD = { labels: { 'argocd.argoproj.io/instance': 'addons' } };

  test.for([
    ['by default', {}, 'patch verifying'],
    ['while a cluster tag is invalid', { blocker: INVALID_TAG }, 'blocked invalid-tag'],
    [
      'whose pod has just started',
      { pod: { ageSeconds: 20 }, inputs: { status: buildInitializingStatus(10) } },
      'waiting verifying verification',
    ],
    [
      'whose pod has been starting for a minute',
      { pod: { ageSeconds: 60 }, inputs: { status: buildInitializingStatus(50) } },
      'patch verifying',
    ],
    [
      'that this job restored after a late failure of a lower patch',
      {
        rollout: {
          phase: 'rolled-back',
          ageSeconds: HOUR_SECONDS,
          completedAt: NOW,
          recovered: true,
          conclusion: 'Restored.',
          failures: [buildFailure({ image: `${REPOSITORY}:v1.34.4` })],
        },
      },
      'rolled-back crash-loop',
    ],
    [
      'two days after a revert of an image that could not be pulled',
      { rollout: { ...REVERTED, phase: 'failed', unhealthy: PULL_FAILURE, failures: [PULL_FAILURE] } },
      'patch verifying day',
    ],
    ['in a dry run', { canWrite: false }, 'drifted plan'],
    [
      'while the API server has another minor',
      { inputs: { serverMinor: 33 } },
      'waiting cluster-updating control-plane',
    ],
    ["that is a webhook's mutation of the target", { inputs: { appliedImage: OLD_IMAGE } }, 'in-sync'],
    ['after a quarantine', buildRolledBack(), 'blocked quarantined'],
    [
      'after a quarantine of a higher patch',
      buildRolledBack({ image: `${REPOSITORY}:v1.34.6` }),
      'blocked quarantined',
    ],
    [
      'after a quarantine of a lower patch',
      buildRolledBack({ image: `${REPOSITORY}:v1.34.4` }),
      'patch verifying quarantine',
    ],
    [
      'after a quarantine, with force',
      { ...buildRolledBack(), request: { force: true } },
      'patch verifying quarantine',
    ],
    [
      'after a failure in the same forced request',
      { ...buildRolledBack({ failedAt: NOW }), request: { force: true } },
      'blocked quarantined',
    ],
    ['an hour after a failure of the cluster', buildRolledBack({ hold: 'day' }), 'blocked retry-later'],
    [
      'a day after a failure of the cluster',
      buildRolledBack({ hold: 'day', failedAt: getTimeAgo(DAY_SECONDS) }),
      'patch verifying day',
    ],
    [
      'an hour after a revert',
      { rollout: REVERTED, autoscaler: { progressedAt: getTimeAgo(HOUR_SECONDS) } },
      'blocked reverted',
    ],
    ['two days after a revert', { rollout: REVERTED }, 'patch verifying'],
    [
      'after a revert of an image that was unhealthy within 24 hours of its patch',
      { rollout: { ...REVERTED, unhealthy: buildFailure({ failedAt: getTimeAgo(DAY_SECONDS + 1) }) } },
      'blocked quarantined',
    ],
    [
      'after a revert of an image that was unhealthy 24 hours after its patch',
      { rollout: { ...REVERTED, unhealthy: buildFailure({ failedAt: getTimeAgo(DAY_SECONDS) }) } },
      'patch verifying',
    ],
    [
      'after a revert of an image that an earlier release verified by force',
      {
        rollout: decodeRolloutState(
          encodeRolloutState(buildRollout({ ...REVERTED, failures: [buildFailure({ failedAt: 0 })] })),
        ).rollout,
      },
      'patch verifying',
    ],
    [
      'after a revert of a forced image that had not baked',
      { rollout: { ...REVERTED, phase: 'superseded', failures: [buildFailure({ failedAt: 0 })] } },
      'blocked quarantined',
    ],
    ['before its retry', buildRolledBack({ retryAt: NOW + 1 }), 'blocked retry-later'],
    ['at its retry', DUE_RETRY, 'patch verifying quarantine'],
    [
      'at its retry, on an Unhealthy cluster',
      { ...DUE_RETRY, inputs: { status: buildStatus({ isClusterUnhealthy: true }) } },
      'unhealthy cluster-unhealthy',
    ],
    ['at its retry, after a merged revert', buildRetryWithSource(true), 'blocked quarantined'],
    ['at its retry, while the Git host fails', buildRetryWithSource(undefined), 'blocked retry-later'],
    [
      'after a quarantine and a change of the container',
      buildRolledBack({ containerHash: 'other' }),
      'patch verifying quarantine',
    ],
    [
      'an hour after a second failure and a change',
      buildRolledBack({ containerHash: 'other', attemptCount: 2 }),
      'blocked retry-later',
    ],
    [
      'after a fourth change of the container',
      buildRolledBack({ containerHash: 'other', changeRetryCount: 3 }),
      'blocked quarantined',
    ],
    ['at its retry, with no merged revert', buildRetryWithSource(false), 'patch verifying quarantine'],
    ['while RBAC still denies the call', buildRolledBack(DENIAL), 'blocked quarantined'],
    [
      'once RBAC allows the call',
      { ...buildRolledBack(DENIAL), inputs: { isStillDenied: false } },
      'patch verifying quarantine',
    ],
    ['that crashes an hour after its rollback', { ...buildRolledBack(), pod: CRASHING }, 'patch rolled-back day'],
    [
      'whose loops fail an hour after its rollback',
      { ...buildRolledBack(), inputs: { leaderLog: { text: LOGS.twoFailedLoops } } },
      'patch rolled-back day',
    ],
    [
      'that crashes a day after its rollback',
      { ...buildRolledBack({ failedAt: getTimeAgo(DAY_SECONDS) }), pod: CRASHING },
      'unhealthy crash-loop',
    ],
    ['that a controller owns', { autoscaler: ARGO_CD, canWrite: false }, 'drifted gitops-managed'],
    [
      'that a controller owns, with a removed flag',
      { autoscaler: { ...ARGO_CD, install: { flags: ['--parallel-drain'] } }, canWrite: false },
      'blocked removed-flag',
    ],
    [
      'that a controller owns, and that crashes',
      { autoscaler: ARGO_CD, canWrite: false, pod: CRASHING },
      'unhealthy crash-loop',
    ],
  ])('%s', async ([, { autoscaler, ...overrides }, expected]) => {
    expect(formatStep(await runFirstPass({ autoscaler: { image: OLD_IMAGE, ...autoscaler }, ...overrides }))).toBe(
      expected,
    );
  });
});
