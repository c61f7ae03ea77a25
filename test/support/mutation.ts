// Builds the worker with one function replaced, to show that a test detects the loss of that function's guard.
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildFunctionBundle } from '../../scripts/bundle.ts';

/**
 * Returns the URL of a worker in which the top-level function `functionName`, wherever it is in src/, has the body
 * `body`. The body can read its arguments from `args`, and call the replaced function as `original`.
 */
export async function buildMutantWorker(outputDirectory, functionName, body) {
  const declaration = new RegExp(`^(export )?((?:async )?function|const) ${functionName}\\b`, 'gm');
  const matchedPaths = [];

  function mutateFile({ path }) {
    if (!path.startsWith(resolve('src'))) return undefined;
    const contents = readFileSync(path, 'utf8').replaceAll(declaration, (_, exportKeyword, keyword) => {
      matchedPaths.push(path);
      const header = `${exportKeyword ?? ''}function ${functionName}(...args)`;
      return `${header} { const original = replacedFunction; ${body} }\n${keyword} replacedFunction`;
    });
    return { contents, loader: 'ts' };
  }

  await buildFunctionBundle({
    entryPoints: ['functions/worker.ts'],
    outdir: outputDirectory,
    outExtension: { '.js': '.mjs' },
    logLevel: 'error',
    plugins: [{ name: 'mutation', setup: (build) => build.onLoad({ filter: /\.ts$/ }, mutateFile) }],
  });
  if (matchedPaths.length !== 1) {
    throw new Error(
      `Expected 1 function named ${functionName} in the worker, found ${matchedPaths.length}: ${matchedPaths.join(', ')}`,
    );
  }
  return pathToFileURL(join(outputDirectory, 'worker.mjs')).href;
}
