// An OCI registry with the features of public ones: pagination, token challenges and redirects.
import { hash } from 'node:crypto';
import { type HandlerResult, type Request, startServer } from './server.ts';
import type { Traffic } from './traffic.ts';

export const computeDigest = (tag: string): string => `sha256:${hash('sha256', tag)}`;

/** Modelled on the upstream tags before 1.36: in lexical order, with a known-bad release, a beta and a signature. */
export const PUBLISHED_TAGS = [
  'sha256-0123456789abcdef.sig',
  ['v1.29.5', 'v1.30.5', 'v1.30.6', 'v1.30.7', 'v1.31.5', 'v1.32.5', 'v1.32.6', 'v1.32.7'],
  ['v1.33.0', 'v1.33.10', 'v1.33.4', 'v1.33.9', 'v1.34.0', 'v1.34.3', 'v1.34.5'],
  ['v1.35.0', 'v1.35.1', 'v1.35.2', 'v1.35.3-beta.0'],
].flat();

export const REGISTRY_TOKEN = 'registry-token-for-pulling';

export async function startRegistry(traffic: Traffic) {
  const options = {
    tags: [...PUBLISHED_TAGS],
    /** Tags that are listed, but whose manifest returns HTTP 404. */
    tagsWithoutManifest: [] as string[],
    pageSize: 1000,
    requiresToken: false,
    /** The URL of a registry to which every request is redirected, without its query string. */
    redirectTo: undefined as string | undefined,
  };

  function handleRequest({ url, headers }: Request): HandlerResult {
    if (url.pathname === '/token') return { status: 200, body: { token: REGISTRY_TOKEN } };
    const [, name, tag] = /^\/v2\/(.+)\/(?:tags\/list|manifests\/(.+))$/.exec(url.pathname) ?? [];
    if (options.requiresToken && headers.authorization !== `Bearer ${REGISTRY_TOKEN}`) {
      const challenge = `Bearer realm="${url.origin}/token",service="sandbox",scope="repository:${name}:pull,list"`;
      return { status: 401, headers: { 'www-authenticate': challenge } };
    }
    if (options.redirectTo) return { status: 307, headers: { location: options.redirectTo + url.pathname } };
    if (!name?.endsWith('cluster-autoscaler')) return { status: 404 };

    if (tag !== undefined) {
      const exists = options.tags.includes(tag) && !options.tagsWithoutManifest.includes(tag);
      return exists ? { status: 200, headers: { 'docker-content-digest': computeDigest(tag) } } : { status: 404 };
    }
    const remainingTags = options.tags
      .toSorted()
      .filter((candidate) => candidate > (url.searchParams.get('last') ?? ''));
    const tags = remainingTags.slice(0, options.pageSize);
    const link = `<${url.pathname}?last=${tags.at(-1)}>; rel="next"`;
    return { status: 200, headers: remainingTags.length > tags.length ? { link } : {}, body: { name, tags } };
  }

  const server = await startServer((request) => {
    const action = `${request.method} ${/tags|manifests|token/.exec(request.url.pathname)?.[0]}`;
    return traffic.dispatchCall({ service: 'registry', action, request }, () => handleRequest(request));
  });
  return Object.assign(options, server);
}
