// The tfvars files of a root module.
import { posix } from 'node:path';
import type { Value } from '../../../domain/sources/value.ts';
import type { SourceContext } from '../context.ts';
import { overlayMaps } from '../hcl/alternatives.ts';
import { evaluateBody } from '../hcl/body.ts';
import { assertValidHcl, parseHclFile } from '../hcl/parser.ts';
import { parseYamlValue } from '../yaml/values.ts';
import { createFileScope } from './terraform-scope.ts';

export const VARIABLES_FILE = /\.tfvars(?:\.json)?$/;

/** The files that are read without `-var-file`, from the lowest precedence to the highest. */
export const listAutomaticPaths = (context: SourceContext, directory: string): string[] =>
  [/^terraform\.tfvars(?:\.json)?$/, /\.auto\.tfvars(?:\.json)?$/].flatMap((pattern) =>
    context
      .listDirectory(directory)
      .filter((path) => pattern.test(posix.basename(path)))
      .toSorted(),
  );

/** A later file wins, and a new variable is written to the last. */
export function readVariables(context: SourceContext, paths: string[]): Value {
  const files = paths.flatMap((path) => {
    const text = context.readFile(path);
    if (!text || path.endsWith('.json')) return text ? parseYamlValue(text) : [];
    if (context.candidatePaths.has(path)) assertValidHcl(text);
    return evaluateBody(parseHclFile(text), {
      ...createFileScope(context, text, '.', () => undefined),
      allowsFunctions: false,
    });
  });
  const last = files.at(-1);
  return { ...overlayMaps(files), insert: last?.kind === 'map' ? last.insert : undefined };
}
