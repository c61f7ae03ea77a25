// Which literal gives a Terraform variable its value: a caller's argument, a tfvars line, its default or its type's.
import type { EditOptions } from '../../model/text.ts';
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
} from '../../model/value.ts';
import { evaluateBody } from '../../syntax/hcl/body.ts';
import { isClusterVersion, isMinor } from '../../syntax/hcl/cluster-version.ts';
import {
  convertToBoolean,
  convertToNumber,
  convertToSet,
  convertToString,
  unifyElements,
} from '../../syntax/hcl/convert.ts';
import { createMemberMap, evaluateExpression } from '../../syntax/hcl/evaluate.ts';
import { findAttribute, findChild, listChildren, listLabels, listMembers, type Node } from '../../syntax/hcl/parser.ts';
import { restrictEdits } from '../../syntax/hcl/restrict.ts';
import { extendScope, type HclScope } from '../../syntax/hcl/scope.ts';
import { addTraits, getCause, type HclValue } from '../../syntax/hcl/traits.ts';

/** `inputs` holds the arguments of the module's call, or a root module's tfvars. */
export function evaluateVariable(block: Node, moduleScope: HclScope, inputs: Value): Value {
  const scope = { ...moduleScope, allowsFunctions: false };
  const [, name = ''] = listLabels(block);
  const body = evaluateBody(block, scope);
  const input = getPath(inputs, name);
  const passInput = (literal: Literal): EditOptions => setPath(inputs, [name], literal);
  const isInputUsed = input && (!isAbsent(input) || getString(body, 'nullable') !== 'false');
  const defaultValue = body.get('default');
  // A caller elsewhere passes its own cluster's version.
  if (!isInputUsed && isClusterVersion(name) && isMinor(getString(defaultValue)))
    return addTraits(createUnknown(`the variable ${name}`, body.locate), { isInput: true });
  const value = isInputUsed ? input : defaultValue && makeOverridable(defaultValue, passInput);
  const type = findAttribute(block, 'type');
  const typedValue = convertToType(type, value, scope, passInput);
  if (typedValue && failsValidation(block, moduleScope, name, typedValue))
    return createUnknown(`the variable ${name}, whose validation rejects its value`, body.locate);
  return typedValue
    ? restrictEdits(typedValue, (path, literal) => literal === undefined || canAdd(type, path, literal))
    : addTraits(createUnknown(`the variable ${name}, which has no value in the repository`, body.locate), {
        isInput: true,
      });
}

/** A condition that cannot be evaluated rejects nothing: the tool's own plan then reports it. */
function failsValidation(block: Node, moduleScope: HclScope, name: string, value: Value): boolean {
  const scope = extendScope(moduleScope, { var: createMemberMap([[name, () => value]], value.locate) });
  return listMembers(block, 'block')
    .flatMap((validation) => findAttribute(validation, 'condition') ?? [])
    .some((condition) => getString(evaluateExpression(condition, scope)) === 'false');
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

const SCALAR_CONVERTERS = new Map([
  ['string', convertToString],
  ['number', convertToNumber],
  ['bool', convertToBoolean],
]);

/**
 * Drops the attributes that `type` lacks, and fills in the defaults of `optional()`. An object that no caller gives still
 * has those.
 */
function convertToType(
  type: Node | undefined,
  value: HclValue | undefined,
  scope: HclScope,
  assign: (literal: Literal) => EditOptions,
): Value | undefined {
  const [name = type?.text.replaceAll('"', '') ?? 'any', argument, defaultNode] = parseTypeCall(type);
  if (name === 'optional') {
    const fallback = defaultNode
      ? makeOverridable(evaluateExpression(defaultNode, scope), assign)
      : addOverride(NULL_VALUE, (_, literal) => assign(literal));
    return convertToType(argument, isAbsent(value) ? fallback : value, scope, assign);
  }
  if (name === 'object' && (!value || value.kind === 'map')) {
    const attributes = listAttributeTypes(argument).map(([key, attributeType]): [string, () => Value] => {
      const assignAttribute = (literal: Literal): EditOptions => (value ? setPath(value, [key], literal) : []);
      return [
        key,
        () => {
          const attribute: HclValue | undefined = getPath(value, key);
          // If the attribute does not exist, its default applies.
          if (attribute?.isUncertain) return getCause(attribute);
          return (
            convertToType(attributeType, attribute, scope, assignAttribute) ?? createUnknown('a required attribute')
          );
        },
      ];
    });
    return addTraits(
      { ...createMemberMap(attributes, value?.locate), key: value?.key, remove: value?.remove },
      { type: 'structure', isUncertain: value?.isUncertain },
    );
  }
  if (!value || name === 'any' || name === 'object') return value;

  const cause = createUnknown(`the conversion to the type ${name}`, () => scope.source.locate(type?.startIndex ?? 0));
  const convertChild = (childType: Node | undefined, child: Value): Value =>
    convertToType(childType, child, scope, () => []) ?? child;
  if (name === 'tuple') {
    const itemTypes = listChildren(findChild(findChild(argument, 'collection_value'), 'tuple'), 'expression');
    return addTraits(
      transformChildren(value, (child, index) => convertChild(itemTypes[Number(index)], child)),
      { type: 'structure' },
    );
  }
  if (name !== 'map' && name !== 'list' && name !== 'set') return SCALAR_CONVERTERS.get(name)?.(value) ?? cause;
  const converted = transformChildren(value, (child) => convertChild(argument, child));
  const collection = !argument || /\bany\b/.test(argument.text) ? unifyElements(converted) : converted;
  return addTraits(name === 'set' ? convertToSet(collection) : collection, {
    type: name === 'set' ? name : 'collection',
  });
}
