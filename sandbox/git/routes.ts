import type { Json } from '../cluster/admin.ts';
import type { HandlerResult, Request, Response } from '../server.ts';

interface RouteRequest {
  /** The decoded parameters of the path. */
  params: Record<string, string>;
  query: URLSearchParams;
  body: Json;
}

/** By method and URL pattern, such as `GET /pulls/:number`. A route that returns undefined answers HTTP 404. */
export type Routes = Record<
  string,
  (request: RouteRequest) => HandlerResult | undefined | Promise<HandlerResult | undefined>
>;

export const NOT_FOUND: Response = { status: 404, body: { message: 'Not Found' } };

/** `path` is the request's path below the prefix that `routes` share. */
export function findRoute(routes: Routes, { method, url, body }: Request, path: string) {
  for (const [name, handleRoute] of Object.entries(routes)) {
    const [routeMethod, pathname] = name.split(' ');
    const match = routeMethod === method && new URLPattern({ pathname }).exec({ pathname: path || '/' });
    if (!match) continue;
    const groups = Object.entries(match.pathname.groups).map(([key, value = '']) => [key, decodeURIComponent(value)]);
    const request = { params: Object.fromEntries(groups), query: url.searchParams, body: JSON.parse(body || '{}') };
    return { name, handleRequest: async () => (await handleRoute(request)) ?? NOT_FOUND };
  }
  return { name: `${method} unknown`, handleRequest: async () => NOT_FOUND };
}

export const buildBytesResponse =
  (bytes: Buffer): HandlerResult =>
  (response) =>
    response.writeHead(200, { 'content-type': 'application/octet-stream' }).end(bytes);
