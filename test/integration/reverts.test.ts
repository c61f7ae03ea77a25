// What follows the failure of an image that a controller applied.
import { expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { computeDigest } from '../../sandbox/registry.ts';
import { HOUR_MS } from '../../src/util/time.ts';
import { addGitOpsCluster, listGitCalls, listStates, runSweepAfter, startBackfill, test } from '../support/gitops.ts';
import { NEW_TAG, OLD_IMAGE } from '../support/rollouts.ts';
import { getStatusLabels } from '../support/sandbox.ts';

/** `beforeFailure` runs after the merge. */
async function mergeFailingImage(sandbox, github, { beforeFailure, ...options } = {}) {
  const added = await addGitOpsCluster(sandbox, github, {
    behaviours: { [NEW_TAG]: 'panics' },
    ...options,
    config: { bakeMinutes: 0, ...options.config },
  });
  await startBackfill(sandbox);
  await added.mergeAndApply(1);
  await beforeFailure?.();
  await sandbox.drainQueues({ until: () => sandbox.aws.outcomes.at(-1).status === 'unhealthy' });
  return added;
}

test('the revert stays open if only the cluster is put back', async ({ sandbox, github }) => {
  const { cluster, repository } = await mergeFailingImage(sandbox, github);
  await cluster.setImage(OLD_IMAGE);
  await sandbox.drainQueues();
  await runSweepAfter(sandbox, HOUR_MS);
  expect(sandbox.aws.outcomes.at(-1)).toMatchObject({
    status: 'rolled-back',
    pullRequestUrl: `${repository.url}/pull/2`,
  });
  expect(await listStates(repository)).toEqual(['merged', 'open']);
});

test('the revert is closed once the image has recovered and is verified', async ({ sandbox, github }) => {
  const { cluster, repository } = await mergeFailingImage(sandbox, github);
  cluster.behaviours[NEW_TAG] = 'works';
  await cluster.evictPods();
  expect(getStatusLabels(await runSweepAfter(sandbox, HOUR_MS, {}))).toEqual(['updated']);
  sandbox.traffic.calls.length = 0;
  await runSweepAfter(sandbox, HOUR_MS);
  expect([await listStates(repository), listGitCalls(sandbox)]).toEqual([['merged', 'closed'], []]);
});

test('the revert does not wait for the listing of other clusters', async ({ sandbox, github }) => {
  const beforeFailure = () =>
    sandbox.traffic.injectFault({ action: 'ListClusters' }, buildAwsError(403, 'AccessDeniedException'));
  const { repository } = await mergeFailingImage(sandbox, github, { beforeFailure });
  expect(await listStates(repository)).toEqual(['merged', 'open']);
});

test('the revert of a pinned image follows a registry outage', async ({ sandbox, github }) => {
  let endOutage;
  async function beforeFailure() {
    // A warm worker would have the previous tag's digest in its cache.
    await sandbox.lambda.kill('worker');
    endOutage = sandbox.traffic.injectFault({ service: 'registry' }, { status: 503, headers: { 'retry-after': '9' } });
  }
  const install = { image: `${OLD_IMAGE}@${computeDigest('old')}` };
  const { repository } = await mergeFailingImage(sandbox, github, { install, beforeFailure });
  expect(await listStates(repository)).toEqual(['merged']);
  endOutage();
  await sandbox.drainQueues({ seconds: 5 * 60 });
  expect(await listStates(repository)).toEqual(['merged', 'open']);
});

test('no revert names a tag that the new mirror lacks', async ({ sandbox, github }) => {
  sandbox.registry.tags = [NEW_TAG];
  const { repository } = await mergeFailingImage(sandbox, github, {
    config: { autoscalerRegistryURL: 'mirror.example.com' },
  });
  expect(sandbox.aws.outcomes.at(-1).findings).toMatchObject([
    { message: expect.stringContaining('v1.33.4 does not exist') },
  ]);
  expect(await listStates(repository)).toEqual(['merged']);
});

test.for(['${CA_TAG}', 'v1.34.3+build'])(
  'the invalid tag %s that a controller applied is reported as unhealthy',
  async (tag, { sandbox, github }) => {
    const { cluster } = await addGitOpsCluster(sandbox, github, { behaviours: { [tag]: 'unpullable' } });
    await startBackfill(sandbox);
    const image = OLD_IMAGE.replace(/[^:]+$/, () => tag);
    await cluster.setImage(image);
    await sandbox.drainQueues({ seconds: 30 * 60, until: () => sandbox.aws.outcomes.at(-1).status === 'unhealthy' });
    expect(sandbox.aws.outcomes.at(-1)).toMatchObject({ status: 'unhealthy', image });
  },
);
