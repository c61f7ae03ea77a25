// The Kustomize constructs that are evaluated, refused or ignored. test/real/kustomize-generated.test.ts has the real tool.
import { expect, test } from 'vitest';
import { bumpFiles } from '../../support/sources.ts';
import {
  buildDeployment,
  buildRbac,
  expectEdits,
  expectRefusal,
  REPOSITORY,
  resolveMarkers,
  TAG_EDIT,
  VALUES,
} from '../../support/yaml-sources.ts';

const buildTree = (content, files = {}, tag = 'v1.32.7') => ({
  'kustomization.yaml': `resources: [ca.yaml]\n${content}\n`,
  'ca.yaml': `${buildDeployment({ image: `${REPOSITORY}:${tag}` })}---\n${buildRbac()}`,
  ...files,
});
const IMAGE_PLUGIN = `{ apiVersion: builtin, kind: ImageTagTransformer, metadata: { name: a }, imageTag: { name: ${REPOSITORY}, newTag: ${TAG_EDIT} } }`;
const buildReplacement = (sourceName, select = '{ kind: Deployment }') => `replacements:
  - source: { kind: ConfigMap, name: ${sourceName}, fieldPath: data.tag }
    targets: [{ select: ${select}, fieldPaths: [spec.template.spec.containers.0.image], options: { delimiter: ":", index: 1 } }]
configMapGenerator: [{ name: ${sourceName}, literals: [tag=${TAG_EDIT}] }]`;
const buildChart = (fields) =>
  `helmCharts: [{ name: cluster-autoscaler, repo: https://charts.example.com, version: 9.54.0, ${fields} }]\n`;

test.for([
  ['an image pattern', `images: [{ name: ".*/cluster-autoscaler", newTag: ${TAG_EDIT} }]`],
  [
    'a new entry after a pattern that other images match',
    `images:\n  - { name: "registry.k8s.io/.*", newTag: v1.33.6 }«|\n  - name: ${REPOSITORY}\n    newTag: v1.35.2»`,
  ],
  ['the source of a replacement that selects by kind', buildReplacement('cluster-autoscaler')],
  [
    'the source of a replacement that selects by label',
    `commonLabels: { tier: a }\n${buildReplacement('cluster-autoscaler', '{ labelSelector: tier=a }')}`,
  ],
  ['an inline transformer', `transformers:\n  - |\n    ${IMAGE_PLUGIN}`],
  ['a transformer in a file', 'transformers: [plugin.yaml]', { 'plugin.yaml': IMAGE_PLUGIN }],
  [
    'a transformer in a directory',
    'transformers: [plugins]',
    { 'plugins/kustomization.yaml': 'resources: [a.yaml]', 'plugins/a.yaml': IMAGE_PLUGIN },
  ],
])('bump edits %s', ([, content, files]) => expectEdits(buildTree(content, files)));

test.for([
  ['a replacement for another kind', buildReplacement('versions', '{ kind: Job }').replace(TAG_EDIT, 'v1')],
  ['a tagSuffix of another image', 'images: [{ name: nginx, tagSuffix: -fips }]'],
  ['KSOPS', 'generators: [secrets.yaml]', { 'secrets.yaml': 'apiVersion: viaduct.ai/v1\nkind: ksops\n' }],
  ['a variable that the container lacks', 'vars: [{ name: TAG }]'],
  ['name references', 'configurations: [a.yaml]', { 'a.yaml': 'nameReference: [{ kind: ConfigMap }]' }],
])('bump ignores %s', ([, content, files]) => expectEdits(buildTree(content, files, TAG_EDIT)));

test.for([
  ['Images: []', 'kustomization.yaml:2: .* the key Images of a kustomization'],
  [`images: [{ name: ${REPOSITORY}, newtag: v1.33.6 }]`, 'kustomization.yaml:2: .* the key newtag'],
  [String.raw`images: [{ name: '\S+', newTag: v1.33.6 }]`, 'kustomization.yaml:2: .* the image pattern'],
  ['transformers: ["{ apiVersion: example.com/v1, kind: Pin }"]', 'kustomization.yaml:2: .* the transformer Pin'],
  ['generators: ["{ apiVersion: example.com/v1, kind: Render }"]', 'kustomization.yaml:2: .* the generator Render'],
  ['components: [https://git.example.com/pin]', 'kustomization.yaml:2: .*git.example.com/pin'],
  ['patches: [{ path: https://git.example.com/pin.yaml }]', 'kustomization.yaml:2: .*pin.yaml'],
  [
    `vars: [{ name: TAG }]\nimages: [{ name: ${REPOSITORY}, newTag: $(TAG) }]`,
    'kustomization.yaml:2: .* the variable TAG',
  ],
  [
    `images: [{ name: ${REPOSITORY}, tagSuffix: -fips }]\n${buildReplacement('cluster-autoscaler')}`,
    'kustomization.yaml:2: .* a tagSuffix',
  ],
  [
    `patches: [{ target: { name: "(?i)CLUSTER-.*" }, patch: '[{ op: add, path: /spec/template/spec/containers/0/args, value: [--parallel-drain] }]' }]`,
    'kustomization.yaml:2: .* a patch whose target cannot be evaluated',
  ],
  [buildReplacement('versions'), 'kustomization.yaml:5: there is no literal to edit'],
])('bump refuses %s', async ([content, expectedMessage]) => {
  const files = resolveMarkers(buildTree(content), 'before');
  await expectRefusal(files);
  expect((await bumpFiles(files)).outcomes[0].message).toMatch(new RegExp(expectedMessage));
});

test('an empty valuesInline stays empty with valuesMerge: replace', () =>
  expectEdits({
    'kustomization.yaml': buildChart('valuesFile: values.yaml, valuesMerge: replace'),
    'values.yaml': `${VALUES}image: { tag: ${TAG_EDIT} }\n`,
  }));

test.for([
  buildChart('valuesMerge: merge, valuesInline: { image: { tag: v1.35.2 } }'),
  buildChart('postRenderer: pin.sh'),
  'helmChartInflationGenerator: [{ chartName: cluster-autoscaler }]',
])('bump refuses the chart of %s', (content) => expectRefusal({ 'kustomization.yaml': content }));
