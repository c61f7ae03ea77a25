import { expect } from 'vitest';
import { buildUnrelatedDeployment } from '../../sandbox/cluster/install.ts';
import {
  createArgoOwner,
  createFluxOwner,
  createHelmOwner,
  createHelmReleaseOwner,
  createKubectlOwner,
  createKubernetesDeploymentOwner,
  createKubernetesManifestOwner,
  createLiveObjectOwner,
  NEW_CHART,
  OLD_CHART,
} from '../support/owners.ts';
import { useControlPlane } from '../support/real.ts';
import { getFindingCodes, getStatusLabels, test, UPSTREAM } from '../support/sandbox.ts';

const { addCluster, runScript, runInOtherContext } = useControlPlane();

const PREFLIGHT_ERRORS = ['missing-rbac', 'removed-flag', 'missing-region', 'unsafe-strategy'];

/** Deletes what an owner installed, so that the file's next test starts from an empty cluster. */
const deleteInstall = (sandbox) =>
  runScript(
    sandbox,
    `kubectl delete --namespace kube-system --ignore-not-found deployment/cluster-autoscaler serviceaccount/cluster-autoscaler
     kubectl delete --namespace kube-system secrets --selector owner=helm
     kubectl delete --ignore-not-found clusterrole,clusterrolebinding cluster-autoscaler{,-list-deviceclasses}`,
  );

test.for([
  ['no owner', createLiveObjectOwner, 'kubectl-create'],
  ['kubectl apply', createKubectlOwner(''), 'kubectl-client-side-apply'],
  ['kubectl apply --server-side', createKubectlOwner('--server-side'), 'kubectl'],
  ['Helm 4', createHelmOwner(NEW_CHART), 'helm'],
  ['Helm 4 and a chart without extraObjects', createHelmOwner(OLD_CHART), 'helm'],
  ['helm_release, provider 3', createHelmReleaseOwner(3), expect.stringMatching(/^terraform-provider-helm_v3\./)],
  ['helm_release, provider 2', createHelmReleaseOwner(2), expect.stringMatching(/^terraform-provider-helm_v2\./)],
  ['kubernetes_deployment', createKubernetesDeploymentOwner, 'HashiCorp'],
  ['kubernetes_manifest', createKubernetesManifestOwner, 'Terraform'],
  ['Argo CD', createArgoOwner, 'argocd-controller'],
  ['a Flux Kustomization', createFluxOwner, 'kustomize-controller'],
])(
  '%s: each fix removes its finding and keeps the running image',
  async ([, createOwner, fieldManager], { realTimeSandbox }) => {
    await using cluster = await addCluster(realTimeSandbox, { version: '1.34' });
    await using _ = { [Symbol.asyncDispose]: () => deleteInstall(realTimeSandbox) };
    const runOwnerScript = (script, input?) => runInOtherContext(realTimeSandbox, script, input);
    const owner = createOwner({
      directory: realTimeSandbox.directory,
      context: cluster.arn,
      runScript: runOwnerScript,
    });
    await owner.install();
    await cluster.waitForRollout();
    expect((await cluster.getDeployment()).metadata.managedFields.map(({ manager }) => manager)).toContainEqual(
      fieldManager,
    );

    // After this update the source declares an older image than the one that runs.
    await realTimeSandbox.configure({
      autoscalerImageTagOverride: 'v1.32.7',
      allowGitOpsWrites: true,
      ignoreFindings: ['unsafe-strategy'],
    });
    expect(getStatusLabels((await realTimeSandbox.runCli(['sync', 'prod', '--yes', '--json'])).json())).toEqual([
      'updated',
    ]);
    await realTimeSandbox.configure({});

    const runPlan = async () =>
      (await realTimeSandbox.runCli(['plan', 'prod', '--kubernetes-version', '1.35', '--json'])).json()[0];
    const runAudit = async () => ({ findings: (await realTimeSandbox.runCli(['audit', 'prod', '--json'])).json() });
    async function applyFix({ findings }, codePattern, expectedImage = `${UPSTREAM}:v1.32.7`) {
      const { fix } = findings.find(({ code }) => code.match(codePattern));
      // The terminal indents every line of a fix.
      await owner.applyFix(fix.replace(/^/gm, '      '));
      expect(await cluster.getImage(), fix).toBe(expectedImage);
    }

    const blockedOutcome = await runPlan();
    expect(getFindingCodes(blockedOutcome)).toEqual(PREFLIGHT_ERRORS);
    for (const code of PREFLIGHT_ERRORS) await applyFix(blockedOutcome, code);
    await cluster.waitForRollout();
    const outcome = await runPlan();
    expect([outcome.status, getFindingCodes(outcome)]).toEqual(['drifted', []]);

    const placeholder = buildUnrelatedDeployment('placeholder');
    Object.assign(placeholder.spec, { replicas: 1 }).template.spec.priorityClassName = 'spare';
    await cluster.apply([
      { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'spare' }, value: -10 },
      placeholder,
    ]);
    await cluster.waitForRollout();
    await applyFix(await runAudit(), 'expendable-workload');
    await cluster.waitForRollout();
    expect(getFindingCodes(await runAudit())).toEqual(['version-skew']);

    expect((await cluster.getDeployment()).spec.template.spec.containers[0]).toMatchObject({
      env: [{ name: 'AWS_REGION', value: 'eu-west-1' }],
      command: expect.arrayContaining(['--max-scale-down-parallelism=5', '--expendable-pods-priority-cutoff=-10']),
    });
    if (createOwner === createLiveObjectOwner) return;
    // Only a plan for the cluster's own version prints the image.
    const [currentOutcome] = (await realTimeSandbox.runCli(['plan', 'prod', '--json'])).json();
    await applyFix(currentOutcome, 'change-at-source|gitops-managed', `${UPSTREAM}:v1.34.5`);
  },
);

test('the RBAC fix can be pasted from the terminal, and the update then proceeds', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, {
    version: '1.34',
    autoscaler: { image: 'v1.33.4', omittedResources: ['volumeattachments'] },
  });
  expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['blocked/missing-rbac'],
    `${UPSTREAM}:v1.33.4`,
  ]);

  const [fix] = /^ +printf [^]*?\| kubectl .*/m.exec((await realTimeSandbox.runCli(['plan'])).stdout);
  await expect(runInOtherContext(realTimeSandbox, fix.replace(/--context \S+/, ''))).rejects.toThrow(
    /credentials|Unauthorized/,
  );
  await runInOtherContext(realTimeSandbox, fix);
  expect(getStatusLabels(await realTimeSandbox.runSweep())).toEqual(['updated']);
  expect(await runScript(realTimeSandbox, 'kubectl -n kube-system describe deployment cluster-autoscaler')).toMatch(
    /ImageUpdated[^]*Verified|Verified[^]*ImageUpdated/,
  );
});
