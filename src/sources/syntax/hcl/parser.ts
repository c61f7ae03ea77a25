// This module holds the grammar, so it is imported only for a repository that has relevant HCL.
import grammarBytes from '@tree-sitter-grammars/tree-sitter-hcl/tree-sitter-hcl.wasm';
import { Language, type Node, Parser, type Tree } from 'web-tree-sitter';
import runtimeBytes from 'web-tree-sitter/web-tree-sitter.wasm';
import { createReadError, createSizeLimitError, InputError } from '../../../util/errors.ts';
import { createLocatedError, type SourceText } from '../../model/text.ts';

export type { Node };

/** Of expressions, and of the directives in a template. */
export const MAX_DEPTH = 200;
const MAX_LENGTH = 4 * 2 ** 20;
// A syntax tree is outside the JavaScript heap, and takes 50 to 270 bytes for each step of the parser.
const MAX_FILE_STEP_COUNT = 1_000_000;
const DEFAULT_MAX_TOTAL_STEP_COUNT = 6_000_000;
// Bounds the duration of a read, because a freed tree takes no memory.
const MAX_FREED_STEP_COUNT = 40_000_000;
const STEPS_PER_CALLBACK = 100;
// `Node.children` creates an object on the heap for each child.
const MAX_CHILD_COUNT = 50_000;

async function createParser(): Promise<Parser> {
  await Parser.init({ wasmBinary: runtimeBytes });
  return new Parser().setLanguage(await Language.load(grammarBytes));
}

let parserPromise: Promise<Parser> | undefined;
let parser: Parser | undefined;

/** Compiles the grammar. It must complete before any HCL is parsed. */
export async function loadHclParser(): Promise<void> {
  parser = await (parserPromise ??= createParser());
}

/** The result has `ERROR` nodes where `content` is invalid. `countSteps` returns true to cancel, which gives null. */
function parseHcl(content: string, countSteps?: () => boolean): Tree | null {
  if (!parser) throw new Error('loadHclParser has not completed.');
  const tree = parser.parse(content.replace(/^\uFEFF/, ' '), null, { progressCallback: countSteps });
  // Otherwise the next call would resume a cancelled parse.
  parser.reset();
  return tree;
}

/** Frees the syntax tree of `content` when `inspect` returns, so its result must not hold a node. */
export function inspectHcl<Result>(content: string, inspect: (root: Node) => Result): Result {
  const tree = parseHcl(content);
  if (!tree) throw new Error('The HCL parser returned no tree.');
  using _ = { [Symbol.dispose]: () => tree.delete() };
  return inspect(tree.rootNode);
}

const rootsByText = new WeakMap<SourceText, Node | InputError>();

/** The state of the `limitParserSteps` call in progress. */
let usage: ParserUsage | undefined;

interface ParserUsage {
  /** Of the syntax trees that are in memory. */
  stepCount: number;
  maxStepCount: number;
  freedStepCount: number;
  /** Parsed since the last call of `finishEntryPoint`. */
  recentTrees: { text: SourceText; tree: Tree; stepCount: number }[];
  freedTexts: WeakSet<SourceText>;
  error?: InputError;
}

/** Throws if the files that `action` parses together exceed `maxStepCount`, even if `action` catches that error. */
export function limitParserSteps<Result>(action: () => Result, maxStepCount = DEFAULT_MAX_TOTAL_STEP_COUNT): Result {
  usage = { stepCount: 0, maxStepCount, freedStepCount: 0, recentTrees: [], freedTexts: new WeakSet() };
  using _ = { [Symbol.dispose]: () => void (usage = undefined) };
  const result = action();
  if (usage.error) throw usage.error;
  return result;
}

/**
 * Unless `isSelected`, frees the entry point's syntax trees, so its values must not be read again. A file that has been
 * parsed twice is kept, because it is shared.
 */
