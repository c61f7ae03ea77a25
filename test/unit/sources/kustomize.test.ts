// Plain manifests, Kustomize, and the directories that Flux and Argo CD apply.
import { describe, expect, test } from 'vitest';
import { bumpFiles, checkFiles } from '../../support/sources.ts';
import {
  buildDeployment,
  buildRbac,
  expectEdits,
  expectRefusal,
  REPOSITORY,
  resolveMarkers,
  SHARED,
  TAG_EDIT,
  UNSUPPORTED,
  VALUES,
  VERSION_EDIT,
} from '../../support/yaml-sources.ts';

const OLD_IMAGE = `${REPOSITORY}:v1.32.7`;
const COMMAND = 'command:\n  - ./cluster-autoscaler\n  - --cloud-provider=aws';
const buildBase = (options) => ({
  'base/kustomization.yaml': 'resources: [deployment.yaml, rbac.yaml]\n',
  'base/deployment.yaml': buildDeployment(options),
  'base/rbac.yaml': buildRbac(),
});
const buildOverlay = (content, options) => ({
  ...buildBase({ image: OLD_IMAGE, ...options }),
  'prod/kustomization.yaml': `resources: [../base]\n${content}`,
});
const buildJsonPatch = (operations, target = '{ kind: Deployment }') =>
  `patches:\n  - target: ${target}\n    patch: |\n${operations.map((operation) => `      - ${operation}\n`).join('')}`;
const CONTAINER = '/spec/template/spec/containers/0';
const buildImagePatch = (target, tag) =>
  buildJsonPatch([`{ op: replace, path: ${CONTAINER}/image, value: "${REPOSITORY}:${tag}" }`], target);
const IMAGE_OVERRIDE = `«|images:\n  - name: ${REPOSITORY}\n    newTag: v1.35.2\n»`;

describe('a manifest', () => {
  test.for([
    ['removes an item', `${COMMAND}«\n  - --parallel-drain=true # old|»\n  - --v=4`],
    ['removes a flow item', 'command: [./cluster-autoscaler]\nargs: [«--parallel-drain, |»--v=4]'],
    ['keeps a short option after a removed flag', 'command: [./cluster-autoscaler, «--parallel-drain, |»-v=4]'],
    ['removes a separate value', `${COMMAND}«\n  - --max-autoprovisioned-node-group-count\n  - "5"|»\n  - --v=4`],
    ['renames a flag', `${COMMAND}\n  - --«max_empty_bulk_delete|max-scale-down-parallelism»\n  - "5"`],
    [
      'removes a flag whose replacement is set',
      `${COMMAND}«\n  - --max-empty-bulk-delete=5|»\n  - --max-scale-down-parallelism=5`,
    ],
    ['replaces a separate value', `${COMMAND}\n  - --leader-elect-resource-lock\n  - «endpoints|leases»`],
    [
      'removes a line of a script',
      'command:\n  - sh\n  - -c\n  - |\n    exec ./cluster-autoscaler« \\\n      --parallel-drain="$DRAIN"|» \\\n      --v=4',
    ],
    [
      'removes the last line of a script',
      'command:\n  - sh\n  - -c\n  - |\n    ./cluster-autoscaler --v=4« \\\n      --parallel-drain|»\n    echo done',
    ],
    [
      'edits a one-line script',
      'command: [sh, -c, "./cluster-autoscaler« --max-autoprovisioned-node-group-count 5|» --«max-empty-bulk-delete|max-scale-down-parallelism» 5"]',
    ],
  ])('%s', ([, container]) => expectEdits(buildBase({ container })));

  test.for([
    ['a frozen repository', `«k8s.gcr.io|registry.k8s.io»/autoscaling/cluster-autoscaler:${TAG_EDIT}`],
    ['a digest pin', `"${REPOSITORY}:${TAG_EDIT}@sha256:«${'1'.repeat(64)}|${'2'.repeat(64)}»" # v1.32.7`],
    ['a block scalar', `|-\n            ${REPOSITORY}:${TAG_EDIT}`],
  ])('with %s', ([, image]) => expectEdits({ 'ca.yaml': buildDeployment({ image }), 'rbac.yaml': buildRbac() }));

  test('gets the missing rule', () =>
    expectEdits({
      'ca.yaml': buildDeployment(),
      'rbac.yaml': `${buildRbac('9.46.6')}«|  - apiGroups:\n      - resource.k8s.io\n    resources:\n      - resourceclaims\n      - resourceslices\n      - deviceclasses\n    verbs:\n      - list\n      - watch\n»`,
    }));

  test.for(['${TAG}', '{{ tag }}', '<tag>'])('is refused with the tag %s', (tag) =>
    expectRefusal({ 'ca.yaml': buildDeployment({ image: `${REPOSITORY}:${tag}` }) }),
  );
});

