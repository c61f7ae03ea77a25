// Chart values and versions, umbrella charts, helmfile and `helm` commands.
import { describe, expect, test } from 'vitest';
import { bumpFiles } from '../../support/sources.ts';
import {
  buildApplication,
  buildDeployment,
  buildFluxRelease,
  buildRbac,
  expectEdits,
  expectRefusal,
  indentText,
  REPOSITORY,
  TAG_EDIT,
  VALUES,
  VERSION_EDIT,
} from '../../support/yaml-sources.ts';

const NEW_TAG = '«|image:\n  tag: v1.35.2\n»';
const IMAGE = `image: { tag: ${TAG_EDIT} }\n`;
const buildRelease = (values, version) => ({
  'ca.yaml': buildFluxRelease('values:\n', version) + indentText(values, 4),
});

describe('chart values', () => {
  test.for([
    ['an empty tag', `image:\n  tag: «""|v1.35.2» # default\n`],
    ['a null tag', 'image:\n  tag:«| v1.35.2»\n'],
    ['an image indented by one space', 'image:\n pullPolicy: Always«|\n tag: v1.35.2»\n'],
    [
      'a frozen repository',
      `image: { repository: «k8s.gcr.io|registry.k8s.io»/autoscaling/cluster-autoscaler, tag: ${TAG_EDIT} }\n`,
    ],
    ['the only extra argument', `${IMAGE}extraArgs:«\n  parallel-drain: true| {}»\n`],
    ['a repeated extra argument', `${IMAGE}extraArgs:«\n  parallel-drain_1: true|»\n  v: 2\n`],
    ['a renamed extra argument', `${IMAGE}extraArgs: { «max-empty-bulk-delete|max-scale-down-parallelism»: 5 }\n`],
    ['a custom argument', `${IMAGE}customArgs: [«--parallel-drain, |»--v=2]\n`],
  ])('with %s', ([, values]) => expectEdits(buildRelease(VALUES + values)));

  test.for([
    ['the region', 'autoDiscovery: { clusterName: prod }«|\nawsRegion: us-east-1»\n', '9.37.0'],
    ['the priority class', `${VALUES.trimEnd()}«|\npriorityClassName: ''»\n`, '9.9.2'],
    ['minAvailable', `${VALUES}podDisruptionBudget:\n  minAvailable: 1«|\n  maxUnavailable: null»\n`, '9.37.0'],
    ['a budget of 0', `${VALUES}podDisruptionBudget:\n  maxUnavailable: «0|0%»\n`, '9.37.0'],
  ])('keep %s when the chart is raised', ([, values, version]) =>
    expectEdits(buildRelease(IMAGE + values, `«${version}|9.54.0»`)),
  );

  test.for(['«~9.46.0|~9.54.0»', '«9.46.x|9.54.x»', '"«>=9.40.0 <9.50.0|9.54.0»"', '^9.40.0', '9.59.0', '10.0.0'])(
    'with the chart version %s',
    (version) => expectEdits(buildRelease(VALUES + IMAGE, version)),
  );

  test('keep a chart whose additionalRules grant the access', () =>
    expectEdits(
      buildRelease(
        `${VALUES}${IMAGE}rbac:\n  additionalRules: [{ apiGroups: [resource.k8s.io], resources: ['*'], verbs: ['*'] }]\n`,
        '9.48.0',
      ),
    ));

  test.for(['8.0.0', '${VERSION}'])('are refused with the chart version %s', (version) =>
    expectRefusal(buildRelease(VALUES, version)),
  );

  test('keep a chart that creates no RBAC', () =>
    expectEdits(buildRelease(`${VALUES}${IMAGE}rbac: { create: no }\n`, '9.37.0')));

  test('in a file that nothing references get a tag', () => expectEdits({ 'values.yaml': VALUES + NEW_TAG }));

  test.for([
    [
      'a loop',
      {
        'Chart.yaml': 'name: apps',
        'values.yaml': 'apps:\n  - chart: cluster-autoscaler\n',
        'templates/apps.yaml':
          '{{- range .Values.apps }}\nkind: Application\nspec: { source: { chart: "{{ .chart }}" } }\n{{- end }}\n',
      },
    ],
    [
      'another controller',
      { 'ca.yaml': 'apiVersion: helm.cattle.io/v1\nkind: HelmChart\nspec:\n  chart: cluster-autoscaler\n' },
    ],
    [
      'an Ansible task',
      {
        'tasks/main.yml': '- kubernetes.core.helm: { chart_ref: "{{ scaler_chart_name }}" }\n',
        'defaults/main.yml': `scaler_chart_name: cluster-autoscaler\ncluster_autoscaler_values:\n${indentText(VALUES, 2)}`,
      },
    ],
    [
      'an Ansible task with a variable in another file',
      {
        'tasks/main.yml':
          '- kubernetes.core.helm:\n    chart_ref: autoscaler/cluster-autoscaler\n    values: "{{ cluster_autoscaler_values }}"\n',
        'defaults/main.yml': `cluster_autoscaler_values:\n${indentText(VALUES, 2)}`,
      },
    ],
    [
      'a command in a task file',
      {
        'Taskfile.yml': 'cmds:\n  - helm upgrade ca autoscaler/cluster-autoscaler --version 9.37.0 -f ca.yaml\n',
        'ca.yaml': VALUES,
      },
    ],
    [
      'Skaffold',
      { 'skaffold.yaml': 'kind: Config\nhelm:\n  releases:\n    - remoteChart: autoscaler/cluster-autoscaler\n' },
    ],
    [
      'Crossplane',
      { 'ca.yaml': 'kind: Release\nspec:\n  chart:\n    version: 9.37.0\n    name: cluster-autoscaler\n' },
    ],
  ])('are refused if %s installs the chart', ([, files]) => expectRefusal(files));
});

