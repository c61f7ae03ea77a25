// Argo CD's generators. The expected values follow Argo CD's ApplicationSet controller.
import { describe, expect, test, vi } from 'vitest';
import { renderChart } from '../../../src/sources/model/render-chart.ts';
import { bumpFiles } from '../../support/sources.ts';
import { expectEdits, expectRefusal, resolveMarkers, TAG_EDIT } from '../../support/yaml-sources.ts';

vi.mock('../../../src/sources/model/render-chart.ts', { spy: true });

const buildSet = (generators, { tag = '{{.values.tag}}', spec = 'goTemplate: true' } = {}) => ({
  'set.yaml': `kind: ApplicationSet
metadata: { name: cluster-autoscaler }
spec:
  ${spec}
  generators:
    - ${generators}
  template:
    metadata: { name: cluster-autoscaler }
    spec:
      source:
        chart: cluster-autoscaler
        targetRevision: 9.59.0
        helm:
          valuesObject: { awsRegion: eu-west-1, autoDiscovery: { clusterName: prod }, image: { tag: "${tag}" } }
`,
});
const buildList = (...elements) => `list: { elements: [${elements.map((element) => `{ ${element} }`).join(', ')}] }`;
const formatChildren = (generators) => `generators: [${generators.map((generator) => `{ ${generator} }`).join(', ')}]`;
const buildMatrix = (...generators) => `matrix: { ${formatChildren(generators)} }`;
const buildMerge = (key, ...generators) => `merge: { mergeKeys: [${key}], ${formatChildren(generators)} }`;
const TAG = `values: { tag: ${TAG_EDIT} }`;
const OLD_TAG = 'values: { tag: v1.30.0 }';

test.for(
  Object.entries({
    "a matrix's first generator": buildSet(buildMatrix(buildList(TAG), buildList(OLD_TAG))),
    "a matrix's second generator, whose map is merged": buildSet(
      buildMatrix(buildList('values: { a: b }'), buildList(TAG)),
    ),
    "the file that a matrix's first generator names": {
      ...buildSet(buildMatrix(buildList('stage: prod'), 'git: { files: [{ path: "{{.stage}}/ca.yaml" }] }')),
      'prod/ca.yaml': TAG,
      'retired/ca.yaml': OLD_TAG,
    },
    'elementsYaml from a file': {
      ...buildSet(
        buildMatrix('git: { files: [{ path: ca.yaml }] }', 'list: { elementsYaml: "{{ .items | toJson }}" }'),
      ),
      'ca.yaml': `items: [{ ${TAG} }]`,
    },
    "a merge's base, whose map is merged": buildSet(
      buildMerge('name', buildList(`name: a, ${TAG}`), buildList('name: a, values: { a: b }')),
    ),
    "a merge's last matching override": buildSet(
      buildMerge('name', buildList(`name: a, ${OLD_TAG}`), buildList(`name: a, ${TAG}`, `name: b, ${OLD_TAG}`)),
    ),
    'the elements that matchLabels selects': buildSet(
      `{ ${buildList(`env: prod, ${TAG}`, `env: retired, ${OLD_TAG}`, OLD_TAG)}, selector: { matchLabels: { env: prod } } }`,
    ),
    'the elements that matchExpressions selects': buildSet(
      `{ ${buildList(TAG, `env: retired, ${OLD_TAG}`)}, selector: { matchExpressions: [{ key: env, operator: NotIn, values: [retired] }] } }`,
    ),
    'a set whose templatePatch only sets the sync policy': buildSet(buildList(TAG), {
      spec: 'templatePatch: "{{- if .auto }}\\nspec: { syncPolicy: { automated: {} } }\\n{{- end }}"',
    }),
  }),
)('edits %s', ([, files]) => expectEdits(files));

