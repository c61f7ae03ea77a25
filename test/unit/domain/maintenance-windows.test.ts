import { expect, test } from 'vitest';
import { configSchema } from '../../../src/config/schema.ts';
import { findNextOpening } from '../../../src/domain/model/maintenance-window.ts';
import { buildPod, NEW_IMAGE, OLD_IMAGE, REPOSITORY } from '../../support/domain.ts';
import { formatStep, runFirstPass } from '../../support/reconciler.ts';

const parseWindows = (...maintenanceWindows) => configSchema.parse({ maintenanceWindows }).maintenanceWindows;
const WEEKEND = { days: ['Sat', 'sunday'], start: '22:00', end: '4:00', timeZone: 'Europe/Berlin' };
const NIGHT = { start: '02:15', end: '02:45', timeZone: 'Europe/Berlin' };

// 2027-01-09 is a Saturday. Berlin's clocks go forward on 03-28, and back on 10-31, both at 01:00 UTC.
test.for([
  ['before the start', WEEKEND, '01-09T20:59', '01-09T21:00'],
  ['at the start', WEEKEND, '01-09T21:00', undefined],
  ['after midnight, on a day that is not listed', WEEKEND, '01-11T02:59', undefined],
  ['at the end', WEEKEND, '01-11T03:00', '01-16T21:00'],
  ['in the early hours of a listed day', WEEKEND, '01-09T01:00', '01-09T21:00'],
  ['at the end of a night that is an hour shorter', WEEKEND, '03-28T02:00', '03-28T20:00'],
  ['in the last hour of a night that is an hour longer', WEEKEND, '10-31T02:59', undefined],
  ['before a start that the clocks skip', NIGHT, '03-28T00:00', '03-28T01:15'],
  ['in a window whose start alone is skipped', { ...NIGHT, end: '03:10' }, '03-28T01:30', undefined],
  ['after a start that the clocks repeat', NIGHT, '10-31T01:50', '11-01T01:15'],
  ['just after a weekly window', { days: ['mon'], start: '09:00', end: '10:00' }, '01-04T10:00', '01-11T09:00'],
  ['late in a whole day', { days: ['mon'], start: '00:00', end: '24:00' }, '01-04T23:59', undefined],
  [
    'where it is already tomorrow',
    { days: ['tue'], start: '08:00', end: '09:00', timeZone: 'Pacific/Auckland' },
    '01-04T12:00',
    '01-04T19:00',
  ],
])('%s', ([, window, now, expectedOpening]) => {
  const parseTime = (time) => time && Date.parse(`2027-${time}Z`);
  expect(findNextOpening(parseWindows(window), parseTime(now))).toBe(parseTime(expectedOpening));
});

test.for([{ start: '25:00' }, { start: '10pm' }, { days: ['weekend'] }, { timeZone: 'Berlin' }])(
  'rejects %j',
  (overrides) => {
    expect(() => parseWindows({ ...WEEKEND, ...overrides })).toThrow(/expected/);
  },
);

const CRASHING = {
  pod: buildPod({ image: OLD_IMAGE, failure: { reason: 'crash-loop', message: '' }, phase: 'unready' }),
  inputs: { status: undefined, canWriteStatus: true },
};
const SAME_MINOR_IMAGE = `${REPOSITORY}:v1.34.3`;

test.for([
  ['an update', {}, 'drifted outside-window window'],
  [
    'an update that waits for a slot',
    { request: { history: { waitingFor: 'canary' } } },
    'drifted outside-window window',
  ],
  ['--ignore-window', { request: { ignoresWindow: true } }, 'patch verifying'],
  ['an unhealthy autoscaler on the wrong minor', CRASHING, 'patch verifying'],
  [
    'one on the right minor',
    {
      ...CRASHING,
      autoscaler: { image: SAME_MINOR_IMAGE },
      pod: { ...CRASHING.pod, image: SAME_MINOR_IMAGE },
      request: { trigger: 'manual' },
    },
    'unhealthy crash-loop window',
  ],
  [
    'a quarantined tag',
    { inputs: { canaryCheck: { kind: 'quarantined', condition: { status: 'blocked', reason: 'quarantined' } } } },
    'blocked quarantined',
  ],
  [
    'a rollback',
    { autoscaler: { image: NEW_IMAGE }, rollout: { analysis: {} }, pod: { failure: CRASHING.pod.failure } },
    'patch rolling-back quarantine',
  ],
])('outside every window: %s', async ([, overrides, expectedAction]) => {
  const settings = { maintenanceWindows: parseWindows(WEEKEND) };
  expect(
    formatStep(
      await runFirstPass({
        autoscaler: { image: OLD_IMAGE },
        settings,
        ...overrides,
        inputs: { canaryCheck: undefined, ...overrides.inputs },
      }),
    ),
  ).toContain(expectedAction);
});
