// Kustomize builds each source before and after `bump --write`.
import { afterAll, expect } from 'vitest';
import { expectIntendedRender, OLD_VALUES, startChartRepository } from '../support/render.ts';
import { readRepository } from '../support/repository.ts';
import { test } from '../support/sandbox.ts';
import { buildDeployment, buildRbac, REPOSITORY } from '../support/yaml-sources.ts';

const { url, runTool, stopServer } = await startChartRepository();
afterAll(stopServer);

const buildOverlay = (root) => runTool(root, 'kustomize', 'build', '--enable-helm', 'prod');
const buildBase = (image = `${REPOSITORY}:v1.32.7`, flags = '') => ({
  'base/kustomization.yaml': 'resources: [deployment.yaml, rbac.yaml]\n',
  'base/deployment.yaml': buildDeployment({
    image,
    container: `command: [./cluster-autoscaler, --cloud-provider=aws${flags}]`,
  }),
  'base/rbac.yaml': buildRbac('9.37.0'),
});
const buildMergePatch = (containers) =>
  `apiVersion: apps/v1\nkind: Deployment\nmetadata: { name: cluster-autoscaler, namespace: kube-system }\nspec:\n  template:\n    spec:\n      containers: [${containers}]\n`;
const buildJsonPatch = (index) => `  - target: { kind: Deployment }
    patch: |-
      - { op: replace, path: /spec/template/spec/containers/${index}/image, value: "${REPOSITORY}:v1.33.6" }
      - op: add
        path: /spec/template/spec/containers/${index}/command/-
        value: --parallel-drain
`;
const KUSTOMIZATION = 'prod/kustomization.yaml';

test('plain manifests', async ({ realTimeSandbox }) => {
  const { 'base/kustomization.yaml': _, ...files } = buildBase(
    'k8s.gcr.io/autoscaling/cluster-autoscaler:v1.26.2',
    ', --parallel-drain, --max-empty-bulk-delete=5',
  );
  await expectIntendedRender(realTimeSandbox, files, async (root) => {
    await runTool(root, 'kustomize', 'create', '--resources', Object.keys(readRepository(root)).join(','));
    return runTool(root, 'kustomize', 'build');
  });
});

test.for<[string, string, Record<string, string>, string[]]>([
  [
    'a prefix and a frozen repository',
    'namePrefix: prod-\n',
    buildBase('k8s.gcr.io/autoscaling/cluster-autoscaler:v1.26.2'),
    [],
  ],
  ['images', `images:\n- name: ${REPOSITORY}\n  newTag: v1.33.6\n`, {}, []],
  ['a JSON patch', `patches:\n${buildJsonPatch(0)}`, {}, []],
  [
    'a strategic merge patch',
    'patches:\n  - path: patch.yaml\n',
    {
      'prod/patch.yaml': buildMergePatch(
        `{ name: cluster-autoscaler, image: "${REPOSITORY}:v1.33.6", command: [./cluster-autoscaler, --max-empty-bulk-delete=5] }`,
      ),
    },
    ['prod/patch.yaml'],
  ],
  [
    'a sidecar that shifts the index',
    `patches:\n  - path: patch.yaml\n${buildJsonPatch(1)}`,
    { 'prod/patch.yaml': buildMergePatch('{ name: proxy, image: "proxy:1" }') },
    [],
  ],
  [
    'a shared component',
    'components: [../pin]\n',
    {
      'pin/kustomization.yaml': `apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nimages: [{ name: ${REPOSITORY}, newTag: v1.33.6 }]\n`,
    },
    [],
  ],
])(
  'an overlay with %s is edited, and its base is not',
  async ([, content, extraFiles, otherPaths], { realTimeSandbox }) => {
    const files = { ...buildBase(), ...extraFiles, [KUSTOMIZATION]: `resources:\n  - ../base\n${content}` };
    expect(await expectIntendedRender(realTimeSandbox, files, buildOverlay, { path: 'prod' })).toEqual([
      KUSTOMIZATION,
      ...otherPaths,
    ]);
  },
);

test("an overlay keeps its base's digest pin", async ({ realTimeSandbox }) => {
  const files = {
    ...buildBase(`${REPOSITORY}:v1.32.7@sha256:${'0'.repeat(64)}`),
    [KUSTOMIZATION]: 'resources: [../base]\n',
  };
  const expectedImage = expect.stringMatching(/:v1\.35\.2@sha256:(?!0{64})[\da-f]{64}$/);
  expect(await expectIntendedRender(realTimeSandbox, files, buildOverlay, { path: 'prod', expectedImage })).toEqual([
    KUSTOMIZATION,
  ]);
});

test.for([
  ['a values file', '9.37.0', ''],
  ['inline values that override the file', '9.46.6', '    valuesInline: { image: { tag: v1.33.6 } }\n'],
  [
    'images that name the frozen default',
    '9.9.2',
    'images: [{ name: k8s.gcr.io/autoscaling/cluster-autoscaler, newTag: v1.26.2 }]\n',
  ],
])('helmCharts with %s', async ([, version, content], { realTimeSandbox }) => {
  const files = {
    [KUSTOMIZATION]: `helmCharts:\n  - name: cluster-autoscaler\n    repo: ${url}\n    version: ${version}\n    releaseName: ca\n    valuesFile: values.yaml\n${content}`,
    'prod/values.yaml': OLD_VALUES,
  };
  await expectIntendedRender(realTimeSandbox, files, buildOverlay);
});
