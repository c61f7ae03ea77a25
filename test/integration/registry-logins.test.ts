import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { computeDigest, PUBLISHED_TAGS, startRegistry } from '../../sandbox/registry.ts';
import { ECR_HOST, MIRROR_KEY, MIRROR_REPOSITORY, runDryRun, test } from '../support/sandbox.ts';

const SECRET_ARN = 'arn:aws:secretsmanager:eu-west-1:111111111111:secret:registry';
const BASIC = `Basic ${btoa('robot:pass:word')}`;
const getHost = ({ registry }) => new URL(registry.url).host;

/** Makes the token service require a login, and the registry send several challenges. */
function requireLogin(sandbox, isAccepted = ({ headers }) => headers.authorization === BASIC) {
  sandbox.registry.requiresToken = true;
  sandbox.traffic.intercept(async ({ action, request }, proceed) => {
    if (action.endsWith(' token') && !isAccepted(request)) return { status: 401 };
    const response = await proceed();
    const challenge = response.headers?.['www-authenticate'];
    return challenge
      ? { status: 401, headers: { 'www-authenticate': `Negotiate, BASIC realm="a, Bearer b", ${challenge}` } }
      : response;
  });
}

function runResolve(sandbox, dockerConfig, helperScript = '') {
  const directory = join(sandbox.directory, 'docker');
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, 'config.json'), JSON.stringify(dockerConfig));
  writeFileSync(join(directory, 'docker-credential-test'), `#!/bin/sh\n${helperScript}`, { mode: 0o755 });
  return sandbox.runCli(['resolve', '--kubernetes-version', '1.35'], {
    env: { DOCKER_CONFIG: directory, PATH: directory },
  });
}

describe("the CLI uses Docker's", () => {
  const HELPER = `read host; [ "$host" = "$HOST" ] && echo '{"Username":"robot","Secret":"pass:word"}'`;

  test.for([
    ['auths', (host) => ({ auths: { [`https://${host}/v2/`]: { auth: BASIC.slice(6) } } })],
    ['credsStore', (host) => ({ credsStore: 'test', auths: { [host]: {} } })],
    ['credHelpers', (host) => ({ credsStore: 'missing', credHelpers: { [host]: 'test' } })],
  ])('%s', async ([, buildConfig], { sandbox }) => {
    requireLogin(sandbox);
    const result = await runResolve(sandbox, buildConfig(getHost(sandbox)), HELPER.replace('$HOST', getHost(sandbox)));
    expect(result).toMatchObject({ stdout: expect.stringContaining('v1.35.2'), stderr: '' });
  });

  test('identity token', async ({ sandbox }) => {
    requireLogin(sandbox, ({ body }) => new URLSearchParams(body).get('refresh_token') === 'refresh');
    expect(
      (await runResolve(sandbox, { auths: { [getHost(sandbox)]: { identitytoken: 'refresh' } } })).stdout,
    ).toContain('v1.35.2');
  });

  test.for([
    ['echo credentials not found in native keychain; exit 1', 'no login is configured for it'],
    ['echo the keychain is locked; exit 1', 'docker-credential-test failed: the keychain is locked'],
    [`echo '{"Username":"robot","Secret":"wrong"}'`, 'it rejected the login'],
  ])('helper, and explains a denial: $1', async ([script, expectedHint], { sandbox }) => {
    requireLogin(sandbox);
    expect((await runResolve(sandbox, { credsStore: 'test' }, script)).stderr.replace(/\s+/g, ' ')).toContain(
      `HTTP 401, and ${expectedHint}`,
    );
  });
});

test('a plain HTTP registry on loopback is reached without the proxy', async ({ sandbox }) => {
  const result = await sandbox.runCli(['resolve', '--kubernetes-version', '1.35'], {
    env: { HTTP_PROXY: 'http://127.0.0.1:1' },
  });
  expect(result).toMatchObject({ stdout: expect.stringContaining('v1.35.2'), stderr: '' });
});

