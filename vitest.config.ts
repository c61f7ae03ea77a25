import { defineConfig, type Plugin } from 'vitest/config';

/** Loads a `.wasm` file as its bytes, like the bundler's `binary` loader. */
const wasmBytes: Plugin = {
  name: 'wasm-bytes',
  enforce: 'pre',
  load: (id) =>
    id.endsWith('.wasm')
      ? `import { readFileSync } from 'node:fs'; export default readFileSync(${JSON.stringify(id)});`
      : null,
};

const common = {
  server: { deps: { inline: [/\.wasm$/] } },
  setupFiles: ['test/support/setup.ts'],
  env: { AWS_EC2_METADATA_DISABLED: 'true' },
};

// Without isolation, each worker imports the sandbox and its emulators once instead of once per file.
const shortTests = { ...common, isolate: false, testTimeout: 120_000, hookTimeout: 60_000 };

export default defineConfig({
  test: {
    globalSetup: ['test/support/build.ts'],
    maxWorkers: 2,
    projects: [
      {
        plugins: [wasmBytes],
        test: { ...shortTests, name: 'unit', include: ['test/unit/**/*.test.ts'] },
      },
      { plugins: [wasmBytes], test: { ...shortTests, name: 'sandbox', include: ['test/sandbox/*.test.ts'] } },
      { test: { ...shortTests, name: 'integration', include: ['test/integration/*.test.ts'] } },
      { test: { ...common, name: 'faults', include: ['test/faults/*.test.ts'], testTimeout: 1_800_000 } },
      {
        plugins: [wasmBytes],
        test: {
          ...common,
          name: 'real',
          include: ['test/real/*.test.ts'],
          // The first file to need a program installs it.
          fileParallelism: false,
          // .ci/run shares the CPU between this suite and the fault suite.
          testTimeout: 600_000,
          hookTimeout: 900_000,
        },
      },
    ],
  },
});
