// A Terraform edit changes the autoscaler and nothing else, or is refused.
import { expect, test } from 'vitest';
import { bumpFiles } from '../../support/sources.ts';
import {
  buildLocal,
  buildRelease,
  buildTagRelease,
  buildVariable,
  expectEdits,
  expectRefusal,
  OLD_TAG,
  OLD_VERSION,
} from '../../support/terraform.ts';

const buildOtherRelease = (attribute) =>
  `resource "helm_release" "dns" {\n  chart = "external-dns"\n  ${attribute}\n}\n`;
const WRAPPER = `# Installs any chart, such as cluster-autoscaler.
variable "chart" {}
${buildVariable('chart_version', '"9.46.6"')}${buildVariable('values', '[]')}resource "helm_release" "this" {
  name    = var.chart
  chart   = var.chart
  version = var.chart_version
  values  = var.values
  set     = [{ name = "priorityClassName", value = "addon" }]
}
`;
const buildIteratedRelease = (charts, version) => `${buildLocal('charts', charts)}resource "helm_release" "this" {
  for_each = local.charts
  name     = each.key
  chart    = each.key
  version  = ${version}
  values   = [yamlencode({ replicaCount = 1 }), yamlencode(each.value.values)]
}
`;

test.each(
  Object.entries({
    'beside values that another release reads':
      buildLocal('common', '{ replicaCount = 2 }') +
      buildOtherRelease('values = [yamlencode(local.common)]') +
      buildRelease(
        '  values = [yamlencode(merge(local.common, { awsRegion = "eu-west-1"«→, image = { tag = "v1.35.2" }» }))]',
      ),
    'its own entry of a shared map':
      buildLocal('versions', `{ dns = "9.46.6", ca = "${OLD_VERSION}" }`) +
      buildOtherRelease('version = local.versions.dns') +
      buildTagRelease(`"${OLD_TAG}"`, 'local.versions["ca"]'),
    'its own instance of for_each': buildIteratedRelease(
      `{
    external-dns       = { version = "9.46.6", values = {} }
    cluster-autoscaler = { version = "${OLD_VERSION}", values = { a = 1«→, image = { tag = "v1.35.2" }» } }
  }`,
      'each.value.version',
    ),
    'the call of a generic module, and not its defaults': {
      'modules/helm/main.tf': WRAPPER,
      'main.tf': `${buildLocal('chart', '"cluster-autoscaler"')}module "addon" {
  source «→       »= "./modules/helm"
  chart  «→       »= local.chart
  values «→       »= ["image: {tag: ${OLD_TAG}}"]«→
  chart_version = "9.54.0"»
}
`,
    },
  }),
)('bump edits %s', (_, files) => expectEdits(files));

const buildEnvironment = (extraLine = '') => `module "autoscaler" {\n  source = "../../modules/addon"${extraLine}\n}\n`;
const MODULE = buildVariable('tag', '"v1.31.0"') + buildTagRelease('var.tag');

test('one environment overrides the default of a module that another also calls', () =>
  expectEdits(
    {
      'modules/addon/main.tf': MODULE,
      'envs/dev/main.tf': buildEnvironment(),
      'envs/prod/main.tf': buildEnvironment('«→\n  tag    = "v1.35.2"»'),
    },
    { path: 'envs/prod' },
  ));

test('a minor that the cluster also reads stands for the target, and is not edited', () =>
  expectEdits(
    `${buildLocal('k8s_version', '"1.31"')}resource "aws_eks_cluster" "this" {\n  version = local.k8s_version\n}\n${buildTagRelease('"v${local.k8s_version}.2"', `"${OLD_VERSION}"`)}`,
  ));

test('one tfvars file overrides a default', () =>
  expectEdits(
    { 'main.tf': MODULE, 'dev.tfvars': 'size = 1\n', 'prod.tfvars': 'size = 2«→\ntag  = "v1.35.2"»\n' },
    { path: 'prod.tfvars' },
  ));

test('one environment cannot change a literal of the module', () =>
  expectRefusal(
    { 'modules/addon/main.tf': buildTagRelease('"v1.31.0"'), 'envs/prod/main.tf': buildEnvironment() },
    'shared-source',
    { path: 'envs/prod' },
  ));

