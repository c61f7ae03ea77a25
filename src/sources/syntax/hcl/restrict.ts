// Withholds the edits that would change more than the autoscaler, or make the configuration invalid.
import { hasAutoscalerName } from '../../context.ts';
import type { EditOptions, SourceText } from '../../model/text.ts';
import { type Literal, transformChildren, type Value } from '../../model/value.ts';

/** `path` leads to the value that would change. `addedLiteral` is given if the edit adds a key or an item there. */
export type EditFilter = (path: string[], addedLiteral?: Literal) => boolean;

export const restrictText = (text: SourceText, isAllowed: () => boolean): SourceText => ({
  ...text,
  splice: (start, end, replacement) => (isAllowed() ? text.splice(start, end, replacement) : []),
});

/** `value` with only those edits, of it and of the values below it, that `isAllowed` accepts. */
export function restrictEdits(value: Value, isAllowed: EditFilter, path: string[] = []): Value {
  const canChange = (): boolean => isAllowed(path);
  const { key, replace, remove } = value;
  const sourceFields = {
    key: key && restrictText(key, canChange),
    replace: replace && ((literal: Literal): EditOptions => (canChange() ? replace(literal) : [])),
    remove: remove && ((): EditOptions => (canChange() ? remove() : [])),
  };
  const parent = transformChildren(value, (child, name) => restrictEdits(child, isAllowed, [...path, name]));
  switch (parent.kind) {
    case 'map':
      return {
        ...parent,
        ...sourceFields,
        insert: (keys, literal) => (isAllowed([...path, ...keys], literal) && parent.insert?.(keys, literal)) || [],
      };
    case 'list':
      return {
        ...parent,
        ...sourceFields,
        append: (literal) => (isAllowed([...path, '*'], literal) && parent.append?.(literal)) || [],
      };
    case 'null':
    case 'unknown':
      return { ...parent, ...sourceFields };
    case 'string':
    case 'number':
    case 'boolean':
      return { ...parent, ...sourceFields, text: restrictText(parent.text, canChange) };
  }
}

export const makeReadOnly = (value: Value): Value => restrictEdits(value, () => false);

/** For a value that other charts may read: only what lies below a key that names the autoscaler is editable. */
export const restrictToAutoscaler = (value: Value): Value => restrictEdits(value, (path) => hasAutoscalerName(...path));

/** For a value whose type Terraform unifies with another's, which a new key or item could prevent. */
export const preventAdditions = (value: Value): Value =>
  restrictEdits(value, (_, addedLiteral) => addedLiteral === undefined);
