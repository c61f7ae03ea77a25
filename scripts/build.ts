import { chmodSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { buildCliBundle, buildFunctionBundle } from './bundle.ts';

rmSync('dist', { recursive: true, force: true });

await Promise.all([
  buildCliBundle({ outdir: 'dist/cli' }),
  // One build per function: with shared chunks, each function would load code that only another uses.
  ...readdirSync('functions').map((file) =>
    buildFunctionBundle({ entryPoints: [`functions/${file}`], outdir: 'dist/functions' }),
  ),
]);

writeFileSync('dist/cli/package.json', '{ "type": "commonjs" }\n');
writeFileSync('dist/functions/package.json', '{ "type": "module" }\n');
chmodSync('dist/cli/bin.js', 0o755);
