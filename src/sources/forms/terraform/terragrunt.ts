// A Terragrunt unit: the module that it calls, with its inputs merged over those of its includes.
import { posix } from 'node:path';
import { InputError } from '../../../util/errors.ts';
import { AUTOSCALER_NAME, hasAutoscalerName, type ResourceGroup, type SourceContext } from '../../context.ts';
import { mergePatch } from '../../model/patches.ts';
import type { EditOptions } from '../../model/text.ts';
import {
  addOverride,
  createMap,
  createRecord,
  createString,
  createUnknown,
  getItems,
  getOrCreateMap,
  getPath,
  getString,
  isUnknown,
  type Literal,
  type MapValue,
  setPath,
  transformChildren,
  type Value,
} from '../../model/value.ts';
import { listPathsInside } from '../../paths.ts';
import { createReferenceError, resolvePath } from '../../references.ts';
import { overlayMaps } from '../../syntax/hcl/alternatives.ts';
import { evaluateBody } from '../../syntax/hcl/body.ts';
import { createMemberMap } from '../../syntax/hcl/evaluate.ts';
import { assertValidHcl, listLabels, listMembers, parseHclFile } from '../../syntax/hcl/parser.ts';
import { restrictToAutoscaler } from '../../syntax/hcl/restrict.ts';
import type { HclFunction } from '../../syntax/hcl/scope.ts';
import { type ModuleWalk, readModule, readModuleCall } from './module.ts';
import { createFileScope, createPathValue } from './scope.ts';
import { listAutomaticPaths, readVariables } from './tfvars.ts';
import { makeOverridable } from './variables.ts';

interface Configuration {
  body: MapValue;
  /** `configuration` is undefined if the included file is not known. */
  includes: { configuration?: Configuration; strategy?: string }[];
  /** What `read_terragrunt_config` returns, and an include exposes. */
  exposed: Value;
  mentionsAutoscaler: boolean;
}

export function readTerragruntUnit(walk: ModuleWalk, path: string): ResourceGroup[] {
  const { context } = walk;
  const directory = posix.dirname(path);
  const unit = readConfiguration(context, [path]);
  if (!unit) return [];
  const includes = unit.includes.filter(({ strategy }) => strategy !== 'no_merge');
  const configurations = [...includes.flatMap(({ configuration }) => configuration ?? []), unit];
  const source = configurations
    .flatMap(({ body }) => getItems(body, 'terraform').flatMap((block) => getPath(block, 'source') ?? []))
    .at(-1);

  // Inputs are passed as environment variables, so a tfvars file beside the unit overrides them.
  const inputs = overlayMaps([
    mergeInputs(unit, includes),
    readVariables(context, listAutomaticPaths(context, directory)),
  ]);
  if (!source) return walk.relevantDirectories.has(directory) ? readModule(walk, [directory], inputs) : [];
  const version = /[?&]version=([\d.]+)/.exec(getString(source) ?? '')?.[1];
  const call = createRecord({ source, version: version === undefined ? undefined : createString(version) });
  return readModuleCall(
    walk,
    [directory],
    call,
    configurations.some(({ mentionsAutoscaler }) => mentionsAutoscaler),
    { ...inputs, locate: source.locate },
  );
}

function mergeInputs({ body }: Configuration, includes: Configuration['includes']): Value {
  const override = (keys: string[], literal: Literal): EditOptions => setPath(body, ['inputs', ...keys], literal);
  return includes.reduceRight(
    (upper, { configuration, strategy }) => {
      const lower = configuration
        ? getPath(configuration.exposed, 'inputs')
        : createUnknown('an included file', body.locate);
      if (!lower) return upper;
      if (strategy === 'deep' && lower.kind === 'map') return addOverride(mergePatch(lower, upper) ?? upper, override);
      const inherited = transformChildren(lower, (child, key) =>
        makeOverridable(child, (literal) => override([key], literal)),
      );
      return { ...overlayMaps([inherited, upper]), insert: override };
    },
    getOrCreateMap(body, 'inputs'),
  );
}

/** `stack` has the file's path first, and the unit's last. */
function readConfiguration(context: SourceContext, stack: string[]): Configuration | undefined {
  const [path = '', unitDirectory] = [stack[0], posix.dirname(stack.at(-1) ?? '')];
  const text = context.readFile(path);
  if (!text) return undefined;
  const mentionsAutoscaler = AUTOSCALER_NAME.test(text.value) || AUTOSCALER_NAME.test(path);
  if (mentionsAutoscaler) assertValidHcl(text);

  function readReferencedConfiguration(reference: Value | undefined): Configuration | undefined {
    if (!reference || isUnknown(reference)) return undefined;
    try {
      const otherPath = resolvePath(posix.dirname(path), reference);
      if (!stack.includes(otherPath)) return readConfiguration(context, [otherPath, ...stack]);
      const cycle = [otherPath, ...stack].toReversed().join(' > ');
      throw createReferenceError(reference, `the Terragrunt files form a cycle: ${cycle}`);
    } catch (error) {
      // For a unit that may have nothing to do with the autoscaler, the file is unknown instead.
      if (!(error instanceof InputError) || stack.some((other) => context.candidatePaths.has(other))) throw error;
      return undefined;
    }
  }
  const findAncestorFile = (directory: string, name: string): Value | undefined => {
    if (directory === '.') return undefined;
    const candidate = posix.join(posix.dirname(directory), name);
    return listPathsInside(context.paths, candidate).length > 0 || context.peekFile(candidate)
      ? createPathValue(candidate)
      : findAncestorFile(posix.dirname(directory), name);
  };
  const terragruntFunctions: Record<string, HclFunction> = {
    find_in_parent_folders: ([name]) => findAncestorFile(unitDirectory, getString(name) ?? 'terragrunt.hcl'),
    read_terragrunt_config: ([reference]) => readReferencedConfiguration(reference)?.exposed,
    get_terragrunt_dir: () => createPathValue(unitDirectory),
    get_parent_terragrunt_dir: () => (stack.length > 1 ? createPathValue(posix.dirname(path)) : undefined),
    get_repo_root: () => createPathValue('.'),
    get_path_to_repo_root: () => createPathValue('.'),
    dirname: ([value]) => (isUnknown(value) ? undefined : createString(posix.dirname(getString(value) ?? ''))),
  };

  const names = new Map<string, Value | undefined>();
  const fileScope = createFileScope(context, text, posix.dirname(path), (name) => names.get(name));
  const scope = { ...fileScope, functions: { ...fileScope.functions, ...terragruntFunctions } };
  const root = parseHclFile(text);
  const body = evaluateBody(root, scope);
  names.set('local', getItems(body, 'locals')[0]);
  const includes = listMembers(root, 'block')
    .filter((block) => listLabels(block)[0] === 'include')
    .map((block) => {
      const include = evaluateBody(block, scope);
      const [, name = ''] = listLabels(block);
      return {
        name,
        configuration: readReferencedConfiguration(include.get('path')),
        strategy: getString(include, 'merge_strategy'),
      };
    });
  names.set('include', createMap(includes.map(({ name, configuration }) => [name, configuration?.exposed])));
  const exposed = createMemberMap([
    ['locals', () => names.get('local') ?? createMap([])],
    ['inputs', () => body.get('inputs') ?? createMap([])],
  ]);
  // Units that install other things may read this file too.
  return {
    body,
    includes,
    exposed: hasAutoscalerName(path) ? exposed : restrictToAutoscaler(exposed),
    mentionsAutoscaler,
  };
}
