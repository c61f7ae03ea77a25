// Runs in a Lambda thread, and lets the fault suite skip the real time of retry delays and timeouts.
import { subscribe } from 'node:diagnostics_channel';
import { Socket } from 'node:net';

// Longer than any retry delay, and shorter than any timeout.
const MAX_BACKOFF_MS = 2500;

const sockets = new Set<Socket>();

export function skipBackoffDelays(): void {
  globalThis.setTimeout = new Proxy(setTimeout, {
    apply: (target, self, [callback, delay = 0, ...rest]) =>
      Reflect.apply(target, self, [callback, delay < MAX_BACKOFF_MS ? 0 : delay, ...rest]),
  });
}

subscribe('http.client.request.start', (message) => {
  const socket =
    message instanceof Object &&
    'request' in message &&
    message.request instanceof Object &&
    'socket' in message.request &&
    message.request.socket;
  if (socket instanceof Socket && !sockets.has(socket)) sockets.add(socket.once('close', () => sockets.delete(socket)));
});

/** Emits `timeout` on the socket whose local port is `port`, as if the server had not responded. */
export function emitSocketTimeout(port: number): void {
  for (const socket of sockets) if (socket.localPort === port) socket.emit('timeout');
}
