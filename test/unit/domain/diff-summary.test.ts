import { expect, test } from 'vitest';
import { formatDiffSummary } from '../../../src/sources/edit/diff-summary.ts';

// It has neither a key nor a format that redaction recognizes.
const SECRET = 'opensesame';

test.for([
  ['neighbouring lines', `a: ${SECRET}\ntag: v1.33.4\nb: ${SECRET}\n`, ['-tag: v1.33.4', '+tag: v1.34.5']],
  ['a comment', `tag: v1.33.4 # ${SECRET}\r\n`, ['-tag: v1.33.4 # ...', '+tag: v1.34.5 # ...']],
  ['a flow mapping', `{ a: ${SECRET}, tag: v1.33.4 }`, ['-{ ..., tag: v1.33.4 }', '+{ ..., tag: v1.34.5 }']],
  ['JSON', `{"a":"${SECRET}","tag":"v1.33.4"}`, ['-{"...","tag":"v1.33.4"}', '+{"...","tag":"v1.34.5"}']],
  [
    'a command',
    `helm --set a=${SECRET},image.tag=v1.33.4 ${SECRET}`,
    ['-...,image.tag=v1.33.4 ...', '+...,image.tag=v1.34.5 ...'],
  ],
  ['an escaped string', String.raw`"tag: v1.33.4\n${SECRET}"`, ['-"tag: v1.33.4..."', '+"tag: v1.34.5..."']],
  [
    'a line that is realigned',
    `a = "${SECRET}"\ntag = "v1.33.4"\n`,
    ['-..."', '-tag = "v1.33.4"', '+..."', '+tag = "v1.34.5"'],
    `a   = "${SECRET}"\ntag = "v1.34.5"\n`,
  ],
  [
    'a removed line',
    `args:\n- --max-empty-bulk-delete=${SECRET} # ${SECRET}\n`,
    ['-- --max-empty-bulk-delete=...'],
    'args:\n',
  ],
  [
    'the argument before a renamed flag',
    `${SECRET}= --max-empty-bulk-delete`,
    ['-...= --max-empty-bulk-delete', '+...= --max-scale-down-parallelism'],
    `${SECRET}= --max-scale-down-parallelism`,
  ],
])('a secret in %s is not shown', ([, before, expectedLines, after = before.replace('v1.33.4', 'v1.34.5')]) => {
  expect(
    formatDiffSummary([{ path: 'file', before, after }])
      .split('\n')
      .slice(3),
  ).toEqual(expectedLines);
});

test('added lines and images are shown whole, with their file and line number', () => {
  const before = 'rules:\nimage: registry.k8s.io/autoscaling/cluster-autoscaler:v1.33.4\n';
  const after = before.replace('v1.33.4', 'v1.34.5').replace('rules:', 'rules:\n- verbs: ["list", "watch"]');
  expect(formatDiffSummary([{ path: 'a.yaml', before, after }]).split('\n')).toEqual([
    '--- a/a.yaml',
    '+++ b/a.yaml',
    '@@ -2,1 +2,2 @@',
    '-image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.33.4',
    '+- verbs: ["list", "watch"]',
    '+image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.5',
  ]);
});

test('a long summary ends after a whole line', () => {
  const summary = formatDiffSummary([{ path: 'new.yaml', after: 'verb: watch\n'.repeat(5000) }]);
  expect([summary.length <= 20_004, summary.endsWith('\n+verb: watch\n...')]).toEqual([true, true]);
});
