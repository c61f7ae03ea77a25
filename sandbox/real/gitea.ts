import { execFile } from 'node:child_process';
import { chownSync, copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Json } from '../cluster/admin.ts';
import { GIT_SECRET_ARN } from '../git/host.ts';
import { convertToStoredFile, type Files, type RepositoryHandle } from '../git/repository.ts';
import { LOOPBACK } from '../server.ts';
import { findFreePort, startProgram, waitUntil } from './processes.ts';
import { getToolPath } from './tools.ts';

const USER = 'acme';
// Gitea refuses to run as root, so root runs it as `nobody`.
const OS_USER = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;

const formatConfiguration = (directory: string, port: number): string => `WORK_PATH = ${directory}
[server]
HTTP_ADDR = ${LOOPBACK}
HTTP_PORT = ${port}
ROOT_URL = http://${LOOPBACK}:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_TIMEOUT = 30000
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = warn
`;

/** Starts Gitea with one user, who owns every repository. */
export async function startGitea() {
  await using stack = new AsyncDisposableStack();
  const directory = stack.adopt(mkdtempSync(join(tmpdir(), 'gitea-')), (path) =>
    rmSync(path, { recursive: true, maxRetries: 5 }),
  );
  const [program, port, configFile] = [join(directory, 'gitea'), await findFreePort(), join(directory, 'app.ini')];
  const url = `http://${LOOPBACK}:${port}`;
  const options = { ...OS_USER, cwd: directory, env: { HOME: directory, PATH: '/usr/bin:/bin' } };
  // Another user may not be able to reach the checkout.
  copyFileSync(getToolPath('gitea', 'gitea'), program);
  writeFileSync(configFile, formatConfiguration(directory, port));
  if (OS_USER) for (const path of [directory, configFile]) chownSync(path, OS_USER.uid, OS_USER.gid);
  const runGitea = async (...args: string[]) =>
    (await promisify(execFile)(program, ['--config', configFile, ...args], options)).stdout.trim();
  await runGitea('migrate');
  await runGitea(
    'admin',
    'user',
    'create',
    '--username',
    USER,
    '--email',
    'acme@example.com',
    '--random-password',
    '--must-change-password=false',
  );
  const token = await runGitea(
    'admin',
    'user',
    'generate-access-token',
    '--username',
    USER,
    '--scopes',
    'all',
    '--raw',
  );
  stack.use(await startProgram(program, ['--config', configFile, 'web'], () => fetch(`${url}/api/healthz`), options));

  async function sendRequest(method: string, path: string, body?: Json): Promise<Response> {
    const headers = { authorization: `token ${token}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1${path}`, {
      method,
      headers,
      ...(body && { body: JSON.stringify(body) }),
    });
    if (response.ok || (response.status === 404 && method === 'GET')) return response;
    throw new Error(`${method} ${path} answered HTTP ${response.status}: ${await response.text()}`);
  }

  async function addRepository(
    name: string,
    initialFiles: Files,
  ): Promise<RepositoryHandle & { callApi: typeof sendRequest }> {
    await sendRequest('POST', '/user/repos', {
      name,
      private: true,
      auto_init: true,
      default_branch: 'main',
    });
    const callApi: typeof sendRequest = (method, path, body) =>
      sendRequest(method, `/repos/${USER}/${name}${path}`, body);
    const readJson = async (path: string) => JSON.parse(await (await callApi('GET', path)).text());

    const commitFiles: RepositoryHandle['commitFiles'] = async (files, branch = 'main') => {
      const operations = [];
      for (const [path, content] of Object.entries(files)) {
        const { sha } = await readJson(`/contents/${path}?ref=${branch}`);
        operations.push({
          operation: sha ? 'update' : 'create',
          path,
          sha,
          content: convertToStoredFile(content).bytes.toString('base64'),
        });
      }
      await callApi('POST', '/contents', { branch, message: 'Edit by hand', files: operations });
    };
    await commitFiles(initialFiles);

    return {
      url: `${url}/${USER}/${name}`,
      callApi,
      commitFiles,
      async readFile(path, branch = 'main') {
        const response = await callApi('GET', `/raw/${path}?ref=${branch}`);
        return response.ok ? Buffer.from(await response.arrayBuffer()) : undefined;
      },
      listPullRequests: async () =>
        (await readJson('/pulls?state=all&sort=oldest&limit=50')).map(
          ({ number, html_url, state, merged, title, body, head }: Json) => ({
            number,
            url: html_url,
            state: merged ? 'merged' : state,
            title,
            body,
            branch: head.label,
          }),
        ),
      // Gitea follows a push to a pull request's branch in the background.
      getChanges: (number) =>
        waitUntil(async () => {
          const [commits, files] = [
            await readJson(`/pulls/${number}/commits`),
            await readJson(`/pulls/${number}/files`),
          ];
          const { commit } = await readJson(`/branches/${(await readJson(`/pulls/${number}`)).head.label}`);
          if (commits[0]?.sha !== commit.id) throw new Error(`Pull request ${number} is not at ${commit.id}.`);
          return { commitCount: commits.length, paths: files.map(({ filename }: Json) => filename) };
        }),
      // It rejects a merge while it checks for conflicts.
      async mergePullRequest(number) {
        await waitUntil(() => callApi('POST', `/pulls/${number}/merge`, { Do: 'merge' }));
      },
      async closePullRequest(number) {
        await callApi('PATCH', `/pulls/${number}`, { state: 'closed' });
      },
    };
  }

  const resources = stack.move();
  const gitHosts = [{ url, provider: 'gitea', secretArn: GIT_SECRET_ARN }];
  return { url, token, gitHosts, addRepository, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}
