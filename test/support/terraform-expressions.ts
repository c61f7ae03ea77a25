// Seeded Terraform modules whose image tag passes through random constructs of the language, supported or not.
import * as fc from 'fast-check';

/** The arguments of the variables that have no value in the repository. */
export const EXTERNAL_INPUTS = { cluster_version: '1.35', is_enabled: true, site: 'b' };

// A rule is an expression in which ‹type› stands for another of that type. Each is valid for all its operands.
// prettier-ignore
const RULES = {
  tag: [
    '‹boolean› ? ‹tag› : ‹tag›',
    '‹boolean› ? ‹tag› : ‹boolean› ? ‹tag› : ‹tag›',
    '‹boolean› ? ‹tag› : ‹boolean› ? ‹tag› : ‹boolean› ? ‹tag› : ‹tag›',
    '‹boolean› ? ‹boolean› ? ‹tag› : ‹tag› : ‹tag›',
    '‹boolean› ? ‹tag› : ‹tag›', '‹boolean› ? ‹tag› : ‹tag›', '‹boolean› ? ‹tag› : ‹tag›',
    '(‹list›)[0]', '(‹list›).0', '(‹list›)["0"]', 'element(‹list›, 3)', 'element(‹list›, -1)', 'try((‹list›)[2], ‹tag›)',
    'one(slice(‹list›, 0, 1))', '[for key, value in ‹set› : key][0]', '[‹tag›, ‹tag›][‹index›]',
    '(‹map›).a', '(‹map›)["b"]', '(‹map›)[var.site]', 'lookup(‹map›, "c", ‹tag›)', 'try((‹map›).c, ‹tag›)',
    'lookup({ a = ‹tag› }, var.site, ‹tag›)', 'try({ a = ‹tag› }[var.site], ‹tag›)',
    '{ default = ‹tag›, live = ‹tag› }[terraform.workspace]',
    '(‹boolean› ? { name = ‹tag› } : { name = ‹tag› }).name',
    '(‹boolean› ? [{ name = ‹tag› }] : [{ name = ‹tag› }])[0].name',
    'try((‹boolean› ? { a = { tag = ‹tag› } } : { a = { other = "" } }).a.tag, ‹tag›)',
    'lookup(merge({ a = { tag = ‹tag› } }, ‹boolean› ? { a = { other = "" } } : {}).a, "tag", ‹tag›)',
    'lookup({ 1.30 = ‹tag›, "1.30" = ‹tag› }, tostring(‹number›), ‹tag›)',
    'coalesce("", null, ‹tag›, ‹tag›)', 'coalesce(‹boolean› ? null : ‹tag›, ‹tag›)',
    'try([‹tag›, {}.absent][0], ‹tag›)', 'try({ a = ‹tag›, b = [][0] }.a, ‹tag›)', 'try("${{}.absent}-x", ‹tag›)',
    'try([‹tag›, tonumber("x")][0], ‹tag›)', 'try(jsondecode(‹literal›), ‹tag›)', 'try(yamlencode(‹map›).a, ‹tag›)',
    'try((‹set›)[0], ‹tag›)', 'try(format("%s", ‹tag›, "surplus"), ‹tag›)', 'try(lookup(null, "a", ‹tag›), ‹tag›)',
    '"${‹tag›}"', '"v${trimprefix(‹tag›, "v")}"', '" ${~ ‹tag› ~} "', '"\\u0076${substr(‹tag›, 1, -1)}"',
    '"%{if ‹boolean›}${‹tag›}%{else}${‹tag›}%{endif}"', '"%{for item in [‹tag›]}${item}%{endfor}"',
    'trimspace(<<-EOT\n    ${‹tag›}\n  EOT\n)', 'chomp("${‹tag›}\\n")', 'trimsuffix("${‹tag›}-rc", "-rc")',
    'format("%s", ‹tag›)', 'format("%[2]s", ‹tag›, ‹tag›)', 'split(",", join(",", ‹list›))[0]',
    'split(",", join(",", ‹set›))[0]', 'split(":", "${var.site}:${‹tag›}")[1]',
    'replace(‹tag›, "_", ".")', 'replace(‹tag›, "/^x/", "")', 'replace(‹tag›, "v1.31", "v1.30")',
    'tostring(‹tag›)', 'nonsensitive(sensitive(‹tag›))', 'jsondecode(jsonencode(‹tag›))', 'yamldecode(yamlencode(‹tag›))',
    'yamldecode("tag: ${‹tag›}").tag', 'lower(‹tag›)', 'regex("v.*", ‹tag›)', 'base64decode(base64encode(‹tag›))',
    'coalesce(‹list›...)', '([{ tag = ‹tag› }, { tag = ‹tag› }][*].tag)[1]',
    '[for item in toset([{ tag = ‹tag› }, { tag = ‹tag› }]) : item.tag][0]',
    'lookup(‹minors›, var.cluster_version, ‹tag›)', 'try(‹minors›[var.cluster_version], ‹tag›)',
    'lookup(‹minors›, trim("1.31 ", " "), ‹tag›)',
    'var.cluster_version == "1.31" ? ‹tag› : var.cluster_version == "1.35" ? ‹tag› : ‹tag›',
    '"v${var.cluster_version}.2"', '"v1.${‹number›}.0"',
  ],
  boolean: [
    '!(‹boolean›)', '‹boolean› && ‹boolean›', '‹boolean› || ‹boolean›', '‹boolean› || ‹boolean› && ‹boolean›',
    '(‹boolean›) == (‹boolean›) && ‹boolean›', '!true == false', '1 < 2 == (‹boolean›)', '(‹boolean› ? ‹boolean› : ‹boolean›)',
    '‹number› == ‹number›', '‹number› < ‹number›', '‹number› >= ‹number›', '‹scalar› == ‹scalar›', '‹scalar› != ‹scalar›',
    '‹scalar› == ‹scalar›', '"${‹number›}!" == "1.3!"', 'tostring(‹scalar›) == "1"', '‹empty› == []', '‹empty› != ‹empty›',
    '(‹tag›) == (‹tag›)', '(‹tag›) != ""', '(‹tag›) == null', 'startswith(‹tag›, "v1.31")', 'endswith(‹tag›, ".2")',
    'strcontains(‹tag›, ".33.")', 'length(‹set›) > 2', 'length(‹map›) == 2', 'length(‹list›) > 2', 'length("é😀") == 2',
    'can((‹map›).c)', 'can([1, {}.absent][0])', 'contains(keys(‹map›), "c")', 'contains([‹scalar›], ‹scalar›)',
    'contains(keys(‹minors›), var.cluster_version)', 'can(‹minors›[var.cluster_version])',
    'var.is_enabled', 'tobool("false")', 'alltrue([‹boolean›])', 'anytrue([‹boolean›, ‹boolean›])',
  ],
  number: ['1 + 2 * 3', '-‹number›', '7 % 2', '1.0e1', 'tonumber("1.30")', 'max(‹number›, 2)', 'length(‹list›)'],
  index: ['‹boolean› ? 0 : 1', '2 - 1', 'length(‹set›) > 1 ? 1 : 0'],
  scalar: [
    '(‹boolean› ? 1 : "1")', '(‹boolean› ? true : "x")', 'coalesce(1, "x")', 'tolist([1, "x"])[0]',
    'tomap({ a = true, b = "x" }).a', '(‹boolean› ? { a = 1 } : { b = "x", a = 2 }).a', '(true ? 1 : var.site)',
    'concat(tolist([1]), tolist(["x"]))[0]', 'compact([1])[0]', 'yamldecode("1.0")', 'jsonencode(1)',
  ],
  empty: ['tolist([])', 'toset([])', 'compact([""])', '[for item in [] : item]', 'concat([], [])', '(true ? [] : ["x"])'],
  list: [
    '[‹tag›, ‹tag›]', '[‹tag›, ‹tag›, ‹tag›]', 'tolist(‹set›)', '[for item in ‹set› : item]', '[for item in ‹map› : item]',
    '[for key, item in ‹map› : item if key != "a"]', '[for index, item in concat(‹list›, ‹list›) : item if index > 0]',
    'values(‹map›)', 'keys({ (‹tag›) = 1, (‹tag›) = 2 })', 'concat([], ‹list›, ‹list›)', 'flatten([[], ‹set›, [‹list›]])',
    'compact(["", ‹tag›, ‹tag›])', 'coalescelist([], ‹list›)', '(‹boolean› ? ‹list› : ‹list›)',
    'tolist(‹boolean› ? ‹list› : ‹set›)', 'concat(‹boolean› ? [‹tag›] : [], ‹list›)',
    'sort(‹list›)', 'reverse(‹list›)', 'distinct(‹list›)', 'formatlist("%s", ‹list›)', '(‹list›)[*]',
  ],
  set: ['toset(‹list›)', 'toset(‹list›)', '(‹boolean› ? ‹set› : ‹set›)', 'setunion(‹set›, ‹set›)'],
  map: [
    '{ b = ‹tag›, a = ‹tag› }', '{ c = ‹tag›, "b" : ‹tag›, ("a") = ‹tag›, B = ‹tag› }', '{ b = ‹tag›, a = ‹tag›, a = ‹tag› }',
    '{ b = ‹tag›, a = ‹tag›, 10 = ‹tag›, 9 = ‹tag› }', '{ a = ‹tag›, b = ‹tag›, (var.site) = ‹tag› }',
    'merge(‹map›, ‹map›)', 'merge(‹map›, null, ‹boolean› ? { c = ‹tag› } : {})', 'merge([‹map›, ‹map›]...)', 'tomap(‹map›)',
    '{ for key, item in ‹map› : key => item if key != "c" }', '(‹boolean› ? ‹map› : ‹map›)',
    '{ for key, items in { for key, item in ‹map› : key => item... } : key => items[0] }',
    'zipmap(["b", "a"], [‹tag›, ‹tag›])', 'yamldecode(yamlencode(‹map›))', 'jsondecode(jsonencode(‹map›))',
  ],
  document: [
    'yamlencode({ image = { tag = ‹tag› } })', 'jsonencode({ image = { tag = ‹tag› } })', '"image: {tag: ${‹tag›}}"',
    'chomp(<<-EOT\n    image:\n      tag: ${jsonencode(‹tag›)}\n  EOT\n)',
    'chomp(<<-EOT\n    ${"image:\\n  tag: ${‹tag›}"}\n  EOT\n)',
    'chomp(<<-EOT\n    image:\n    %{ if ‹boolean› }\n      tag: ${‹tag›}\n    %{ else }\n      tag: ${‹tag›}\n    %{ endif }\n  EOT\n)',
    'templatefile("${path.module}/values.tftpl", { tag = ‹tag› })', '(‹boolean› ? ‹document› : ‹document›)',
    'yamlencode(merge({ image = { tag = ‹tag› } }, ‹boolean› ? { image = { tag = ‹tag› } } : {}))',
  ],
  documents: [
    '[‹document›]', '[‹document›, ‹document›]', '[for item in { b = ‹document›, a = ‹document› } : item]',
    'tolist(toset([‹document›, ‹document›]))', 'concat([‹document›], ‹boolean› ? [‹document›] : [])',
  ],
  assignments: [
    '[{ name = "image.tag", value = ‹tag› }]', '[{ name = "image.tag", value = ‹tag› }]',
    '[for name, value in { "image.tag" = ‹tag›, awsRegion = "eu-west-1" } : { name = name, value = value }]',
    '[for value in ‹list› : { name = "image.tag", value = value }]',
    '[for item in (‹boolean› ? [1] : []) : { name = "image.tag", value = ‹tag› }]',
  ],
};

