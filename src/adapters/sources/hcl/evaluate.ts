// Evaluates HCL expressions as far as the repository determines them.
import { sliceText, UNKNOWN } from '../../../domain/sources/text.ts';
import {
  createLazyMap,
  createList,
  createMap,
  createString,
  createUnknown,
  getEntries,
  getItems,
  getString,
  getText,
  isMissing,
  isUnknown,
  type Literal,
  type MapValue,
  nestLiteral,
  type Value,
} from '../../../domain/sources/value.ts';
import { formatExcerpt } from '../../../util/text.ts';
import { isClusterVersion, resolveClusterVersion } from './cluster-version.ts';
import { appendElement, formatAttribute, formatLiteral, removeNode, replaceNode } from './edit.ts';
import {
  applyBinaryOperator,
  createBoolean,
  createNumber,
  getBoolean,
  getElement,
  mergeBranches,
} from './operators.ts';
import { createHclError, findChild, listChildren, MAX_DEPTH, type Node } from './parser.ts';
import { preventAdditions } from './restrict.ts';
import { countEvaluation, extendScope, type Scope } from './scope.ts';
import { evaluateString } from './strings.ts';

const OPERATOR = /^(?:[-+*/%<>]|[<>=!]=|&&|\|\|)$/;

// The depth of the evaluation in progress. It spans files and modules, so it also ends a reference cycle.
let depth = 0;

export function evaluateExpression(node: Node | undefined, scope: Scope): Value {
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
    return evaluateTerms(node.hasError ? [] : listSyntax(node), scope) ?? createUnknownExpression(node, scope);
  } finally {
    depth--;
  }
}

const listSyntax = (node: Node): Node[] => node.children.filter(({ type }) => type !== 'comment');

const createUnknownExpression = (node: Node, { source }: Scope): Value =>
  createUnknown(`the expression ${formatExcerpt(node.text, 80)}`, () => source.locate(node.startIndex));

/** Evaluates a term and the accessors that follow it, which the grammar lists as siblings. */
function evaluateTerms(nodes: Node[], scope: Scope): Value | undefined {
  const [term, ...accessors] = nodes.filter(({ type }) => type !== '(' && type !== ')');
  if (!term) return undefined;
  const value = accessors.reduce(
    (parent, accessor) => parent && applyAccessor(parent, accessor, scope),
    evaluateTerm(term, scope),
  );
  if (term.type === 'variable_expr' && isClusterVersion(nodes.map(({ text }) => text).join('')))
    return resolveClusterVersion(value, scope.minor);
  // An unknown value is described by the innermost expression that is written in the repository.
  return value?.kind === 'unknown' && !isMissing(value) && !value.locate() ? undefined : value;
}

function applyAccessor(parent: Value, accessor: Node, scope: Scope): Value | undefined {
  if (parent.kind === 'unknown') return parent;
  if (accessor.type === 'splat') return undefined;
  const expression = findChild(findChild(accessor, 'new_index'), 'expression');
  return getElement(
    parent,
    expression ? evaluateExpression(expression, scope) : createString(accessor.text.replace('.', '').trim()),
    scope.minor,
  );
}

function evaluateTerm(node: Node, scope: Scope): Value | undefined {
  const { source } = scope;
  const evaluate = (expression?: Node): Value => evaluateExpression(expression, scope);
  const expressions = listChildren(node, 'expression');
  const sourceFields = {
    locate: () => source.locate(node.startIndex),
    replace: (literal: Literal) => replaceNode(scope, node, literal),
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
    case 'bool_lit':
      return {
        kind: node.type === 'bool_lit' ? 'boolean' : 'number',
        text: sliceText(source, node.startIndex, node.endIndex),
        ...sourceFields,
      };
    case 'string_lit':
      return { ...evaluateString(source, node, evaluate), ...sourceFields };
    case 'quoted_template':
    case 'heredoc_template':
      return evaluateString(source, node, evaluate);
    case 'variable_expr':
      return scope.resolveName(node.text);
    case 'tuple': {
      const items = expressions.map((item) => ({ ...evaluate(item), remove: () => removeNode(scope, item) }));
      return {
        ...createList(items, sourceFields.locate),
        append: (literal) => appendElement(scope, node, expressions, formatLiteral(scope, literal)),
      };
    }
    case 'object':
      return { ...createLazyMap(() => evaluateObject(node, scope)), locate: sourceFields.locate };
    case 'function_call': {
      const name = findChild(node, 'identifier')?.text ?? '';
      const argumentsNode = findChild(node, 'function_arguments');
      if (!Object.hasOwn(scope.functions, name) || findChild(argumentsNode, 'ellipsis')) return undefined;
      return scope.functions[name]?.(listChildren(argumentsNode, 'expression').map(evaluate), scope);
    }
    case 'conditional': {
      const condition = getBoolean(evaluate(expressions[0]));
      if (condition !== undefined) return preventAdditions(evaluate(expressions[condition ? 1 : 2]));
      const merged = mergeBranches(evaluate(expressions[1]), evaluate(expressions[2]));
      countEvaluation(scope, getItems(merged).length);
      return merged;
    }
    case 'unary_operation':
    case 'binary_operation':
      return evaluateOperation(listSyntax(node), scope);
    case 'for_tuple_expr':
    case 'for_object_expr':
      return evaluateFor(node, scope);
    default:
      return undefined;
  }
}

