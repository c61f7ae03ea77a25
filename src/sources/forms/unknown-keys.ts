// A key that a form does not list may change the autoscaler in any way.
import { formatExcerpt } from '../../util/text.ts';
import type { Resource } from '../model/declaration.ts';
import { createUnknown, getEntries, type UnknownValue, type Value } from '../model/value.ts';

const ADVICE =
  'Correct the key if it is misspelled. Otherwise set the image manually, render the source, and pipe the result into `check -`.';

/** `knownKeys` are separated by whitespace. `owner` is a noun phrase for `map`. */
export function findUnknownKey(map: Value | undefined, knownKeys: string, owner: string): UnknownValue | undefined {
  const keys = new Set(knownKeys.split(/\s+/));
  const entry = getEntries(map).find(([key]) => !keys.has(key));
  return (
    entry && { ...createUnknown(`the key ${formatExcerpt(entry[0])} of ${owner}`, entry[1].locate), advice: ADVICE }
  );
}

export const markUnsupported = (resource: Resource, cause: UnknownValue | undefined): Resource =>
  cause ? { ...resource, unsupportedCause: resource.unsupportedCause ?? cause } : resource;
