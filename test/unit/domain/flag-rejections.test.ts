import { expect, test } from 'vitest';
import { hashFlags, parseFlags } from '../../../src/domain/autoscaler/command-line.ts';
import { findFlagRejection } from '../../../src/domain/preflight/flags.ts';

test.for([
  ['--max-empty-bulk-delete=5', '1.33.0', { name: 'max-scale-down-parallelism' }, false],
  ['--leader-elect-resource-lock=endpoints', '1.27.0', { name: 'leader-elect-resource-lock', value: 'leases' }, false],
  ['--parallel-drain', '1.32.1', undefined, true],
  ['--max-startup-time=20m', '1.35.0', undefined, true],
  ['--force-delete-failed-nodes', '1.33.0', undefined, false],
])('returns the fix for %s on %s', ([argument, version, expectedReplacement, expectedShouldDrop]) => {
  const { replacement, shouldDrop } = findFlagRejection(parseFlags([argument])[0], version);
  expect([replacement, shouldDrop]).toEqual([expectedReplacement, expectedShouldDrop]);
});

test('returns no rejection for a flag that the version accepts', () => {
  expect(findFlagRejection(parseFlags(['--max-empty-bulk-delete=5'])[0], '1.32.7')).toBeUndefined();
});

test('hashes flags to the value that existing rollout states store', () => {
  expect(hashFlags(parseFlags(['--v=4', '--expander', 'priority']))).toBe('d16df0d8a32aa73e');
});
