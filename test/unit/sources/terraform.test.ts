// Which literal applies in a Terraform configuration, and how it is edited.
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { alignHcl } from '../../../src/sources/syntax/hcl/align.ts';
import { bumpFiles, checkFiles } from '../../support/sources.ts';
import {
  buildLocal,
  buildRelease,
  buildTagRelease,
  buildVariable,
  expectEdits,
  OLD_TAG,
  OLD_VERSION,
  splitEdits,
} from '../../support/terraform.ts';

const TAG_MAP = `{
    "1.30" = "v1.30.4"
    "1.31" = "v1.31.0"«→
    "1.35" = "v1.35.2"»
  }`;
const DEPLOYMENT = `kind: Deployment
metadata: { name: cluster-autoscaler, namespace: kube-system }
spec:
  template:
    spec:
      containers:
        - name: cluster-autoscaler
          command: [./cluster-autoscaler, --cloud-provider=aws]
          env: [{ name: AWS_REGION, value: eu-west-1 }]
          image: registry.k8s.io/autoscaling/cluster-autoscaler:`;

test.each(
  Object.entries({
    'a set entry, which overrides values': buildRelease(`  values = [yamlencode({ image = { tag = "v1.20.0" } })]
  set    = [{ name = "image.tag", value = "${OLD_TAG}" }]`),
    'a set_sensitive entry, which overrides set':
      buildRelease(`  set_sensitive = [{ name = "image.tag", value = "${OLD_TAG}" }]
  set           = [{ name = "image.tag", value = "v1.20.0" }]`),
    'the later values document': buildRelease(`  values = ["image: {tag: v1.20.0}", "image: {tag: ${OLD_TAG}}"]`),
    'a heredoc with an indented expression': buildRelease(`  values = [<<-EOT
    image:
      tag: ${OLD_TAG}
    tolerations:
      \${indent(2, yamlencode(module.config.tolerations))}
  EOT
  ]`),
    'a release without values': `resource "helm_release" "this" {
  name    = "ca"
  chart   = "cluster-autoscaler"
  version = "${OLD_VERSION}"«→

  values = [yamlencode({
    image = {
      tag = "v1.35.2"
    }
  })]»
}
`,
    'a tfvars line, which overrides the default': {
      'main.tf': buildVariable('tag', '"v1.20.0"') + buildTagRelease('var.tag'),
      'terraform.tfvars': 'tag = "v1.21.0"\n',
      'a.auto.tfvars': 'tag = "v1.22.0"\n',
      'b.auto.tfvars': `tag = "${OLD_TAG}"`,
    },
    'a tfvars.json entry': {
      'main.tf': buildVariable('tag', '"v1.20.0"') + buildTagRelease('var.tag'),
      'terraform.tfvars.json': `{ "tag": "${OLD_TAG}" }`,
    },
    'a .tofu file, which replaces the .tf file': {
      'main.tf': buildTagRelease('"v1.20.0"'),
      'main.tofu': buildTagRelease(`"${OLD_TAG}"`),
    },
    'a version after a literal v': buildLocal('tag', '"«1.31.0→1.35.2»"') + buildTagRelease('"v${local.tag}"'),
    'a file that holds the tag': {
      'main.tf': buildTagRelease('trimspace(file("${path.module}/TAG"))'),
      TAG: `${OLD_TAG}\n`,
    },
    'an optional() default': `variable "addon" {
  type    = object({ tag = optional(string, "${OLD_TAG}"), chart = optional(string, "${OLD_VERSION}") })
  default = {}
}
${buildTagRelease('var.addon.tag', 'var.addon.chart')}`,
    'the last map of merge()':
      buildLocal('addon', `merge({ tag = "v1.20.0", chart = "${OLD_VERSION}" }, { tag = "${OLD_TAG}" })`) +
      buildTagRelease('local.addon["tag"]', 'local.addon.chart'),
    'the fallbacks of try(), lookup() and coalesce()':
      buildVariable('addon', '{}') +
      buildTagRelease(`coalesce("", try(var.addon.tag, "${OLD_TAG}"))`, `lookup(var.addon, "chart", "${OLD_VERSION}")`),
    'a map by minor that stops early':
      buildLocal('tags', TAG_MAP) + buildTagRelease('local.tags[module.eks.cluster_version]'),
    'a map by minor with a fallback':
      buildLocal('tags', TAG_MAP) + buildTagRelease('lookup(local.tags, var.cluster_version, "v1.31.0")'),
    'a map of charts by minor':
      buildLocal('charts', '{ "1.31" = "9.46.6"«→, "1.35" = "9.54.0"» }') +
      buildTagRelease(`"${OLD_TAG}"`, 'local.charts[var.cluster_version]'),
    'only the chart, if the derived tag is right': buildTagRelease('"v${var.cluster_version}.2"', `"${OLD_VERSION}"`),
    'a map under a dynamic block':
      buildLocal('settings', `{ "image.tag" = "${OLD_TAG}"«, "extraArgs.parallel-drain" = true→» }`) +
      buildRelease(`  dynamic "set" {
    for_each = local.settings
    content {
      name  = set.key
      value = set.value
    }
  }`),
    'flags in set blocks': buildRelease(`  set {
    name  = "extraArgs.«max-empty-bulk-delete→max-scale-down-parallelism»"
    value = 5
  }

  set {
    name  = "«extraArgs.parallel-drain→image.tag»"
    value = «true→"v1.35.2"»
  }`),
    'flags in an object, which is realigned': buildRelease(`  values = [yamlencode({
    image = { tag = "${OLD_TAG}" }
    extraArgs = {
      v                     «→     »= 2 # verbosity
      «max-empty-bulk-delete→max-scale-down-parallelism» = 5 # nodes«
      parallel-drain        = true→»
    }
  })]`),
    'a template_file data source': {
      'main.tf': `data "template_file" "values" {
  template = file("values.tpl")
  vars     = { tag = "${OLD_TAG}" }
}
${buildRelease('  values = [data.template_file.values.rendered]')}`,
      'values.tpl': 'image:\n  tag: ${tag}\n',
    },
    'the documents of kubectl_file_documents': {
      'main.tf': `data "kubectl_file_documents" "this" {
  content = templatefile("cluster-autoscaler.tpl", { tag = "${OLD_TAG}" })
}
resource "kubectl_manifest" "this" {
  for_each  = data.kubectl_file_documents.this.manifests
  yaml_body = each.value
}
`,
      'cluster-autoscaler.tpl': `kind: ServiceAccount\n---\n${DEPLOYMENT}\${tag}\n`,
    },
    'a heredoc that split() divides': `locals {
  objects = <<EOT
kind: ServiceAccount
---
${DEPLOYMENT}${OLD_TAG}
EOT
}
resource "kubectl_manifest" "this" {
  for_each  = toset(split("---", local.objects))
  yaml_body = each.value
}
`,
    'a values document, if the list has a type that takes no new entry': `variable "set" {
  type    = list(object({ name = string, value = string, type = string }))
  default = []
}
${buildVariable('values', '[]')}${buildRelease('  set = var.set\n\n  values = «→concat([yamlencode({\n    image = {\n      tag = "v1.35.2"\n    }\n  })], »var.values«→)»')}`,
    'the unconditional list of concat()':
      buildVariable('debug', 'true') +
      buildRelease(
        '  set = concat([{ name = "a", value = "b" }«→, { name = "image.tag", value = "v1.35.2" }»], var.debug ? [{ name = "c", value = "d" }] : [])',
      ),
  }),
)('bump edits %s', (_, files) => expectEdits(files));

