// Gitea and Forgejo.
import { hash } from 'node:crypto';
import * as z from 'zod';
import type { GitRepository, NewCommit } from '../../app/pull-requests/ports.ts';
import { ConflictError } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { createGitClient, createPageSchema, encodePath, type GitConnection, shaSchema } from './client.ts';
import { createPullRequestWriter } from './github-pull-requests.ts';
import { commitSchema, defaultBranchSchema, pullRequestSchema } from './github-schemas.ts';

// An administrator can lower the host's limit on a page, which is 50 by default.
const PAGE_SIZE = 10;

const hashBlob = (bytes: Buffer): string => hash('sha1', Buffer.concat([Buffer.from(`blob ${bytes.length}\0`), bytes]));

/** The body of a push that moves `branch` to a commit that the host already has, if its head is still `previousSha`. */
function buildPushRequest(branch: string, previousSha: string, sha: string): Buffer {
  const command = `${previousSha} ${sha} refs/heads/${branch}\0report-status`;
  const emptyPack = Buffer.from('PACK\0\0\0\x02\0\0\0\0');
  const commandList = `${(command.length + 4).toString(16).padStart(4, '0')}${command}0000`;
  return Buffer.concat([Buffer.from(commandList), emptyPack, hash('sha1', emptyPack, 'buffer')]);
}

export function openGiteaRepository(hostUrl: string, project: string, connection: GitConnection): GitRepository {
  const { sendCall, requestJson, findJson, readStream, findBytes } = createGitClient(connection);
  const url = `${hostUrl}/${project}`;
  const api = `${hostUrl}/api/v1/repos/${project}`;
  const formatBranchUrl = (branch: string): string => `${api}/branches/${encodePath(branch)}`;

  /** It fails if `branch` exists, or if a file has changed on the base branch since it was read. */
  async function createBranch(branch: string, { baseBranch, message, files }: NewCommit): Promise<string> {
    const operations = files.map(({ path, bytes, originalBytes }) => ({
      operation: originalBytes ? 'update' : 'create',
      path,
      content: bytes.toString('base64'),
      sha: originalBytes && hashBlob(originalBytes),
    }));
    const change = { branch: baseBranch, new_branch: branch, message, files: operations };
    return (await requestJson(z.object({ commit: z.object({ sha: shaSchema }) }), 'POST', `${api}/contents`, change))
      .commit.sha;
  }

  /** The API cannot force a branch, and deleting one closes its pull request. Git's own protocol can move it. */
  async function replaceBranch(commit: NewCommit, previousSha: string): Promise<void> {
    const { branch } = commit;
    const temporaryUrl = formatBranchUrl(`${branch}-next`);
    if (await findJson(z.object({}), temporaryUrl)) await sendCall('DELETE', temporaryUrl, { ignoreNotFound: true });
    const body = buildPushRequest(branch, previousSha, await createBranch(`${branch}-next`, commit));
    const headers = { 'content-type': 'application/x-git-receive-pack-request' };
    const report = (await sendCall('POST', `${url}.git/git-receive-pack`, { body, headers }))?.body ?? '';
    await sendCall('DELETE', temporaryUrl, { ignoreNotFound: true });
    if (!report.includes(`ok refs/heads/${branch}\n`))
      throw new ConflictError(`${url} rejected the update of ${branch} (${formatExcerpt(report, 200)}).`);
  }

  /** The API has no filter by branch. The search finds every pull request but the newest, which it indexes with a delay. */
  const listPullRequests: GitRepository['listPullRequests'] = async (branch, sourceId) => {
    const recent = await requestJson(
      createPageSchema(pullRequestSchema),
      'GET',
      `${api}/pulls?state=all&sort=recentupdate&limit=${PAGE_SIZE}`,
    );
    const searchUrl = `${api}/issues?type=pulls&state=all&limit=50&q=${sourceId}`;
    const matches =
      recent.length < PAGE_SIZE
        ? []
        : await requestJson(createPageSchema(z.object({ number: z.number() })), 'GET', searchUrl);
    const pullRequests = [...recent];
    for (const { number } of matches) {
      if (!recent.some((other) => other.number === number))
        pullRequests.push(await requestJson(pullRequestSchema, 'GET', `${api}/pulls/${number}`));
    }
    return pullRequests.filter(({ isFromFork, headLabel }) => !isFromFork && headLabel === branch);
  };

  return {
    url,
    getDefaultBranch: () => requestJson(defaultBranchSchema, 'GET', api),
    async getBranchHead(branch) {
      const head = await findJson(z.object({ commit: z.object({ id: shaSchema }) }), formatBranchUrl(branch));
      return (
        head &&
        requestJson(
          commitSchema,
          'GET',
          `${api}/git/commits/${head.commit.id}?stat=false&files=false&verification=false`,
        )
      );
    },
    readArchive: (sha, consumeArchive) => readStream(`${api}/archive/${sha}.tar.gz`, consumeArchive),
    readFile: (sha, path) => findBytes(`${api}/raw/${encodePath(path)}?ref=${sha}`),
    async pushCommit(commit) {
      await (commit.previousSha ? replaceBranch(commit, commit.previousSha) : createBranch(commit.branch, commit));
    },
    listPullRequests,
    ...createPullRequestWriter(requestJson, api),
  };
}
