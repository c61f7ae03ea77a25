import { type GetGitCredentials, parseGitCredentials } from '../config/git-credentials.ts';
import { PUBLIC_GIT_HOSTS } from '../config/git.ts';
import type { Scope } from '../domain/model/cluster.ts';
import { MINUTE_MS } from '../util/time.ts';
import { environment } from './environment.ts';
import type { GitOptions } from './pull-requests.ts';

/** A configuration that was only found in the current directory is untrusted, so it cannot direct a token to its host. */
const createCallerCredentials =
  (configOption?: string): GetGitCredentials =>
  ({ url, provider }) => {
    const variable = `${provider.toUpperCase()}_TOKEN`;
    const isPublicHost = PUBLIC_GIT_HOSTS.some((host) => host.url === url && host.provider === provider);
    if (!isPublicHost && (configOption ?? environment.getConfigFile()) === undefined) {
      const hint = `${variable} is sent to ${url} only if --config or EKS_AUTOSCALER_SYNC_CONFIG names the configuration.`;
      return { hint, loadCredentials: async () => undefined };
    }
    const token = environment.getGitToken(variable);
    return {
      hint: token ? `Check \`source\`, and that ${variable} may write to the repository.` : `Set ${variable}.`,
      loadCredentials: async () => (token ? parseGitCredentials(token, variable) : undefined),
    };
  };

/** The timeout is long, because the writes of every selected cluster wait for each other. */
export const createCallerGitOptions = (scopes: Scope[], configOption?: string): GitOptions => ({
  listScopes: async () => scopes,
  getCredentials: createCallerCredentials(configOption),
  timeoutMs: 10 * MINUTE_MS,
});
