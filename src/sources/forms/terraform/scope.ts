// The blocks of a Terraform module, and the names that their expressions can refer to.
import { posix } from 'node:path';
import { hasAutoscalerName, type SourceContext } from '../../context.ts';
import type { SourceText } from '../../model/text.ts';
import {
  createList,
  createRecord,
  createString,
  createUnknown,
  getPath,
  getText,
  type MapValue,
  type Value,
} from '../../model/value.ts';
import { ROOT_PATH } from '../../references.ts';
import { overlayMaps } from '../../syntax/hcl/alternatives.ts';
import { evaluateBody } from '../../syntax/hcl/body.ts';
import { createMemberMap } from '../../syntax/hcl/evaluate.ts';
import { createFunctions, evaluateTemplateFile } from '../../syntax/hcl/functions.ts';
import { listLabels, listMembers, type Node, parseHclFile } from '../../syntax/hcl/parser.ts';
import { restrictEdits, restrictText } from '../../syntax/hcl/restrict.ts';
import type { HclScope } from '../../syntax/hcl/scope.ts';
import { splitDocuments } from '../../syntax/yaml/values.ts';
import { createSharingFilter } from './references.ts';
import { evaluateVariable } from './variables.ts';

export interface Block {
  node: Node;
  scope: HclScope;
  /** The block's type, then its labels. */
  labels: string[];
}

export interface ModuleInstance {
  directory: string;
  rootDirectory: string;
  files: SourceText[];
  inputs: Value;
  /** True if callers choose what it installs. Its own text is then never edited. */
  isGeneric: boolean;
}

const usageByContext = new WeakMap<SourceContext, HclScope['usage']>();

export const createPathValue = (path: string): Value => createString(`${ROOT_PATH}/${path}`);

export const createFileScope = (
  context: SourceContext,
  source: SourceText,
  directory: string,
  resolveName: HclScope['resolveName'],
): HclScope => ({
  source,
  allowsFunctions: true,
  resolveName,
  functions: createFunctions(context, directory),
  minor: context.minor,
  usage: usageByContext.getOrInsert(context, { evaluationCount: 0 }),
});

export function readBlocks(context: SourceContext, instance: ModuleInstance): Block[] {
  const { directory, rootDirectory, files, inputs, isGeneric } = instance;
  const names = new Map<string, Value>();
  const blocks = files.flatMap((file) => {
    const source = restrictText(file, () => !isGeneric);
    const scope = createFileScope(context, source, rootDirectory, (name) => names.get(name));
    return listMembers(parseHclFile(file), 'block').map((node) => ({ node, scope, labels: listLabels(node) }));
  });
  const listBlocks = (type: string): Block[] => blocks.filter(({ labels }) => labels[0] === type);
  const indexBlocks = (members: Block[], evaluate: (block: Block) => Value): MapValue =>
    createMemberMap(members.map((block) => [block.labels.at(-1) ?? '', () => evaluate(block)]));
  const indexByType = (kind: string, evaluate: (block: Block) => Value): [string, Value][] =>
    [...Map.groupBy(listBlocks(kind), ({ labels: [, type = ''] }) => type)].map(([type, members]) => [
      type,
      indexBlocks(members, evaluate),
    ]);

  const isUnshared = hasAutoscalerName(posix.basename(directory))
    ? () => true
    : createSharingFilter(blocks.map(({ node }) => node));
  const variables = indexBlocks(listBlocks('variable'), ({ node, scope }) => evaluateVariable(node, scope, inputs));
  const locals = overlayMaps(listBlocks('locals').map(({ node, scope }) => evaluateBody(node, scope)));
  const root = createPathValue(rootDirectory);
  // A name may be declared in a `.tf.json` file, and `try` does not catch a reference to one that is not declared at all.
  const undeclared = createUnknown('an undeclared name');
  names
    .set('var', restrictEdits(overlayMaps([undeclared, variables]), isUnshared, ['var']))
    .set('local', restrictEdits(overlayMaps([undeclared, locals]), isUnshared, ['local']))
    .set('path', createRecord({ module: createPathValue(directory), root, cwd: root }))
    .set('data', createRecord(Object.fromEntries(indexByType('data', evaluateDataSource))));
  // RBAC resources refer to each other's names.
  for (const [type, resources] of indexByType('resource', evaluateResource))
    if (type.startsWith('kubernetes_')) names.set(type, resources);
  return blocks;
}

/** The attributes that only exist after an apply are unknown, and not missing. */
function evaluateResource({ node, scope }: Block): Value {
  const body = evaluateBody(node, scope);
  return selectInstances(body, overlayMaps([createUnknown('an attribute of a resource'), body]));
}

function selectInstances(body: MapValue, instance: Value): Value {
  const keys = body.listKeys();
  if (keys.includes('for_each')) return createUnknown('an instance of a resource');
  return keys.includes('count') ? createList([instance]) : instance;
}

/** Only the data sources that transform text in the repository are known. */
function evaluateDataSource({ node, scope, labels: [, type] }: Block): Value {
  const body = evaluateBody(node, scope);
  const template = type === 'template_file' ? getText(body.get('template')) : undefined;
  const content = type === 'kubectl_file_documents' ? getText(body.get('content')) : undefined;
  const documents = content && createList(splitDocuments(content).map((document) => createString(document)));
  const rendered = template && evaluateTemplateFile(template, getPath(body, 'vars'), scope);
  return selectInstances(
    body,
    overlayMaps([createUnknown('a data source'), createRecord({ rendered, documents, manifests: documents })]),
  );
}
