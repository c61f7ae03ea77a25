// Argo CD's Application. The expected values follow Argo CD's repository server and its manual.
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

const GIT = 'repoURL: https://git.example.com/acme/gitops.git';
const UPSTREAM = 'chart: cluster-autoscaler, targetRevision: 9.59.0';
const IMAGE = `image: { tag: ${TAG_EDIT} }\n`;
const OLD_IMAGE = 'image: { tag: v1.30.0 }\n';
const buildRemote = (name) => ({ '.git/config': `[remote "origin"]\n\turl = git@alias:fork/${name}.git\n` });
const buildApplication = (spec, metadata = '') => ({
  'app.yaml': `kind: Application\nmetadata: { name: cluster-autoscaler, namespace: argocd, ${metadata} }\nspec:\n  ${spec.join('\n  ')}\n`,
});
const buildChart = (image) => ({
  'chart/Chart.yaml':
    'name: ca\ndependencies: [{ name: cluster-autoscaler, alias: ca, version: 9.59.0, repository: x }]\n',
  'chart/values.yaml': `ca:\n  awsRegion: eu-west-1\n  autoDiscovery: { clusterName: prod }\n  ${image}`,
});
const buildChartApplication = (source, spec = [], metadata = '') => ({
  ...buildApplication([`source: { ${GIT}, path: chart, ${source} }`, ...spec], metadata),
  ...buildChart(IMAGE),
});
const buildParameters = (tag) => `helm: { parameters: [{ name: ca.image.tag, value: ${tag} }] }`;
const buildValueFiles = (files, { helm = '', ref = GIT } = {}) =>
  buildApplication([
    'sources:',
    `- { ${UPSTREAM}, helm: { valueFiles: [${files}], ${helm} } }`,
    `- { ${ref}, ref: values }`,
  ]);
const buildManifests = (source, image) => ({
  ...buildApplication([`source: { ${GIT}, path: deploy, ${source} }`]),
  'deploy/ca.yaml': `${buildDeployment({ image })}---\n${buildRbac()}`,
});
const buildIgnoreRule = (rule, policy = 'syncOptions: [RespectIgnoreDifferences=true]') =>
  buildChartApplication('', [
    `syncPolicy: { ${policy} }`,
    `ignoreDifferences: [{ group: apps, kind: Deployment, ${rule} }]`,
  ]);
const buildUpdater = (pattern) => ({
  ...buildChartApplication(''),
  'updater.yaml': `kind: ImageUpdater\nspec:\n  applicationRefs: [{ namePattern: "${pattern}", images: [{ imageName: "${REPOSITORY}:~1.32" }] }]\n`,
});
const IMAGE_POINTER = 'jsonPointers: [/spec/template/spec/containers/0/image]';
const IMAGE_LIST = 'argocd-image-updater.argoproj.io/image-list';

test.for(
  Object.entries({
    "a source hydrator's parameters": {
      ...buildApplication([`sourceHydrator: { drySource: { ${GIT}, path: chart, ${buildParameters(TAG_EDIT)} } }`]),
      ...buildChart(OLD_IMAGE),
    },
    "the application's override file, which overrides the shared one": {
      ...buildChartApplication(buildParameters('v1.29.0')),
      ...buildChart(OLD_IMAGE),
      'chart/.argocd-source.yaml': buildParameters('v1.31.0'),
      'chart/.argocd-source-cluster-autoscaler.yaml': buildParameters(TAG_EDIT),
    },
    'the values, if an override file replaces the list of parameters': {
      ...buildChartApplication(buildParameters('v1.29.0')),
      'chart/.argocd-source.yaml': 'helm: { parameters: [{ name: ca.replicaCount, value: "2" }] }',
    },
    'an override file whose application is elsewhere': {
      ...buildChart(OLD_IMAGE),
      'chart/.argocd-source-scaler.yaml': buildParameters(TAG_EDIT),
    },
    'a forced string, which overrides a later parameter': {
      ...buildChartApplication(
        `helm: { parameters: [{ name: ca.image.tag, value: ${TAG_EDIT}, forceString: true }, { name: ca.image.tag, value: v1.30.0 }] }`,
      ),
      ...buildChart(OLD_IMAGE),
    },
    "the last match of a glob, in which subdirectories follow a directory's files": {
      ...buildValueFiles('$values/ca/**/*.yaml'),
      'ca/a.yaml': VALUES + OLD_IMAGE,
      'ca/nested/b.yaml': IMAGE,
      'ca/z.yaml': OLD_IMAGE,
    },
    'a match of a glob, which skips a file that is listed': {
      ...buildValueFiles('$values/ca/z.yaml, $values/ca/*.yaml'),
      'ca/a.yaml': IMAGE,
      'ca/z.yaml': VALUES + OLD_IMAGE,
    },
    "a file with the application's name, before an optional glob without a match": {
      ...buildValueFiles('$values/ca/$ARGOCD_APP_NAME.yaml, $values/ca/extra/*.yaml', {
        helm: 'ignoreMissingValueFiles: true',
      }),
      'ca/cluster-autoscaler.yaml': VALUES + IMAGE,
    },
    'a branch of a repository that a remote names': {
      ...buildChartApplication('targetRevision: main'),
      ...buildRemote('GitOps'),
    },
    'a Kustomize image that keeps its name': {
      ...buildManifests(`kustomize: { images: ["${REPOSITORY}=*:${TAG_EDIT}"] }`, `${REPOSITORY}:v1.30.0`),
      'deploy/kustomization.yaml': 'resources: [ca.yaml]\n',
    },
    'a manifest that `include` matches': buildManifests('directory: { include: "*.yaml" }'),
    'a chart whose replicas are ignored': buildIgnoreRule('jsonPointers: [/spec/replicas]'),
    'a chart whose resources are ignored': buildIgnoreRule(
      `jqPathExpressions: ['.spec.template.spec.containers[] | select(.name == "a") | .resources']`,
    ),
    "a chart beside another Deployment's ignored image": buildIgnoreRule(`name: web, ${IMAGE_POINTER}`),
    "a chart beside another image's updater": buildChartApplication('', [], `annotations: { ${IMAGE_LIST}: nginx }`),
    "a chart beside another application's updater": buildUpdater('web-*'),
  }),
)('edits %s', ([, files]) => expectEdits(files));