test('a .tf file as the path is not read as YAML', () =>
  expectEdits(
    buildRelease(`  values = [<<EOT\nautoDiscovery:\n  clusterName: prod\nimage:\n  tag: ${OLD_TAG}\nEOT\n  ]`),
    {
      path: 'main.tf',
    },
  ));

test('the root modules of other paths do not count towards the limit of parser steps', async () => {
  const padding = buildLocal('ports', `[${'443, '.repeat(300)}]`);
  const files = Object.fromEntries(
    Array.from({ length: 20 }, (_, index) => [`eks/${index}/main.tf`, padding + buildTagRelease('"v1.31.0"')]),
  );
  const options = { maxHclStepCount: 20_000 };
  expect(Object.keys((await bumpFiles(files, { ...options, path: 'eks/7' })).edited)).toEqual(['eks/7/main.tf']);
  await expect(bumpFiles(files, options)).rejects.toThrow('the HCL files together exceed the limit of 20000');
});

test('check does not pass a map of charts that lacks the minor', async () => {
  const content =
    buildLocal('charts', '{ "1.34" = "9.54.0" }') + buildTagRelease('"v1.35.2"', 'local.charts[var.cluster_version]');
  expect(await checkFiles({ 'main.tf': content })).toEqual(['blocked/unsupported-source']);
});