describe('a chart in the repository', () => {
  const buildUmbrella = (fields = '') =>
    `name: addons\ndependencies:\n  - { name: cluster-autoscaler, version: ${VERSION_EDIT}, repository: https://charts.example.com${fields} }\n`;

  const buildFileUmbrella = (path) => buildUmbrella().replace('https://charts.example.com', `file://${path}`);
  const ARCHIVE_PATH = 'charts/cluster-autoscaler-9.46.6.tgz';

  test.for([
    ['names an archive', { 'Chart.yaml': buildFileUmbrella(ARCHIVE_PATH), [ARCHIVE_PATH]: '' }],
    ['names a directory that is absent', { 'Chart.yaml': buildFileUmbrella('vendor/cluster-autoscaler') }],
    ['is an undeclared archive', { 'Chart.yaml': 'name: addons\n', [ARCHIVE_PATH]: '' }],
  ])('is refused if its dependency %s', ([, files]) =>
    expectRefusal({ 'values.yaml': `cluster-autoscaler:\n${indentText(VALUES, 2)}`, ...files }),
  );

  test('nests the tag under an alias', () =>
    expectEdits({
      'Chart.yaml': buildUmbrella(', alias: ca'),
      'values.yaml': `image: { tag: other }\nca:\n${indentText(VALUES, 2)}«|  image:\n    tag: v1.35.2\n»`,
    }));

  test('is followed through a local dependency', () =>
    expectEdits({
      'platform/Chart.yaml': 'name: platform\ndependencies: [{ name: addons, repository: file://../addons }]\n',
      'platform/values.yaml': `addons:\n  cluster-autoscaler:\n    ${IMAGE}`,
      'addons/Chart.yaml': buildUmbrella(),
      'addons/values.yaml': `cluster-autoscaler:\n${indentText(VALUES, 2)}  image: { tag: v1.30.0 }\n`,
    }));

  test('gets a nested --set from a command outside it', () =>
    expectEdits(
      {
        'addons/Chart.yaml': buildUmbrella().replace(VERSION_EDIT, '9.54.0'),
        'addons/values.yaml': `cluster-autoscaler:\n${indentText(VALUES, 2)}`,
        'prod/install.sh':
          'helm install ca ../addons --set cluster-autoscaler.replicaCount=2«| --set cluster-autoscaler.image.tag=v1.35.2»\n',
      },
      { path: 'prod' },
    ));

  test.for([
    ['its values', 'appVersion: v1.30.0', `tag: ${TAG_EDIT}`],
    ['its appVersion', `appVersion: ${TAG_EDIT}`, 'tag: ""'],
  ])('with its own templates is edited in %s', ([, appVersion, tag]) =>
    expectEdits({
      'Chart.yaml': `name: scaler\n${appVersion}\n`,
      'values.yaml': `image:\n  repository: ${REPOSITORY}\n  ${tag}\n`,
      'templates/rbac.yaml': buildRbac(),
      'templates/deployment.yaml': buildDeployment({
        image: '"{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"',
      }),
    }),
  );

  test('holds an Application whose version is a value', () =>
    expectEdits({
      'Chart.yaml': 'name: apps\n',
      'values.yaml': `version: ${VERSION_EDIT}\ncluster: prod\n`,
      'templates/ca.yaml': `{{- if .Values.cluster }}\n${buildApplication(`values: |\n${indentText(VALUES.replace('prod', '"{{ .Values.cluster }}"'), 2)}  ${IMAGE}`, '{{ .Values.version }}')}{{- end }}\n`,
    }));

  test.for([
    ['a vendored archive', { 'charts/cluster-autoscaler-9.46.6.tgz': '' }],
    [
      'a lock that is out of date',
      { 'Chart.lock': 'dependencies: [{ name: cluster-autoscaler, version: 9.46.6 }]\ndigest: sha256:0\n' },
    ],
  ])('is refused with %s', ([, files]) =>
    expectRefusal({
      'Chart.yaml': buildUmbrella(),
      'values.yaml': `cluster-autoscaler:\n${indentText(VALUES, 2)}`,
      ...files,
    }),
  );

  test('that depends on itself is an error', () =>
    expect(
      bumpFiles({ 'Chart.yaml': 'name: cluster-autoscaler\ndependencies: [{ name: self, repository: file://. }]\n' }),
    ).rejects.toThrow(/form a cycle/));
});