// A variable's type, its default, and an expression in which @ stands for the variable.
// prettier-ignore
const VARIABLES = {
  tag: [
    ['string', '‹literal›', '@'],
    ['object({ tag = optional(string, ‹literal›) })', '{}', '@.tag'],
    ['object({ tag = optional(string, ‹literal›) })', '{ tag = null }', '@.tag'],
    ['object({ tag = optional(string, ‹literal›) })', '{ tag = ‹literal› }', '@.tag'],
    ['object({ tag = optional(string) })', '{}', 'try(@.tag, ‹tag›) == null ? ‹tag› : ‹tag›'],
    ['object({ a = optional(object({ tag = optional(string, ‹literal›) }), {}) })', '{}', '@.a.tag'],
    ['object({ a = optional(object({ tag = optional(string, ‹literal›) })) })', '{}', 'try(@.a.tag, ‹tag›)'],
    ['map(object({ a = string }))', '{ b = { a = "", tag = ‹literal› } }', 'try(@.b.tag, ‹tag›)'],
    ['tuple([object({ tag = optional(string, ‹literal›) })])', '[{}]', 'try(@[0].tag, ‹tag›)'],
  ],
  scalar: [
    ['string', '1', '@'], ['string', 'true', '@'], ['number', '"1.0"', '@'], ['bool', '"true"', '@'],
    ['map(any)', '{ a = 1, b = "x" }', '@.a'], ['list(string)', '[1]', '@[0]'], ['set(number)', '[10, 9, 1]', 'tolist(@)[0]'],
    ['object({ a = optional(string, 1) })', '{}', '@.a'], ['tuple([string, number])', '[1, "1"]', '@[0]'],
  ],
  empty: [['list(string)', '[]', '@'], ['set(string)', '[]', '@'], ['any', '[]', '@']],
  list: [['list(string)', '[‹literal›, ‹literal›]', '@'], ['set(string)', 'null', 'tolist(@ != null ? @ : [‹tag›, ‹tag›])']],
  set: [['set(string)', '[‹literal›, ‹literal›, ‹literal›]', '@']],
  map: [
    ['map(string)', '{ c = ‹literal›, b = ‹literal›, a = ‹literal› }', '@'],
    ['object({ b = string, a = string })', '{ c = ‹literal›, b = ‹literal›, a = ‹literal› }', '@'],
  ],
};