export function finishEntryPoint(isSelected: boolean): void {
  for (const { text, tree, stepCount } of usage?.recentTrees.splice(0) ?? []) {
    if (!usage || isSelected || usage.freedTexts.has(text)) continue;
    tree.delete();
    rootsByText.delete(text);
    usage.freedTexts.add(text);
    usage.stepCount -= stepCount;
    usage.freedStepCount += stepCount;
    if (usage.freedStepCount > MAX_FREED_STEP_COUNT)
      usage.error ??= createReadError(
        text.locate(0)?.path ?? 'a template',
        `the HCL files of other paths together exceed the limit of ${MAX_FREED_STEP_COUNT} parser steps`,
      );
  }
}

/** Skips each subtree that is too small to hold a node with more than `MAX_CHILD_COUNT` children. */
function findOversizedNode(tree: Tree): Node | undefined {
  const cursor = tree.walk();
  using _ = { [Symbol.dispose]: () => cursor.delete() };
  for (;;) {
    const node = cursor.currentNode;
    if (node.childCount > MAX_CHILD_COUNT) return node;
    if (node.descendantCount > MAX_CHILD_COUNT && cursor.gotoFirstChild()) continue;
    while (!cursor.gotoNextSibling()) if (!cursor.gotoParent()) return undefined;
  }
}

function parseWithinLimits(text: SourceText): Node | InputError {
  const path = text.locate(0)?.path ?? 'a template';
  if (text.value.length > MAX_LENGTH) return createReadError(path, createSizeLimitError(MAX_LENGTH));
  if (usage?.error) return usage.error;
  const maxStepCount = Math.min(MAX_FILE_STEP_COUNT, usage ? usage.maxStepCount - usage.stepCount : Infinity);
  let stepCount = 0;
  const tree = parseHcl(text.value, () => (stepCount += STEPS_PER_CALLBACK) > maxStepCount);
  if (tree) {
    if (usage) usage.stepCount += stepCount;
    usage?.recentTrees.push({ text, tree, stepCount });
    const oversizedNode = findOversizedNode(tree);
    return oversizedNode
      ? createHclError(text, oversizedNode, `a block or an expression has more than ${MAX_CHILD_COUNT} elements`)
      : tree.rootNode;
  }
  if (!usage || maxStepCount === MAX_FILE_STEP_COUNT)
    return createReadError(path, `its HCL exceeds the limit of ${MAX_FILE_STEP_COUNT} parser steps`);
  usage.error = createReadError(path, `the HCL files together exceed the limit of ${usage.maxStepCount} parser steps`);
  return usage.error;
}

export function parseHclFile(text: SourceText): Node {
  const root = rootsByText.getOrInsertComputed(text, parseWithinLimits);
  if (root instanceof InputError) throw root;
  return root;
}

export const createHclError = (text: SourceText, node: Node, message: string): InputError =>
  createLocatedError(text.locate(node.startIndex), message);

export function assertValidHcl(text: SourceText): void {
  let node = parseHclFile(text);
  if (!node.hasError) return;
  for (let child: Node | undefined = node; child; child = node.children.find(({ hasError }) => hasError)) node = child;
  throw createHclError(text, node, 'invalid HCL syntax');
}

/** The children of `node` that have one of `types`. */
export const listChildren = (node: Node | undefined, ...types: string[]): Node[] =>
  node?.children.filter(({ type }) => types.includes(type)) ?? [];

export const findChild = (node: Node | undefined, type: string): Node | undefined => listChildren(node, type)[0];

/** The attributes or the blocks directly inside a file or a block. */
export const listMembers = (node: Node, type: 'attribute' | 'block'): Node[] =>
  listChildren(findChild(node, 'body'), type);

/** The expression of the attribute `name` directly inside `block`. */
export const findAttribute = (block: Node, name: string): Node | undefined =>
  findChild(
    listMembers(block, 'attribute').find((attribute) => listLabels(attribute)[0] === name),
    'expression',
  );

/** A block's type and labels, or an attribute's name. */
export const listLabels = (node: Node): string[] =>
  listChildren(node, 'identifier', 'string_lit').map(({ text }) => text.replaceAll('"', ''));
