// Sends one request to a Git host: with its token, through redirects, and within its rate limit.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { ExternalError } from '../../util/errors.ts';
import { formatTimestamp, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { getAbortSignal } from '../http/abort.ts';
import { getRedirectUrl, type HttpOptions, type HttpResponse, sendRequest } from '../http/http.ts';
import { requirePublicUrl } from '../http/public-hosts.ts';

const MAX_ATTEMPTS = 6;
// A longer `Retry-After` ends the attempt, and later calls fail at once until it has passed.
const MAX_WAIT_MS = 10 * SECOND_MS;
// A host builds an archive before it sends the first byte.
const TIMEOUTS = { timeout: 20 * SECOND_MS, responseTimeoutMs: MINUTE_MS };

// Hosts count concurrent writes as abuse.
const limitWrites = pLimit(1);
const retryTimesByOrigin = new Map<string, number>();

/** `token` goes only to the origin of `url`. */
export function sendToHost(url: URL, token: string | undefined, options: HttpOptions): Promise<HttpResponse> {
  const sendNow = (): Promise<HttpResponse> => sendWithRedirects(url, token, options);
  return options.method === 'GET' ? sendNow() : limitWrites(sendNow);
}

async function sendWithRedirects(
  initialUrl: URL,
  token: string | undefined,
  options: HttpOptions,
): Promise<HttpResponse> {
  const { origin, protocol, hostname } = initialUrl;
  let url = initialUrl;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    await waitForRateLimit(origin);
    if (url.origin !== origin && options.method !== 'GET') throw new Error(`a write was redirected to ${url.origin}`);
    const response = await sendRequest(url, {
      ...TIMEOUTS,
      ...options,
      ...(url.protocol === protocol && url.hostname === hostname ? {} : requirePublicUrl(url)),
      headers: Object.assign(
        {},
        options.headers,
        token && url.origin === origin && { authorization: `Bearer ${token}` },
      ),
      maxRetryAfterSeconds: 0,
    });
    const [retryAt, redirectUrl] = [parseRetryTime(response), getRedirectUrl(response, url)];
    if (retryAt !== undefined) retryTimesByOrigin.set(origin, Math.min(retryAt, Date.now() + HOUR_MS));
    else if (redirectUrl) url = redirectUrl;
    else return response;
  }
  throw new Error(`it was redirected or throttled ${MAX_ATTEMPTS} times`);
}

/** GitHub also throttles with HTTP 403, and gives only the time of the reset once a quota is used up. */
function parseRetryTime({ status, headers }: HttpResponse): number | undefined {
  if (![403, 429, 503].includes(status)) return undefined;
  const retryAfter = headers['retry-after'];
  if (retryAfter)
    return (
      (/^\d+$/.test(retryAfter) ? Date.now() + Number(retryAfter) * SECOND_MS : Date.parse(retryAfter)) || undefined
    );
  return headers['x-ratelimit-remaining'] === '0'
    ? Number(headers['x-ratelimit-reset']) * SECOND_MS || undefined
    : undefined;
}

async function waitForRateLimit(origin: string): Promise<void> {
  const retryAt = retryTimesByOrigin.get(origin) ?? 0;
  const waitMs = retryAt - Date.now();
  if (waitMs > MAX_WAIT_MS)
    throw new ExternalError('throttled', `${origin} accepts no request before ${formatTimestamp(retryAt)}.`, {
      retryable: true,
    });
  if (waitMs > 0) await sleep(waitMs, undefined, { signal: getAbortSignal() });
}
