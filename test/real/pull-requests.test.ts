import { expect } from 'vitest';
import { applyManifest, FLUX_METADATA, formatAutoscalerManifest } from '../../sandbox/git/gitops.ts';
import { GIT_SECRET_ARN } from '../../sandbox/git/host.ts';
import { addRealCluster } from '../../sandbox/real/cluster.ts';
import { startGitea } from '../../sandbox/real/gitea.ts';
import { startControlPlane } from '../../sandbox/real/kubernetes.ts';
import { MANIFEST_PATH } from '../support/gitops.ts';
import { NEW_IMAGE, NEW_TAG, OLD_IMAGE } from '../support/rollouts.ts';
import { getStatusLabels, test } from '../support/sandbox.ts';

test('an upgrade opens a pull request on Gitea, whose merge is verified, and a broken release is reverted', async ({
  realTimeSandbox: sandbox,
}) => {
  await using gitea = await startGitea();
  await using controlPlane = await startControlPlane('1.33');
  const autoscaler = { image: OLD_IMAGE, metadata: FLUX_METADATA };
  await using cluster = await addRealCluster(sandbox, controlPlane, {
    version: '1.33',
    autoscaler,
    behaviours: { 'v1.34.9': 'crashes' },
  });
  const repository = await gitea.addRepository('gitops', { [MANIFEST_PATH]: formatAutoscalerManifest(autoscaler) });
  sandbox.aws.secrets.set(GIT_SECRET_ARN, gitea.token);
  await sandbox.configure({
    gitHosts: gitea.gitHosts,
    source: { repository: repository.url, path: 'clusters/{name}' },
  });

  const { outcomes } = sandbox.aws;
  async function waitForOutcome() {
    const outcomeCount = outcomes.length;
    await sandbox.drainQueues({ until: () => outcomes.length > outcomeCount });
  }
  async function mergeAndWait(number) {
    await repository.mergePullRequest(number);
    await applyManifest(cluster, repository);
    await waitForOutcome();
  }

  const event = cluster.startUpgrade('1.34', { seconds: 1 });
  await controlPlane.startVersion('1.34');
  await sandbox.lambda.invoke('on-eks-event', event);
  await waitForOutcome();
  await mergeAndWait(1);
  await sandbox.drainQueues();
  expect(outcomes.at(-1)).toMatchObject({ status: 'updated', image: NEW_IMAGE, previousImage: OLD_IMAGE });

  sandbox.registry.tags = [...sandbox.registry.tags, 'v1.34.9'];
  await sandbox.lambda.kill();
  await sandbox.lambda.invoke('backfill', { clusters: ['prod'] });
  await waitForOutcome();
  await mergeAndWait(2);
  await mergeAndWait(3);

  expect(getStatusLabels(outcomes)).toEqual([
    'drifted/pull-request-open',
    'updated',
    'drifted/pull-request-open',
    'unhealthy/crash-loop',
    'rolled-back/crash-loop',
  ]);
  expect(
    (await repository.listPullRequests()).map(({ title }) => title.replace(/ Cluster.* to | in .*/g, ' ').trim()),
  ).toEqual([`Update ${NEW_TAG}`, 'Update v1.34.9', `Revert ${NEW_TAG}`]);
  expect(await cluster.getImage()).toBe(NEW_IMAGE);
});
