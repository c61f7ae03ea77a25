import { describe, expect, test } from 'vitest';
import { findCanaryBlocker, getPriorityDelayMs } from '../../../src/domain/rollout/canary-admission.ts';
import { createCanaryState, getConcurrencyLimit, transitionCanary } from '../../../src/domain/rollout/canary.ts';
import { MINUTE_MS } from '../../../src/util/time.ts';
import { buildFailure, buildRollout, NOW } from '../../support/domain.ts';

const ROLLED_BACK = { phase: 'rolled-back', recovered: true, failures: [buildFailure()] };

/** Rollout states, each under a one-letter key. */
const ROLLOUTS = {
  v: { phase: 'verifying' },
  b: { phase: 'verified', bakeEndsAt: NOW + MINUTE_MS },
  P: { phase: 'verified' },
  p: { phase: 'verified', expectsStatus: false },
  F: ROLLED_BACK,
  f: { ...ROLLED_BACK, expectsStatus: false },
  N: { phase: 'failed', failures: [buildFailure()] },
  c: { ...ROLLED_BACK, failures: [buildFailure({ hold: 'day' })] },
  s: { phase: 'superseded' },
};

const observeRollout = (state, clusterArn, rollout, nowMs = NOW) =>
  transitionCanary(state, { kind: 'rolloutObserved', clusterArn, rollout: buildRollout(rollout) }, nowMs);

const admitRollout = (state, clusterArn, rollout) =>
  observeRollout(transitionCanary(state, { kind: 'slotAcquired', clusterArn }, NOW), clusterArn, rollout);

/** Cluster `c0` has the first letter's rollout, and so on. */
const buildState = (letters) =>
  letters
    .split('')
    .reduce((state, letter, index) => admitRollout(state, `c${index}`, ROLLOUTS[letter]), createCanaryState(NOW));

const getDecision = (state, request = {}, { nowMs = NOW, delayMs = 0 } = {}) =>
  findCanaryBlocker(state, { clusterArn: 'next', tag: 'v1.34.5', expectsStatus: true, ...request }, delayMs, nowMs)
    ?.kind ?? 'admitted';

const SLOW_START = 'P'.repeat(16);

test.for([
  ['', 'admitted'],
  ['v', 'waiting'],
  ['b', 'waiting'],
  ['P', 'admitted'],
  ['Pb', 'waiting'],
  ['PPb', 'admitted'],
  ['PPbv', 'waiting'],
  [`${SLOW_START.slice(1)}${'v'.repeat(15)}`, 'waiting'],
  [`${SLOW_START}${'v'.repeat(99)}`, 'admitted'],
  ['ppv', 'waiting'],
  ['F', 'admitted'],
  ['FF', 'quarantined'],
  ['NN', 'quarantined'],
  ['PFF', 'quarantined'],
  ['FPF', 'admitted'],
  ['FcsF', 'quarantined'],
  ['FpF', 'quarantined'],
  ['fpf', 'admitted'],
  ['FFP', 'quarantined'],
  ['cccss', 'admitted'],
  [`${SLOW_START}FF`, 'admitted'],
  [`${SLOW_START}FPPPPFPPPF`, 'quarantined'],
  [`${SLOW_START}FPPPPFPPPPF`, 'admitted'],
  [`FPFP${SLOW_START.slice(2)}F`, 'admitted'],
])('after the rollouts "%s", the next cluster is %s', ([letters, expected]) => {
  expect(getDecision(buildState(letters))).toBe(expected);
});

test.for([
  ['ppv', 'admitted'],
  ['F', 'quarantined'],
  ['FP', 'admitted'],
  ['f', 'admitted'],
])('after the rollouts "%s", an autoscaler without a status is %s', ([letters, expected]) => {
  expect(getDecision(buildState(letters), { expectsStatus: false })).toBe(expected);
});

describe('a slot', () => {
  test('expires after 10 minutes unless it is renewed', () => {
    const state = buildState('v');
    const renewed = observeRollout(state, 'c0', ROLLOUTS.b, NOW + MINUTE_MS);
    const nowMs = NOW + 10 * MINUTE_MS;
    expect([
      getDecision(state, {}, { nowMs: nowMs - 1 }),
      getDecision(state, {}, { nowMs }),
      getDecision(renewed, {}, { nowMs }),
    ]).toEqual(['waiting', 'admitted', 'waiting']);
  });

  test('does not block its holder, and is free once released', () => {
    const released = transitionCanary(buildState('v'), { kind: 'slotReleased', clusterArn: 'c0' }, NOW);
    expect([getDecision(buildState('v'), { clusterArn: 'c0' }), getDecision(released)]).toEqual([
      'admitted',
      'admitted',
    ]);
  });

  test.for([
    [{ isPreferredCanary: true }, true, 0],
    [{ force: true }, true, 0],
    [{ expectsStatus: true }, false, 0],
    [{ expectsStatus: true }, true, 5],
    [{ expectsStatus: false }, false, 2],
    [{ expectsStatus: false }, true, 7],
  ])('for %j, with preferred canaries %s, is delayed by %i minutes', ([request, hasPreferredCanaries, minutes]) => {
    expect(getPriorityDelayMs(request, hasPreferredCanaries)).toBe(minutes * MINUTE_MS);
  });

  test('is delayed only if it is the first', () => {
    const decisions = [
      ['', 999],
      ['', 1000],
      ['P', 0],
    ].map(([letters, elapsedMs]) =>
      getDecision(buildState(letters), { waitingSince: NOW }, { nowMs: NOW + elapsedMs, delayMs: 1000 }),
    );
    expect(decisions).toEqual(['waiting', 'admitted', 'admitted']);
  });

  test('is delayed from the first request, however old the record is', () => {
    expect(getDecision(buildState(''), {}, { nowMs: NOW + 60 * MINUTE_MS, delayMs: 1000 })).toBe('waiting');
  });

  test('is released by a rollout that is paused', () => {
    const event = { kind: 'rolloutObserved', clusterArn: 'c0', rollout: buildRollout(ROLLOUTS.v), holdsSlot: false };
    expect(getDecision(transitionCanary(buildState('v'), event, NOW))).toBe('admitted');
  });
});

