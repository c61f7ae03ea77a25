import { TZDate } from '@date-fns/tz/date';
import { MINUTE_MS } from '../../util/time.ts';

export const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];

export interface MaintenanceWindow {
  /** The days on which it starts, as indexes of `WEEKDAYS`. Undefined for every day. */
  days?: number[];
  /** Minutes after midnight, by the local clock. An end that is not after the start is on the next day. */
  startMinute: number;
  endMinute: number;
  timeZone: string;
}

/** The openings from yesterday to the same day of next week. */
function listOpenings(
  { days, startMinute, endMinute, timeZone }: MaintenanceWindow,
  nowMs: number,
): { startAt: number; endAt: number }[] {
  const today = new TZDate(nowMs, timeZone);
  const getTime = (dayOffset: number, minute: number): number =>
    new TZDate(today.getFullYear(), today.getMonth(), today.getDate() + dayOffset, 0, minute, timeZone).getTime();
  const lengthMinutes = endMinute - startMinute + (endMinute > startMinute ? 0 : 24 * 60);
  return Array.from({ length: 9 }, (_, index) => index - 1)
    .filter((dayOffset) => days?.includes((today.getDay() + 7 + dayOffset) % 7) ?? true)
    .map((dayOffset) => {
      const [startAt, endAt] = [getTime(dayOffset, startMinute), getTime(dayOffset, startMinute + lengthMinutes)];
      // A start that daylight saving time skips moves an hour on, which can be past the end.
      return { startAt, endAt: endAt > startAt ? endAt : startAt + lengthMinutes * MINUTE_MS };
    });
}

/** Undefined if a window is open at `nowMs`, or if there are no windows. */
export function findNextOpening(windows: MaintenanceWindow[], nowMs: number): number | undefined {
  const openings = windows.flatMap((window) => listOpenings(window, nowMs)).filter(({ endAt }) => endAt > nowMs);
  const startAt = Math.min(...openings.map((opening) => opening.startAt));
  return openings.length > 0 && startAt > nowMs ? startAt : undefined;
}
