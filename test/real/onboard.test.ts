import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { waitUntil } from '../../sandbox/real/processes.ts';
import { getToolPath } from '../../sandbox/real/tools.ts';
import { useControlPlane } from '../support/real.ts';
import { runDryRun, getStatusLabels, test } from '../support/sandbox.ts';

const { addCluster, runScript, runInOtherContext } = useControlPlane();

test('OpenTofu applies the output of onboard --format terraform, which enrols the cluster', async ({
  realTimeSandbox,
}) => {
  await using _ = await addCluster(realTimeSandbox, { version: '1.34', autoscaler: 'v1.33.4', enrolment: [] });
  const { stdout } = await realTimeSandbox.runCli(['onboard', 'prod', '--format', 'terraform']);
  const directory = join(realTimeSandbox.directory, 'module');
  mkdirSync(directory);
  writeFileSync(join(directory, 'main.tf'), stdout);
  const tofu = `CHECKPOINT_DISABLE=1 KUBE_CONFIG_PATH=$KUBECONFIG ${getToolPath('opentofu', 'tofu')} -chdir=module`;
  await runScript(realTimeSandbox, `${tofu} fmt -check`);

  // There is no EKS to create the access entry in.
  writeFileSync(join(directory, 'main.tf'), stdout.slice(0, stdout.indexOf('resource "aws_eks_access_entry"')));
  writeFileSync(
    join(directory, 'providers.tf'),
    'terraform {\n required_providers {\n kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }\n }\n}\n',
  );
  await runScript(
    realTimeSandbox,
    `${tofu} init -plugin-dir=${getToolPath('opentofu', '../plugins')} && ${tofu} apply -auto-approve && ${tofu} plan -detailed-exitcode`,
  );
  await waitUntil(async () => expect((await runDryRun(realTimeSandbox)).reason).toBe('plan'));

  await runScript(realTimeSandbox, `${tofu} destroy -auto-approve`);
  await waitUntil(async () => expect((await runDryRun(realTimeSandbox)).reason).toBe('access-denied'));
});

test('the output of onboard enrols an install with custom names, and grants the permissions that a newer release needs', async ({
  realTimeSandbox,
}) => {
  const autoscaler = {
    image: 'v1.33.4',
    namespace: 'scaling',
    name: 'nodes',
    container: { name: 'main' },
    flags: ['--namespace=scaling', '--status-config-map-name=health'],
    omittedResources: ['volumeattachments', 'deviceclasses'],
  };
  await using cluster = await addCluster(realTimeSandbox, { version: '1.34', autoscaler, enrolment: [] });
  expect((await runDryRun(realTimeSandbox)).reason).toBe('access-denied');

  // The second run must not revoke a permission that the first one granted.
  for (let runIndex = 0; runIndex < 2; runIndex++) {
    const { stdout } = await realTimeSandbox.runCli(['onboard', 'prod']);
    await runInOtherContext(realTimeSandbox, /^# (kubectl apply .*)/m.exec(stdout)[1], stdout);
  }
  await waitUntil(async () => {
    const editCommand =
      'kubectl -n scaling set env deployment/nodes A=b --as=service --as-group=eks-autoscaler-sync --dry-run=server';
    await expect(runScript(realTimeSandbox, editCommand)).rejects.toThrow(/ValidatingAdmissionPolicy/);
  });
  expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['updated'],
    expect.stringMatching(/v1.34.5$/),
  ]);
  expect(
    getStatusLabels((await realTimeSandbox.runCli(['plan', '--kubernetes-version', '1.35', '--json'])).json()),
  ).toEqual(['drifted/plan']);
});
