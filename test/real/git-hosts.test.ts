import { generateKeyPairSync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { GIT_SECRET_ARN, startGitHost } from '../../sandbox/git/host.ts';
import { startGitea } from '../../sandbox/real/gitea.ts';
import { waitUntil } from '../../sandbox/real/processes.ts';
import { getGitHubDescriptionPath } from '../../sandbox/real/tools.ts';
import { defineGitHostTests } from '../support/git-contract.ts';
import { GITLAB_DESCRIPTION } from '../support/gitlab-description.ts';
import { addGitOpsCluster, listStates, MANIFEST_PATH, startBackfill } from '../support/gitops.ts';
import { createTrafficValidator } from '../support/openapi.ts';
import { getStatusLabels, test } from '../support/sandbox.ts';

describe('a real Gitea', () => {
  let gitea;
  beforeAll(async () => void (gitea = await startGitea()));
  afterAll(() => gitea[Symbol.asyncDispose]());
  const giteaTest = test.extend({
    async host({ sandbox }, use) {
      sandbox.aws.secrets.set(GIT_SECRET_ARN, gitea.token);
      await use(gitea);
    },
  });
  defineGitHostTests(giteaTest);

  giteaTest('finds a closed pull request behind many newer ones', async ({ sandbox, host }) => {
    const { repository } = await addGitOpsCluster(sandbox, host);
    await sandbox.runBackfill({ clusters: ['prod'] });
    await repository.closePullRequest(1);
    await waitUntil(async () =>
      expect(await (await repository.callApi('GET', '/issues?type=pulls&state=all&q=autoscaler')).json()).toHaveLength(
        1,
      ),
    );
    for (let index = 0; index < 11; index++) {
      const head = `feature-${index}`;
      await repository.callApi('POST', `/contents/${head}.txt`, { new_branch: head, content: '' });
      await repository.callApi('POST', '/pulls', { head, base: 'main', title: head });
    }
    expect(getStatusLabels(await startBackfill(sandbox))).toEqual(['drifted/pull-request-closed']);
  });

  giteaTest('edits the stored bytes, and not those of the archive', async ({ sandbox, host }) => {
    const files = { '.gitattributes': '*.yaml text eol=crlf\n' };
    const { repository, manifest } = await addGitOpsCluster(sandbox, host, {
      files,
    });
    await sandbox.runBackfill({ clusters: ['prod'] });
    sandbox.registry.tags = [...sandbox.registry.tags, 'v1.34.9'];
    await startBackfill(sandbox);
    await repository.mergePullRequest(1);
    expect(String(await repository.readFile(MANIFEST_PATH))).toBe(manifest.replace('v1.33.4', 'v1.34.9'));
  });
});

/** Fails the test on any call or response that `listViolations` rejects. */
const createEmulatorTest = (provider, getValidator) =>
  test.extend({
    async host({ sandbox }, use) {
      using host = await startGitHost(sandbox, provider);
      const listViolations = getValidator();
      const violations = [];
      sandbox.traffic.intercept(async ({ service, action, request }, proceed) => {
        const response = await proceed();
        if (service === 'git' && action !== 'GET download') violations.push(...listViolations(request, response));
        return response;
      });
      await use(host);
      expect(violations).toEqual([]);
    },
  });

describe("the GitHub emulator, validated against GitHub's OpenAPI description", () => {
  let listViolations;
  beforeAll(
    () =>
      void (listViolations = createTrafficValidator(
        JSON.parse(readFileSync(getGitHubDescriptionPath(), 'utf8')),
        '/api/v3',
      )),
  );
  const githubTest = createEmulatorTest('github', () => listViolations);
  defineGitHostTests(githubTest);

  githubTest.for([
    ['as GitHub issues it', (key) => key],
    ['with spaces for line breaks', (key) => key.replaceAll('\n', ' ')],
  ])('authenticates as an App whose key is %s', async ([, formatKey], { sandbox, host }) => {
    const { appId, privateKey } = host.installApp();
    sandbox.aws.secrets.set(
      GIT_SECRET_ARN,
      JSON.stringify({ appId: Number(appId), privateKey: formatKey(privateKey) }),
    );
    const { repository } = await addGitOpsCluster(sandbox, host);
    await startBackfill(sandbox);
    expect(await listStates(repository)).toEqual(['open']);
    expect(sandbox.traffic.calls.filter(({ action }) => action.endsWith('access_tokens'))).toHaveLength(1);
  });

  githubTest("is denied with another App's key", async ({ sandbox, host }) => {
    const privateKey = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
      type: 'pkcs8',
      format: 'pem',
    });
    sandbox.aws.secrets.set(GIT_SECRET_ARN, JSON.stringify({ ...host.installApp(), privateKey }));
    await addGitOpsCluster(sandbox, host);
    const [{ findings }] = await startBackfill(sandbox);
    expect(findings[0].message).toMatch(/HTTP 401.*GitHub App 1234 is installed/);
  });

  test.for([
    ['POST', '/git/trees', { tree: [], baseTree: '' }, { status: 201 }, 'request.baseTree is not described'],
    ['POST', '/git/refs', { ref: 'refs/heads/x' }, { status: 201 }, 'request.sha is required'],
    ['GET', '/pulls?state=any', undefined, { status: 200 }, 'allowed values'],
    ['GET', '/pulls', undefined, { status: 200, body: [{ number: '1' }] }, 'must be integer'],
    ['GET', '/merge_requests', undefined, { status: 200 }, 'is not described'],
  ])('the validator rejects %s %s', ([method, path, body, response, expectedError]) => {
    const request = { method, url: new URL(`http://localhost/api/v3/repos/a/b${path}`), body: JSON.stringify(body) };
    expect(listViolations(request, response)).toEqual([expect.stringContaining(expectedError)]);
  });
});

describe('the GitLab emulator, validated against a description of the calls in use', () => {
  const listViolations = createTrafficValidator(GITLAB_DESCRIPTION, '/api/v4');
  defineGitHostTests(createEmulatorTest('gitlab', () => listViolations));

  const commit = { branch: 'x', commit_message: 'x' };
  test.for([
    ['POST', '/repository/commits', { branch: 'x' }, { status: 201 }, 'request.commit_message is required'],
    ['POST', '/repository/commits', { ...commit, start_sha: 'main' }, { status: 201 }, 'must match pattern'],
    [
      'POST',
      '/repository/commits',
      { ...commit, actions: [{ action: 'create' }] },
      { status: 201 },
      'file_path is required',
    ],
    ['POST', '/repository/commits', commit, { status: 200 }, 'the status 200 is not described'],
    ['PUT', '/merge_requests/1', { body: 'x' }, { status: 200 }, 'request.body is not described'],
    ['PUT', '/merge_requests/1', { state_event: 'closed' }, { status: 200 }, 'allowed values'],
    ['GET', '/merge_requests?state=open', undefined, { status: 200 }, 'allowed values'],
    ['GET', '/merge_requests', undefined, { status: 200, body: [{ iid: '1' }] }, 'must be integer'],
    ['GET', '/repository/branches/a/b', undefined, { status: 200 }, 'is not described'],
    ['GET', '/repository/files/a/b/raw', undefined, { status: 200 }, 'is not described'],
  ])('the validator rejects %s %s %j', ([method, path, body, response, expectedError]) => {
    const url = new URL(`http://localhost/api/v4/projects/a%2Fb${path}`);
    expect(listViolations({ method, url, body: JSON.stringify(body) }, response)).toEqual([
      expect.stringContaining(expectedError),
    ]);
  });
});
