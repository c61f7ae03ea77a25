// The HCL expressions that evaluate only some of their operands: a conditional, `try` and `can`.
import { InputError } from '../../../util/errors.ts';
import { getItems, isMissing, markUnknown, type UnknownValue, type Value } from '../../model/value.ts';
import { mergeAlternatives } from './alternatives.ts';
import { selectFallback } from './cluster-version.ts';
import { createBoolean, getBoolean, unifyType } from './convert.ts';
import { createHclError, findChild, listChildren, MAX_DEPTH, type Node } from './parser.ts';
import { preventAdditions } from './restrict.ts';
import { countEvaluation, type HclScope } from './scope.ts';
import { addTraits, type HclValue } from './traits.ts';

interface Evaluation {
  evaluateExpression: (node: Node | undefined, scope: HclScope) => HclValue;
  scope: HclScope;
  /** Names the whole expression. */
  cause: UnknownValue;
}

/** The conditions and results of `a ? b : c ? d : e`, in order. The grammar groups it to the left, and HCL to the right. */
function listOperands(node: Node, { source }: HclScope): Node[] {
  let operands = listChildren(node, 'expression');
  for (let inner; (inner = findChild(operands[0], 'conditional'));) {
    if (operands.length > 2 * MAX_DEPTH)
      throw createHclError(source, node, `an expression is nested more than ${MAX_DEPTH} levels deep`);
    operands = [...listChildren(inner, 'expression'), ...operands.slice(1)];
  }
  return operands;
}

/** A branch that is not selected only contributes its type, so an error in it is no failure. */
function evaluateUnselected(node: Node, { evaluateExpression, scope, cause }: Evaluation): HclValue {
  try {
    return evaluateExpression(node, { ...scope, attempt: undefined });
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return cause;
  }
}

function selectBranch(operands: Node[], evaluation: Evaluation): HclValue {
  const { evaluateExpression, scope, cause } = evaluation;
  const [conditionNode, trueNode, ...rest] = operands;
  const condition = evaluateExpression(conditionNode, scope);
  // The last operand is a result.
  if (!trueNode || isMissing(condition)) return condition;
  const isTrue = getBoolean(condition);
  if (isTrue === undefined) {
    const merged = mergeAlternatives([evaluateExpression(trueNode, scope), selectBranch(rest, evaluation)], cause);
    countEvaluation(scope, getItems(merged).length);
    return merged;
  }

  const selected = isTrue ? evaluateExpression(trueNode, scope) : selectBranch(rest, evaluation);
  const listOthers = (): HclValue[] =>
    (isTrue ? rest.filter((_, index) => index % 2 === 1 || index === rest.length - 1) : [trueNode]).map((node) =>
      evaluateUnselected(node, evaluation),
    );
  // An assumed condition only becomes true through an edit of the entry that it guards.
  if (condition.minorUse === 'assumed' && selected.minorUse !== 'assumed') return cause;
  const missingEntry =
    selected.kind === 'null' && condition.minorUse === 'shared' && listOthers().find((other) => isMissing(other));
  if (missingEntry) return markUnknown(missingEntry);
  const result: HclValue = unifyType(selectFallback(condition, selected), listOthers);
  return condition.minorUse === 'exact' ? addTraits(result, { minorUse: result.minorUse ?? 'exact' }) : result;
}

export const evaluateConditional = (node: Node, evaluation: Evaluation): Value =>
  preventAdditions(selectBranch(listOperands(node, evaluation.scope), evaluation));

/** An argument fails if any part of it does, even one that its result does not need. */
export function evaluateAttempts(
  name: 'try' | 'can',
  nodes: Node[],
  { evaluateExpression, scope, cause }: Evaluation,
): Value {
  let failure: HclValue = cause;
  for (const node of nodes) {
    const attempt = { mayFail: false };
    const value = evaluateExpression(node, { ...scope, attempt });
    if (isMissing(value)) {
      if (failure.minorUse !== 'shared') failure = value;
      continue;
    }
    if (attempt.mayFail) return name === 'try' && value.kind === 'unknown' ? value : cause;
    return name === 'try'
      ? selectFallback(failure, value)
      : addTraits(createBoolean(true), { minorUse: value.minorUse });
  }
  return name === 'try' ? failure : addTraits(createBoolean(false), { minorUse: failure.minorUse });
}
