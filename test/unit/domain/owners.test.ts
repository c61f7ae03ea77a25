import { expect, test } from 'vitest';
import { NEW_IMAGE, OLD_IMAGE } from '../../support/domain.ts';
import { runFirstPass } from '../../support/reconciler.ts';

const HELM_METADATA = {
  annotations: { 'meta.helm.sh/release-name': 'ca' },
  labels: { 'app.kubernetes.io/instance': 'ca' },
};
const ARGO_CD_METADATA = {
  annotations: { 'argocd.argoproj.io/tracking-id': 'addons:apps/Deployment:kube-system/cluster-autoscaler' },
};

const planOutdatedImage = (metadata) => runFirstPass({ autoscaler: { install: { image: OLD_IMAGE, metadata } } });

test.for([
  ['Argo CD application addons', ARGO_CD_METADATA],
  ['Argo CD application addons', { labels: { 'argocd.argoproj.io/instance': 'addons' } }],
  ['Argo CD', { managedFields: [{ manager: 'argocd-controller' }] }],
  ['Flux Kustomization infra', { labels: { 'kustomize.toolkit.fluxcd.io/name': 'infra' } }],
  ['Flux HelmRelease ca', { ...HELM_METADATA, labels: { 'helm.toolkit.fluxcd.io/name': 'ca' } }],
  ['Rancher Fleet', { annotations: { 'objectset.rio.cattle.io/id': 'addons' } }],
  ['Keel', { labels: { 'keel.sh/policy': 'patch' } }],
  ['Autoscaler main', { ownerReferences: [{ kind: 'Autoscaler', name: 'main' }] }],
])('a Deployment that %s owns is not patched, and the fix has the change to commit', async ([owner, metadata]) => {
  const { kind, condition } = await planOutdatedImage(metadata);
  expect([kind, condition]).toMatchObject([
    'conclusion',
    { status: 'drifted', reason: 'gitops-managed', desiredImage: NEW_IMAGE, message: expect.stringContaining(owner) },
  ]);
  expect(condition.findings.find(({ code }) => code === 'gitops-managed').fix).toContain('v1.34.5');
});

test.for([
  { annotations: { 'argocd.argoproj.io/tracking-id': 'addons:apps/Deployment:kube-system/copied-from' } },
  { labels: { 'keel.sh/policy': 'never' } },
])('a Deployment with %j has no owner, and is patched', async (metadata) => {
  expect((await planOutdatedImage(metadata)).patch).toMatchObject({ image: NEW_IMAGE });
});
