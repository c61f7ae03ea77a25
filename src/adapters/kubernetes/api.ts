import { createSecureContext } from 'node:tls';
import * as z from 'zod';
import type { ClusterConnection, ClusterCredentials } from '../../app/reconcile/ports.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import { ExternalError, InputError, getErrorMessage } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { SECOND_MS } from '../../util/time.ts';
import { validateJson } from '../../util/validation.ts';
import { isRetryableStatus, type HttpResponse, sendRequest } from '../http/http.ts';
import { createHttpsAgent, getExtraCertificates } from '../http/network.ts';

const MAX_SOCKETS = 6;
// Smaller differences are within the error of a measurement by the Date header.
const MAX_IGNORED_SKEW_MS = 5 * SECOND_MS;
const MAX_PAGES = 2000;
// Each admission webhook may delay a write by 10 s.
const WRITE_IDLE_TIMEOUT_MS = 15 * SECOND_MS;

export interface ApiRequest {
  method?: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  query?: Record<string, string | number | undefined>;
  accept?: string;
  contentType?: string;
  body?: object;
}

export type ApiClient = ReturnType<typeof connectApi>;

export const createPageSchema = <Item extends z.ZodType>(item: Item) =>
  z.object({ metadata: listMetadataSchema, items: z.array(item).nullable() });

export const listMetadataSchema = z.object({ continue: z.string().optional() }).optional();

/** Creates an API client that trusts only the cluster's certificate authority, and any CA bundle of the caller. */
export function connectApi(connection: ClusterConnection) {
  const agent = createHttpsAgent({
    maxSockets: MAX_SOCKETS,
    secureContext: createSecureContext({ ca: connection.certificateAuthority + getExtraCertificates() }),
    // Explicit, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
    rejectUnauthorized: true,
  });
  let credentials: Promise<ClusterCredentials> | undefined;
  let measuredOffsetMs: number | undefined;

  const getClockOffsetMs = (): number =>
    Math.abs(measuredOffsetMs ?? 0) > MAX_IGNORED_SKEW_MS ? (measuredOffsetMs ?? 0) : 0;

  /** Latency and the header's resolution only lower an estimate, so the highest is the best. */
  function measureClockOffset({ headers }: HttpResponse): void {
    const offsetMs = Date.parse(headers.date ?? '') - Date.now();
    if (!Number.isNaN(offsetMs)) measuredOffsetMs = Math.max(measuredOffsetMs ?? -Infinity, offsetMs);
  }

  function getCredentials(): Promise<ClusterCredentials> {
    credentials ??= connection.getCredentials(Date.now() + getClockOffsetMs()).catch((error: unknown) => {
      credentials = undefined;
      throw error;
    });
    return credentials;
  }

  async function sendWithToken(path: string, { method = 'GET', query = {}, accept, contentType, body }: ApiRequest) {
    const url = new URL(connection.endpoint.replace(/\/$/, '') + path);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, String(value));
    const { headers: credentialHeaders, transport } = await getCredentials();
    const headers = {
      ...credentialHeaders,
      accept: accept ?? 'application/json',
      'user-agent': PRODUCT,
      ...(body && { 'content-type': contentType ?? 'application/json' }),
    };
    const timeoutOptions = method === 'GET' ? {} : { timeout: WRITE_IDLE_TIMEOUT_MS };
    const response = await sendRequest(url, {
      method,
      headers,
      agent,
      ...transport,
      body: body && JSON.stringify(body),
      ...timeoutOptions,
    }).catch((error) => {
      throw new ExternalError('unreachable', formatNetworkError(connection, error), { retryable: true });
    });
    measureClockOffset(response);
    return response;
  }

  /** Returns the response regardless of its status. */
  async function sendApiRequest(path: string, options: ApiRequest = {}): Promise<HttpResponse> {
    const response = await sendWithToken(path, options);
    if (response.status !== 401) return response;
    // The token may have expired or been signed with a skewed clock, or STS may be throttling the authenticator.
    credentials = undefined;
    return sendWithToken(path, options);
  }

  async function readObject<Output>(schema: z.ZodType<Output>, path: string, options?: ApiRequest): Promise<Output> {
    return decodeResponse(schema, await sendApiRequest(path, options));
  }

  function decodeResponse<Output>(schema: z.ZodType<Output>, response: HttpResponse): Output {
    if (response.status >= 300) throw createResponseError(response);
    try {
      return validateJson(schema, response.body, 'Kubernetes sent an unexpected response');
    } catch (error) {
      throw error instanceof InputError
        ? new ExternalError('api-error', `${error.message}.`, { retryable: true })
        : error;
    }
  }

  function createResponseError(response: HttpResponse): ExternalError {
    const { status } = response;
    if (status === 401)
      return new ExternalError('access-denied', `The cluster returned HTTP 401. ${connection.unauthorizedHint}`);
    if (status === 403)
      return new ExternalError('access-denied', `Kubernetes RBAC denied the request: ${getStatusMessage(response)}`);
    // HTTP 410 means that a continue token has expired.
    const retryable = isRetryableStatus(status) || status === 409 || status === 410;
    const message = `Kubernetes returned HTTP ${status}: ${getStatusMessage(response)}`;
    return new ExternalError(status === 429 ? 'throttled' : 'api-error', message, { retryable });
  }

  async function* listPages<Page extends { metadata?: { continue?: string } }>(
    schema: z.ZodType<Page>,
    path: string,
    { query, ...options }: ApiRequest = {},
  ): AsyncGenerator<Page> {
    let continueToken: string | undefined;
    for (let pageIndex = 0; pageIndex < MAX_PAGES; pageIndex++) {
      const page = await readObject(schema, path, {
        ...options,
        query: { limit: 500, ...query, continue: continueToken },
      });
      yield page;
      continueToken = page.metadata?.continue;
      if (!continueToken) return;
    }
    throw new ExternalError('api-error', `The list at ${path} has more than ${MAX_PAGES} pages.`);
  }

  return {
    kubeContext: connection.kubeContext,
    getClockOffsetMs,
    sendApiRequest,
    readObject,
    decodeResponse,
    listPages,
    createResponseError,

    /** Undefined if the object does not exist. */
    async findObject<Output>(schema: z.ZodType<Output>, path: string): Promise<Output | undefined> {
      const response = await sendApiRequest(path);
      return response.status === 404 ? undefined : decodeResponse(schema, response);
    },

    async listItems<Item>(
      schema: ReturnType<typeof createPageSchema<z.ZodType<Item>>>,
      path: string,
      query?: ApiRequest['query'],
    ) {
      const pages = await Array.fromAsync(listPages(schema, path, { query }));
      return pages.flatMap(({ items }) => items ?? []);
    },

    [Symbol.dispose]: () => agent.destroy(),
  };
}

const statusSchema = z.object({ message: z.string() });

/** Returns the error message of a Status response. */
export function getStatusMessage({ body }: HttpResponse): string {
  try {
    return formatExcerpt(statusSchema.parse(JSON.parse(body)).message);
  } catch {
    return formatExcerpt(body, 200);
  }
}

function formatNetworkError({ endpoint, unreachableHint }: ClusterConnection, error: unknown): string {
  const cause = formatExcerpt(getErrorMessage(error) || 'no address accepted the connection');
  const hint = /certificate/i.test(cause) ? "It does not match the cluster's certificate authority." : unreachableHint;
  return `No usable response from ${formatExcerpt(endpoint)} (${cause}). ${hint}`;
}
