// How long the analysis of an image may take.
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { type Autoscaler, DEFAULT_SCAN_INTERVAL_MS, getScanIntervalMs } from '../autoscaler/autoscaler.ts';
import { MAX_INACTIVITY_MS } from '../autoscaler/signals.ts';
import type { Settings } from '../model/settings.ts';

export type TimeoutSettings = Pick<Settings, 'rolloutTimeoutSeconds'>;

/** Each is a duration in milliseconds. */
export interface AnalysisTimeouts {
  /** For a pod to be scheduled and its image pulled. The previous pod leads meanwhile. */
  podStartMs: number;
  /** From the container's start to its second loop. */
  loopMs: number;
  /** The same, while the pod initializes with no error in its log. */
  initializationMs: number;
  /** The least time that an analysis gets. */
  minDurationMs: number;
  /** From the first observed loop to the second. */
  secondLoopMs: number;
  /** Granted after an API server outage: a handover and two loops, twice over. */
  extensionMs: number;
  /** How long a leader that writes no status must run. One that cannot reach AWS exits sooner. */
  minReadyMs: number;
}

/** An explicit `rolloutTimeoutSeconds` replaces every default timeout. */
export function getAnalysisTimeouts(
  autoscaler: Autoscaler,
  { rolloutTimeoutSeconds }: TimeoutSettings,
): AnalysisTimeouts {
  const limitMs = rolloutTimeoutSeconds === undefined ? undefined : Math.ceil(rolloutTimeoutSeconds * SECOND_MS);
  const loopMs = limitMs ?? 5 * MINUTE_MS;
  // Verification takes two loops, whatever the scan interval.
  const scanDelayMs = 2 * Math.max(0, getScanIntervalMs(autoscaler) - DEFAULT_SCAN_INTERVAL_MS);
  const minDurationMs = Math.min(loopMs, 3 * DEFAULT_SCAN_INTERVAL_MS) + scanDelayMs;
  return {
    podStartMs: limitMs ?? 10 * MINUTE_MS,
    loopMs: loopMs + scanDelayMs,
    initializationMs: (limitMs ?? MAX_INACTIVITY_MS) + scanDelayMs,
    minDurationMs,
    secondLoopMs: limitMs === undefined ? loopMs + scanDelayMs : minDurationMs,
    extensionMs: Math.min(loopMs, 90 * SECOND_MS) + scanDelayMs,
    minReadyMs: Math.min(loopMs / 2, 10 * SECOND_MS),
  };
}
