// A file tree on disk.
import { createReadStream, existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, sep } from 'node:path';
import { getStreamAsBuffer, MaxBufferError } from 'get-stream';
import { type FileTree, MAX_FILE_BYTES, MAX_FILE_COUNT, SKIPPED_DIRECTORY } from '../../sources/file-tree.ts';
import { createFileText, type SourceText } from '../../sources/model/text.ts';
import { createReadError, createSizeLimitError, InputError } from '../../util/errors.ts';
import { decodeBytes } from './encoding.ts';

function isAncestor(directory: string, path: string): boolean {
  const relativePath = relative(directory, path);
  return relativePath.split(sep)[0] !== '..' && !isAbsolute(relativePath);
}

function findAncestor(directory: string, predicate: (ancestor: string) => boolean): string | undefined {
  if (predicate(directory)) return directory;
  return dirname(directory) === directory ? undefined : findAncestor(dirname(directory), predicate);
}

interface Directory extends FileTree {
  root: string;
}

/**
 * Opens the Git repository that holds `inputs`, in which `-` is standard input. Without one, only `inputs` are searched,
 * and references may reach as far as the working directory.
 */
export async function openDirectory(inputs: string[]): Promise<Directory> {
  const streams = new Map<string, SourceText>();
  const realPaths: string[] = [];
  for (const input of new Set(inputs)) {
    const stats = input === '-' ? undefined : statSync(input, { throwIfNoEntry: false });
    const name = input === '-' ? 'standard input' : input;
    if (stats?.isFile() || stats?.isDirectory()) realPaths.push(realpathSync(input));
    else streams.set(name, createFileText(name, decodeBytes(await readStream(input, name))));
  }

  const workingDirectory = realpathSync('.');
  const [start = workingDirectory] = realPaths.map((path) => (statSync(path).isDirectory() ? path : dirname(path)));
  const holdsInputs = (directory: string): boolean => realPaths.every((path) => isAncestor(directory, path));
  const commonAncestor = findAncestor(start, holdsInputs) ?? start;
  const gitRoot =
    realPaths.length > 0 ? findAncestor(commonAncestor, (directory) => existsSync(join(directory, '.git'))) : undefined;
  const root = gitRoot ?? (holdsInputs(workingDirectory) ? workingDirectory : commonAncestor);
  const getTreePath = (path: string): string => relative(root, path).replaceAll(sep, '/') || '.';
  const selectedPaths = new Set([...realPaths.map(getTreePath), ...streams.keys()]);

  const isSkipped = (path: string): boolean =>
    getTreePath(path)
      .split('/')
      .some((name) => name !== '.' && SKIPPED_DIRECTORY.test(name));
  const searchedPaths = gitRoot ? [root, ...realPaths.filter(isSkipped)] : realPaths;
  const entries = new Map(
    searchedPaths.flatMap((path) => listFiles(root, getTreePath(path), true)).map(({ path, isLink }) => [path, isLink]),
  );

  function readFile(path: string): SourceText | undefined {
    try {
      const file = join(root, path);
      const stats = statSync(file, { throwIfNoEntry: false });
      if (!stats?.isFile()) return undefined;
      // The listing follows no link, so a regular file in it is inside the repository.
      const realPath = entries.get(path) === false ? file : realpathSync.native(file);
      if (realPath !== file && !isAncestor(root, realPath))
        throw new Error('it is a symbolic link that leaves the repository');
      if (stats.size > MAX_FILE_BYTES) throw createSizeLimitError(MAX_FILE_BYTES);
      return createFileText(realPath === file ? path : getTreePath(realPath), decodeBytes(readFileSync(realPath)));
    } catch (error) {
      throw createReadError(path, error);
    }
  }

  const pathsByDirectory = new Map<string, string[]>();
  const readDirectory = (directory: string): string[] =>
    statSync(join(root, directory), { throwIfNoEntry: false })?.isDirectory()
      ? listFiles(root, directory, false)
          .map(({ path }) => path)
          .toSorted()
      : [];

  return {
    root,
    paths: [...streams.keys(), ...entries.keys()].toSorted(),
    selectedPaths,
    listDirectory: (directory) => pathsByDirectory.getOrInsertComputed(directory, readDirectory),
    readFile: (path) => streams.get(path) ?? readFile(path),
  };
}

/** Symbolic links are listed as files and are not followed. */
function listFiles(root: string, start: string, isRecursive: boolean): { path: string; isLink: boolean }[] {
  if (!statSync(join(root, start)).isDirectory()) return [{ path: start, isLink: false }];
  const files = [];
  const directories = [start];
  for (const directory of directories) {
    for (const entry of readdirSync(join(root, directory), { withFileTypes: true })) {
      const path = directory === '.' ? entry.name : `${directory}/${entry.name}`;
      if (!entry.isDirectory()) files.push({ path, isLink: entry.isSymbolicLink() });
      else if (isRecursive && !SKIPPED_DIRECTORY.test(entry.name)) directories.push(path);
    }
    if (files.length > MAX_FILE_COUNT)
      throw new InputError(`${join(root, start)} has more than ${MAX_FILE_COUNT} files.`);
  }
  return files;
}

async function readStream(input: string, name: string): Promise<Buffer> {
  try {
    return await getStreamAsBuffer(input === '-' ? process.stdin : createReadStream(input), {
      maxBuffer: MAX_FILE_BYTES,
    });
  } catch (error) {
    throw createReadError(name, error instanceof MaxBufferError ? createSizeLimitError(MAX_FILE_BYTES) : error);
  }
}
