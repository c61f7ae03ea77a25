// The HTML comment that starts a pull request's body. Fields may be added if they are optional; none may be renamed.
import * as z from 'zod';
import { TAG_PATTERN } from '../domain/model/image.ts';
import { PRODUCT } from '../domain/model/settings.ts';
import type { Marker } from '../domain/pull-requests/pull-request.ts';

const tagSchema = z.string().regex(TAG_PATTERN);
const markerSchema = z.object({
  cluster: z.string().regex(/^[\w:/-]+$/),
  tag: tagSchema,
  revertedTag: tagSchema.optional(),
  withdrawn: z.literal('true').optional(),
});

const MARKER_PATTERN = new RegExp(String.raw`^<!-- ${PRODUCT} \w+ ([\w=:/. -]{1,1000}) -->\s*`, 'm');

export function decodeMarker(body: string): Marker | undefined {
  const fields = MARKER_PATTERN.exec(body)?.[1]?.split(' ') ?? [];
  const { data } = markerSchema.safeParse(Object.fromEntries(fields.map((field) => field.split('='))));
  return (
    data && { cluster: data.cluster, tag: data.tag, revertedTag: data.revertedTag, isWithdrawn: 'withdrawn' in data }
  );
}

/** Replaces any marker in `body`. `sourceId` is a word by which a host's search finds the pull request. */
export function encodeMarker({ isWithdrawn, ...marker }: Marker, sourceId: string, body: string): string {
  const fields = Object.entries({ ...marker, withdrawn: isWithdrawn }).flatMap(([key, value]) =>
    value ? `${key}=${value}` : [],
  );
  return `<!-- ${PRODUCT} ${sourceId} ${fields.join(' ')} -->\n\n${body.replace(MARKER_PATTERN, '')}`;
}
