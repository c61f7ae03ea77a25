// A REST client for a Git host. It validates each response, and turns each failure into an `ExternalError`.
import type { Readable } from 'node:stream';
import { getStreamAsBuffer, MaxBufferError } from 'get-stream';
import * as z from 'zod';
import {
  ConflictError,
  createReadError,
  createSizeLimitError,
  ExternalError,
  getErrorMessage,
  InputError,
} from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { validateJson } from '../../util/validation.ts';
import { type HttpOptions, type HttpResponse, isRetryableStatus } from '../http/http.ts';
import { sendToHost } from './transport.ts';

export interface GitConnection {
  /** Undefined for anonymous access. */
  getToken: () => Promise<string | undefined>;
  /** What to do about a denial, as a sentence. */
  credentialsHint: string;
  signal: AbortSignal;
}

type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
type CallOptions = Pick<HttpOptions, 'body' | 'consumeBody'> & {
  headers?: Record<string, string>;
  ignoreNotFound?: boolean;
};

export interface GitClient {
  /** Undefined for HTTP 404 if `ignoreNotFound` is set. */
  sendCall: (method: Method, url: string, options: CallOptions) => Promise<HttpResponse | undefined>;
  requestJson: <Body>(schema: z.ZodType<Body>, method: Method, url: string, body?: object) => Promise<Body>;
  /** Undefined for HTTP 404. */
  findJson: <Body>(schema: z.ZodType<Body>, url: string) => Promise<Body | undefined>;
  readStream: <Result>(url: string, consumeStream: (stream: Readable) => Promise<Result>) => Promise<Result>;
  /** Undefined for HTTP 404. */
  findBytes: (url: string, headers?: Record<string, string>) => Promise<Buffer | undefined>;
}

export const shaSchema = z.string().regex(/^[a-f\d]{40}$/, 'expected a SHA-1 object id');
export const webUrlSchema = z.string().regex(/^https?:\/\/[\w.:[\]/%-]{1,500}$/, 'expected a URL');
export const timeSchema = z.iso.datetime({ offset: true }).transform(Date.parse);
export const bodySchema = z
  .string()
  .nullish()
  .transform((body) => body ?? '');

export const encodePath = (path: string): string => path.split('/').map(encodeURIComponent).join('/');

const MAX_FILE_BYTES = 32 * 2 ** 20;
const MAX_JSON_VALUE_COUNT = 500_000;
const MAX_PAGE_SIZE = 100;

/** The length is checked first, because each invalid item adds several issues to the error. */
export const createPageSchema = <Item>(itemSchema: z.ZodType<Item>): z.ZodType<Item[]> =>
  z.array(z.unknown()).max(MAX_PAGE_SIZE).pipe(z.array(itemSchema));

/** Parsed JSON can take 20 times the memory of its text. The count is an upper bound: it includes delimiters in strings. */
function assertJsonValueCount(json: string, errorPrefix: string): void {
  if (!json.matchAll(/[[{,]/g).drop(MAX_JSON_VALUE_COUNT).next().done)
    throw new InputError(`${errorPrefix}: more than ${MAX_JSON_VALUE_COUNT} JSON values`);
}

const readFileBody = (url: string, stream: Readable): Promise<Buffer> =>
  getStreamAsBuffer(stream, { maxBuffer: MAX_FILE_BYTES }).catch((error: unknown) => {
    throw error instanceof MaxBufferError ? createReadError(url, createSizeLimitError(MAX_FILE_BYTES)) : error;
  });

export function createGitClient(
  { getToken, credentialsHint, signal }: GitConnection,
  commonHeaders: Record<string, string> = {},
): GitClient {
  const sendCall: GitClient['sendCall'] = async (method, href, { ignoreNotFound, ...options }) => {
    const url = new URL(href);
    const token = await getToken();
    const call = `${method} ${url.origin}${url.pathname}`;
    // A host or a proxy can echo the request, and a token need not have a recognizable format.
    const formatCause = (text: string): string =>
      formatExcerpt(token ? text.replaceAll(token, '[redacted]') : text, 200);
    const headers = {
      accept: 'application/json',
      'user-agent': 'eks-autoscaler-sync',
      ...commonHeaders,
      ...options.headers,
    };

    const response = await sendToHost(url, token, { ...options, method, headers, signal }).catch((error: unknown) => {
      if (error instanceof ExternalError || error instanceof InputError) throw error;
      throw new ExternalError('unreachable', `${call} failed (${formatCause(getErrorMessage(error))}).`, {
        retryable: true,
      });
    });
    const { status, body } = response;
    if (status < 300) return response;
    if (status === 404 && ignoreNotFound) return undefined;
    const message = `${call} returned HTTP ${status} (${formatCause(body) || 'no body'}).`;
    // A host hides a private repository behind HTTP 404.
    if ([401, 403, 404].includes(status)) throw new ExternalError('access-denied', `${message} ${credentialsHint}`);
    if (method !== 'GET' && [400, 409, 422].includes(status)) throw new ConflictError(message);
    throw new ExternalError('api-error', message, { retryable: isRetryableStatus(status) });
  };

  function parseBody<Body>(schema: z.ZodType<Body>, url: string, response?: HttpResponse): Body {
    const [json, errorPrefix] = [response?.body ?? '', `The response of ${url.split('?')[0]} cannot be read`];
    try {
      assertJsonValueCount(json, errorPrefix);
      return validateJson(schema, json, errorPrefix);
    } catch (error) {
      throw new ExternalError('api-error', `${getErrorMessage(error)}. Check the host's \`url\` and \`provider\`.`);
    }
  }

  async function downloadBody<Result>(
    url: string,
    consumeStream: (stream: Readable) => Promise<Result>,
    options: CallOptions,
  ): Promise<Result | undefined> {
    let result: Result | undefined;
    const consumeBody = async (stream: Readable): Promise<void> => void (result = await consumeStream(stream));
    await sendCall('GET', url, { ...options, headers: { accept: '*/*', ...options.headers }, consumeBody });
    return result;
  }

  return {
    sendCall,
    async requestJson(schema, method, url, body) {
      const options = body ? { body: JSON.stringify(body), headers: { 'content-type': 'application/json' } } : {};
      return parseBody(schema, url, await sendCall(method, url, options));
    },
    async findJson(schema, url) {
      const response = await sendCall('GET', url, { ignoreNotFound: true });
      return response && parseBody(schema, url, response);
    },
    async readStream(url, consumeStream) {
      const result = await downloadBody(url, consumeStream, {});
      if (result === undefined)
        throw new ExternalError('api-error', `GET ${url} returned no content.`, { retryable: true });
      return result;
    },
    findBytes: (url, headers) =>
      downloadBody(url, (stream) => readFileBody(url, stream), { headers, ignoreNotFound: true }),
  };
}
