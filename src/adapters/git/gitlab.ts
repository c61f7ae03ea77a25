import * as z from 'zod';
import type { GitRepository, NewCommit } from '../../app/pull-requests/ports.ts';
import type { Commit, PullRequest } from '../../domain/pull-requests/pull-request.ts';
import { ConflictError } from '../../util/errors.ts';
import {
  bodySchema,
  createGitClient,
  createPageSchema,
  type GitConnection,
  shaSchema,
  timeSchema,
  webUrlSchema,
} from './client.ts';
import { defaultBranchSchema } from './github-schemas.ts';

const branchSchema = z
  .object({
    commit: z.object({ id: shaSchema, message: z.string(), authored_date: timeSchema, committed_date: timeSchema }),
  })
  .transform(({ commit }): Commit => ({
    sha: commit.id,
    message: commit.message,
    authoredAt: commit.authored_date,
    committedAt: commit.committed_date,
  }));

// A merge request is locked while it is being merged.
const STATES = { opened: 'open', locked: 'open', merged: 'merged', closed: 'closed' } as const;

const mergeRequestSchema = z
  .object({
    iid: z.number(),
    web_url: webUrlSchema,
    state: z.enum(['opened', 'locked', 'merged', 'closed']),
    title: z.string(),
    description: bodySchema,
    sha: z.string().nullish(),
    source_project_id: z.number().nullish(),
    target_project_id: z.number(),
  })
  .transform((body): PullRequest & { isFromFork: boolean } => ({
    number: body.iid,
    url: body.web_url,
    state: STATES[body.state],
    title: body.title,
    body: body.description,
    headSha: body.sha ?? '',
    isFromFork: body.source_project_id !== body.target_project_id,
  }));

export function openGitLabRepository(hostUrl: string, project: string, connection: GitConnection): GitRepository {
  const { requestJson, findJson, readStream, findBytes } = createGitClient(connection);
  const api = `${hostUrl}/api/v4/projects/${encodeURIComponent(project)}`;

  const getBranchHead: GitRepository['getBranchHead'] = (branch) =>
    findJson(branchSchema, `${api}/repository/branches/${encodeURIComponent(branch)}`);

  async function pushCommit({ branch, previousSha, baseSha, message, files }: NewCommit): Promise<void> {
    // A forced commit takes no expected head, so the branch is read again immediately before it.
    if (previousSha && (await getBranchHead(branch))?.sha !== previousSha)
      throw new ConflictError(`The branch ${branch} was modified concurrently.`);
    const actions = files.map(({ path, bytes, originalBytes }) => ({
      action: originalBytes ? 'update' : 'create',
      file_path: path,
      content: bytes.toString('base64'),
      encoding: 'base64',
    }));
    const commit = { branch, start_sha: baseSha, commit_message: message, actions, force: previousSha !== undefined };
    await requestJson(z.unknown(), 'POST', `${api}/repository/commits`, commit);
  }

  return {
    url: `${hostUrl}/${project}`,
    getDefaultBranch: () => requestJson(defaultBranchSchema, 'GET', api),
    getBranchHead,
    // The default format is tar.gz.
    readArchive: (sha, consumeArchive) =>
      readStream(`${api}/repository/archive?sha=${sha}&include_lfs_blobs=false`, consumeArchive),
    readFile: (sha, path) => findBytes(`${api}/repository/files/${encodeURIComponent(path)}/raw?ref=${sha}`),
    pushCommit,
    async listPullRequests(branch) {
      const query = new URLSearchParams({ source_branch: branch, state: 'all', per_page: '100' });
      const mergeRequests = await requestJson(
        createPageSchema(mergeRequestSchema),
        'GET',
        `${api}/merge_requests?${query.toString()}`,
      );
      return mergeRequests.filter(({ isFromFork }) => !isFromFork);
    },
    createPullRequest: (branch, baseBranch, { title, body }) =>
      requestJson(mergeRequestSchema, 'POST', `${api}/merge_requests`, {
        source_branch: branch,
        target_branch: baseBranch,
        title,
        description: body,
        remove_source_branch: true,
      }),
    async updatePullRequest(number, { title, body }, { closes }) {
      await requestJson(z.unknown(), 'PUT', `${api}/merge_requests/${number}`, {
        title,
        description: body,
        ...(closes && { state_event: 'close' }),
      });
    },
  };
}