test.each(
  Object.entries({
    'a version that another release reads':
      buildVariable('chart', '"9.46.6"') +
      buildLocal('indirect', 'var.chart') +
      buildOtherRelease('version = local.indirect') +
      buildTagRelease('"v1.31.0"', 'var.chart'),
    'a version that the cluster reads': `${buildVariable('release', '"1.31.0"')}module "eks" {\n  source = "acme/eks/aws"\n  release = var.release\n}\n${buildTagRelease('"v${var.release}"')}`,
    "the cluster's version":
      buildVariable('kubernetes_version', '"1.31.0"') + buildTagRelease('"v${var.kubernetes_version}"'),
    'a registry that another release reads':
      buildLocal('registry', '"k8s.gcr.io"') +
      buildOtherRelease('repository = local.registry') +
      buildRelease(
        '  set = [{ name = "image.repository", value = "${local.registry}/autoscaling/cluster-autoscaler" }]',
      ),
    'a version that every instance of for_each has': buildIteratedRelease(
      '{ external-dns = { values = {} }, cluster-autoscaler = { values = {} } }',
      '"9.46.6"',
    ),
    'a minor that only the autoscaler reads':
      buildLocal('k8s_version', '"1.31"') + buildTagRelease('"v${local.k8s_version}.2"'),
    'values that every instance of for_each would get':
      'resource "helm_release" "this" {\n  for_each = toset(["cluster-autoscaler", "external-dns"])\n  name = each.key\n  chart = each.key\n}\n',
    'an archive of the chart':
      'resource "helm_release" "this" {\n  chart = "https://charts.example.com/cluster-autoscaler-9.46.6.tgz"\n}\n',
    'a map of prefixes':
      buildLocal('prefixes', '{ "1.31" = "v1.31." }') + buildTagRelease('"${local.prefixes[var.cluster_version]}0"'),
    'a map of patch numbers':
      buildLocal('patches', '{ "1.31" = "2" }') +
      buildTagRelease('"v${var.cluster_version}.${local.patches[var.cluster_version]}"'),
    "another minor's entry": buildLocal('tags', '{ "1.31" = "v1.31.0" }') + buildTagRelease('local.tags["1.31"]'),
    'a tag from a data source': buildTagRelease('data.external.tag.result.tag'),
    'a variable without a value': `variable "tag" {}\n${buildTagRelease('var.tag')}`,
    'an unknown condition': buildTagRelease('module.eks.is_new ? "v1.35.2" : "v1.31.0"'),
    'unknown values after the tag': buildRelease('  values = ["image: {tag: v1.35.2}", module.config.values]'),
    'an unknown map in merge()': buildTagRelease('merge({ tag = "v1.35.2" }, module.config.addon).tag'),
    'two set blocks for the tag': buildRelease(
      ['v1.31.0', 'v1.35.2'].map((tag) => `  set {\n    name = "image.tag"\n    value = "${tag}"\n  }`).join('\n'),
    ),
    'an attribute in ignore_changes': buildRelease(
      '  values = ["image: {tag: v1.31.0}"]\n  lifecycle {\n    ignore_changes = [values]\n  }',
    ),
    'a post-renderer': buildRelease(
      '  values = ["image: {tag: v1.35.2}"]\n  postrender = { binary_path = "./patch.sh" }',
    ),
    'an override file': {
      'main.tf': buildTagRelease('"v1.35.2"'),
      'override.tf': 'resource "helm_release" "this" {\n  version = "9.1.0"\n}\n',
    },
    'a provisioner':
      'resource "terraform_data" "this" {\n  provisioner "local-exec" {\n    command = "helm upgrade ca autoscaler/cluster-autoscaler"\n  }\n}\n',
    'a for_each that cannot be evaluated': `${buildLocal('charts', '{ ca = { chart = "cluster-autoscaler" } }')}resource "helm_release" "this" {\n  for_each = { for k, v in local.charts : k => v if module.flags.on[k] }\n  chart = each.value.chart\n}\n`,
    'an unknown module': 'module "addons" {\n  source = "acme/addons/aws"\n  enable_cluster_autoscaler = true\n}\n',
  }),
)('bump refuses %s', (_, files) => expectRefusal(files));

