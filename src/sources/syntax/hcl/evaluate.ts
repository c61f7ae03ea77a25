// Evaluates HCL expressions as far as the repository determines them.
import { formatExcerpt } from '../../../util/text.ts';
import { sliceText, UNKNOWN } from '../../model/text.ts';
import {
  createLazyMap,
  createList,
  createMap,
  createString,
  createUnknown,
  getEntries,
  getString,
  getText,
  isMissing,
  isUnknown,
  type UnknownValue,
  type Literal,
  type MapValue,
  nestLiteral,
  type Value,
} from '../../model/value.ts';
import { markUncertain, markUnordered } from './alternatives.ts';
import { isClusterVersion, resolveClusterVersion } from './cluster-version.ts';
import { evaluateAttempts, evaluateConditional } from './control-flow.ts';
import { convertToNumber, createBoolean, getBoolean, listIterations } from './convert.ts';
import { appendElement, formatAttribute, formatLiteral, removeHclNode, replaceHclNode } from './edit.ts';
import { applyBinaryOperator, getElement } from './operators.ts';
import { createHclError, findChild, listChildren, MAX_DEPTH, type Node } from './parser.ts';
import { countEvaluation, extendScope, type HclScope } from './scope.ts';
import { evaluateString } from './strings.ts';
import { addTraits, combineMinorUses, type HclValue } from './traits.ts';

const OPERATOR = /^(?:[-+*/%<>]|[<>=!]=|&&|\|\|)$/;

// The depth of the evaluation in progress. It spans files and modules, so it also ends a reference cycle.
let depth = 0;

export function evaluateExpression(node: Node | undefined, scope: HclScope): HclValue {
  if (!node) return createUnknown('a missing expression');
  if (depth === MAX_DEPTH)
    throw createHclError(
      scope.source,
      node,
      `an expression refers to itself, or is nested more than ${MAX_DEPTH} levels deep`,
    );
  if (node.type === 'expression') countEvaluation(scope);
  depth++;
  try {
    return node.hasError ? createUnknownExpression([node], scope) : evaluateTerms(listSyntax(node), scope);
  } finally {
    depth--;
  }
}

const listSyntax = (node: Node): Node[] => node.children.filter(({ type }) => type !== 'comment');

/** Quotes the start of the expression that `nodes` form. */
function createUnknownExpression(nodes: Node[], { source }: HclScope): UnknownValue {
  const [start = 0, end = 0] = [nodes[0]?.startIndex, nodes.at(-1)?.endIndex];
  const excerpt = formatExcerpt(source.value.slice(start, Math.min(end, start + 200)), 80);
  return createUnknown(`the expression ${excerpt}`, () => source.locate(start));
}

/** Evaluates a term and the accessors that follow it, which the grammar lists as siblings. */
function evaluateTerms(nodes: Node[], scope: HclScope): HclValue {
  const cause = createUnknownExpression(nodes, scope);
  const [term, ...accessors] = nodes.filter(({ type }) => type !== '(' && type !== ')');
  if (!term) return cause;
  const isReference = term.type === 'variable_expr';
  let value: HclValue = evaluateTerm(term, scope, cause) ?? cause;
  for (const accessor of accessors) {
    if (scope.attempt && value.isUncertain) scope.attempt.mayFail = true;
    if (value.kind === 'unknown') break;
    const collectionName = createUnknownExpression(nodes.slice(0, nodes.indexOf(accessor)), scope).description;
    const key = evaluateKey(accessor, scope);
    value = key ? getElement(value, key, { minor: scope.minor, collectionName, cause }) : cause;
  }
  if (isReference && isClusterVersion(nodes.map(({ text }) => text).join('')) && !(scope.attempt && isMissing(value)))
    return resolveClusterVersion(value, scope.minor);
  if (scope.attempt && (value.isUncertain || (isReference ? value.kind === 'unknown' : isUnknown(value))))
    scope.attempt.mayFail = true;
  if (value.kind !== 'unknown' || value.locate()) return value;
  // An unknown value is described by the innermost expression that is written in the repository.
  const isInput = isReference && !/^(?:var|local|terraform)$/.test(term.text);
  return addTraits({ ...value, description: cause.description, locate: cause.locate }, { isInput });
}

