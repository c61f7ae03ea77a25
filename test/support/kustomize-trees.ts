// Generates Kustomize trees from the constructs that can reach an image, including those that the reader refuses.
import * as fc from 'fast-check';
import { dump } from 'js-yaml';
import { buildRbac, REPOSITORY } from './yaml-sources.ts';

const NAME = 'cluster-autoscaler';
const CONTAINERS = 'spec.template.spec.containers';
const POINTER = '/spec/template/spec/containers';
const formatYaml = (value) => dump(value, { lineWidth: -1, noRefs: true });

const buildWorkload = (name, labels, containers) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name, namespace: 'kube-system', labels },
  spec: { template: { spec: { serviceAccountName: name, containers } } },
});
const buildMergePatch = (containers, metadata = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: NAME, namespace: 'kube-system', ...metadata },
  spec: { template: { spec: { containers } } },
});

/** Adds constructs to one kustomization. `pick` returns one of its arguments, and `files` are relative to its directory. */
function createConstructs(pick, kustomization, files, id) {
  const append = (field, item) => void (kustomization[field] = [...(kustomization[field] ?? []), item]);
  function addFile(content, directory = '') {
    const path = `file-${Object.keys(files).length}${directory}`;
    files[directory ? `${path}/plugin.yaml` : `${path}.yaml`] =
      typeof content === 'string' ? content : formatYaml(content);
    if (directory) files[`${path}/kustomization.yaml`] = 'resources: [plugin.yaml]\n';
    return directory ? path : `${path}.yaml`;
  }
  const createName = (prefix) => `${prefix}-${id}-${JSON.stringify(kustomization).length}`;
  function addPlugin(kind, fields, field = 'transformers') {
    const text = formatYaml({ apiVersion: 'builtin', kind, metadata: { name: createName('plugin') }, ...fields });
    append(
      field,
      pick(
        () => text,
        () => addFile(text),
        () => addFile(text, '-directory'),
      )(),
    );
  }
  const pickTag = () => pick('v1.32.7', 'v1.33.6', 'v1.34.5', 'v1.35.2');
  const pickImage = () => `${REPOSITORY}:${pickTag()}`;
  // No selector matches the other Deployment, whose container a patch by index would turn into an autoscaler.
  const pickSelector = () => ({
    kind: pick('Deployment', 'Deployment', 'Deploy.*', 'Deployment|StatefulSet'),
    ...pick(
      { name: NAME },
      { name: NAME, group: pick('apps', 'batch'), version: 'v1' },
      {
        name: pick(
          '.*autoscaler.*',
          `a-${NAME}`,
          `${NAME}-z`,
          '[a-z]+-autoscaler',
          'renamed',
          'autoscaler',
          '(?i)CLUSTER-.*',
        ),
      },
      { name: '.*autoscaler.*', namespace: pick('kube-system', 'ops', 'kube-.*', 'default') },
      {
        labelSelector: pick(
          'app=ca',
          'app in (ca, other)',
          'app!=web',
          'app=ca,tier=system',
          'app=ca,!tier',
          'app=ca,tier notin (edge)',
        ),
      },
      { labelSelector: 'app=ca', annotationSelector: pick('team=a', 'team', 'team!=a') },
    ),
  });
  const pickImageEntry = () => ({
    name: pick(
      REPOSITORY,
      REPOSITORY,
      pickImage(),
      `.*/${NAME}`,
      'registry.k8s.io/.*',
      `(registry.k8s.io|mirror.test)/.*${NAME}`,
      `nginx|${REPOSITORY}`,
      `mirror.test/${NAME}`,
      NAME,
      String.raw`\S+/${NAME}`,
    ),
    ...pick(
      { newTag: pickTag() },
      { newTag: pickTag() },
      { newTag: pickTag() },
      { newTag: pickTag(), digest: `sha256:${'2'.repeat(64)}` },
      pick({ newtag: pickTag() }, { tagSuffix: '-fips' }, { newTag: '' }),
    ),
  });
  const pickOperations = () => [
    pick(
      { op: pick('replace', 'add'), path: `${POINTER}/0/image`, value: pickImage() },
      { op: 'replace', path: `${POINTER}/0/image`, value: pickImage() },
      { op: 'add', path: `${POINTER}/${pick('0', '-')}`, value: { name: createName('proxy'), image: 'proxy:1' } },
      { op: 'add', path: '/metadata/labels/tier', value: pick('system', 'edge') },
      { op: 'replace', path: '/metadata/name', value: 'renamed' },
      pick(
        { op: 'copy', from: '/metadata/labels/app', path: '/metadata/labels/tier' },
        { op: 'move', from: `${POINTER}/0`, path: `${POINTER}/-` },
        { op: 'replace', path: `${POINTER}/-1/image`, value: pickImage() },
      ),
    ),
  ];
  const pickMergePatch = () =>
    pick(
      buildMergePatch([{ name: NAME, image: pickImage() }]),
      buildMergePatch([{ name: NAME, image: pickImage() }]),
      buildMergePatch([{ name: NAME, args: [pick('--v=4', '--parallel-drain')] }], { labels: { tier: 'system' } }),
      buildMergePatch([{ name: 'sidecar', image: 'sidecar:1' }]),
      pick(
        buildMergePatch([{ name: NAME, image: pickImage() }, { $patch: 'replace' }]),
        buildMergePatch([{ name: NAME, image: pickImage(), $patch: pick('replace', 'merge') }]),
      ),
    );
  const pickContent = (body) =>
    pick(
      () => ({ patch: formatYaml(body) }),
      () => ({ path: addFile(body) }),
    )();
  function addSource(value) {
    const name = createName(pick(NAME, 'settings'));
    pick(
      () => append('configMapGenerator', { name, literals: [`value=${value}`] }),
      () => append('configMapGenerator', { name, envs: [addFile(`# Versions\nvalue=${value}\n`)] }),
      () => addPlugin('ConfigMapGenerator', { metadata: { name }, literals: [`value="${value}"`] }, 'generators'),
      () => append('resources', addFile({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { value } })),
    )();
    return { kind: 'ConfigMap', name };
  }
  function pickReplacement() {
    const container = `${CONTAINERS}.${pick(`[name=${NAME}]`, '[name=cluster-.*]', '[name=autoscaler]')}`;
    const [value, path, options] = pick(
      [pickImage(), `${container}.image`],
      [pickTag(), `${container}.image`, { delimiter: ':', index: 1 }],
      ['aws', `${container}.command.[=--cloud-provider]`, { delimiter: '=', index: 1 }],
      ['system', 'metadata.labels.tier', { create: true }],
    );
    const selection = pick(
      { select: pickSelector() },
      { select: pickSelector(), reject: [pick({ name: NAME }, { labelSelector: 'tier=system' })] },
      { select: { kind: 'Deployment' }, reject: [{ name: 'web' }] },
    );
    return {
      ...pick(
        () => ({ sourceValue: value }),
        ...Array.from({ length: 3 }, () => () => ({ source: { ...addSource(value), fieldPath: 'data.value' } })),
      )(),
      targets: [{ ...selection, fieldPaths: [path], ...(options && { options }) }],
    };
  }
  const buildSpecs = (path) => [{ kind: pick('Deployment', 'Deployment', 'Service'), path, create: true }];

  return {
    images: () => append(pick('images', 'images', 'imageTags'), pickImageEntry()),
    newName: () => append('images', { name: REPOSITORY, newName: `mirror.test/${NAME}` }),
    jsonPatch: () => append('patches', { target: pickSelector(), ...pickContent(pickOperations()) }),
    patchesJson6902: () =>
      append('patchesJson6902', { target: { name: '.*', ...pickSelector() }, ...pickContent(pickOperations()) }),
    mergePatch: () => append('patches', { ...pick({}, { target: pickSelector() }), ...pickContent(pickMergePatch()) }),
    patchesStrategicMerge: () => append('patchesStrategicMerge', pick(formatYaml, addFile)(pickMergePatch())),
    patchOptions: () =>
      append('patches', {
        target: pickSelector(),
        options: { allowNameChange: pick(true, false) },
        patch: formatYaml(buildMergePatch([{ name: NAME, image: pickImage() }], { name: 'renamed' })),
      }),
    metadata: () =>
      Object.assign(
        kustomization,
        pick(
          { namePrefix: 'a-' },
          { nameSuffix: '-z' },
          { namespace: 'ops' },
          { commonLabels: { tier: 'system' } },
          { labels: [{ pairs: { tier: pick('system', 'edge') } }] },
          { commonAnnotations: { team: 'a' } },
          { buildMetadata: ['originAnnotations'], sortOptions: { order: 'fifo' } },
        ),
      ),
    replacement: () =>
      append(
        'replacements',
        pick(
          (item) => item,
          (item) => ({ path: addFile(pick(item, [item])) }),
        )(pickReplacement()),
      ),
    imagePlugin: () => addPlugin('ImageTagTransformer', { imageTag: pickImageEntry() }),
    patchPlugin: () =>
      pick(
        () =>
          addPlugin('PatchTransformer', {
            target: pickSelector(),
            ...pickContent(pick(pickOperations, pickMergePatch)()),
          }),
        () =>
          addPlugin('PatchJson6902Transformer', {
            target: { name: '.*', ...pickSelector() },
            jsonOp: formatYaml(pickOperations()),
          }),
        () => addPlugin('PatchStrategicMergeTransformer', { paths: [addFile(pickMergePatch())] }),
        () => addPlugin('ReplacementTransformer', { replacements: [pickReplacement()] }),
      )(),
    metadataPlugin: () =>
      pick(
        () => addPlugin('PrefixSuffixTransformer', { prefix: 'a-', fieldSpecs: buildSpecs('metadata/name') }),
        () => addPlugin('LabelTransformer', { labels: { tier: 'system' }, fieldSpecs: buildSpecs('metadata/labels') }),
        () =>
          addPlugin('AnnotationsTransformer', {
            annotations: { team: 'a' },
            fieldSpecs: buildSpecs('metadata/annotations'),
          }),
        () =>
          addPlugin('NamespaceTransformer', {
            metadata: { name: createName('plugin'), namespace: 'ops' },
            unsetOnly: pick(true, false),
          }),
      )(),
    rare: () =>
      pick(
        () => {
          const name = createName('TAG').replaceAll('-', '_');
          append('vars', {
            name,
            objref: { apiVersion: 'v1', ...addSource(pickTag()) },
            fieldref: { fieldpath: 'data.value' },
          });
          append(
            'configurations',
            addFile({ varReference: [{ kind: 'Deployment', path: 'spec/template/spec/containers/image' }] }),
          );
          append('images', { name: REPOSITORY, newTag: `$(${name})` });
        },
        () => {
          append(
            'configurations',
            addFile({ nameSuffix: [{ kind: 'Deployment', path: 'spec/template/spec/containers[]/image' }] }),
          );
          kustomization.nameSuffix = '-z';
        },
        () =>
          append(
            'configurations',
            addFile({ images: [{ kind: 'Deployment', path: 'spec/template/spec/containers[]/image' }] }),
          ),
        () =>
          addPlugin('ValueAddTransformer', {
            value: 'x',
            targets: [{ selector: { kind: 'Deployment' }, fieldPath: 'metadata/labels/app' }],
          }),
        () => append('Images', { name: REPOSITORY, newTag: pickTag() }),
        () => append('replicas', { name: NAME, count: 2 }),
        () => (kustomization.openapi = { path: addFile('definitions: {}\n') }),
      )(),
  };
}

