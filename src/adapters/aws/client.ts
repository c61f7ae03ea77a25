import { NodeHttpHandler } from '@smithy/node-http-handler';
import type { AwsCredentialIdentityProvider } from '@smithy/types';
import { ExternalError, InputError, getErrorMessage } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { SECOND_MS } from '../../util/time.ts';
import { getAbortSignal, rejectOnAbort } from '../http/abort.ts';
import { getProxyAgents } from '../http/network.ts';

export interface ClientOptions {
  requestHandler: NodeHttpHandler;
  credentials?: AwsCredentialIdentityProvider;
}

class AbortableHttpHandler extends NodeHttpHandler {
  override handle(...[request, options]: Parameters<NodeHttpHandler['handle']>): ReturnType<NodeHttpHandler['handle']> {
    return super.handle(request, { ...options, abortSignal: options?.abortSignal ?? getAbortSignal() });
  }
}

export const createRequestHandler = (timeouts: { socketTimeout?: number; requestTimeout: number }): NodeHttpHandler =>
  new AbortableHttpHandler({
    connectionTimeout: 3 * SECOND_MS,
    ...timeouts,
    throwOnRequestTimeout: true,
    httpAgent: getProxyAgents()?.http,
    httpsAgent: getProxyAgents()?.https,
  });

let requestHandler: NodeHttpHandler | undefined;

/** The options of every SDK client. By default the SDK has no timeouts, and each client has its own connection pool. */
export const getBaseOptions = (): ClientOptions => ({
  requestHandler: (requestHandler ??= createRequestHandler({
    socketTimeout: 5 * SECOND_MS,
    requestTimeout: 10 * SECOND_MS,
  })),
});

// The SDK has no error class for throttling or denial on most calls, so errors are matched by name.
export const hasErrorName = (error: unknown, name: string): boolean => error instanceof Error && error.name === name;

export const ignoreNotFound = (error: unknown): undefined => {
  if (!hasErrorName(error, 'ResourceNotFoundException')) throw error;
};

function getHttpStatus(error: unknown): number | undefined {
  const metadata = error instanceof Error && '$metadata' in error ? error.$metadata : undefined;
  return metadata instanceof Object && 'httpStatusCode' in metadata
    ? Number(metadata.httpStatusCode) || undefined
    : undefined;
}

/** Classifies an SDK error. One that was already classified, such as a denied AssumeRole, passes through. */
export function classifyAwsError(action: string, error: unknown): ExternalError | InputError {
  if (error instanceof ExternalError || error instanceof InputError) return error;
  const name = error instanceof Error ? error.name : 'Error';
  const status = getHttpStatus(error);
  const cause = formatExcerpt(name === 'Error' ? getErrorMessage(error) : `${name}: ${getErrorMessage(error)}`);

  if (status === 429 || /Throttl|TooManyRequests|LimitExceeded|ThroughputExceeded/.test(name)) {
    return new ExternalError('throttled', `AWS throttled ${action} (${cause}).`, { retryable: true });
  }
  if (name.startsWith('ExpiredToken'))
    return new ExternalError(
      'access-denied',
      `AWS denied ${action}, because the session has expired. Sign in again, or replace AWS_SESSION_TOKEN.`,
    );
  if (status === 401 || status === 403 || /AccessDenied|UnrecognizedClient/.test(name)) {
    return new ExternalError('access-denied', `AWS denied ${action} (${cause}).`);
  }
  const retryable = status === undefined || status < 400 || status === 409 || (status >= 500 && status !== 501);
  return new ExternalError(status ? 'api-error' : 'unreachable', `${action} failed (${cause}).`, { retryable });
}

/** An abort ends the call even during the SDK's retry delay, and is not classified as a failure of AWS. */
export async function callAws<Result>(action: string, call: () => Promise<Result>): Promise<Result> {
  try {
    return await rejectOnAbort(call);
  } catch (error) {
    getAbortSignal()?.throwIfAborted();
    throw classifyAwsError(action, error);
  }
}

/** Retries entries that fail in a successful response. The SDK has already retried the errors that it throws. */
export const PARTIAL_FAILURE_RETRIES = {
  retries: 2,
  minTimeout: 100,
  get signal(): AbortSignal | undefined {
    return getAbortSignal();
  },
  shouldRetry: ({ error }: { error: Error }) => !('$metadata' in error),
};
