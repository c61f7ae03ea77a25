import { hash } from 'node:crypto';
import { describe, expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { advanceClock } from '../../sandbox/clock.ts';
import { computeDigest, PUBLISHED_TAGS, REGISTRY_TOKEN, startRegistry } from '../../sandbox/registry.ts';
import { parseEcrHost } from '../../src/adapters/registry/ecr-host.ts';
import { validateRequestUrl, getRegistryOrigin } from '../../src/adapters/registry/hosts.ts';
import {
  getFindingCodes,
  runDryRun,
  ECR_HOST,
  MIRROR_REPOSITORY,
  MIRROR_KEY,
  test,
  UPSTREAM,
} from '../support/sandbox.ts';

describe('the OCI protocol', () => {
  test('paginates, handles a token challenge, and follows a redirect without the token', async ({ sandbox }) => {
    using backend = Object.assign(await startRegistry(sandbox.traffic), { pageSize: 4 });
    Object.assign(sandbox.registry, { requiresToken: true, redirectTo: backend.url, tags: [] });
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.34.3' });

    expect((await runDryRun(sandbox)).desiredImage).toBe(`${UPSTREAM}:v1.35.2`);
    const listAuthorizationHeaders = ({ url }) =>
      sandbox.traffic.calls
        .filter(({ request }) => request.url.origin === url)
        .map(({ request }) => request.headers.authorization);
    expect(listAuthorizationHeaders(sandbox.registry)).toContain(`Bearer ${REGISTRY_TOKEN}`);
    expect(listAuthorizationHeaders(backend)).toEqual(Array(Math.ceil(PUBLISHED_TAGS.length / 4) + 1).fill(undefined));
    expect(sandbox.traffic.listCalls({ action: 'GET token' })[0].request.url.searchParams.get('scope')).toMatch(
      /:pull,list$/,
    );
  });

  test('treats an interrupted listing as unknown, not as complete', async ({ sandbox }) => {
    sandbox.registry.pageSize = 4;
    sandbox.traffic.intercept((call, proceed) =>
      call.request.url.searchParams.has('last') ? { status: 500 } : proceed(),
    );
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.34.3' });
    expect((await runDryRun(sandbox)).desiredImage).toBe(`${UPSTREAM}:v1.35.0`);
    expect(sandbox.listLogEvents('image_resolved')[0].fallbackReason).toBe('discovery-failed');
  });

  test('skips a fallback whose manifest is a 404 if the registry has no listing', async ({ sandbox }) => {
    sandbox.traffic.injectFault({ action: 'GET tags' }, { status: 405 });
    sandbox.addCluster({ version: '1.36', autoscaler: 'v1.34.3' });
    expect((await runDryRun(sandbox)).desiredImage).toBe(`${UPSTREAM}:v1.35.0`);
  });

  test('computes the digest if the registry omits the header', async ({ sandbox }) => {
    const manifest = {
      status: 200,
      headers: { 'content-type': 'application/vnd.oci.image.index.v1+json' },
      body: '{}',
    };
    sandbox.traffic.intercept((call, proceed) => (call.action.endsWith('manifests') ? manifest : proceed()));
    sandbox.addCluster({ version: '1.35', autoscaler: `${UPSTREAM}:v1.34.3@${computeDigest('old')}` });
    expect((await runDryRun(sandbox)).desiredImage).toBe(`${UPSTREAM}:v1.35.2@sha256:${hash('sha256', '{}')}`);
  });

  test('does not contact a local host that only a Deployment names', async ({ sandbox }) => {
    await sandbox.configure('');
    sandbox.addCluster({
      version: '1.35',
      autoscaler: `${new URL(sandbox.registry.url).host}/cluster-autoscaler:v1.35.1`,
    });
    expect((await runDryRun(sandbox)).status).toBe('in-sync');
    expect(sandbox.traffic.listCalls({ service: 'registry' })).toEqual([]);
    expect(sandbox.listLogEvents('image_resolved')[0].trail[0].rejected).toMatch(/configuration does not name it/);
  });
});

describe('request URL validation', () => {
  const registry = new URL('https://registry.example.com');

  test.for([
    'http://registry.example.com/v2/',
    'https://169.254.169.254/latest',
    'https://[fd00:ec2::254]/',
    'https://[::ffff:127.0.0.1]/',
    'https://2130706433/',
    'https://[::1]/',
    'https://0.0.0.0/',
    'https://metadata.localhost./',
  ])('rejects %s', (url) => {
    expect(() => validateRequestUrl(new URL(url), registry, [{ location: 'registry.example.com' }])).toThrow(
      /does not name it/,
    );
  });

  test('checks the addresses of any name that is not configured', async () => {
    const { lookup } = validateRequestUrl(new URL('https://cdn.example.com/'), registry, []);
    const error = await new Promise((resolve) => lookup('localhost', { all: true }, resolve));
    expect(error.message).toBe('localhost resolves to a local address');
  });

  test.for([
    ['mirror.example.com', [{ location: 'mirror.example.com/k8s' }], 'https://mirror.example.com'],
    ['mirror.example.com', [{ location: 'mirror.example.com', scheme: 'http' }], 'http://mirror.example.com'],
    ['localhost:5000', [{ location: 'localhost:5000' }], 'http://localhost:5000'],
    ['docker.io', [], 'https://registry-1.docker.io'],
  ])('maps %s with the registries %j to %s', ([host, configuredRegistries, expectedOrigin]) => {
    expect(getRegistryOrigin(host, configuredRegistries).origin).toBe(expectedOrigin);
  });
});

describe('ECR', () => {
  test.for([
    ['222222222222.dkr.ecr.us-east-1.amazonaws.com', 'us-east-1'],
    ['222222222222.dkr.ecr-fips.us-gov-west-1.amazonaws.com', 'us-gov-west-1'],
    ['222222222222.dkr-ecr.eu-west-1.on.aws', 'eu-west-1'],
    ['222222222222.dkr.ecr.cn-north-1.amazonaws.com.cn', 'cn-north-1'],
    ['222222222222.dkr.ecr.us-east-1.amazonaws.com.example.com', undefined],
    ['public.ecr.aws', undefined],
  ])('parses the region of %s as %s', ([host, expectedRegion]) => {
    expect(parseEcrHost(host)?.region).toBe(expectedRegion);
  });

  test("is listed page by page in the host's own account and region", async ({ sandbox }) => {
    const repository = '999999999999.dkr.ecr.us-east-2.amazonaws.com/mirror/autoscaling/cluster-autoscaler';
    await sandbox.configure('');
    sandbox.aws.ecr.repositories.set('999999999999/us-east-2/mirror/autoscaling/cluster-autoscaler', PUBLISHED_TAGS);
    sandbox.addCluster({ version: '1.35', autoscaler: `${repository}:v1.34.3` });

    expect((await runDryRun(sandbox)).desiredImage).toBe(`${repository}:v1.35.2`);
    expect(sandbox.listLogEvents('image_resolved')[0].source).toBe('ecr');
    expect(sandbox.traffic.listCalls({ action: 'ListImages' }).map(({ region, caller }) => [region, caller])).toEqual(
      Array.from({ length: 3 }, () => ['us-east-2', 'role']),
    );
  });

  test('never selects a tag that a plain mirror lacks', async ({ sandbox }) => {
    await sandbox.configure(`autoscalerRegistryURL: ${ECR_HOST}`);
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.34.3' });
    expect((await runDryRun(sandbox)).reason).toBe('no-image');
  });

  test('reports unreadable cache rules, and reads them again 30 seconds after an outage', async ({ sandbox }) => {
    await sandbox.configure('');
    sandbox.aws.ecr.repositories.set(MIRROR_KEY, PUBLISHED_TAGS);
    sandbox.addCluster({ version: '1.35', autoscaler: `${MIRROR_REPOSITORY}:v1.34.3` });
    const removeFault = sandbox.traffic.injectFault(
      { action: 'DescribePullThroughCacheRules' },
      buildAwsError(500, 'ServerException'),
    );
    const outcome = await runDryRun(sandbox);
    expect([outcome.desiredImage, getFindingCodes(outcome, 'warning')]).toEqual([
      `${MIRROR_REPOSITORY}:v1.35.2`,
      ['not-checked'],
    ]);

    removeFault();
    advanceClock(31_000);
    expect(getFindingCodes(await runDryRun(sandbox), 'warning')).toEqual([]);
  });

  test("lists a pull-through cache's tags at its upstream, and keeps the cache's name", async ({ sandbox }) => {
    // The override matches no cluster. It only permits requests to the sandbox's registry.
    const overrides = [{ match: { name: 'none' }, discoveryRegistryURL: sandbox.registry.url }];
    await sandbox.configure(JSON.stringify({ autoscalerRegistryURL: `https://${ECR_HOST}/k8s/`, overrides }));
    sandbox.aws.ecr.cacheRules.push(
      { ecrRepositoryPrefix: 'k8', upstreamRegistryUrl: 'wrong.example.com' },
      { ecrRepositoryPrefix: 'k8s', upstreamRegistryUrl: new URL(sandbox.registry.url).host },
    );
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.34.3' });

    expect((await runDryRun(sandbox)).desiredImage).toBe(`${ECR_HOST}/k8s/autoscaling/cluster-autoscaler:v1.35.2`);
    expect(sandbox.traffic.listCalls({ action: 'GET tags' })[0].request.url.pathname).toBe(
      '/v2/autoscaling/cluster-autoscaler/tags/list',
    );
    expect(sandbox.traffic.listCalls({ service: 'ecr' }).map(({ action }) => action)).toEqual([
      'DescribePullThroughCacheRules',
    ]);
  });
});