const OPTIONAL = { helm: 'ignoreMissingValueFiles: true' };

test.for([
  ['a plugin', buildChartApplication('plugin: { name: vault }'), /^app.yaml:4: .*key plugin/],
  ['a plugin for manifests', buildManifests('plugin: {}'), /key plugin/],
  ['an unknown Helm option', buildChartApplication('helm: { postRenderer: x }'), /key postRenderer/],
  ['a tag of the repository', buildChartApplication('targetRevision: v2.1.0'), /pinned revision v2.1.0/],
  ['manifests at a commit', buildManifests('targetRevision: 4f2a9c1'), /pinned revision/],
  ['a chart of another repository', { ...buildChartApplication(''), ...buildRemote('other') }, /another repository/],
  [
    'optional values of another repository',
    buildValueFiles('$values/ca/prod.yaml', OPTIONAL),
    /^app.yaml:6: .*another repository/,
  ],
  [
    'values of another repository at a path that exists here',
    { ...buildValueFiles('$values/ca.yaml'), 'ca.yaml': VALUES + IMAGE, ...buildRemote('other') },
    /another repository/,
  ],
  [
    'values at a tag',
    { ...buildValueFiles('$values/ca.yaml', { ref: `${GIT}, targetRevision: v1.0.0` }), 'ca.yaml': VALUES + IMAGE },
    /pinned revision/,
  ],
  [
    "a path from the root of the chart's archive",
    { ...buildValueFiles('/ca.yaml'), 'ca.yaml': IMAGE },
    /not in the repository/,
  ],
  [
    'optional values at a URL',
    buildChartApplication('helm: { ignoreMissingValueFiles: true, valueFiles: ["https://example.com/a.yaml"] }'),
    /not in the repository/,
  ],
  ['an ignored image', buildIgnoreRule(IMAGE_POINTER), /^app.yaml:6: .*ignoreDifferences/],
  [
    'an ignored pod template',
    buildIgnoreRule('jqPathExpressions: [.spec.template]', 'automated: {}'),
    /ignoreDifferences/,
  ],
  [
    'an Image Updater annotation',
    buildChartApplication('', [], `annotations: { ${IMAGE_LIST}: ca=${REPOSITORY} }`),
    /Image Updater/,
  ],
  ['an ImageUpdater', buildUpdater('cluster-*'), /^updater.yaml:3: .*Image Updater/],
  [
    "a Kustomize image that replaces the kustomization's entry",
    {
      ...buildManifests(`kustomize: { images: ["${REPOSITORY}:v1.32.7"] }`),
      'deploy/kustomization.yaml': `resources: [ca.yaml]\nimages: [{ name: ${REPOSITORY}, newName: example.com/cluster-autoscaler, newTag: v1.30.0 }]\n`,
    },
    /Kustomize options/,
  ],
])('refuses %s', async ([, files, expectedMessage]) => {
  await expectRefusal(files);
  const { outcomes } = await bumpFiles(resolveMarkers(files, 'before'));
  expect(outcomes[0].message).toMatch(expectedMessage);
});

test('a file that `exclude` matches is no declaration of the application', async () => {
  const files = resolveMarkers(buildManifests('directory: { exclude: "{ca.yaml,other.yaml}" }'), 'before');
  expect((await bumpFiles(files, { path: 'app.yaml' })).labels).toEqual([]);
});
