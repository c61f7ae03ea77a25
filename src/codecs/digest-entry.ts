// An outcome that waits for the next digest, format version 1.
import * as z from 'zod';
import type { Outcome } from '../domain/model/outcome.ts';
import { outcomeSchema } from './outcome.ts';

const entrySchema = z.object({ version: z.literal(1), outcome: outcomeSchema });

export const encodeDigestEntry = (outcome: Outcome): string => JSON.stringify({ version: 1, outcome });

/** Undefined for an entry that this release cannot read. */
export function decodeDigestEntry(json: string): Outcome | undefined {
  try {
    return entrySchema.parse(JSON.parse(json)).outcome;
  } catch {
    return undefined;
  }
}
