// A block or a file as a map: each attribute is its value, and each type of nested block is a list of maps.
import {
  createList,
  createRecord,
  createUnknown,
  getItems,
  getString,
  transformChildren,
  type MapValue,
  nestLiteral,
  type Value,
} from '../../../domain/sources/value.ts';
import { appendAttribute, appendBlock, removeNode } from './edit.ts';
import { createMemberMap, evaluateExpression, listIterations } from './evaluate.ts';
import { markUncertain } from './operators.ts';
import { findAttribute, findChild, listLabels, listMembers, type Node } from './parser.ts';
import { extendScope, type Scope } from './scope.ts';

export function evaluateBody(container: Node, scope: Scope): MapValue {
  const attributes = listMembers(container, 'attribute').map((attribute): [string, () => Value] => [
    listLabels(attribute)[0] ?? '',
    () => evaluateExpression(findChild(attribute, 'expression'), scope),
  ]);
  const blocksByType = Map.groupBy(
    listMembers(container, 'block'),
    (block) => listLabels(block)[Number(isDynamic(block))] ?? '',
  );
  const blocks = [...blocksByType].map(([type, nodes]): [string, () => Value] => [
    type,
    () => (type === 'set' ? markDuplicates(evaluateBlocks(nodes, scope)) : evaluateBlocks(nodes, scope)),
  ]);
  return {
    ...createMemberMap([...attributes, ...blocks], () => scope.source.locate(container.startIndex)),
    insert: ([key = '', ...path], literal) => appendAttribute(scope, container, key, nestLiteral(path, literal)),
  };
}

/** `set` blocks are unordered, so it is not known which of two with the same `name` wins. */
function markDuplicates(blocks: Value): Value {
  const blocksByName = Map.groupBy(getItems(blocks), (block) => getString(block, 'name'));
  return transformChildren(blocks, (block) =>
    blocksByName.get(getString(block, 'name'))?.length === 1 ? block : markUncertain(block),
  );
}

const isDynamic = (block: Node): boolean => listLabels(block)[0] === 'dynamic';

/** Nothing is appended beside a `dynamic` block, because it could override what a caller passes through that block. */
function evaluateBlocks(blocks: Node[], scope: Scope): Value {
  const items = blocks.flatMap((block) =>
    isDynamic(block)
      ? expandDynamicBlock(block, scope)
      : { ...evaluateBody(block, scope), remove: () => removeNode(scope, block) },
  );
  const last = blocks.some(isDynamic) ? undefined : blocks.at(-1);
  return { ...createList(items, items[0]?.locate), append: last && ((literal) => appendBlock(scope, last, literal)) };
}

function expandDynamicBlock(block: Node, scope: Scope): Value[] {
  const name = findAttribute(block, 'iterator')?.text ?? listLabels(block)[1] ?? '';
  const [content = block] = listMembers(block, 'block');
  const iterations = listIterations(evaluateBody(block, scope).get('for_each') ?? createList([]));
  if (!iterations)
    return [markUncertain(evaluateBody(content, extendScope(scope, { [name]: createUnknown('an iterator') })))];
  return iterations.map(([key, value]) => ({
    ...evaluateBody(content, extendScope(scope, { [name]: createRecord({ key, value }) })),
    remove: value.remove,
  }));
}
