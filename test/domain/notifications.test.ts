import { expect, test } from 'vitest';
import { shouldNotify } from '../../src/domain/notifications/cluster-record.ts';

const UPDATED = { status: 'updated', kubernetesVersion: '1.34', image: 'ca:v1.34.5', desiredImage: 'ca:v1.34.5' };
const ROLLED_BACK = { ...UPDATED, status: 'rolled-back', reason: 'crash-loop', image: 'ca:v1.33.4' };
const CUSTOM = { status: 'blocked', reason: 'custom-image', kubernetesVersion: '1.33', image: 'ca:own' };
const QUARANTINED = { status: 'blocked', reason: 'quarantined' };

test.for([
  ['the same outcome', UPDATED, {}, false],
  ['a wait', UPDATED, { status: 'waiting', image: 'ca:v1.35.2' }, false],
  ['the steady state after an update', UPDATED, { status: 'in-sync' }, false],
  [
    'the steady state after a fallback',
    UPDATED,
    { status: 'drifted', reason: 'no-image', desiredImage: undefined },
    false,
  ],
  [
    'a missing image after an upgrade',
    UPDATED,
    { status: 'drifted', reason: 'no-image', kubernetesVersion: '1.35' },
    true,
  ],
  ['another image', UPDATED, { image: 'ca:v1.34.6' }, true],
  ['another status', UPDATED, { status: 'unhealthy', reason: 'crash-loop' }, true],
  ['another reason', ROLLED_BACK, { reason: 'not-looping' }, true],
  ['the steady state after a rollback', ROLLED_BACK, QUARANTINED, false],
  ['the same with a digest', ROLLED_BACK, { ...QUARANTINED, desiredImage: 'ca:v1.34.5@sha256:1' }, false],
  ['a quarantine of another release', ROLLED_BACK, { ...QUARANTINED, desiredImage: 'ca:v1.34.6' }, true],
  ['a rollback of another release', ROLLED_BACK, { desiredImage: 'ca:v1.34.6' }, true],
  ['a second rollback of the same release', { ...ROLLED_BACK, completedAt: 1 }, { completedAt: 2 }, true],
  ['an upgrade under a custom image', CUSTOM, { kubernetesVersion: '1.34' }, true],
  [
    'a field that the last notification lacks',
    { ...ROLLED_BACK, desiredImage: undefined },
    { desiredImage: 'ca:v1.34.5' },
    false,
  ],
])('%s', ([, last, changes, expected]) => {
  expect(shouldNotify({ ...last, ...changes }, last)).toBe(expected);
});
