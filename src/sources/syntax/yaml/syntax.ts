// Parses YAML into a tree of source ranges.
import { COLLECTION_STYLE, type Event, EVENT_ID, parseEvents, SCALAR_STYLE, YAMLException } from 'js-yaml';
import type { InputError } from '../../../util/errors.ts';
import { formatYamlError, MAX_YAML_DEPTH } from '../../../util/yaml.ts';
import { createLocatedError, type SourceText, substituteText } from '../../model/text.ts';
import { findLineStart, matchAt } from '../lines.ts';

export interface YamlNode {
  event: Event;
  start: number;
  end: number;
  /** A mapping's children alternate between keys and values. */
  children: YamlNode[];
  /** The node that an alias refers to. */
  target?: YamlNode;
  /** True if an alias refers to this node. */
  isAliased?: boolean;
}

export interface YamlTree {
  /** The text that the offsets refer to. */
  text: SourceText;
  roots: YamlNode[];
}

// Each repair parses the document again.
const MAX_REPAIR_COUNT = 200;
const MAX_ALIASED_NODE_COUNT = 50_000;
// In a plain scalar, this was meant as indentation or as the separator after `:` or `-`.
const NO_BREAK_SEPARATOR = /(?<=^[ \t]*-?|: *)\u00A0/m;
const FLOW_END = /(?:[\s,]|#.*$)*[\]}]/my;
const NO_CHILDREN: YamlNode[] = [];

export const isFlowCollection = ({ event }: YamlNode): boolean =>
  'start' in event && event.style === COLLECTION_STYLE.FLOW;

const createSyntaxError = (text: SourceText, offset: number, message: string): InputError =>
  createLocatedError(text.locate(offset), message);

/** Kubernetes tools allow any indentation inside brackets and quotes. Such a line is indented in the parsed text only. */
export function parseYamlTree(source: SourceText): YamlTree {
  for (let text = source, repairCount = 0; ; repairCount++) {
    try {
      return { text, roots: buildNodes(text, parseEvents(text.value, { maxDepth: MAX_YAML_DEPTH })) };
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      const offset = error.mark?.position ?? 0;
      const lineStart = findLineStart(text.value, offset);
      if (error.reason !== 'deficient indentation' || offset === text.value.length || repairCount === MAX_REPAIR_COUNT)
        throw createSyntaxError(text, offset, formatYamlError(error, text.value));
      text = substituteText(text, [{ start: lineStart, end: lineStart, text: ' '.repeat(MAX_YAML_DEPTH) }]);
    }
  }
}

function buildNodes(text: SourceText, events: Event[]): YamlNode[] {
  const source = text.value;
  const anchors = new Map<string, YamlNode>();
  let eventIndex = 0;
  let aliasedNodeCount = 0;

  function countAliasedNodes(node: YamlNode, offset: number): void {
    if (++aliasedNodeCount > MAX_ALIASED_NODE_COUNT)
      throw createSyntaxError(text, offset, `the aliases expand to more than ${MAX_ALIASED_NODE_COUNT} nodes`);
    for (const child of (node.target ?? node).children) countAliasedNodes(child, offset);
  }

  function buildChildren(start: number, isMapping: boolean): YamlNode[] {
    const children: YamlNode[] = [];
    for (let event = events[eventIndex++]; event && event.type !== EVENT_ID.POP; event = events[eventIndex++]) {
      const previousEnd = children.at(-1)?.end ?? start;
      const indicator = isMapping && children.length % 2 === 1 ? /\s*:/y : /(?:\s|#.*$)*-/my;
      const node = buildNode(event, () => previousEnd + matchAt(source, previousEnd, indicator).length);
      if ('tagStart' in event && event.anchorStart >= 0)
        anchors.set(source.slice(event.anchorStart, event.anchorEnd), node);
      children.push(node);
    }
    return children;
  }

  /** An empty scalar has no range of its own, so it is placed after its `:` or `-`. */
  function buildNode(event: Event, getEmptyOffset: () => number): YamlNode {
    if (event.type === EVENT_ID.ALIAS) {
      const name = source.slice(event.anchorStart, event.anchorEnd);
      const target = anchors.get(name);
      if (!target) throw createSyntaxError(text, event.anchorStart, 'an alias has no anchor before it');
      countAliasedNodes(target, event.anchorStart);
      target.isAliased = true;
      return { event, start: event.anchorStart - 1, end: event.anchorEnd, children: NO_CHILDREN, target };
    }
    if (event.type === EVENT_ID.SCALAR) {
      const { valueStart, valueEnd, style } = event;
      if (valueStart < 0) return { event, start: getEmptyOffset(), end: getEmptyOffset(), children: NO_CHILDREN };
      const spaceIndex =
        style === SCALAR_STYLE.PLAIN ? source.slice(valueStart, valueEnd).search(NO_BREAK_SEPARATOR) : -1;
      if (spaceIndex >= 0)
        throw createSyntaxError(
          text,
          valueStart + spaceIndex,
          'a no-break space (U+00A0) is not YAML whitespace: replace it with a space',
        );
      const quoteLength = Number(style === SCALAR_STYLE.SINGLE_QUOTED || style === SCALAR_STYLE.DOUBLE_QUOTED);
      let end = valueEnd + quoteLength;
      while (/\s/.test(source[end - 1] ?? '')) end--;
      return { event, start: valueStart - quoteLength, end, children: NO_CHILDREN };
    }
    const start = 'start' in event ? event.start : 0;
    const children = buildChildren(start, event.type === EVENT_ID.MAPPING);
    const node = { event, start, end: children.at(-1)?.end ?? start + 1, children };
    if (isFlowCollection(node)) node.end += matchAt(source, node.end, FLOW_END).length;
    return node;
  }

  return buildChildren(0, false).flatMap(({ children }) => children);
}
