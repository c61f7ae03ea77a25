import { describe, expect, test } from 'vitest';
import { UPSTREAM } from '../../../sandbox/cluster/install.ts';
import { computeDigest } from '../../../sandbox/registry.ts';
import { planDryRun } from '../../support/reconciler.ts';

describe('the tag', () => {
  test.for([
    ['skips a known-bad release', '1.32', { tags: ['v1.32.5', 'v1.32.6'] }, 'v1.32.5'],
    ['skips a listed tag that has no manifest', '1.35', { tagsWithoutManifest: ['v1.35.2'] }, 'v1.35.1'],
    [
      'is never a pre-release or a floating tag',
      '1.35',
      { tags: ['v1.35.1', 'v1.35.2-rc.1', 'v1.35', '1.35.9', 'v1.35.08'] },
      'v1.35.1',
    ],
    ['is found for a minor that has no bundled tag', '1.52', { tags: ['v1.52.1', 'v1.53.0'] }, 'v1.52.1'],
    ['falls back to the nearest bundled tag that exists', '1.36', { tags: ['v1.35.2', 'v1.34.3'] }, 'v1.34.3'],
  ])('%s', async ([, version, registry, expectedTag]) => {
    expect(await planDryRun({ version, install: { image: 'v1.29.5' }, registry })).toMatchObject({
      reason: 'plan',
      desiredImage: `${UPSTREAM}:${expectedTag}`,
    });
  });

  test('is not found in an empty repository', async () => {
    expect(await planDryRun({ version: '1.35', install: { image: 'v1.29.5' }, registry: { tags: [] } })).toMatchObject({
      status: 'drifted',
      reason: 'no-image',
      resolutionLog: {
        image: null,
        trail: expect.arrayContaining([{ tried: UPSTREAM, rejected: expect.stringContaining('no tags') }]),
      },
    });
  });
});

test.for([
  ['a newer patch than the fallback stays on the next minor', '1.36', 'v1.35.2', 'drifted/no-image'],
  ['a higher patch than any listed stays', '1.35', 'v1.35.7', 'in-sync'],
  ['a custom build is not replaced', '1.35', 'v1.34.0-patched', 'blocked/custom-image'],
  ['an image with only a digest is not replaced', '1.35', `${UPSTREAM}@${computeDigest('x')}`, 'blocked/custom-image'],
])('%s', async ([, version, image, expectedLabel]) => {
  const { status, reason } = await planDryRun({ version, install: { image } });
  expect(reason ? `${status}/${reason}` : status).toBe(expectedLabel);
});

test.for([
  ['k8s.gcr.io/autoscaling/cluster-autoscaler', UPSTREAM],
  ['k8s.gcr.io/cluster-autoscaler', UPSTREAM],
  ['eu.gcr.io/k8s-artifacts-prod/autoscaling/cluster-autoscaler', UPSTREAM],
  ['gcr.io/google-containers/cluster-autoscaler', UPSTREAM],
  ['mirror.example.com:5000/k8s/ca', 'mirror.example.com:5000/k8s/ca'],
])('the repository %s becomes %s', async ([runningRepository, expectedRepository]) => {
  const { desiredImage } = await planDryRun({ version: '1.34', install: { image: `${runningRepository}:v1.26.2` } });
  expect(desiredImage).toBe(`${expectedRepository}:v1.34.5`);
});

test.for(['v1.36.0', 'v1.36', 'qa-1_36'])('the override %s is too new for 1.35', async (tag) => {
  const settings = { autoscalerImageTagOverride: tag };
  expect(await planDryRun({ version: '1.35', install: { image: 'v1.35.0' }, settings })).toMatchObject({
    status: 'blocked',
    reason: 'too-new',
  });
});