/** Undefined for a splat. */
function evaluateKey(accessor: Node, scope: HclScope): Value | undefined {
  if (accessor.type === 'splat') return undefined;
  const expression = findChild(findChild(accessor, 'new_index'), 'expression');
  return expression ? evaluateExpression(expression, scope) : createString(accessor.text.replace('.', '').trim());
}

function evaluateTerm(node: Node, scope: HclScope, cause: UnknownValue): Value | undefined {
  const { source } = scope;
  const evaluate = (expression?: Node): Value => evaluateExpression(expression, scope);
  const expressions = listChildren(node, 'expression');
  const sourceFields = {
    locate: () => source.locate(node.startIndex),
    replace: (literal: Literal) => replaceHclNode(scope, node, literal),
  };

  switch (node.type) {
    case 'expression':
    case 'literal_value':
    case 'template_expr':
    case 'collection_value':
    case 'operation':
    case 'for_expr':
      return evaluate(node);
    case 'null_lit':
      return { kind: 'null', ...sourceFields };
    case 'numeric_lit':
      return convertToNumber({
        kind: 'number',
        text: sliceText(source, node.startIndex, node.endIndex),
        ...sourceFields,
      });
    case 'bool_lit':
      return { kind: 'boolean', text: sliceText(source, node.startIndex, node.endIndex), ...sourceFields };
    case 'string_lit':
      return { ...evaluateString(source, node, evaluate), ...sourceFields };
    case 'quoted_template':
    case 'heredoc_template':
      return evaluateString(source, node, evaluate);
    case 'variable_expr':
      return scope.resolveName(node.text) ?? createUnknown('a reference');
    case 'tuple': {
      const items = expressions.map((item) => ({ ...evaluate(item), remove: () => removeHclNode(scope, item) }));
      return addTraits(
        {
          ...createList(items, sourceFields.locate),
          append: (literal) => appendElement(scope, node, expressions, formatLiteral(scope, literal)),
        },
        { type: 'structure' },
      );
    }
    case 'object': {
      const map = createLazyMap(() => evaluateObject(node, scope));
      // An error in any attribute makes the attempt fail.
      if (scope.attempt) getEntries(map);
      return addTraits({ ...map, locate: sourceFields.locate }, { type: 'structure' });
    }
    case 'function_call':
      return evaluateCall(node, scope, cause);
    case 'conditional':
      return evaluateConditional(node, { evaluateExpression, scope, cause });
    case 'unary_operation':
    case 'binary_operation':
      return evaluateOperation(listSyntax(node), scope);
    case 'for_tuple_expr':
    case 'for_object_expr':
      return evaluateForExpression(node, scope, cause);
    default:
      return undefined;
  }
}

function evaluateCall(node: Node, scope: HclScope, cause: UnknownValue): Value | undefined {
  const name = findChild(node, 'identifier')?.text ?? '';
  const argumentsNode = findChild(node, 'function_arguments');
  const expressions = listChildren(argumentsNode, 'expression');
  if (findChild(argumentsNode, 'ellipsis')) return undefined;
  if (name === 'try' || name === 'can')
    return evaluateAttempts(name, expressions, { evaluateExpression, scope, cause });
  if (!Object.hasOwn(scope.functions, name)) return undefined;
  const args = expressions.map((expression) => evaluateExpression(expression, scope));
  const result: HclValue | undefined =
    (scope.attempt && args.find(isMissing)) ?? scope.functions[name]?.(args, scope, cause);
  return result?.kind === 'string' || result?.kind === 'boolean'
    ? addTraits(result, { minorUse: combineMinorUses([result, ...args]) })
    : result;
}

