import { expect, test } from 'vitest';
import { getAdvice } from '../../../src/domain/model/outcome.ts';

const pullRequestUrl = 'https://git.example.com/acme/gitops/pull/2';
const buildFindings = (...codes) => codes.map((code) => ({ code, severity: 'error', message: '' }));
const [CRASHING, BLOCKED] = [
  { status: 'unhealthy', reason: 'crash-loop' },
  { status: 'blocked', reason: 'removed-flag', findings: buildFindings('removed-flag') },
];

test.for([
  ['a crash', CRASHING, /^Fix the cause/],
  ['a crash with a revert', { ...CRASHING, pullRequestUrl }, /^If the pull request reverts.*Fix the cause/],
  [
    'a crash with a declined revert',
    { ...CRASHING, pullRequestUrl, findings: buildFindings('no-pull-request') },
    /^Fix the cause/,
  ],
  ['a rollback', { status: 'rolled-back', reason: 'crash-loop', pullRequestUrl }, /^Fix the cause.*--force/],
  ['a preflight error, which has its own fix', BLOCKED, /^$/],
  ['a preflight error with a pull request', { ...BLOCKED, pullRequestUrl }, /merge the pull request/],
])('the advice for %s', ([, outcome, expectedAdvice]) => {
  expect(getAdvice(Object.assign({ findings: [] }, outcome)) ?? '').toMatch(expectedAdvice);
});
