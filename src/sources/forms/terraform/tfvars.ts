// The tfvars files of a root module.
import { posix } from 'node:path';
import type { SourceContext } from '../../context.ts';
import type { Value } from '../../model/value.ts';
import { overlayMaps } from '../../syntax/hcl/alternatives.ts';
import { evaluateBody } from '../../syntax/hcl/body.ts';
import { assertValidHcl, parseHclFile } from '../../syntax/hcl/parser.ts';
import { parseYamlValue } from '../../syntax/yaml/values.ts';
import { createFileScope } from './scope.ts';

export const VARIABLES_FILE = /\.tfvars(?:\.json)?$/;

/** The files that are read without `-var-file`, from the lowest precedence to the highest. */
export const listAutomaticPaths = (context: SourceContext, directory: string): string[] =>
  [/^terraform\.tfvars(?:\.json)?$/, /\.auto\.tfvars(?:\.json)?$/].flatMap((pattern) =>
    context
      .listDirectory(directory)
      .filter((path) => pattern.test(posix.basename(path)))
      .toSorted(),
  );

/** A later file overrides an earlier one, and a new variable is written to the last. */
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
