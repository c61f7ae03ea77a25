// The part of GitHub's REST API that the product calls. Each response has only the fields that the product reads.
import type { Response } from '../server.ts';
import { createObjectId, type Repository, type StoredCommit, type StoredPullRequest, type Tree } from './repository.ts';
import { buildBytesResponse, type Routes } from './routes.ts';

const buildValidationError = (message: string): Response => ({ status: 422, body: { message } });

const formatTime = (timeMs: number): string => new Date(timeMs).toISOString().replace(/\.\d+/, '');

const renderCommit = ({ sha, message, authoredAt, committedAt }: StoredCommit) => ({
  sha,
  commit: { message, author: { date: formatTime(authoredAt) }, committer: { date: formatTime(committedAt) } },
});

/** `createDownloadUrl` gives the address to which an archive is redirected. */
export function createGitHubRoutes(
  repository: Repository,
  owner: string,
  createDownloadUrl: (commit: StoredCommit) => string,
): Routes {
  const { commits, branches, pullRequests } = repository;
  const blobs = new Map<string, Buffer>();
  const trees = new Map<string, Tree>();

  function storeObject<Content>(objects: Map<string, Content>, content: Content): { sha: string } {
    const sha = createObjectId();
    objects.set(sha, content);
    return { sha };
  }

  const renderPullRequest = (pullRequest: StoredPullRequest) => ({
    number: pullRequest.number,
    html_url: repository.formatUrl(pullRequest),
    state: pullRequest.state === 'open' ? 'open' : 'closed',
    merged_at: pullRequest.state === 'merged' ? formatTime(Date.now()) : null,
    title: pullRequest.title,
    body: pullRequest.body,
    head: {
      label: `${owner}:${pullRequest.branch}`,
      sha: repository.getHead(pullRequest)?.sha,
      repo: { id: pullRequest.isFromFork ? 2 : 1 },
    },
    base: {
      label: `${owner}:${pullRequest.baseBranch}`,
      sha: branches.get(pullRequest.baseBranch)?.sha,
      repo: { id: 1 },
    },
  });

  return {
    'GET /': () => ({ status: 200, body: { default_branch: 'main' } }),
    'GET /branches/:branch+': ({ params: { branch = '' } }) => {
      const head = branches.get(branch);
      return head && { status: 200, body: { commit: renderCommit(head) } };
    },
    'GET /tarball/:sha': ({ params: { sha = '' } }) => {
      const commit = commits.get(sha);
      return commit && { status: 302, headers: { location: createDownloadUrl(commit) } };
    },
    'GET /contents/:path+': ({ params: { path = '' }, query }) => {
      const file = commits.get(query.get('ref') ?? '')?.tree.get(path);
      return file && buildBytesResponse(file.bytes);
    },
    'GET /git/commits/:sha': ({ params: { sha = '' } }) => {
      const commit = commits.get(sha);
      return commit && { status: 200, body: { tree: storeObject(trees, commit.tree) } };
    },
    'POST /git/blobs': ({ body }) => ({
      status: 201,
      body: storeObject(blobs, Buffer.from(body.content, body.encoding)),
    }),
    'POST /git/trees': ({ body }) => {
      const tree = new Map(trees.get(body.base_tree));
      for (const { path, mode, sha } of body.tree) {
        const bytes = blobs.get(sha);
        if (!bytes) return buildValidationError(`${sha} is not a valid blob`);
        tree.set(path, { bytes, mode });
      }
      return { status: 201, body: storeObject(trees, tree) };
    },
    'POST /git/commits': ({ body }) => {
      const tree = trees.get(body.tree);
      return (
        tree && {
          status: 201,
          body: { sha: repository.addCommit(tree, body.message, commits.get(body.parents[0])).sha },
        }
      );
    },
    'POST /git/refs': ({ body: { ref, sha } }) => {
      const [branch, commit] = [ref.replace('refs/heads/', ''), commits.get(sha)];
      if (!commit || branches.has(branch)) return buildValidationError('Reference already exists');
      branches.set(branch, commit);
      return { status: 201, body: { ref } };
    },
    'PATCH /git/refs/heads/:branch+': ({ params: { branch = '' }, body }) => {
      const commit = commits.get(body.sha);
      if (!commit || !branches.has(branch)) return buildValidationError('Reference does not exist');
      if (!body.force && commit.parent !== branches.get(branch))
        return buildValidationError('Update is not a fast forward');
      branches.set(branch, commit);
      return { status: 200, body: { ref: `refs/heads/${branch}` } };
    },
    'GET /pulls': ({ query }) => {
      const matches = pullRequests.filter(
        ({ branch, state }) =>
          query.get('head') === `${owner}:${branch}` && (state === 'open' || query.get('state') === 'all'),
      );
      return { status: 200, body: matches.toReversed().map(renderPullRequest) };
    },
    'POST /pulls': ({ body: { title, body, head, base } }) => {
      const pullRequest = repository.openPullRequest({ title, body, branch: head, baseBranch: base });
      return pullRequest
        ? { status: 201, body: renderPullRequest(pullRequest) }
        : buildValidationError('A pull request already exists');
    },
    'PATCH /pulls/:number': ({ params, body: { title, body, state } }) => {
      const pullRequest = pullRequests[Number(params.number) - 1];
      if (!pullRequest) return undefined;
      Object.assign(pullRequest, { title, body });
      if (state === 'closed') repository.finishPullRequest(pullRequest, 'closed');
      return { status: 200, body: renderPullRequest(pullRequest) };
    },
  };
}
