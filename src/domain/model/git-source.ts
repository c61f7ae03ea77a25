import type { ClusterId } from './cluster.ts';

/** Where a cluster's autoscaler is declared. */
export interface GitSource {
  /** An HTTP or HTTPS URL with no `.git` suffix. */
  repository: string;
  /** Relative to the repository's root. In the configuration it may hold `{name}`, `{account}` and `{region}`. */
  path: string;
  /** Undefined for the repository's default branch. */
  branch?: string;
}

export const expandSource = (source: GitSource, { name, account, region }: ClusterId): GitSource => ({
  ...source,
  path: source.path.replaceAll('{name}', name).replaceAll('{account}', account).replaceAll('{region}', region),
});

/** The default branch is unknown here, so it may be any named branch. */
export const mayBeSameBranch = (a: GitSource, b: GitSource): boolean =>
  a.repository.toLowerCase() === b.repository.toLowerCase() && (!a.branch || !b.branch || a.branch === b.branch);

export const formatSource = ({ repository, path }: GitSource): string =>
  path === '.' ? repository : `${path} in ${repository}`;
