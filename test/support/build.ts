import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { COMPILE_CACHE_DIRECTORY } from '../../sandbox/compile-cache.ts';

// The tests run the bundles, so the bundles must be built from the current source.
export function setup() {
  if (process.env.KEEP_BUILD) return;
  // Chunk names contain a content hash, so the entries of earlier builds would accumulate.
  rmSync(COMPILE_CACHE_DIRECTORY, { recursive: true, force: true });
  execFileSync(process.execPath, ['scripts/build.ts'], { stdio: 'inherit' });
}