describe('helmfile', () => {
  const buildHelmfile = (fields, version = VERSION_EDIT) =>
    `releases:\n  - name: ca\n    chart: autoscaler/cluster-autoscaler\n    version: ${version}\n${indentText(fields, 4)}`;
  const NEW_ITEM = '«|\n  - image:\n      tag: v1.35.2»\n';

  test.for([
    [
      '`set`, which overrides values',
      {
        'helmfile.yaml': buildHelmfile(`values: [ca.yaml]\nset: [{ name: image.tag, value: ${TAG_EDIT} }]\n`),
        'ca.yaml': `${VALUES}image: { tag: v1.30.0 }\n`,
      },
    ],
    [
      'each file that sets a flag, since null leaves it bare',
      {
        'helmfile.yaml': buildHelmfile('values: [a.yaml, b.yaml]\n'),
        'a.yaml': `${VALUES}${IMAGE}extraArgs: { «parallel-drain: true, |»v: 2 }\n`,
        'b.yaml': 'extraArgs: { «parallel-drain: null, |»v: 2 }\n',
      },
    ],
    [
      'the release, if another chart reads its file',
      {
        'helmfile.yaml': `${buildHelmfile(`values:\n  - common.yaml${NEW_ITEM}`)}  - { name: dns, chart: a/dns, values: [common.yaml] }\n`,
        'common.yaml': VALUES,
      },
    ],
    [
      'the release, if another chart reads its anchor',
      {
        'helmfile.yaml': `${buildHelmfile(`values:\n  - &common\n${indentText(VALUES.trimEnd(), 4)}${NEW_ITEM}`)}  - { name: dns, chart: a/dns, values: [*common] }\n`,
      },
    ],
    [
      'a file that valuesTemplate names',
      {
        'helmfile.yaml': buildHelmfile("valuesTemplate: ['{{`{{ .Release.Name }}`}}.yaml']\n"),
        'ca.yaml': VALUES + IMAGE,
      },
    ],
    [
      "a base's environment, not the default",
      {
        'helmfile.yaml.gotmpl': `bases: [environments.yaml]\n---\n${buildHelmfile('values: [ca.yaml]\n', '{{ .Values.chart | default "9.37.0" }}')}`,
        'environments.yaml': `environments:\n  prod:\n    values: [{ chart: ${VERSION_EDIT} }]\n`,
        'ca.yaml': VALUES + IMAGE,
      },
    ],
  ])('is edited in %s', ([, files]) => expectEdits(files));

  test.for([
    ['a template that it inherits', 'inherit: [{ template: default }]\n'],
    ['patches', 'jsonPatches: [patch.yaml]\n'],
    ['an encrypted tag', 'secrets: [secrets.yaml]\n'],
    ['a post-renderer', 'postRenderer: ./render.sh\n'],
    ['an unknown field', 'valuesFromCluster: [ca]\n'],
    ['reused values', 'reuseValues: true\n'],
    ['a tag from a file', 'set: [{ name: image.tag, file: tag.txt }]\n'],
    ['a missing file', 'values: [missing.yaml]\n'],
    ['a tag from the process environment', `set: [{ name: image.tag, value: '{{ env "TAG" }}' }]\n`],
  ])('is refused with %s', ([, fields]) =>
    expectRefusal({ 'helmfile.yaml': buildHelmfile(fields), 'secrets.yaml': 'image: { tag: "ENC[data]" }\n' }),
  );

  test.for(['postRenderer: ./render.sh', 'args: [--set image.tag=v1.32.7]'])(
    'is refused with the default %s',
    (field) => expectRefusal({ 'helmfile.yaml': `helmDefaults: { ${field} }\n${buildHelmfile('wait: true\n')}` }),
  );
});

