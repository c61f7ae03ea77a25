import type { Image } from '../model/image.ts';
import type { Finding } from '../model/outcome.ts';
import type { Registry, Settings } from '../model/settings.ts';
import { type Minor, parseRelease, type Release } from '../model/version.ts';
import { BUNDLED_TAGS } from './releases.ts';

const UPSTREAM_PATH = 'autoscaling/cluster-autoscaler';
export const UPSTREAM_REPOSITORY = `registry.k8s.io/${UPSTREAM_PATH}`;

/** Repositories that receive no new releases. */
export const FROZEN_REPOSITORIES = ['gcr.io', 'us.gcr.io', 'eu.gcr.io', 'asia.gcr.io']
  .flatMap((host) => ['k8s-artifacts-prod', 'google-containers', 'google_containers'].map((path) => `${host}/${path}`))
  .concat('k8s.gcr.io')
  .flatMap((location) => [`${location}/${UPSTREAM_PATH}`, `${location}/cluster-autoscaler`]);

/** The resolved image. */
export interface Target extends Image {
  tag: string;
  tagOrigin: 'override' | 'ecr' | 'registry' | 'bundled';
  /** True if the registry denies or does not support tag listing, and false for an outage. */
  isListingDenied?: boolean;
  /** True if a pull-through cache does not hold the tag yet. A pull by digest may then fail to fill it. */
  isUncached?: boolean;
}

/** The result of image resolution. `target` is undefined if no tag applies. */
export interface Resolution {
  target?: Target;
  /** A `not-checked` finding for each registry query that failed. */
  findings: Finding[];
}

const getRegistryRepository = ({ location }: Registry): string => `${location}/${UPSTREAM_PATH}`;

export const getDiscoveryRepository = ({ discoveryRegistryURL }: Settings, repository: string): string =>
  discoveryRegistryURL ? getRegistryRepository(discoveryRegistryURL) : repository;

export function getDesiredRepository({ autoscalerRegistryURL }: Settings, runningRepository: string): string {
  if (autoscalerRegistryURL) return getRegistryRepository(autoscalerRegistryURL);
  // A single-architecture repository keeps its suffix, such as `-arm64`.
  const frozenRepository = FROZEN_REPOSITORIES.find((repository) => runningRepository.startsWith(repository));
  return frozenRepository ? UPSTREAM_REPOSITORY + runningRepository.slice(frozenRepository.length) : runningRepository;
}

const parseSortedReleases = (tags: Iterable<string>): Release[] =>
  [...tags].flatMap((tag) => parseRelease(tag) ?? []).toSorted((a, b) => b.minor - a.minor || b.patch - a.patch);

/** Lists the releases of `minor` among `tags`, newest first. */
export const listMinorReleases = (tags: Iterable<string>, minor: Minor): Release[] =>
  parseSortedReleases(tags).filter((release) => release.minor === minor);

/** Lists the bundled release of `minor`, then those of lower minors in descending order. */
export const listBundledReleases = ({ fallbackTags }: Settings, minor: Minor): Release[] =>
  parseSortedReleases(Object.values({ ...BUNDLED_TAGS, ...fallbackTags })).filter((release) => release.minor <= minor);
