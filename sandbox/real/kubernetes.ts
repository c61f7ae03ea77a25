// A real control plane on loopback. It accepts its admin token and the tokens that EKS would accept.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sendRequest } from '../../src/adapters/http/http.ts';
import type { User } from '../../src/domain/model/rbac.ts';
import { createCertificate } from '../certificate.ts';
import type { AdminClient, Json } from '../cluster/admin.ts';
import { LOOPBACK, startServer } from '../server.ts';
import { findFreePort, startProgram } from './processes.ts';
import { getToolPath } from './tools.ts';

export type ServerVersion = '1.33' | '1.34';
export type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;

const formatFlags = (values: Record<string, string | number | boolean>) =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`);

const formatKubeconfig = (cluster: Json, user: Json): string =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'only',
    clusters: [{ name: 'only', cluster }],
    users: [{ name: 'only', user }],
    contexts: [{ name: 'only', context: { cluster: 'only', user: 'only' } }],
  });

export async function startControlPlane(initialVersion: ServerVersion, { withScheduler = false } = {}) {
  await using stack = new AsyncDisposableStack();
  const directory = stack.adopt(mkdtempSync(join(tmpdir(), 'control-plane-')), (path) =>
    rmSync(path, { recursive: true }),
  );
  const writeFile = (name: string, content: string) => (
    writeFileSync(join(directory, name), content),
    join(directory, name)
  );
  const [port, etcdPort, peerPort] = await Promise.all([findFreePort(), findFreePort(), findFreePort()]);
  const [endpoint, etcdUrl, peerUrl] = [
    `https://${LOOPBACK}:${port}`,
    `http://${LOOPBACK}:${etcdPort}`,
    `http://${LOOPBACK}:${peerPort}`,
  ];
  const { key, cert } = await createCertificate();
  const adminToken = randomUUID();
  const certFile = writeFile('cert.pem', cert);
  const adminConfig = writeFile(
    'admin',
    formatKubeconfig({ server: endpoint, 'certificate-authority': certFile }, { token: adminToken }),
  );

  const agent = stack.adopt(new Agent({ ca: cert, keepAlive: true }), (httpsAgent) => httpsAgent.destroy());
  const admin: AdminClient = async (method, path, body, contentType = 'application/json') => {
    const headers = { authorization: `Bearer ${adminToken}`, 'content-type': contentType };
    const response = await sendRequest(new URL(path, endpoint), {
      method,
      headers,
      agent,
      body: JSON.stringify(body),
      timeout: 20_000,
    });
    return {
      status: response.status,
      body: response.body.startsWith('{') ? JSON.parse(response.body) : { message: response.body },
    };
  };
  const createReadinessCheck = (path: string) => async () => {
    const { status, body } = await admin('GET', path);
    if (status !== 200) throw new Error(body.message);
  };

  /** One authenticator for each EKS cluster that uses this API server. */
  const authenticators = new Set<(token: string) => User | undefined>();
  const webhook = stack.use(
    await startServer(({ body }) => {
      const review = JSON.parse(body);
      const user = authenticators
        .values()
        .map((authenticate) => authenticate(review.spec.token))
        .find(Boolean);
      const status = { authenticated: Boolean(user), user: user && { username: user.user, groups: user.groups } };
      return { status: 200, body: { ...review, status } };
    }),
  );

  const etcdFlags = formatFlags({
    'data-dir': join(directory, 'etcd'),
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
    'unsafe-no-fsync': true,
  });
  stack.use(await startProgram(getToolPath('kubernetes-1.34', 'etcd'), etcdFlags, () => fetch(`${etcdUrl}/health`)));

  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const signingKey = writeFile('accounts.pem', privateKey.export({ type: 'pkcs1', format: 'pem' }));
  const serverFlags = formatFlags({
    'etcd-servers': etcdUrl,
    'bind-address': LOOPBACK,
    'advertise-address': LOOPBACK,
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'tls-cert-file': certFile,
    'tls-private-key-file': writeFile('key.pem', key),
    'service-account-key-file': signingKey,
    'service-account-signing-key-file': signingKey,
    'service-account-issuer': endpoint,
    'service-cluster-ip-range': '10.96.0.0/16',
    'authorization-mode': 'RBAC',
    // There is no node controller to remove the taint that this plugin adds to new nodes.
    'disable-admission-plugins': 'TaintNodesByCondition',
    'token-auth-file': writeFile('tokens.csv', `${adminToken},admin,admin,system:masters\n`),
    'authentication-token-webhook-config-file': writeFile('webhook', formatKubeconfig({ server: webhook.url }, {})),
    'authentication-token-webhook-version': 'v1',
    'authentication-token-webhook-cache-ttl': '0s',
  });
  const controllerFlags = formatFlags({ kubeconfig: adminConfig, 'secure-port': 0, 'leader-elect': false });
  const controllersFlag = '--controllers=deployment,replicaset,serviceaccount,garbagecollector,namespace';

  let processes = new AsyncDisposableStack();
  stack.defer(() => processes.disposeAsync());

  /** Restarts the components at `version` with the same etcd, as a real upgrade does. */
  async function startVersion(version: ServerVersion) {
    await processes.disposeAsync();
    processes = new AsyncDisposableStack();
    const startComponent = async (program: string, args: string[], readinessPath: string) =>
      processes.use(
        await startProgram(getToolPath(`kubernetes-${version}`, program), args, createReadinessCheck(readinessPath)),
      );
    await startComponent('kube-apiserver', serverFlags, '/readyz');
    await startComponent(
      'kube-controller-manager',
      [...controllerFlags, controllersFlag],
      '/api/v1/namespaces/default/serviceaccounts/default',
    );
    if (withScheduler) await startComponent('kube-scheduler', controllerFlags, '/readyz');
  }
  await startVersion(initialVersion);

  const resources = stack.move();
  return {
    endpoint,
    cert,
    certFile,
    adminConfig,
    admin,
    authenticators,
    startVersion,
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}
