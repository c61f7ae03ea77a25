// Reads a commit's archive as a stream, and keeps only the files that can declare an autoscaler.
import { Transform, type Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { extract, type Header } from 'tar-stream';
import { MAX_FILE_BYTES } from '../../sources/file-tree.ts';
import { isConfigurationPath, mentionsAutoscaler } from '../../sources/scan.ts';
import { InputError } from '../../util/errors.ts';
import { decodeBytes } from './encoding.ts';

interface ArchiveEntry {
  /** Undefined if the file was not kept. */
  bytes?: Buffer;
  size: number;
  isExecutable: boolean;
  linkTarget?: string;
}

export interface Archive {
  entries: Map<string, ArchiveEntry>;
  keptByteCount: number;
}

const MIB = 2 ** 20;
const MAX_UNPACKED_BYTES = 1024 * MIB;
export const MAX_KEPT_BYTES = 96 * MIB;
const MAX_FILE_COUNT = 200_000;
const MAX_DIRECTORY_COUNT = 200_000;
const MAX_PATH_BYTES = 32 * MIB;
// A larger file that is not YAML or HCL is data.
const MAX_SEARCHED_BYTES = MIB;

const createLimitError = (excess: string): InputError => new InputError(`The repository has more than ${excess}.`);
const createUnpackedSizeError = (): InputError => createLimitError(`${MAX_UNPACKED_BYTES / MIB} MiB of files`);

/** Returns a function that counts an entry, and throws if its header shows that the archive exceeds a limit. */
function createHeaderAssertion(): (header: Header) => void {
  let [fileCount, directoryCount, contentByteCount, pathByteCount] = [0, 0, 0, 0];
  return ({ name, type, size, linkname }) => {
    if (type === 'directory') directoryCount++;
    else fileCount++;
    contentByteCount += size;
    pathByteCount += Buffer.byteLength(name + (linkname ?? ''));
    if (fileCount > MAX_FILE_COUNT) throw createLimitError(`${MAX_FILE_COUNT} files`);
    if (directoryCount > MAX_DIRECTORY_COUNT) throw createLimitError(`${MAX_DIRECTORY_COUNT} directories`);
    if (contentByteCount > MAX_UNPACKED_BYTES) throw createUnpackedSizeError();
    if (pathByteCount > MAX_PATH_BYTES) throw createLimitError(`${MAX_PATH_BYTES / MIB} MiB of paths`);
  };
}

export async function readArchive(gzipped: Readable): Promise<Archive> {
  const archive: Archive = { entries: new Map(), keptByteCount: 0 };
  let unpackedByteCount = 0;
  const limitSize = new Transform({
    transform(chunk: Buffer, _encoding, callback) {
      unpackedByteCount += chunk.length;
      callback(unpackedByteCount > MAX_UNPACKED_BYTES ? createUnpackedSizeError() : null, chunk);
    },
  });

  const tar = extract();
  const assertHeader = createHeaderAssertion();
  async function readEntries(): Promise<void> {
    for await (const entry of tar) {
      assertHeader(entry.header);
      const { name, type, size, mode, linkname } = entry.header;
      const path = name.slice(name.indexOf('/') + 1);
      const isConfiguration = isConfigurationPath(path);
      const isSearched = type === 'file' && size <= (isConfiguration ? MAX_FILE_BYTES : MAX_SEARCHED_BYTES);
      // Not from the pool of small buffers, which would keep the discarded files in memory too.
      const bytes = Buffer.allocUnsafeSlow(isSearched ? size : 0);
      let offset = 0;
      for await (const chunk of entry) if (isSearched && Buffer.isBuffer(chunk)) offset += chunk.copy(bytes, offset);
      if (type !== 'file' && type !== 'symlink') continue;

      const isKept = isSearched && (isConfiguration || mentionsAutoscaler(decodeBytes(bytes)));
      archive.entries.set(path, {
        bytes: isKept ? bytes : undefined,
        size,
        isExecutable: (mode & 0o100) !== 0,
        linkTarget: type === 'symlink' ? linkname : undefined,
      });
      if (isKept) archive.keptByteCount += size;
      if (archive.keptByteCount > MAX_KEPT_BYTES) throw createLimitError(`${MAX_KEPT_BYTES / MIB} MiB of YAML and HCL`);
    }
  }
  await Promise.all([readEntries(), pipeline(gzipped, createGunzip({ chunkSize: 64 * 1024 }), limitSize, tar)]);
  return archive;
}
