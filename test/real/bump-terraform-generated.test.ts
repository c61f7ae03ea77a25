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

// The release's arguments become locals, and its tfvars file the module's arguments. `set` wins over `values`.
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

test(
  `OpenTofu confirms each result of bump and check on ${CASE_COUNT} modules from the seed ${SEED}`,
  { timeout: 600_000 + CASE_COUNT * 1000 },
  async () => {
    const modules = await generateModules(SEED, CASE_COUNT);
    const counts = { edited: 0, inSync: 0, refused: 0 };
    for (let start = 0; start < modules.length; start += BATCH_SIZE) {
      const cases = [];
      for (const before of modules.slice(start, start + BATCH_SIZE)) {
        const { outcomes, labels, edited } = await bumpFiles(before);
        cases.push({
          before,
          after: { ...before, ...edited },
          outcomes,
          labels,
          isEdited: Object.keys(edited).length > 0,
        });
      }
      const editedCases = cases.filter(({ isEdited }) => isEdited);
      const tags = await evaluateTags([...cases.map(({ before }) => before), ...editedCases.map(({ after }) => after)]);

      for (const [index, { before, after, outcomes, labels, isEdited }] of cases.entries()) {
        const context = `case ${start + index}:\n${before['main.tf']}${before['terraform.tfvars']}`;
        const [checkLabel] = await checkFiles(before);
        if (checkLabel === 'in-sync') expect.soft(tags[index], context).toBe(TARGET_TAG);
        if (labels[0] === 'blocked/unsupported-source') {
          counts.refused++;
          expect.soft(after, context).toEqual(before);
          expect.soft(outcomes[0].message, context).toMatch(/^[\w.]+:\d+: (?!.*depends on an expression\.)/);
          continue;
        }
        counts[isEdited ? 'edited' : 'inSync']++;
        const tag = tags[isEdited ? cases.length + editedCases.indexOf(cases[index]) : index];
        expect.soft({ labels, tag, check: await checkFiles(after) }, context).toEqual({
          labels: [isEdited ? 'drifted/plan' : 'in-sync'],
          tag: TARGET_TAG,
          check: ['in-sync'],
        });
        expect.soft(listOtherMinorEntries(after), context).toEqual(listOtherMinorEntries(before));
        // A missing entry of a map by minor is reported with the nearest entry's tag.
        if (!listOtherMinorEntries(before)) expect.soft(outcomes[0].image.split(':')[1], context).toBe(tags[index]);
      }
    }
    console.info(counts);
    expect(counts.edited).toBeGreaterThanOrEqual(MIN_EDITED_SHARE * CASE_COUNT);
  },
);