test('an assignment whose string continues on the next line is not aligned', () => {
  const content = 'a = 1\nlonger = "x${f(\n  1\n)}"\n';
  expect(alignHcl(content)).toBe(content);
});

const layouts = fc.record({
  form: fc.constantFrom('blocks', 'list', 'object'),
  hasTag: fc.boolean(),
  hasRejectedFlag: fc.boolean(),
  comment: fc.constantFrom('', ' # v1.31.0 é😀', ' // = {', ' /* ] */'),
  indentation: fc.constantFrom('  ', '\t', '    '),
  isAligned: fc.boolean(),
  lineEnding: fc.constantFrom('\n', '\r\n'),
  hasFinalNewline: fc.boolean(),
  hasByteOrderMark: fc.boolean(),
});

/** In the result, a tab stands for one level of indentation. */
function buildMarkedRelease({ form, hasTag, hasRejectedFlag, comment }) {
  const formatEntry = {
    blocks: (name, value, suffix) => `\n\tset {\n\t\tname = "${name}"\n\t\tvalue = "${value}"${suffix}\n\t}`,
    list: (name, value, suffix) => `\n\t\t{ name = "${name}", value = "${value}" },${suffix}`,
    object: (name, value, suffix) => `\n\t\t${name.replace(/\.(.*)/, ` = { $1 = "${value}" }`)}${suffix}`,
  }[form];
  const flag =
    form === 'object' ? 'extraArgs.«max-empty-bulk-delete→max-scale-down-parallelism»' : 'extraArgs.parallel-drain';
  const flagEntry = formatEntry(flag, '5', form === 'object' ? comment : '');
  const newTagEntry = form === 'object' ? '\n\t\timage = { tag = "v1.35.2" }' : formatEntry('image.tag', 'v1.35.2', '');
  const entries = [
    hasRejectedFlag ? (form === 'object' ? flagEntry : `«${flagEntry}→»`) : '',
    formatEntry('autoDiscovery.clusterName', 'prod', comment),
    hasTag ? formatEntry('image.tag', OLD_TAG, comment) : `«→${newTagEntry}»`,
  ].join('');
  const body = {
    blocks: entries,
    list: `\n\tset = [${entries}\n\t]`,
    object: `\n\tvalues = [yamlencode({${entries}\n\t})]`,
  }[form];
  return `resource "helm_release" "this" {\n\tchart = "cluster-autoscaler"${comment}\n\tversion = "«9.46.6→9.54.0»"${comment}\n\tname = "ca"${body}\n}`;
}

test('an edit of HCL changes no other text apart from alignment, and a second run changes nothing', () =>
  fc.assert(
    fc.asyncProperty(layouts, async (layout) => {
      const { indentation, lineEnding, hasFinalNewline, hasByteOrderMark, isAligned } = layout;
      const marked = `${hasByteOrderMark ? '\uFEFF' : ''}${buildMarkedRelease(layout)}${hasFinalNewline ? '\n' : ''}`;
      const { before, after } = splitEdits(marked.replaceAll('\t', indentation).replaceAll('\n', lineEnding));
      const original = isAligned ? alignHcl(before['main.tf']) : before['main.tf'];
      const { edited } = await bumpFiles({ 'main.tf': original });
      const actual = edited['main.tf'];

      // The layout of an inserted entry is free.
      const removeSpacing = (content) =>
        content.replace(layout.hasTag ? / +(?=[=#/])/g : /(?<="image.tag"),\s+|\s+/g, ' ');
      expect(removeSpacing(actual)).toBe(removeSpacing(after['main.tf']));
      expect(new Set(actual.match(/\r?\n/g))).toEqual(new Set([lineEnding]));
      expect(actual.endsWith('\n')).toBe(hasFinalNewline);
      expect(isAligned ? alignHcl(actual) : actual).toBe(actual);
      expect(await bumpFiles(edited)).toMatchObject({ labels: ['in-sync'], edited: {} });
    }),
    { seed: 135, numRuns: 60 },
  ));
