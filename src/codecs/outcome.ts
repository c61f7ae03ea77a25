// An outcome as the table and the backfill function's response hold it.
import * as z from 'zod';
import type { Finding, Outcome } from '../domain/model/outcome.ts';
import { SEVERITIES, STATUSES, type UnknownCode } from '../domain/model/reasons.ts';
import { getKeys } from '../util/objects.ts';

/** Accepts any string, so that a code from a newer release does not make a record unreadable. */
export const createCodeSchema = <Code extends string>(): z.ZodType<Code | UnknownCode, Code | UnknownCode> =>
  z.custom<Code | UnknownCode>((value) => typeof value === 'string', 'expected a string');

export const findingSchema = z.object({
  code: createCodeSchema<Finding['code']>(),
  severity: z.enum(SEVERITIES),
  message: z.string(),
  fix: z.string().optional(),
});

export const outcomeSchema = z.object({
  cluster: z.string(),
  kubernetesVersion: z.string().optional(),
  status: z.enum(getKeys(STATUSES)),
  reason: createCodeSchema<NonNullable<Outcome['reason']>>().optional(),
  message: z.string(),
  image: z.string().optional(),
  desiredImage: z.string().optional(),
  previousImage: z.string().optional(),
  pullRequestUrl: z.string().optional(),
  windowOpensAt: z.string().optional(),
  findings: z.array(findingSchema),
}) satisfies z.ZodType<Outcome>;
