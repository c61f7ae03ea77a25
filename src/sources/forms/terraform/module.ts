// Evaluates one instance of a Terraform module, and the local modules that it calls.
import { posix } from 'node:path';
import {
  AUTOSCALER_NAME,
  createUnsupportedGroup,
  hasAutoscalerName,
  type ResourceGroup,
  type SourceContext,
} from '../../context.ts';
import type { SourceText } from '../../model/text.ts';
import { createRecord, createUnknown, getPath, getString, transformChildren, type Value } from '../../model/value.ts';
import { createReferenceError, resolvePath, ROOT_PATH } from '../../references.ts';
import { evaluateBody } from '../../syntax/hcl/body.ts';
import { listIterations } from '../../syntax/hcl/convert.ts';
import { assertValidHcl, findAttribute, listLabels, listMembers, type Node } from '../../syntax/hcl/parser.ts';
import { makeReadOnly, restrictText, restrictToAutoscaler } from '../../syntax/hcl/restrict.ts';
import { extendScope, type HclScope } from '../../syntax/hcl/scope.ts';
import type { HclValue } from '../../syntax/hcl/traits.ts';
import { readHelmReleaseResource } from './helm.ts';
import { readKubernetesResource } from './kubernetes.ts';
import { blankComments } from './references.ts';
import { readRemoteModule } from './remote-modules.ts';
import { type Block, readBlocks } from './scope.ts';

export const MODULE_FILE = /\.(?:tf|tofu)$/;

const INSTALLING_BLOCK =
  /helm_release|kubernetes_deployment|kubectl_manifest|kubernetes_manifest|enable_cluster_autoscaler/;
