// Which declarations a path and a version cover, and what happens to the others.
import { expect, test } from 'vitest';
import { buildHelmRelease } from '../../support/repository.ts';
import { bumpFiles } from '../../support/sources.ts';

const buildOverlay = (name) => `resources: [../../base]
patches:
  - target: { kind: HelmRelease, name: cluster-autoscaler }
    patch: |
      kind: HelmRelease
      metadata: { name: cluster-autoscaler }
      spec:
        values:
          autoDiscovery:
            clusterName: ${name}
`;
const FILES = {
  'base/kustomization.yaml': 'resources: [release.yaml]\n',
  'base/release.yaml': buildHelmRelease('base').replace('max-empty-bulk-delete', 'max-nodes-total'),
  'clusters/prod/kustomization.yaml': buildOverlay('prod'),
  'clusters/qa/kustomization.yaml': buildOverlay('qa'),
};
const [PENDING, SHARED] = ['drifted/plan', 'blocked/shared-source'];
const CUSTOM_QA = { 'clusters/qa/kustomization.yaml': `${buildOverlay('qa')}          image: { tag: hotfix }\n` };
const REJECTED_FLAG = { 'base/release.yaml': buildHelmRelease('base') };

test.for([
  ['the root', FILES, {}, [PENDING, PENDING], ['base/release.yaml']],
  ['the base', FILES, { path: 'base' }, [PENDING, PENDING], ['base/release.yaml']],
  ['one overlay', FILES, { path: 'clusters/prod' }, [PENDING], ['clusters/prod/kustomization.yaml']],
  ['the root, for one cluster', FILES, { clusterName: 'prod' }, [PENDING], ['clusters/prod/kustomization.yaml']],
  ['the base, for one cluster', FILES, { path: 'base', clusterName: 'prod' }, [SHARED], []],
  ['the root, for a cluster that no declaration names', FILES, { clusterName: 'other' }, [SHARED, SHARED], []],
  [
    'one overlay, with a rejected flag in the base',
    { ...FILES, ...REJECTED_FLAG },
    { path: 'clusters/prod' },
    [SHARED],
    [],
  ],
  [
    'the root, with one blocked user of the base',
    { ...FILES, ...CUSTOM_QA },
    {},
    [PENDING, 'blocked/custom-image'],
    ['clusters/prod/kustomization.yaml'],
  ],
])('on %s', async ([, files, options, expectedLabels, expectedPaths]) => {
  const { labels, edited } = await bumpFiles(files, options);
  expect([labels, Object.keys(edited)]).toEqual([expectedLabels, expectedPaths]);
});

const buildFluxKustomization = (path) =>
  `apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: { name: addons }\nspec:\n  path: ${path}\n`;
const APPLICATION_SET = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: { name: cluster-autoscaler }
spec:
  generators:
    - clusters: {}
  template:
    spec:
      source: { chart: cluster-autoscaler, targetRevision: 9.46.6 }
