import {
  constructFromEvents,
  type Event,
  EVENT_ID,
  getScalarValue,
  parseEvents,
  type Schema,
  YAMLException,
} from 'js-yaml';
import type * as z from 'zod';
import { InputError } from './errors.ts';
import { formatExcerpt } from './text.ts';
import { formatIssue } from './validation.ts';

export const MAX_YAML_DEPTH = 100;
const MAX_YAML_ALIASES = 200;

// An unquoted password that starts with `!` or `*` is parsed as a tag or an alias, whose name the parser's errors quote.
const TAG_OR_ALIAS_NAME = / !<.*>|(?<=alias|handle) ".*"|(?<=such characters): .*/s;

export interface YamlDocument {
  value: unknown;
  /** `file:line` of the value at `path`. */
  getLocation: (path: PropertyKey[]) => string;
  /** Validates the value at `path`. An error names the file, the line and the field. */
  validate: <Output>(schema: z.ZodType<Output>, value: unknown, path?: PropertyKey[]) => Output;
}

export function parseYaml(source: string, file: string, schema: Schema): YamlDocument[] {
  // Parsed again only to locate an error, so that the events of a large file are not retained.
  let events: Event[] | undefined;

  function createDocument(value: unknown, index: number): YamlDocument {
    function getLocation(path: PropertyKey[]): string {
      const offset = findOffset((events ??= parseEvents(source, { maxDepth: MAX_YAML_DEPTH })), source, [
        index,
        ...path,
      ]);
      return `${file}:${source.slice(0, offset).split('\n').length}`;
    }
    const validate: YamlDocument['validate'] = (valueSchema, subvalue, basePath = []) => {
      const { data, error, success } = valueSchema.safeParse(subvalue, { reportInput: true });
      if (success) return data;
      const issues = error.issues.slice(0, 10).map((issue) => formatIssue(issue, basePath));
      throw new InputError(issues.map(({ path, text }) => `${getLocation(path)}: ${text}`).join('\n'));
    };
    return { value, getLocation, validate };
  }

  try {
    const values = constructFromEvents(parseEvents(source, { maxDepth: MAX_YAML_DEPTH }), {
      source,
      schema,
      maxAliases: MAX_YAML_ALIASES,
    });
    return values.map(createDocument);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw new InputError(`${file}:${(error.mark?.line ?? 0) + 1}: ${formatYamlError(error, source)}`);
  }
}

/** Names a no-break space in `source`. It comes from text that was copied from a web page, and an editor does not show it. */
export function formatYamlError({ reason }: YAMLException, source: string): string {
  const hint = source.includes('\u00A0')
    ? '. The text contains a no-break space (U+00A0): replace it with a space'
    : '';
  return `${formatExcerpt(reason.replace(TAG_OR_ALIAS_NAME, ''))}${hint}`;
}

/** Returns the offset of the deepest existing segment of the path. Its first segment is the document index. */
function findOffset(events: Event[], source: string, [documentIndex, ...path]: PropertyKey[]): number {
  const documentStarts = events.flatMap(({ type }, index) => (type === EVENT_ID.DOCUMENT ? index : []));
  let nodeIndex = (documentStarts[Number(documentIndex)] ?? 0) + 1;
  let offset = getStartOffset(events[nodeIndex]);
  for (const segment of path) {
    const children = listChildIndexes(events, nodeIndex);
    const isMapping = events[nodeIndex]?.type === EVENT_ID.MAPPING;
    const childIndex = children.findIndex((child, index) => {
      const event = events[child];
      if (!isMapping) return index === segment;
      return index % 2 === 0 && event?.type === EVENT_ID.SCALAR && getScalarValue(source, event) === segment;
    });
    if (childIndex < 0) break;
    offset = Math.max(offset, getStartOffset(events[children[childIndex] ?? nodeIndex]));
    nodeIndex = children[childIndex + Number(isMapping)] ?? nodeIndex;
  }
  return offset;
}

const isCollectionStart = (event?: Event): boolean =>
  event?.type === EVENT_ID.MAPPING || event?.type === EVENT_ID.SEQUENCE;

function listChildIndexes(events: Event[], parentIndex: number): number[] {
  const children = [];
  for (let index = parentIndex + 1, depth = Number(isCollectionStart(events[parentIndex])); depth > 0; index++) {
    const isCollectionEnd = events[index]?.type === EVENT_ID.POP;
    if (depth === 1 && !isCollectionEnd) children.push(index);
    depth += Number(isCollectionStart(events[index])) - Number(isCollectionEnd);
  }
  return children;
}

function getStartOffset(event?: Event): number {
  if (event && 'start' in event) return event.start;
  return event && 'valueStart' in event ? Math.max(event.valueStart, 0) : 0;
}
