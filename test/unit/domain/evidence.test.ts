import { expect, test } from 'vitest';
import {
  appendFailure,
  findOperatorRevert,
  getBackoffEnd,
  getRetryTime,
  inheritFailures,
  refuteLastFailure,
} from '../../../src/domain/rollout/evidence.ts';
import { DAY_MS, HOUR_MS } from '../../../src/util/time.ts';
import { buildFailure, buildRollout, NEW_IMAGE, NOW, OLD_IMAGE, REPOSITORY } from '../../support/domain.ts';

test.for([
  [undefined, 1],
  [1, 1],
  [2, 2],
  [5, 16],
  [6, 24],
  [2000, 24],
])('the back-off after attempt %s is %i hours', ([attemptCount, hours]) => {
  expect(getBackoffEnd(buildFailure({ attemptCount }))).toBe(NOW + hours * HOUR_MS);
});

test.for([
  [{ hold: 'quarantine' }, undefined],
  [{ hold: 'quarantine', retryAt: NOW + 1 }, NOW + 1],
  [{ hold: 'day' }, NOW + DAY_MS],
  [{ hold: 'none' }, NOW],
])('the retry time of %j is %s', ([overrides, expected]) => {
  expect(getRetryTime(buildFailure(overrides))).toBe(expected);
});

test.for([
  [{ attemptCount: 3 }, { hold: 'day', retryAt: NOW + 4 * HOUR_MS }],
  [{ hold: 'none' }, {}],
])('refuting %j changes %j, and no older failure', ([overrides, changes]) => {
  const [older, last] = [buildFailure({ image: OLD_IMAGE }), buildFailure(overrides)];
  expect(refuteLastFailure([older, last])).toEqual([older, { ...last, ...changes }]);
});

test.for([
  ['a crash loop', {}, {}, 'quarantine'],
  ['a failed AWS call', {}, { isExternal: true }, 'day'],
  ['a pod without a node', {}, { reason: 'unschedulable' }, 'day'],
  ['a healthy image', { unhealthy: undefined }, {}, undefined],
  ['a failure 24 hours after the patch', { ageSeconds: 86_400 }, {}, undefined],
  ['an adopted image', { isAdopted: true }, {}, undefined],
  ['a failure that is recorded', { phase: 'failed' }, {}, undefined],
  ['the same image', { image: OLD_IMAGE }, {}, undefined],
])("an operator's revert of %s", ([, overrides, failure, expectedHold]) => {
  const unhealthy = { reason: 'crash-loop', message: 'It crashed.', failedAt: NOW, ...failure };
  const rollout = buildRollout({ phase: 'verified', unhealthy, ...overrides });
  expect(findOperatorRevert(rollout, OLD_IMAGE)?.hold).toBe(expectedHold);
});

test.for([
  ['a change', { changeRetryCount: 1 }, false, { changeRetryCount: 2, followsCountedFailure: true }],
  ['a scheduled retry', { retryAt: NOW }, false, { changeRetryCount: 0, followsCountedFailure: true }],
  ['a refutation', { hold: 'day', attemptCount: 4 }, false, { failedAttemptCount: 4, followsCountedFailure: false }],
  ['`force`', { changeRetryCount: 3 }, true, { changeRetryCount: 3, isForced: true }],
])('the counts of a rollout that follows %s', ([, overrides, isForced, expected]) => {
  expect(inheritFailures([buildFailure(overrides)], NEW_IMAGE, isForced).retry).toMatchObject(expected);
});

test('a rollout of another tag is no retry, and one from a mirror is', () => {
  const isRetry = (image) => inheritFailures([buildFailure()], image, false).retry !== undefined;
  expect([OLD_IMAGE, 'mirror.example.com/cluster-autoscaler:v1.34.5'].map(isRetry)).toEqual([false, true]);
});

test('only a forced rollout need not outlast the earlier time to failure', () => {
  const getSurvivedMs = (isForced) =>
    inheritFailures([buildFailure({ survivedMs: HOUR_MS })], NEW_IMAGE, isForced).failures[0].survivedMs;
  expect([false, true].map(getSurvivedMs)).toEqual([HOUR_MS, undefined]);
});

test('the list has one failure for each of the last ten tags, and shortens the older messages', () => {
  const message = 'x'.repeat(900);
  const failures = [...Array(12).keys(), 5]
    .map((patch) => buildFailure({ image: `${REPOSITORY}:v1.34.${patch}`, message }))
    .reduce((list, failure) => appendFailure(list, failure), []);
  expect(failures.map(({ image }) => Number(image.split('.').at(-1)))).toEqual([2, 3, 4, 6, 7, 8, 9, 10, 11, 5]);
  expect(failures.slice(-2).map((failure) => failure.message.length)).toEqual([500, 900]);
});
