import { expect, test } from 'vitest';
import { computeTimeouts } from '../../../src/app/drill/timeouts.ts';
import { parseFlags } from '../../../src/domain/autoscaler/command-line.ts';

const SCALE_DOWN_FLAGS = ['scale-down-delay-after-add', 'scale-down-unneeded-time', 'unremovable-node-recheck-timeout'];

test.for([
  ['0', 0, 0],
  ['+0', 0, 0],
  ['0s', 0, 0],
  ['1m30s', 90_000, 180_000],
  [undefined, 600_000, 900_000],
])('scale-down flags of %s give timeouts of %i ms and %i ms', ([duration, unneededMs, scaleDownMs]) => {
  const flags = parseFlags(duration ? SCALE_DOWN_FLAGS.map((name) => `--${name}=${duration}`) : []);
  expect(computeTimeouts({ flags })).toMatchObject({ unneededMs, scaleDownMs });
});
