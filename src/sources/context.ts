// What the reader gives a form, and what the form returns.
import type { Minor } from '../domain/model/version.ts';
import type { FileTree } from './file-tree.ts';
import type { Resource } from './model/declaration.ts';
import { createUnknown, type Value } from './model/value.ts';

/**
 * What can concern the autoscaler without naming it: a controller's object that generates or overrides others, RBAC, or a
 * call of a local module.
 */
export const MATCH_KINDS = ['controller', 'role', 'moduleCall'] as const;
export type MatchKind = (typeof MATCH_KINDS)[number];

/** The repository with the edits that have been made so far. */
export interface SourceContext extends FileTree {
  minor: Minor;
  /** If set, a form may omit the groups of any other `partition`. */
  partition?: string;
  /** The searched files that mention the autoscaler, or whose path does. */
  candidatePaths: ReadonlySet<string>;
  /** The searched files that any form's `contentMatchers` accept. */
  matches: Record<MatchKind, ReadonlySet<string>>;
  /** The `controllers` of all forms, by the kind of their object. */
  controllers: ReadonlyMap<string, ControllerReader>;
  /** Like `readFile`, but does not make the file a dependency of the entry point. */
  peekFile: FileTree['readFile'];
  /** Reads a file as it was before any edit, and neither caches it nor makes it a dependency. */
  readOriginal: FileTree['readFile'];
  /** Records that the entry point uses objects in `path`, whose files remain entry points of their own. */
  addReference: (path: string) => void;
}

/** Objects that are applied together. */
export interface ResourceGroup {
  resources: Resource[];
  /** Names one of the many applications that an object generates, so that it can be evaluated again on its own. */
  partition?: string;
  /** Objects that they may refer to, such as roles, and that are not searched for an autoscaler. */
  listRelated?: () => Resource[];
}

/** A file from which a tool starts, such as a root module or an overlay. It is dropped if another entry point reads it. */
export interface EntryPoint {
  path: string;
  isValuesFile?: boolean;
  read: (context: SourceContext) => ResourceGroup[];
}

export type EntryPointFinder = (context: SourceContext) => EntryPoint[];

/** Returns the groups that a controller installs for `resource`, which may refer to any of `listResources()`. */
export type ControllerReader = (
  context: SourceContext,
  resource: Resource,
  listResources: () => Resource[],
) => ResourceGroup[];

/** The name in any spelling, but not in a pod's annotation or a node group's tag. */
export const AUTOSCALER_NAME = /(?<!k8s\.io\/)cluster[-_]?autoscaler(?!\.kubernetes\.io)/i;

/** Wider than `AUTOSCALER_NAME`, for a key or an object that a user may have named `autoscaler`. */
export const hasAutoscalerName = (...names: string[]): boolean => names.some((name) => /autoscaler/i.test(name));

/** A placeholder for an autoscaler whose declaration cannot be evaluated. */
export const createUnsupportedGroup = (
  description: string,
  locate: Value['locate'],
  advice?: string,
): ResourceGroup => ({
  resources: [{ value: { ...createUnknown(description, locate), advice }, isAutoscaler: true }],
});
