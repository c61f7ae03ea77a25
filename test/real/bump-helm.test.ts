// Helm and helmfile render each source before and after `bump --write`. The values of Flux and Argo CD are extracted here,
// by their documented precedence.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect } from 'vitest';
import { expectIntendedRender, OLD_VALUES, parseObjects, startChartRepository } from '../support/render.ts';
import { readRepository, writeRepository } from '../support/repository.ts';
import { test } from '../support/sandbox.ts';
import { buildApplication, buildFluxRelease, indentText } from '../support/yaml-sources.ts';

const { url, runTool, stopServer } = await startChartRepository();
afterAll(stopServer);

const OLD_TAG = 'image: { tag: v1.32.7 }\n';
const readText = (root, path) => readFileSync(join(root, path), 'utf8');

/** `valueTexts` are in ascending precedence, and `assignments` override them. */
function renderChart(root, version, valueTexts, assignments = []) {
  const options = valueTexts.flatMap((text, index) => {
    writeFileSync(join(root, `layer-${index}`), text);
    return ['-f', `layer-${index}`];
  });
  return runTool(
    root,
    'helm',
    'template',
    'ca',
    'autoscaler/cluster-autoscaler',
    '--version',
    version,
    ...options,
    ...assignments.map((assignment) => `--set=${assignment}`),
  );
}

test('a values file', async ({ realTimeSandbox }) => {
  await expectIntendedRender(realTimeSandbox, { 'values.yaml': `${OLD_VALUES}awsRegion: eu-west-1\n` }, (root) =>
    renderChart(root, '9.54.0', [readText(root, 'values.yaml')]),
  );
});

test('an umbrella chart with an alias and a lock', async ({ realTimeSandbox }) => {
  const root = writeRepository(realTimeSandbox, {
    'Chart.yaml': `apiVersion: v2
name: addons
version: 1.0.0
dependencies:
  - name: cluster-autoscaler
    alias: ca
    version: ">=9.30.0 <9.40.0"
    repository: ${url}
    condition: ca.enabled
    tags: [scaling]
`,
    'values.yaml': `ca:\n  enabled: true\n  nameOverride: cluster-autoscaler\n${indentText(OLD_VALUES, 2)}`,
  });
  await runTool(root, 'helm', 'dependency', 'update');
  rmSync(join(root, 'charts'), { recursive: true });
  const editedPaths = await expectIntendedRender(realTimeSandbox, readRepository(root), async (copy) => {
    await runTool(copy, 'helm', 'dependency', 'build');
    return runTool(copy, 'helm', 'template', 'addons', '.');
  });
  expect(editedPaths).toEqual(['Chart.lock', 'Chart.yaml', 'values.yaml']);
});

test('a helm command, on a chart whose defaults change', async ({ realTimeSandbox }) => {
  const files = {
    'install.sh': `helm upgrade --install ca autoscaler/cluster-autoscaler \\\n  --version=9.9.2 -f common.yaml \\\n  --set-string "image.tag=v1.26.2" --set podDisruptionBudget.maxUnavailable=2\n`,
    'common.yaml': OLD_VALUES,
  };
  await expectIntendedRender(realTimeSandbox, files, (root) =>
    runTool(root, 'sh', '-c', readText(root, 'install.sh').replace('upgrade --install', 'template')),
  );
});

test("helmfile, with an environment's values", async ({ realTimeSandbox }) => {
  const files = {
    'helmfile.yaml.gotmpl': `environments:
  default:
    values: [{ chart: 9.37.0, tag: v1.32.7 }]
---
releases:
  - name: ca
    chart: autoscaler/cluster-autoscaler
    version: {{ .Values.chart }}
    values: [common.yaml, image.yaml.gotmpl]
`,
    'common.yaml': OLD_VALUES,
    'image.yaml.gotmpl': 'image:\n  tag: {{ .Values.tag | quote }}\n',
  };
  await expectIntendedRender(realTimeSandbox, files, (root) => runTool(root, 'helmfile', 'template', '--skip-deps'));
});

async function renderFluxOverlay(root) {
  const objects = parseObjects(await runTool(root, 'kustomize', 'build', 'prod'));
  const { spec } = objects.find(({ kind }) => kind === 'HelmRelease');
  const referenced = (spec.valuesFrom ?? []).map(
    ({ name }) =>
      objects.find(({ kind, metadata }) => kind === 'ConfigMap' && metadata.name === name).data['values.yaml'],
  );
  return renderChart(root, spec.chart.spec.version, [...referenced, JSON.stringify(spec.values ?? {})]);
}

