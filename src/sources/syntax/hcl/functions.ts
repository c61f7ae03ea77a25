// The Terraform functions through which repositories pass an image, a version or chart values. Any other is unknown.
import type { SourceContext } from '../../context.ts';
import { joinTexts, sliceText, type SourceText, substituteText } from '../../model/text.ts';
import {
  createMissing,
  createString,
  getPath,
  getText,
  isUnknown,
  markUnknown,
  transformChildren,
  type Value,
} from '../../model/value.ts';
import { resolvePath, ROOT_PATH } from '../../references.ts';
import { decodeYaml } from '../yaml/values.ts';
import { COLLECTION_FUNCTIONS } from './collection-functions.ts';
import { convertToBoolean, convertToNumber, convertToString } from './convert.ts';
import { evaluateExpression } from './evaluate.ts';
import { findChild, listMembers, parseHclFile } from './parser.ts';
import type { HclFunction, HclScope } from './scope.ts';
import { STRING_FUNCTIONS } from './string-functions.ts';
import { addTraits, getKnownString, type HclValue } from './traits.ts';

/** An encoded collection stays data, which `decodeYaml` accepts in place of a string. */
const createEncoder =
  (suffix: string): HclFunction =>
  ([value]) => {
    if (!value || value.type === 'encoded') return undefined;
    if (value.kind === 'unknown') return value;
    const text = getText(value);
    if (!text) return addTraits(value, { type: 'encoded' });
    if (value.kind !== 'string') return suffix === '' && value.type !== 'unknown' ? convertToString(value) : undefined;
    return /^[\w./:@=-]*$/.test(text.value) ? createString(joinTexts('"', text, `"${suffix}`)) : undefined;
  };

/** Decoded data has only tuples and objects, and a number loses its spelling. */
function convertDecoded(value: HclValue): Value {
  if (value.kind === 'number') return convertToNumber(value) ?? markUnknown(value);
  if (value.kind !== 'list' && value.kind !== 'map') return value;
  return value.type === 'encoded' ? value : addTraits(transformChildren(value, convertDecoded), { type: 'structure' });
}

const decodeData: HclFunction = ([value]) => {
  if (value?.type === 'encoded') return convertDecoded(addTraits(value, { type: undefined }));
  return value?.kind === 'string' || value?.kind === 'unknown' ? convertDecoded(decodeYaml(value)) : undefined;
};

const decodeJson: HclFunction = (args, scope, cause) => {
  try {
    JSON.parse(getKnownString(args[0]) ?? 'null');
  } catch {
    return createMissing(cause.description, cause.locate);
  }
  return decodeData(args, scope, cause);
};

const PURE_FUNCTIONS: Record<string, HclFunction> = {
  ...COLLECTION_FUNCTIONS,
  ...STRING_FUNCTIONS,
  sensitive: ([value]) => value,
  nonsensitive: ([value]) => value,
  tostring: ([value]) => value && convertToString(value),
  tonumber: ([value]) => value && convertToNumber(value),
  tobool: ([value]) => value && convertToBoolean(value),
  yamlencode: createEncoder('\n'),
  jsonencode: createEncoder(''),
  yamldecode: decodeData,
  jsondecode: decodeJson,
};

/** A relative path in `file` and `templatefile` starts at `directory`. */
export function createFunctions(context: SourceContext, directory: string): Record<string, HclFunction> {
  function readReferencedFile(path?: Value): SourceText | undefined {
    return path && !isUnknown(path) ? context.readFile(resolvePath(directory, path)) : undefined;
  }
  return {
    ...PURE_FUNCTIONS,
    abspath([path]) {
      const text = getText(path);
      const isAbsolute = text?.value.startsWith(ROOT_PATH) === true || text?.value.startsWith('/') === true;
      return isAbsolute ? path : text && createString(joinTexts(`${ROOT_PATH}/${directory}/`, text));
    },
    file([path]) {
      const text = readReferencedFile(path);
      return text && createString(text);
    },
    templatefile([path, variables], scope) {
      const text = readReferencedFile(path);
      return text && evaluateTemplateFile(text, variables, scope);
    },
  };
}

/** The grammar has no rule for a template file, so the file is parsed as the body of a heredoc. */
export function evaluateTemplateFile(template: SourceText, variables: Value | undefined, scope: HclScope): Value {
  const source = heredocsByTemplate.getOrInsertComputed(template, () =>
    substituteText(template, [
      { start: 0, end: Number(template.value.startsWith('\uFEFF')), text: 'body = <<END_OF_TEMPLATE\n' },
      { start: template.value.length, end: template.value.length, text: '\nEND_OF_TEMPLATE\n' },
    ]),
  );
  const result = evaluateExpression(findChild(listMembers(parseHclFile(source), 'attribute')[0], 'expression'), {
    ...scope,
    source,
    resolveName: (name) => getPath(variables, name),
  });
  const text = getText(result);
  // The last line ending is the heredoc's own.
  return text ? createString(sliceText(text, 0, text.value.length - Number(text.value.endsWith('\n')))) : result;
}

const heredocsByTemplate = new WeakMap<SourceText, SourceText>();
