import { describe, expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { computeDigest, PUBLISHED_TAGS } from '../../sandbox/registry.ts';
import { RESET_CONNECTION } from '../../sandbox/traffic.ts';
import {
  ECR_HOST,
  getFindingCodes,
  getStatusLabels,
  listWriteCalls,
  MIRROR_KEY,
  MIRROR_REPOSITORY,
  runDryRun,
  test,
  UPSTREAM,
} from '../support/sandbox.ts';

const formatEcrConfig = (overrides = {}) => JSON.stringify({ autoscalerRegistryURL: ECR_HOST, ...overrides });
const DISCOVERY_LOG = { source: 'registry', fallback: false, level: 'INFO' };
const OVERRIDE_LOG = { source: 'override', fallback: false, level: 'INFO' };
const buildFallbackLog = (fallbackReason) => ({ source: 'bundled', fallback: true, fallbackReason, level: 'WARN' });

describe.for(['v1.32.7', 'v1.35.0'])('from an upgrade event to the Deployment, starting at %s', (autoscaler) => {
  test.for([
    { version: '1.35', image: `${UPSTREAM}:v1.35.2`, log: DISCOVERY_LOG },
    { version: '1.33', image: `${UPSTREAM}:v1.33.10`, log: DISCOVERY_LOG },
    { version: '1.36', image: `${UPSTREAM}:v1.35.0`, log: buildFallbackLog('no-matching-tag') },
    {
      version: '1.35',
      config: formatEcrConfig({ autoscalerImageTagOverride: 'dss-qa-1_35' }),
      image: `${MIRROR_REPOSITORY}:dss-qa-1_35`,
      log: OVERRIDE_LOG,
    },
    {
      version: '1.35',
      config: formatEcrConfig({ autoscalerImageTagOverride: 'v1.35' }),
      image: `${MIRROR_REPOSITORY}:v1.35`,
      log: OVERRIDE_LOG,
    },
    {
      version: '1.35',
      config: formatEcrConfig(),
      errorName: 'AccessDeniedException',
      image: `${MIRROR_REPOSITORY}:v1.35.0`,
      log: buildFallbackLog('discovery-failed'),
    },
    {
      version: '1.35',
      config: formatEcrConfig(),
      errorName: 'UnsupportedOperationException',
      image: `${MIRROR_REPOSITORY}:v1.35.0`,
      log: buildFallbackLog('discovery-failed'),
    },
  ])('$version gets $image', async ({ version, config, errorName, image, log }, { sandbox }) => {
    await sandbox.configure(config);
    if (errorName) sandbox.traffic.injectFault({ service: 'ecr' }, buildAwsError(400, errorName));
    const cluster = sandbox.addCluster({ version: '1.32', autoscaler });

    const handlerResult = await sandbox.lambda.invoke('on-eks-event', cluster.startUpgrade(version));
    await sandbox.drainQueues();

    expect(await cluster.getImage()).toBe(image);
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual([
      image === `${UPSTREAM}:${autoscaler}` ? 'drifted/no-image' : 'updated',
    ]);
    expect(sandbox.listLogEvents('image_resolved')[0]).toMatchObject({
      ...log,
      image,
      cluster: cluster.arn,
      kubernetesVersion: version,
    });
    const registryCalls = sandbox.traffic.calls.filter(({ service }) => service === 'ecr' || service === 'registry');
    expect(registryCalls.length === 0).toBe(log === OVERRIDE_LOG);

    const nonLogOutput = [
      handlerResult,
      sandbox.aws.outcomes,
      await runDryRun(sandbox),
      listWriteCalls(sandbox).map(({ request }) => request.body),
    ];
    expect(JSON.stringify(nonLogOutput)).not.toMatch(/fallback|bundled|discovery-failed|no-matching-tag/i);
  });
});

describe('the tag', () => {
  test('falls back to `fallbackTags`', async ({ sandbox }) => {
    await sandbox.configure({ fallbackTags: { '1.35': 'v1.35.1' } });
    sandbox.traffic.injectFault({ service: 'registry' }, { status: 403 });
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.34.3' });
    expect((await runDryRun(sandbox)).desiredImage).toBe(`${UPSTREAM}:v1.35.1`);
  });
});

describe('the image policy', () => {
  test.for([
    ['an outage', {}, { status: 503 }],
    ['throttling', {}, { status: 429, headers: { 'retry-after': '30' } }],
    ['a reset connection', {}, RESET_CONNECTION],
    ['a denial', {}, { status: 403 }],
    ['a response that is not a tag list', {}, { status: 200, body: { hello: 'proxy' } }],
    ['a manifest that cannot be checked', { action: 'HEAD manifests' }, { status: 500 }],
  ])('%s causes no downgrade', async ([, filter, response], { sandbox }) => {
    sandbox.traffic.injectFault({ service: 'registry', ...filter }, response);
    sandbox.addCluster({ name: 'a', version: '1.35', autoscaler: 'v1.35.1' });
    expect(getStatusLabels(await sandbox.runBackfill({ all: true }))).toEqual(['in-sync']);
    expect(sandbox.listLogEvents('image_resolved')[0]).toMatchObject({ fallbackReason: 'discovery-failed' });
    expect(listWriteCalls(sandbox)).toEqual([]);
  });

  test('a known-bad release is replaced even by a lower patch', async ({ sandbox }) => {
    sandbox.registry.tags = ['v1.32.5', 'v1.32.6'];
    const cluster = sandbox.addCluster({ version: '1.32', autoscaler: 'v1.32.6' });
    await sandbox.runSweep();
    expect(await cluster.getImage()).toBe(`${UPSTREAM}:v1.32.5`);
  });

  test('the image is not moved to a mirror during its outage', async ({ sandbox }) => {
    await sandbox.configure(formatEcrConfig());
    sandbox.traffic.injectFault({ service: 'ecr' }, buildAwsError(500, 'ServerException'));
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.2' });
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['drifted/no-image']);
  });

  test('the schedule only reports a newer patch, unless `followPatches` is set', async ({ sandbox }) => {
    const cluster = sandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.0' });
    const [outcome] = await sandbox.runSweep();
    expect([outcome.status, getFindingCodes(outcome, 'info')]).toEqual(['in-sync', ['newer-patch']]);

    await sandbox.configure({ followPatches: true });
    await sandbox.runSweep();
    expect(await cluster.getImage()).toBe(`${UPSTREAM}:v1.35.2`);
  });
});