describe('the service', () => {
  async function configureLogin(sandbox, secret) {
    sandbox.aws.secrets.set(SECRET_ARN, JSON.stringify(secret));
    await sandbox.configure({ registries: [{ host: getHost(sandbox), secretArn: SECRET_ARN }] });
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.34.3' });
  }

  test.for([
    ['ECS', () => ({ username: 'robot', password: 'pass:word' })],
    ['a pull-through cache', () => ({ username: 'robot', accessToken: 'pass:word' })],
    ['Docker', (host) => ({ auths: { [host]: { auth: BASIC.slice(6) } } })],
  ])('reads a secret in the format of %s', async ([, buildSecret], { sandbox }) => {
    requireLogin(sandbox);
    await configureLogin(sandbox, buildSecret(getHost(sandbox)));
    expect((await runDryRun(sandbox)).desiredImage).toMatch(/:v1.35.2$/);
  });

  test('gives no login to a host to which the registry redirects, nor to its token service', async ({ sandbox }) => {
    using other = Object.assign(await startRegistry(sandbox.traffic), { requiresToken: true });
    sandbox.registry.redirectTo = other.url;
    sandbox.traffic.intercept(({ request: { url, headers } }, proceed) =>
      url.origin === sandbox.registry.url && headers.authorization !== BASIC
        ? { status: 401, headers: { 'www-authenticate': 'BASIC realm="nexus"' } }
        : proceed(),
    );
    await configureLogin(sandbox, { username: 'robot', password: 'pass:word' });
    expect((await runDryRun(sandbox)).desiredImage).toMatch(/:v1.35.2$/);
    const origins = sandbox.traffic.calls
      .filter(({ request }) => request.headers.authorization === BASIC)
      .map(({ request }) => request.url.origin);
    expect(new Set(origins)).toEqual(new Set([sandbox.registry.url]));
  });
});

describe('a cache', () => {
  test('that lists only what it holds is asked for the bundled tag', async ({ sandbox }) => {
    sandbox.traffic.injectFault({ action: 'GET tags' }, { status: 200, body: { tags: ['v1.34.3'] } });
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.34.3' });
    expect((await runDryRun(sandbox)).desiredImage).toMatch(/:v1.35.0$/);
  });

  test('that is unavailable gives no tag, and no older release', async ({ sandbox }) => {
    sandbox.traffic.injectFault({ action: 'GET tags' }, { status: 200, body: { tags: ['v1.33.4', 'v1.34.3'] } });
    sandbox.traffic.intercept(({ request }, proceed) =>
      request.url.pathname.endsWith('v1.35.0') ? { status: 503 } : proceed(),
    );
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.33.4' });
    expect(await runDryRun(sandbox)).toMatchObject({ reason: 'no-image', findings: [{ code: 'not-checked' }] });
  });

  async function configureRule(sandbox, ecrRepositoryPrefix) {
    // The override matches no cluster. It only permits requests to the sandbox's registry.
    await sandbox.configure({
      discoveryRegistryURL: '',
      overrides: [{ match: { name: 'none' }, discoveryRegistryURL: sandbox.registry.url }],
    });
    sandbox.aws.ecr.cacheRules.push({ ecrRepositoryPrefix, upstreamRegistryUrl: getHost(sandbox) });
  }

  test("under ECR's ROOT rule also offers the repository's own tags", async ({ sandbox }) => {
    await configureRule(sandbox, 'ROOT');
    sandbox.aws.ecr.repositories.set(MIRROR_KEY, ['v1.35.7']);
    sandbox.addCluster({ version: '1.35', autoscaler: `${MIRROR_REPOSITORY}:v1.34.3` });
    expect((await runDryRun(sandbox)).desiredImage).toBe(`${MIRROR_REPOSITORY}:v1.35.7`);
  });

  test('in ECR is not asked for a digest that it does not hold yet', async ({ sandbox }) => {
    await configureRule(sandbox, 'k8s');
    sandbox.addCluster({
      version: '1.35',
      autoscaler: `${ECR_HOST}/k8s/autoscaling/cluster-autoscaler:v1.34.3@${computeDigest('old')}`,
    });
    expect(await runDryRun(sandbox)).toMatchObject({
      reason: 'no-image',
      message: expect.stringContaining('Pull it once by its tag'),
    });
    sandbox.aws.ecr.repositories.set(MIRROR_KEY.replace('autoscaling', 'k8s/autoscaling'), PUBLISHED_TAGS);
    await sandbox.lambda.kill();
    expect((await runDryRun(sandbox)).reason).toBe('plan');
  });
});
