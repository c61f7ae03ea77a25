// Converts located values to plain data, for the schemas that also read the objects of a cluster.
import type * as z from 'zod';
import { InputError } from '../util/errors.ts';
import { formatIssue } from '../util/validation.ts';
import { formatLocation, UNKNOWN } from './model/text.ts';
import { getEntries, getItems, getPath, isUnknown, type Value } from './model/value.ts';

/** The fields that hold a string. Any other is omitted if it is unknown. */
const STRING_FIELDS = new Set(['name', 'namespace', 'image', 'value', 'serviceAccountName']);

/** A field is converted when a schema reads it, so that aliases elsewhere in the object are never expanded. */
function convertValue(value: Value): unknown {
  switch (value.kind) {
    case 'unknown':
      return UNKNOWN;
    case 'null':
      return null;
    case 'string':
      return value.text.value;
    case 'number':
      return Number(value.text.value);
    case 'boolean':
      return value.text.value === 'true';
    case 'list':
      return value
        .listItems()
        .flatMap((item) => (item.kind === 'unknown' ? [] : [item.kind === 'list' ? [] : convertValue(item)]));
    case 'map': {
      const entries = getEntries(value).filter(([key, child]) => STRING_FIELDS.has(key) || !isUnknown(child));
      return Object.defineProperties(
        {},
        Object.fromEntries(entries.map(([key, child]) => [key, { enumerable: true, get: () => convertValue(child) }])),
      );
    }
  }
}

export const parseValue = <Output>(schema: z.ZodType<Output>, value: Value): Output | undefined =>
  schema.safeParse(convertValue(value)).data;

/** Throws an error that names the file, the line and the field. */
export function validateValue<Output>(schema: z.ZodType<Output>, value: Value): Output {
  const { data, error, success } = schema.safeParse(convertValue(value), { reportInput: true });
  if (success) return data;
  const messages = error.issues.slice(0, 10).map((issue) => {
    const { path, text } = formatIssue(issue);
    const field = path.reduce(
      (parent: Value, key) =>
        (typeof key === 'number' ? getItems(parent)[key] : getPath(parent, String(key))) ?? parent,
      value,
    );
    const location = field.locate() ?? value.locate();
    return location ? `${formatLocation(location)}: ${text}` : text;
  });
  throw new InputError(messages.join('\n'));
}
