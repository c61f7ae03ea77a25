// What a raise of the chart does to a release's values, and what is reported about a chart's version.
import { describe, expect, test } from 'vitest';
import { bumpFiles, checkFiles } from '../../support/sources.ts';
import {
  buildRelease as buildHclRelease,
  buildVariable,
  expectEdits as expectHclEdits,
  expectRefusal as expectHclRefusal,
  OLD_TAG,
  splitEdits,
} from '../../support/terraform.ts';
import {
  buildDeployment,
  buildFluxRelease,
  buildRbac,
  expectEdits,
  indentText,
  resolveMarkers,
  TAG_EDIT,
  UNSUPPORTED,
  VALUES,
} from '../../support/yaml-sources.ts';

const IMAGE = `image: { repository: registry.k8s.io/autoscaling/cluster-autoscaler, tag: ${TAG_EDIT} }\n`;
const BASE_VALUES = `${VALUES}${IMAGE}priorityClassName: high\n`;
const buildRelease = (values, version) => ({
  'ca.yaml': buildFluxRelease('values:\n', version) + indentText(values, 4),
});
const buildAnnotation = (value) => `rbac:\n  serviceAccount:\n    annotations:\n      example.com/key: ${value}\n`;

async function bumpOriginal(files) {
  const { outcomes, labels, edited } = await bumpFiles(resolveMarkers(files, 'before'));
  return { ...outcomes[0], labels, edited };
}

describe('a raise', () => {
  test.for([
    ['a boolean annotation', buildAnnotation(`«"true"|'"true"'»`), '9.37.0'],
    ['a numeric annotation', buildAnnotation(`«'86400'|'"86400"'»`), '9.46.5'],
    ['an empty annotation', buildAnnotation(`«""|'""'»`), '9.37.0'],
    ['an annotation with a comment sign', buildAnnotation(`«"team #1"|'"team #1"'»`), '9.37.0'],
    ['a JSON annotation', buildAnnotation(`«'["a"]'|'"[\\"a\\"]"'»`), '9.37.0'],
    ['a role annotation', buildAnnotation('arn:aws:iam::111111111111:role/scaler'), '9.37.0'],
    ['a flag with an underscore', 'extraArgs: { «scan_interval|scan-interval»: 5s }\n', '9.9.2'],
    ['the old default of cloudConfigPath', "cloudConfigPath: '«/etc/gce.conf|»'\n", '9.19.1'],
    ['a minimum of 0', 'podDisruptionBudget:\n  maxUnavailable: null\n  minAvailable: «0|0%»\n', '9.37.0'],
    ['empty values of later charts', 'customArgs: []\nhostNetwork: false\nrbac: { clusterScoped: true }\n', '9.14.0'],
  ])('keeps the effect of %s', ([, values, version]) =>
    expectEdits(buildRelease(BASE_VALUES + values, `«${version}|9.54.0»`)),
  );

  test('replaces a null region, on which charts from 9.46.6 fail', async () => {
    const { edited } = await bumpOriginal(buildRelease(`${IMAGE}awsRegion: null\n`, '9.46.4'));
    expect(edited['ca.yaml']).toContain("awsRegion: ''");
  });

  test.for([
    ['customArgs: [--scale-down-enabled=false]\n', 'remove customArgs'],
    ['rbac: { clusterScoped: false }\n', 'remove rbac.clusterScoped'],
    ['cloudConfigPath: /etc/aws.conf\n', 'remove cloudConfigPath'],
    ['podDisruptionBudget: { unhealthyPodEvictionPolicy: AlwaysAllow }\n', 'declare the budget separately'],
    [buildAnnotation('"a {{ b }}"'), 'escape the braces'],
  ])('is refused with %j', async ([values, instruction]) => {
    const { labels, edited, message } = await bumpOriginal(buildRelease(BASE_VALUES + values, '9.14.0'));
    expect({ labels, edited }).toEqual({ labels: [UNSUPPORTED], edited: {} });
    expect(message).toContain(instruction);
  });

  test.for([
    [
      'a Secret',
      { 'ca.yaml': buildFluxRelease(`valuesFrom: [{ kind: Secret, name: site }]\nvalues:\n  ${IMAGE}`, '9.37.0') },
      'declare the awsRegion',
    ],
    [
      'reused values',
      {
        'install.sh':
          'helm upgrade ca autoscaler/cluster-autoscaler --version 9.46.6 --reuse-values --set image.tag=v1.32.7\n',
      },
      'stop reusing',
    ],
  ])('is refused above %s', async ([, files, instruction]) => {
    const { labels, edited, message } = await bumpOriginal(files);
    expect({ labels, edited }).toEqual({ labels: [UNSUPPORTED], edited: {} });
    expect(message).toContain(instruction);
  });
});

