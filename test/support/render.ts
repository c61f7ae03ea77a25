// Renders a repository with real programs before and after `bump --write`. Charts come from a repository on loopback.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempDisposableSync, mkdtempSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { loadAll } from 'js-yaml';
import { expect } from 'vitest';
import { getToolPath } from '../../sandbox/real/tools.ts';
import { writeChart } from './chart.ts';
import { readRepository, writeRepository } from './repository.ts';
import { REPOSITORY } from './yaml-sources.ts';

const CHART_VERSIONS = ['9.9.2', '9.37.0', '9.46.6', '9.54.0'];

/** `runTool` has Helm, Kustomize and helmfile on its PATH, and knows the repository as `autoscaler`. */
export async function startChartRepository() {
  const home = mkdtempDisposableSync(join(tmpdir(), 'chart-repository-'));
  const server = createServer(({ url }, response) => {
    readFile(join(home.path, basename(url))).then(
      (content) => response.end(content),
      () => response.writeHead(404).end(),
    );
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const toolDirectories = [getToolPath('clients', 'helm'), getToolPath('sources', 'kustomize')].map((path) =>
    dirname(path),
  );
  const env = {
    HOME: home.path,
    PATH: [...toolDirectories, process.env.PATH].join(':'),
    HELMFILE_UPGRADE_NOTICE_DISABLED: '1',
  };
  const runTool = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;

  await runTool(
    home.path,
    'helm',
    'package',
    ...CHART_VERSIONS.map((version) => writeChart(join(home.path, version), version)),
  );
  await runTool(home.path, 'helm', 'repo', 'index', '.', '--url', url);
  await runTool(home.path, 'helm', 'repo', 'add', 'autoscaler', url);
  return {
    url,
    runTool,
    stopServer: async () => {
      await server[Symbol.asyncDispose]();
      home.remove();
    },
  };
}

export const parseObjects = (text) => loadAll(text).filter(Boolean);

/** Separates what `bump` may change, the autoscaler's image, command and permissions, from everything else. */
function summarizeObjects(text) {
  const objects = parseObjects(text);
  const container = objects
    .flatMap(({ spec }) => spec?.template?.spec.containers ?? [])
    .find(({ name }) => name.endsWith('cluster-autoscaler'));
  const role = objects.find(({ kind }) => kind === 'ClusterRole');
  const { image, command } = container;
  const permissions = new Set(
    role.rules.flatMap(({ resources, verbs }) =>
      resources.flatMap((resource) => verbs.map((verb) => `${verb} ${resource}`)),
    ),
  );
  delete container.image;
  delete container.command;
  delete role.rules;
  return { image, command, permissions, objects };
}

/** `renderRepository` gets a copy of the repository, in which it may download charts. Returns the paths that changed. */
export async function expectIntendedRender(
  sandbox,
  files,
  renderRepository,
  { path = '.', expectedImage = `${REPOSITORY}:v1.35.2` } = {},
) {
  const root = writeRepository(sandbox, files);
  async function renderCopy() {
    const copy = mkdtempSync(join(sandbox.directory, 'copy-'));
    cpSync(root, copy, { recursive: true });
    return summarizeObjects(await renderRepository(copy));
  }
  const before = await renderCopy();
  const { code, stderr } = await sandbox.runCli([
    'bump',
    join('repo', path),
    '--kubernetes-version',
    '1.35',
    '--write',
  ]);
  expect(code, stderr).toBe(0);
  const after = await renderCopy();

  expect(after.objects).toEqual(before.objects);
  expect(after.image).not.toBe(before.image);
  expect(after.image).toEqual(expectedImage);
  expect(after.command.toSorted()).toEqual(
    before.command
      .filter((argument) => !argument.startsWith('--parallel-drain'))
      .map((argument) => argument.replace('max-empty-bulk-delete', 'max-scale-down-parallelism'))
      .toSorted(),
  );
  const required = ['volumeattachments', 'resourceclaims', 'resourceslices', 'deviceclasses'].map(
    (name) => `watch ${name}`,
  );
  expect([...before.permissions, ...required].filter((permission) => !after.permissions.has(permission))).toEqual([]);
  return Object.entries(readRepository(root))
    .filter(([file, content]) => content !== files[file])
    .map(([file]) => file)
    .toSorted();
}

/** Values that hold a flag to remove and one to rename, and that leave the region to the chart's default. */
export const OLD_VALUES = `autoDiscovery:
  clusterName: prod
extraArgs:
  parallel-drain: true
  max-empty-bulk-delete: 5
`;
