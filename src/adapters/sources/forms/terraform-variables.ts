// Which literal gives a Terraform variable its value: a caller's argument, a tfvars line, its default or its type's.
import type { EditOptions } from '../../../domain/sources/text.ts';
import {
  addOverride,
  createUnknown,
  ENCODED_YAML,
  getPath,
  getString,
  isAbsent,
  NULL_VALUE,
  type Literal,
  nestLiteral,
  setPath,
  transformChildren,
  type Value,
} from '../../../domain/sources/value.ts';
import { evaluateBody } from '../hcl/body.ts';
import { isClusterVersion, isMinor } from '../hcl/cluster-version.ts';
import { createMemberMap, evaluateExpression } from '../hcl/evaluate.ts';
import { findAttribute, findChild, listChildren, listLabels, type Node } from '../hcl/parser.ts';
import { restrictEdits } from '../hcl/restrict.ts';
import type { Scope } from '../hcl/scope.ts';

/** `inputs` holds the arguments of the module's call, or a root module's tfvars. */
export function evaluateVariable(block: Node, moduleScope: Scope, inputs: Value): Value {
  const scope = { ...moduleScope, allowsFunctions: false };
  const [, name = ''] = listLabels(block);
  const body = evaluateBody(block, scope);
  const input = getPath(inputs, name);
  const passInput = (literal: Literal): EditOptions => setPath(inputs, [name], literal);
  const isInputUsed = input && (!isAbsent(input) || getString(body, 'nullable') !== 'false');
  const defaultValue = body.get('default');
  // A caller elsewhere passes its own cluster's version.
  if (!isInputUsed && isClusterVersion(name) && isMinor(getString(defaultValue)))
    return createUnknown(`the variable ${name}`, body.locate);
  const value = isInputUsed ? input : defaultValue && makeOverridable(defaultValue, passInput);
  const type = findAttribute(block, 'type');
  const typedValue = applyTypeDefaults(type, value, scope, passInput);
  return typedValue
    ? restrictEdits(typedValue, (path, literal) => literal === undefined || canAdd(type, path, literal))
    : createUnknown(`the variable ${name}, which has no value in the repository`, body.locate);
}

/** An argument replaces a whole default, so only a scalar or an empty collection can be overridden in part. */
export function makeOverridable(value: Value, passInput: (literal: Literal) => EditOptions): Value {
  if (value.kind === 'list' && value.listItems().length === 0)
    return { ...value, append: (item) => [...(value.append?.(item) ?? []), ...passInput([item])] };
  if (value.kind === 'map' && value.listKeys().length > 0) return value;
  return addOverride(value, (path, literal) => passInput(nestLiteral(path, literal)));
}

function parseTypeCall(type: Node | undefined): [name: string | undefined, ...args: Node[]] {
  const call = findChild(type, 'function_call');
  return [findChild(call, 'identifier')?.text, ...listChildren(findChild(call, 'function_arguments'), 'expression')];
}

const listAttributeTypes = (object: Node | undefined): [key: string, type: Node | undefined][] =>
  listChildren(findChild(findChild(object, 'collection_value'), 'object'), 'object_elem').map((element) => {
    const [key, type] = listChildren(element, 'expression');
    return [key?.text.replaceAll('"', '') ?? '', type];
  });

const isScalar = (literal: Literal): boolean =>
  literal === null || typeof literal !== 'object' || ENCODED_YAML in literal;

/** True if a value of `type` still has that type with `literal` at `path`. */
function canAdd(type: Node | undefined, path: string[], literal: Literal): boolean {
  const [name, argument] = parseTypeCall(type);
  const [key, ...rest] = path;
  if (name === 'optional') return canAdd(argument, path, literal);
  if (name === undefined) return !type || type.text === 'any' || (key === undefined && isScalar(literal));
  const attributes = name === 'object' ? new Map(listAttributeTypes(argument)) : undefined;
  if (key === undefined) {
    const entries: [string, Literal][] = Object.entries(literal ?? {});
    const missingTypes = [...(attributes ?? [])].filter(
      ([attribute]) => !entries.some(([other]) => other === attribute),
    );
    return (
      !isScalar(literal) &&
      missingTypes.every(([, missingType]) => parseTypeCall(missingType)[0] === 'optional') &&
      entries.every(([childKey, child]) => canAdd(type, [childKey], child))
    );
  }
  if (attributes) return attributes.has(key) && canAdd(attributes.get(key), rest, literal);
  // The elements of a collection of `any` must all have one type.
  return argument?.text === 'any' ? rest.length === 0 && isScalar(literal) : canAdd(argument, rest, literal);
}

/** Fills in the defaults of `optional()`. An object that no caller gives still has those. */
function applyTypeDefaults(
  type: Node | undefined,
  value: Value | undefined,
  scope: Scope,
  assign: (literal: Literal) => EditOptions,
): Value | undefined {
  const [name, argument, defaultNode] = parseTypeCall(type);
  if (name === 'optional') {
    const fallback = defaultNode
      ? makeOverridable(evaluateExpression(defaultNode, scope), assign)
      : addOverride(NULL_VALUE, (_, literal) => assign(literal));
    return applyTypeDefaults(argument, isAbsent(value) ? fallback : value, scope, assign);
  }
  if (value && (name === 'map' || name === 'list' || name === 'set'))
    return transformChildren(value, (child) => applyTypeDefaults(argument, child, scope, () => []) ?? child);
  if (name !== 'object' || (value && value.kind !== 'map')) return value;

  const attributes = listAttributeTypes(argument).map(([key, attributeType]): [string, () => Value] => {
    const assignAttribute = (literal: Literal): EditOptions => (value ? setPath(value, [key], literal) : []);
    return [
      key,
      () =>
        applyTypeDefaults(attributeType, getPath(value, key), scope, assignAttribute) ??
        createUnknown('a required attribute'),
    ];
  });
  return createMemberMap(attributes, value?.locate);
}