test.for([
  [
    'a generated ConfigMap',
    'valuesFrom: [{ kind: ConfigMap, name: values }]\n',
    'configMapGenerator:\n  - { name: values, files: [values.yaml], options: { disableNameSuffixHash: true } }\n',
    { 'prod/values.yaml': OLD_VALUES + OLD_TAG },
  ],
  [
    'a merge patch',
    `values:\n  ${OLD_TAG}`,
    'patches:\n  - path: patch.yaml\n',
    {
      'prod/patch.yaml': `apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: { name: cluster-autoscaler, namespace: kube-system }\nspec:\n  values:\n${indentText(OLD_VALUES, 4)}`,
    },
  ],
  [
    'a JSON patch',
    `values:\n  ${OLD_TAG}`,
    'patches:\n  - target: { kind: HelmRelease }\n    patch: |\n      - { op: add, path: /spec/values/autoDiscovery, value: { clusterName: prod } }\n',
    {},
  ],
])(
  'a HelmRelease is overridden in an overlay with %s',
  async ([, spec, kustomization, extraFiles], { realTimeSandbox }) => {
    const files = {
      'base/kustomization.yaml': 'resources: [release.yaml]\n',
      'base/release.yaml': buildFluxRelease(spec, '9.37.0'),
      'prod/kustomization.yaml': `resources: [../base]\n${kustomization}`,
      ...extraFiles,
    };
    const editedPaths = await expectIntendedRender(realTimeSandbox, files, renderFluxOverlay, { path: 'prod' });
    expect(editedPaths.filter((path) => !path.startsWith('prod/'))).toEqual([]);
  },
);

function renderApplication(root, { spec }) {
  const { targetRevision, helm } = spec.source ?? spec.sources.find(({ chart }) => chart);
  const { valueFiles = [], values = '', valuesObject, parameters = [] } = helm;
  return renderChart(
    root,
    targetRevision,
    [
      ...valueFiles.map((path) => readText(root, path.replace('$values/', ''))),
      valuesObject ? JSON.stringify(valuesObject) : values,
    ],
    parameters.map(({ name, value }) => `${name}=${value}`),
  );
}

const VALUES_STRING = `values: |\n${indentText(OLD_VALUES, 2)}`;

test.for([
  ['values', buildApplication(VALUES_STRING, '9.37.0'), {}],
  [
    'valuesObject beside values',
    buildApplication(`values: |\n  ${OLD_TAG}valuesObject:\n${indentText(OLD_VALUES, 2)}`, '9.46.6'),
    {},
  ],
  [
    'parameters',
    buildApplication(
      'parameters:\n- name: autoDiscovery.clusterName\n  value: prod\n- name: extraArgs.parallel-drain\n  value: "true"\n',
      '9.9.2',
    ),
    {},
  ],
  [
    'several sources',
    'kind: Application\nspec:\n  sources:\n    - { ref: values }\n    - chart: cluster-autoscaler\n      targetRevision: 9.37.0\n      helm: { valueFiles: [$values/common.yaml, $values/prod.yaml] }\n',
    { 'common.yaml': OLD_VALUES + OLD_TAG, 'prod.yaml': 'image: { tag: v1.33.6 }\n' },
  ],
])('an Application with %s', async ([, application, extraFiles], { realTimeSandbox }) => {
  await expectIntendedRender(realTimeSandbox, { 'app.yaml': application, ...extraFiles }, (root) =>
    renderApplication(root, parseObjects(readText(root, 'app.yaml'))[0]),
  );
});

test('an ApplicationSet', async ({ realTimeSandbox }) => {
  const files = {
    'set.yaml': `kind: ApplicationSet\nspec:\n  generators:\n    - list: { elements: [{ version: 9.37.0 }] }\n  template:\n${indentText(buildApplication(VALUES_STRING, '"{{version}}"'), 4)}`,
  };
  await expectIntendedRender(realTimeSandbox, files, (root) => {
    const [{ spec }] = parseObjects(readText(root, 'set.yaml'));
    const [element] = spec.generators[0].list.elements;
    return renderApplication(
      root,
      JSON.parse(JSON.stringify(spec.template).replace(/\{\{(\w+)\}\}/g, (_, key) => element[key])),
    );
  });
});

test('an Application in a Helm template', async ({ realTimeSandbox }) => {
  const helm = `${VALUES_STRING}  {{- if .Values.replicas }}\n  replicaCount: {{ .Values.replicas }}\n  {{- end }}\n`;
  const files = {
    'Chart.yaml': 'apiVersion: v2\nname: apps\nversion: 1.0.0\n',
    'values.yaml': 'enabled: true\nversion: 9.37.0\nreplicas: null\n',
    'templates/ca.yaml': `{{- if .Values.enabled }}\n${buildApplication(helm, '{{ .Values.version | quote }}')}{{- end }}\n`,
  };
  await expectIntendedRender(realTimeSandbox, files, async (root) =>
    renderApplication(root, parseObjects(await runTool(root, 'helm', 'template', '.'))[0]),
  );
});
