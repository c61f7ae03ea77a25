import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { sendRequest } from '../../src/adapters/http/http.ts';
import { createCertificate } from '../certificate.ts';
import { LOOPBACK } from '../server.ts';
import { findFreePort, startProgram } from './processes.ts';
import { getDebianProgramPath, getToolPath } from './tools.ts';

/** Starts crane's registry with an empty image under each of `tags`. */
export async function startCrane(tags: string[]) {
  const program = getToolPath('clients', 'crane');
  const host = `${LOOPBACK}:${await findFreePort()}`;
  const repository = `${host}/autoscaling/cluster-autoscaler`;
  const runCrane = async (...args: string[]) => (await promisify(execFile)(program, args, { env: {} })).stdout.trim();

  await using stack = new AsyncDisposableStack();
  stack.use(await startProgram(program, ['registry', 'serve', '--address', host], () => fetch(`http://${host}/v2/`)));
  const directory = stack.adopt(mkdtempSync(join(tmpdir(), 'layer-')), (path) => rmSync(path, { recursive: true }));
  writeFileSync(join(directory, 'empty.tar'), Buffer.alloc(1024));
  for (const tag of tags)
    await runCrane('append', '--oci-empty-base', '-f', join(directory, 'empty.tar'), '-t', `${repository}:${tag}`);

  const resources = stack.move();
  return { host, repository, runCrane, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}

export const REGISTRY_LOGIN = { username: 'robot', password: 'correct-horse' };
const HTPASSWD = 'robot:$2b$04$mjsf9GDRJIKglTikk8v8VuockNiflYnN7qsf1P7tI7cChfdgluF8u\n';

/** Starts Docker's registry with REGISTRY_LOGIN and a private certificate authority, and pushes an empty image under `tag`. */
export async function startPrivateRegistry(tag: string) {
  await using stack = new AsyncDisposableStack();
  const directory = stack.adopt(mkdtempSync(join(tmpdir(), 'registry-')), (path) => rmSync(path, { recursive: true }));
  function writeFile(name: string, content: string | Buffer): string {
    writeFileSync(join(directory, name), content);
    return join(directory, name);
  }
  const [host, { key, cert }] = [`${LOOPBACK}:${await findFreePort()}`, await createCertificate()];
  const certFile = writeFile('cert.pem', cert);
  const config = {
    version: '0.1',
    storage: { inmemory: {} },
    http: { addr: host, tls: { certificate: certFile, key: writeFile('key.pem', key) } },
    auth: { htpasswd: { realm: 'private', path: writeFile('htpasswd', HTPASSWD) } },
  };
  const args = ['serve', writeFile('config.yaml', JSON.stringify(config))];
  stack.use(
    await startProgram(getDebianProgramPath('docker-registry', 'docker-registry'), args, () =>
      sendRequest(new URL(`https://${host}/v2/`), { ca: cert }),
    ),
  );

  const env = { DOCKER_CONFIG: directory, SSL_CERT_FILE: certFile };
  const runCrane = (...craneArgs: string[]) => promisify(execFile)(getToolPath('clients', 'crane'), craneArgs, { env });
  await runCrane('auth', 'login', host, '--username', REGISTRY_LOGIN.username, '--password', REGISTRY_LOGIN.password);
  await runCrane(
    'append',
    '--oci-empty-base',
    '-f',
    writeFile('empty.tar', Buffer.alloc(1024)),
    '-t',
    `${host}/autoscaling/cluster-autoscaler:${tag}`,
  );

  const resources = stack.move();
  return {
    host,
    cert,
    certFile,
    dockerConfigDirectory: directory,
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}
