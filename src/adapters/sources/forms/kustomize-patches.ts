// Applies a kustomization's patches and images, and lets it override what its bases declare.
import { posix } from 'node:path';
import type { Resource } from '../../../domain/sources/declaration.ts';
import { applyJsonOperation, markUncertain, mergePatch } from '../../../domain/sources/patches.ts';
import type { EditOptions } from '../../../domain/sources/text.ts';
import {
  addOverride,
  appendItem,
  ENCODED_YAML,
  getItems,
  getPath,
  getString,
  type Literal,
  nestLiteral,
  setPath,
  transformChildren,
  type Value,
} from '../../../domain/sources/value.ts';
import { getName, hasKind, parseIfValid } from '../resources.ts';
import { parseYamlValues } from '../yaml/values.ts';
import { applyImages } from './kustomize-images.ts';

interface Patch {
  target: Value | undefined;
  /** A partial object, or a list of JSON patch operations. */
  body: Value;
}

type ReadPatchFile = (reference: Value) => Value[];

/** `kustomization` may also be the part of a Flux or Argo CD object that has the same fields. */
export function applyTransformers(
  resources: Resource[],
  kustomization: Value,
  readFile: ReadPatchFile = () => [],
): Resource[] {
  const patches = listPatches(kustomization, readFile);
  return resources.flatMap((resource) => {
    const matches = (resource.value.kind === 'map' ? patches : []).flatMap((patch) => {
      const results = matchTarget(resource, patch);
      if (results.includes(false)) return [];
      return results.includes(undefined) ? { ...patch, body: markUncertain(patch.body) } : patch;
    });
    const patched = matches.reduce<Value | undefined>(
      (value, { body }) => value && applyPatch(value, body),
      resource.value,
    );
    return patched ? { ...resource, value: addOverrides({ ...resource, value: patched }, kustomization, matches) } : [];
  });
}

function listPatches(kustomization: Value, readFile: ReadPatchFile): Patch[] {
  return ['patchesStrategicMerge', 'patches', 'patchesJson6902'].flatMap((field) =>
    getItems(kustomization, field).flatMap((item) => {
      const isInline = item.kind === 'string' && item.text.value.includes('\n');
      const content = isInline ? item : getPath(item, 'patch');
      const inlineBodies =
        content?.kind === 'string' ? (parseIfValid(content.text, parseYamlValues) ?? []) : content && [content];
      return (inlineBodies ?? readFile(getPath(item, 'path') ?? item)).map((body) => ({
        target: getPath(item, 'target'),
        // Kustomize rejects an empty patch, so the only operation is removed with its entry.
        body:
          body.kind === 'list' && getItems(body).length === 1
            ? transformChildren(body, (operation) => ({ ...operation, remove: item.remove }))
            : body,
      }));
    }),
  );
}

/** One result for each condition of the patch's target. It is undefined if the condition cannot be evaluated. */
function matchTarget(resource: Resource, { target, body }: Patch): (boolean | undefined)[] {
  const { value } = resource;
  const names = [getName(resource), ...(resource.aliases ?? [])];
  if (!target) return [hasKind(resource, getString(body, 'kind') ?? ''), names.includes(getName({ value: body }))];

  // A transformer or a chart may add a label, an annotation or a namespace, so only a match is certain.
  const matchSelector = (field: string, selector: string): boolean | undefined => {
    const terms = selector.split(',').map((term) => /^\s*([\w./-]+)\s*==?\s*([\w.-]+)\s*$/.exec(term) ?? []);
    const results = terms.map(([, key = '', expected]) => {
      const actual = getString(value, 'metadata', field, key);
      return actual === undefined ? undefined : actual === expected;
    });
    return results.includes(false) ? false : results.every(Boolean) || undefined;
  };
  const matchers: Record<string, (condition: string) => boolean | undefined> = {
    kind: (pattern) => matchPattern(pattern, [getString(value, 'kind') ?? '']),
    name: (pattern) => matchPattern(pattern, names),
    namespace: (pattern) => matchPattern(pattern, [getString(value, 'metadata', 'namespace') ?? pattern]) || undefined,
    labelSelector: (selector) => matchSelector('labels', selector),
    annotationSelector: (selector) => matchSelector('annotations', selector),
  };
  return Object.entries(matchers).map(([field, matchCondition]) => {
    const condition = getString(target, field);
    return condition ? matchCondition(condition) : true;
  });
}

/** `pattern` is a regular expression. Only `.*` and top-level alternatives are evaluated, so that it cannot backtrack. */
function matchPattern(pattern: string, candidates: string[]): boolean | undefined {
  const globs = pattern
    .replace(/^\^?\((.*)\)\$?$/, '$1')
    .replace(/[\^$]/g, '')
    .replaceAll('.*', '*')
    .split('|');
  if (!globs.every((glob) => /^\*?[\w.:-]*\*?[\w.:-]*$/.test(glob))) return undefined;
  return globs.some((glob) => candidates.some((candidate) => posix.matchesGlob(candidate, glob)));
}

function applyPatch(value: Value, body: Value): Value | undefined {
  if (body.kind === 'list') return body.listItems().reduce(applyJsonOperation, value);
  // With a `target`, the name in the patch is a placeholder.
  const patched = mergePatch(value, body);
  return (
    patched &&
    transformChildren(patched, (child, key) =>
      key === 'metadata' || key === 'kind' || key === 'apiVersion' ? (getPath(value, key) ?? child) : child,
    )
  );
}

/** What a base declares is edited there if it may be. Otherwise the kustomization gets an image, a patch, or a line in its patch. */
function addOverrides(resource: Resource, kustomization: Value, matches: Patch[]): Value {
  const { value } = resource;
  const [kind = '', name] = [getString(value, 'kind'), getName(resource)];
  const appendPatch = (body: Literal): EditOptions =>
    appendItem(kustomization, ['patches'], { target: { kind, name }, patch: { [ENCODED_YAML]: body } });

  if (kind === 'Deployment') return applyImages(value, kustomization);
  if (kind === 'ClusterRole' || kind === 'Role') {
    return transformChildren(value, (rules, key) =>
      key === 'rules' && rules.kind === 'list'
        ? {
            ...rules,
            append: (rule) => [
              ...(rules.append?.(rule) ?? []),
              ...appendPatch([{ op: 'add', path: '/rules/-', value: rule }]),
            ],
          }
        : rules,
    );
  }
  if (kind !== 'HelmRelease' && kind !== 'Application') return value;
  const last = matches.at(-1);
  const isOwnPatch = last?.body.kind === 'map' && (!last.target || getString(last.target, 'name') === name);
  return addOverride(value, ([key = '', ...path], literal) => [
    ...(isOwnPatch ? setPath(last.body, [key, ...path], literal) : []),
    ...appendPatch({
      apiVersion: getString(value, 'apiVersion') ?? '',
      kind,
      metadata: { name },
      [key]: nestLiteral(path, literal),
    }),
  ]);
}
