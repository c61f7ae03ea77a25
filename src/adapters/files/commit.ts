// A file tree at a commit on a Git host.
import { posix } from 'node:path';
import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import type { CommitFile, EditCommit, GitRepository } from '../../app/pull-requests/ports.ts';
import { type FileTree, MAX_FILE_BYTES, SKIPPED_DIRECTORY } from '../../sources/file-tree.ts';
import { createFileText, type SourceText } from '../../sources/model/text.ts';
import { isInside, joinPath } from '../../sources/paths.ts';
import { type EntryPointSummary, readSources } from '../../sources/reader.ts';
import { isConfigurationPath } from '../../sources/scan.ts';
import { createReadError, createSizeLimitError, InputError } from '../../util/errors.ts';
import { type Archive, MAX_KEPT_BYTES, readArchive } from './archive.ts';
import { decodeBytes, detectEncoding, encodeText } from './encoding.ts';

interface Snapshot extends Archive {
  /** Files that were read one by one. An archive applies `.gitattributes`, so only these are the commit's exact bytes. */
  blobs: Map<string, Promise<Buffer | undefined>>;
  summaries: Map<string, EntryPointSummary>;
  /** One read runs at a time, so that it uses the summaries of the previous one. */
  limitReads: LimitFunction;
}

const MAX_LINK_COUNT = 40;
const MAX_BLOB_COUNT = 100;
// The syntax trees must fit in a Lambda function of 512 MB.
const MAX_HCL_STEP_COUNT = 3_000_000;
const ENTRY_OVERHEAD_BYTES = 400;

/** By repository. Each holds one commit, so that a new commit does not keep its predecessor in memory. */
const snapshots = new LRUCache<string, { sha: string; snapshot: Promise<Snapshot> }>({
  maxSize: MAX_KEPT_BYTES / 2 + 1,
  sizeCalculation: () => 1,
});

function getSnapshot(repository: GitRepository, sha: string): Promise<Snapshot> {
  const cached = snapshots.get(repository.url);
  if (cached?.sha === sha) return cached.snapshot;
  const snapshot: Promise<Snapshot> = repository.readArchive(sha, readArchive).then(
    (archive) => {
      const byteCount = archive.keptByteCount + archive.entries.size * ENTRY_OVERHEAD_BYTES;
      snapshots.set(repository.url, { sha, snapshot }, { size: Math.min(byteCount + 1, snapshots.maxSize) });
      return { ...archive, blobs: new Map(), summaries: new Map(), limitReads: pLimit(1) };
    },
    (error: unknown) => {
      // A commit that exceeds a limit always will.
      if (!(error instanceof InputError)) snapshots.delete(repository.url);
      throw error;
    },
  );
  snapshots.set(repository.url, { sha, snapshot });
  return snapshot;
}

function resolveLinks(archive: Archive, path: string, linkCount = 0): string {
  const segments = path.split('/');
  for (const index of segments.keys()) {
    const link = segments.slice(0, index + 1).join('/');
    const target = archive.entries.get(link)?.linkTarget;
    if (target === undefined) continue;
    const resolved = joinPath(posix.dirname(link), target, ...segments.slice(index + 1));
    if (posix.isAbsolute(target) || resolved.split('/')[0] === '..')
      throw createReadError(path, 'it is a symbolic link that leaves the repository');
    if (linkCount === MAX_LINK_COUNT) throw createReadError(path, 'too many symbolic links');
    return resolveLinks(archive, resolved, linkCount + 1);
  }
  return path;
}

