import { expect, test } from 'vitest';
import { formatChatText } from '../../../src/adapters/notifiers/chat-text.ts';
import { formatAlert, formatDigest } from '../../../src/domain/notifications/alert.ts';

const NOTICE = '\n\nShortened to fit. For the rest, run: eks-autoscaler-sync status';

const createOutcome = (name, status, reason?, fields?) => ({
  cluster: `arn:aws:eks:eu-west-1:111111111111:cluster/${name}`,
  status,
  reason,
  message: `The message of ${name}.`,
  findings: [],
  ...fields,
});
const createOutcomes = (count, status, reason?, fields?) =>
  Array.from({ length: count }, (_, index) => createOutcome(`${status}-${index}-end`, status, reason, fields));
const createFinding = (fix) => ({ code: 'missing-rbac', severity: 'error', message: 'A rule is missing.', fix });

test('a digest leads with the clusters that need action and their details, however many others changed', () => {
  const digest = formatDigest([
    ...createOutcomes(2000, 'updated'),
    createOutcome('slow', 'failed', 'throttled'),
    createOutcome('audited', 'in-sync', undefined, { findings: [createFinding()] }),
    createOutcome('stuck', 'blocked', 'missing-rbac'),
  ]);
  expect(digest).toMatchObject({ status: 'failed', severity: 'error' });
  for (const text of [digest.text, formatChatText(digest, 3800)]) {
    expect(text).toMatch(
      /Action needed:\n.*\/stuck\n.*\/slow\n.*\/audited\n[^]*message of stuck[^]*message of slow[^]*A rule is missing\.\n\nNo action needed:\nupdated /,
    );
    expect(text).toContain(`-end${NOTICE}`);
  }
});

test('a digest ends between entries, at every length limit', () => {
  const findings = [createFinding('first <line>\nsecond & last line')];
  const digest = formatDigest([
    ...createOutcomes(6, 'blocked', 'missing-rbac', { findings }),
    ...createOutcomes(6, 'updated'),
  ]);
  const completeText = formatChatText(digest, Infinity);
  expect(completeText).not.toContain(NOTICE);
  for (let maxLength = 200; maxLength < completeText.length; maxLength++) {
    const text = formatChatText(digest, maxLength);
    expect(text.length).toBeLessThanOrEqual(maxLength);
    expect(text.split(NOTICE)).toEqual([
      expect.stringMatching(/(?:(?:blocked \(missing-rbac\)|updated) {2}\S+-end|is missing\.|last line)$/),
      '\n```',
    ]);
  }
});

test('a fix that does not fit is omitted as a whole, and the entries after it stay', () => {
  const findings = [createFinding('long fix\n'.repeat(1000)), createFinding('short fix')];
  const outcome = createOutcome('prod', 'rolled-back', 'crash-loop', { findings });
  expect(formatChatText(formatAlert(outcome), 3800)).toMatch(
    /Next: .*\n\n.*is missing\.\n\n.*is missing\.\nshort fix\n\nShortened/,
  );
  expect(formatChatText(formatDigest([outcome, createOutcome('other', 'updated')]), 3800)).toMatch(
    /message of prod[^]*is missing\.\n\nNo action needed:\n.*other\n\nShortened/,
  );
});

test('a message that escaping expands beyond the limit is shortened, and the cluster stays', () => {
  const alert = formatAlert(createOutcome('prod', 'unhealthy', 'crash-loop', { message: '&'.repeat(1000) }));
  expect(formatChatText(alert, 3800)).toMatch(/^```\n(?:&amp;){500}\.\.\.\n\nCluster: \S+prod\n\nNext: /);
});
