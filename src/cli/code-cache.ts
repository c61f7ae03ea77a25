// Node's compile cache is written before a module runs, so it lacks every function that V8 compiles on its first call.
// This cache is written afterwards, which nearly halves the time of a short command.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire, enableCompileCache, getCompileCacheDir } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';

const CHECKSUM_BYTES = 4;

/** The cache is optional, so a missing file or a read-only or missing home directory is no error. */
function ignoreError<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Not the default directory, because another user could create that and supply code. NODE_COMPILE_CACHE overrides it. */
function getCacheFile(cacheKey: string): string | undefined {
  enableCompileCache(join(homedir(), '.cache', 'eks-autoscaler-sync'));
  const directory = getCompileCacheDir();
  return directory && join(directory, `cli-${cacheKey}`);
}

/** Runs the CommonJS `file` with the bytecode of the first run under `cacheKey` that did not exit with 1. */
export function runWithCodeCache(file: string, cacheKey: string): void {
  const source = readFileSync(file);
  // V8 checks neither the source's content nor the integrity of the bytecode.
  const computeChecksum = (bytecode: Buffer): Buffer =>
    Buffer.from(Uint32Array.of(crc32(bytecode, crc32(source))).buffer);

  const cacheFile = ignoreError(() => getCacheFile(cacheKey));
  const entry = cacheFile === undefined ? undefined : ignoreError(() => readFileSync(cacheFile));
  const isValid = entry?.subarray(0, CHECKSUM_BYTES).equals(computeChecksum(entry.subarray(CHECKSUM_BYTES)));
  const script = new Script(`(function (require, __filename, __dirname) {${source.toString()}\n})`, {
    filename: file,
    cachedData: isValid ? entry?.subarray(CHECKSUM_BYTES) : undefined,
  });

  process.on('exit', (exitCode) => {
    if (cacheFile === undefined || script.cachedDataRejected === false || exitCode === 1) return;
    const bytecode = script.createCachedData();
    ignoreError(() => writeFileSync(cacheFile, Buffer.concat([computeChecksum(bytecode), bytecode])));
  });
  script.runInThisContext()(createRequire(file), file, dirname(file));
}