test('a repeated report changes nothing', () => {
  const state = buildState('FP');
  expect(observeRollout(observeRollout(state, 'c0', ROLLOUTS.F), 'c1', ROLLOUTS.P)).toEqual(state);
});

test('ignores a verified state from a cluster that never held a slot', () => {
  const state = buildState('FF');
  expect(observeRollout(state, 'other', { phase: 'verified', startedAt: NOW + 1 })).toEqual(state);
  expect(observeRollout(buildState('P'), 'other', ROLLOUTS.P).bakedClusters).toEqual(['c0']);
});

test('a failure after the bake withdraws the success', () => {
  expect(getConcurrencyLimit(observeRollout(buildState('PPP'), 'c0', ROLLOUTS.F), true)).toBe(2);
});

test('a forced rollout lifts the quarantine once it has baked, and restarts slow start', () => {
  const quarantined = buildState(`${SLOW_START}FFF`);
  expect(getDecision(quarantined, { force: true })).toBe('admitted');
  const baking = admitRollout(quarantined, 'forced', { ...ROLLOUTS.b, startedAt: NOW + 1 });
  const baked = observeRollout(baking, 'forced', { ...ROLLOUTS.P, startedAt: NOW + 1 });
  expect([baking, baked, observeRollout(baking, 'forced', ROLLOUTS.F)].map((state) => getDecision(state))).toEqual([
    'quarantined',
    'admitted',
    'quarantined',
  ]);
  expect(getConcurrencyLimit(baked, true)).toBe(1);
});

test('a rollout that was admitted before a quarantine does not lift it', () => {
  const quarantined = observeRollout(buildState('PPFvv'), 'c3', ROLLOUTS.F);
  const state = observeRollout(quarantined, 'c4', { ...ROLLOUTS.P, startedAt: NOW + 1 });
  expect(getDecision(state)).toBe('quarantined');
});

describe('a fleet-wide quarantine', () => {
  const RETRY = { startedAt: NOW + 1, retry: { isForced: false } };
  const BAKING_RETRY = { ...ROLLOUTS.b, ...RETRY, failures: [buildFailure()] };
  const bakeRetry = (state, clusterArn) => admitRollout(state, clusterArn, { ...ROLLOUTS.P, ...RETRY });
  const refuteFailure = (state, clusterArn) => observeRollout(state, clusterArn, ROLLOUTS.c);
  const deleteCluster = (state, clusterArn) => transitionCanary(state, { kind: 'clusterDeleted', clusterArn }, NOW);

  describe.for([
    ['the image bakes', bakeRetry],
    ['the previous image fails', refuteFailure],
    ['the cluster is deleted', deleteCluster],
  ])('when %s after one failure', ([, removeFailure]) => {
    test.for([
      ['FF', 'c0', 'admitted'],
      ['FFF', 'c0', 'quarantined'],
      [`${SLOW_START}FFF`, 'c16', 'admitted'],
      [`${SLOW_START}FFFF`, 'c16', 'quarantined'],
    ])('of "%s", on %s, leaves the next cluster %s', ([letters, clusterArn, expected]) => {
      const state = removeFailure(buildState(letters), clusterArn);
      expect([getDecision(state), getConcurrencyLimit(state, true)]).toEqual([expected, 1]);
    });
  });

  test.for([
    ['verifies it', { ...BAKING_RETRY, ...ROLLOUTS.v, bakeEndsAt: undefined }],
    ['bakes it', BAKING_RETRY],
    ['has not outlasted its failure', { ...ROLLOUTS.P, ...RETRY, failures: [buildFailure({ survivedMs: MINUTE_MS })] }],
  ])('remains while a retry %s', ([, rollout]) => {
    expect(getDecision(admitRollout(buildState('FF'), 'c0', rollout))).toBe('quarantined');
  });

  test('admits retries, one at a time', () => {
    const quarantined = buildState('PPPFF');
    const retrying = admitRollout(quarantined, 'c3', BAKING_RETRY);
    expect([quarantined, retrying].map((state) => getDecision(state, { clusterArn: 'c4', isRetry: true }))).toEqual([
      'admitted',
      'waiting',
    ]);
  });
});
