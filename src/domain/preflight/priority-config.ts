// The priority expander ignores a ConfigMap that it cannot parse, and then prefers no group.
import { load } from 'js-yaml';
import satisfies from 'semver/functions/satisfies.js';
import * as z from 'zod';
import { formatExcerpt } from '../../util/text.ts';
import type { Finding } from '../model/outcome.ts';
import { formatVersion, type Version } from '../model/version.ts';
import { TRAITS } from '../releases/releases.ts';

export const PRIORITY_CONFIG_MAP = 'cluster-autoscaler-priority-expander';

const prioritiesSchema = z.record(z.string().regex(/^[+-]?\d+$/), z.array(z.coerce.string()).nullable());

/** Go has flag groups and named groups of its own, and no lookaround. */
function isGoPattern(pattern: string): boolean {
  try {
    return (
      RegExp(pattern.replace(/\(\?[imsU-]+\)/g, '').replace(/\(\?(?:P<\w+>|[imsU-]+:)/g, '(')) &&
      !/\(\?<?[=!]/.test(pattern)
    );
  } catch {
    return false;
  }
}

function findConfigError(text: string, version: Version): string | undefined {
  if (text.trim() === '') return 'its key `priorities` is missing or empty';
  let priorities: z.output<typeof prioritiesSchema>;
  try {
    priorities = prioritiesSchema.parse(load(text, { maxAliases: 100, json: true }));
  } catch {
    return '`priorities` is not a YAML map from integers to lists of regular expressions';
  }
  if (satisfies(version, TRAITS.rejectsQuotedPriorities) && /^[^#\n]*["'][+-]?\d+["'] *:/m.test(text))
    return 'a priority is quoted';
  const pattern = Object.values(priorities)
    .flatMap((patterns) => patterns ?? [])
    .find((candidate) => !isGoPattern(candidate));
  return pattern && `"${formatExcerpt(pattern)}" is not a regular expression`;
}

/** `text` is the ConfigMap's `priorities`, or undefined if the ConfigMap does not exist. */
export function checkPriorityConfig(text: string | undefined, namespace: string, version: Version): Finding[] {
  const cause = text === undefined ? 'it does not exist' : findConfigError(text, version);
  const message = `The priority expander of ${formatVersion(version)} ignores the ConfigMap ${formatExcerpt(namespace)}/${PRIORITY_CONFIG_MAP}, because ${cause}.`;
  const fix = '# Give the ConfigMap data of this form:\npriorities: |\n  50:\n    - .*spot.*';
  return cause ? [{ code: 'ignored-priorities', severity: 'warning', message, fix }] : [];
}
