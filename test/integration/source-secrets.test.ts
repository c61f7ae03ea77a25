// A repository's text reaches readers who have no access to it: outcomes, logs, the table and alerts.
import { expect } from 'vitest';
import { formatAutoscalerManifest } from '../../sandbox/git/gitops.ts';
import { addGitOpsCluster, MANIFEST_PATH, startBackfill, test } from '../support/gitops.ts';
import { OLD_IMAGE } from '../support/rollouts.ts';

// It has neither a key nor a format that redaction recognizes.
const SECRET = 'opensesame';
const MANIFEST = formatAutoscalerManifest({ image: OLD_IMAGE });

const formatRelease = (values) => `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: { name: autoscaler, namespace: kube-system }
spec:
  chart:
    spec: { chart: cluster-autoscaler, version: 9.59.0 }
  values:
    autoDiscovery: { clusterName: prod }
    ${values}
`;
const buildTerraformFiles = (expression) => ({
  [MANIFEST_PATH]: '',
  'clusters/prod/main.tf': `resource "helm_release" "autoscaler" {
  chart   = "cluster-autoscaler"
  version = "9.59.0"
  values  = [${expression}]
}
`,
});

test.for([
  [
    'beside the edited line',
    { [MANIFEST_PATH]: formatRelease(`extraEnv: { A: ${SECRET} }\n    image:\n      tag: v1.33.4`) },
    '+      tag: v1.34.5',
  ],
  [
    'on the edited line',
    { [MANIFEST_PATH]: formatRelease(`image: { tag: v1.33.4, a: ${SECRET} } # ${SECRET}`) },
    'tag: v1.34.5',
  ],
  [
    'in an invalid YAML tag',
    { [MANIFEST_PATH]: formatRelease(`a: !${SECRET}^`) },
    'autoscaler.yaml:9: tag name cannot',
  ],
  [
    'in a YAML tag handle',
    { [MANIFEST_PATH]: formatRelease(`a: !${SECRET}!b`) },
    'autoscaler.yaml:9: undeclared tag handle',
  ],
  [
    'in place of a list',
    { [MANIFEST_PATH]: MANIFEST.replace(/^( +)image: .*/m, `$&\n$1args: --a=${SECRET}`) },
    'args: expected array',
  ],
  [
    'in an expression',
    buildTerraformFiles(`unknown({ a = "${SECRET}" })`),
    'depends on the expression unknown({ a = ...',
  ],
])('a secret %s stays in the repository', async ([, files, expectedText], { sandbox, github }) => {
  const { repository } = await addGitOpsCluster(sandbox, github, { files });
  const dryRun = await sandbox.lambda.invoke('backfill', { clusters: ['prod'], dryRun: true });
  await startBackfill(sandbox);
  const output = JSON.stringify([
    dryRun,
    sandbox.lambda.logs,
    sandbox.aws.outcomes,
    await sandbox.aws.table.callAction('Scan'),
    (await repository.listPullRequests()).map(({ title, body }) => [title, body]),
  ]);
  expect(output).toContain(expectedText);
  expect(output).not.toContain(SECRET);
});
