// A directory of the repository that a Flux Kustomization or an Argo CD Application applies.
import { posix } from 'node:path';
import { formatExcerpt } from '../../../util/text.ts';
import { AUTOSCALER_NAME, createUnsupportedGroup, type ResourceGroup, type SourceContext } from '../../context.ts';
import type { Resource } from '../../model/declaration.ts';
import { UNKNOWN } from '../../model/text.ts';
import { getString, type Value } from '../../model/value.ts';
import { isInside, isInsideAny, listAncestors, listPathsInside } from '../../paths.ts';
import { matchPaths, resolvePath } from '../../references.ts';
import { parseResources } from '../../resources.ts';
import { buildDirectory, findKustomization, isKustomization } from './build.ts';
import { getRelevantPaths } from './entry-points.ts';
import { hasOverrides } from './overrides.ts';

export interface AppliedDirectory {
  /** An unknown part matches each directory in turn. */
  path: string;
  /** Has the `components`, `images` and `patches` of a kustomization. */
  overrides: Value;
  /** True if the caller changes the objects further. */
  hasPostProcessing?: boolean;
  isRecursive: boolean;
  locate: Value['locate'];
}

/** Both controllers resolve a path from the repository's root, even if it starts with a slash. */
export const resolveRootPath = (reference: Value): string =>
  resolvePath('.', reference, getString(reference)?.replace(/^\//, ''));

export function readAppliedDirectory(
  context: SourceContext,
  { path, overrides, hasPostProcessing, isRecursive, locate }: AppliedDirectory,
): ResourceGroup[] {
  const directories = findDirectories(context, path);
  if (directories.length === 0 && AUTOSCALER_NAME.test(path))
    return [createUnsupportedGroup(`the directory ${formatExcerpt(path)}, which is not in the repository`, locate)];

  const isModified = hasOverrides(overrides) || hasPostProcessing;
  return directories.flatMap((directory) => {
    // Without overrides, the selected files are their own entry points.
    const isSelected =
      isInsideAny(context.selectedPaths, directory) ||
      context.selectedPaths.values().some((other) => isInside(directory, other));
    if (isSelected && !isModified) context.addReference(directory);
    if ((isSelected && !isModified) || context.peekFile(posix.join(directory, 'Chart.yaml'))) return [];
    const paths = listAppliedPaths(context, directory, isRecursive);
    if (paths.length === 0) return [];
    const resources = findKustomization(context, directory) ? [] : paths.flatMap((file) => readObjects(context, file));
    return { resources: buildDirectory(context, directory, overrides, resources) };
  });
}

/** A path that names the autoscaler may also start from a subdirectory that is published as a repository of its own. */
function findDirectories({ paths }: SourceContext, path: string): string[] {
  if (listPathsInside(paths, path).length > 0) return [path];
  if (!path.includes(UNKNOWN) && !AUTOSCALER_NAME.test(path)) return [];
  const directories = [...new Set(paths.map((file) => posix.dirname(file)))];
  const matches = matchPaths(directories, path);
  return matches.length > 0 || !AUTOSCALER_NAME.test(path) ? matches : matchPaths(directories, `**/${path}`);
}

/** A subdirectory with a kustomization is built instead of searched. */
function listAppliedPaths(context: SourceContext, directory: string, isRecursive: boolean): string[] {
  const relevantPaths = getRelevantPaths(context);
  const paths = (isRecursive ? listPathsInside(context.paths, directory) : context.listDirectory(directory)).filter(
    (path) => /\.ya?ml$/.test(path) || isKustomization(path),
  );
  const builtDirectories = new Set(paths.filter(isKustomization).map((path) => posix.dirname(path)));
  const rootPaths = paths.filter(
    (path) =>
      !listAncestors(path)
        .slice(Number(isKustomization(path)))
        .some((ancestor) => builtDirectories.has(ancestor)),
  );
  if (!rootPaths.some((path) => relevantPaths.has(path))) return [];
  return rootPaths.filter((path) => relevantPaths.has(path) || context.matches.role.has(path));
}

function readObjects(context: SourceContext, path: string): Resource[] {
  if (isKustomization(path)) return buildDirectory(context, posix.dirname(path));
  const text = context.readFile(path);
  return text ? parseResources(text) : [];
}
