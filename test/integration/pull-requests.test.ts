// The service's flow from a drifted cluster to a verified merge, against the GitHub emulator.
import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { applyManifest, FLUX_METADATA } from '../../sandbox/git/gitops.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/util/time.ts';
import { TOPIC_ARN } from '../support/fleet.ts';
import {
  addGitOpsCluster,
  HELM_METADATA,
  listGitCalls,
  listStates,
  MANIFEST_PATH,
  runSweepAfter,
  startBackfill,
  test,
} from '../support/gitops.ts';
import { addOutdatedCluster, NEW_IMAGE, NEW_TAG, OLD_IMAGE } from '../support/rollouts.ts';
import { getFindingCodes, getStatusLabels, listWriteCalls } from '../support/sandbox.ts';

const SHORT_BAKE = { bakeMinutes: 3 };

describe('a cluster that a controller owns', () => {
  test('goes from the upgrade event to a verified image, with no write to the cluster', async ({ sandbox, github }) => {
    const { cluster, repository, mergeAndApply } = await addGitOpsCluster(sandbox, github, {
      version: '1.33',
      config: SHORT_BAKE,
    });
    await sandbox.sendEvent(cluster.startUpgrade('1.34', { seconds: 20 }), { seconds: 120 });
    const [{ url, body }] = await repository.listPullRequests();
    expect(sandbox.aws.outcomes).toMatchObject([
      { reason: 'pull-request-open', pullRequestUrl: url, desiredImage: NEW_IMAGE },
    ]);
    expect(body).toMatch(
      /passed the preflight on `arn.*verified on no cluster yet.*Set the image tag.*\[1\.34\.5\]\(https/s,
    );
    expect([...sandbox.aws.queues.inFlightMessages.values()].map(({ queueName }) => queueName)).toEqual(['sweep']);

    sandbox.traffic.calls.length = 0;
    await sandbox.drainQueues({ seconds: 9 * 60 });
    const pollActions = ['GET deployments', 'GET configmaps'];
    const actions = sandbox.traffic.listCalls({ service: 'kubernetes' }).map(({ action }) => action);
    expect([listGitCalls(sandbox), actions]).toEqual([[], [...pollActions, ...pollActions]]);

    await mergeAndApply(1);
    await sandbox.drainQueues({ seconds: 5 * 60 });
    expect(sandbox.aws.outcomes.slice(1)).toMatchObject([
      { status: 'updated', image: NEW_IMAGE, previousImage: OLD_IMAGE },
    ]);
    await sandbox.drainQueues();
    expect(listWriteCalls(sandbox)).toEqual([]);

    sandbox.traffic.calls.length = 0;
    expect(await runSweepAfter(sandbox, 2 * DAY_MS, {})).toEqual([]);
    expect(listGitCalls(sandbox)).toEqual([]);

    const { repository: next } = await addGitOpsCluster(sandbox, github, { name: 'next' });
    await startBackfill(sandbox, { clusters: ['next'] });
    expect((await next.listPullRequests())[0].body).toContain('verified on 1 cluster.');
  });

  test('waits for a merge only until the next sweep, which resumes the wait', async ({ sandbox, github }) => {
    const { mergeAndApply } = await addGitOpsCluster(sandbox, github, {
      install: { image: 'v1.34.3' },
      config: { bakeMinutes: 0 },
    });
    const sweptAt = Date.now();
    await sandbox.runSweep();
    advanceClock(40 * MINUTE_MS);
    await sandbox.runBackfill({ clusters: ['prod'] });
    expect((Date.now() - sweptAt) / MINUTE_MS).toSatisfy((minutes) => minutes > 55 && minutes < 60);

    // A sweep alone would not propose a patch release, and must not withdraw one either.
    await runSweepAfter(sandbox, 5 * MINUTE_MS);
    await mergeAndApply(1);
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['in-sync', 'drifted/pull-request-open', 'updated']);
  });

  test.for([
    ['hangs', 'not-looping'],
    ['crashes-late', 'crash-loop'],
  ])('alerts and opens a revert if the image %s', async ([behaviour, reason], { sandbox, github }) => {
    const config = { ...SHORT_BAKE, alertTopicArn: TOPIC_ARN };
    const { repository, mergeAndApply } = await addGitOpsCluster(sandbox, github, {
      behaviours: { [NEW_TAG]: behaviour },
      config,
    });
    await startBackfill(sandbox);
    await mergeAndApply(1);
    await sandbox.drainQueues({ until: () => sandbox.aws.outcomes.at(-1).status === 'unhealthy' });
    const [, revert] = await repository.listPullRequests();
    expect(sandbox.aws.outcomes.at(-1)).toMatchObject({
      reason,
      pullRequestUrl: revert.url,
      message: expect.stringContaining('Log: "'),
    });
    expect(sandbox.aws.alerts.at(-1).Message).toContain(`Pull request: ${revert.url}`);
    expect(revert.title).toBe('Revert Cluster Autoscaler to v1.33.4 in clusters/prod');
    expect(revert.body).not.toMatch(/Log:|forbidden|panic/);

    await mergeAndApply(2);
    await sandbox.drainQueues();
    expect(sandbox.aws.outcomes.at(-1)).toMatchObject({ status: 'rolled-back', image: OLD_IMAGE });
    await runSweepAfter(sandbox, 2 * DAY_MS, {});
    expect([sandbox.listLogEvents('outcome').at(-1).reason, await listStates(repository)]).toEqual([
      'quarantined',
      ['merged', 'merged'],
    ]);

    await startBackfill(sandbox, { clusters: ['prod'], force: true });
    await runSweepAfter(sandbox, HOUR_MS);
    expect(await listStates(repository)).toEqual(['merged', 'merged', 'open']);
    await repository.closePullRequest(3);
    await runSweepAfter(sandbox, HOUR_MS);
    expect(await listStates(repository)).toEqual(['merged', 'merged', 'closed']);
  });

  test('closes its pull request within minutes of a fleet-wide quarantine', async ({ sandbox, github }) => {
    const { repository } = await addGitOpsCluster(sandbox, github);
    await sandbox.configure({
      gitHosts: github.gitHosts,
      overrides: [{ match: { name: 'prod' }, source: { repository: repository.url } }],
    });
    await startBackfill(sandbox);
    for (const name of ['a', 'b']) addOutdatedCluster(sandbox, 'crashes', { name });
    await sandbox.runBackfill({ clusters: ['a', 'b'] }, { seconds: 15 * 60 });
    expect(await listStates(repository)).toEqual(['closed']);
    expect(sandbox.aws.outcomes.at(-1)).toMatchObject({
      reason: 'quarantined',
      message: expect.stringContaining('fleet-wide'),
    });
  });

  test('keeps its pull request through an unrelated change of the image', async ({ sandbox, github }) => {
    const { cluster, repository } = await addGitOpsCluster(sandbox, github, { config: { bakeMinutes: 0 } });
    await startBackfill(sandbox);
    await cluster.setImage('v1.33.10');
    await sandbox.drainQueues();
    expect(await listStates(repository)).toEqual(['open']);
  });

  test('opens nothing in `mode: report`', async ({ sandbox, github }) => {
    await addGitOpsCluster(sandbox, github, { config: { mode: 'report' } });
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['drifted/gitops-managed']);
    expect(listGitCalls(sandbox)).toEqual([]);
  });

  test('does not replace a custom image that it has verified', async ({ sandbox, github }) => {
    const { cluster, repository } = await addGitOpsCluster(sandbox, github, {
      install: { image: NEW_IMAGE },
      config: { bakeMinutes: 0 },
    });
    await sandbox.runSweep();
    await cluster.setImage('hotfix');
    await runSweepAfter(sandbox, HOUR_MS, {});
    await runSweepAfter(sandbox, HOUR_MS, {});
    expect([sandbox.aws.outcomes.at(-1).reason, await listStates(repository)]).toEqual(['custom-image', []]);
  });
});

describe('a cluster that Helm owns', () => {
  const install = { metadata: HELM_METADATA };

  test('is patched first, and gets its pull request after the bake', async ({ sandbox, github }) => {
    const { cluster, repository } = await addGitOpsCluster(sandbox, github, { install, config: SHORT_BAKE });
    await sandbox.runSweep({ until: () => sandbox.aws.outcomes.length > 0 });
    expect([await cluster.getImage(), listGitCalls(sandbox)]).toEqual([NEW_IMAGE, []]);
    await sandbox.drainQueues();
    expect((await repository.listPullRequests())[0].body).toMatch(
      /patched and verified there.*verified on 1 cluster\./s,
    );

    sandbox.traffic.calls.length = 0;
    await runSweepAfter(sandbox, HOUR_MS);
    expect(listGitCalls(sandbox)).toEqual([]);
    expect(sandbox.listLogEvents('outcome').at(-1)).toMatchObject({
      status: 'in-sync',
      pullRequestUrl: `${repository.url}/pull/1`,
    });

    // An apply of the unmerged source makes the pull request more necessary, not less.
    await cluster.setImage(OLD_IMAGE);
    expect(getStatusLabels(await runSweepAfter(sandbox, HOUR_MS))).toEqual(['blocked/reverted']);
    expect(await listStates(repository)).toEqual(['open']);
  });

  test.for([
    ['closes the pull request', false, ['closed']],
    ['opens the revert of the merged pull request', true, ['merged', 'open']],
  ])('a later rollback %s', async ([, isMerged, expectedStates], { sandbox, github }) => {
    const { cluster, repository } = await addGitOpsCluster(sandbox, github, { install, config: { bakeMinutes: 0 } });
    await sandbox.runSweep();
    if (isMerged) await repository.mergePullRequest(1);
    cluster.behaviours[NEW_TAG] = 'crashes-late';
    await cluster.evictPods();
    expect(getStatusLabels(await runSweepAfter(sandbox, HOUR_MS, {}))).toEqual(['rolled-back/crash-loop']);
    await runSweepAfter(sandbox, 2 * DAY_MS);
    expect(await listStates(repository)).toEqual(expectedStates);
  });

  test('is patched during an outage of the Git host, and gets its pull request afterwards', async ({
    sandbox,
    github,
  }) => {
    const { repository } = await addGitOpsCluster(sandbox, github, { install, config: { bakeMinutes: 0 } });
    const endOutage = sandbox.traffic.injectFault(
      { service: 'git' },
      { status: 503, headers: { 'retry-after': '420' } },
    );
    const [outcome] = await sandbox.runBackfill({ clusters: ['prod'] }, { seconds: 6 * 60 });
    expect([outcome.status, getFindingCodes(outcome, 'warning'), listGitCalls(sandbox).length]).toEqual([
      'updated',
      ['no-pull-request'],
      1,
    ]);
    endOutage();
    await sandbox.drainQueues();
    expect(await listStates(repository)).toEqual(['open']);
  });
});

describe('a blocked update', () => {
  const install = { image: 'v1.34.5', omittedResources: ['deviceclasses'], flags: ['--max-empty-bulk-delete=5'] };

  test.for([
    ['Flux', FLUX_METADATA, 'updated'],
    ['Helm', HELM_METADATA, 'in-sync'],
  ])(
    'of %s gets the pull request that fixes its RBAC and flags',
    async ([, metadata, expectedStatus], { sandbox, github }) => {
      const options = { version: '1.35', install: { ...install, metadata }, config: { bakeMinutes: 0 } };
      const { repository, mergeAndApply } = await addGitOpsCluster(sandbox, github, options);
      expect(await startBackfill(sandbox)).toMatchObject([
        { status: 'blocked', reason: 'missing-rbac', pullRequestUrl: `${repository.url}/pull/1` },
      ]);
      await mergeAndApply(1);
      expect((await runSweepAfter(sandbox, HOUR_MS, {})).at(-1).status).toBe(expectedStatus);
    },
  );

  test.for([
    ['its source does not show the cause', install, /does not declare what causes missing-rbac/],
    [
      'no edit fixes it',
      { image: 'v1.34.5', spec: { strategy: { type: 'Recreate' } } },
      /removes the only working pod/,
    ],
  ])('gets no pull request if %s', async ([, options, expectedMessage], { sandbox, github }) => {
    const { repository, manifest } = await addGitOpsCluster(sandbox, github, { version: '1.35', install: options });
    await repository.commitFiles({ [MANIFEST_PATH]: manifest.split('---\n').at(-1) });
    const [{ status, findings }] = await startBackfill(sandbox);
    expect([status, await listStates(repository)]).toEqual(['blocked', []]);
    expect(findings.map(({ message }) => message).join()).toMatch(expectedMessage);
  });
});

describe('clusters that share a path', () => {
  async function addSharingClusters(sandbox, github, otherOptions) {
    const added = await addGitOpsCluster(sandbox, github, {
      path: 'clusters/prod',
      config: { bakeMinutes: 0, driftCheckMinutes: 10 },
    });
    const other = sandbox.addCluster({
      name: 'other',
      version: '1.34',
      autoscaler: { image: OLD_IMAGE, metadata: FLUX_METADATA },
      ...otherOptions,
    });
    return { ...added, other };
  }

  test('get one pull request, once all of them are on the minor', async ({ sandbox, github }) => {
    const { repository, other, mergeAndApply } = await addSharingClusters(sandbox, github, { version: '1.33' });
    const [outcome] = await startBackfill(sandbox);
    expect(outcome).toMatchObject({
      status: 'blocked',
      reason: 'shared-source',
      message: expect.stringContaining(`${other.arn} (Kubernetes 1.33)`),
    });
    expect(listGitCalls(sandbox)).toEqual([]);

    await sandbox.sendEvent(other.startUpgrade('1.34', { seconds: 20 }));
    await runSweepAfter(sandbox, 5 * MINUTE_MS, { seconds: 30, concurrency: 2 });
    expect(sandbox.listLogEvents('pull_request_changed').map(({ change }) => change)).toEqual(['opened']);
    await mergeAndApply(1);
    await applyManifest(other, repository, MANIFEST_PATH);
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes.slice(-2))).toEqual(['updated', 'updated']);
  });

  test('do not propose again what one of them has reverted', async ({ sandbox, github }) => {
    const { repository, other, mergeAndApply } = await addSharingClusters(sandbox, github, {
      behaviours: { [NEW_TAG]: 'crashes' },
    });
    await sandbox.runSweep();
    for (const number of [1, 2]) {
      await mergeAndApply(number);
      await applyManifest(other, repository, MANIFEST_PATH);
      await runSweepAfter(sandbox, 10 * MINUTE_MS, {});
    }
    await runSweepAfter(sandbox, 10 * MINUTE_MS, {});
    expect(await listStates(repository)).toEqual(['merged', 'merged']);
  });
});
