import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LOOPBACK } from '../server.ts';
import { findFreePort, startProgram } from './processes.ts';
import { getDebianProgramPath } from './tools.ts';

export const PROXY_PASSWORD = 'proxy-password-1';

/** Starts Tinyproxy with a password. It forwards only to loopback. */
export async function startProxy() {
  await using stack = new AsyncDisposableStack();
  const directory = stack.adopt(mkdtempSync(join(tmpdir(), 'proxy-')), (path) => rmSync(path, { recursive: true }));
  const [port, configFile, filterFile, logFile] = [
    await findFreePort(),
    join(directory, 'config'),
    join(directory, 'filter'),
    join(directory, 'log'),
  ];
  writeFileSync(filterFile, '^127\\.0\\.0\\.1$\n');
  const settings = [
    `Port ${port}`,
    `Listen ${LOOPBACK}`,
    `BasicAuth user ${PROXY_PASSWORD}`,
    `Filter "${filterFile}"`,
    'FilterDefaultDeny Yes',
    `LogFile "${logFile}"`,
    'LogLevel Connect',
  ];
  writeFileSync(configFile, `${settings.join('\n')}\n`);
  const program = getDebianProgramPath('tinyproxy-bin', 'tinyproxy');
  stack.use(
    await startProgram(program, ['-d', '-c', configFile], async () => {
      const socket = connect(port, LOOPBACK);
      await once(socket, 'connect');
      socket.destroy();
    }),
  );

  const resources = stack.move();
  return {
    url: `http://user:${PROXY_PASSWORD}@${LOOPBACK}:${port}`,
    /** Whether the proxy has forwarded a request, or opened a tunnel, to the host of `url`. */
    hasForwardedTo: (url: string): boolean => readFileSync(logFile, 'utf8').includes(new URL(url).host),
    countTunnels: (): number => readFileSync(logFile, 'utf8').match(/Request .*: CONNECT /g)?.length ?? 0,
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}
