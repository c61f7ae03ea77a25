// Gives the target minor its own generator or list element, as a copy of another minor's.
import type { Minor } from '../../../domain/model/version.ts';
import { createComputedText, type EditOptions } from '../../model/text.ts';
import {
  getEntries,
  getItems,
  getPath,
  getString,
  isUnknown,
  type Literal,
  transformChildren,
  type Value,
} from '../../model/value.ts';
import { parseVersionLabel } from './selector.ts';

// A copy of an element with one of these keys would deploy to the same cluster twice.
const CLUSTER_KEYS = ['name', 'cluster', 'clusterName', 'server', 'url'];

const listChildren = (value: Value): [string, Value][] =>
  value.kind === 'list'
    ? getItems(value).map((item, index) => [String(index), item])
    : value.kind === 'map'
      ? getEntries(value)
      : [];

const isLabel = (value: Value, minor: Minor): boolean =>
  /^v?1[.-]\d\d$/.test(getString(value) ?? '') && parseVersionLabel(getString(value)) === minor;

const hasDescendant = (value: Value, predicate: (descendant: Value) => boolean): boolean =>
  predicate(value) || listChildren(value).some(([, child]) => hasDescendant(child, predicate));

/** The paths of the innermost items that name `minor`, among those to which a sibling can be added. */
function listEntryPaths(value: Value, minor: Minor, path: string[] = []): string[][] {
  const paths = listChildren(value).flatMap(([key, child]) => listEntryPaths(child, minor, [...path, key]));
  const isEntry = /^\d+$|\.elements\.\d+$|\.merge\.generators\.[1-9]\d*$/.test(path.join('.'));
  return paths.length === 0 && isEntry && hasDescendant(value, (child) => isLabel(child, minor)) ? [path] : paths;
}

const transformPath = (value: Value, [key, ...rest]: string[], transform: (subject: Value) => Value): Value =>
  key === undefined
    ? transform(value)
    : transformChildren(value, (child, name) => (name === key ? transformPath(child, rest, transform) : child));

/**
 * `generators` in which an edit of a string in the entry for `sourceMinor` appends an edited copy for `targetMinor`
 * instead. Undefined unless there is exactly one such entry, and it can be copied.
 */
export function redirectEditsToCopy(generators: Value, sourceMinor: Minor, targetMinor: Minor): Value | undefined {
  const [entryPath, ...otherPaths] = listEntryPaths(generators, sourceMinor);
  if (!entryPath || otherPaths.length > 0) return undefined;

  function buildCopy(value: Value, editedPath: string[] | undefined, newText: string): Literal {
    if (editedPath?.length === 0) return newText;
    const children = listChildren(value).map(([key, child]): [string, Literal] => [
      key,
      buildCopy(child, editedPath?.[0] === key ? editedPath.slice(1) : undefined, newText),
    ]);
    if (value.kind === 'list') return children.map(([, child]) => child);
    if (value.kind === 'map') return Object.fromEntries(children);
    const text = getString(value) ?? '';
    if (isLabel(value, sourceMinor)) return text.replace(/\d\d$/, String(targetMinor));
    if (value.kind === 'string') return text;
    return value.kind === 'null' ? null : value.kind === 'boolean' ? text === 'true' : Number(text);
  }

  function redirectEdits(value: Value, append: (path: string[], newText: string) => EditOptions): Value {
    const readOnly = {
      ...value,
      key: undefined,
      replace: undefined,
      remove: undefined,
      insert: undefined,
      append: undefined,
    };
    if (!('text' in readOnly))
      return transformChildren(readOnly, (child, key) =>
        redirectEdits(child, (path, newText) => append([key, ...path], newText)),
      );
    const text = createComputedText(readOnly.text.value, (newText) => append([], newText));
    return { ...readOnly, text: { ...text, locate: readOnly.text.locate } };
  }

  return transformPath(generators, entryPath.slice(0, -1), (list) =>
    transformPath(list, entryPath.slice(-1), (entry) =>
      redirectEdits(entry, (path, newText) =>
        list.kind === 'list' && !hasDescendant(entry, isUnknown) && !CLUSTER_KEYS.some((key) => getPath(entry, key))
          ? (list.append?.(buildCopy(entry, path, newText)) ?? [])
          : [],
      ),
    ),
  );
}
