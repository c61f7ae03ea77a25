import { createHash } from 'node:crypto';
import LinkHeader from 'http-link-header';
import * as z from 'zod';
import type { Catalog, Listing, Manifest, UnknownResult } from '../../app/reconcile/registry-ports.ts';
import { DIGEST_PATTERN, splitRepository } from '../../domain/model/image.ts';
import { getErrorMessage } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { SECOND_MS } from '../../util/time.ts';
import { validateJson } from '../../util/validation.ts';
import type { RegistryAccess } from './access.ts';
import { getRegistryOrigin } from './hosts.ts';
import { assertListingSize } from './limits.ts';
import { openSession, type Session, type SessionResponse } from './session.ts';

const QUERY_TIMEOUT_MS = 15 * SECOND_MS;

// Without the OCI types, the reference registry reports an image that exists as unknown.
const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

// `tags` may be null, but a response without it is not a tag list, and must not be read as an empty one.
const tagPageSchema = z.object({ tags: z.array(z.string().max(256)).nullable() });

/** Opens `repository` in a registry that implements the OCI distribution protocol. */
export function createOciCatalog(repository: string, access: RegistryAccess): Catalog {
  const { host, path } = splitRepository(repository);
  let session: Session | undefined;

  async function queryRegistry<Result>(
    endpoint: string,
    readResult: (sendRequest: Session, url: URL, signal: AbortSignal) => Promise<Result>,
  ): Promise<Result | UnknownResult> {
    try {
      if (!/^[\w.:[\]-]+(?:\/[a-z\d][\w.-]*)+$/.test(`${host}/${path}`))
        throw new Error(`"${repository}" is not a valid repository name`);
      const origin = getRegistryOrigin(host, access.configuredRegistries);
      const name = host === 'docker.io' && !path.includes('/') ? `library/${path}` : path;
      session ??= openSession(host, access);
      return await readResult(
        session,
        new URL(`/v2/${name}/${endpoint}`, origin),
        AbortSignal.timeout(QUERY_TIMEOUT_MS),
      );
    } catch (error) {
      return {
        kind: 'unknown',
        reason: formatExcerpt(getErrorMessage(error)),
        permanent: false,
      };
    }
  }

  return {
    source: 'registry',
    repository,
    listTags: () => queryRegistry('tags/list?n=1000', listTags),
    getManifest: (tag) => queryRegistry(`manifests/${tag}`, readManifest),
  };
}

const createUnknownResult = ({ url, status, denialHint }: SessionResponse): UnknownResult => ({
  kind: 'unknown',
  reason: `${url.host} returned HTTP ${status}${denialHint ? `, and ${formatExcerpt(denialHint)}` : ''}`,
  permanent: [400, 401, 403, 404, 405, 501].includes(status),
});

async function listTags(sendRequest: Session, firstPageUrl: URL, signal: AbortSignal): Promise<Listing> {
  const tags = new Map<string, undefined>();
  for (let url = firstPageUrl, pageCount = 1; ; pageCount++) {
    const response = await sendRequest(url, { signal });
    if (response.status !== 200)
      return { ...createUnknownResult(response), ...(pageCount > 1 && { permanent: false }) };
    for (const tag of validateJson(tagPageSchema, response.body, 'the tag list').tags ?? []) tags.set(tag, undefined);
    assertListingSize(pageCount, tags.size);

    const [nextLink] = LinkHeader.parse([response.headers.link ?? []].flat().join(', ')).rel('next');
    if (!nextLink) return { kind: 'complete', tags };
    // Relative to the final URL: registry.k8s.io drops the query when it redirects.
    url = new URL(nextLink.uri, response.url);
  }
}

async function readManifest(sendRequest: Session, url: URL, signal: AbortSignal): Promise<Manifest> {
  const options = { signal, headers: { accept: MANIFEST_TYPES } };
  const headResponse = await sendRequest(url, { ...options, method: 'HEAD' });
  if (headResponse.status === 404) return { kind: 'absent' };
  if (headResponse.status !== 200) return createUnknownResult(headResponse);
  const digest = String(headResponse.headers['docker-content-digest']);
  if (DIGEST_PATTERN.test(digest)) return { kind: 'present', digest };

  // Older registries omit the header.
  const { status, headers, body } = await sendRequest(url, options);
  const isManifest = status === 200 && MANIFEST_TYPES.includes(headers['content-type']?.split(';')[0] || 'none');
  return {
    kind: 'present',
    digest: isManifest ? `sha256:${createHash('sha256').update(body).digest('hex')}` : undefined,
  };
}