function evaluateOperation(nodes: Node[], scope: HclScope): Value | undefined {
  const index = nodes.findIndex(({ type }) => type === '!' || OPERATOR.test(type));
  const [operator = '', right] = [nodes[index]?.type, evaluateTerms(nodes.slice(index + 1), scope)];
  if (index > 0) return applyBinaryOperator(operator, evaluateTerms(nodes.slice(0, index), scope), right);
  if (operator === '-')
    return right.kind === 'number' ? convertToNumber(createString(`-${right.text.value}`)) : undefined;
  const operand = getBoolean(right);
  return operand === undefined ? undefined : addTraits(createBoolean(!operand), { minorUse: right.minorUse });
}

/** A map of `entries`, each evaluated at its first access, because most of a module does not concern the autoscaler. */
export function createMemberMap(entries: [key: string, evaluate: () => Value][], locate?: Value['locate']): MapValue {
  const evaluators = new Map(entries);
  if (entries.some(([key]) => key.includes(UNKNOWN)))
    return createMap(
      entries.map(([key, evaluate]) => [key, evaluate()]),
      locate,
    );
  const values = new Map<string, Value | undefined>();
  return {
    ...createMap([], locate),
    listKeys: () => [...evaluators.keys()],
    get: (key) => values.getOrInsertComputed(key, () => evaluators.get(key)?.()),
  };
}

function evaluateObject(node: Node, scope: HclScope): MapValue {
  const elements = listChildren(node, 'object_elem');
  const entries = elements.map((element): [string, () => Value] => {
    const [keyNode = element, valueNode] = listChildren(element, 'expression');
    const isIdentifier = /^[a-z_][\w-]*$/i.test(keyNode.text);
    const key = isIdentifier
      ? sliceText(scope.source, keyNode.startIndex, keyNode.endIndex)
      : getText(evaluateExpression(keyNode, scope));
    return [
      key?.value ?? UNKNOWN,
      () => ({ ...evaluateExpression(valueNode, scope), key, remove: () => removeHclNode(scope, element) }),
    ];
  });
  return {
    ...createMemberMap(entries),
    insert: ([key = '', ...path], literal) =>
      appendElement(scope, node, elements, formatAttribute(scope, key, nestLiteral(path, literal))),
  };
}

function evaluateForExpression(node: Node, scope: HclScope, cause: UnknownValue): Value | undefined {
  const intro = findChild(node, 'for_intro');
  const [valueName = '', keyName = ''] = listChildren(intro, 'identifier')
    .map(({ text }) => text)
    .toReversed();
  const conditionNode = findChild(findChild(node, 'for_cond'), 'expression');
  const collection = evaluateExpression(findChild(intro, 'expression'), scope);
  if (collection.kind !== 'list' && collection.kind !== 'map') return isMissing(collection) ? collection : undefined;
  const iterations = listIterations(collection);
  if (!iterations || findChild(node, 'ellipsis')) return undefined;

  const rows: Value[][] = [];
  for (const { key, value, isUncertain } of iterations) {
    const rowScope = extendScope(scope, { [keyName]: key, [valueName]: value });
    const isIncluded = conditionNode ? getBoolean(evaluateExpression(conditionNode, rowScope)) : true;
    if (isIncluded === undefined) return undefined;
    if (!isIncluded) continue;
    const results = listChildren(node, 'expression').map((result) => evaluateExpression(result, rowScope));
    rows.push(
      results.map((result, index) =>
        isUncertain && index === results.length - 1 ? markUncertain(result, cause) : result,
      ),
    );
  }
  if (node.type === 'for_tuple_expr') {
    const tuple = addTraits(createList(rows.flat(), cause.locate), { type: 'structure' });
    return collection.isUnordered ? markUnordered(tuple) : tuple;
  }
  const entries = rows.map(([key, value]) => [getString(key) ?? UNKNOWN, value] as const);
  // A duplicate key is an error, unless only one of the two rows exists.
  const knownKeys = entries.map(([key]) => key).filter((key) => !key.includes(UNKNOWN));
  return new Set(knownKeys).size < knownKeys.length ? undefined : addTraits(createMap(entries), { type: 'structure' });
}
