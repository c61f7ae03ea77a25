import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { buildPreloadEnvironment, test } from '../support/sandbox.ts';

const RESOLVE_ARGUMENTS = ['resolve', '--kubernetes-version', '1.35'];
const RESOLVED = { code: 0, stdout: expect.stringContaining(':v1.35.2'), stderr: '' };

test('only a command that makes requests loads the HTTP client', async ({ realTimeSandbox }) => {
  const env = buildPreloadEnvironment(
    `process.on('exit', () => console.error(process.moduleLoadList.includes('NativeModule https')));`,
  );
  const runs = await Promise.all([['--help'], RESOLVE_ARGUMENTS].map((args) => realTimeSandbox.runCli(args, { env })));
  expect(runs.map(({ stderr }) => stderr)).toEqual(['false\n', 'true\n']);
});

describe('the code cache', () => {
  const runInHome = (sandbox, args, HOME = sandbox.directory) =>
    sandbox.runCli(args, { env: { HOME, NODE_COMPILE_CACHE: undefined } });
  const listCacheFiles = ({ directory }) =>
    readdirSync(directory, { recursive: true })
      .filter((path) => /^\.cache\/eks-autoscaler-sync\/.*\/cli-/.test(path))
      .map((path) => join(directory, path));

  test('is written by the first run only', async ({ realTimeSandbox }) => {
    await runInHome(realTimeSandbox, RESOLVE_ARGUMENTS);
    const [file] = listCacheFiles(realTimeSandbox);
    const { mtimeMs } = statSync(file);
    expect(await runInHome(realTimeSandbox, RESOLVE_ARGUMENTS)).toMatchObject(RESOLVED);
    expect(statSync(file).mtimeMs).toBe(mtimeMs);
  });

  test('is not written by a run that fails', async ({ realTimeSandbox }) => {
    expect(await runInHome(realTimeSandbox, ['resolve'])).toMatchObject({ code: 1 });
    expect(listCacheFiles(realTimeSandbox)).toEqual([]);
  });

  test.for([
    ['empty', () => Buffer.alloc(0)],
    ['truncated', (bytes) => bytes.subarray(0, 100_000)],
    ['corrupt', (bytes) => bytes.fill(0xff, 1000, 100_000)],
  ])('is replaced if it is %s', async ([, damageBytes], { realTimeSandbox }) => {
    await runInHome(realTimeSandbox, RESOLVE_ARGUMENTS);
    const [file] = listCacheFiles(realTimeSandbox);
    const damagedBytes = damageBytes(readFileSync(file));
    writeFileSync(file, damagedBytes);
    expect(await runInHome(realTimeSandbox, RESOLVE_ARGUMENTS)).toMatchObject(RESOLVED);
    expect(readFileSync(file).equals(damagedBytes)).toBe(false);
  });

  test('is optional, so the home directory need not be writable', async ({ realTimeSandbox }) => {
    expect(await runInHome(realTimeSandbox, RESOLVE_ARGUMENTS, '/dev/null')).toMatchObject(RESOLVED);
  });
});
