import { expect } from 'vitest';
import { buildUnrelatedDeployment } from '../../sandbox/cluster/install.ts';
import { buildNode } from '../../sandbox/cluster/workloads.ts';
import { waitUntil } from '../../sandbox/real/processes.ts';
import { useControlPlane } from '../support/real.ts';
import { test } from '../support/sandbox.ts';

const { addCluster, runScript, runInOtherContext } = useControlPlane({ withScheduler: true });

test('audit as the enrolled role finds faults in real objects, and its fixes remove them', async ({
  realTimeSandbox,
}) => {
  await realTimeSandbox.configure({ roleName: 'eks-autoscaler-sync' });
  await using cluster = await addCluster(realTimeSandbox, { version: '1.34', autoscaler: 'v1.34.5' });
  cluster.nodeGroups.push({ name: 'general', instances: ['i-a'] });
  const placeholder = buildUnrelatedDeployment('spare', { image: 'registry.k8s.io/pause:3.10' });
  placeholder.spec.replicas = 1;
  placeholder.spec.strategy = { type: 'Recreate' };
  placeholder.spec.template.spec.priorityClassName = 'too-low';
  await runScript(realTimeSandbox, 'kubectl create priorityclass too-low --value=-100');
  await cluster.apply([buildNode('a', { annotations: { 'k8s.io/cluster-autoscaler-enabled': 'false' } }), placeholder]);

  const runAudit = async () => (await realTimeSandbox.runCli(['audit', 'prod', '--json'])).json();
  expect((await runAudit()).map(({ code }) => code)).toEqual(['not-checked', 'not-checked']);
  await runScript(
    realTimeSandbox,
    'kubectl apply -f -',
    (await realTimeSandbox.runCli(['onboard', 'prod', '--audit'])).stdout,
  );

  const findings = await waitUntil(async () => {
    const currentFindings = await runAudit();
    expect(currentFindings).toMatchObject([
      { code: 'misplaced-annotation' },
      { message: expect.stringMatching(/kube-system\/spare has priority -100.*1 pod pending/) },
    ]);
    return currentFindings;
  });
  // The workload has no owner, so the commented patch applies.
  await runInOtherContext(realTimeSandbox, findings.map(({ fix }) => fix.replace('# kubectl', 'kubectl')).join('\n'));
  await waitUntil(async () => expect(await runAudit()).toEqual([]));
});
