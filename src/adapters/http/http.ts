// Uses node:http, because `fetch` accepts neither a certificate authority nor a DNS lookup per request.
import { type IncomingHttpHeaders, type IncomingMessage, request as createHttpRequest } from 'node:http';
import { request as createHttpsRequest, type RequestOptions } from 'node:https';
import { finished } from 'node:stream/promises';
import pRetry from 'p-retry';
import { createSizeLimitError } from '../../util/errors.ts';
import { SECOND_MS } from '../../util/time.ts';
import { getAbortSignal } from './abort.ts';
import { getProxyAgents } from './network.ts';
import { assertProxiedHost } from './public-hosts.ts';

const MAX_RESPONSE_BYTES = 16 * 2 ** 20;
const IDLE_TIMEOUT_MS = 5 * SECOND_MS;
const RESPONSE_TIMEOUT_MS = 20 * SECOND_MS;

export interface HttpResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface HttpOptions extends Pick<
  RequestOptions,
  | 'method'
  | 'headers'
  | 'agent'
  | 'lookup'
  | 'signal'
  | 'timeout'
  | 'ca'
  | 'cert'
  | 'key'
  | 'servername'
  | 'rejectUnauthorized'
> {
  body?: string | Buffer;
  /** Receives the body of a response with status 200, in place of `HttpResponse.body`. It enforces its own size limit. */
  consumeBody?: (body: IncomingMessage) => Promise<void>;
  responseTimeoutMs?: number;
  /** A response whose `Retry-After` is higher is returned instead of retried. */
  maxRetryAfterSeconds?: number;
}

async function sendOnce(url: URL, httpOptions: HttpOptions): Promise<HttpResponse> {
  const { body, signal, consumeBody, responseTimeoutMs = RESPONSE_TIMEOUT_MS, ...options } = httpOptions;
  const proxyAgent = getProxyAgents()?.[url.protocol === 'https:' ? 'https' : 'http'];
  if (proxyAgent && options.lookup) await assertProxiedHost(url);
  const invocationSignal = getAbortSignal();
  invocationSignal?.throwIfAborted();
  const request = (url.protocol === 'https:' ? createHttpsRequest : createHttpRequest)(url, {
    timeout: IDLE_TIMEOUT_MS,
    agent: proxyAgent,
    ...options,
    signal: invocationSignal,
  });
  let abortError: Error | undefined;
  const abortRequest = (reason: string): void => void request.destroy((abortError = new Error(reason)));
  const abortOnDeadline = (): void => abortRequest('the response deadline was exceeded');
  const timer = setTimeout(abortOnDeadline, responseTimeoutMs);
  signal?.addEventListener('abort', abortOnDeadline);
  request.on('timeout', () => abortRequest('timed out'));

  try {
    if (signal?.aborted) abortOnDeadline();
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request.on('response', resolve).on('error', reject).end(body);
    });
    if (consumeBody && response.statusCode === 200) {
      await consumeBody(response).finally(() => response.destroy());
      return { status: 200, headers: response.headers, body: '' };
    }
    // Async iteration over the body would cost as much as the rest of a small request.
    const chunks: Buffer[] = [];
    let byteCount = 0;
    response.on('data', (chunk: Buffer) => {
      byteCount += chunk.length;
      if (byteCount > MAX_RESPONSE_BYTES)
        abortRequest(`the response is ${createSizeLimitError(MAX_RESPONSE_BYTES).message}`);
      else chunks.push(chunk);
    });
    await finished(response);
    if (abortError) throw abortError;
    return { status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(chunks).toString() };
  } catch (error) {
    invocationSignal?.throwIfAborted();
    throw abortError ?? error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', abortOnDeadline);
  }
}

export const isRetryableStatus = (status: number): boolean => status === 429 || (status >= 500 && status !== 501);

export const getRedirectUrl = ({ status, headers: { location } }: HttpResponse, url: URL): URL | undefined =>
  location && [301, 302, 303, 307, 308].includes(status) ? new URL(location, url) : undefined;

const MAX_RETRIES = 2;

/** Sends a request with time and size limits. Retries a connection reset or a retryable status, but not a timeout. */
export const sendRequest = (url: URL, { maxRetryAfterSeconds = 1, ...options }: HttpOptions): Promise<HttpResponse> =>
  pRetry(
    async (attemptNumber) => {
      const response = await sendOnce(url, options);
      const canRetry =
        attemptNumber <= MAX_RETRIES && Number(response.headers['retry-after'] ?? 0) <= maxRetryAfterSeconds;
      if (isRetryableStatus(response.status) && canRetry) throw Object.assign(new Error('busy'), { code: 'EBUSY' });
      return response;
    },
    {
      retries: MAX_RETRIES,
      minTimeout: 100,
      randomize: true,
      signal: getAbortSignal(),
      shouldRetry: ({ error }) => 'code' in error && ['EBUSY', 'ECONNRESET', 'EPIPE'].includes(String(error.code)),
    },
  );