const LEAVES = {
  tag: ['‹literal›'],
  literal: ['v1.30.4', 'v1.31.0', 'v1.31.5', 'v1.32.7', 'v1.33.6', 'v1.34.5', 'v1.35.2'].map((tag) => `"${tag}"`),
  boolean: ['true', 'false'],
  number: ['1', '1.0', '1.3', '1.30', '10', '9'],
  index: ['0', '1'],
  scalar: ['1', '"1"', 'true', '"true"'],
  empty: ['[]'],
  list: ['[‹literal›, ‹literal›]'],
  set: ['toset([‹literal›, ‹literal›])'],
  map: ['{ b = ‹literal›, a = ‹literal› }'],
  minors: ['{ "1.31" = "v1.31.0", "1.33" = "v1.33.6" }', '{ "1.31" = "v1.31.0", "1.35" = "v1.35.2" }'],
  document: ['"image: {tag: v1.31.0}"'],
};

/** Returns the files of one module. `integers` is an iterator that makes its choices. */
function generateModule(integers) {
  const [blocks, variableLines] = [[], []];
  const choose = (options) => options[integers.next().value % options.length];
  const expand = (rule, depth) => rule.replaceAll(/‹(\w+)›/g, (_, type) => generateExpression(type, depth));

  function declareVariable([type, value, expression], depth) {
    const [name, input] = [`v${blocks.length}`, choose(['', '', expand(value, 0)])];
    blocks.push(`variable "${name}" {\n  type = ${expand(type, 0)}\n  default = ${expand(value, 0)}\n}`);
    if (input) variableLines.push(`${name} = ${input}\n`);
    return expand(expression, depth).replaceAll('@', `var.${name}`);
  }
  function declareLocal(expression) {
    blocks.push(`locals {\n  l${blocks.length} = ${expression}\n}`);
    return `local.l${blocks.length - 1}`;
  }
  function generateExpression(type, depth) {
    const form = choose(['rule', 'rule', 'rule', 'rule', 'local', 'variable', 'leaf']);
    if (LEAVES[type] && (depth <= 0 || form === 'leaf' || !RULES[type])) return expand(choose(LEAVES[type]), 0);
    if (form === 'variable' && VARIABLES[type]) return declareVariable(choose(VARIABLES[type]), depth - 1);
    const expression = expand(choose(RULES[type]), depth - 1);
    return form === 'local' ? declareLocal(expression) : expression;
  }

  const generateGuardedMap = () => {
    const map = declareLocal(generateExpression('minors', 0));
    const guard = choose([`contains(keys(${map}), var.cluster_version)`, `can(${map}[var.cluster_version])`]);
    return `[{ name = "image.tag", value = ${guard} ? ${map}[var.cluster_version] : ${generateExpression('tag', 1)} }]`;
  };
  const depth = choose([2, 3, 3, 4]);
  const [values, set] = choose([
    ...Array(8).fill(() => ['["image: {tag: v1.29.0}"]', generateExpression('assignments', depth)]),
    ...Array(5).fill(() => [generateExpression('documents', depth), '[]']),
    // The result shows the value of a condition.
    ...Array(6).fill(() => [
      '[]',
      expand('[{ name = "image.tag", value = ‹boolean› ? "v1.31.0" : "v1.32.7" }]', depth - 1),
    ]),
    () => ['[]', generateGuardedMap()],
  ])();
  const release = `resource "helm_release" "this" {
  name    = "cluster-autoscaler"
  chart   = "cluster-autoscaler"
  version = "9.54.0"
  values  = ${values}
  set     = ${set}
}`;
  const inputs = Object.keys(EXTERNAL_INPUTS).map((name) => `variable "${name}" {}`);
  return {
    'main.tf': `${[...inputs, ...blocks, release].join('\n')}\n`,
    'terraform.tfvars': variableLines.join(''),
    'values.tftpl': 'image:\n  tag: ${tag}',
  };
}

export async function generateModules(seed, count) {
  const iterators = await fc.sample(fc.noBias(fc.iterator(fc.nat(), { minLength: Infinity })), {
    seed,
    numRuns: count,
  });
  return iterators.map((integers) => generateModule(integers));
}