function evaluateOperation(nodes: Node[], scope: Scope): Value | undefined {
  const evaluateOperand = (terms: Node[]): Value => evaluateTerms(terms, scope) ?? createUnknown('an operand');
  if (nodes[0]?.type === '!') {
    const operand = getBoolean(evaluateOperand(nodes.slice(1)));
    return operand === undefined ? undefined : createBoolean(!operand);
  }
  const index = nodes.findIndex(({ type }) => OPERATOR.test(type));
  return applyBinaryOperator(
    nodes[index]?.type ?? '',
    evaluateOperand(nodes.slice(0, index)),
    evaluateOperand(nodes.slice(index + 1)),
  );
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

function evaluateObject(node: Node, scope: Scope): MapValue {
  const elements = listChildren(node, 'object_elem');
  const entries = elements.map((element): [string, () => Value] => {
    const [keyNode = element, valueNode] = listChildren(element, 'expression');
    const isIdentifier = /^[\w-]+$/.test(keyNode.text);
    const key = isIdentifier
      ? sliceText(scope.source, keyNode.startIndex, keyNode.endIndex)
      : getText(evaluateExpression(keyNode, scope));
    return [
      key?.value ?? UNKNOWN,
      () => ({ ...evaluateExpression(valueNode, scope), key, remove: () => removeNode(scope, element) }),
    ];
  });
  return {
    ...createMemberMap(entries),
    insert: ([key = '', ...path], literal) =>
      appendElement(scope, node, elements, formatAttribute(scope, key, nestLiteral(path, literal))),
  };
}

/** The keys and values over which `for` and `for_each` iterate. Undefined if `collection` is unknown. */
export function listIterations(collection: Value): [key: Value, value: Value][] | undefined {
  if (collection.kind === 'list') return collection.listItems().map((item, index) => [createNumber(index), item]);
  return isUnknown(collection)
    ? undefined
    : getEntries(collection).map(([key, value]) => [createString(value.key?.value === key ? value.key : key), value]);
}

function evaluateFor(node: Node, scope: Scope): Value | undefined {
  const intro = findChild(node, 'for_intro');
  const [valueName = '', keyName = ''] = listChildren(intro, 'identifier')
    .map(({ text }) => text)
    .toReversed();
  const conditionNode = findChild(findChild(node, 'for_cond'), 'expression');
  const rows = listIterations(evaluateExpression(findChild(intro, 'expression'), scope))?.map(([key, value]) => {
    const rowScope = extendScope(scope, { [keyName]: key, [valueName]: value });
    const isIncluded = conditionNode ? getBoolean(evaluateExpression(conditionNode, rowScope)) : true;
    return {
      isIncluded,
      results: isIncluded ? listChildren(node, 'expression').map((result) => evaluateExpression(result, rowScope)) : [],
    };
  });
  if (!rows || rows.some(({ isIncluded }) => isIncluded === undefined)) return undefined;
  if (node.type === 'for_tuple_expr') return createList(rows.flatMap(({ results }) => results));
  if (findChild(node, 'ellipsis')) return undefined;
  return createMap(rows.map(({ results: [key, value] }) => [getString(key) ?? UNKNOWN, value]));
}
