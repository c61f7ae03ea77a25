import { ExternalError } from '../util/errors.ts';

type AsyncFunction<Args extends unknown[], Result> = (...args: Args) => Promise<Result>;

/** Most reconciliations publish, audit and propose nothing, so a cold start does not load that code. */
export function loadOnFirstCall<Args extends unknown[], Result>(
  loadFunction: () => Promise<AsyncFunction<Args, Result>>,
): AsyncFunction<Args, Result> {
  let loadedFunction: Promise<AsyncFunction<Args, Result>> | undefined;
  // A permanent error stays cached, so that a failed MFA prompt or login is not repeated for each cluster.
  function evictRetryableError(error: unknown): never {
    if (error instanceof ExternalError && error.retryable) loadedFunction = undefined;
    throw error;
  }
  return async (...args) => (await (loadedFunction ??= loadFunction().catch(evictRetryableError)))(...args);
}
