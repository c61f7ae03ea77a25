// The state that a Git host holds: one branch for each source, its commit, and its pull requests.
import { hash } from 'node:crypto';
import type { FileChange } from '../../sources/edit/diff.ts';
import { SECOND_MS } from '../../util/time.ts';
import { PRODUCT } from '../model/settings.ts';

/** What a pull request proposes. It is stored in the body. */
export interface Marker {
  /** The ARN of the cluster that last wrote the pull request. */
  cluster: string;
  tag: string;
  /** Set in a revert. */
  revertedTag?: string;
  /** True if the service or the CLI closed it, as opposed to an operator. */
  isWithdrawn?: boolean;
}

export interface PullRequest {
  number: number;
  url: string;
  state: 'open' | 'merged' | 'closed';
  title: string;
  body: string;
  headSha: string;
  marker?: Marker;
}

export interface Commit {
  sha: string;
  message: string;
  authoredAt: number;
  committedAt: number;
}

const hashText = (text: string): string => hash('sha256', text).slice(0, 12);

export const getSourceId = (baseBranch: string, path: string): string => hashText(`${baseBranch}:${path}`);

export function formatBranchName(baseBranch: string, path: string): string {
  const words = path.slice(-60).match(/[a-z\d]+/gi) ?? [];
  return `${PRODUCT}/${[...words, getSourceId(baseBranch, path)].join('-')}`;
}

/** Includes each file's previous content, so that a commit is rebuilt if its base changes that file. */
export const getChangeId = (changes: FileChange[]): string => hashText(JSON.stringify(changes));

const TRAILER = 'Autoscaler-Sync-Change';

export const formatCommitMessage = (title: string, changeId: string): string => `${title}\n\n${TRAILER}: ${changeId}\n`;

/** Undefined for an operator's commit. An amended or rebased commit keeps its message and its author date. */
export const parseChangeId = ({ message, authoredAt, committedAt }: Commit): string | undefined =>
  committedAt - authoredAt > 2 * SECOND_MS ? undefined : new RegExp(`^${TRAILER}: (\\w+)$`, 'm').exec(message)?.[1];
