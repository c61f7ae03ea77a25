// What every Git host must do for the service. Each test runs the deployed handlers.
import { expect } from 'vitest';
import { GIT_SECRET_ARN } from '../../sandbox/git/host.ts';
import { addGitOpsCluster, listStates, MANIFEST_PATH } from './gitops.ts';
import { NEW_TAG } from './rollouts.ts';
import { getStatusLabels } from './sandbox.ts';

/** The wait for a merge ends at the next sweep, so a short interval keeps it to one poll. */
const addCluster = (sandbox, host, options = {}) => {
  sandbox.aws.secrets.set(GIT_SECRET_ARN, host.token);
  return addGitOpsCluster(sandbox, host, { ...options, config: { driftCheckMinutes: 5 } });
};

async function reconcileCluster(sandbox, payload = {}) {
  await sandbox.runBackfill({ clusters: ['prod'], ...payload });
  return sandbox.listLogEvents('outcome').at(-1);
}

async function publishTag(sandbox, tag) {
  sandbox.registry.tags = [...sandbox.registry.tags, tag];
  await sandbox.lambda.kill();
}

/** `test` provides the fixtures `sandbox` and `host`. */
export function defineGitHostTests(test) {
  test('opens one pull request with one commit, which changes no other byte', async ({ sandbox, host }) => {
    const { repository, manifest } = await addCluster(sandbox, host);
    const original = Buffer.from(`# caf\xe9\n${manifest}`.replaceAll('\n', '\r\n'), 'latin1');
    await repository.commitFiles({ [MANIFEST_PATH]: original });

    await reconcileCluster(sandbox);
    const outcome = await reconcileCluster(sandbox);
    const [pullRequest, ...others] = await repository.listPullRequests();
    expect(others).toEqual([]);
    expect(outcome).toMatchObject({ status: 'drifted', reason: 'pull-request-open', pullRequestUrl: pullRequest.url });
    expect(pullRequest.title).toBe(`Update Cluster Autoscaler to ${NEW_TAG} in clusters/prod`);
    expect(await repository.getChanges(1)).toEqual({ commitCount: 1, paths: [MANIFEST_PATH] });
    expect((await repository.readFile(MANIFEST_PATH, pullRequest.branch)).toString('latin1')).toBe(
      original.toString('latin1').replace('v1.33.4', NEW_TAG),
    );
    expect(sandbox.listLogEvents('pull_request_changed').map(({ change }) => change)).toEqual(['opened']);
  });

  test('a newer target, and a change of the base, each replace the commit', async ({ sandbox, host }) => {
    const { repository, manifest } = await addCluster(sandbox, host);
    await reconcileCluster(sandbox);
    await publishTag(sandbox, 'v1.34.9');
    await reconcileCluster(sandbox);
    await repository.commitFiles({ [MANIFEST_PATH]: `${manifest}# More\n` });
    await reconcileCluster(sandbox);

    const [pullRequest, ...others] = await repository.listPullRequests();
    expect([pullRequest.state, pullRequest.title, others]).toEqual(['open', expect.stringContaining('v1.34.9'), []]);
    expect(await repository.getChanges(1)).toEqual({ commitCount: 1, paths: [MANIFEST_PATH] });
    await repository.mergePullRequest(1);
    expect(String(await repository.readFile(MANIFEST_PATH))).toBe(`${manifest.replace('v1.33.4', 'v1.34.9')}# More\n`);
  });

  test('closes a pull request that is not needed, and opens another when it is', async ({ sandbox, host }) => {
    const { repository, manifest } = await addCluster(sandbox, host);
    await reconcileCluster(sandbox);
    await repository.commitFiles({ [MANIFEST_PATH]: manifest.replace('v1.33.4', NEW_TAG) });
    expect(getStatusLabels([await reconcileCluster(sandbox)])).toEqual(['drifted/source-not-applied']);
    expect(await listStates(repository)).toEqual(['closed']);

    await repository.commitFiles({ [MANIFEST_PATH]: manifest });
    await reconcileCluster(sandbox);
    expect(await listStates(repository)).toEqual(['closed', 'open']);
    expect(await repository.getChanges(2)).toEqual({ commitCount: 1, paths: [MANIFEST_PATH] });
  });

  test('does not open a pull request that an operator closed again, until the image changes', async ({
    sandbox,
    host,
  }) => {
    const { repository } = await addCluster(sandbox, host);
    const { pullRequestUrl } = await reconcileCluster(sandbox);
    await repository.closePullRequest(1);
    expect(await reconcileCluster(sandbox)).toMatchObject({
      status: 'drifted',
      reason: 'pull-request-closed',
      pullRequestUrl,
    });
    expect(await listStates(repository)).toEqual(['closed']);

    await publishTag(sandbox, 'v1.34.9');
    await reconcileCluster(sandbox);
    expect(await listStates(repository)).toEqual(['closed', 'open']);
  });

  test('leaves a branch that an operator pushed to, and reuses it after the merge', async ({ sandbox, host }) => {
    const { repository } = await addCluster(sandbox, host);
    await reconcileCluster(sandbox);
    const [{ branch }] = await repository.listPullRequests();
    await repository.commitFiles({ 'notes.txt': 'By hand' }, branch);
    await publishTag(sandbox, 'v1.34.9');

    const outcome = await reconcileCluster(sandbox);
    expect(outcome.reason).toBe('pull-request-open');
    expect(outcome.findings).toContainEqual(
      expect.objectContaining({ code: 'no-pull-request', message: expect.stringContaining('an external commit') }),
    );
    expect(await repository.getChanges(1)).toEqual({ commitCount: 2, paths: [MANIFEST_PATH, 'notes.txt'] });

    await repository.mergePullRequest(1);
    await reconcileCluster(sandbox);
    expect(await listStates(repository)).toEqual(['merged', 'open']);
    expect(await repository.getChanges(2)).toEqual({ commitCount: 1, paths: [MANIFEST_PATH] });
  });

  test('opens the revert of a merged image that fails', async ({ sandbox, host }) => {
    const { repository, manifest, mergeAndApply } = await addCluster(sandbox, host, {
      behaviours: { [NEW_TAG]: 'crashes' },
    });
    await reconcileCluster(sandbox);
    await mergeAndApply(1);
    const outcome = await reconcileCluster(sandbox);
    const [, revert] = await repository.listPullRequests();
    expect(outcome).toMatchObject({ status: 'unhealthy', reason: 'crash-loop', pullRequestUrl: revert.url });

    await mergeAndApply(2);
    expect(String(await repository.readFile(MANIFEST_PATH))).toBe(manifest);
    expect(await reconcileCluster(sandbox)).toMatchObject({ status: 'rolled-back' });
    expect(await listStates(repository)).toEqual(['merged', 'merged']);
  });

  test('reports a rejected token as a finding, without the token', async ({ sandbox, host }) => {
    const { repository } = await addCluster(sandbox, host);
    sandbox.aws.secrets.set(GIT_SECRET_ARN, 'expired-token');
    expect(await reconcileCluster(sandbox)).toMatchObject({
      reason: 'gitops-managed',
      findings: expect.arrayContaining([
        expect.objectContaining({ code: 'no-pull-request', message: expect.stringContaining('HTTP 401') }),
      ]),
    });
    expect(JSON.stringify(sandbox.lambda.logs)).not.toContain('expired-token');
    expect(await listStates(repository)).toEqual([]);
  });

  test('concurrent runs of sync open one pull request', async ({ sandbox, host }) => {
    const { repository } = await addCluster(sandbox, host);
    const env = { [`${host.gitHosts[0].provider.toUpperCase()}_TOKEN`]: host.token };
    const runSync = () => sandbox.runCli(['sync', 'prod', '--json', '--config', 'eks-autoscaler-sync.yaml'], { env });
    const results = await Promise.all([runSync(), runSync(), runSync()]);
    const pullRequests = await repository.listPullRequests();
    expect(pullRequests).toHaveLength(1);
    expect(results.map((result) => [result.code, result.json()[0].pullRequestUrl])).toEqual(
      results.map(() => [2, pullRequests[0].url]),
    );
  });
}
