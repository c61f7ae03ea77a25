// Resolves the paths with which one file refers to others.
import { posix } from 'node:path';
import picomatch from 'picomatch';
import { InputError } from '../util/errors.ts';
import { formatExcerpt } from '../util/text.ts';
import type { SourceContext } from './context.ts';
import { createLocatedError, type SourceText, UNKNOWN } from './model/text.ts';
import { createMissing, getString, isUnknown, type Value } from './model/value.ts';
import { joinPath } from './paths.ts';

export const createReferenceError = ({ locate }: Value, message: string): InputError =>
  createLocatedError(locate(), message);

/** Resolves `reference` from `directory`. `ROOT_PATH` at its start stands for the repository's root. */
export function resolvePath(directory: string, reference: Value, relativePath = getString(reference) ?? ''): string {
  const path = joinPath(relativePath.startsWith(ROOT_PATH) ? '.' : directory, relativePath.replace(ROOT_PATH, '.'));
  if (posix.isAbsolute(relativePath) || path.split('/')[0] === '..')
    throw createReferenceError(
      reference,
      `${formatExcerpt(relativePath.replace(`${ROOT_PATH}/`, ''))} is outside the repository`,
    );
  return path;
}

export const ROOT_PATH = '⟨root⟩';

const MAX_COMBINATION_COUNT = 1000;

export function listCombinations<Item>(alternatives: Item[][]): Item[][] {
  if (alternatives.reduce((count, { length }) => count * length, 1) > MAX_COMBINATION_COUNT)
    throw new InputError(`A reference to files or generators has more than ${MAX_COMBINATION_COUNT} combinations.`);
  return alternatives.reduce<Item[][]>(
    (combinations, items) => combinations.flatMap((combination) => items.map((item) => [...combination, item])),
    [[]],
  );
}

export function matchPaths(paths: string[], pattern: string): string[] {
  const isMatch = picomatch(pattern.replaceAll(UNKNOWN, '*') || '.', { dot: true });
  return paths.filter((path) => isMatch(path));
}

/**
 * Reads the file that `reference` names. An unknown part of its path, such as an environment's name, matches each file
 * in turn. The result is one unknown value if there is no file.
 */
export function readReferencedFiles(
  context: SourceContext,
  directory: string,
  reference: Value,
  parse: (text: SourceText, path: string) => Value,
  relativePath = getString(reference) ?? '',
): Value[] {
  const pattern = resolvePath(directory, reference, relativePath);
  const isPattern = isUnknown(reference) && relativePath.replaceAll(UNKNOWN, '').length > '.yaml'.length;
  const values = (isPattern ? matchPaths(context.paths, pattern) : [pattern]).flatMap((path) => {
    const text = context.readFile(path);
    return text ? parse(text, path) : [];
  });
  return values.length > 0
    ? values
    : [createMissing(`the file ${formatExcerpt(pattern)}, which is not in the repository`, reference.locate)];
}
