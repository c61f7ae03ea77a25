// Kustomize's `replacements`, which copy a field of one object into others.
import { hasAutoscalerName } from '../../context.ts';
import type { Resource } from '../../model/declaration.ts';
import { createComputedText, joinTexts, sliceText, type SourceText, UNKNOWN } from '../../model/text.ts';
import { createString, createUnknown, getItems, getPath, getString, getText, type Value } from '../../model/value.ts';
import { getName, hasKind } from '../../resources.ts';
import { findUnknownKey, markUnsupported } from '../unknown-keys.ts';
import { ITEM_SELECTOR, splitFieldPath, updateFields } from './fields.ts';
import {
  getCurrentId,
  listIds,
  type Match,
  matchAll,
  matchAny,
  matchIds,
  matchMetadata,
  negateMatch,
  replaceValue,
} from './selectors.ts';

export function applyReplacement(resources: Resource[], replacement: Value): Resource[] {
  const targets = getItems(replacement, 'targets');
  const cause = [
    replacement.kind === 'unknown'
      ? replacement
      : findUnknownKey(replacement, 'source sourceValue targets', 'a replacement'),
    findUnknownKey(getPath(replacement, 'source'), 'group version kind name namespace fieldPath options', 'a source'),
    ...targets.map((target) => findUnknownKey(target, 'select reject fieldPaths options', "a replacement's target")),
    ...[...targets, getPath(replacement, 'source')].map((owner) =>
      findUnknownKey(getPath(owner, 'options'), 'delimiter index create encoding', "a replacement's options"),
    ),
  ].find(Boolean);
  if (cause) return resources.map((resource) => markUnsupported(resource, cause));

  const source = getPath(replacement, 'sourceValue') ?? findSourceValue(resources, getPath(replacement, 'source'));
  return resources.map((resource) =>
    targets.reduce((current, target) => {
      const match = matchTarget(current, target);
      if (match === false) return current;
      const unknown = createUnknown(
        `a replacement whose ${match ? 'source' : 'target'} cannot be evaluated`,
        replacement.locate,
      );
      const options = getPath(target, 'options');
      const paths = getItems(target, 'fieldPaths').map((path) => getString(path) ?? '');
      const value = (paths.length > 0 ? paths : ['metadata.name']).reduce(
        (object, path) =>
          updateFields(
            object,
            splitFieldPath(path),
            (field) => replaceField(field, (match && source) || unknown, options),
            getString(options, 'create') === 'true',
          ),
        current.value,
      );
      return replaceValue(current, value);
    }, resource),
  );
}

const matchAnyId = (resource: Resource, selector: Value): Match =>
  matchAny(listIds(resource).map((id) => matchIds(resource, selector, [id])));

/** An entry of `reject` applies if either its identifier or its label and annotation selectors match. */
function matchTarget(resource: Resource, target: Value): Match {
  const select = getPath(target, 'select');
  const rejections = getItems(target, 'reject').flatMap((selector) => {
    const hasAny = (...fields: string[]): boolean => fields.some((field) => getString(selector, field));
    return [
      hasAny('group', 'version', 'kind', 'name', 'namespace') && matchAnyId(resource, selector),
      hasAny('labelSelector', 'annotationSelector') && matchMetadata(resource, selector),
    ];
  });
  return (
    select &&
    matchAll([matchAnyId(resource, select), matchMetadata(resource, select), negateMatch(matchAny(rejections))])
  );
}

function getChild(parent: Value | undefined, key: string): Value | undefined {
  if (parent?.kind !== 'list') return getPath(parent, key);
  const [, field, expected] = ITEM_SELECTOR.exec(key) ?? [];
  return field === undefined
    ? parent.listItems()[Number(key)]
    : parent.listItems().find((item) => (field ? getString(item, field) : getString(item)) === expected);
}

/** Only a scalar is evaluated. It is read-only unless its name shows that no other workload reads it. */
function findSourceValue(resources: Resource[], source: Value | undefined): Value | undefined {
  const resource = source && resources.find((candidate) => matchAnyId(candidate, source));
  // The chart's model is not exact enough to be read by path.
  if (!resource || resource.chart || resource.unsupportedCause) return undefined;
  const path = getString(source, 'fieldPath') || 'metadata.name';
  const field =
    path === 'metadata.name'
      ? createString(getCurrentId(resource).name)
      : splitFieldPath(path).reduce(getChild, resource.value);
  const delimiter = getString(source, 'options', 'delimiter');
  const whole = getText(field);
  const text =
    whole && delimiter ? splitText(whole, delimiter)[Number(getString(source, 'options', 'index') ?? 0)] : whole;
  if (!field || !text) return undefined;
  const isDedicated = hasKind(resource, 'ConfigMap') && hasAutoscalerName(getName(resource), path);
  return {
    ...createString(isDedicated ? text : { ...createComputedText(text.value), locate: text.locate }),
    kind: field.kind === 'number' || field.kind === 'boolean' ? field.kind : 'string',
  };
}

function splitText(text: SourceText, delimiter: string): SourceText[] {
  let start = 0;
  return text.value.split(delimiter).map(({ length }) => {
    const part = sliceText(text, start, start + length);
    start += length + delimiter.length;
    return part;
  });
}

/** A scalar keeps its type. The value of a flag may be unknown without hiding the flag's name. */
function replaceField(field: Value | undefined, source: Value, options: Value | undefined): Value {
  const [delimiter, oldText] = [getString(options, 'delimiter'), getText(field)];
  const index = Number(getString(options, 'index') ?? 0);
  const isFlagValue = delimiter && index > 0 && oldText?.value.startsWith('--');
  const newText = getText(source) ?? (isFlagValue ? createComputedText(UNKNOWN) : undefined);
  if (!newText) return source;
  if (delimiter && field?.kind === 'unknown') return field;
  if (!delimiter)
    return field?.kind === 'string' || field?.kind === 'number'
      ? { ...createString(newText), kind: field.kind }
      : source;
  const parts = splitText(oldText ?? createComputedText(''), delimiter).toSpliced(
    Math.max(0, index),
    Number(index >= 0),
    newText,
  );
  return createString(joinTexts(...parts.flatMap((part) => [delimiter, part]).slice(1)));
}
