// Finds the kustomizations that lead to the autoscaler.
import { posix } from 'node:path';
import type { EntryPointFinder, SourceContext } from '../../context.ts';
import { isInsideAny, joinPath } from '../../paths.ts';
import { buildDirectory, findKustomization, isKustomization } from './build.ts';

const relevantPathsByScan = new WeakMap<ReadonlySet<string>, Set<string>>();

/** The files that mention the autoscaler, and the kustomizations that name a path that leads to one. */
export const getRelevantPaths = (context: SourceContext): Set<string> =>
  relevantPathsByScan.getOrInsertComputed(context.candidatePaths, () => listRelevantPaths(context));

function listRelevantPaths(context: SourceContext): Set<string> {
  const relevantPaths = new Set(context.candidatePaths);
  const referrers = new Map<string, string[]>();
  for (const path of context.paths.filter(isKustomization)) {
    // Every token is tried as a path, which is faster than parsing and cannot fail.
    for (const token of context.peekFile(path)?.value.match(/[\w./-]+/g) ?? [])
      referrers.getOrInsert(joinPath(posix.dirname(path), token), []).push(path);
  }
  // A symbolic link to a directory is listed as a file, and was not searched.
  for (const path of context.paths) {
    if (referrers.has(path) && posix.extname(path) === '' && findKustomization(context, path)) relevantPaths.add(path);
  }
  for (const path of relevantPaths) {
    for (const referrer of referrers.get(isKustomization(path) ? posix.dirname(path) : path) ?? [])
      relevantPaths.add(referrer);
  }
  return relevantPaths;
}

export const findKustomizeEntryPoints: EntryPointFinder = (context) => {
  const { selectedPaths } = context;
  const relevantPaths = [...getRelevantPaths(context)];
  // If nothing selected leads to the autoscaler, a missing base may be the cause, and is reported.
  const fallbackPaths = relevantPaths.some((path) => isInsideAny(selectedPaths, path))
    ? []
    : context.paths.filter((path) => selectedPaths.has(path) || selectedPaths.has(posix.dirname(path)));
  const paths = [...relevantPaths, ...fallbackPaths].filter(isKustomization);
  return paths.map((path) => ({
    path,
    read: (current) => [{ resources: buildDirectory(current, posix.dirname(path)) }],
  }));
};
