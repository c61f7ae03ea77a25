// The abort signal of the current Lambda invocation. Clients and caches outlive an invocation, so they read it per call.
import { AsyncLocalStorage } from 'node:async_hooks';

const signalStorage = new AsyncLocalStorage<AbortSignal>();

/** `signal` applies to all that `operation` starts, including whatever is still pending in a later invocation. */
export const runWithAbortSignal = <Result>(signal: AbortSignal, operation: () => Result): Result =>
  signalStorage.run(signal, operation);

/** Undefined in the CLI. */
export const getAbortSignal = (): AbortSignal | undefined => signalStorage.getStore();

/** Rejects as soon as the signal aborts, even if `operation` ignores the abort or converts it to a result. */
export async function rejectOnAbort<Result>(operation: () => Promise<Result>): Promise<Result> {
  const signal = getAbortSignal();
  if (!signal) return operation();
  signal.throwIfAborted();
  const { promise, resolve, reject } = Promise.withResolvers<Result>();
  const rejectWithReason = (): void => reject(signal.reason);
  signal.addEventListener('abort', rejectWithReason);
  try {
    operation().then(resolve, reject);
    return await promise;
  } finally {
    signal.removeEventListener('abort', rejectWithReason);
  }
}