describe('the repository', () => {
  test('is repaired by the schedule', async ({ sandbox }) => {
    await sandbox.configure(formatEcrConfig());
    sandbox.aws.ecr.repositories.set(MIRROR_KEY, PUBLISHED_TAGS);
    const cluster = sandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.2' });
    await sandbox.runSweep();
    expect(await cluster.getImage()).toBe(`${MIRROR_REPOSITORY}:v1.35.2`);
  });
});

describe('an override', () => {
  test('replaces a custom build and may lower the version, and discovery resumes without it', async ({ sandbox }) => {
    const tags = { 'eks-autoscaler-sync:image-tag': 'qa-1_34' };
    const cluster = sandbox.addCluster({ version: '1.35', autoscaler: 'my-build', tags });
    await sandbox.runSweep();
    expect(await cluster.getImage()).toBe(`${UPSTREAM}:qa-1_34`);

    delete tags['eks-autoscaler-sync:image-tag'];
    await sandbox.runSweep();
    expect(await cluster.getImage()).toBe(`${UPSTREAM}:v1.35.2`);
  });

  test('in the configuration takes precedence over the cluster tag, and later entries over earlier ones', async ({
    sandbox,
  }) => {
    const overrides = [
      { match: { name: 'qa-*' }, autoscalerImageTagOverride: 'first' },
      { match: { account: '111111111111', region: 'eu-*', name: 'qa-*' }, autoscalerImageTagOverride: 'second' },
      { match: { account: '222222222222' }, autoscalerImageTagOverride: 'elsewhere' },
    ];
    await sandbox.configure({ overrides });
    sandbox.addCluster({
      name: 'qa-1',
      version: '1.35',
      autoscaler: 'v1.35.0',
      tags: { 'eks-autoscaler-sync:image-tag': 'tagged' },
    });
    expect((await runDryRun(sandbox, 'qa-1')).desiredImage).toBe(`${UPSTREAM}:second`);
  });
});

describe('cluster tags', () => {
  test.for([
    ['apply', { mode: 'off' }, 'skipped/off'],
    ['apply', { mode: ' Report ' }, 'drifted/plan'],
    ['report', { mode: 'apply' }, 'drifted/plan'],
    ['apply', { mode: 'paused' }, 'blocked/invalid-tag'],
    ['apply', { 'image-tag': 'other.example.com/image:1' }, 'blocked/invalid-tag'],
  ])('under mode %s, %o gives %s', async ([mode, clusterTags, expectedLabel], { sandbox }) => {
    await sandbox.configure({ mode });
    const tags = Object.fromEntries(
      Object.entries(clusterTags).map(([key, value]) => [`eks-autoscaler-sync:${key}`, value]),
    );
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.34.3', tags });
    expect(getStatusLabels(await sandbox.runSweep())).toEqual([expectedLabel]);
    expect(listWriteCalls(sandbox)).toEqual([]);
  });
});

describe('a digest pin', () => {
  const pinnedImage = `${UPSTREAM}:v1.34.3@${computeDigest('v1.34.3')}`;

  test.for([
    [{}, 'v1.35.2'],
    [{ autoscalerImageTagOverride: 'v1.35.1' }, 'v1.35.1'],
  ])('moves to the new digest under %o', async ([config, tag], { sandbox }) => {
    await sandbox.configure(config);
    const cluster = sandbox.addCluster({ version: '1.35', autoscaler: pinnedImage });
    await sandbox.runSweep();
    expect(await cluster.getImage()).toBe(`${UPSTREAM}:${tag}@${computeDigest(tag)}`);
  });

  test('is unchanged while the new digest is unknown', async ({ sandbox }) => {
    sandbox.traffic.injectFault({ service: 'registry' }, { status: 403 });
    sandbox.addCluster({ version: '1.35', autoscaler: pinnedImage });
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['drifted/no-image']);
  });
});
