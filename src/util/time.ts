export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

export const formatTimestamp = (timeMs: number): string => new Date(timeMs).toISOString();

/** Formats `durationMs` in its largest whole unit, as kubectl formats ages. */
export function formatDuration(durationMs: number): string {
  const units = { d: DAY_MS, h: HOUR_MS, m: MINUTE_MS };
  const [unit, unitMs] = Object.entries(units).find(([, candidateMs]) => durationMs >= candidateMs) ?? ['s', SECOND_MS];
  return `${Math.max(0, Math.floor(durationMs / unitMs))}${unit}`;
}
