// What a pull request needs in addition to the ports of a reconciliation.
import type { Readable } from 'node:stream';
import type { Scope } from '../../domain/model/cluster.ts';
import type { GitSource } from '../../domain/model/git-source.ts';
import type { Minor } from '../../domain/model/version.ts';
import type { Commit, PullRequest } from '../../domain/pull-requests/pull-request.ts';
import type { FileChange } from '../../sources/edit/diff.ts';
import type { Sources } from '../../sources/model/units.ts';
import type { Eks, Ports } from '../reconcile/ports.ts';

export interface CommitFile {
  path: string;
  bytes: Buffer;
  /** Undefined for a new file. */
  originalBytes?: Buffer;
  isExecutable: boolean;
}

export interface NewCommit {
  branch: string;
  /** The branch's head, which is replaced. Undefined if the branch does not exist. */
  previousSha?: string;
  baseBranch: string;
  baseSha: string;
  message: string;
  files: CommitFile[];
}

type PullRequestText = Pick<PullRequest, 'title' | 'body'>;

/** One repository on a Git host. A write that loses a race with another throws a `ConflictError`. */
export interface GitRepository {
  url: string;
  getDefaultBranch: () => Promise<string>;
  /** Undefined if there is no such branch. */
  getBranchHead: (branch: string) => Promise<Commit | undefined>;
  /** Passes the commit's gzipped tar archive to `consumeArchive`. Each of its paths starts with one directory. */
  readArchive: <Result>(sha: string, consumeArchive: (archive: Readable) => Promise<Result>) => Promise<Result>;
  /** Undefined if there is no such file. */
  readFile: (sha: string, path: string) => Promise<Buffer | undefined>;
  /** Leaves the branch with exactly one commit on its base. */
  pushCommit: (commit: NewCommit) => Promise<void>;
  /** Those from `branch` of this repository, never of a fork, in any state. Each body holds the word `sourceId`. */
  listPullRequests: (branch: string, sourceId: string) => Promise<PullRequest[]>;
  createPullRequest: (branch: string, baseBranch: string, text: PullRequestText) => Promise<PullRequest>;
  updatePullRequest: (number: number, text: PullRequestText, options: { closes: boolean }) => Promise<void>;
}

/** Runs `planEdits` on the sources in `path` at a commit, and encodes the files that it changes. */
export type EditCommit = <Plan extends { changes: FileChange[] }>(
  commit: { repository: GitRepository; sha: string; path: string; minor: Minor },
  planEdits: (sources: Sources) => Promise<Plan>,
) => Promise<{ plan: Plan; files: CommitFile[] }>;

export interface PullRequestPorts extends Pick<Ports, 'getCatalog' | 'getSettings' | 'log'> {
  eks: Pick<Eks, 'listClusters' | 'describeCluster'>;
  /** The scopes in which a cluster can have `source`. */
  listSourceScopes: (source: GitSource) => Promise<Scope[]>;
  /** All calls through the result share one deadline. */
  openRepository: (source: GitSource) => GitRepository;
  editCommit: EditCommit;
}
