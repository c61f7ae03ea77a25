// The data model of every source language: values with source locations and edit operations.
import {
  addTextOverride,
  createComputedText,
  type EditOptions,
  type Location,
  replaceText,
  type SourceText,
  UNKNOWN,
} from './text.ts';

/** Marks data that is written as a string of YAML. */
export const ENCODED_YAML = Symbol('encoded YAML');

/** Data to write. */
export type Literal =
  | string
  | number
  | boolean
  | null
  | Literal[]
  | { [key: string]: Literal }
  | { [ENCODED_YAML]: Literal };

interface ValueBase {
  locate: () => Location | undefined;
  /** The key under which a map holds the value. */
  key?: SourceText;
  /** Replaces the value's whole syntax. */
  replace?: (literal: Literal) => EditOptions;
  /** Removes the entry or the item that holds the value. */
  remove?: () => EditOptions;
}

export interface ScalarValue extends ValueBase {
  kind: 'string' | 'number' | 'boolean';
  text: SourceText;
}

export interface MapValue extends ValueBase {
  kind: 'map';
  listKeys: () => string[];
  /** A map with keys that cannot be evaluated lists `UNKNOWN`, and gives an unknown value for any key that they could set. */
  get: (key: string) => Value | undefined;
  /** Sets `path`, whose first key the map lacks. */
  insert?: (path: string[], literal: Literal) => EditOptions;
}

export interface ListValue extends ValueBase {
  kind: 'list';
  listItems: () => Value[];
  append?: (literal: Literal) => EditOptions;
}

export interface UnknownValue extends ValueBase {
  kind: 'unknown';
  /** A noun phrase for what could not be evaluated. */
  description: string;
  /** Sentences that say what to change, if setting the tag at this location would be unsafe or have no effect. */
  advice?: string;
  /** True if it stands for a key or a file that is known not to exist. */
  isMissing?: boolean;
}

export type Value = ScalarValue | MapValue | ListValue | UnknownValue | (ValueBase & { kind: 'null' });

type Locate = ValueBase['locate'];

const getUndefinedLocation: Locate = () => undefined;

export const NULL_VALUE: Value = { kind: 'null', locate: getUndefinedLocation };

export function createString(content: SourceText | string): ScalarValue {
  const text = typeof content === 'string' ? createComputedText(content) : content;
  return { kind: 'string', text, locate: () => text.locate(0) };
}

export const createUnknown = (description: string, locate = getUndefinedLocation): UnknownValue => ({
  kind: 'unknown',
  description,
  locate,
});

export const createList = (items: Value[], locate = getUndefinedLocation): ListValue => ({
  kind: 'list',
  listItems: () => items,
  locate,
});

/** Entries whose value is undefined are omitted. An entry with the key `UNKNOWN` may override those before it. */
export function createMap(
  entries: Iterable<readonly [string, Value | undefined]>,
  locate = getUndefinedLocation,
): MapValue {
  const values = new Map<string, Value>();
  for (const [key, value] of entries) {
    if (value && key.includes(UNKNOWN))
      for (const shadowedKey of [...values.keys(), UNKNOWN])
        values.set(shadowedKey, createUnknown('a computed key', value.locate));
    else if (value) values.set(key, value);
  }
  return {
    kind: 'map',
    listKeys: () => [...values.keys()],
    get: (key) => values.get(key) ?? values.get(UNKNOWN),
    locate,
  };
}

/** Calls `buildMap` once, at the first access. */
export function createLazyMap(buildMap: () => MapValue): MapValue {
  let map: MapValue | undefined;
  const getMap = (): MapValue => (map ??= buildMap());
  return {
    kind: 'map',
    listKeys: () => getMap().listKeys(),
    get: (key) => getMap().get(key),
    insert: (path, literal) => getMap().insert?.(path, literal) ?? [],
    locate: () => getMap().locate(),
  };
}

export const createRecord = (record: Record<string, Value | undefined>, locate?: Locate): MapValue =>
  createMap(Object.entries(record), locate);

/** An unknown value, or a string with an unknown part. */
export const isUnknown = (value?: Value): boolean =>
  value?.kind === 'unknown' || (getText(value)?.value.includes(UNKNOWN) ?? false);

export const isMissing = (value: Value): boolean => value.kind === 'unknown' && value.isMissing === true;

export const isAbsent = (value?: Value): boolean => value === undefined || value.kind === 'null';

export const getText = (value?: Value): SourceText | undefined =>
  value?.kind === 'string' || value?.kind === 'number' || value?.kind === 'boolean' ? value.text : undefined;

/** The value at `path`. It is unknown if a value on the way is. */
export function getPath(value: Value | undefined, ...path: string[]): Value | undefined {
  return path.reduce((parent, key) => {
    if (parent?.kind === 'map') return parent.get(key);
    return parent && isUnknown(parent) ? markUnknown(parent) : undefined;
  }, value);
}

