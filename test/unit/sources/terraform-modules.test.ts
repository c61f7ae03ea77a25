// The inputs of public Terraform modules, and Terragrunt units.
import { expect, test } from 'vitest';
import { checkFiles } from '../../support/sources.ts';
import {
  buildTagRelease,
  buildVariable,
  expectEdits,
  expectRefusal,
  OLD_TAG,
  OLD_VERSION,
} from '../../support/terraform.ts';

const BLUEPRINTS = 'aws-ia/eks-blueprints-addons/aws';
const LABLABS = 'lablabs/eks-cluster-autoscaler/aws';
const PARTICULE = 'particuleio/addons/kubernetes//modules/aws';

const buildCall = (source, version, inputs) =>
  `module "addons" {\n  source = "${source}"\n${version ? `\n  version = "${version}"\n` : ''}\n  ${inputs}\n}\n`;
const buildBlueprints = (version, options, source = BLUEPRINTS) =>
  buildCall(source, version, `enable_cluster_autoscaler = true\n\n  cluster_autoscaler = { ${options} }`);

const CHART = 'chart_version = "9.54.0"';
const SENSITIVE_TAG = '«→, set_sensitive = [{ name = "image.tag", value = "v1.35.2" }]»';

test.each(
  Object.entries({
    'blueprints 1.22, where a tag in values has no effect': buildBlueprints(
      '1.22.0',
      'values = ["image: {tag: v1.35.2}"]«→, image_tag_override = "v1.35.2", chart_version = "9.54.0"»',
    ),
    'blueprints 1.21, which ignores image_tag_override': buildBlueprints(
      '1.21.1',
      `${CHART}, image_tag_override = "v1.35.2"${SENSITIVE_TAG}`,
    ),
    'blueprints 1.21, where a tag in set may lose': buildBlueprints(
      '1.21.1',
      `${CHART}, set = [{ name = "image.tag", value = "v1.35.2" }]${SENSITIVE_TAG}`,
    ),
    'blueprints 1.24, where a tag in set applies': buildBlueprints(
      '1.24.0',
      `${CHART}, set = [{ name = "image.tag", value = "${OLD_TAG}" }]`,
    ),
    'a range of blueprints, with an input that all its versions read': buildBlueprints(
      '~> 1.0',
      `${CHART}${SENSITIVE_TAG}`,
    ),
    'a range of blueprints that allows image_tag_override': buildBlueprints(
      '~> 1.0',
      `${CHART}, image_tag_override = "${OLD_TAG}"`,
    ),
    'blueprints from Git': buildBlueprints(
      '',
      `${CHART}«→, image_tag_override = "v1.35.2"»`,
      'github.com/aws-ia/terraform-aws-eks-blueprints-addons?ref=v1.24.0',
    ),
    'lablabs settings, which override values': buildCall(
      LABLABS,
      '2.2.0',
      `values = "image: {tag: v1.20.0}"\n\n  settings = { "image.tag" = "${OLD_TAG}" }\n\n  helm_chart_version = "${OLD_VERSION}"`,
    ),
    'particuleio, whose version is the tag': buildCall(
      PARTICULE,
      '18.11.0',
      `cluster-autoscaler = { enabled = true, version = "${OLD_TAG}"«→, chart_version = "9.54.0"» }`,
    ),
    'a range of particuleio, without lowering the newest chart': buildCall(
      PARTICULE,
      '>= 18.0, != 19.0.0',
      `cluster-autoscaler = { enabled = true, version = "${OLD_TAG}" }`,
    ),
  }),
)('bump edits %s', (_, files) => expectEdits(files));

test.each(
  Object.entries({
    'a later major version': buildBlueprints('2.0.0', 'wait = true'),
    'a commit': buildBlueprints(
      '',
      'wait = true',
      'github.com/aws-ia/terraform-aws-eks-blueprints-addons?ref=0a1b2c3d',
    ),
    'a version that installs another chart': buildCall(LABLABS, '1.1.0', 'enabled = true'),
  }),
)('the default chart of %s is not assumed', (_, files) => expectRefusal(files));

test('a module whose autoscaler is disabled declares none', async () => {
  expect(await checkFiles({ 'main.tf': buildCall(BLUEPRINTS, '1.24.0', 'enable_cluster_autoscaler = false') })).toEqual(
    [],
  );
});

const MODULE = buildVariable('tag', '"v1.20.0"') + buildTagRelease('var.tag');
const buildUnit = (inputs, includedPath = 'find_in_parent_folders("root.hcl")') =>
  `include "root" {\n  path = ${includedPath}\n}\nterraform {\n  source = "../../modules//addon"\n}\ninputs = { ${inputs} }\n`;
const buildLayout = (rootInputs, unit) => ({
  'modules/addon/main.tf': MODULE,
  'live/root.hcl': `inputs = ${rootInputs}\n`,
  'live/prod/terragrunt.hcl': unit,
});

test.each(
  Object.entries({
    "the unit's input, which overrides an included one": buildLayout(
      '{ tag = "v1.21.0" }',
      buildUnit(`tag = "${OLD_TAG}"`),
    ),
    'the unit, and not an input that other units inherit': buildLayout(
      '{ tag = "v1.21.0" }',
      buildUnit('size = 1«→, tag = "v1.35.2"»'),
    ),
    'a tfvars file, which overrides the inputs': {
      ...buildLayout('{}', buildUnit('tag = "v1.21.0"')),
      'live/prod/terraform.tfvars': `tag = "${OLD_TAG}"\n`,
    },
    'a unit beside one that includes itself': {
      ...buildLayout('{}', buildUnit(`tag = "${OLD_TAG}"`)),
      'live/vpc/terragrunt.hcl': 'include {\n  path = "terragrunt.hcl"\n}\n',
    },
    'a unit that holds its module': { 'main.tf': MODULE, 'terragrunt.hcl': `inputs = { tag = "${OLD_TAG}" }\n` },
    'a unit beside one that reads a file outside the repository': {
      ...buildLayout('{ key = file("/key.pub") }', buildUnit(`tag = "${OLD_TAG}"`)),
      'live/vpc/terragrunt.hcl': buildUnit('size = 1').replace('../../modules//addon', 'tfr:///acme/vpc/aws'),
    },
  }),
)('with Terragrunt, bump edits %s', (_, files) => expectEdits(files));

test.each(
  Object.entries({
    'included inputs that are unknown': buildLayout('dependency.config.outputs', buildUnit('size = 1')),
    'an include that is unknown': buildLayout('{}', buildUnit('size = 1', 'get_env("ROOT")')),
    'a module in another repository': {
      'terragrunt.hcl': 'terraform {\n  source = "git::https://git.example.com/modules.git//cluster-autoscaler"\n}\n',
    },
  }),
)('with Terragrunt, bump refuses %s', (_, files) => expectRefusal(files));
