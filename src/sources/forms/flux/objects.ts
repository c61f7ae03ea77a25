// Finds the objects that a Flux object names, such as a ConfigMap of values or of variables.
import { posix } from 'node:path';
import { InputError } from '../../../util/errors.ts';
import { formatExcerpt } from '../../../util/text.ts';
import type { SourceContext } from '../../context.ts';
import type { Resource } from '../../model/declaration.ts';
import { createUnknown, getPath, getString, type Value } from '../../model/value.ts';
import { getName, hasKind, parseIfValid, parseResources } from '../../resources.ts';
import { parseYamlValue } from '../../syntax/yaml/values.ts';
import { isKustomization } from '../kustomize/build.ts';
import { generateObjects } from '../kustomize/generators.ts';

interface YamlDocument {
  path: string;
  content: string;
}

const documentsByTree = new WeakMap<string[], Map<string, YamlDocument[]>>();

/** As in the scan, a file that is too large or that links out of the repository is skipped. */
function readIfPossible({ readOriginal }: SourceContext, path: string): string {
  try {
    return readOriginal(path)?.value ?? '';
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return '';
  }
}

/** The unedited documents and HCL files that match `pattern`. It reads the whole repository, once for each pattern. */
export const searchDocuments = (context: SourceContext, pattern: RegExp): YamlDocument[] =>
  documentsByTree.getOrInsert(context.paths, new Map()).getOrInsertComputed(pattern.source, () =>
    context.paths
      .filter((path) => /\.(?:ya?ml|tf)$/.test(path))
      .flatMap((path) =>
        readIfPossible(context, path)
          .split(/^---/m)
          .filter((content) => pattern.test(content))
          .map((content) => ({ path, content })),
      ),
  );

/** The last object of that name is taken, and one in `namespace` before any other. */
export function findObject(
  context: SourceContext,
  resources: Resource[],
  kind: string,
  name: string | undefined,
  namespace?: string,
): Value | undefined {
  const candidates = resources.filter((resource) => hasKind(resource, kind) && getName(resource) === name);
  const object =
    candidates.findLast(({ value }) => getString(value, 'metadata', 'namespace') === namespace) ?? candidates.at(-1);
  const path = object?.value.locate()?.path;
  if (path !== undefined) context.addReference(path);
  return object?.unsupportedCause ?? object?.value;
}

export interface DataReference {
  kind: string;
  name: string;
  namespace: string | undefined;
  isOptional: boolean;
  locate: Value['locate'];
}

export const createUnreadData = ({ kind, name, locate }: DataReference): Value =>
  createUnknown(`the ${formatExcerpt(`${kind} ${name}`)}, which is encrypted or is not in the repository`, locate);

/** The data of a ConfigMap or a Secret. Undefined if it is optional and no file of the repository defines it. */
export function readData(context: SourceContext, resources: Resource[], reference: DataReference): Value | undefined {
  const { kind, name, namespace, isOptional } = reference;
  let object = findObject(context, resources, kind, name, namespace);
  if (!object) {
    const definitions = searchDocuments(
      context,
      new RegExp(String.raw`name["']?\s*[:=]\s*["']?${RegExp.escape(name)}(?![\w.-])`),
    ).filter(
      ({ content }) =>
        /ConfigMap|Secret|config_map|Generator|_secret/.test(content) && !/(?:values|substitute)From/.test(content),
    );
    if (isOptional && definitions.length === 0) return undefined;
    // Another Flux Kustomization may apply it. Of several definitions, only one beside the reference is this cluster's.
    const directory = posix.dirname(reference.locate()?.path ?? '');
    const [definition, otherDefinition] = definitions.filter(
      ({ path }) => definitions.length === 1 || posix.dirname(path) === directory,
    );
    // Reading each generator's files also keeps them from being edited as values files of their own.
    const objectsByPath = new Map(definitions.map(({ path }) => [path, readDefinedObjects(context, path, name)]));
    const objects = (definition && !otherDefinition ? (objectsByPath.get(definition.path) ?? []) : []).filter(
      ({ value }) => !namespace || (getString(value, 'metadata', 'namespace') ?? namespace) === namespace,
    );
    object = findObject(context, objects, kind, name);
  }
  const data = getPath(object, kind === 'ConfigMap' ? 'data' : 'stringData');
  return data && getPath(object, 'sops')?.kind !== 'map' ? data : createUnreadData(reference);
}

function readDefinedObjects(context: SourceContext, path: string, name: string): Resource[] {
  const text = path.endsWith('.tf') ? undefined : context.peekFile(path);
  if (text && !isKustomization(path)) return parseResources(text);
  const kustomization = text && parseIfValid(text, parseYamlValue);
  return kustomization ? generateObjects([], { context, directory: posix.dirname(path), kustomization }, name) : [];
}
