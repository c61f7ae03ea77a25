// The order, the conversions and the errors of HCL decide which literal gives the tag.
import { expect, test } from 'vitest';
import { bumpFiles, checkFiles } from '../../support/sources.ts';
import {
  buildLocal,
  buildRelease,
  buildTagRelease,
  expectEdits,
  expectRefusal,
  OLD_TAG,
} from '../../support/terraform.ts';

const [USED, UNUSED] = [`"${OLD_TAG}"`, '"v1.36.0"'];
const selectIf = (condition) => `${condition} ? ${USED} : ${UNUSED}`;

test.each([
  `[for tag in { b = ${UNUSED}, a = ${USED} } : tag][0]`,
  `[for key, tag in toset([${UNUSED}, ${USED}]) : key][0]`,
  `tolist(true ? [${UNUSED}, ${USED}] : toset(["x"]))[0]`,
  `true ? ${USED} : false ? ${UNUSED} : ${UNUSED}`,
  `false ? ${UNUSED} : true ? ${USED} : ${UNUSED}`,
  `try("\${{}.absent}" , ${USED})`,
  selectIf('true || false && false'),
  selectIf('"${1.30}!" == "1.3!"'),
  selectIf('(true ? 1 : "x") == "1"'),
  selectIf('tolist([]) != []'),
  selectIf('"\\u0076" == "v"'),
])('bump edits the literal that %s selects', (expression) => expectEdits(buildTagRelease(expression)));

test.each([
  ['string', '1', selectIf('var.input == "1"')],
  ['number', '"1.0"', selectIf('var.input == 1')],
  ['map(any)', '{ a = true, b = "x" }', selectIf('var.input.a == "true"')],
  ['set(string)', `[${UNUSED}, ${USED}]`, 'tolist(var.input)[0]'],
  ['list(object({ a = string }))', `[{ a = "", tag = ${UNUSED} }]`, `try(var.input[0].tag, ${USED})`],
  [`tuple([object({ tag = optional(string, ${USED}) })])`, '[{}]', `try(var.input[0].tag, ${UNUSED})`],
])('a value is converted to the type %s', (type, value, expression) =>
  expectEdits(`variable "input" {\n  type    = ${type}\n  default = ${value}\n}\n${buildTagRelease(expression)}`),
);

test('an indented heredoc keeps the indentation of an interpolated value', () =>
  expectEdits(
    buildLocal('image', `"image:\\n  tag: ${OLD_TAG}"`) +
      buildRelease('  values = [<<-EOT\n    ${local.image}\n  EOT\n  ]'),
  ));

const MINOR_ENTRY = 'local.tags[var.cluster_version]';

test.each([
  'contains(keys(local.tags), var.cluster_version)',
  `can(${MINOR_ENTRY})`,
  'lookup(local.tags, var.cluster_version, null) != null',
])('a map by minor behind the condition %s gets a new entry', (condition) =>
  expectEdits(
    buildLocal('tags', '{ "1.31" = "v1.31.0"«→, "1.35" = "v1.35.2"» }') +
      buildTagRelease(`${condition} ? ${MINOR_ENTRY} : "v1.30.4"`),
  ),
);

test('a value that every workspace has is known', async () => {
  const sites = buildLocal('sites', '{ test = { chart = "9.54.0" }, live = { chart = "9.54.0" } }');
  const content = sites + buildTagRelease('"v1.35.2"', 'local.sites[terraform.workspace].chart');
  expect(await checkFiles({ 'main.tf': content })).toEqual(['in-sync']);
});

test.each([
  'try(var.undeclared, "v1.35.2")',
  'try(["v1.35.2", {}.absent][0], "v1.31.0")',
  '(module.a.b ? { name = "v1.31.0" } : { name = "v1.35.2" }).name',
  'try((module.a.b ? { a = { tag = "v1.31.0" } } : { a = {} }).a.tag, "v1.35.2")',
  '[for item in toset([{ tag = "v1.35.2" }, { tag = "v1.31.0" }]) : item.tag][0]',
  '{ test = "v1.31.0", live = "v1.35.2" }[terraform.workspace]',
  '{ "1.31" = "v1.31.0", "1.35" = "v1.35.2" }[lower("1.31")]',
  'contains(keys({ "1.31" = "v1.31.0" }), var.cluster_version) ? "v1.35.2" : "v1.31.0"',
  'var.cluster_version == "1.31" ? "v1.31.0" : "v1.32.7"',
])('bump refuses %s', (expression) => expectRefusal(buildTagRelease(expression)));

test('bump refuses a dynamic block that may not exist', () =>
  expectRefusal(
    buildRelease(`  dynamic "set" {
    for_each = module.a.b ? [1] : []
    content {
      name  = "image.tag"
      value = "v1.35.2"
    }
  }`),
  ));

test.each([
  [
    buildLocal('tag', 'lower("SECRET")') + buildRelease('  values = ["image: {tag: v${local.tag}}"]'),
    /^main.tf:2: .* the expression lower\(\.\.\.\. Manually/,
  ],
  [
    buildLocal('tags', '{ "1.31" = "v1.31." }') +
      buildLocal('prefix', `contains(keys(local.tags), var.cluster_version) ? ${MINOR_ENTRY} : null`) +
      buildTagRelease('"${local.prefix}0"'),
    /^main.tf:2: .* local.tags. Add the entry for 1.35 to that map/,
  ],
])('a refusal names the expression inside a string (%#)', async (content, message) => {
  expect((await bumpFiles({ 'main.tf': content })).outcomes[0].message).toMatch(message);
});
