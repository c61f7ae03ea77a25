// Whether Argo CD reads a Git source from the files of this checkout.
import { InputError } from '../../../util/errors.ts';
import type { SourceContext } from '../../context.ts';
import { createUnknown, getPath, getString, isUnknown, type UnknownValue, type Value } from '../../model/value.ts';

// A commit, a tag, a version or a range of versions. Any other name is taken to be a branch.
const PINNED_REVISION = /^(?:[\da-f]{7,40}$|refs\/tags\/|[~^<>=*]|v?\d+\.[\dx*]+(?:\.[\dx*]|$)|.*[-/]v?\d+\.\d+\.\d+$)/;
const NETWORK_URL = /^(?:(?:https?|ssh|git):\/\/|[\w.-]+@)[\w.@:/~%+-]+$/;

/** Only the last segment of `url`, because a mirror or an SSH alias has another host and owner. */
export const getRepositoryName = (url = ''): string | undefined =>
  NETWORK_URL.test(url) ? /([^/:]+?)(?:\.git)?\/*$/.exec(url)?.[1]?.toLowerCase() : undefined;

const remoteNamesByTree = new WeakMap<string[], string[]>();

/** Empty for a tree without a readable `.git/config`, such as a commit's archive. */
function listRemoteNames({ peekFile }: SourceContext): string[] {
  try {
    const matches = peekFile('.git/config')?.value.matchAll(/^[ \t]*url[ \t]*=[ \t]*(\S+)/gm) ?? [];
    return [...matches].flatMap(([, url]) => getRepositoryName(url) ?? []);
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

/** Undefined if the checkout has no remote, or the `repoURL` of `source` is not a literal URL. */
export function matchRemote(context: SourceContext, source: Value | undefined): boolean | undefined {
  const name = getRepositoryName(getString(source, 'repoURL'));
  const remoteNames = remoteNamesByTree.getOrInsertComputed(context.paths, () => listRemoteNames(context));
  return name === undefined || remoteNames.length === 0 ? undefined : remoteNames.includes(name);
}

export const createRepositoryCause = (source: Value): UnknownValue => ({
  ...createUnknown('a repoURL that may name another repository', (getPath(source, 'repoURL') ?? source).locate),
  advice: 'Make the change in that repository. If it is this one, add its URL as a Git remote of this checkout.',
});

/** Why an edit of this checkout would not reach `source`, which is an application's source or a Git generator. */
export function findCheckoutMismatch(context: SourceContext, source: Value): UnknownValue | undefined {
  if (matchRemote(context, source) === false) return createRepositoryCause(source);
  const revision = getPath(source, 'targetRevision') ?? getPath(source, 'revision');
  const name = getString(revision) ?? '';
  if (isUnknown(revision) || !PINNED_REVISION.test(name)) return undefined;
  return {
    ...createUnknown(`the files at the pinned revision ${name}`, revision?.locate),
    advice: 'Commit the new image tag and the RBAC that it needs, and then pin a revision that has that commit.',
  };
}