describe('an overlay', () => {
  test.for([
    ['overrides the image of its base', IMAGE_OVERRIDE],
    ['edits its newTag', `images: [{ name: ${REPOSITORY}, newTag: ${TAG_EDIT} }]\n`],
    [
      'extends an entry that renames',
      `images:\n  - name: ${REPOSITORY}\n    newName: mirror.example.com/cluster-autoscaler\n«|    newTag: v1.35.2\n»`,
    ],
    [
      'ignores an entry for another tag',
      `images:\n  - { name: "${REPOSITORY}:v1.30.0", newTag: v1.35.2 }\n«|  - name: ${REPOSITORY}\n    newTag: v1.35.2\n»`,
    ],
    ['edits a JSON patch', buildImagePatch('{ name: "(dns|cluster-.*)" }', TAG_EDIT)],
    ['ignores a patch for another name', buildImagePatch('{ name: dns }', 'v1.35.2') + IMAGE_OVERRIDE],
    ['ignores a patch for another label', buildImagePatch('{ labelSelector: tier=a }', 'v1.35.2') + IMAGE_OVERRIDE],
    [
      'ignores a patch for another annotation',
      buildImagePatch('{ annotationSelector: tier }', 'v1.35.2') + IMAGE_OVERRIDE,
    ],
    ['ignores a patch for another namespace', buildImagePatch('{ namespace: other }', 'v1.35.2') + IMAGE_OVERRIDE],
    ['edits a patch with a character class', buildImagePatch('{ name: "[a-z]+-autoscaler" }', TAG_EDIT)],
    [
      'removes the only operation with its entry',
      `patches:«\n  - target: { kind: Deployment }\n    patch: '[{ op: add, path: ${CONTAINER}/command/-, value: --parallel-drain }]'| []»\n${IMAGE_OVERRIDE}`,
    ],
    [
      'renames a flag in a JSON patch',
      buildJsonPatch([
        `{ op: add, path: ${CONTAINER}/command/-, value: --«max-empty-bulk-delete|max-scale-down-parallelism»=5 }`,
      ]) + IMAGE_OVERRIDE,
    ],
  ])('%s', ([, content]) => expectEdits(buildOverlay(content), { path: 'prod' }));

  test.for([
    ['a pattern with a flag', buildImagePatch('{ name: "(?i)CLUSTER-.*" }', 'v1.33.6')],
    ['a pattern that backtracks', buildImagePatch('{ name: "(.*)*x" }', 'v1.33.6')],
    ['a tagSuffix', `images: [{ name: ${REPOSITORY}, tagSuffix: -fips }]`],
    [
      'a replacement without a source',
      'replacements: [{ targets: [{ select: { name: cluster-autoscaler }, fieldPaths: [spec.template.spec.containers.0.image] }] }]',
    ],
  ])('is refused with %s', ([, content]) => expectRefusal(buildOverlay(content), UNSUPPORTED, { path: 'prod' }));

  test.for([
    [
      'shift onto another flag',
      `{ op: replace, path: ${CONTAINER}/command/3, value: --v=2 }`,
      '\n  - --expander=random',
    ],
    ['run out of range', `{ op: remove, path: ${CONTAINER}/command/3 }`, ''],
    ['fail its test', `{ op: test, path: ${CONTAINER}/image, value: "${OLD_IMAGE}" }`, ''],
  ])('is refused if its JSON patch would %s', ([, operation, lastItem]) =>
    expectRefusal(
      buildOverlay(buildJsonPatch([operation]), {
        container: `${COMMAND}\n  - --parallel-drain\n  - --v=4${lastItem}`,
      }),
    ),
  );

  test.for([
    ['its URL', 'resources: [https://git.example.com/addons//cluster-autoscaler]'],
    ['an image', `resources: [https://git.example.com/addons]\nimages: [{ name: ${REPOSITORY}, newTag: v1.35.2 }]`],
  ])('is refused if %s shows an autoscaler in a remote base', ([, content]) =>
    expectRefusal({ 'kustomization.yaml': content }),
  );

  test('edits `images`, which overrides the values of helmCharts', () =>
    expectEdits({
      'kustomization.yaml': `helmCharts:\n  - { name: cluster-autoscaler, repo: https://charts.example.com, version: ${VERSION_EDIT}, valuesFile: values.yaml }\nimages: [{ name: ${REPOSITORY}, newTag: ${TAG_EDIT} }]\n`,
      'values.yaml': `${VALUES}image: { tag: v1.30.0 }\n`,
    }));
});

