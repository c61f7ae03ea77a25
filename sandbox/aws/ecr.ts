import { computeDigest } from '../registry.ts';
import type { Response } from '../server.ts';
import { buildAwsError, buildOkResponse, getPage } from './responses.ts';

interface EcrInput {
  registryId: string;
  repositoryName?: string;
  nextToken?: string;
  imageIds?: { imageTag: string }[];
}

export function createEcr() {
  /** Tags by `account/region/repository`. */
  const repositories = new Map<string, string[]>();
  const cacheRules: { ecrRepositoryPrefix: string; upstreamRegistryUrl: string; upstreamRepositoryPrefix?: string }[] =
    [];

  function handleRequest(action: string, region: string, input: EcrInput): Response {
    if (action === 'DescribePullThroughCacheRules') return buildOkResponse({ pullThroughCacheRules: cacheRules });
    const tags = repositories.get(`${input.registryId}/${region}/${input.repositoryName}`);
    if (!tags) return buildAwsError(400, 'RepositoryNotFoundException');

    if (action === 'ListImages') {
      // A page size of 8 makes every listing paginate.
      const { page, nextToken } = getPage(tags, input.nextToken, 8);
      return buildOkResponse({
        imageIds: page.map((imageTag) => ({ imageTag, imageDigest: computeDigest(imageTag) })),
        nextToken,
      });
    }
    const tag = input.imageIds?.[0]?.imageTag ?? '';
    if (!tags.includes(tag)) return buildAwsError(400, 'ImageNotFoundException');
    return buildOkResponse({
      imageDetails: [{ imageTags: [tag], imageDigest: computeDigest(tag), imageStatus: 'ACTIVE' }],
    });
  }

  return { repositories, cacheRules, handleRequest };
}
