import { createRequire, isBuiltin } from 'node:module';
import { build, type BuildOptions, type Plugin } from 'esbuild';

/** Importing a built-in module runs all of its lazy getters, which for node:http alone loads the whole of fetch. */
const requireBuiltIns: Plugin = {
  name: 'require-built-ins',
  setup(pluginBuild) {
    pluginBuild.onResolve({ filter: /^[\w:/]+$/ }, ({ path, kind }) =>
      kind === 'import-statement' && isBuiltin(path) ? { path, namespace: 'built-in', sideEffects: false } : undefined,
    );
    // The AWS SDK's HTTP handler imports this one dynamically, and reads its default export.
    pluginBuild.onResolve({ filter: /^node:http$/ }, ({ path, kind, importer }) =>
      kind === 'dynamic-import' && importer.includes('node-http-handler') ? { path, namespace: 'built-in' } : undefined,
    );
    pluginBuild.onLoad({ filter: /./, namespace: 'built-in' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
  },
};

const COMMON_OPTIONS: BuildOptions = {
  bundle: true,
  minify: true,
  platform: 'node',
  target: 'node26',
  // After tree shaking, the AWS SDK's ES modules are a third smaller than its CommonJS build.
  mainFields: ['module', 'main'],
  loader: { '.wasm': 'binary' },
  legalComments: 'external',
  logLevel: 'warning',
};

export const buildFunctionBundle = ({ plugins = [], ...options }: BuildOptions) =>
  build({
    ...COMMON_OPTIONS,
    format: 'esm',
    // Dynamic imports become separate chunks, which a cold start does not load.
    splitting: true,
    banner: { js: "import{createRequire}from'module';const require=createRequire(import.meta.url);" },
    plugins: [requireBuiltIns, ...plugins],
    ...options,
  });

const KUBECONFIG_LIBRARY = '@kubernetes/client-node/dist/config.js';

const resolveCliLibraries: Plugin = {
  name: 'resolve-cli-libraries',
  setup(pluginBuild) {
    pluginBuild.onResolve({ filter: /^[\w:/]+$/ }, ({ path }) =>
      isBuiltin(path) ? { path, external: true, sideEffects: false } : undefined,
    );
    // Only --kubeconfig needs this library, and every command would have to read its 1.2 MB.
    pluginBuild.onResolve({ filter: /^@kubernetes/ }, ({ path, kind }) =>
      path === KUBECONFIG_LIBRARY && kind !== 'entry-point' ? { path: './kubeconfig.js', external: true } : undefined,
    );
    // Its ES module declares a variable named `require`, which breaks the conversion to CommonJS.
    pluginBuild.onResolve({ filter: /^web-tree-sitter$/ }, ({ path }) => ({
      path: createRequire(import.meta.url).resolve(path),
    }));
  },
};

/** Bundles the CLI as one script, as its code cache requires. A dynamically imported module still runs on demand. */
export const buildCliBundle = (options: BuildOptions) =>
  build({
    ...COMMON_OPTIONS,
    entryPoints: { bin: 'src/cli/bin.ts', main: 'src/cli/main.ts', kubeconfig: KUBECONFIG_LIBRARY },
    format: 'cjs',
    supported: { 'dynamic-import': false },
    define: { 'import.meta.dirname': '__dirname' },
    plugins: [resolveCliLibraries],
    ...options,
  });
