import * as z from 'zod';
import { WEEKDAYS } from '../domain/model/maintenance-window.ts';
import { createPatternSchema } from './values.ts';

const timeSchema = createPatternSchema(
  /^(?:(?:[01]?\d|2[0-3]):[0-5]\d|24:00)$/,
  'a time of day such as 22:00',
).transform((time) => time.split(':').reduce((hours, part) => hours * 60 + Number(part), 0));

const daySchema = createPatternSchema(
  /^(?:(?:[Ss]un|[Mm]on|[Ff]ri|[Tt]ues|[Ww]ednes|[Tt]hurs|[Ss]atur)day|[Ss]un|[Mm]on|[Tt]ue|[Ww]ed|[Tt]hu|[Ff]ri|[Ss]at|SUN|MON|TUE|WED|THU|FRI|SAT)$/,
  `one of ${WEEKDAYS.join(', ')}`,
).transform((day) => WEEKDAYS.indexOf(day.slice(0, 3).toLowerCase()));

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}

export const maintenanceWindowSchema = z
  .strictObject({
    days: z.array(daySchema).min(1).optional(),
    start: timeSchema,
    end: timeSchema,
    timeZone: z.string().trim().refine(isTimeZone, 'expected a time zone such as Europe/Berlin').default('UTC'),
  })
  .transform(({ days, start, end, timeZone }) => ({ days, startMinute: start, endMinute: end, timeZone }));