describe('a helm command', () => {
  const COMMAND = `helm upgrade --install ca autoscaler/cluster-autoscaler --version ${VERSION_EDIT} --set autoDiscovery.clusterName=prod,awsRegion=eu-west-1`;

  test.for([
    ['gets a tag before its redirection', 'install.sh', `${COMMAND}«| --set image.tag=v1.35.2» 2>&1 | tee log\n`],
    [
      'loses a flag',
      'install.sh',
      `sudo ${COMMAND}« \\\n  --set extraArgs.parallel-drain=true|» \\\n  --set "image.tag=${TAG_EDIT}"\n`,
    ],
    [
      'is edited in --set-string, which overrides --set',
      'Makefile',
      `install:\n\t${COMMAND} --set-string image.tag=${TAG_EDIT} --set image.tag=v1.30.0\n`,
    ],
    [
      'continues in a folded scalar',
      '.github/workflows/deploy.yml',
      `steps:\n  - run: >\n      ${COMMAND}\n      --set image.tag=${TAG_EDIT}\n`,
    ],
    [
      'may have an option before its action',
      'install.sh',
      `${COMMAND.replace('helm', 'helm -n system')} --set image.tag=${TAG_EDIT}\n`,
    ],
    ['continues after a quoted separator', 'install.sh', `${COMMAND} --set "note=a;b" --set image.tag=${TAG_EDIT}\n`],
  ])('%s', ([, path, content]) => expectEdits({ [path]: content }));

  test.for([
    '--set image.tag=$TAG',
    '$EXTRA_ARGUMENTS',
    '--set "$OVERRIDES"',
    `--set-json 'image={"tag":"v1.32.7"}'`,
    '-f missing.yaml',
    '--post-renderer ./render.sh',
    '--set-from-cluster=ca',
    '-fvalues.yaml',
    '--reuse-values',
    '--reset-then-reuse-values',
  ])('is refused with %s', (options) => expectRefusal({ 'install.sh': `${COMMAND} ${options}\n` }));

  test.for([
    'helm --post-renderer ./render.sh install ca autoscaler/cluster-autoscaler',
    'helm install ca ./cluster-autoscaler-9.37.0.tgz',
    'helm install ca oci://registry.example.com/charts/cluster-autoscaler:9.37.0',
  ])('%s is refused', (command) => expectRefusal({ 'install.sh': `${command}\n` }));

  test('may generate the name', () =>
    expectEdits({
      'install.sh': `${COMMAND.replace('upgrade --install ca', 'install -g')} --set image.tag=${TAG_EDIT}\n`,
    }));

  test('keeps the quotes inside an argument', () =>
    expectEdits({
      'install.sh': `${COMMAND} --set image.tag=${TAG_EDIT} --set 'rbac.serviceAccount.annotations.a="true"' --set "rbac.serviceAccount.annotations.b=\\"1\\""\n`,
    }));

  test('is edited in a variable that only it reads', () =>
    expectEdits({ 'install.sh': `set -e\nTAG="${TAG_EDIT}"\n${COMMAND} --set "image.tag=\${TAG}"\n` }));

  test('finds a local chart through a variable', () =>
    expectEdits({
      'install.sh': 'CHART=addons\nhelm dependency build $CHART\nhelm install cluster-autoscaler "$CHART"\n',
      'addons/Chart.yaml': `name: addons\ndependencies: [{ name: cluster-autoscaler, version: ${VERSION_EDIT}, repository: https://charts.example.com }]\n`,
      'addons/values.yaml': `cluster-autoscaler:\n${indentText(VALUES + IMAGE, 2)}`,
    }));

  test.for([
    ['is assigned twice', 'TAG=v1.32.7\n[ -n "$1" ] && TAG=$1'],
    ['is assigned conditionally', 'if [ -z "$1" ]; then\nTAG=v1.32.7\nfi'],
    ['is assigned after a continuation', 'test -f defaults &&\nTAG=v1.32.7'],
    ['has a default', 'TAG=${TAG:-v1.32.7}'],
    ['another script may assign', 'TAG=v1.32.7\n. ./overrides'],
    ['another command reads', 'TAG=v1.32.7\ndocker pull "example:$TAG"'],
    ['is exported', 'export TAG=v1.32.7'],
  ])('is refused with a variable that %s', ([, lines]) =>
    expectRefusal({ 'install.sh': `${lines}\n${COMMAND} --set image.tag=$TAG\n` }),
  );
});
