import { expect } from 'vitest';
import { createCertificate } from '../../sandbox/certificate.ts';
import { MERGE_PATCH } from '../../sandbox/cluster/admin.ts';
import { computeDigest } from '../../sandbox/registry.ts';
import { startServer } from '../../sandbox/server.ts';
import { useControlPlane, writeAutoscalerChart } from '../support/real.ts';
import { NEW_IMAGE, OLD_IMAGE } from '../support/rollouts.ts';
import { getStatusLabels, test, UPSTREAM } from '../support/sandbox.ts';

const { addCluster, runScript } = useControlPlane();

const addOutdatedCluster = (realTimeSandbox, install = {}, behaviour = 'works') =>
  addCluster(realTimeSandbox, {
    version: '1.34',
    autoscaler: { image: OLD_IMAGE, ...install },
    behaviours: { 'v1.34.5': behaviour },
  });

test('a removed flag blocks the update', async ({ realTimeSandbox }) => {
  await using cluster = await addOutdatedCluster(realTimeSandbox, {
    image: 'v1.32.7',
    flags: ['--max-empty-bulk-delete', '5'],
  });
  expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['blocked/removed-flag'],
    `${UPSTREAM}:v1.32.7`,
  ]);
});

test('a pod that is Ready but never loops is rolled back, and that image is not tried again', async ({
  realTimeSandbox,
}) => {
  await realTimeSandbox.configure({ rolloutTimeoutSeconds: 4 });
  await using cluster = await addOutdatedCluster(realTimeSandbox, {}, 'hangs');
  expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['rolled-back/not-looping'],
    OLD_IMAGE,
  ]);

  const { generation } = (await cluster.getDeployment()).metadata;
  await realTimeSandbox.runBackfill({ clusters: ['prod'] });
  expect([
    realTimeSandbox.listLogEvents('outcome').at(-1).reason,
    (await cluster.getDeployment()).metadata.generation,
  ]).toEqual(['quarantined', generation]);
});

test('a pull error is rolled back at the timeout, and the old pod never stops', async ({ realTimeSandbox }) => {
  await realTimeSandbox.configure({ rolloutTimeoutSeconds: 4 });
  await using cluster = await addOutdatedCluster(realTimeSandbox, {}, 'unpullable');
  const [pod] = (await cluster.admin('GET', '/api/v1/pods')).body.items;
  expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['rolled-back/image-pull'],
    OLD_IMAGE,
  ]);
  expect((await cluster.admin('GET', '/api/v1/pods')).body.items).toMatchObject([
    { metadata: { uid: pod.metadata.uid } },
  ]);
});

test.for([
  { annotations: { 'argocd.argoproj.io/tracking-id': 'addons:apps/Deployment:kube-system/cluster-autoscaler' } },
  { labels: { 'kustomize.toolkit.fluxcd.io/name': 'infra' } },
])('a Deployment with %j is not modified', async (metadata, { realTimeSandbox }) => {
  await using cluster = await addOutdatedCluster(realTimeSandbox, { metadata });
  const initialDeployment = await cluster.getDeployment();
  expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getDeployment()]).toEqual([
    ['drifted/gitops-managed'],
    initialDeployment,
  ]);
});

test('`kubectl rollout undo` removes the state annotation, and a sweep still reports the revert', async ({
  realTimeSandbox,
}) => {
  await using cluster = await addOutdatedCluster(realTimeSandbox);
  await realTimeSandbox.runSweep();
  await runScript(realTimeSandbox, 'kubectl -n kube-system rollout undo deployment/cluster-autoscaler');
  await cluster.waitForRollout();
  expect((await cluster.getDeployment()).metadata.annotations).not.toHaveProperty(['eks-autoscaler-sync/state']);
  expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['blocked/reverted'],
    OLD_IMAGE,
  ]);
});

test('a crashing image is rolled back behind a mutating webhook that pins digests', async ({ realTimeSandbox }) => {
  await using cluster = await addOutdatedCluster(realTimeSandbox, {}, 'crashes');
  const certificate = await createCertificate();
  using webhook = await startServer(({ body }) => {
    const { request } = JSON.parse(body);
    const [{ image }] = request.object.spec.template.spec.containers;
    const value = image.includes('@') ? image : `${image}@${computeDigest(image)}`;
    const patch = btoa(JSON.stringify([{ op: 'replace', path: '/spec/template/spec/containers/0/image', value }]));
    const response = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch };
    return { status: 200, body: { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response } };
  }, certificate);
  const rules = [{ apiGroups: ['apps'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['deployments'] }];
  const clientConfig = { url: webhook.url, caBundle: btoa(certificate.cert) };
  await cluster.apply([
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'MutatingWebhookConfiguration',
      metadata: { name: 'pin' },
      webhooks: [
        { name: 'pin.example.com', sideEffects: 'None', admissionReviewVersions: ['v1'], clientConfig, rules },
      ],
    },
  ]);
  const getDryRunImage = async () =>
    (await cluster.admin('PATCH', `${cluster.path}?dryRun=All`, {}, MERGE_PATCH)).body.spec.template.spec.containers[0]
      .image;
  await expect.poll(getDryRunImage, { timeout: 30_000 }).toContain('@');

  expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['rolled-back/crash-loop'],
    `${OLD_IMAGE}@${computeDigest(OLD_IMAGE)}`,
  ]);
  // The configuration must be deleted before the webhook server stops, or the next test's updates would be denied.
  await cluster.admin('DELETE', '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/pin');
  await expect
    .poll(async () => (await cluster.setImage(OLD_IMAGE)).body.spec?.template.spec.containers[0].image, {
      timeout: 30_000,
    })
    .toBe(OLD_IMAGE);
});

test("Helm 4's upgrade and rollback succeed after an update by the service", async ({ realTimeSandbox }) => {
  writeAutoscalerChart(realTimeSandbox);
  const runHelm = (command) => runScript(realTimeSandbox, `helm --namespace kube-system ${command}`);
  expect(await runHelm('version')).toMatch(/Version:"v?4\./);

  await using cluster = await addCluster(realTimeSandbox, { version: '1.34' });
  await runHelm('install ca ./chart --set tag=v1.33.4');
  await cluster.waitForRollout();
  expect((await cluster.getDeployment()).metadata.managedFields).toContainEqual(
    expect.objectContaining({ manager: 'helm', operation: 'Apply' }),
  );
  expect(getStatusLabels(await realTimeSandbox.runSweep())).toEqual(['updated']);

  await runHelm('upgrade ca ./chart --set tag=v1.33.9');
  await cluster.waitForRollout();
  expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['blocked/reverted'],
    `${UPSTREAM}:v1.33.9`,
  ]);

  await realTimeSandbox.runBackfill({ clusters: ['prod'] });
  expect(await cluster.getImage()).toBe(NEW_IMAGE);
  await runHelm('rollback ca 1');
  expect(await cluster.getImage()).toBe(OLD_IMAGE);
  await runHelm('uninstall ca');
});
