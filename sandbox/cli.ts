import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { clockOffsetMs } from './clock.ts';
import { COMPILE_CACHE_DIRECTORY } from './compile-cache.ts';

export const CLI_PATH = fileURLToPath(new URL('../dist/cli/bin.js', import.meta.url));

const PRELOAD_FLAGS = ['clock.ts', 'loopback-only.ts'].map((file) => `--import=${new URL(file, import.meta.url).href}`);

export interface CliOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  input?: string | Buffer;
  /** Replaces the default of `process.execPath` and CLI_PATH. */
  command?: string[];
}

/** Runs the built CLI in a child process, on the sandbox's clock and confined to loopback. */
export function runCli(args: string[], { env, cwd, input, command = [process.execPath, CLI_PATH] }: CliOptions = {}) {
  const [program = '', ...programArgs] = command;
  const child = spawn(program, [...programArgs, ...args], {
    cwd,
    env: {
      AWS_EC2_METADATA_DISABLED: 'true',
      NODE_COMPILE_CACHE: COMPILE_CACHE_DIRECTORY,
      SANDBOX_CLOCK_OFFSET_MS: String(clockOffsetMs[0]),
      SANDBOX_BLOCKED_HOSTS_FILE: process.env.SANDBOX_BLOCKED_HOSTS_FILE,
      ...env,
      NODE_OPTIONS: [...PRELOAD_FLAGS, env?.NODE_OPTIONS ?? ''].join(' '),
    },
  });
  // The CLI may exit before it has read all of `input`, which causes EPIPE.
  child.stdin.on('error', () => {}).end(input);
  const completion = Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  const result = completion.then(([stdout, stderr, [code]]) => ({
    stdout,
    stderr,
    code,
    json: () => JSON.parse(stdout),
  }));
  return Object.assign(result, { child });
}
