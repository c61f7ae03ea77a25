import type { SourceText } from './model/text.ts';

/** A repository's files. Paths are relative to its root, with `/`. */
export interface FileTree {
  /** The files that are searched for declarations, sorted. A reference can lead to any other. */
  paths: string[];
  /** The paths that the user named. */
  selectedPaths: ReadonlySet<string>;
  /** The files directly in `directory`. */
  listDirectory: (directory: string) => string[];
  /** Undefined if there is no such file. Throws an `InputError` if it is too large, or is a link out of the repository. */
  readFile: (path: string) => SourceText | undefined;
  /** True for a file that is known not to concern the autoscaler, so that the search need not read it. */
  isUnrelated?: (path: string) => boolean;
}

export const MAX_FILE_BYTES = 32 * 2 ** 20;
export const MAX_FILE_COUNT = 500_000;
export const SKIPPED_DIRECTORY = /^(?:node_modules|cdk\.out|\.(?!github$|gitlab$|circleci$).*)$/;