test.for(
  Object.entries({
    'a conflict in a matrix without goTemplate': buildSet(buildMatrix(buildList(TAG), buildList(OLD_TAG)), {
      spec: '',
    }),
    'a plugin that takes precedence': buildSet(buildMatrix('plugin: {}', buildList(TAG))),
    'generator files at a tag': {
      ...buildSet('git: { revision: v1.0.0, files: [{ path: ca.yaml }] }'),
      'ca.yaml': TAG,
    },
    'a computed templatePatch': buildSet(buildList(TAG), { spec: 'templatePatch: "{{ .patch | toYaml }}"' }),
    'applications that are never updated': buildSet(buildList(TAG), {
      spec: 'syncPolicy: { applicationsSync: create-only }',
    }),
    'an ignored source': buildSet(buildList(TAG), {
      spec: 'ignoreApplicationDifferences: [{ jsonPointers: [/spec/source/helm] }]',
    }),
  }),
)('refuses %s', ([, files]) => expectRefusal(files));

test('renders each application a constant number of times', async () => {
  const elementCount = 20;
  const files = resolveMarkers(buildSet(buildList(...Array(elementCount).fill(TAG))), 'before');
  renderChart.mockClear();
  const { edited } = await bumpFiles(files);
  expect(edited['set.yaml'].match(/v1\.35\.2/g)).toHaveLength(elementCount);
  expect(renderChart.mock.calls.length).toBeLessThanOrEqual(3 * elementCount);
});

describe('with an entry for each minor', () => {
  const buildClusters = (minor, tag) =>
    `clusters: { selector: { matchLabels: { kubernetes_version: "${minor}" } }, values: { tag: ${tag} } }`;
  const OTHER_MINORS = [buildClusters('1.33', 'v1.33.6'), buildClusters('1.34', 'v1.34.5')];
  const ELEMENTS = `list:
            elements:
              - { minor: "1.34", values: { tag: v1.34.5 } }«|
              - minor: '1.35'
                values:
                  tag: v1.35.2»`;

  test.for(
    Object.entries({
      "edits only the target's generator": buildSet(
        buildMerge('server', `clusters: { ${OLD_TAG} }`, buildClusters('1.35', TAG_EDIT), ...OTHER_MINORS),
      ),
      "edits only the target's element": buildSet(
        buildList(`kubernetesVersion: "1.30", ${OLD_TAG}`, `kubernetesVersion: "1.35", ${TAG}`),
      ),
      'adds a generator to a merge': buildSet(`merge:
        mergeKeys: [server]
        generators:
          - clusters: {}
          - ${OTHER_MINORS.join('\n          - ')}«|
          - clusters:
              selector:
                matchLabels:
                  kubernetes_version: '1.35'
              values:
                tag: v1.35.2»`),
      'adds an element that selects clusters': buildSet(`matrix:
       generators:
        - ${ELEMENTS}
        - clusters: { selector: { matchLabels: { kubernetes_version: "{{.minor}}" } } }`),
    }),
  )('%s', ([, files]) => expectEdits(files));

  test.for(
    Object.entries({
      'a tag in the template': buildSet(buildMerge('server', 'clusters: {}', ...OTHER_MINORS), { tag: 'v1.34.5' }),
      'a tag that the target shares with another minor': buildSet(
        `clusters: { selector: { matchExpressions: [{ key: k8s-version, operator: In, values: ["1.34", "1.35"] }] }, ${TAG} }`,
      ),
      "a chart version that decides another minor's tag": {
        'set.yaml': buildSet(buildList('minor: "1.34"', 'minor: "1.35"'))['set.yaml'].replace(
          /valuesObject.*/,
          'valueFiles: ["$$values/{{.minor}}/cluster-autoscaler.yaml"]',
        ),
        '1.34/cluster-autoscaler.yaml': 'replicaCount: 1',
        '1.35/cluster-autoscaler.yaml': 'image: { tag: v1.34.5 }',
      },
      'a label with a patch version': buildSet(buildClusters('v1.34.1', 'v1.34.5')),
      "a cluster's element with another minor": buildSet(buildList(`cluster: a, kubernetesVersion: "1.32", ${TAG}`)),
      "the target's tag in another minor's generator": buildSet(buildClusters('1.34', 'v1.35.2')),
    }),
  )('refuses %s, and advises a new entry', async ([, files]) => {
    await expectRefusal(files);
    const { outcomes } = await bumpFiles(resolveMarkers(files, 'before'));
    expect(outcomes[0].message).toMatch(/^set.yaml:5: .*Add a generator or an element for 1.35/);
  });
});