describe("a cluster's directory", () => {
  const buildFluxKustomization = (spec) =>
    `apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: { name: addons }\nspec:\n${spec}`;
  const buildGitApplication = (source) => `kind: Application\nmetadata: { name: addons }\nspec:\n  source: ${source}\n`;
  const BASE = buildBase({ image: OLD_IMAGE });

  test('overrides the image in a Flux Kustomization that does not name the autoscaler', () =>
    expectEdits(
      {
        ...BASE,
        'prod/addons.yaml': buildFluxKustomization(
          `  path: ./base\n«|  images:\n    - name: ${REPOSITORY}\n      newTag: v1.35.2\n»`,
        ),
      },
      { path: 'prod' },
    ));

  test('edits the image that Flux sets on a subdirectory', () =>
    expectEdits({
      'addons/scaling/ca.yaml': buildDeployment({ image: OLD_IMAGE }),
      'addons/rbac.yaml': buildRbac(),
      'prod/addons.yaml': buildFluxKustomization(
        `  path: ./addons\n  images: [{ name: ${REPOSITORY}, newTag: ${TAG_EDIT} }]\n`,
      ),
    }));

  test("edits the image in an Argo CD Application's component", () =>
    expectEdits({
      ...BASE,
      'pin/kustomization.yaml': `kind: Component\nimages: [{ name: ${REPOSITORY}, newTag: ${TAG_EDIT} }]\n`,
      'prod/cluster-autoscaler.yaml': buildGitApplication('{ path: base, kustomize: { components: [../pin] } }'),
    }));

  test('finds a directory whose path starts from a published subdirectory', () =>
    expectEdits({
      'gitops/addons/cluster-autoscaler/ca.yaml': `${buildDeployment()}---\n${buildRbac()}`,
      'gitops/app.yaml': buildGitApplication('{ path: addons/cluster-autoscaler }'),
    }));

  test("edits an Argo CD Application's image", () =>
    expectEdits(
      {
        ...BASE,
        'prod/app.yaml': buildGitApplication(`{ path: base, kustomize: { images: ["${REPOSITORY}:${TAG_EDIT}"] } }`),
      },
      { path: 'prod' },
    ));

  test.for([
    ['outside the path', 'base', SHARED],
    ['in another repository', 'addons/cluster-autoscaler', UNSUPPORTED],
  ])('is refused if Argo CD applies a directory %s', ([, directory, expectedLabel]) =>
    expectRefusal({ ...BASE, 'prod/app.yaml': buildGitApplication(`{ path: ${directory} }`) }, expectedLabel, {
      path: 'prod',
    }),
  );
});

describe('bad input', () => {
  const deployment = resolveMarkers({ text: buildDeployment({ container: COMMAND }) }, 'before').text;
  const aliasLevels = Array.from(
    { length: 40 },
    (_, index) => `a${index + 1}: &a${index + 1} { <<: [*a${index}, *a${index}] }\n`,
  );

  test.for([
    [
      'a no-break space after a colon',
      { 'ca.yaml': deployment.replace('value: eu', 'value:\u00A0eu') },
      /ca.yaml:11: .*no-break space/,
    ],
    [
      'a no-break space after a colon and a space',
      { 'ca.yaml': deployment.replace('image: ', 'image: \u00A0') },
      /ca.yaml:10: .*no-break space/,
    ],
    [
      'a no-break space as indentation',
      { 'values.yaml': `${VALUES}image:\n\u00A0\u00A0tag: v1.32.7\n` },
      /values.yaml:4: .*no-break space/,
    ],
    [
      'a no-break space after a dash',
      { 'values.yaml': `${VALUES}customArgs:\n  -\u00A0--v=4\n` },
      /values.yaml:4: .*no-break space/,
    ],
    ['a values file that is not YAML', { 'values.yaml': `${VALUES}image: [\n` }, /values.yaml:\d: /],
    [
      'a missing base',
      { 'kustomization.yaml': 'resources: [cluster-autoscaler]' },
      /kustomization.yaml:1: cluster-autoscaler does not exist/,
    ],
    [
      'a base outside the repository',
      { 'kustomization.yaml': 'resources: [../cluster-autoscaler]' },
      /is outside the repository/,
    ],
    [
      'a cycle',
      { ...buildOverlay(''), 'base/kustomization.yaml': 'resources: [deployment.yaml, ../prod]' },
      /form a cycle/,
    ],
    [
      'an alias bomb',
      { 'ca.yaml': `a0: &a0 { x: y }\n${aliasLevels.join('')}<<: *a40\n${deployment}` },
      /aliases expand to more than/,
    ],
  ])('%s is an error', ([, files, expectedMessage]) => expect(bumpFiles(files)).rejects.toThrow(expectedMessage));

  test('a no-break space in a comment or in prose is accepted', async () => {
    const files = { 'ca.yaml': `#\u00A0note:\u00A0x\n${deployment}note: 10\u00A0nodes\n`, 'rbac.yaml': buildRbac() };
    expect(await checkFiles(files)).toEqual(['drifted/plan']);
  });
});