/** `choices` decide each alternative in turn. The tree's entry point is `prod`. */
function buildTree(choices) {
  let choiceIndex = 0;
  const pick = (...alternatives) => alternatives[choices[choiceIndex++ % choices.length] % alternatives.length];
  const container = {
    name: NAME,
    image: `${REPOSITORY}:${pick('v1.32.7', 'v1.32.7', 'v1.35.2')}`,
    command: [`./${NAME}`, '--cloud-provider=aws'],
    env: [{ name: 'AWS_REGION', value: 'eu-west-1' }],
  };
  const files = {
    'base/autoscaler.yaml': formatYaml(buildWorkload(NAME, { app: 'ca' }, [container])),
    'base/web.yaml': formatYaml(
      buildWorkload('web', { app: 'web' }, [{ name: 'web', image: 'registry.k8s.io/pause:3.10' }]),
    ),
    'base/rbac.yaml': `${buildRbac(pick('9.54.0', '9.46.6'))}---\napiVersion: v1\nkind: ServiceAccount\nmetadata: { name: ${NAME}, namespace: kube-system }\n`,
  };
  const components = pick([], [], ['one'], ['one', 'two'], ['two', 'one']);
  const hasMiddleLayer = pick(true, false);
  const kustomizations = {
    base: { resources: ['autoscaler.yaml', 'web.yaml', 'rbac.yaml'] },
    ...(hasMiddleLayer && { common: { [pick('resources', 'bases')]: ['../base'] } }),
    ...Object.fromEntries(components.map((name) => [name, { kind: 'Component' }])),
    prod: { resources: [hasMiddleLayer ? '../common' : '../base'], components: components.map((name) => `../${name}`) },
  };
  for (const [directory, kustomization] of Object.entries(kustomizations)) {
    const ownFiles = {};
    const constructs = Object.values(createConstructs(pick, kustomization, ownFiles, directory));
    for (let count = directory === 'base' ? pick(0, 1) : pick(1, 1, 2, 3); count > 0; count--) pick(...constructs)();
    for (const [path, content] of Object.entries({ ...ownFiles, 'kustomization.yaml': formatYaml(kustomization) }))
      files[`${directory}/${path}`] = content;
  }
  return { files, path: pick('.', 'prod') };
}

export async function generateTrees(seed, count) {
  const choices = fc.noBias(fc.array(fc.nat(), { minLength: 400, maxLength: 400 }));
  return (await fc.sample(choices, { seed, numRuns: count })).map(buildTree);
}
