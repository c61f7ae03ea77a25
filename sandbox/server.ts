import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { Server } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Certificate } from './certificate.ts';

export interface Request {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface Response {
  status: number;
  headers?: Record<string, string>;
  /** Sent as JSON unless it is a string. */
  body?: unknown;
}

/** A response, or a function that acts on the connection directly, for example to reset it. */
export type HandlerResult = Response | ((response: ServerResponse) => void);
export type Handler = (request: Request) => HandlerResult | Promise<HandlerResult>;

export const LOOPBACK = '127.0.0.1';

export async function listenOnLoopback(server: Server): Promise<number> {
  await once(server.listen(0, LOOPBACK), 'listening');
  const address = server.address();
  if (!address || typeof address === 'string') throw new Error(`Expected a TCP address, found ${address}.`);
  return address.port;
}

export async function startServer(handler: Handler, certificate?: Certificate): Promise<{ url: string } & Disposable> {
  async function handleRequest(incoming: IncomingMessage, response: ServerResponse) {
    const { method = 'GET', headers } = incoming;
    const result = await handler({ method, headers, url: new URL(url + incoming.url), body: await text(incoming) });
    if (typeof result === 'function') return result(response);
    const body = typeof result.body === 'string' ? result.body : (JSON.stringify(result.body) ?? '');
    // The date is the sandbox's, or the AWS SDK would see a skewed clock and retry every error.
    const date = new Date(Date.now()).toUTCString();
    response.writeHead(result.status, { 'content-type': 'application/json', date, ...result.headers }).end(body);
  }

  const server = certificate ? createSecureServer(certificate) : createServer();
  server.on('request', (incoming, response) => {
    // An incomplete request means a killed client. Any other error is a sandbox bug, and must not look like an outage.
    void handleRequest(incoming, response).catch((error: unknown) =>
      incoming.complete ? Promise.reject(error) : undefined,
    );
  });
  const url = `${certificate ? 'https' : 'http'}://${LOOPBACK}:${await listenOnLoopback(server)}`;
  return { url, [Symbol.dispose]: () => server.close().closeAllConnections() };
}
