// The part of GitLab's REST API that the product calls. Each response has only the fields that the product reads.
import type { Response } from '../server.ts';
import { getArchive, type Repository, type StoredPullRequest } from './repository.ts';
import { buildBytesResponse, type Routes } from './routes.ts';

const buildBadRequest = (message: string): Response => ({ status: 400, body: { message } });

export function createGitLabRoutes(repository: Repository): Routes {
  const { commits, branches, pullRequests } = repository;

  const renderMergeRequest = (pullRequest: StoredPullRequest) => ({
    iid: pullRequest.number,
    web_url: repository.formatUrl(pullRequest),
    state: pullRequest.state === 'open' ? 'opened' : pullRequest.state,
    title: pullRequest.title,
    description: pullRequest.body.trim(),
    sha: repository.getHead(pullRequest)?.sha,
    source_project_id: pullRequest.isFromFork ? 2 : 1,
    target_project_id: 1,
  });

  return {
    'GET /': () => ({ status: 200, body: { default_branch: 'main' } }),
    'GET /repository/branches/:branch': ({ params: { branch = '' } }) => {
      const head = branches.get(branch);
      if (!head) return undefined;
      const [authored_date, committed_date] = [head.authoredAt, head.committedAt].map((timeMs) =>
        new Date(timeMs).toISOString().replace('Z', '+00:00'),
      );
      return { status: 200, body: { commit: { id: head.sha, message: head.message, authored_date, committed_date } } };
    },
    'GET /repository/archive': async ({ query }) => {
      const commit = commits.get(query.get('sha') ?? '');
      return commit && buildBytesResponse(await getArchive(commit));
    },
    'GET /repository/files/:path/raw': ({ params: { path = '' }, query }) => {
      const file = commits.get(query.get('ref') ?? '')?.tree.get(path);
      return file && buildBytesResponse(file.bytes);
    },
    'POST /repository/commits': ({ body }) => {
      const parent = commits.get(body.start_sha);
      if (!parent) return buildBadRequest('Cannot find start_sha');
      if (branches.has(body.branch) && !body.force)
        return buildBadRequest(`A branch called '${body.branch}' already exists.`);
      const tree = new Map(parent.tree);
      for (const { action, file_path, content, encoding } of body.actions) {
        const file = tree.get(file_path);
        if ((action === 'create') !== (file === undefined)) return buildBadRequest(`Cannot ${action} ${file_path}`);
        tree.set(file_path, { bytes: Buffer.from(content, encoding), mode: file?.mode ?? '100644' });
      }
      const commit = repository.addCommit(tree, body.commit_message, parent);
      branches.set(body.branch, commit);
      return { status: 201, body: { id: commit.sha } };
    },
    'GET /merge_requests': ({ query }) => ({
      status: 200,
      body: pullRequests
        .filter(({ branch }) => branch === query.get('source_branch'))
        .toReversed()
        .map(renderMergeRequest),
    }),
    'POST /merge_requests': ({ body: { title, description, source_branch, target_branch } }) => {
      const pullRequest = repository.openPullRequest({
        title,
        body: description,
        branch: source_branch,
        baseBranch: target_branch,
      });
      return pullRequest
        ? { status: 201, body: renderMergeRequest(pullRequest) }
        : { status: 409, body: { message: ['Another open merge request already exists for this source branch'] } };
    },
    'PUT /merge_requests/:number': ({ params, body: { title, description, state_event } }) => {
      const pullRequest = pullRequests[Number(params.number) - 1];
      if (!pullRequest) return undefined;
      Object.assign(pullRequest, { title, body: description });
      if (state_event === 'close') repository.finishPullRequest(pullRequest, 'closed');
      return { status: 200, body: renderMergeRequest(pullRequest) };
    },
  };
}
