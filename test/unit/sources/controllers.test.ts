// Flux's HelmRelease, and Argo CD's Application and ApplicationSet.
import { describe, test } from 'vitest';
import {
  buildApplication,
  buildFluxRelease,
  expectEdits,
  expectRefusal,
  indentText,
  REPOSITORY,
  TAG_EDIT,
  VALUES,
  VERSION_EDIT,
} from '../../support/yaml-sources.ts';

const IMAGE = `image: { tag: ${TAG_EDIT} }\n`;
const OVERRIDDEN_IMAGE = 'image: { tag: v1.30.0 }\n';
const NEW_TAG = '«|\nimage:\n  tag: v1.35.2»\n';
const nestValues = (field, values) => `${field}\n${indentText(values, 2)}`;

describe('a HelmRelease', () => {
  const buildConfigMap = (data) =>
    `kind: ConfigMap\nmetadata: { name: cluster-autoscaler }\n${nestValues('data:', data)}`;
  const REFERENCE = 'valuesFrom: [{ kind: ConfigMap, name: cluster-autoscaler }]\n';

  test.for([
    [
      'inline values, which override valuesFrom',
      REFERENCE + nestValues('values:', IMAGE),
      nestValues('values.yaml: |', VALUES + OVERRIDDEN_IMAGE),
    ],
    ['a ConfigMap', REFERENCE, nestValues('values.yaml: |', VALUES.trimEnd() + NEW_TAG)],
    [
      'a targetPath, which overrides inline values',
      `valuesFrom: [{ kind: ConfigMap, name: cluster-autoscaler, valuesKey: tag, targetPath: image.tag }]\n${nestValues('values:', VALUES + OVERRIDDEN_IMAGE)}`,
      `tag: ${TAG_EDIT}\n`,
    ],
    [
      'a post-renderer',
      `${nestValues('values:', VALUES + OVERRIDDEN_IMAGE)}postRenderers: [{ kustomize: { images: [{ name: ${REPOSITORY}, newTag: ${TAG_EDIT} }] } }]\n`,
      'unused: x\n',
    ],
  ])('is edited in %s', ([, spec, data]) =>
    expectEdits({ 'release.yaml': buildFluxRelease(spec), 'config.yaml': buildConfigMap(data) }),
  );

  const buildOciRelease = (reference) =>
    `kind: OCIRepository\nmetadata: { name: ca }\nspec: { url: "oci://example.com/cluster-autoscaler", ref: { ${reference} } }\n---\nkind: HelmRelease\nmetadata: { name: cluster-autoscaler }\nspec:\n  chartRef: { kind: OCIRepository, name: ca }\n  values:\n${indentText(VALUES + IMAGE, 4)}`;
  test('is edited in its OCIRepository', () =>
    expectEdits({ 'release.yaml': buildOciRelease(`tag: ${VERSION_EDIT}`) }));

  test.for([
    ['a ConfigMap that only the cluster has', buildFluxRelease(REFERENCE)],
    ['a substituted tag', buildFluxRelease(nestValues('values:', `${VALUES}image:\n  tag: \${tag:=v1.32.7}\n`))],
    [
      "a values file in the chart's archive",
      buildFluxRelease(`    valuesFiles: [production.yaml]\n${nestValues('values:', VALUES)}`),
    ],
    ['a chart that a digest pins', buildOciRelease('tag: 9.46.6, digest: "sha256:0"')],
  ])('is refused with %s', ([, content]) => expectRefusal({ 'release.yaml': content }));
});

