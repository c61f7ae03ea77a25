import { Worker } from 'node:worker_threads';
import { clockOffsetMs } from './clock.ts';
import type { Json } from './cluster/admin.ts';
import { COMPILE_CACHE_DIRECTORY } from './compile-cache.ts';
import type { HandlerResult } from './server.ts';

export type FunctionName = 'on-eks-event' | 'drift-check' | 'backfill' | 'worker';

export const getBundleUrl = (name: FunctionName): string =>
  new URL(`../dist/functions/${name}.js`, import.meta.url).href;

interface ThreadMessage {
  log?: string;
  result?: string;
  error?: string;
}

/** Runs the real bundles as Lambda does: each environment takes one invocation at a time and stays warm. */
export function createLambda(
  getFunctionConfig: (name: FunctionName) => { env: Record<string, string>; functionArn: string; bundleUrl: string },
) {
  const environments = new Map<Worker, { name: FunctionName; isBusy: boolean; isExpired?: boolean }>();
  const logs: Json[] = [];
  /** The lines that CloudWatch would turn into metrics. */
  const metrics: Json[] = [];
  let invocationCount = 0;

  function startThread(name: FunctionName): Worker {
    const { env, functionArn, bundleUrl } = getFunctionConfig(name);
    const workerData = { bundleUrl, functionArn, clockOffset: clockOffsetMs };
    const thread = new Worker(new URL('lambda-thread.ts', import.meta.url), {
      env: { NODE_COMPILE_CACHE: COMPILE_CACHE_DIRECTORY, AWS_LAMBDA_INITIALIZATION_TYPE: 'on-demand', ...env },
      workerData,
      execArgv: [],
    });
    thread.on(
      'message',
      ({ log }: ThreadMessage) => log && (log.startsWith('{"_aws"') ? metrics : logs).push(JSON.parse(log)),
    );
    return thread;
  }

  async function invoke(name: FunctionName, event: unknown): Promise<Json> {
    const [thread = startThread(name)] =
      [...environments].find(([, candidate]) => candidate.name === name && !candidate.isBusy) ?? [];
    const environment = { name, isBusy: true };
    invocationCount++;
    environments.set(thread, environment);

    const { promise, resolve, reject } = Promise.withResolvers<ThreadMessage>();
    const onMessage = (message: ThreadMessage) => message.log ?? resolve(message);
    const onExit = () => reject(new Error('The function was killed.'));
    thread.on('message', onMessage).on('error', reject).on('exit', onExit).postMessage({ event }, []);
    const { result = 'null', error } = await promise;
    thread.off('message', onMessage).off('error', reject).off('exit', onExit);
    environment.isBusy = false;
    if (error) throw new Error(error);
    return JSON.parse(result);
  }

  /** Terminates the threads of `functionName`, or all threads. The next invocation is a cold start. */
  async function kill(functionName?: FunctionName) {
    const threadsToTerminate = [...environments]
      .filter(([, { name }]) => name === (functionName ?? name))
      .map(([thread]) => thread);
    for (const thread of threadsToTerminate) environments.delete(thread);
    await Promise.all(threadsToTerminate.map((thread) => thread.terminate()));
  }

  /** Sends no response, and triggers the client's socket timeout immediately. */
  const timeoutResponse: HandlerResult = ({ socket }) => {
    for (const thread of environments.keys()) thread.postMessage({ timedOutPort: socket?.remotePort }, []);
  };

  /** Triggers the early timeout of each running invocation of `functionName`. False if each has already had it. */
  function expireDeadline(functionName: FunctionName): boolean {
    const running = [...environments].filter(
      ([, { name, isBusy, isExpired }]) => name === functionName && isBusy && !isExpired,
    );
    for (const [thread, environment] of running) {
      environment.isExpired = true;
      thread.postMessage({ expiresDeadline: true }, []);
    }
    return running.length > 0;
  }

  return {
    logs,
    metrics,
    invoke,
    getInvocationCount: () => invocationCount,
    kill,
    timeoutResponse,
    expireDeadline,
    [Symbol.asyncDispose]: () => kill(),
  };
}
