import {
  DescribeImagesCommand,
  ECRClient,
  paginateDescribePullThroughCacheRules,
  paginateListImages,
  type PullThroughCacheRule,
} from '@aws-sdk/client-ecr';
import type { Catalog, UnknownResult } from '../../app/reconcile/registry-ports.ts';
import type { Scope } from '../../domain/model/cluster.ts';
import { DIGEST_PATTERN, splitRepository } from '../../domain/model/image.ts';
import { ExternalError, getErrorMessage } from '../../util/errors.ts';
import { classifyAwsError, type ClientOptions, hasErrorName } from '../aws/client.ts';
import { collectPages } from '../aws/paging.ts';
import { assertListingSize } from './limits.ts';

type UpstreamResult = { kind: 'found'; repository: string; isRootRule: boolean } | { kind: 'absent' } | UnknownResult;

interface EcrRepository {
  catalog: Catalog;
  /** Finds the upstream of a pull-through cache. The cache itself lists only the tags that were already pulled. */
  findUpstream: () => Promise<UpstreamResult>;
}

/** Opens `repository` in private ECR. */
export function openEcrRepository(repository: string, registry: Scope, options: ClientOptions): EcrRepository {
  const client = new ECRClient({ ...options, region: registry.region });
  const { path } = splitRepository(repository);
  const repositoryInput = { registryId: registry.account, repositoryName: path };

  const catalog: Catalog = {
    source: 'ecr',
    repository,
    async listTags() {
      const tags = new Map<string, string | undefined>();
      try {
        let pageCount = 0;
        const input = { ...repositoryInput, filter: { tagStatus: 'TAGGED' as const } };
        for await (const { imageIds = [] } of paginateListImages({ client, pageSize: 1000 }, input)) {
          for (const { imageTag, imageDigest } of imageIds) if (imageTag) tags.set(imageTag, parseDigest(imageDigest));
          assertListingSize(++pageCount, tags.size);
        }
      } catch (error) {
        if (!hasErrorName(error, 'RepositoryNotFoundException')) return createUnknownResult('ecr:ListImages', error);
      }
      return { kind: 'complete', tags };
    },
    // Not BatchGetImage, which has the side effect of filling a pull-through cache.
    async getManifest(tag) {
      try {
        const response = await client.send(
          new DescribeImagesCommand({ ...repositoryInput, imageIds: [{ imageTag: tag }] }),
        );
        const image = response.imageDetails?.find(({ imageStatus = 'ACTIVE' }) => imageStatus === 'ACTIVE');
        return image ? { kind: 'present', digest: parseDigest(image.imageDigest) } : { kind: 'absent' };
      } catch (error) {
        const isAbsent =
          hasErrorName(error, 'ImageNotFoundException') || hasErrorName(error, 'RepositoryNotFoundException');
        return isAbsent ? { kind: 'absent' } : createUnknownResult('ecr:DescribeImages', error);
      }
    },
  };

  async function findUpstream(): Promise<UpstreamResult> {
    try {
      const pages = paginateDescribePullThroughCacheRules({ client, pageSize: 1000 }, { registryId: registry.account });
      return matchCacheRule(path, await collectPages(pages, (page) => page.pullThroughCacheRules));
    } catch (error) {
      return createUnknownResult('ecr:DescribePullThroughCacheRules', error);
    }
  }

  return { catalog, findUpstream };
}

const parseDigest = (digest = ''): string | undefined => (DIGEST_PATTERN.test(digest) ? digest : undefined);

function createUnknownResult(action: string, error: unknown): UnknownResult {
  const classifiedError = classifyAwsError(action, error);
  return {
    kind: 'unknown',
    reason: getErrorMessage(classifiedError),
    permanent: classifiedError instanceof ExternalError && !classifiedError.retryable,
  };
}

const normalizePrefix = (prefix = 'ROOT'): string => (prefix === 'ROOT' ? '' : prefix.replace(/\/?$/, '/'));

/** Applies the rule with the longest prefix of `path`. */
function matchCacheRule(path: string, rules: PullThroughCacheRule[]): UpstreamResult {
  const [rule] = rules
    .filter(({ ecrRepositoryPrefix }) => path.startsWith(normalizePrefix(ecrRepositoryPrefix)))
    .toSorted((a, b) => normalizePrefix(b.ecrRepositoryPrefix).length - normalizePrefix(a.ecrRepositoryPrefix).length);
  if (!rule?.upstreamRegistryUrl) return { kind: 'absent' };
  const relativePath = path.slice(normalizePrefix(rule.ecrRepositoryPrefix).length);
  const host = rule.upstreamRegistryUrl.replace(/^https?:\/\/|\/$/g, '');
  return {
    kind: 'found',
    repository: `${host}/${normalizePrefix(rule.upstreamRepositoryPrefix)}${relativePath}`,
    isRootRule: relativePath === path,
  };
}
