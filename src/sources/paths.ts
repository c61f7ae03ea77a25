// Operations on the paths of a file tree. None scans all of its paths, because most run once for each entry point.
import { posix } from 'node:path';
import { findPartitionIndex } from '../util/search.ts';

export const HCL_PATH = /\.(?:tf|tofu|tfvars|hcl)$/;
export const SCRIPT_PATH =
  /(?:^|\/)(?:Makefile|\.gitlab-ci\.yml|\.(?:github|gitlab|circleci)\/.*\.ya?ml)$|\.(?:sh|bash|mk)$/;

/** The result has no trailing slash. */
export const joinPath = (...parts: string[]): string => posix.join(...parts).replace(/\/$/, '');

/** The directories above `path`, nearest first. The last is `.`. */
export function listAncestors(path: string): string[] {
  const ancestors = [];
  for (let end = path.lastIndexOf('/'); end > 0; end = path.lastIndexOf('/', end - 1))
    ancestors.push(path.slice(0, end));
  return [...ancestors, '.'];
}

export const isInside = (parentPath: string, path: string): boolean =>
  parentPath === '.' || path === parentPath || path.startsWith(`${parentPath}/`);

export const isInsideAny = (parentPaths: ReadonlySet<string>, path: string): boolean =>
  parentPaths.has(path) || listAncestors(path).some((ancestor) => parentPaths.has(ancestor));

export const listPathsWithPrefix = (sortedPaths: string[], prefix: string): string[] =>
  sortedPaths.slice(
    findPartitionIndex(sortedPaths, (path) => path < prefix),
    findPartitionIndex(sortedPaths, (path) => path < prefix || path.startsWith(prefix)),
  );

export const hasPath = (sortedPaths: string[], path: string): boolean =>
  sortedPaths[findPartitionIndex(sortedPaths, (other) => other < path)] === path;

export function listPathsInside(sortedPaths: string[], parentPath: string): string[] {
  if (parentPath === '.') return sortedPaths;
  return hasPath(sortedPaths, parentPath) ? [parentPath] : listPathsWithPrefix(sortedPaths, `${parentPath}/`);
}
