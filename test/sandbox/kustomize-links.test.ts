// Kustomize bases that are symbolic links, through the built CLI.
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { writeRepository } from '../support/repository.ts';
import { getStatusLabels, test } from '../support/sandbox.ts';
import { buildDeployment, REPOSITORY } from '../support/yaml-sources.ts';

function checkLinkedBase(sandbox, target) {
  const root = writeRepository(sandbox, {
    'base/kustomization.yaml': 'resources: [deployment.yaml]\n',
    'base/deployment.yaml': buildDeployment({ image: `${REPOSITORY}:v1.32.7` }),
    'prod/kustomization.yaml': 'resources: [../link]\n',
  });
  cpSync(join(root, 'base'), join(root, '../outside'), { recursive: true });
  symlinkSync(target, join(root, 'link'));
  return sandbox.runCli(['check', 'repo/prod', '--kubernetes-version', '1.35', '--json']);
}

test('a link inside the repository is followed', async ({ realTimeSandbox }) => {
  expect(getStatusLabels((await checkLinkedBase(realTimeSandbox, 'base')).json())).toEqual(['drifted/plan']);
});

test.for([
  ['leaves the repository', '../outside', /link\/kustomization.yaml.*leaves the repository/],
  ['is dangling', 'missing', /kustomization.yaml:1: ..\/link does not exist/],
  ['points to itself', 'link', /too many symbolic links.*link/],
])('a link that %s is an error', async ([, target, expectedMessage], { realTimeSandbox }) => {
  const { code, stderr } = await checkLinkedBase(realTimeSandbox, target);
  expect([code, stderr]).toEqual([1, expect.stringMatching(expectedMessage)]);
});