`;
const APPLIED_ONCE = {
  'addons/ca.yaml': buildHelmRelease('${cluster}'),
  'flux/prod.yaml': buildFluxKustomization('./addons'),
};

test.for([
  ['a directory that Flux applies once', APPLIED_ONCE, PENDING],
  [
    'a directory that Flux applies twice',
    { ...APPLIED_ONCE, 'flux/qa.yaml': buildFluxKustomization('addons/') },
    SHARED,
  ],
  [
    'a directory that one file applies twice',
    { ...APPLIED_ONCE, 'flux/prod.yaml': ['addons', 'addons'].map(buildFluxKustomization).join('---\n') },
    SHARED,
  ],
  [
    'a directory that is also applied from the root',
    { ...APPLIED_ONCE, 'flux/qa.yaml': buildFluxKustomization('/addons') },
    SHARED,
  ],
  ['an ApplicationSet that selects clusters', { 'addons/ca.yaml': APPLICATION_SET }, SHARED],
])('for one cluster, and then for all: %s', async ([, files, expectedLabel]) => {
  const results = [
    await bumpFiles(files, { path: 'addons', clusterName: 'prod' }),
    await bumpFiles(files, { path: 'addons' }),
  ];
  expect(results.map(({ labels }) => labels)).toEqual([[expectedLabel], [PENDING]]);
});

test('removes a flag that stands before a short option', async () => {
  const buildManifest = (tag, flags) =>
    `kind: Deployment\nmetadata: { name: ca }\nspec: { template: { spec: { containers: [{ name: a, image: "x/cluster-autoscaler:${tag}", args: [--expander=random, ${flags}-v=4] }] } } }\n`;
  const { edited } = await bumpFiles({ 'ca.yaml': buildManifest('v1.31.0', '--parallel-drain=true, ') });
  expect(edited).toEqual({ 'ca.yaml': buildManifest('v1.35.2', '') });
});

test("a ConfigMap that another cluster's release reads is not edited for one cluster", async () => {
  const buildRelease = (name) =>
    `${buildHelmRelease(name).replace('9.46.6', '9.54.0').replace('max-empty-bulk-delete', 'max-nodes-total')}  valuesFrom: [{ kind: ConfigMap, name: cluster-autoscaler }]\n`;
  const files = {
    'clusters/prod/release.yaml': buildRelease('prod'),
    'clusters/qa/release.yaml': buildRelease('qa'),
    'shared/values.yaml':
      'kind: ConfigMap\nmetadata: { name: cluster-autoscaler }\ndata:\n  values.yaml: |\n    image: { tag: v1.34.5 }\n',
  };
  expect(Object.keys((await bumpFiles(files, { clusterName: 'prod' })).edited)).toEqual(['clusters/prod/release.yaml']);
  expect(Object.keys((await bumpFiles(files)).edited)).toEqual(['shared/values.yaml']);
});

test('a merge generator joins its lists by `mergeKeys`', async () => {
  const formatList = (formatElement) =>
    `{ list: { elements: [${Array.from({ length: 40 }, (_, index) => formatElement(`c${index}`)).join(', ')}] } }`;
  const lists = [
    formatList((name) => `{ name: ${name}, version: 9.9.2 }`),
    formatList((name) => `{ name: ${name}, version: 9.46.6 }`),
  ];
  const applicationSet = APPLICATION_SET.replace('9.46.6', "'{{version}}'").replace(
    'clusters: {}',
    `merge: { mergeKeys: [name], generators: [${lists.join(', ')}] }`,
  );
  const { labels, edited } = await bumpFiles({ 'ca.yaml': applicationSet });
  expect([labels, edited['ca.yaml'].match(/9\.54\.0/g)]).toEqual([Array(40).fill(PENDING), Array(40).fill('9.54.0')]);
});

test("HCL beyond the parser's limit is an error, even outside the given path", async () => {
  const files = {
    'a/main.tf': 'resource "helm_release" "ca" {\n  chart = "cluster-autoscaler"\n}\n',
    'b/terragrunt.hcl': `inputs = {\n${'  key = "value"\n'.repeat(1000)}}\n`,
  };
  await expect(bumpFiles(files, { path: 'a', maxHclStepCount: 2000 })).rejects.toThrow(
    /b\/terragrunt.hcl: .*2000 parser steps/,
  );
});

test('the summaries of earlier reads change no result, in any order', async () => {
  const files = {
    ...FILES,
    ...APPLIED_ONCE,
    'flux/cluster-autoscaler-prod.yaml': buildFluxKustomization('./clusters/prod'),
    'flux/cluster-autoscaler-qa.yaml': `${buildFluxKustomization('./clusters/qa')}  images: [{ name: x, newTag: y }]\n`,
  };
  const paths = ['base', 'clusters/prod', 'clusters/qa', 'addons', 'flux', '.'];
  for (const firstPath of paths) {
    for (const path of paths) {
      const summaries = new Map();
      await bumpFiles(files, { path: firstPath, summaries });
      expect(summaries.size > 0).toBe(firstPath !== '.');
      const options = { path, clusterName: 'prod' };
      expect(await bumpFiles(files, { ...options, summaries }), `${firstPath}, ${path}`).toEqual(
        await bumpFiles(files, options),
      );
    }
  }
});
