import { type Autoscaler, getDurationFlagMs, getScanIntervalMs } from '../../domain/autoscaler/autoscaler.ts';
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';

// The autoscaler ignores pending pods younger than this, regardless of its flags.
const NEW_POD_BUFFER_MS = 2 * SECOND_MS;

export interface Timeouts {
  pollIntervalMs: number;
  /** The time without a loop after which the autoscaler is considered stalled. */
  stallMs: number;
  /** The time without a heartbeat after which another drill's workspace is considered orphaned. */
  heartbeatMs: number;
  /** For the guard pods to be scheduled and admitted. */
  guardAdmissionMs: number;
  /** For a loop in progress to finish and publish its events. */
  eventDelayMs: number;
  /** For a pending pod to trigger a scale-up. */
  scaleUpMs: number;
  /** For an instance to launch or terminate, or a pod to start. */
  provisionMs: number;
  /** For the removal of a node that has been unneeded since its creation. */
  unneededMs: number;
  /** For the removal of a node that the autoscaler has cached as unremovable. */
  scaleDownMs: number;
}

/** Derives the drill's timeouts from the flags of `autoscaler`. */
export function computeTimeouts(autoscaler: Autoscaler): Timeouts {
  const getFlagMs = (name: string, defaultMinutes: number): number =>
    getDurationFlagMs(autoscaler, name) ?? defaultMinutes * MINUTE_MS;
  const scanIntervalMs = getScanIntervalMs(autoscaler);
  const pollIntervalMs = Math.min(Math.max(scanIntervalMs / 2, 200), 5 * SECOND_MS);
  const unneededTimeMs = getFlagMs('scale-down-unneeded-time', 10);
  const cooldownMs = Math.max(
    getFlagMs('scale-down-delay-after-add', 10),
    getFlagMs('scale-down-delay-after-delete', 0),
  );
  return {
    pollIntervalMs,
    stallMs: Math.max(18 * scanIntervalMs, 10 * SECOND_MS),
    heartbeatMs: Math.max(12 * pollIntervalMs, 10 * SECOND_MS),
    guardAdmissionMs: Math.max(6 * pollIntervalMs, 5 * SECOND_MS),
    eventDelayMs: Math.max(4 * pollIntervalMs, 2 * SECOND_MS),
    scaleUpMs: Math.max(getFlagMs('new-pod-scale-up-delay', 0), NEW_POD_BUFFER_MS),
    provisionMs: getFlagMs('max-node-provision-time', 15),
    unneededMs: Math.max(cooldownMs, unneededTimeMs),
    scaleDownMs: Math.max(cooldownMs, getFlagMs('unremovable-node-recheck-timeout', 5) + unneededTimeMs),
  };
}
