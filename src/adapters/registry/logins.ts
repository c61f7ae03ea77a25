// Registry logins in the formats of Docker and of AWS's secrets. No error quotes one.
import { execFile, type ExecFileException } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import * as z from 'zod';
import { findOutputLimitError, getErrorMessage, MAX_OUTPUT_BYTES } from '../../util/errors.ts';
import { readFileWithLimit } from '../../util/files.ts';
import { formatExcerpt } from '../../util/text.ts';
import { SECOND_MS } from '../../util/time.ts';
import type { RegistryLogin } from './access.ts';

const MAX_CONFIG_BYTES = 2 ** 20;
const HELPER_TIMEOUT_MS = 10 * SECOND_MS;
const DOCKER_HUB_KEY = 'https://index.docker.io/v1/';

const loginSchema = z
  .object({
    username: z.string(),
    password: z.string(),
    accessToken: z.string(),
    auth: z.string(),
    identitytoken: z.string(),
  })
  .partial();
const configSchema = loginSchema.extend({
  auths: z.record(z.string(), loginSchema).optional(),
  credHelpers: z.record(z.string(), z.string()).optional(),
  credsStore: z.string().optional(),
});
const helperOutputSchema = z.object({ Username: z.string(), Secret: z.string() });

function parseJson<Output>(schema: z.ZodType<Output>, text: string, origin: string): Output {
  try {
    return schema.parse(JSON.parse(text.replace(/^\uFEFF/, '')));
  } catch {
    throw new Error(`${origin} does not have the expected JSON format`);
  }
}

/** Docker's keys may be URLs, and Docker Hub has several names. */
const findByHost = <Value>(entries: Record<string, Value> = {}, host: string): Value | undefined =>
  entries[host] ??
  Object.entries(entries).find(
    ([key]) => key.replace(/^\w+:\/\/|\/.*/g, '').replace(/^(?:index|registry-1)\.(?=docker\.io$)/, '') === host,
  )?.[1];

function decodeLogin({ username, password, accessToken, auth, identitytoken }: z.output<typeof loginSchema> = {}):
  | RegistryLogin
  | undefined {
  if (identitytoken) return { kind: 'identityToken', token: identitytoken };
  const [, name = username, secret = password ?? accessToken] =
    /^([^:]*):(.*)$/s.exec(Buffer.from(auth ?? '', 'base64').toString()) ?? [];
  return name && secret ? { kind: 'password', username: name, password: secret } : undefined;
}

/** The secret has the format of ECS, of an ECR pull-through cache, or of Docker's config.json. */
export function parseSecretLogin(text: string, host: string, arn: string): RegistryLogin {
  const secret = parseJson(configSchema, text, `the secret ${arn}`);
  const login = decodeLogin(findByHost(secret.auths, host) ?? secret);
  if (!login) throw new Error(`the secret ${arn} has no \`username\` and \`password\` for ${host}`);
  return login;
}

export async function readDockerLogin(directory: string, host: string): Promise<RegistryLogin | undefined> {
  const file = join(directory, 'config.json');
  const text = statSync(file, { throwIfNoEntry: false }) ? readFileWithLimit(file, MAX_CONFIG_BYTES).toString() : '';
  const { auths, credHelpers, credsStore } = parseJson(configSchema, text.trim() || '{}', file);
  const helper = findByHost(credHelpers, host) ?? credsStore;
  return (helper && (await runHelper(`docker-credential-${helper}`, host))) || decodeLogin(findByHost(auths, host));
}

async function runHelper(program: string, host: string): Promise<RegistryLogin | undefined> {
  const execution = promisify(execFile)(program, ['get'], { timeout: HELPER_TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES });
  execution.child.stdin?.on('error', () => {}).end(host === 'docker.io' ? DOCKER_HUB_KEY : host);
  const { stdout } = await execution.catch((error: ExecFileException & { stdout?: string }) => {
    const limitError = findOutputLimitError(program, error);
    if (limitError) throw limitError;
    // A helper reports its errors on standard output.
    if (error.stdout?.includes('credentials not found')) return { stdout: '' };
    throw new Error(`${program} failed: ${formatExcerpt(error.stdout?.trim() || getErrorMessage(error))}`);
  });
  if (!stdout) return undefined;
  const { Username: username, Secret: secret } = parseJson(helperOutputSchema, stdout, `the output of ${program}`);
  return decodeLogin(username === '<token>' ? { identitytoken: secret } : { username, password: secret });
}