/** The scalar at `path`, with `UNKNOWN` for what cannot be evaluated. */
export function getString(value: Value | undefined, ...path: string[]): string | undefined {
  const found = getPath(value, ...path);
  return found?.kind === 'unknown' ? UNKNOWN : getText(found)?.value;
}

/** The items of the list at `path`. An unknown list has one unknown item. */
export function getItems(value: Value | undefined, ...path: string[]): Value[] {
  const found = getPath(value, ...path);
  if (found?.kind === 'list') return found.listItems();
  return found && isUnknown(found) ? [markUnknown(found)] : [];
}

export function getEntries(value: Value | undefined): [string, Value][] {
  if (value?.kind !== 'map') return value && isUnknown(value) ? [[UNKNOWN, markUnknown(value)]] : [];
  return value.listKeys().map((key) => [key, value.get(key) ?? NULL_VALUE]);
}

/** The first unknown part of a string, if its source describes it. */
export function findUnknownPart(value: Value): UnknownValue | undefined {
  const offset = getText(value)?.value.indexOf(UNKNOWN) ?? -1;
  const location = offset < 0 ? undefined : getText(value)?.locate(offset);
  return location?.cause && { kind: 'unknown', ...location.cause, locate: () => location };
}

export const markUnknown = (value: Value): UnknownValue =>
  value.kind === 'unknown'
    ? { ...createUnknown(value.description, value.locate), advice: value.advice }
    : (findUnknownPart(value) ?? createUnknown('an expression', value.locate));

export const nestLiteral = (path: string[], literal: Literal): Literal =>
  path.reduceRight((nested, key) => ({ [key]: nested }), literal);

/** Sets `path` below `value`, and creates the maps that are missing. A string keeps its quoting. */
export function setPath(value: Value, path: string[], literal: Literal): EditOptions {
  const [key, ...rest] = path;
  if (isUnknown(value)) return [];
  if (key === undefined && value.kind === 'string' && typeof literal === 'string' && value.text.value !== '')
    return replaceText(value.text, literal);
  if (key === undefined || value.kind === 'null') return value.replace?.(nestLiteral(path, literal)) ?? [];
  if (value.kind !== 'map') return [];
  const child = value.get(key);
  return child ? setPath(child, rest, literal) : (value.insert?.(path, literal) ?? []);
}

/** Appends to the list at `path`, and creates the list if it is missing. */
export function appendItem(value: Value, path: string[], literal: Literal): EditOptions {
  const list = getPath(value, ...path);
  if (list?.kind === 'list') return list.append?.(literal) ?? [];
  return isAbsent(list) ? setPath(value, path, [literal]) : [];
}

/** A map that does not exist yet. Its first insertion writes it with `create`. */
export const createAbsentMap = (create: (literal: Literal) => EditOptions, locate?: Locate): MapValue => ({
  ...createMap([], locate),
  insert: (path, literal) => create(nestLiteral(path, literal)),
});

/** Applies `transform` to the children of `value`, on access. */
export function transformChildren(value: Value, transform: (child: Value, key: string) => Value): Value {
  if (value.kind === 'list')
    return { ...value, listItems: () => value.listItems().map((item, index) => transform(item, String(index))) };
  if (value.kind !== 'map') return value;
  return {
    ...value,
    get(key) {
      const child = value.get(key);
      return child && transform(child, key);
    },
  };
}

/** Adds the options of `assign`, which overrides a path elsewhere, to `value` and to the maps and scalars below it. */
export function addOverride(value: Value, assign: (path: string[], literal: Literal) => EditOptions): Value {
  const replace = (literal: Literal): EditOptions => [...(value.replace?.(literal) ?? []), ...assign([], literal)];
  switch (value.kind) {
    case 'unknown':
    case 'list':
      return value;
    case 'null':
      return { ...value, replace };
    case 'map':
      return transformChildren(
        { ...value, insert: (path, literal) => [...(value.insert?.(path, literal) ?? []), ...assign(path, literal)] },
        (child, key) => addOverride(child, (path, literal) => assign([key, ...path], literal)),
      );
    case 'string':
    case 'number':
    case 'boolean':
      return {
        ...value,
        replace,
        text: addTextOverride(value.text, (newValue) => (newValue.includes(UNKNOWN) ? [] : assign([], newValue))),
      };
  }
}

/** The result of reading a key that does not exist. Unlike for any other unknown value, `try` moves on. */
export const createMissing = (description: string, locate: Value['locate']): UnknownValue => ({
  ...createUnknown(description, locate),
  isMissing: true,
});

/** The map at `path`, which its first insertion creates if it is absent. */
export function getOrCreateMap(parent: Value, ...path: string[]): Value {
  const value = getPath(parent, ...path);
  return value && !isAbsent(value)
    ? value
    : createAbsentMap((literal) => setPath(parent, path, literal), parent.locate);
}
