// What Flux needs before it deploys an edit, and what it changes after Kustomize has built a directory.
import { describe, expect, test } from 'vitest';
import { bumpFiles, checkFiles } from '../../support/sources.ts';
import {
  buildDeployment,
  buildFluxRelease,
  buildRbac,
  expectEdits,
  expectRefusal,
  indentText,
  REPOSITORY,
  resolveMarkers,
  SHARED,
  TAG_EDIT,
  VALUES,
} from '../../support/yaml-sources.ts';

const buildRelease = (tag = TAG_EDIT, spec = '') =>
  buildFluxRelease(`${spec}values:\n${indentText(`${VALUES}image:\n  tag: ${tag}\n`, 2)}`, '9.54.0');
const buildKustomization = (spec) =>
  `apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: { name: addons }\nspec:\n  path: ./base\n${indentText(spec, 2)}\n`;

describe('a chart in Git', () => {
  const buildFiles = (version, options = '', tag = TAG_EDIT, values = '') => ({
    'release.yaml': `kind: HelmRelease\nmetadata: { name: cluster-autoscaler }\nspec:\n  chart:\n    spec: { chart: ./chart, sourceRef: { kind: GitRepository }${options} }\n${values}`,
    'chart/Chart.yaml': `name: ca\nversion: ${version}\ndependencies: [{ name: cluster-autoscaler, version: 9.54.0, repository: https://charts.example.com }]\n`,
    'chart/values.yaml': `cluster-autoscaler:\n${indentText(`${VALUES}image: { tag: ${tag} }\n`, 2)}`,
  });

  test('gets a new version', () => expectEdits(buildFiles('«1.0.9|1.0.10»')));
  test('keeps its version with the strategy Revision', () =>
    expectEdits(buildFiles('1.0.0', ', reconcileStrategy: Revision')));
  test('keeps its version if only the release is edited', () =>
    expectEdits(
      buildFiles('1.0.0', '', 'v1.30.0', `  values: { cluster-autoscaler: { image: { tag: ${TAG_EDIT} } } }\n`),
    ));
  test('is edited in the valuesFiles that replace its values', () =>
    expectEdits({
      ...buildFiles('«1.0.0|1.0.1»', ', valuesFiles: [prod.yaml]', 'v1.35.2'),
      'prod.yaml': `cluster-autoscaler:\n${indentText(VALUES, 2)}«|  image:\n    tag: v1.35.2\n»`,
    }));
  test('is refused if its version cannot be raised', () => expectRefusal(buildFiles('latest')));
});

describe('an ImagePolicy', () => {
  const MARKED_RELEASE = buildRelease(`${TAG_EDIT} # {"$imagepolicy": "flux-system:ca:tag"}`);
  const buildPolicy = (spec) => `kind: ImagePolicy\nmetadata: { name: ca }\nspec: { ${spec} }\n`;
  const buildRange = (range) => `policy: { semver: { range: "${range}" } }`;

  test.for(['«1.34.x|1.35.x»', '«>=1.30.0|1.35.x»', '«1.32.7|v1.35.2»', '>=1.30.0, <1.36.0'])(
    'gets the range %s',
    (range) => expectEdits({ 'release.yaml': MARKED_RELEASE, 'policy.yaml': buildPolicy(buildRange(range)) }),
  );

  test.for([
    ['is not in the repository', ''],
    ['sorts alphabetically', buildPolicy('policy: { alphabetical: {} }')],
    ['filters the tag out', buildPolicy(`filterTags: { pattern: "^v1.32" }, ${buildRange('1.35.x')}`)],
  ])('blocks the edit if it %s', ([, policy]) =>
    expectRefusal({ 'release.yaml': MARKED_RELEASE, 'policy.yaml': policy }),
  );

  test('blocks the edit if it would restore a frozen repository', () =>
    expectRefusal({
      'ca.yaml': buildDeployment({
        image: 'k8s.gcr.io/autoscaling/cluster-autoscaler:v1.26.2 # {"$imagepolicy": "flux-system:ca"}',
      }),
      'policy.yaml': buildPolicy(buildRange('1.26.x')),
    }));

  test.for([
    ['1.34.x', 'drifted/plan'],
    ['1.35.x', 'in-sync'],
  ])('with the range %s makes check of the desired tag %s', async ([range, expectedLabel]) => {
    const release = buildRelease('v1.35.2 # {"$imagepolicy": "flux-system:ca:tag"}');
    expect(await checkFiles({ 'release.yaml': release, 'policy.yaml': buildPolicy(buildRange(range)) })).toEqual([
      expectedLabel,
    ]);
  });

  test('is not edited if another cluster uses it', () =>
    expectRefusal(
      {
        'prod/release.yaml': MARKED_RELEASE,
        'qa/release.yaml': MARKED_RELEASE,
        'policy.yaml': buildPolicy(buildRange('1.32.x')),
      },
      SHARED,
      { path: 'prod' },
    ));
});

