// Kustomize builds generated trees before and after `bump`. KUSTOMIZE_SEED and KUSTOMIZE_COUNT select the trees.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { getToolPath } from '../../sandbox/real/tools.ts';
import { generateTrees } from '../support/kustomize-trees.ts';
import { parseObjects } from '../support/render.ts';
import { bumpFiles, checkFiles } from '../support/sources.ts';

const seed = Number(process.env.KUSTOMIZE_SEED ?? 1);
const treeCount = Number(process.env.KUSTOMIZE_COUNT ?? 200);
// About 45% of the trees are edited, and as many have a construct that is refused.
const MIN_SUCCESS_SHARE = 0.35;
const kustomizePath = getToolPath('sources', 'kustomize');

/** Undefined if Kustomize rejects the tree. Each tree needs its own process, because `vars` and `openapi` are global. */
function buildTree(files) {
  using root = mkdtempDisposableSync(join(tmpdir(), 'kustomize-tree-'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root.path, path)), { recursive: true });
    writeFileSync(join(root.path, path), content);
  }
  const { status, stdout } = spawnSync(kustomizePath, ['build', 'prod'], {
    cwd: root.path,
    encoding: 'utf8',
    env: { GOGC: 'off', GOMAXPROCS: '1' },
  });
  return status === 0 ? parseObjects(stdout) : undefined;
}

/** Separates the autoscaler's images, flags and rules from everything that must not change. */
function summarizeObjects(objects) {
  const containers = objects.flatMap(({ spec }) => spec?.template.spec.containers ?? []);
  const autoscalers = containers.filter(({ image }) => image?.includes('cluster-autoscaler'));
  return {
    images: autoscalers.map(({ image }) => image),
    flags: autoscalers.flatMap(({ command = [], args = [] }) => [...command, ...args]),
    resources: objects.flatMap(({ rules = [] }) => rules.flatMap(({ resources }) => resources)),
    otherContainers: containers.filter((container) => !autoscalers.includes(container)),
    workloads: objects.filter(({ kind }) => kind === 'Deployment').map(({ metadata }) => metadata),
  };
}

async function expectRefusal(files, path, edited, message) {
  expect.soft(edited, message).toEqual({});
  expect.soft(new Set(await checkFiles(files, { path })), message).not.toEqual(new Set(['in-sync']));
}

async function confirmTree({ files, path }, description) {
  const { labels, edited, outcomes } = await bumpFiles(files, { path });
  const message = `${description}: ${JSON.stringify({ path, files, edited, outcomes })}`;
  expect.soft(labels, message).not.toEqual([]);
  if (labels.some((label) => label !== 'drifted/plan' && label !== 'in-sync')) {
    await expectRefusal(files, path, edited, message);
    return 'refused';
  }

  const before = buildTree(files);
  if (!before) return 'invalid';
  const editedFiles = { ...files, ...edited };
  const isEdited = Object.keys(edited).length > 0;
  const original = summarizeObjects(before);
  expect.soft(summarizeObjects((isEdited ? buildTree(editedFiles) : before) ?? []), message).toEqual({
    ...original,
    images: original.images.map((image) => expect.stringMatching(`^${image.split(':')[0]}:v1\\.35\\.2(?:@|$)`)),
    flags: original.flags.filter((flag) => flag !== '--parallel-drain'),
    resources: expect.arrayContaining([...original.resources, 'resourceslices']),
  });
  expect.soft(new Set(await checkFiles(editedFiles, { path })), message).toEqual(new Set(['in-sync']));
  return isEdited ? 'edited' : 'in-sync';
}

test('Kustomize confirms each success, and a refusal edits nothing', { timeout: 3000 * treeCount }, async () => {
  const counts = { edited: 0, 'in-sync': 0, refused: 0, invalid: 0 };
  for (const [index, tree] of (await generateTrees(seed, treeCount)).entries())
    counts[await confirmTree(tree, `Tree ${index} of seed ${seed}`)]++;
  console.info(counts);
  expect(counts.edited / treeCount).toBeGreaterThan(MIN_SUCCESS_SHARE);
  expect(counts.refused).toBeGreaterThan(0);
});
