// Strings with source locations. However a string was assembled, from a file, a block scalar, a template or
// a variable, a change to a range of it maps to a change of the literal that supplied the range.
import { MARKER_PREFIX } from '../../domain/model/markers.ts';
import { InputError } from '../../util/errors.ts';
import { findPartitionIndex } from '../../util/search.ts';

export interface TextEdit {
  path: string;
  start: number;
  end: number;
  text: string;
}

/** Alternative ways to make one change, best first. Each is a list of edits. Empty if the change cannot be made. */
export type EditOptions = TextEdit[][];

export interface Location {
  /** Relative to the repository's root. */
  path: string;
  line: number;
  /** At an `UNKNOWN` part of a string, what could not be evaluated. */
  cause?: { description: string; advice?: string };
}

export interface SourceText {
  value: string;
  splice: (start: number, end: number, replacement: string) => EditOptions;
  /** Undefined if the character at `offset` is not written in the repository, like a chart's default. */
  locate: (offset: number) => Location | undefined;
}

/** Stands in a string for a part that cannot be evaluated. It is valid in a plain YAML scalar. */
export const UNKNOWN = `${MARKER_PREFIX}unknown⟩`;

const MAX_LENGTH = 32 * 2 ** 20;

export const formatLocation = ({ path, line }: Location): string => `${path}:${line}`;

export const createLocatedError = (location: Location | undefined, message: string): InputError =>
  new InputError(location ? `${formatLocation(location)}: ${message}` : message);

/** The options that make both changes. */
export const combineOptions = (first: EditOptions, second: EditOptions): EditOptions =>
  first.flatMap((edits) => second.map((moreEdits) => [...edits, ...moreEdits]));

const spliceString = (value: string, start: number, end: number, replacement: string): string =>
  value.slice(0, start) + replacement + value.slice(end);

/** `edits` must not overlap. */
export const applyEdits = (content: string, edits: TextEdit[]): string =>
  edits
    .toSorted((a, b) => b.start - a.start)
    .reduce((result, { start, end, text }) => spliceString(result, start, end, text), content);

/** Inserted lines get the line ending of the file's first line. */
export function createFileText(path: string, content: string): SourceText {
  let newlineOffsets: number[] | undefined;
  function getLineNumber(offset: number): number {
    if (offset === 0) return 1;
    newlineOffsets ??= Array.from(content.matchAll(/\n/g), ({ index }) => index);
    return 1 + findPartitionIndex(newlineOffsets, (newlineOffset) => newlineOffset < offset);
  }
  return {
    value: content,
    splice(start, end, replacement) {
      const lineEnding = /\r?\n/.exec(content)?.[0] ?? '\n';
      return [[{ path, start, end, text: replacement.replace(/\r?\n/g, lineEnding) }]];
    },
    locate: (offset) => ({ path, line: getLineNumber(offset) }),
  };
}

/** A string that no literal supplies. `assign` gives the options for setting it to another value. */
export const createComputedText = (
  value: string,
  assign: (newValue: string) => EditOptions = () => [],
): SourceText => ({
  value,
  splice: (start, end, replacement) => assign(spliceString(value, start, end, replacement)),
  locate: () => undefined,
});

/** Adds the options of `assign` after those of `text`. */
export const addTextOverride = (text: SourceText, assign: (newValue: string) => EditOptions): SourceText => ({
  ...text,
  splice: (start, end, replacement) => [
    ...text.splice(start, end, replacement),
    ...assign(spliceString(text.value, start, end, replacement)),
  ],
});

export const sliceText = (text: SourceText, sliceStart: number, sliceEnd = text.value.length): SourceText => ({
  value: text.value.slice(sliceStart, sliceEnd),
  splice: (start, end, replacement) => text.splice(sliceStart + start, sliceStart + end, replacement),
  locate: (offset) => text.locate(sliceStart + offset),
});

/** Replaces `text` as a whole. Only the part that differs is spliced if a prefix, such as `v`, is a separate literal. */
export function replaceText(text: SourceText, newValue: string): EditOptions {
  const prefixLength = Number(text.value.startsWith('v') && newValue.startsWith('v'));
  return [
    ...text.splice(prefixLength, text.value.length, newValue.slice(prefixLength)),
    ...(prefixLength > 0 ? text.splice(0, text.value.length, newValue) : []),
  ];
}

export interface Substitution {
  start: number;
  end: number;
  /** A string stands for syntax, such as an escape or indentation. A `SourceText` is an interpolated value. */
  text: SourceText | string;
}

interface Segment {
  start: number;
  end: number;
  sourceStart: number;
  substitute?: SourceText | string;
}

/**
 * `source` with `substitutions`, which are ordered and disjoint. A splice inside an interpolated value goes to that
 * value. Any other is made in `source`, after `encode`, and may cover an interpolation only to delete it.
 */
export function substituteText(
  source: SourceText,
  substitutions: Substitution[],
  encode: (replacement: string) => string = (replacement) => replacement,
): SourceText {
  const segments: Segment[] = [];
  let value = '';
  let sourceOffset = 0;
  function appendSegment(content: string, substitute?: SourceText | string): void {
    if (value.length + content.length > MAX_LENGTH)
      throw new InputError(`A string in ${source.locate(0)?.path ?? 'the source'} expands to more than 32 MiB.`);
    segments.push({ start: value.length, end: value.length + content.length, sourceStart: sourceOffset, substitute });
    value += content;
  }
  for (const { start, end, text } of substitutions) {
    appendSegment(source.value.slice(sourceOffset, start));
    sourceOffset = start;
    appendSegment(typeof text === 'string' ? text : text.value, text);
    sourceOffset = end;
  }
  appendSegment(source.value.slice(sourceOffset));

  function getSourceOffset(offset: number): number | undefined {
    const literal = segments.findLast(
      ({ start, end, substitute }) => substitute === undefined && start <= offset && offset <= end,
    );
    return literal && literal.sourceStart + offset - literal.start;
  }

  return {
    value,
    splice(start, end, replacement) {
      const interpolation = segments.find(
        (segment) => typeof segment.substitute === 'object' && segment.start < end && start < segment.end,
      );
      if (typeof interpolation?.substitute === 'object' && interpolation.start <= start && end <= interpolation.end)
        return interpolation.substitute.splice(start - interpolation.start, end - interpolation.start, replacement);
      const [sourceStart, sourceEnd] = [getSourceOffset(start), getSourceOffset(end)];
      if (sourceStart === undefined || sourceEnd === undefined || (interpolation && replacement !== '')) return [];
      return source.splice(sourceStart, sourceEnd, encode(replacement));
    },
    locate(offset) {
      const {
        start = 0,
        sourceStart = 0,
        substitute,
      } = segments.findLast((segment) => segment.start <= offset && offset < segment.end) ?? segments.at(-1) ?? {};
      if (substitute === undefined) return source.locate(sourceStart + offset - start);
      return (typeof substitute === 'object' && substitute.locate(offset - start)) || source.locate(sourceStart);
    },
  };
}

/** Concatenates `parts`. A splice must lie within one of them, and a string among them is not editable. */
export const joinTexts = (...parts: (SourceText | string)[]): SourceText =>
  substituteText(
    createComputedText(''),
    parts.map((part) => ({ start: 0, end: 0, text: typeof part === 'string' ? createComputedText(part) : part })),
  );