test.each([
  [
    'CDK',
    'lib/stack.ts',
    "import * as eks from 'aws-cdk-lib/aws-eks';\ncluster.addHelmChart('ca', { chart: 'cluster-autoscaler' });",
  ],
  ['Pulumi', '__main__.py', 'import pulumi_kubernetes as k8s\nk8s.helm.v3.Release("ca", chart="cluster-autoscaler")'],
  [
    'Terraform JSON',
    'main.tf.json',
    '{ "resource": { "helm_release": { "ca":\n{ "chart": "cluster-autoscaler" } } } }',
  ],
  ['jsonnet', 'ca.libsonnet', "{\n  image: 'registry.k8s.io/autoscaling/cluster-autoscaler:v1.35.2' }"],
])('a %s program is reported with its location and the change to make', async (name, path, content) => {
  await expectRefusal({ [path]: content });
  const { outcomes } = await bumpFiles({ [path]: content });
  expect(outcomes[0].message).toMatch(new RegExp(`^${path}:2: .*a ${name} program.*v1.35.2.*9.54.0`));
});

test('a role for the autoscaler, or a release in a comment, is not a declaration', async () => {
  const content = `module "role" {\n  source = "acme/iam/aws"\n  attach_cluster_autoscaler_policy = true\n}\n/*\n${buildTagRelease('"v1.31.0"')}*/\n`;
  expect((await bumpFiles({ 'main.tf': content })).labels).toEqual([]);
});

/** Each local refers to the one before it, and the last is `local.n${count}`. */
const buildChain = (count, first, buildNext) =>
  Array.from({ length: count + 1 }, (_, index) =>
    buildLocal(`n${index}`, index === 0 ? first : buildNext(`local.n${index - 1}`)),
  ).join('');
const DIGITS = '[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]';

test.each([
  [
    'a cycle of locals',
    buildLocal('a', 'local.b') + buildLocal('b', 'local.a') + buildTagRelease('local.a'),
    /main.tf:\d+: an expression refers to itself/,
  ],
  [
    'a cycle of modules',
    {
      'main.tf': 'module "cluster_autoscaler" {\n  source = "./a"\n}\n',
      'a/main.tf': 'module "root" {\n  source = "../"\n}\n',
    },
    /modules form a cycle/,
  ],
  [
    'a cycle of includes',
    {
      'cluster-autoscaler/terragrunt.hcl': 'include {\n  path = "../root.hcl"\n}\n',
      'root.hcl': 'include {\n  path = "cluster-autoscaler/terragrunt.hcl"\n}\n',
    },
    /Terragrunt files form a cycle/,
  ],
  [
    'a template that includes itself',
    { 'main.tf': buildTagRelease('templatefile("a.tpl", {})'), 'a.tpl': '${templatefile("a.tpl", {})}' },
    /refers to itself/,
  ],
  [
    'a file outside the repository',
    buildRelease('  values = [file("${path.module}/../values.yaml")]'),
    /main.tf:6: .*outside the repository/,
  ],
  ['an absolute path', buildRelease('  values = [file("/values.yaml")]'), /outside the repository/],
  ['invalid syntax', buildTagRelease('<tag>'), /main.tf:\d+: invalid HCL syntax/],
  ['deep nesting', buildTagRelease(`${'('.repeat(5000)}"v1"${')'.repeat(5000)}`), /nested more than/],
  [
    'a string that doubles',
    buildChain(20, `"${'x'.repeat(100)}"`, (name) => `"\${${name}}\${${name}}"`) + buildTagRelease('local.n20'),
    /more than 32 MiB/,
  ],
  [
    'a list that doubles',
    buildChain(20, '[""]', (name) => `concat(${name}, ${name})`) + buildRelease('  values = local.n20'),
    /more than 10000 items/,
  ],
  [
    'nested loops',
    buildLocal('digits', DIGITS) + buildRelease(`  values = ${'[for i in local.digits : '.repeat(9)}i${']'.repeat(9)}`),
    /expands to more than/,
  ],
  [
    'a map that doubles',
    buildChain(20, '{}', (name) => `merge(${name}, ${name})`) + buildRelease('  values = [yamlencode(local.n20)]'),
    /expands to more than/,
  ],
])('%s is an error', async (_, files, message) => {
  await expect(bumpFiles(typeof files === 'string' ? { 'main.tf': files } : files)).rejects.toThrow(message);
});

test('the patch number of a derived tag, which every minor shares, is not edited', async () => {
  const files = { 'main.tf': buildTagRelease('"v${var.cluster_version}.0"') };
  const { labels, edited } = await bumpFiles(files, { settings: { autoscalerImageTagOverride: 'v1.35.2' } });
  expect({ labels, edited }).toEqual({ labels: ['in-sync'], edited: {} });
});
