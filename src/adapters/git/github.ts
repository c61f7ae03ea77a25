import * as z from 'zod';
import type { GitRepository, NewCommit } from '../../app/pull-requests/ports.ts';
import { ConflictError } from '../../util/errors.ts';
import { createGitClient, createPageSchema, encodePath, type GitConnection, shaSchema } from './client.ts';
import { createPullRequestWriter } from './github-pull-requests.ts';
import { commitSchema, defaultBranchSchema, pullRequestSchema } from './github-schemas.ts';

// The only version that every supported release of Enterprise Server has.
export const GITHUB_HEADERS = { accept: 'application/vnd.github+json', 'x-github-api-version': '2022-11-28' };

/** github.com and the hosts under ghe.com have their API on a subdomain. */
export const getGitHubApiUrl = (hostUrl: string): string =>
  /^https:\/\/(?:github|[\w-]+\.ghe)\.com$/.test(hostUrl) ? hostUrl.replace('//', '//api.') : `${hostUrl}/api/v3`;

const objectSchema = z.object({ sha: shaSchema }).transform(({ sha }) => sha);

export function openGitHubRepository(hostUrl: string, project: string, connection: GitConnection): GitRepository {
  const { requestJson, findJson, readStream, findBytes } = createGitClient(connection, GITHUB_HEADERS);
  const api = `${getGitHubApiUrl(hostUrl)}/repos/${project}`;

  const getBranchHead: GitRepository['getBranchHead'] = async (branch) =>
    (await findJson(z.object({ commit: commitSchema }), `${api}/branches/${encodePath(branch)}`))?.commit;

  async function pushCommit({ branch, previousSha, baseSha, message, files }: NewCommit): Promise<void> {
    const base = await requestJson(z.object({ tree: objectSchema }), 'GET', `${api}/git/commits/${baseSha}`);
    const entries = [];
    for (const { path, bytes, isExecutable } of files) {
      const blob = { content: bytes.toString('base64'), encoding: 'base64' };
      const sha = await requestJson(objectSchema, 'POST', `${api}/git/blobs`, blob);
      entries.push({ path, sha, type: 'blob', mode: isExecutable ? '100755' : '100644' });
    }
    // Without `base_tree`, the commit would delete every other file.
    const tree = await requestJson(objectSchema, 'POST', `${api}/git/trees`, { base_tree: base.tree, tree: entries });
    // GitHub signs an App's commit only if it names no author.
    const sha = await requestJson(objectSchema, 'POST', `${api}/git/commits`, { message, tree, parents: [baseSha] });
    if (!previousSha) {
      await requestJson(z.unknown(), 'POST', `${api}/git/refs`, { ref: `refs/heads/${branch}`, sha });
      return;
    }

    // A forced update takes no expected commit, so the branch is read again immediately before it.
    if ((await getBranchHead(branch))?.sha !== previousSha)
      throw new ConflictError(`The branch ${branch} was modified concurrently.`);
    await requestJson(z.unknown(), 'PATCH', `${api}/git/refs/heads/${encodePath(branch)}`, { sha, force: true });
  }

  return {
    url: `${hostUrl}/${project}`,
    getDefaultBranch: () => requestJson(defaultBranchSchema, 'GET', api),
    getBranchHead,
    readArchive: (sha, consumeArchive) => readStream(`${api}/tarball/${sha}`, consumeArchive),
    readFile: (sha, path) =>
      findBytes(`${api}/contents/${encodePath(path)}?ref=${sha}`, { accept: 'application/vnd.github.raw+json' }),
    pushCommit,
    async listPullRequests(branch) {
      const query = new URLSearchParams({ head: `${project.split('/')[0]}:${branch}`, state: 'all', per_page: '100' });
      const pullRequests = await requestJson(
        createPageSchema(pullRequestSchema),
        'GET',
        `${api}/pulls?${query.toString()}`,
      );
      // GitHub ignores a `head` whose owner it cannot resolve, as after a transfer of the repository.
      return pullRequests.filter(({ isFromFork, headLabel }) => !isFromFork && headLabel?.endsWith(`:${branch}`));
    },
    ...createPullRequestWriter(requestJson, api),
  };
}
