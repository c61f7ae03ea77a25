// A private registry, a proxy and a kubeconfig, with real servers.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { createCertificate } from '../../sandbox/certificate.ts';
import { startGitHost } from '../../sandbox/git/host.ts';
import { addRealCluster } from '../../sandbox/real/cluster.ts';
import { startControlPlane } from '../../sandbox/real/kubernetes.ts';
import { PROXY_PASSWORD, startProxy } from '../../sandbox/real/proxy.ts';
import { REGISTRY_LOGIN, startPrivateRegistry } from '../../sandbox/real/registry.ts';
import { listenOnLoopback } from '../../sandbox/server.ts';
import { OUTDATED_CLUSTER } from '../support/fleet.ts';
import { getStatusLabels, test } from '../support/sandbox.ts';

const SECRET_ARN = 'arn:aws:secretsmanager:eu-west-1:111111111111:secret:registry';

let controlPlane, registry;
beforeAll(async () => {
  registry = await startPrivateRegistry('v1.34.7');
  controlPlane = await startControlPlane('1.34');
});
afterAll(() => Promise.all([registry, controlPlane].map((server) => server[Symbol.asyncDispose]())));

test('the service reaches AWS, the cluster, a private registry and a Git host through its proxy', async ({
  realTimeSandbox: sandbox,
}) => {
  await using proxy = await startProxy();
  await using cluster = await addRealCluster(sandbox, controlPlane, OUTDATED_CLUSTER);
  using github = await startGitHost(sandbox, 'github');
  const repository = await github.addRepository('gitops', { 'a.yaml': 'kind: Service' });
  writeFileSync(join(sandbox.directory, 'ca.pem'), registry.cert);
  sandbox.aws.secrets.set(SECRET_ARN, JSON.stringify(REGISTRY_LOGIN));
  await sandbox.configure({
    discoveryRegistryURL: `https://${registry.host}`,
    registries: [{ host: registry.host, secretArn: SECRET_ARN, caFile: 'ca.pem' }],
    proxy: { url: proxy.url },
    gitHosts: github.gitHosts,
    source: { repository: repository.url },
  });
  expect([getStatusLabels(await sandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['updated'],
    expect.stringMatching(/:v1.34.7$/),
  ]);
  expect(
    [sandbox.aws.url, controlPlane.endpoint, `https://${registry.host}`, github.url].map(proxy.hasForwardedTo),
  ).toEqual([true, true, true, true]);
});

test("the CLI uses HTTPS_PROXY, NO_PROXY, AWS_CA_BUNDLE and crane's login", async ({ realTimeSandbox: sandbox }) => {
  await using proxy = await startProxy();
  await using _ = await addRealCluster(sandbox, controlPlane, OUTDATED_CLUSTER);
  await sandbox.configure({ discoveryRegistryURL: `https://${registry.host}` });
  const env = {
    DOCKER_CONFIG: registry.dockerConfigDirectory,
    AWS_CA_BUNDLE: registry.certFile,
    HTTPS_PROXY: proxy.url.replace('http://', ''),
  };
  const runPlan = async (variables) =>
    (await sandbox.runCli(['plan', 'prod', '--json'], { env: { ...env, ...variables } })).json()[0];
  const listProxied = () =>
    [sandbox.aws.url, controlPlane.endpoint, `https://${registry.host}`].map(proxy.hasForwardedTo);

  expect([(await runPlan({ NO_PROXY: 'example.com, 127.0.0.0/8' })).desiredImage, listProxied()]).toEqual([
    expect.stringMatching(/:v1.34.7$/),
    [false, false, false],
  ]);
  expect([(await runPlan({ HTTP_PROXY: proxy.url })).desiredImage, listProxied()]).toEqual([
    expect.stringMatching(/:v1.34.7$/),
    [true, true, true],
  ]);
  expect((await runPlan({ AWS_CA_BUNDLE: '' })).findings[0].message).toMatch(/self-signed certificate/);
  const denied = await runPlan({ HTTPS_PROXY: proxy.url.replace('user', 'other') });
  expect([denied.reason, JSON.stringify(denied).includes(PROXY_PASSWORD)]).toEqual(['unreachable', false]);
});

describe('a kubeconfig', () => {
  /** The user is an exec plugin that prints the admin's token. */
  function writeKubeconfig(sandbox, clusterFields, contextName = 'tunnel') {
    const { token } = JSON.parse(readFileSync(controlPlane.adminConfig, 'utf8')).users[0].user;
    const credential = JSON.stringify({
      apiVersion: 'client.authentication.k8s.io/v1',
      kind: 'ExecCredential',
      status: { token },
    });
    const config = {
      'current-context': contextName,
      clusters: [
        {
          name: 'cluster',
          cluster: { server: controlPlane.endpoint, 'certificate-authority': controlPlane.certFile, ...clusterFields },
        },
      ],
      users: [{ name: 'user', user: { exec: { command: '/bin/echo', args: [credential] } } }],
      contexts: [{ name: contextName, context: { cluster: 'cluster', user: 'user' } }],
    };
    writeFileSync(join(sandbox.directory, 'kubeconfig'), JSON.stringify(config));
  }

  test('updates a cluster through a tunnel, and plans through a proxy-url', async ({ realTimeSandbox: sandbox }) => {
    await using proxy = await startProxy();
    await using cluster = await addRealCluster(sandbox, controlPlane, OUTDATED_CLUSTER);
    // EKS's own token is rejected, so only the kubeconfig's user can succeed.
    controlPlane.authenticators.clear();
    const tunnel = createServer((socket) => {
      const upstream = connect(Number(new URL(controlPlane.endpoint).port), '127.0.0.1');
      socket
        .on('error', () => {})
        .pipe(upstream)
        .on('error', () => {})
        .pipe(socket);
    });
    const connection = once(tunnel, 'connection');
    writeKubeconfig(sandbox, { server: `https://127.0.0.1:${await listenOnLoopback(tunnel)}` });
    const result = await sandbox.runCli(['sync', 'prod', '--kubeconfig', 'kubeconfig']);
    tunnel.close();
    expect([result.code, await cluster.getImage()], result.stdout + result.stderr).toEqual([
      0,
      expect.stringMatching(/:v1.34.5$/),
    ]);
    await connection;

    writeKubeconfig(sandbox, { 'proxy-url': proxy.url });
    const plan = await sandbox.runCli(['plan', 'prod', '--json', '--context', 'tunnel'], {
      env: { KUBECONFIG: 'kubeconfig' },
    });
    expect(
      [getStatusLabels(plan.json()), proxy.hasForwardedTo(controlPlane.endpoint), proxy.countTunnels()],
      plan.stdout,
    ).toEqual([['in-sync'], true, 1]);
  });

  test('with a proxy-url that has no scheme does not connect directly', async ({ realTimeSandbox: sandbox }) => {
    await using _ = await addRealCluster(sandbox, controlPlane, OUTDATED_CLUSTER);
    writeKubeconfig(sandbox, { 'proxy-url': 'localhost:1' });
    const plan = await sandbox.runCli(['plan', 'prod', '--json', '--kubeconfig', 'kubeconfig']);
    expect(plan.json()).toMatchObject([{ status: 'failed' }]);
  });

  test("is refused for another cluster's ARN or authority, and never skips the verification", async ({
    realTimeSandbox: sandbox,
  }) => {
    sandbox.addCluster(OUTDATED_CLUSTER);
    const runPlan = async (...args) => {
      const { stdout, stderr } = await sandbox.runCli(['plan', '--kubeconfig', 'kubeconfig', ...args]);
      return (stdout + stderr).replace(/\s+/g, ' ');
    };
    writeKubeconfig(sandbox, {}, 'arn:aws:eks:eu-west-1:111111111111:cluster/other');
    expect(await runPlan('prod')).toContain('cluster/other, not for arn:aws:eks:eu-west-1:111111111111:cluster/prod');
    writeKubeconfig(sandbox, {
      'certificate-authority': undefined,
      'certificate-authority-data': btoa((await createCertificate()).cert),
    });
    expect(await runPlan('prod')).toContain('the certificate authority of another cluster');
    writeKubeconfig(sandbox, { 'certificate-authority': undefined, 'insecure-skip-tls-verify': true });
    expect(await runPlan('prod')).toContain("does not match the cluster's certificate authority");
    expect(await runPlan('prod', '--context', 'missing')).toContain('The context "missing" is not in kubeconfig');
    expect(await runPlan()).toContain('for one named cluster');
  });
});
