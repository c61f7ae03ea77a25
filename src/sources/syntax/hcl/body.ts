// A block or a file as a map: each attribute is its value, and each type of nested block is a list of maps.
import { createList, createRecord, markUnknown, type MapValue, nestLiteral, type Value } from '../../model/value.ts';
import { markDuplicates, markUncertain } from './alternatives.ts';
import { listIterations } from './convert.ts';
import { appendAttribute, appendBlock, removeHclNode } from './edit.ts';
import { createMemberMap, evaluateExpression } from './evaluate.ts';
import { findAttribute, findChild, listLabels, listMembers, type Node } from './parser.ts';
import { extendScope, type HclScope } from './scope.ts';
import { getCause } from './traits.ts';

export function evaluateBody(container: Node, scope: HclScope): MapValue {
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
    () => (/^set(?:_|$)/.test(type) ? markDuplicates(evaluateBlocks(nodes, scope)) : evaluateBlocks(nodes, scope)),
  ]);
  return {
    ...createMemberMap([...attributes, ...blocks], () => scope.source.locate(container.startIndex)),
    insert: ([key = '', ...path], literal) => appendAttribute(scope, container, key, nestLiteral(path, literal)),
  };
}

const isDynamic = (block: Node): boolean => listLabels(block)[0] === 'dynamic';

/** Nothing is appended beside a `dynamic` block, because it could override what a caller passes through that block. */
function evaluateBlocks(blocks: Node[], scope: HclScope): Value {
  const items = blocks.flatMap((block) =>
    isDynamic(block)
      ? expandDynamicBlock(block, scope)
      : { ...evaluateBody(block, scope), remove: () => removeHclNode(scope, block) },
  );
  const last = blocks.some(isDynamic) ? undefined : blocks.at(-1);
  return { ...createList(items, items[0]?.locate), append: last && ((literal) => appendBlock(scope, last, literal)) };
}

function expandDynamicBlock(block: Node, scope: HclScope): Value[] {
  const name = findAttribute(block, 'iterator')?.text ?? listLabels(block)[1] ?? '';
  const [content = block] = listMembers(block, 'block');
  const collection = evaluateBody(block, scope).get('for_each') ?? createList([]);
  const iterations = listIterations(collection);
  if (!iterations)
    return [
      markUncertain(
        evaluateBody(content, extendScope(scope, { [name]: markUnknown(collection) })),
        markUnknown(collection),
      ),
    ];
  return iterations.map(({ key, value, isUncertain }) => {
    const body = evaluateBody(content, extendScope(scope, { [name]: createRecord({ key, value }) }));
    return isUncertain ? markUncertain(body, getCause(value)) : { ...body, remove: value.remove };
  });
}
