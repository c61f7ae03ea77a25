/** The N of Kubernetes 1.N, which is also the N of Cluster Autoscaler v1.N.x. */
export type Minor = number;

export interface Release {
  tag: string;
  minor: Minor;
  patch: number;
}

/** Parses `1.33`, `v1.33` and the API server's `v1.33.7-eks-3025e55`. */
export function parseMinor(version: string): Minor | undefined {
  const minor = /^v?1\.([1-9]\d{1,2})(?:\+|\.\d+(?:[-+][\w.+-]+)?)?$/.exec(version.trim())?.[1];
  return minor === undefined ? undefined : Number(minor);
}

export const formatMinor = (minor: Minor): string => `1.${minor}`;

/** Only a plain `v1.Y.Z` is a release: never a pre-release, a signature or a floating tag. */
export function parseRelease(tag = ''): Release | undefined {
  const match = /^v1\.(0|[1-9]\d{0,2})\.(0|[1-9]\d{0,3})$/.exec(tag);
  return match ? { tag, minor: Number(match[1]), patch: Number(match[2]) } : undefined;
}

/** True if both tags are releases of one minor, and `tag` is the older. */
export function isLowerPatch(tag: string, otherTag?: string): boolean {
  const [release, other] = [parseRelease(tag), parseRelease(otherTag)];
  return release !== undefined && release.minor === other?.minor && release.patch < other.patch;
}

/** Extracts the minor from a free-form tag such as `v1.35` or `qa-1_35`. */
export function parseTagMinor(tag = ''): Minor | undefined {
  const minor = /(?<![\d.])1[._-]([1-9]\d)(?!\d)/.exec(tag)?.[1];
  return parseRelease(tag)?.minor ?? (minor === undefined ? undefined : Number(minor));
}

/** A semantic version without a prefix, such as `1.34.3`. */
export type Version = string;

const NEWEST_PATCH = 9999;

/** Later than any release, so that every open-ended rule applies to it. */
export const NEWEST_VERSION: Version = `1.999.${NEWEST_PATCH}`;

/** A tag without a patch counts as its minor's newest patch, and a tag without a version as that of `clusterMinor`. */
export function getEffectiveVersion(tag: string | undefined, clusterMinor: Minor): Version {
  const minor = parseTagMinor(tag) ?? clusterMinor;
  const patch = new RegExp(`1\\.${minor}\\.(\\d{1,4})(?!\\d)`).exec(tag ?? '')?.[1];
  return `1.${minor}.${Number(patch ?? NEWEST_PATCH)}`;
}

export const formatVersion = (version: Version): string => `v${version.replace(`.${NEWEST_PATCH}`, '')}`;
