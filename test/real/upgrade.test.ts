import { expect } from 'vitest';
import { addRealCluster } from '../../sandbox/real/cluster.ts';
import { startControlPlane } from '../../sandbox/real/kubernetes.ts';
import { startCrane } from '../../sandbox/real/registry.ts';
import { computeDigest, PUBLISHED_TAGS } from '../../sandbox/registry.ts';
import { getStatusLabels, readSampleEvent, test } from '../support/sandbox.ts';

test('a real upgrade from 1.33 to 1.34 ends with the newest v1.34.x, and a redelivered event writes nothing', async ({
  realTimeSandbox,
}) => {
  await using registry = await startCrane(PUBLISHED_TAGS);
  await using controlPlane = await startControlPlane('1.33');
  await realTimeSandbox.configure(`autoscalerRegistryURL: ${registry.host}\nbakeMinutes: 0`);
  const pinnedImage = `${registry.repository}:v1.33.10@${computeDigest('old')}`;
  await using cluster = await addRealCluster(realTimeSandbox, controlPlane, {
    version: '1.33',
    autoscaler: pinnedImage,
  });

  // No patch is allowed while EKS reports 1.34 and the API server still reports 1.33.
  const event = readSampleEvent('update-cluster-version');
  cluster.startUpgrade('1.34', { seconds: 1, id: event.detail.responseElements.update.id });
  expect(await realTimeSandbox.sendEvent(event, { seconds: 3 })).toEqual([]);
  expect(await cluster.getImage()).toBe(pinnedImage);

  await controlPlane.startVersion('1.34');
  await realTimeSandbox.drainQueues();
  const newestImage = `${registry.repository}:v1.34.5`;
  expect(getStatusLabels(realTimeSandbox.aws.outcomes)).toEqual(['updated']);
  expect(await cluster.getImage()).toBe(`${newestImage}@${await registry.runCrane('digest', newestImage)}`);

  await cluster.waitForRollout();
  const { resourceVersion } = (await cluster.getDeployment()).metadata;
  await realTimeSandbox.sendEvent(event);
  // SQS deduplicates the same event id for five minutes. An event with another id reaches the worker.
  await realTimeSandbox.sendEvent({ ...event, id: 'redelivered' });
  expect(realTimeSandbox.listLogEvents('outcome').at(-1).status).toBe('in-sync');
  expect((await cluster.getDeployment()).metadata.resourceVersion).toBe(resourceVersion);
});
