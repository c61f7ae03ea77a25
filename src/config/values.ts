// Schemas of values that several keys share.
import * as z from 'zod';

export const createPatternSchema = (pattern: RegExp, expected: string) =>
  z.string().trim().regex(pattern, `expected ${expected}`);

/** A list whose entries are all commented out is null in YAML. */
export const createListSchema = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((input) => input ?? [], z.array(item));

export const secretArnSchema = createPatternSchema(
  /^arn:[\w-]+:secretsmanager:[\w-]+:\d{12}:secret:[\w/+=.@-]+$/,
  "a secret's ARN",
);
