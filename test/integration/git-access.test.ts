// Credentials, repositories and the CLI, against the GitHub emulator.
import { describe, expect } from 'vitest';
import { startGitHost } from '../../sandbox/git/host.ts';
import { startServer } from '../../sandbox/server.ts';
import {
  addGitOpsCluster,
  HELM_METADATA,
  listGitCalls,
  listStates,
  MANIFEST_PATH,
  startBackfill,
  test,
} from '../support/gitops.ts';
import { isImagePatch, NEW_TAG } from '../support/rollouts.ts';
import { getStatusLabels, listWriteCalls } from '../support/sandbox.ts';

const CONFIG_OPTION = ['--config', 'eks-autoscaler-sync.yaml'];
const createLink = (target) => ({ bytes: Buffer.from(target), mode: '120000' });
const getGitFinding = ({ findings }) => findings.find(({ code }) => code === 'no-pull-request')?.message;

describe('a token', () => {
  test('does not follow the redirect of an archive, which is read once for a commit', async ({ sandbox, github }) => {
    await addGitOpsCluster(sandbox, github);
    await startBackfill(sandbox);
    await startBackfill(sandbox);
    expect(
      sandbox.traffic.listCalls({ action: 'GET download' }).map(({ request }) => request.headers.authorization),
    ).toEqual([undefined]);
    expect(sandbox.traffic.listCalls({ action: 'GET /contents/:path+' })).toHaveLength(1);
    expect(JSON.stringify([sandbox.lambda.logs, sandbox.aws.outcomes])).not.toContain(github.token);
  });

  test('is not logged if the host echoes it', async ({ sandbox, github }) => {
    await addGitOpsCluster(sandbox, github);
    sandbox.traffic.injectFault({ service: 'git' }, { status: 403, body: `${github.token} is denied` });
    expect(getGitFinding((await startBackfill(sandbox))[0])).toContain('HTTP 403 ([redacted] is denied)');
  });

  test('a write is not redirected to another origin, nor a read to another local address', async ({
    sandbox,
    github,
  }) => {
    const requests = [];
    using other = await startServer((request) => (requests.push(request), { status: 200 }));
    await addGitOpsCluster(sandbox, github);
    const removeFault = sandbox.traffic.injectFault(
      { action: 'POST /git/blobs' },
      { status: 307, headers: { location: other.url } },
    );
    expect(getGitFinding((await startBackfill(sandbox))[0])).toContain('a write was redirected');
    removeFault();
    sandbox.traffic.injectFault(
      { service: 'git' },
      { status: 302, headers: { location: other.url.replace('127.0.0.1', 'localhost') } },
    );
    await startBackfill(sandbox);
    expect(getGitFinding(sandbox.listLogEvents('outcome').at(-1))).toContain('is local or not HTTPS');
    expect(requests).toEqual([]);
  });

  test('is not sent to the host of a configuration that was only found in the directory', async ({
    sandbox,
    github,
  }) => {
    await addGitOpsCluster(sandbox, github);
    const [outcome] = (
      await sandbox.runCli(['sync', 'prod', '--json'], { env: { GITHUB_TOKEN: github.token } })
    ).json();
    expect(getGitFinding(outcome)).toContain('only if --config or EKS_AUTOSCALER_SYNC_CONFIG names the configuration');
    expect(listGitCalls(sandbox).map(({ request }) => request.headers.authorization)).toEqual([undefined]);
  });
});

test('a short Retry-After is awaited', async ({ sandbox, github }) => {
  await addGitOpsCluster(sandbox, github);
  sandbox.traffic.injectFault({ action: 'POST /pulls' }, { status: 403, headers: { 'retry-after': '1' } }, 1);
  expect(getStatusLabels(await startBackfill(sandbox))).toEqual(['drifted/pull-request-open']);
  const [first, second] = sandbox.traffic.listCalls({ action: 'POST /pulls' });
  expect(second.at - first.at).toBeGreaterThanOrEqual(990);
});

