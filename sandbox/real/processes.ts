import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import pRetry from 'p-retry';
import { listenOnLoopback } from '../server.ts';

export async function findFreePort(): Promise<number> {
  const server = createServer();
  const port = await listenOnLoopback(server);
  await once(server.close(), 'close');
  return port;
}

/** Retries every 100 ms, for at most 60 s, until `attempt` stops throwing. */
export const waitUntil = <Result>(check: () => Promise<Result>): Promise<Result> =>
  pRetry(() => check().catch((cause) => Promise.reject(new Error(String(cause), { cause }))), {
    retries: 600,
    factor: 1,
    minTimeout: 100,
    maxRetryTime: 60_000,
  });

/** Starts a server and waits until `isReady` stops throwing. A timeout error includes the server's output. */
export async function startProgram(
  program: string,
  args: string[],
  checkReadiness: () => Promise<unknown>,
  options: SpawnOptions = {},
): Promise<AsyncDisposable> {
  const child = spawn(program, args, { env: {}, ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  const exited = once(child, 'exit');
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => (output = (output + text).slice(-4000)));

  async function stopProgram() {
    child.kill('SIGKILL');
    await exited;
  }

  try {
    await waitUntil(checkReadiness);
  } catch (cause) {
    await stopProgram();
    throw new Error(`${program} did not start:\n${output}`, { cause });
  }
  return { [Symbol.asyncDispose]: stopProgram };
}
