// OpenTofu as an oracle: the Kubernetes objects that a configuration would apply, with no cluster and no registry.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { parseManifests } from '../../sandbox/cluster/handle.ts';
import { getToolPath } from '../../sandbox/real/tools.ts';
import { writeChart } from './chart.ts';
import { readRepository, writeRepository } from './repository.ts';

export async function runTool([environment, program], args, cwd) {
  const env = { PATH: getToolPath('opentofu', ''), HOME: cwd, CHECKPOINT_DISABLE: '1' };
  return (await promisify(execFile)(getToolPath(environment, program), args, { cwd, env })).stdout;
}

export const runTofu = (args, cwd) => runTool(['opentofu', 'tofu'], args, cwd);

/** Serves the test chart in each of `versions` on loopback. */
export async function startChartRepository(directory, versions) {
  const server = createServer(({ url }, response) => response.end(readFileSync(join(directory, basename(url)))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const charts = versions.map((version) => writeChart(join(directory, version), version));
  await runTool(['clients', 'helm'], ['package', ...charts], directory);
  await runTool(['clients', 'helm'], ['repo', 'index', '.'], directory);
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close() };
}

const listResources = (module) => [
  ...(module?.resources ?? []),
  ...(module?.child_modules ?? []).flatMap(listResources),
];

/**
 * Plans a copy of `repository` in `directory`. Each `helm_release` becomes a `helm_template`, which has the same
 * arguments and renders them. conda-forge has no kubectl provider, so `terraform_data` stands in for `kubectl_manifest`.
 */
export async function planObjects(
  repository,
  directory,
  { root = '.', helmProviderMajor = 3, chartUrl, publicModule },
) {
  const files = Object.entries(readRepository(repository)).map(([path, content]) => [
    path,
    content.replace(/source *= "(?:aws-ia|lablabs)\/.*\n *version.*/, 'source = "./public"'),
  ]);
  const allFiles = publicModule ? [...files, ['public/main.tf', publicModule]] : files;
  const copy = writeRepository(
    { directory },
    Object.fromEntries(
      allFiles.map(([path, content]) => [
        path,
        content
          .replaceAll('resource "helm_release"', 'data "helm_template"')
          .replaceAll('https://kubernetes.github.io/autoscaler', chartUrl)
          .replace(/"kubectl_manifest"(.*\n *)yaml_body/g, '"terraform_data"$1input'),
      ]),
    ),
  );
  const moduleDirectories = new Set(allFiles.flatMap(([path]) => (path.endsWith('.tf') ? join(copy, path, '..') : [])));
  const provider = allFiles.some(([, content]) => content.includes('helm_release'))
    ? `helm = { source = "registry.terraform.io/hashicorp/helm", version = "~> ${helmProviderMajor}.0" }`
    : 'kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }';
  for (const moduleDirectory of moduleDirectories)
    writeFileSync(join(moduleDirectory, 'providers.tf'), `terraform {\nrequired_providers {\n${provider}\n}\n}\n`);

  const cwd = join(copy, root);
  const pluginOptions = ['opentofu', 'helm-provider-2'].map((name) => `-plugin-dir=${getToolPath(name, '../plugins')}`);
  await runTofu(['init', ...pluginOptions], cwd);
  await runTofu(['plan', '-out=plan'], cwd);
  const plan = JSON.parse(await runTofu(['show', '-json', 'plan'], cwd));
  return [plan.prior_state?.values, plan.planned_values]
    .flatMap((values) => listResources(values?.root_module))
    .flatMap(({ type, values }) =>
      type.startsWith('kubernetes_') ? { kind: type, ...values } : parseManifests(values.manifest ?? values.input),
    );
}
