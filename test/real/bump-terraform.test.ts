// OpenTofu and Terragrunt evaluate each form before and after `bump --write`.
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { runCli } from '../../sandbox/cli.ts';
import { listChartRules } from '../support/chart.ts';
import { writeRepository } from '../support/repository.ts';
import { FORMS, IMAGE, TAG_MODULE } from '../support/tofu-forms.ts';
import { planObjects, runTofu, runTool, startChartRepository } from '../support/tofu.ts';

const createDirectory = () => mkdtempDisposableSync(join(tmpdir(), 'bump-terraform-'));
const chartDirectory = createDirectory();
const charts = await startChartRepository(chartDirectory.path, ['9.19.1', '9.35.0', '9.46.6', '9.54.0']);
afterAll(() => (charts.close(), chartDirectory.remove()));

async function runBump(repository, path) {
  const args = ['bump', path, '--kubernetes-version', '1.35', '--tag', 'v1.35.2', '--write'];
  const { code, stderr } = await runCli(args, { cwd: repository });
  expect(code, stderr).toBe(0);
}

/** `objects` as they must be on 1.35. */
const upgradeObjects = (objects) =>
  JSON.parse(JSON.stringify(objects), (key, value) => {
    if (key === 'image') return `${IMAGE}:v1.35.2`;
    if (key === 'rules') return listChartRules('9.54.0');
    if (key === 'rule') return [...value, expect.objectContaining({ api_groups: ['resource.k8s.io'] })];
    return key === 'command'
      ? value
          .filter((flag) => !flag.startsWith('--parallel-drain'))
          .map((flag) => flag.replace('max-empty-bulk-delete', 'max-scale-down-parallelism'))
      : value;
  });

test.concurrent.each(Object.entries(FORMS))('OpenTofu applies only the intended change to %s', async (_, form) => {
  using directory = createDirectory();
  const repository = writeRepository({ directory: directory.path }, form.files);
  const planRoot = (root) =>
    planObjects(repository, join(directory.path, 'copy'), { ...form, root, chartUrl: charts.url });
  await runTofu(['fmt', '-recursive'], repository);
  const before = await planRoot(form.root);
  const otherBefore = form.otherRoot && (await planRoot(form.otherRoot));
  expect(JSON.stringify(before)).toMatch(/cluster-autoscaler:v1\.(?:2\d|3[0-2])\./);

  await runBump(repository, form.root ?? '.');

  expect(await planRoot(form.root)).toEqual(upgradeObjects(before));
  expect(form.otherRoot && (await planRoot(form.otherRoot))).toEqual(otherBefore);
  expect(await runTofu(['fmt', '-check', '-recursive'], repository)).toBe('');
});

test('Terragrunt gives the new inputs to one unit only', async () => {
  using directory = createDirectory();
  const unit = `include "root" {
  path = find_in_parent_folders("root.hcl")
}

inputs = {
  name = basename(get_terragrunt_dir())
}
`;
  const repository = writeRepository(
    { directory: directory.path },
    {
      'modules/autoscaler/main.tf': TAG_MODULE,
      'root.hcl':
        'terraform {\n  source = "${get_parent_terragrunt_dir()}/modules//autoscaler"\n}\n\ninputs = {\n  tag = "v1.31.0"\n}\n',
      'prod/terragrunt.hcl': unit,
      'dev/terragrunt.hcl': unit,
    },
  );
  const runTerragrunt = (args, name) => runTool(['sources', 'terragrunt'], args, join(repository, name));
  const renderInputs = () =>
    Promise.all(
      ['prod', 'dev'].map(async (name) => JSON.parse(await runTerragrunt(['render', '--json'], name)).inputs),
    );
  const [prodBefore, devBefore] = await renderInputs();
  expect(prodBefore).toEqual({ name: 'prod', tag: 'v1.31.0' });

  await runBump(repository, 'prod');

  expect(await renderInputs()).toEqual([{ name: 'prod', tag: 'v1.35.2', chart: '9.54.0' }, devBefore]);
  expect(await runTerragrunt(['hcl', 'fmt', '--check'], '.')).toBe('');
});
