// Exchanges a GitHub App's private key for a token that is limited to one repository.
import createAppJwt from 'universal-github-app-jwt';
import * as z from 'zod';
import { ExternalError } from '../../util/errors.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { createAsyncCache } from '../http/cache.ts';
import { createGitClient } from './client.ts';
import { getGitHubApiUrl, GITHUB_HEADERS } from './github.ts';

export interface GitHubApp {
  appId: string;
  privateKey: string;
}

// A token lasts for an hour.
const cacheToken = createAsyncCache<string>(() => 50 * MINUTE_MS);

export function getInstallationToken(
  hostUrl: string,
  project: string,
  { appId, privateKey }: GitHubApp,
  signal: AbortSignal,
): Promise<string> {
  return cacheToken(`${appId} ${hostUrl}/${project}`, async () => {
    const { token: jwt } = await createAppJwt({ id: appId, privateKey }).catch(() => {
      throw new ExternalError(
        'access-denied',
        `The \`privateKey\` of the GitHub App ${appId} is not an RSA key in PEM format.`,
      );
    });
    const credentialsHint = `Check that the GitHub App ${appId} is installed on ${project}, with write access to contents and pull requests.`;
    const { requestJson } = createGitClient({ getToken: async () => jwt, credentialsHint, signal }, GITHUB_HEADERS);
    const api = getGitHubApiUrl(hostUrl);
    const { id } = await requestJson(z.object({ id: z.number() }), 'GET', `${api}/repos/${project}/installation`);
    const scope = { repositories: project.split('/').slice(1) };
    return (
      await requestJson(z.object({ token: z.string() }), 'POST', `${api}/app/installations/${id}/access_tokens`, scope)
    ).token;
  });
}
