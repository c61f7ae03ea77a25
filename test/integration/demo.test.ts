import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

test('the demo prints the outcome of every scenario', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['sandbox/demo.ts']);
  expect(stdout.match(/(?<=outcome ).*/g)).toEqual([
    'prod: updated',
    'fresh: updated',
    'edge: updated',
    'payments: blocked (missing-rbac)',
    'batch: rolled-back (not-looping)',
    'search: updated',
    'search: rolled-back (crash-loop)',
    'legacy: updated',
    'staging: updated',
    'flux-prod: drifted (pull-request-open)',
    'flux-prod: updated',
    'flux-qa: drifted (pull-request-open)',
    'flux-qa: unhealthy (crash-loop)',
    'flux-qa: rolled-back (crash-loop)',
  ]);
  expect(stdout).toMatch(/"fallbackReason":\s+"no-matching-tag"/);
  expect(stdout).toMatch(/On search.*\n +before +\S+:v1.34.5\n +after +\S+:v1.34.5\n/);
});
