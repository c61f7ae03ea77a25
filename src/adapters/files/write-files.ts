import { randomUUID } from 'node:crypto';
import {
  accessSync,
  chmodSync,
  constants,
  existsSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import type { FileChange } from '../../sources/edit/diff.ts';
import { getErrorMessage, InputError } from '../../util/errors.ts';
import { decodeBytes, detectEncoding, encodeText } from './encoding.ts';

interface StagedFile {
  file: string;
  temporaryFile: string;
  /** Undefined for a new file. */
  originalBytes?: Buffer;
  isReplaced: boolean;
}

/** Writes all of `changes` below `root`, or none: no file is replaced until every new version is on disk. */
export function writeFiles(root: string, changes: FileChange[]): void {
  const stagedFiles: StagedFile[] = [];
  try {
    for (const { path, before, after } of changes) {
      const file = join(root, path);
      const originalBytes = existsSync(file) ? readFileSync(file) : undefined;
      if ((originalBytes && decodeBytes(originalBytes)) !== before)
        throw new Error(`${path} was modified after it was read`);
      if (originalBytes) accessSync(file, constants.W_OK);
      const temporaryFile = join(dirname(file), `.${randomUUID()}.tmp`);
      stagedFiles.push({ file, temporaryFile, originalBytes, isReplaced: false });
      const mode = originalBytes && statSync(file).mode;
      writeFileSync(temporaryFile, encodeText(after, originalBytes ? detectEncoding(originalBytes) : 'utf8'), {
        flag: 'wx',
        mode,
        flush: true,
      });
      // The umask applies to a new file's mode.
      if (mode) chmodSync(temporaryFile, mode);
    }
    for (const staged of stagedFiles) {
      renameSync(staged.temporaryFile, staged.file);
      staged.isReplaced = true;
    }
  } catch (error) {
    for (const { file, temporaryFile, originalBytes, isReplaced } of stagedFiles) {
      if (isReplaced && originalBytes) writeFileSync(file, originalBytes);
      else rmSync(isReplaced ? file : temporaryFile, { force: true });
    }
    throw new InputError(`No file was changed, because a write failed: ${getErrorMessage(error)}`);
  }
}
