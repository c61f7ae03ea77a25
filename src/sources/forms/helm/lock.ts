// The version of an umbrella chart's dependency. Raising it also rewrites `Chart.lock`, whose digest needs no network.
import { hash } from 'node:crypto';
import { posix } from 'node:path';
import satisfies from 'semver/functions/satisfies.js';
import * as z from 'zod';
import { scalarSchema } from '../../../adapters/kubernetes/objects.ts';
import type { SourceContext } from '../../context.ts';
import { raiseConstraint } from '../../model/chart-version.ts';
import { combineOptions, createComputedText, type EditOptions } from '../../model/text.ts';
import { createString, getItems, getPath, getString, setPath, type Value } from '../../model/value.ts';
import { isInside, listPathsWithPrefix } from '../../paths.ts';
import { parseValue } from '../../plain-data.ts';
import { parseYamlValue } from '../../syntax/yaml/values.ts';

const omitEmpty = <Item extends z.ZodType>(item: Item) =>
  item.nullish().transform((value) => (value && JSON.stringify(value) !== '[]' ? value : undefined));

/** The fields of Helm's `Dependency`, in the order in which it hashes them. */
const dependenciesSchema = z.array(
  z.object({
    name: z.string(),
    version: omitEmpty(scalarSchema),
    repository: z.string().default(''),
    condition: omitEmpty(z.string()),
    tags: omitEmpty(z.array(z.string())),
    enabled: omitEmpty(z.boolean()),
    'import-values': omitEmpty(z.array(z.union([z.string(), z.object({ child: z.string(), parent: z.string() })]))),
    alias: omitEmpty(z.string()),
  }),
);
type Dependencies = z.output<typeof dependenciesSchema>;

/** Go's JSON encoder escapes the characters that are special in HTML. */
const computeDigest = (...lists: Dependencies[]): string =>
  `sha256:${hash(
    'sha256',
    JSON.stringify(lists).replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`),
  )}`;

const setVersion = (dependencies: Dependencies, index: number, version: string): Dependencies =>
  dependencies.map((dependency, otherIndex) => (otherIndex === index ? { ...dependency, version } : dependency));

/** A vendored dependency, or a lock that is out of date, makes the version read-only: only Helm can update those. */
export function getDependencyVersion(
  context: SourceContext,
  directory: string,
  manifest: Value,
  dependency: Value,
): Value {
  const declared = getPath(dependency, 'version') ?? createString('');
  const name = getString(dependency, 'name') ?? '';
  const vendorPath = posix.join(directory, 'charts', name);
  const isVendored = listPathsWithPrefix(context.paths, vendorPath).some(
    (path) => isInside(vendorPath, path) || path.endsWith('.tgz'),
  );
  const lockText =
    context.readFile(posix.join(directory, 'Chart.lock')) ??
    context.readFile(posix.join(directory, 'requirements.lock'));
  if (!lockText && !isVendored) return declared;

  const lock = lockText && parseYamlValue(lockText);
  const index = getItems(manifest, 'dependencies').findIndex((item) =>
    ['name', 'alias'].every((key) => getString(item, key) === getString(dependency, key)),
  );
  const locked = getItems(lock, 'dependencies')[index];
  const [requestedList, lockedList] = [manifest, lock].map((file) =>
    parseValue(dependenciesSchema, getPath(file, 'dependencies') ?? manifest),
  );

  function raiseVersion(version: string): EditOptions {
    if (
      isVendored ||
      !lock ||
      !locked ||
      !requestedList ||
      !lockedList ||
      getString(lock, 'digest') !== computeDigest(requestedList, lockedList)
    )
      return [];
    const oldConstraint = getString(declared) ?? '';
    const constraint = satisfies(version, oldConstraint) ? oldConstraint : raiseConstraint(oldConstraint, version);
    const digest = computeDigest(setVersion(requestedList, index, constraint), setVersion(lockedList, index, version));
    return [
      setPath(declared, [], constraint),
      setPath(locked, ['version'], version),
      setPath(lock, ['digest'], digest),
    ].reduce(combineOptions);
  }
  const version = (getString(locked, 'name') === name && getString(locked, 'version')) || (getString(declared) ?? '');
  return { ...createString(createComputedText(version, raiseVersion)), locate: declared.locate };
}
