// Loaded into every process and thread of the tests and the demo: a connection that would leave loopback is refused
// before the DNS lookup, and its host is appended to SANDBOX_BLOCKED_HOSTS_FILE.
import { appendFileSync } from 'node:fs';
import { Socket } from 'node:net';

export const isLoopbackHost = (host = 'localhost'): boolean => /^(?:localhost|127(?:\.\d+){3}|::1)$/.test(host);

function getHost([first, second]: unknown[]): string | undefined {
  if (Array.isArray(first)) return getHost(first);
  const host = typeof first === 'object' && first && 'host' in first ? first.host : second;
  return typeof host === 'string' ? host : undefined;
}

Socket.prototype.connect = new Proxy(Reflect.get(Socket.prototype, 'connect'), {
  apply(connect, socket: Socket, args: unknown[]) {
    const host = getHost(args);
    if (isLoopbackHost(host)) return Reflect.apply(connect, socket, args);
    // The product treats a refused connection as an outage and continues, so an exception alone would fail no test.
    if (process.env.SANDBOX_BLOCKED_HOSTS_FILE) appendFileSync(process.env.SANDBOX_BLOCKED_HOSTS_FILE, `${host}\n`);
    throw new Error(`The sandbox refused a connection to ${host}.`);
  },
});
