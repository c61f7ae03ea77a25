// The keys `source` and `gitHosts`.
import { posix } from 'node:path';
import * as z from 'zod';
import type { GitSource } from '../domain/model/git-source.ts';
import { secretArnSchema } from './values.ts';

const PROVIDERS = ['github', 'gitlab', 'gitea'] as const;
type Provider = (typeof PROVIDERS)[number];

export interface GitHost {
  /** With no trailing slash. */
  url: string;
  provider: Provider;
  secretArn?: string;
}

export const PUBLIC_GIT_HOSTS: GitHost[] = [
  { url: 'https://github.com', provider: 'github' },
  { url: 'https://gitlab.com', provider: 'gitlab' },
];

const SSH_URL = /^(?:ssh:\/\/[\w-]+@([\w.-]+)(?::\d+)?\/|[\w-]+@([\w.-]+):)/;
const HTTP_URL = /^https?:\/\/(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?(?:\/[\w.-]+)*\/*$/i;

/** Also accepts a clone URL for SSH, and a URL with no scheme, which means HTTPS. */
const createUrlSchema = (example: string) =>
  z
    .string()
    .trim()
    .transform((input) => input.replace(SSH_URL, '$1$2/').replace(/^(?![a-z]+:\/\/)/i, 'https://'))
    .refine((url) => HTTP_URL.test(url) && URL.canParse(url), `expected a URL with no credentials, such as ${example}`)
    .transform((url) => new URL(url).href.replace(/(?:\.git)?\/*$/, ''));

const pathSchema = z
  .string()
  .trim()
  .max(500)
  .transform((path) => posix.join('.', path.replaceAll('\\', '/')).replace(/\/$/, ''))
  .refine((path) => path.split('/')[0] !== '..', 'expected a path inside the repository')
  .refine(
    (path) => !/[{}\p{C}]/u.test(path.replace(/\{(?:name|account|region)\}/g, '')),
    'expected no placeholder other than {name}, {account} and {region}',
  );

export const sourceSchema = z.strictObject({
  repository: createUrlSchema('https://github.com/acme/gitops'),
  path: pathSchema.default('.'),
  branch: z
    .string()
    .trim()
    .regex(/^(?!.*\.\.)\w[\w./+-]{0,199}$/, "expected a branch's name")
    .meta({ type: ['string', 'number'] })
    .optional(),
});

export const gitHostSchema = z
  .strictObject({
    url: createUrlSchema('https://git.example.com'),
    provider: z.enum(PROVIDERS).optional(),
    secretArn: secretArnSchema.optional(),
  })
  .transform((host) => ({
    ...host,
    provider: host.provider ?? PUBLIC_GIT_HOSTS.find(({ url }) => url === host.url)?.provider,
  }))
  .refine((host): host is typeof host & GitHost => host.provider !== undefined, {
    path: ['provider'],
    message: `expected one of ${PROVIDERS.join(', ')}`,
  });

/** The host of `repository`, and the repository's path on it, such as `acme/gitops`. */
export function findGitHost(
  gitHosts: GitHost[] = [],
  { repository }: Pick<GitSource, 'repository'>,
): { host: GitHost; project: string } | undefined {
  const host = [...gitHosts, ...PUBLIC_GIT_HOSTS].find(({ url }) => repository.startsWith(`${url}/`));
  return host && { host, project: repository.slice(host.url.length + 1) };
}

/** Says why `source` names no repository. Only GitLab nests its groups. */
export function findRepositoryError(gitHosts: GitHost[] | undefined, source: GitSource): string | undefined {
  const { host, project = '' } = findGitHost(gitHosts, source) ?? {};
  if (!host) return `add ${new URL(source.repository).origin} to \`gitHosts\`, with its \`provider\``;
  const segments = project.split('/');
  const isValid = host.provider === 'gitlab' ? segments.length >= 2 && !segments.includes('-') : segments.length === 2;
  return isValid ? undefined : `expected ${host.url}/OWNER/REPOSITORY, with any directory in \`path\``;
}
