// OpenTofu evaluates generated expressions before and after `bump`. TERRAFORM_CASE_COUNT and TERRAFORM_SEED select them.
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeRepository } from '../support/repository.ts';
import { bumpFiles, checkFiles } from '../support/sources.ts';
import { EXTERNAL_INPUTS, generateModules } from '../support/terraform-expressions.ts';
import { runTofu } from '../support/tofu.ts';

const CASE_COUNT = Number(process.env.TERRAFORM_CASE_COUNT ?? 300);
const SEED = Number(process.env.TERRAFORM_SEED ?? 1);
const BATCH_SIZE = 100;
const MIN_EDITED_SHARE = 0.5;
const TARGET_TAG = 'v1.35.2';

// The release's arguments become locals, and its tfvars file the module's arguments. `set` overrides `values`.
const TAG_OUTPUT = `output "tag" {
  value = reverse(concat(
    [for document in local.values : yamldecode(document).image.tag],
    [for entry in local.set : entry.value if entry.name == "image.tag"],
  ))[0]
}
`;

/** The tag that each of `modules` gives Helm, from one run of OpenTofu. */
async function evaluateTags(modules) {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'bump-terraform-'));
  const inputs = Object.entries(EXTERNAL_INPUTS).map(([name, value]) => `${name} = ${JSON.stringify(value)}\n`);
  const files = modules.flatMap((module, index) => [
    [`m${index}/main.tf`, module['main.tf'].replace('resource "helm_release" "this"', 'locals') + TAG_OUTPUT],
    [`m${index}/values.tftpl`, module['values.tftpl']],
    [
      `m${index}.tf`,
      `module "m${index}" {\nsource = "./m${index}"\n${inputs.join('')}${module['terraform.tfvars']}}\n`,
    ],
  ]);
  const output = `output "tags" {\nvalue = [${modules.map((_, index) => `module.m${index}.tag`).join()}]\n}\n`;
  const root = writeRepository({ directory: directory.path }, { ...Object.fromEntries(files), 'output.tf': output });
  await runTofu(['get', '-no-color'], root);
  await runTofu(['plan', '-no-color', '-out=plan'], root);
  return JSON.parse(await runTofu(['show', '-json', 'plan'], root)).planned_values.outputs.tags.value;
}

const listOtherMinorEntries = (files) => files['main.tf'].match(/"1\.3[13]" = "[^"]*"/g);

/** The results of `bump` and `check` for each of `modules`, and OpenTofu's tag before and after the edits. */
async function runBatch(modules) {
  const results = [];
  for (const before of modules) {
    const { outcomes, labels, edited } = await bumpFiles(before);
    const after = { ...before, ...edited };
    const checks = { before: await checkFiles(before), after: await checkFiles(after) };
    results.push({
      before,
      after,
      outcome: outcomes[0],
      label: labels.join(),
      isEdited: Object.keys(edited).length > 0,
      checks,
    });
  }
  const editedModules = results.filter(({ isEdited }) => isEdited).map(({ after }) => after);
  const tags = await evaluateTags([...modules, ...editedModules]);
  return results.map((result, index) => ({
    ...result,
    tagBefore: tags[index],
    tagAfter: tags[result.isEdited ? modules.length + editedModules.indexOf(result.after) : index],
  }));
}

const formatCase = ({ before }) => before['main.tf'] + before['terraform.tfvars'];

test(
  `OpenTofu confirms each result of bump and check on ${CASE_COUNT} modules from the seed ${SEED}`,
  { timeout: 600_000 + CASE_COUNT * 1000 },
  async () => {
    const modules = await generateModules(SEED, CASE_COUNT);
    const results = [];
    for (let start = 0; start < modules.length; start += BATCH_SIZE)
      results.push(...(await runBatch(modules.slice(start, start + BATCH_SIZE))));
    const { refusals = [], successes = [] } = Object.groupBy(results, ({ label }) =>
      label.startsWith('blocked/') ? 'refusals' : 'successes',
    );
    const editedCount = successes.filter(({ isEdited }) => isEdited).length;
    console.info({ editedCount, inSyncCount: successes.length - editedCount, refusedCount: refusals.length });

    for (const result of refusals) {
      expect.soft(result.after, formatCase(result)).toEqual(result.before);
      expect.soft(result.checks.before, formatCase(result)).not.toContain('in-sync');
    }
    for (const result of refusals.filter(({ label }) => label === 'blocked/unsupported-source')) {
      expect.soft(result.outcome.message, formatCase(result)).toMatch(/^[\w.]+:\d+: (?!.*depends on an expression\.)/);
    }
    for (const result of successes) {
      const label = result.isEdited ? 'drifted/plan' : 'in-sync';
      expect
        .soft(result, formatCase(result))
        .toMatchObject({ label, tagAfter: TARGET_TAG, checks: { before: [label], after: ['in-sync'] } });
      expect
        .soft(listOtherMinorEntries(result.after), formatCase(result))
        .toEqual(listOtherMinorEntries(result.before));
    }
    // For a map by minor that lacks the target's entry, an outcome shows the tag of the nearest entry.
    for (const result of results.filter(
      ({ before, label }) => label !== 'blocked/unsupported-source' && !listOtherMinorEntries(before),
    ))
      expect.soft(result.outcome.image.split(':')[1], formatCase(result)).toBe(result.tagBefore);
    expect(editedCount).toBeGreaterThanOrEqual(MIN_EDITED_SHARE * CASE_COUNT);
  },
);