describe('an Application', () => {
  test.for([
    ['values, without adding valuesObject', nestValues('values: |', VALUES.trimEnd() + NEW_TAG)],
    [
      'values of one line',
      nestValues('values: |-', `autoDiscovery: { clusterName: prod }${NEW_TAG}`) +
        'parameters: [{ name: awsRegion, value: eu-west-1 }]\n',
    ],
    [
      'valuesObject, which replaces values',
      nestValues('values: |', OVERRIDDEN_IMAGE) + nestValues('valuesObject:', VALUES.trimEnd() + NEW_TAG),
    ],
    [
      'parameters, which override values',
      `${nestValues('valuesObject:', VALUES + OVERRIDDEN_IMAGE)}parameters:«\n  - name: extraArgs.parallel-drain\n    value: "true"|»\n  - { name: extraArgs.«max-empty-bulk-delete|max-scale-down-parallelism», value: "5" }\n  - { name: image.tag, value: ${TAG_EDIT} }\n`,
    ],
  ])('is edited in %s', ([, helm]) => expectEdits({ 'app.yaml': buildApplication(helm) }));

  test('is edited in the last of its valueFiles', () =>
    expectEdits({
      'app.yaml': buildApplication('valueFiles: [$values/a.yaml, $values/b.yaml]\n'),
      'a.yaml': VALUES + OVERRIDDEN_IMAGE,
      'b.yaml': IMAGE,
    }));

  test.for([
    ['a file of another repository', 'valueFiles: [$values/missing.yaml]\n'],
    ['a file parameter', 'fileParameters: [{ name: image.tag, path: tag.txt }]\n'],
    ['a tag from the build environment', 'parameters: [{ name: image.tag, value: $ARGOCD_ENV_TAG }]\n'],
  ])('is refused with %s', ([, helm]) => expectRefusal({ 'app.yaml': buildApplication(helm) }));
});

describe('an ApplicationSet', () => {
  const buildSet = (generator, source, fields = '') =>
    `kind: ApplicationSet\nmetadata: { name: addons }\nspec:\n${fields}  generators:\n    - ${generator}\n  template:\n    metadata: { name: "{{name}}" }\n    spec:\n      source:\n${indentText(source, 8)}`;
  const ADDONS = `list: { elements: [{ name: dns, version: 1.0.0 }, { name: cluster-autoscaler, version: ${VERSION_EDIT} }] }`;
  const GENERIC_SOURCE = 'chart: "{{name}}"\ntargetRevision: "{{version}}"\n';
  const buildSource = (values, version = VERSION_EDIT) =>
    `chart: cluster-autoscaler\ntargetRevision: ${version}\nhelm:\n  values: |\n${indentText(VALUES + values, 4)}`;

  test('is edited in each element', () =>
    expectEdits({
      'set.yaml': buildSet(
        `list: { elements: [{ name: a, tag: ${TAG_EDIT} }, { name: b, tag: «v1.33.6|v1.35.2» }] }`,
        buildSource('image: { tag: "{{tag}}" }\n'),
      ),
    }));

  test("is edited in its generator's template", () =>
    expectEdits({
      'set.yaml': buildSet(
        `list: { elements: [{ name: a }], template: { spec: { source: { targetRevision: ${VERSION_EDIT} } } } }`,
        buildSource(IMAGE, '9.37.0'),
      ),
    }));

  test("of several charts is edited in the autoscaler's own file", () =>
    expectEdits({
      'set.yaml': buildSet(
        ADDONS,
        `${GENERIC_SOURCE}helm: { valueFiles: [$values/common.yaml, "$values/{{name}}.yaml"] }\n`,
      ),
      'common.yaml': VALUES,
      'cluster-autoscaler.yaml': `replicaCount: 1${NEW_TAG}`,
    }));

  test.for([
    [
      'values that other charts share',
      buildSet(ADDONS, `${GENERIC_SOURCE}helm: { valueFiles: [$values/common.yaml], valuesObject: { team: a } }\n`),
    ],
    [
      "a cluster's annotation",
      buildSet('clusters: {}', buildSource(`image: { tag: '{{ .metadata.annotations.tag | default "v1.32.7" }}' }\n`)),
    ],
    [
      'a templatePatch',
      buildSet('clusters: {}', buildSource(IMAGE), '  templatePatch: "spec: { source: { targetRevision: 9.37.0 } }"\n'),
    ],
  ])('is refused with %s', ([, content]) =>
    expectRefusal({ 'set.yaml': content, ...(content.includes('common.yaml') && { 'common.yaml': VALUES }) }),
  );
});