describe('a repository', () => {
  test("is edited at a link's target, which keeps its mode", async ({ sandbox, github }) => {
    const { repository, manifest } = await addGitOpsCluster(sandbox, github, { path: 'current' });
    await repository.commitFiles({
      current: createLink('clusters/prod'),
      [MANIFEST_PATH]: { bytes: Buffer.from(manifest), mode: '100755' },
    });
    await startBackfill(sandbox);
    expect(await repository.getChanges(1)).toEqual({ commitCount: 1, paths: [MANIFEST_PATH] });
    expect(repository.getHead(repository.pullRequests[0]).tree.get(MANIFEST_PATH).mode).toBe('100755');
  });

  test('has a referenced file of any kind read on demand', async ({ sandbox, github }) => {
    const main =
      'resource "helm_release" "ca" {\n  name = "ca"\n  chart = "cluster-autoscaler"\n  version = "9.54.0"\n  values = [templatefile("${path.module}/values.tftpl", {})]\n}\n';
    const files = {
      'terraform/main.tf': main,
      'terraform/values.tftpl': 'image:\n  tag: v1.33.4\n',
      'terraform/notes.txt': 'Unread',
    };
    const { repository } = await addGitOpsCluster(sandbox, github, { path: 'terraform', files });
    await startBackfill(sandbox);
    await repository.mergePullRequest(1);
    expect(String(await repository.readFile('terraform/values.tftpl'))).toBe(`image:\n  tag: ${NEW_TAG}\n`);
    expect(sandbox.traffic.listCalls({ action: 'GET /contents/:path+' })).toHaveLength(1);
  });

  test.for([
    ['missing', {}, 'The path missing does not exist'],
    ['apps', {}, 'declares no autoscaler'],
    ['link', { link: createLink('../outside') }, 'a symbolic link that leaves the repository'],
    ['link', { link: createLink('link') }, 'too many symbolic links'],
    [
      'cdk',
      { 'cdk/app.ts': 'new pulumi.Chart("cluster-autoscaler");', 'cdk/a.yaml': 'kind: Service' },
      'Manually set the image tag to v1.34.5',
    ],
    ['.', { 'big.yaml': Buffer.alloc(33 * 2 ** 20) }, 'larger than the limit of 32 MiB'],
  ])('with the path %s is refused: $2', async ([path, files, expectedMessage], { sandbox, github }) => {
    await addGitOpsCluster(sandbox, github, { path, files });
    expect(await startBackfill(sandbox)).toMatchObject([
      { status: 'blocked', reason: 'unsupported-source', message: expect.stringContaining(expectedMessage) },
    ]);
  });

  test("a fork's pull request from a branch of the same name is ignored", async ({ sandbox, github }) => {
    const { repository } = await addGitOpsCluster(sandbox, github);
    await startBackfill(sandbox);
    await repository.closePullRequest(1);
    repository.pullRequests[0].isFromFork = true;
    await startBackfill(sandbox);
    expect(await listStates(repository)).toEqual(['closed', 'open']);
  });

  test('text from the cluster and the repository is no mention and no quick action', async ({ sandbox, github }) => {
    const { repository, manifest } = await addGitOpsCluster(sandbox, github);
    await repository.commitFiles({ [MANIFEST_PATH]: '', 'clusters/prod/@team\n/merge #1.yaml': manifest });
    await startBackfill(sandbox);
    const [{ body }] = await repository.listPullRequests();
    expect(body).toContain('@team');
    expect(body.replace(/(`+).+?\1(?!`)/g, '')).not.toMatch(/@|#\d|^\s*\//m);
  });
});

describe('the CLI', () => {
  test('plan shows the diff and opens nothing, and sync opens the pull request and returns', async ({
    sandbox,
    github,
  }) => {
    const { repository } = await addGitOpsCluster(sandbox, github);
    const runCli = (command) =>
      sandbox.runCli([command, 'prod', ...CONFIG_OPTION], { env: { GITHUB_TOKEN: github.token } });
    const plan = await runCli('plan');
    expect([plan.code, await listStates(repository)]).toEqual([2, []]);
    expect(plan.stdout).toMatch(
      /drifted \(plan\).*\+\+\+ b\/clusters\/prod\/autoscaler.yaml.*\n +\+ +image: \S+:v1.34.5\n/s,
    );

    for (const command of ['sync', 'plan'])
      expect(await runCli(command)).toMatchObject({
        code: 2,
        stdout: expect.stringContaining(`pull request  ${repository.url}/pull/1`),
      });
    expect([await listStates(repository), listWriteCalls(sandbox)]).toEqual([['open'], []]);
  });

  test('sync opens the pull request of a Helm release at verification', async ({ realTimeSandbox }) => {
    using github = await startGitHost(realTimeSandbox, 'github');
    const { repository } = await addGitOpsCluster(realTimeSandbox, github, {
      install: { metadata: HELM_METADATA },
      config: { bakeMinutes: 10 },
    });
    const result = await realTimeSandbox.runCli(['sync', 'prod', '--json', ...CONFIG_OPTION], {
      env: { GITHUB_TOKEN: github.token },
    });
    const { calls } = realTimeSandbox.traffic;
    expect(calls.findIndex(isImagePatch)).toBeLessThan(calls.findIndex(({ service }) => service === 'git'));
    expect([result.code, result.json()]).toMatchObject([
      0,
      [{ status: 'updated', pullRequestUrl: `${repository.url}/pull/1` }],
    ]);
  });

  test.for([
    ['works', 'v1.34.5', 0, 'in-sync', /Verified: a pod of this image holds the lease/],
    ['works', 'v1.33.10', 2, 'drifted/plan', /But v1.33.10 does not match Kubernetes 1.34/],
    ['crashes', 'v1.34.5', 2, 'unhealthy/crash-loop', /Log: "/],
    ['hangs', 'v1.34.5', 2, 'unhealthy/not-looping', /Log: ".*forbidden/],
  ])('verify waits for an image that %s: %s', async ([behaviour, tag, code, label, message], { realTimeSandbox }) => {
    await realTimeSandbox.configure({ rolloutTimeoutSeconds: 6 });
    const cluster = realTimeSandbox.addCluster({
      version: '1.34',
      autoscaler: 'v1.33.4',
      behaviours: { [tag]: behaviour },
    });
    await cluster.setImage(tag);
    const result = await realTimeSandbox.runCli(['verify', 'prod', '--json']);
    expect([result.code, getStatusLabels(result.json()), result.json()[0].message]).toEqual([
      code,
      [label],
      expect.stringMatching(message),
    ]);
    expect(listWriteCalls(realTimeSandbox)).toEqual([]);
  });

  test('verify does not pass without an autoscaler, or without the cluster', async ({ sandbox }) => {
    sandbox.addCluster({ version: '1.34' });
    expect([
      (await sandbox.runCli(['verify', 'prod'])).code,
      (await sandbox.runCli(['verify', 'missing'])).code,
    ]).toEqual([2, 1]);
  });
});
