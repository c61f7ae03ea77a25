import { editCommit } from '../adapters/files/commit.ts';
import type { GitConnection } from '../adapters/git/client.ts';
import { openGiteaRepository } from '../adapters/git/gitea.ts';
import { getInstallationToken } from '../adapters/git/github-app.ts';
import { openGitHubRepository } from '../adapters/git/github.ts';
import { openGitLabRepository } from '../adapters/git/gitlab.ts';
import { createAsyncCache } from '../adapters/http/cache.ts';
import { ensurePullRequest, hasMergedRevert } from '../app/pull-requests/ensure.ts';
import type { GitRepository, PullRequestPorts } from '../app/pull-requests/ports.ts';
import type { Ports } from '../app/reconcile/ports.ts';
import { mayHaveSource } from '../config/fleet.ts';
import type { GetGitCredentials } from '../config/git-credentials.ts';
import { findGitHost } from '../config/git.ts';
import type { Config } from '../config/schema.ts';
import { type ClusterId, type ClusterInfo, formatArn, formatScope, type Scope } from '../domain/model/cluster.ts';
import type { GitSource } from '../domain/model/git-source.ts';
import { ExternalError } from '../util/errors.ts';
import { MINUTE_MS, SECOND_MS } from '../util/time.ts';

export interface GitOptions {
  /** The scopes in which clusters may share a source. */
  listScopes: () => Promise<Scope[]>;
  getCredentials: GetGitCredentials;
  /** For all of one cluster's calls to its Git host. */
  timeoutMs: number;
}

const OPENERS = { github: openGitHubRepository, gitlab: openGitLabRepository, gitea: openGiteaRepository };

// Every cluster of a sweep needs the same listings and descriptions. A version must be recent, so its TTL is short.
const LISTING_TTL_MS = MINUTE_MS;
const DESCRIPTION_TTL_MS = 10 * SECOND_MS;

function openRepository(config: Config, { getCredentials, timeoutMs }: GitOptions, source: GitSource): GitRepository {
  const { host, project = '' } = findGitHost(config.gitHosts, source) ?? {};
  if (!host) throw new Error(`The configuration has no Git host for ${source.repository}.`);
  const { hint, loadCredentials } = getCredentials(host);
  const signal = AbortSignal.timeout(timeoutMs);

  const getToken: GitConnection['getToken'] = async () => {
    const credentials = await loadCredentials();
    if (credentials?.kind !== 'app') return credentials?.token;
    if (host.provider === 'github') return getInstallationToken(host.url, project, credentials, signal);
    throw new ExternalError(
      'access-denied',
      `${host.url} needs a token, and its credentials are those of a GitHub App.`,
    );
  };
  return OPENERS[host.provider](host.url, project, { getToken, credentialsHint: hint, signal });
}

export function connectGitHosts(
  config: Config,
  ports: Pick<Ports, 'eks' | 'getCatalog' | 'getSettings' | 'log'>,
  git: GitOptions,
): Pick<Ports, 'ensurePullRequest' | 'hasMergedRevert'> {
  const cacheListing = createAsyncCache<ClusterId[]>(() => LISTING_TTL_MS);
  const cacheDescription = createAsyncCache<ClusterInfo>(() => DESCRIPTION_TTL_MS);
  const pullRequestPorts: PullRequestPorts = {
    ...ports,
    eks: {
      listClusters: (scope) => cacheListing(formatScope(scope), () => ports.eks.listClusters(scope)),
      describeCluster: (id) => cacheDescription(formatArn(id), () => ports.eks.describeCluster(id)),
    },
    listSourceScopes: async (source) =>
      (await git.listScopes()).filter((scope) => mayHaveSource(config, scope, source)),
    openRepository: (source) => openRepository(config, git, source),
    editCommit,
  };
  return {
    ensurePullRequest: (request) => ensurePullRequest(pullRequestPorts, request),
    hasMergedRevert: (source, tag) => hasMergedRevert(pullRequestPorts, source, tag),
  };
}
