// A Git repository with pull requests, in memory. The GitHub and GitLab emulators serve it.
import { hash, randomUUID } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';

export interface StoredFile {
  bytes: Buffer;
  mode: string;
}
export type Tree = Map<string, StoredFile>;

export interface StoredCommit {
  sha: string;
  parent?: StoredCommit;
  tree: Tree;
  message: string;
  authoredAt: number;
  committedAt: number;
}

export interface StoredPullRequest {
  number: number;
  state: 'open' | 'merged' | 'closed';
  title: string;
  body: string;
  branch: string;
  baseBranch: string;
  /** The branch's head when the pull request was merged or closed. */
  finalHead?: StoredCommit;
  isFromFork?: boolean;
}

export type Files = Record<string, string | Buffer | StoredFile>;

/** What a person does with a repository, on an emulator or on a real host. */
export interface RepositoryHandle {
  url: string;
  commitFiles: (files: Files, branch?: string) => Promise<void>;
  readFile: (path: string, branch?: string) => Promise<Buffer | undefined>;
  /** Oldest first. */
  listPullRequests: () => Promise<
    (Pick<StoredPullRequest, 'number' | 'state' | 'title' | 'body' | 'branch'> & { url: string })[]
  >;
  getChanges: (number: number) => Promise<{ commitCount: number; paths: string[] }>;
  mergePullRequest: (number: number) => Promise<void>;
  closePullRequest: (number: number) => Promise<void>;
}

export const createObjectId = (): string => hash('sha1', randomUUID());

export const convertToStoredFile = (content: Files[string]): StoredFile =>
  typeof content === 'string' || Buffer.isBuffer(content) ? { bytes: Buffer.from(content), mode: '100644' } : content;

export type Repository = ReturnType<typeof createRepository>;

export function createRepository(url: string, pullRequestPath: string) {
  const commits = new Map<string, StoredCommit>();
  const branches = new Map<string, StoredCommit>();
  const pullRequests: StoredPullRequest[] = [];

  function addCommit(tree: Tree, message: string, parent?: StoredCommit): StoredCommit {
    const commit = { sha: createObjectId(), parent, tree, message, authoredAt: Date.now(), committedAt: Date.now() };
    commits.set(commit.sha, commit);
    return commit;
  }

  const getHead = ({ finalHead, branch }: StoredPullRequest): StoredCommit | undefined =>
    finalHead ?? branches.get(branch);
  const formatUrl = ({ number }: StoredPullRequest): string => `${url}/${pullRequestPath}/${number}`;

  /** Undefined if the branch does not exist, or already has an open pull request. */
  function openPullRequest(fields: Omit<StoredPullRequest, 'number' | 'state'>): StoredPullRequest | undefined {
    const isOpen = pullRequests.some(
      ({ branch, state, isFromFork }) => branch === fields.branch && state === 'open' && !isFromFork,
    );
    if (isOpen || !branches.has(fields.branch)) return undefined;
    pullRequests.push({ ...fields, number: pullRequests.length + 1, state: 'open' });
    return pullRequests.at(-1);
  }

  function finishPullRequest(pullRequest: StoredPullRequest, state: 'merged' | 'closed'): void {
    if (pullRequest.state === 'open') Object.assign(pullRequest, { state, finalHead: getHead(pullRequest) });
  }

  function getPullRequest(number: number): StoredPullRequest {
    const pullRequest = pullRequests[number - 1];
    if (!pullRequest) throw new Error(`${url} has no pull request ${number}.`);
    return pullRequest;
  }

  /** Compares a pull request's head with its merge base. */
  function compareWithBase(pullRequest: StoredPullRequest) {
    const baseHistory = new Set(listAncestors(branches.get(pullRequest.baseBranch)));
    const history = listAncestors(getHead(pullRequest));
    const commitCount = history.findIndex((commit) => baseHistory.has(commit));
    const [tree, baseTree] = [history[0]?.tree, history[commitCount]?.tree];
    const allPaths = new Set([...(tree?.keys() ?? []), ...(baseTree?.keys() ?? [])]);
    return {
      commitCount,
      tree,
      paths: [...allPaths].filter((path) => tree?.get(path) !== baseTree?.get(path)).toSorted(),
    };
  }

  const handle: RepositoryHandle = {
    url,
    async commitFiles(files, branch = 'main') {
      const parent = branches.get(branch);
      const entries = Object.entries(files).map(([path, content]) => [path, convertToStoredFile(content)] as const);
      branches.set(branch, addCommit(new Map([...(parent?.tree ?? []), ...entries]), 'Edit by hand', parent));
    },
    readFile: async (path, branch = 'main') => branches.get(branch)?.tree.get(path)?.bytes,
    listPullRequests: async () => pullRequests.map((pullRequest) => ({ ...pullRequest, url: formatUrl(pullRequest) })),
    async getChanges(number) {
      const { commitCount, paths } = compareWithBase(getPullRequest(number));
      return { commitCount, paths };
    },
    async mergePullRequest(number) {
      const pullRequest = getPullRequest(number);
      const { tree, paths } = compareWithBase(pullRequest);
      const files = paths.flatMap((path) => (tree?.has(path) ? [[path, tree.get(path)]] : []));
      await handle.commitFiles(Object.fromEntries(files), pullRequest.baseBranch);
      finishPullRequest(pullRequest, 'merged');
    },
    closePullRequest: async (number) => finishPullRequest(getPullRequest(number), 'closed'),
  };
  return {
    ...handle,
    commits,
    branches,
    pullRequests,
    addCommit,
    getHead,
    formatUrl,
    openPullRequest,
    finishPullRequest,
  };
}

const listAncestors = (commit?: StoredCommit): StoredCommit[] =>
  commit ? [commit, ...listAncestors(commit.parent)] : [];

const archives = new WeakMap<StoredCommit, Promise<Buffer>>();

export const getArchive = (commit: StoredCommit): Promise<Buffer> => archives.getOrInsertComputed(commit, buildArchive);

async function buildArchive({ sha, tree }: StoredCommit): Promise<Buffer> {
  const archive = pack();
  const content = buffer(archive);
  for (const [path, { bytes, mode }] of tree) {
    const name = `repository-${sha}/${path}`;
    if (mode === '120000') archive.entry({ name, type: 'symlink', linkname: bytes.toString() });
    else archive.entry({ name, mode: Number.parseInt(mode.slice(3), 8) }, bytes);
  }
  archive.finalize();
  return gzipSync(await content, { level: 1 });
}
