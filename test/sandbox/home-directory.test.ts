// With an empty or relative HOME, a checked-out repository must not be taken for the home directory.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect } from 'vitest';
import { test } from '../support/sandbox.ts';

const RESOLVE_ARGUMENTS = ['resolve', '--kubernetes-version', '1.35'];

describe.for(['', '.', '~'])('with HOME="%s"', (HOME) => {
  test('no bytecode is written to the working directory', async ({ realTimeSandbox: { directory, runCli } }) => {
    const initialPaths = readdirSync(directory);
    const env = { HOME, XDG_CACHE_HOME: HOME, NODE_COMPILE_CACHE: '' };
    expect(await runCli(RESOLVE_ARGUMENTS, { env })).toMatchObject({
      code: 0,
      stderr: HOME && 'warning: HOME is not an absolute path, so no file in the home directory is used.\n',
    });
    expect(readdirSync(directory)).toEqual(initialPaths);
  });

  test.for([
    ['.docker/config.json', 'invalid', RESOLVE_ARGUMENTS, 'config.json does not have the expected JSON format'],
    ['.kube/config', 'invalid', ['plan', 'prod', '--context', 'any'], 'config: expected a YAML mapping'],
    ['.aws/config', '[default]\nca_bundle = missing.pem', ['plan', 'prod'], 'missing.pem'],
  ])('%s is not read from the working directory', async ([path, content, args, errorText], { realTimeSandbox }) => {
    const homeDirectory = join(realTimeSandbox.directory, HOME);
    mkdirSync(dirname(join(homeDirectory, path)), { recursive: true });
    writeFileSync(join(homeDirectory, path), content);
    realTimeSandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.2' });
    realTimeSandbox.traffic.injectFault(
      { service: 'registry' },
      { status: 401, headers: { 'www-authenticate': 'Basic realm="any"' } },
    );

    async function readOutput(home) {
      const { stdout, stderr } = await realTimeSandbox.runCli(args, {
        env: { HOME: home, AWS_CONFIG_FILE: undefined },
      });
      return (stdout + stderr).replace(/\s+/g, ' ');
    }
    expect(await readOutput(homeDirectory)).toContain(errorText);
    expect(await readOutput(HOME)).not.toContain(errorText);
  });
});
