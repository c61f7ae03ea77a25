// oxlint-disable-next-line import/no-nodejs-modules -- The configuration and the adapters share this reader.
import { closeSync, openSync, readSync } from 'node:fs';
import { createReadError, createSizeLimitError } from './errors.ts';

/** Reads at most `maxBytes` of `file`. An error calls the file `name`. */
export function readFileWithLimit(file: string, maxBytes: number, name = file): Buffer {
  try {
    // Reads until EOF, because a pipe has no size.
    const descriptor = openSync(file, 'r');
    using _ = { [Symbol.dispose]: () => closeSync(descriptor) };
    const bytes = Buffer.allocUnsafe(maxBytes + 1);
    for (let offset = 0; offset <= maxBytes;) {
      const byteCount = readSync(descriptor, bytes, offset, bytes.length - offset, null);
      if (byteCount === 0) return bytes.subarray(0, offset);
      offset += byteCount;
    }
    throw createSizeLimitError(maxBytes);
  } catch (error) {
    throw createReadError(name, error);
  }
}