/** `readFile` adds a file that is not in memory to `missingPaths`, and treats it as absent. */
function createTree(
  archive: Archive,
  selectedPath: string,
  blobs: Map<string, Buffer | undefined>,
  missingPaths: Set<string>,
): FileTree {
  const { entries } = archive;
  const allPaths = [...entries.keys()].toSorted();
  const pathsByDirectory = Map.groupBy(allPaths, (path) => posix.dirname(path));
  const isSearched = (path: string): boolean => {
    const relativePath = isInside(selectedPath, path)
      ? path.slice(selectedPath === '.' ? 0 : selectedPath.length)
      : path;
    return !relativePath
      .split('/')
      .slice(0, -1)
      .some((name) => SKIPPED_DIRECTORY.test(name));
  };

  function readFile(path: string): SourceText | undefined {
    const realPath = resolveLinks(archive, path);
    const entry = entries.get(realPath);
    if (entry && entry.size > MAX_FILE_BYTES) throw createReadError(path, createSizeLimitError(MAX_FILE_BYTES));
    const bytes = blobs.get(realPath) ?? entry?.bytes;
    if (entry && !bytes && !blobs.has(realPath)) missingPaths.add(realPath);
    return bytes && createFileText(realPath, decodeBytes(bytes));
  }

  return {
    paths: allPaths.filter(isSearched),
    selectedPaths: new Set([selectedPath]),
    listDirectory: (directory) =>
      (pathsByDirectory.get(resolveLinks(archive, directory)) ?? []).map((path) =>
        posix.join(directory, posix.basename(path)),
      ),
    readFile,
    isUnrelated: (path) => !isConfigurationPath(path) && !entries.get(path)?.bytes,
  };
}

/** The reader is synchronous, so the edits are planned again whenever it needed a file that was not in memory. */
export const editCommit: EditCommit = async ({ repository, sha, path, minor }, planEdits) => {
  const snapshot = await getSnapshot(repository, sha);
  const { entries, summaries, limitReads } = snapshot;
  const selectedPath = resolveLinks(snapshot, path);
  if (!entries.keys().some((file) => isInside(selectedPath, file)))
    throw new InputError(`The path ${path} does not exist.`);

  const blobs = new Map<string, Buffer | undefined>();
  /** Returns true if the file is not what the reader saw. */
  async function loadBlob(file: string): Promise<boolean> {
    if (blobs.has(file)) return false;
    if (blobs.size === MAX_BLOB_COUNT)
      throw new InputError(`${path} refers to or changes more than ${MAX_BLOB_COUNT} files that are read one by one.`);
    const bytes = await snapshot.blobs
      .getOrInsertComputed(file, () => repository.readFile(sha, file))
      .catch((error: unknown) => {
        snapshot.blobs.delete(file);
        throw error;
      });
    blobs.set(file, bytes);
    const archivedBytes = entries.get(file)?.bytes;
    return bytes && archivedBytes ? !bytes.equals(archivedBytes) : bytes !== archivedBytes;
  }

  for (;;) {
    const missingPaths = new Set<string>();
    const tree = createTree(snapshot, selectedPath, blobs, missingPaths);
    const readTree = () =>
      readSources(tree, { minor, maxHclStepCount: MAX_HCL_STEP_COUNT, summaries }).then(
        (sources) => {
          // An entry point that lacked a file has an incomplete summary.
          if (missingPaths.size > 0) summaries.clear();
          return sources;
        },
        (error: unknown) => {
          summaries.clear();
          throw error;
        },
      );
    const plan = await limitReads(readTree)
      .then(planEdits)
      .catch((error: unknown) => (missingPaths.size > 0 ? undefined : Promise.reject(error)));
    const changes = missingPaths.size > 0 ? [] : (plan?.changes ?? []);
    let isStale = missingPaths.size > 0;
    for (const file of [...missingPaths, ...changes.map((change) => change.path)])
      if (await loadBlob(file)) isStale = true;
    if (!plan || isStale) continue;

    const files = changes.map(({ path: file, after }): CommitFile => {
      const originalBytes = blobs.get(file);
      const bytes = encodeText(after, originalBytes ? detectEncoding(originalBytes) : 'utf8');
      return { path: file, bytes, originalBytes, isExecutable: entries.get(file)?.isExecutable ?? false };
    });
    return { plan, files };
  }
};