const OVERRIDE_FILE = /(?:^|[/_])override\.\w+$/;
const OVERRIDING_BLOCK = /^\s*(?:variable|locals|module|resource\s+"?(?:helm|kube))/m;
const IGNORED_CHANGE =
  /(?:^|[\s,.[])(?:all|values|set|version|yaml_body|manifest|spec|template|container|image|command|args|rule)(?:\[\d\])?\s*(?:[,\]#]|$)/;
const MAX_MODULE_COUNT = 1000;

export interface ModuleWalk {
  context: SourceContext;
  rootDirectory: string;
  /** The directories that mention the autoscaler, or call a module that does. */
  relevantDirectories: ReadonlySet<string>;
  moduleCount: number;
}

/** OpenTofu ignores a `.tf` file that has a `.tofu` file of the same name. */
export function listModulePaths(context: SourceContext, directory: string): string[] {
  const paths = context.listDirectory(directory).filter((path) => MODULE_FILE.test(path));
  return paths.filter((path) => !path.endsWith('.tf') || !paths.includes(path.replace(/tf$/, 'tofu')));
}

/** `stack` has the module's directory first, then those of its callers. `count` is ignored: a disabled autoscaler is edited too. */
export function readModule(walk: ModuleWalk, stack: string[], inputs: Value): ResourceGroup[] {
  const { context, rootDirectory } = walk;
  const [directory = '.'] = stack;
  const files = listModulePaths(context, directory).flatMap((path) => context.readFile(path) ?? []);
  for (const file of files)
    if (AUTOSCALER_NAME.test(file.value) && INSTALLING_BLOCK.test(file.value)) assertValidHcl(file);

  const isGeneric =
    stack.length > 1 && !hasAutoscalerName(directory, ...files.map(({ value }) => blankComments(value)));
  const blocks = readBlocks(context, { directory, rootDirectory, files, inputs, isGeneric });
  const listResources = (type: RegExp): Block[] =>
    blocks.filter(({ labels }) => labels[0] === 'resource' && type.test(labels[1] ?? ''));

  const resources = listResources(/^kube/).flatMap((block) =>
    listInstances(block).flatMap((body) => readKubernetesResource(block.labels[1] ?? '', body)),
  );
  const releases = listResources(/^helm_release$/)
    .flatMap((block) =>
      listInstances(block).flatMap((body) =>
        readHelmReleaseResource(context, block, transformChildren(body, requireOrder), rootDirectory),
      ),
    )
    .map((group) => ({ ...group, listRelated: () => resources }));
  const calls = blocks
    .filter(({ labels }) => labels[0] === 'module')
    .flatMap((block) =>
      listInstances(block).flatMap((body) => readModuleCall(walk, stack, body, AUTOSCALER_NAME.test(block.node.text))),
    );
  const groups = [...(resources.length > 0 ? [{ resources }] : []), ...releases, ...calls];
  const overrideFile = groups.length > 0 ? files.find(isOverrideFile) : undefined;
  return overrideFile ? [createUnsupportedGroup('an override file', () => overrideFile.locate(0))] : groups;
}

/** The later of two values documents overrides the earlier, so their order must be known. */
const requireOrder = (argument: HclValue, name: string): Value =>
  name === 'values' && argument.isUnordered
    ? createUnknown('the order of the values documents', argument.locate)
    : argument;

const isOverrideFile = (file: SourceText): boolean =>
  OVERRIDE_FILE.test(file.locate(0)?.path ?? '') && OVERRIDING_BLOCK.test(file.value);

function listInstances({ node, scope }: Block): Value[] {
  const body = evaluateBody(node, scope);
  const collection = body.get('for_each');
  const iterations = (collection && listIterations(collection)) ?? [];
  const instanceScope = iterations.length > 1 && !isAutoscalerBlock(node) ? restrictScope(scope) : scope;
  const instances = iterations.map(({ key, value }) =>
    evaluateBody(
      node,
      extendScope(instanceScope, { each: createRecord({ key: collection?.kind === 'list' ? value : key, value }) }),
    ),
  );
  // An edit of an attribute in `ignore_changes` would never be applied.
  const ignoresEdits = listMembers(node, 'block').some((block) =>
    IGNORED_CHANGE.test(findAttribute(block, 'ignore_changes')?.text ?? ''),
  );
  return (instances.length > 0 ? instances : [body]).map((instance) =>
    ignoresEdits ? makeReadOnly(instance) : instance,
  );
}

/** True if a part of `block` that all its instances have in common names the autoscaler. */
function isAutoscalerBlock(block: Node): boolean {
  const commonMembers = [...listMembers(block, 'attribute'), ...listMembers(block, 'block')]
    .map(({ text }) => blankComments(text))
    .filter((text) => !/^(?:for_each|depends_on)\b|\beach\./.test(text));
  return hasAutoscalerName(...listLabels(block), ...commonMembers);
}

/** The scope of a block whose instances install different things, and have in common all that is not from `each`. */
const restrictScope = (scope: HclScope): HclScope => ({
  ...scope,
  source: restrictText(scope.source, () => false),
  resolveName(name) {
    const value = scope.resolveName(name);
    return value && restrictToAutoscaler(value);
  },
});

/** A local module is entered if it may install the autoscaler. `mentionsAutoscaler` is true if the call's text does. */
export function readModuleCall(
  walk: ModuleWalk,
  stack: string[],
  call: Value,
  mentionsAutoscaler: boolean,
  inputs = call,
): ResourceGroup[] {
  const { context, relevantDirectories } = walk;
  const [callerDirectory = '.'] = stack;
  const source = getPath(call, 'source');
  const address = getString(source) ?? '';
  if (!source || !(address.startsWith('.') || address.startsWith(ROOT_PATH)))
    return readRemoteModule(address, getString(call, 'version'), inputs);
  if (posix.join(callerDirectory, address).startsWith('..') && !mentionsAutoscaler) return [];

  const directory = resolvePath(callerDirectory, source);
  const hasRelease = (): boolean =>
    listModulePaths(context, directory).some((path) => context.peekFile(path)?.value.includes('helm_release'));
  if (!mentionsAutoscaler && !relevantDirectories.has(directory) && !hasRelease()) return [];
  if (stack.includes(directory))
    throw createReferenceError(source, `the modules form a cycle: ${[directory, ...stack].toReversed().join(' > ')}`);
  if (++walk.moduleCount > MAX_MODULE_COUNT)
    throw createReferenceError(source, `the configuration has more than ${MAX_MODULE_COUNT} module instances`);
  return readModule(walk, [directory, ...stack], inputs);
}
