import { injectLambdaContext } from '@aws-lambda-powertools/logger/middleware';
import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import { runWithAbortSignal } from '../adapters/http/abort.ts';
import { getErrorMessage } from '../util/errors.ts';
import { formatExcerpt } from '../util/text.ts';
import { SECOND_MS } from '../util/time.ts';
import { log, logger, metrics } from './lambda.ts';

// The time that remains for the log and for `onTimeout`.
const TIMEOUT_MARGIN_MS = 5 * SECOND_MS;
const MAX_STACK_LENGTH = 2000;

class InvocationTimeoutError extends Error {
  override name = 'InvocationTimeoutError';
}

function throwTimeoutError(): never {
  throw new InvocationTimeoutError(
    `The invocation was aborted ${TIMEOUT_MARGIN_MS / SECOND_MS} seconds before the function's timeout.`,
  );
}

function logError(error: unknown, cluster: string | undefined): void {
  const { name, stack } = error instanceof Error ? error : {};
  log('error', error instanceof InvocationTimeoutError ? 'invocation_timed_out' : 'invocation_failed', {
    cluster: cluster && formatExcerpt(cluster),
    message: formatExcerpt(getErrorMessage(error)),
    errorName: name && formatExcerpt(name),
    stack: stack && formatExcerpt(stack, MAX_STACK_LENGTH),
  });
}

/**
 * Adds the log context, the cold-start metric, the error log and the early timeout to `handleEvent`, which names the
 * error log's cluster with `setCluster`. `onTimeout` runs outside the aborted signal. Every error is rethrown, so that
 * Lambda's `Errors` metric and its alarm also count a timeout.
 */
export function createHandler<Result>(
  handleEvent: (event: unknown, context: Context, setCluster: (cluster?: string) => void) => Promise<Result>,
  { onTimeout }: { onTimeout?: (event: unknown, context: Context) => Promise<void> } = {},
): (event: unknown, context: Context) => Promise<Result> {
  const clustersByContext = new WeakMap<Context, string | undefined>();
  return middy<unknown, Result>({ timeoutEarlyInMillis: TIMEOUT_MARGIN_MS, timeoutEarlyResponse: throwTimeoutError })
    .use(injectLambdaContext(logger))
    .before(({ context }) => metrics.captureColdStartMetric(context.functionName))
    .onError(async ({ error, event, context }) => {
      logError(error, clustersByContext.get(context));
      if (error instanceof InvocationTimeoutError) await onTimeout?.(event, context);
    })
    .handler((event, context, { signal }) =>
      runWithAbortSignal(signal, () =>
        handleEvent(event, context, (cluster) => clustersByContext.set(context, cluster)),
      ),
    );
}
