import type * as z from 'zod';
import { InputError } from './errors.ts';
import { formatExcerpt } from './text.ts';

/** Formats `issue` with the path of its field and the invalid value. */
export function formatIssue(
  issue: z.core.$ZodIssue,
  basePath: PropertyKey[] = [],
): { path: PropertyKey[]; text: string } {
  const unknownKeys = issue.code === 'unrecognized_keys' ? issue.keys : [];
  const path = [...basePath, ...issue.path, ...unknownKeys.slice(0, 1)];
  const field = path.map((segment) => (typeof segment === 'number' ? `[${segment}]` : `.${String(segment)}`)).join('');

  const { message } = (issue.code === 'invalid_key' && issue.issues[0]) || issue;
  // A string in place of a collection holds several values, such as `env: KEY=secret`.
  const expectsCollection = issue.code === 'invalid_type' && ['array', 'object', 'record'].includes(issue.expected);
  const valueClause =
    typeof issue.input === 'string' && !expectsCollection ? `, found "${formatExcerpt(issue.input, 80)}"` : '';
  const otherKeysClause = unknownKeys.length > 1 ? ` (so are ${unknownKeys.slice(1).join(', ')})` : '';
  const cause =
    unknownKeys.length > 0 ? `unknown key${otherKeysClause}` : `${message.replace(/^Invalid \w+: /, '')}${valueClause}`;
  return { path, text: formatExcerpt(field ? `${field.replace(/^\./, '')}: ${cause}` : cause) };
}

/** Parses `value` with `schema`, or throws an `InputError` that starts with `errorPrefix`. */
export function validateInput<Output>(schema: z.ZodType<Output>, value: unknown, errorPrefix: string): Output {
  const { data, error, success } = schema.safeParse(value, { reportInput: true });
  if (success) return data;
  const causes = error.issues.slice(0, 5).map((issue) => formatIssue(issue).text);
  throw new InputError(`${errorPrefix}: ${causes.join('; ')}`);
}

export function validateJson<Output>(schema: z.ZodType<Output>, json: string, errorPrefix: string): Output {
  try {
    return validateInput(schema, JSON.parse(json), errorPrefix);
  } catch (error) {
    throw error instanceof SyntaxError ? new InputError(`${errorPrefix}: not valid JSON`) : error;
  }
}