describe('a Kustomization', () => {
  const BASE = { 'base/release.yaml': buildRelease('${tag}') };
  const SUBSTITUTE = buildKustomization(`postBuild: { substitute: { tag: ${TAG_EDIT} } }`);
  const buildSource = (name) =>
    buildKustomization(`postBuild: { substituteFrom: [{ kind: ConfigMap, name: ${name} }] }`);

  test('is edited in postBuild.substitute', () => expectEdits({ ...BASE, 'prod/addons.yaml': SUBSTITUTE }));
  test('is edited in the ConfigMap of substituteFrom', () =>
    expectEdits({
      ...BASE,
      'prod/addons.yaml': buildSource('settings'),
      'prod/settings.yaml': `kind: ConfigMap\nmetadata: { name: settings }\ndata: { tag: ${TAG_EDIT} }\n`,
    }));
  test("is edited in an unset variable's default", () =>
    expectEdits({
      'base/release.yaml': buildRelease(`\${tag:=${TAG_EDIT}}`),
      'prod/addons.yaml': buildKustomization('postBuild: { substitute: { other: x } }'),
    }));

  test.for([
    [
      'a variable that another workload reads',
      { 'prod/addons.yaml': SUBSTITUTE, 'base/web.yaml': 'image: web:${tag}' },
    ],
    [
      'a source that only the cluster has',
      { 'prod/addons.yaml': buildSource('settings'), 'base/release.yaml': buildRelease('${tag:=v1.32.7}') },
    ],
    ['an unknown key', { 'prod/addons.yaml': `${SUBSTITUTE}  transformers: []\n` }],
  ])('is refused with %s', ([, files]) => expectRefusal({ ...BASE, ...files }));

  const MANIFEST = `${buildDeployment({ image: `${REPOSITORY}:v1.30.0` })}---\n${buildRbac()}`;
  test("has patches that the directory's own images override", () =>
    expectEdits({
      'base/ca.yaml': MANIFEST,
      'base/kustomization.yaml': `resources: [ca.yaml]\nimages: [{ name: ${REPOSITORY}, newTag: ${TAG_EDIT} }]\n`,
      'prod/addons.yaml': buildKustomization(
        `patches: [{ target: { kind: Deployment }, patch: '[{ op: replace, path: /spec/template/spec/containers/0/image, value: "${REPOSITORY}:v1.33.6" }]' }]`,
      ),
    }));

  test("does not apply this repository if its path is another source's root", () =>
    expectEdits({
      'base/release.yaml': buildRelease(),
      'prod/web.yaml': buildKustomization('sourceRef: { name: web }\npatches: [{ path: missing.yaml }]').replace(
        './base',
        './',
      ),
    }));

  test('is found if only its component names the autoscaler', () =>
    expectEdits({
      'base/ca.yaml': MANIFEST,
      'pin/kustomization.yaml': `kind: Component\nimages: [{ name: ${REPOSITORY}, newTag: ${TAG_EDIT} }]\n`,
      'prod/addons.yaml': buildKustomization('components: [../pin]'),
    }));
});

describe('a HelmRelease', () => {
  const OPTIONAL = 'valuesFrom: [{ kind: ConfigMap, name: overrides, optional: true }]\n';

  test('is edited if an optional valuesFrom is absent', () =>
    expectEdits({ 'release.yaml': buildRelease(TAG_EDIT, OPTIONAL) }));

  test('is edited in a ConfigMap that another directory generates', () =>
    expectEdits({
      'base/release.yaml': buildFluxRelease(OPTIONAL),
      'tier/kustomization.yaml': 'configMapGenerator: [{ name: overrides, files: [values.yaml=tier.yaml] }]\n',
      'tier/tier.yaml': `${VALUES}image: { tag: ${TAG_EDIT} }\n`,
    }));

  test.for([
    [
      'an optional object that Terraform creates',
      OPTIONAL,
      { 'main.tf': 'resource "kubernetes_config_map" "a" { name = "overrides" }' },
    ],
    ["Flux v1's valueFileSecrets", 'valueFileSecrets: [{ name: site }]\n'],
    ["Flux v1's externalSourceRef", 'valuesFrom: [{ externalSourceRef: { url: https://example.com } }]\n'],
    ['preserveValues', 'upgrade: { preserveValues: true }\n'],
    ['an unknown key', 'valuesTemplate: {}\n'],
    ['an unknown post-renderer', 'postRenderers: [{ exec: {} }]\n'],
  ])('is refused with %s', ([, spec, files]) => expectRefusal({ 'release.yaml': buildFluxRelease(spec), ...files }));

  test.for([OPTIONAL, 'valueFileSecrets: [{ name: site }]\n'])('gets no default region above %s', async (spec) => {
    const files = { 'release.yaml': buildFluxRelease(`${spec}values: { image: { tag: v1.19.1 } }\n`, '9.4.0') };
    expect((await bumpFiles(resolveMarkers(files, 'before'))).edited).toEqual({});
  });
});
