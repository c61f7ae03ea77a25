// Runs `bump` and `check` in process, on a repository in memory.
import { posix } from 'node:path';
import { planBump } from '../../src/app/bump/bump.ts';
import { evaluateDeclaration } from '../../src/app/check/check.ts';
import { DEFAULT_SETTINGS } from '../../src/domain/model/settings.ts';
import { selectDeclarations } from '../../src/sources/edit/select-declarations.ts';
import { createFileText } from '../../src/sources/model/text.ts';
import { readSources } from '../../src/sources/reader.ts';

const NEW_DIGEST = `sha256:${'2'.repeat(64)}`;

const TAGS = new Map(['v1.32.7', 'v1.33.6', 'v1.34.5', 'v1.35.0', 'v1.35.2'].map((tag) => [tag, NEW_DIGEST]));

const ports = {
  log() {},
  getCatalog: async (repository) => ({
    repository,
    source: 'registry',
    listTags: async () => ({ kind: 'complete', tags: TAGS }),
    getManifest: async (tag) => (TAGS.has(tag) ? { kind: 'present', digest: NEW_DIGEST } : { kind: 'absent' }),
  }),
};

async function openSources(files, { path = '.', minor = 35, settings, ...options } = {}) {
  const paths = Object.keys(files).toSorted();
  const tree = {
    paths,
    selectedPaths: new Set([path]),
    listDirectory: (directory) => paths.filter((file) => posix.dirname(file) === directory),
    readFile: (file) => (Object.hasOwn(files, file) ? createFileText(file, files[file]) : undefined),
  };
  const request = { ports, minor, settings: { ...DEFAULT_SETTINGS, ...settings } };
  return { request, sources: await readSources(tree, { minor, ...options }) };
}

const formatLabel = ({ status, reason }) => (reason ? `${status}/${reason}` : status);

/** `files` maps each path to its content. `edited` holds the files that would change, and the newest 1.35 is v1.35.2. */
export async function bumpFiles(files, options = {}) {
  const { request, sources } = await openSources(files, options);
  const { outcomes, changes } = await planBump(request, sources, options.clusterName && [options.clusterName]);
  const edited = Object.fromEntries(changes.map(({ path, after }) => [path, after]));
  return { outcomes, labels: outcomes.map(formatLabel), edited };
}

/** Returns the `status/reason` of each declaration. */
export async function checkFiles(files, options) {
  const { request, sources } = await openSources(files, options);
  const { selected } = selectDeclarations(sources);
  return Promise.all(
    selected.map(async ({ declaration }) => formatLabel(await evaluateDeclaration(request, declaration))),
  );
}
