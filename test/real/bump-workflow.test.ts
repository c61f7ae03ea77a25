import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { getToolPath } from '../../sandbox/real/tools.ts';

const lintWorkflow = (input) => spawnSync(getToolPath('sources', 'actionlint'), ['-'], { input, encoding: 'utf8' });

test("actionlint accepts the guide's workflow, and rejects it with a mistyped context", () => {
  const [, workflow] = /```yaml\n([^`]+)/.exec(readFileSync('docs/guides/bump.md', 'utf8'));
  expect(lintWorkflow(workflow)).toMatchObject({ status: 0, stdout: '' });
  expect(lintWorkflow(workflow.replace('github.token', 'github.tokn')).stdout).toContain('"tokn" is not defined');
});
