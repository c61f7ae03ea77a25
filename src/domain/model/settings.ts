import { formatExcerpt } from '../../util/text.ts';
import type { GitSource } from './git-source.ts';
import { TAG_PATTERN } from './image.ts';
import type { MaintenanceWindow } from './maintenance-window.ts';

/** In ascending order of privilege. */
export const MODES = ['off', 'report', 'apply'] as const;
export type Mode = (typeof MODES)[number];

export interface Registry {
  /** Host and optional prefix, with no scheme or trailing slash. */
  location: string;
  scheme?: 'http' | 'https';
}

/** The effective settings of one cluster. */
export interface Settings {
  mode: Mode;
  autoscalerRegistryURL?: Registry;
  discoveryRegistryURL?: Registry;
  autoscalerImageTagOverride?: string;
  fallbackTags: Record<string, string>;
  followPatches: boolean;
  deployment?: { namespace: string; name: string };
  /** Undefined selects the default timeouts of the rollout analysis. */
  rolloutTimeoutSeconds?: number;
  bakeMinutes: number;
  rollback: boolean;
  ignoreFindings: string[];
  allowGitOpsWrites: boolean;
  source?: GitSource;
  /** Empty if an image may be patched at any time. */
  maintenanceWindows: MaintenanceWindow[];
  canary: boolean;
  audit: boolean;
}

export const DEFAULT_SETTINGS: Settings = {
  mode: 'apply',
  fallbackTags: {},
  followPatches: false,
  bakeMinutes: 10,
  rollback: true,
  ignoreFindings: [],
  allowGitOpsWrites: false,
  maintenanceWindows: [],
  canary: false,
  audit: false,
};

export const PRODUCT = 'eks-autoscaler-sync';
export const MODE_TAG = `${PRODUCT}:mode`;
export const IMAGE_TAG = `${PRODUCT}:image-tag`;

export type ClusterTagResult = { kind: 'applied'; settings: Settings } | { kind: 'invalid'; message: string };

/**
 * Lets a cluster's owner pause or pin it. A tag can only lower the mode and cannot name a registry, because the
 * permission to tag a cluster must not become the permission to run any image in it.
 */
export function applyClusterTags(settings: Settings, tags: Record<string, string>): ClusterTagResult {
  const requestedMode = tags[MODE_TAG]?.trim().toLowerCase() ?? 'apply';
  const pinnedTag = tags[IMAGE_TAG]?.trim() || undefined;
  if (!MODES.some((mode) => mode === requestedMode)) {
    return {
      kind: 'invalid',
      message: `The cluster tag ${MODE_TAG} is "${formatExcerpt(requestedMode)}", not apply, report or off.`,
    };
  }
  const mode = MODES.find((candidate) => candidate === requestedMode || candidate === settings.mode) ?? 'off';
  const override = settings.autoscalerImageTagOverride ?? pinnedTag;
  if (mode !== 'off' && override !== undefined && !TAG_PATTERN.test(override)) {
    return {
      kind: 'invalid',
      message: `The cluster tag ${IMAGE_TAG} is "${formatExcerpt(override)}", which is not an image tag.`,
    };
  }
  return { kind: 'applied', settings: { ...settings, mode, autoscalerImageTagOverride: override } };
}