describe('helm_release', () => {
  const OLD_CHART = '"«9.37.0→9.54.0»"';
  const TAG = `  set = [{ name = "image.tag", value = "${OLD_TAG}" }]`;
  const PIN = 'yamlencode({\n    awsRegion = "us-east-1"\n  })';

  test.for([
    ['an input in a list', '{}', `[«→${PIN}, »yamlencode(var.extra)]`],
    ['a list of inputs', '[]', `«→concat([${PIN}], »var.extra«→)»`],
    ['a null input', '«null→["awsRegion: us-east-1\\n"]»', 'var.extra'],
  ])('gets a pin below %s', ([, defaultValue, values]) =>
    expectHclEdits(buildVariable('extra', defaultValue) + buildHclRelease(`${TAG}\n\n  values = ${values}`, OLD_CHART)),
  );

  test('gets quotes in a set entry', () =>
    expectHclEdits(
      buildHclRelease(
        `${TAG}\n\n  set_sensitive = [{ name = "rbac.serviceAccount.annotations.a", value = "«true→\\"true\\"»", type = "string" }]`,
      ),
    ));

  test.for(['reuse_values = true', 'values_from = ["site"]', 'set_wo = [{ name = "image.tag", value = "v1.31.0" }]'])(
    'is refused with %s',
    (argument) => expectHclRefusal(buildHclRelease(`  ${argument}`)),
  );
});

describe('the lablabs module', () => {
  const buildCall = (version, inputs) =>
    `module "scaler" {\n  source  = "lablabs/eks-cluster-autoscaler/aws"\n  version = "${version}"\n\n  ${inputs}\n}\n`;
  const SETTINGS = `settings = { "image.tag" = "${OLD_TAG}" }`;

  test.for([
    ['5.0.0', true],
    ['6.0.0', true],
    ['~> 6.0', false],
  ])('at %s needs a raise: %s', async ([version, isRaised]) => {
    const { outcomes } = await bumpFiles(splitEdits(buildCall(version, SETTINGS)).before);
    expect(outcomes[0].edits.map(({ action }) => action)).toEqual([
      'set the image tag to v1.35.2',
      ...(isRaised ? ['raise the chart to 9.54.0'] : []),
    ]);
  });

  test.for([
    'helm_postrender = { binary_path = "render" }',
    'helm_reuse_values = true',
    'argo_spec_override = { source = { targetRevision = "9.37.0" } }',
  ])('is refused with %s', (input) => expectHclRefusal(buildCall('6.1.0', input)));
});

describe('the outcome', () => {
  test('is blocked for an annotation on which the declared chart fails, which bump corrects', async () => {
    const files = buildRelease(`${VALUES}image: { tag: v1.35.2 }\n${buildAnnotation(`«"true"|'"true"'»`)}`, '9.54.0');
    expect(await checkFiles(resolveMarkers(files, 'before'))).toEqual(['blocked/invalid-chart-value']);
    await expectEdits(files);
  });

  test.for([
    ['9.61.0', 'v1.37.0'],
    ['9.62.0', '⟨unknown⟩'],
    ['9.43.x', '⟨unknown⟩'],
  ])('shows the default tag of chart %s as %s', async ([version, tag]) => {
    expect((await bumpOriginal(buildRelease(VALUES, version))).image.split(':').at(-1)).toBe(tag);
  });

  test("shows a module's default tag as unknown", async () => {
    const { image, edits } = await bumpOriginal({
      'main.tf':
        'module "addons" {\n  source = "aws-ia/eks-blueprints-addons/aws"\n  version = "1.16.0"\n  enable_cluster_autoscaler = true\n}\n',
    });
    expect(image).toMatch(/:⟨unknown⟩$/);
    expect(edits[0].reason).toBe("the module's default tag is not known to be the selected release");
  });

  test('names the newest known chart for a newer one, and does not block', async () => {
    const files = buildRelease(BASE_VALUES, '9.70.0');
    expect((await bumpOriginal(files)).findings).toContainEqual(
      expect.objectContaining({ code: 'not-checked', severity: 'warning', message: expect.stringContaining('9.61.0') }),
    );
    await expectEdits(files);
  });

  test('names a published chart for a range', async () => {
    const { edits } = await bumpOriginal(buildRelease(BASE_VALUES, '~9.43.2'));
    expect(edits.at(-1).reason).toContain('chart 9.43.3 does not allow');
  });

  test('does not deny what a RoleBinding in an unknown namespace grants', async () => {
    const bindInRelease = (rbac) => rbac.replace('namespace: kube-system', 'namespace: "{{ .Release.Namespace }}"');
    const { findings } = await bumpOriginal({
      'Chart.yaml': 'name: scaler\n',
      'templates/deployment.yaml': buildDeployment().replace(', namespace: kube-system', ''),
      'templates/cluster-role.yaml': bindInRelease(buildRbac()).replace(/^.*configmaps.*\n/m, ''),
      'templates/role.yaml': bindInRelease(buildRbac()).replaceAll('ClusterRole', 'Role'),
    });
    expect(findings.map(({ code }) => code).filter((code) => /rbac|not-checked/.test(code))).toEqual(['not-checked']);
  });
});
