import { HOUR_MS } from '../../util/time.ts';
import type { Minor } from './version.ts';

/** An EKS upgrade or rollback. */
export interface VersionUpdate {
  state: 'running' | 'succeeded' | 'abandoned';
  target?: Minor;
  createdAt: number;
}

export interface ControlPlaneState {
  updates: VersionUpdate[];
  /** The minor that the API server itself reports. */
  serverMinor?: Minor;
}

/** A version update that began within this period counts as recent. */
export const RECENT_UPDATE_MS = 3 * HOUR_MS;

/**
 * True if DescribeCluster's `minor`, the EKS updates and the API server agree. DescribeCluster alone reports ACTIVE at
 * the old version just after an upgrade starts and during the node phase of a rollback, and lags after either ends.
 */
export function isVersionStable(minor: Minor, { updates, serverMinor }: ControlPlaneState, nowMs: number): boolean {
  const [latest] = updates
    .filter(({ state, createdAt }) => state === 'succeeded' && nowMs - createdAt < RECENT_UPDATE_MS)
    .toSorted((a, b) => b.createdAt - a.createdAt);
  const isRunning = updates.some(({ state }) => state === 'running');
  return !isRunning && serverMinor === minor && (latest?.target ?? minor) === minor;
}

/** True if an update is running or began after `sinceMs`, even if it failed. */
export const hasUpdateSince = (updates: VersionUpdate[], sinceMs: number): boolean =>
  updates.some(({ state, createdAt }) => state === 'running' || createdAt > sinceMs);
