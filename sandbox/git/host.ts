// A GitHub Enterprise Server or a GitLab on loopback, with private repositories.
import { generateKeyPairSync, randomUUID, verify } from 'node:crypto';
import { SERVICE_SCOPE } from '../aws/principals.ts';
import type { Sandbox } from '../sandbox.ts';
import { type Request, startServer } from '../server.ts';
import { createGitHubRoutes } from './github.ts';
import { createGitLabRoutes } from './gitlab.ts';
import { getArchive, createRepository, type Files, type StoredCommit } from './repository.ts';
import { buildBytesResponse, findRoute, NOT_FOUND, type Routes } from './routes.ts';

export const GIT_SECRET_ARN = `arn:aws:secretsmanager:${SERVICE_SCOPE.region}:${SERVICE_SCOPE.account}:secret:git-AbCdEf`;

const OWNER = 'acme';
const APP_ID = '1234';
const PATH_PATTERNS = {
  github: /^\/api\/v3\/repos\/acme\/([\w-]+)(.*)/,
  gitlab: /^\/api\/v4\/projects\/acme%2F([\w-]+)(.*)/,
};

/** Stores the host's token as the secret GIT_SECRET_ARN. */
export async function startGitHost({ traffic, aws }: Sandbox, provider: 'github' | 'gitlab') {
  const stack = new DisposableStack();
  const token = randomUUID();
  const validTokens = new Set<string>([token]);
  const routesByName = new Map<string, Routes>();
  const downloads = new Map<string, StoredCommit>();
  let appPublicKey = '';
  aws.secrets.set(GIT_SECRET_ARN, token);

  // Like codeload.github.com, it has another origin, and the URL is the credential.
  const downloadServer = stack.use(
    await startServer((request) =>
      traffic.dispatchCall({ service: 'git', action: 'GET download', request }, async () => {
        const commit = downloads.get(request.url.pathname);
        return commit ? buildBytesResponse(await getArchive(commit)) : NOT_FOUND;
      }),
    ),
  );
  function createDownloadUrl(commit: StoredCommit): string {
    const path = `/${randomUUID()}`;
    downloads.set(path, commit);
    return downloadServer.url + path;
  }

  const appRoutes: Routes = {
    'GET /api/v3/repos/:owner/:name/installation': () => ({ status: 200, body: { id: 7 } }),
    'POST /api/v3/app/installations/7/access_tokens': () => {
      const installationToken = randomUUID();
      validTokens.add(installationToken);
      return { status: 201, body: { token: installationToken } };
    },
  };

  function isAppJwt(jwt: string): boolean {
    const [header, payload = '', signature = ''] = jwt.split('.');
    if (
      !appPublicKey ||
      !verify('sha256', Buffer.from(`${header}.${payload}`), appPublicKey, Buffer.from(signature, 'base64url'))
    )
      return false;
    const { iss, iat, exp } = JSON.parse(Buffer.from(payload, 'base64url').toString());
    return iss === APP_ID && iat <= Date.now() / 1000 && Date.now() / 1000 < exp && exp - iat <= 600;
  }

  function handleRequest(request: Request) {
    const credential = request.headers.authorization?.replace('Bearer ', '') ?? '';
    const [, name = '', path = ''] = PATH_PATTERNS[provider].exec(request.url.pathname) ?? [];
    const isApp = isAppJwt(credential);
    const route = isApp
      ? findRoute(appRoutes, request, request.url.pathname)
      : findRoute(routesByName.get(name) ?? {}, request, path);
    const denial = credential ? { status: 401, body: { message: 'Bad credentials' } } : NOT_FOUND;
    return traffic.dispatchCall(
      { service: 'git', action: route.name, request },
      isApp || validTokens.has(credential) ? route.handleRequest : () => denial,
    );
  }
  const { url } = stack.use(await startServer(handleRequest));

  async function addRepository(name: string, files: Files) {
    const repository = createRepository(`${url}/${OWNER}/${name}`, provider === 'github' ? 'pull' : '-/merge_requests');
    await repository.commitFiles(files);
    routesByName.set(
      name,
      provider === 'github' ? createGitHubRoutes(repository, OWNER, createDownloadUrl) : createGitLabRoutes(repository),
    );
    return repository;
  }

  /** Returns the App's credentials, with the key in the format in which GitHub issues it. */
  function installApp() {
    const { publicKey, privateKey } = generateKeyPairSync('rsa', {
      modulusLength: 2048,
      publicKeyEncoding: { type: 'spki', format: 'pem' },
      privateKeyEncoding: { type: 'pkcs1', format: 'pem' },
    });
    appPublicKey = publicKey;
    return { appId: APP_ID, privateKey };
  }

  const gitHosts = [{ url, provider, secretArn: GIT_SECRET_ARN }];
  return { url, token, gitHosts, addRepository, installApp, [Symbol.dispose]: () => stack.dispose() };
}
