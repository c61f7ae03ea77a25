// Flux's Kustomization: its overrides, and the variables that it substitutes after the build.
import { AUTOSCALER_NAME, type ResourceGroup, type SourceContext } from '../../context.ts';
import type { Resource } from '../../model/declaration.ts';
import { sliceText, type SourceText, substituteText } from '../../model/text.ts';
import {
  createMap,
  createUnknown,
  getEntries,
  getItems,
  getPath,
  getString,
  getText,
  transformChildren,
  type Value,
} from '../../model/value.ts';
import { readAppliedDirectory, resolveRootPath } from '../kustomize/directory.ts';
import { findUnknownKey, markUnsupported } from '../unknown-keys.ts';
import { readData, searchDocuments } from './objects.ts';

// The keys after the first line cannot change an image, a flag or a rule.
const KUSTOMIZATION_KEYS = `path components images patches patchesStrategicMerge patchesJson6902 targetNamespace postBuild
  namePrefix nameSuffix sourceRef interval retryInterval timeout suspend dependsOn decryption kubeConfig serviceAccountName
  prune deletionPolicy force wait healthChecks healthCheckExprs commonMetadata buildMetadata validation ignoreMissingComponents`;
const VARIABLE = /\$\$|\$\{(?<name>[A-Za-z_]\w*)(?::?[=-](?<fallback>[^${}]*))?\}/dg;

export function readFluxKustomization(
  context: SourceContext,
  { value }: Resource,
  listResources: () => Resource[],
): ResourceGroup[] {
  const [spec, path] = [getPath(value, 'spec'), getPath(value, 'spec', 'path')];
  if (!spec || !path) return [];
  // The root of any source but the bootstrap repository is taken to be another repository's, unless the file names the autoscaler.
  const isOtherSource = (getString(spec, 'sourceRef', 'name') ?? 'flux-system') !== 'flux-system';
  if (resolveRootPath(path) === '.' && isOtherSource && !context.candidatePaths.has(value.locate()?.path ?? ''))
    return [];
  const postBuild = getPath(spec, 'postBuild');
  const cause =
    findUnknownKey(spec, KUSTOMIZATION_KEYS, 'a Flux Kustomization') ??
    findUnknownKey(postBuild, 'substitute substituteFrom substituteStrategy', 'postBuild');
  const groups = readAppliedDirectory(context, {
    path: resolveRootPath(path),
    overrides: {
      ...createMap([...getEntries(spec), ['namespace', getPath(spec, 'targetNamespace')]], spec.locate),
      insert: spec.kind === 'map' ? spec.insert : undefined,
    },
    hasPostProcessing: cause !== undefined || postBuild?.kind === 'map',
    isRecursive: true,
    locate: value.locate,
  });
  if (groups.length === 0) return [];

  const sources = getItems(postBuild, 'substituteFrom').flatMap(
    (item) =>
      readData(context, listResources(), {
        kind: getString(item, 'kind') ?? '',
        name: getString(item, 'name') ?? '',
        namespace: getString(value, 'metadata', 'namespace'),
        isOptional: getString(item, 'optional') === 'true',
        locate: item.locate,
      }) ?? [],
  );
  const variables = createMap([...sources, getPath(postBuild, 'substitute')].flatMap(getEntries));
  const isEnabled = ({ value: object }: Resource): boolean =>
    variables.listKeys().length > 0 &&
    ['labels', 'annotations'].every(
      (field) => getString(object, 'metadata', field, 'kustomize.toolkit.fluxcd.io/substitute') !== 'disabled',
    );
  return groups.map(({ resources }) => ({
    resources: resources.map((resource) => ({
      ...markUnsupported(resource, cause),
      value: isEnabled(resource) ? substituteVariables(context, resource.value, variables) : resource.value,
    })),
  }));
}

/** A variable whose value is not known is left as it is written. */
function substituteVariables(context: SourceContext, value: Value, variables: Value): Value {
  if (value.kind !== 'string')
    return transformChildren(value, (child) => substituteVariables(context, child, variables));
  const substitutions = [...value.text.value.matchAll(VARIABLE)].flatMap(({ 0: match, index, groups, indices }) => {
    const [name, fallbackRange] = [groups?.name, indices?.groups?.fallback];
    const range = { start: index, end: index + match.length };
    if (name === undefined) return [];
    const variable = getPath(variables, name);
    const text = getText(variable);
    if (variable && (!text || text.value.includes('ENC['))) return [];
    if (text?.value) return { ...range, text: restrictEdits(context, name, text) };
    return fallbackRange ? { ...range, text: sliceText(value.text, ...fallbackRange) } : [];
  });
  if (substitutions.length === 0) return value;
  const text = substituteText(value.text, substitutions);
  // Flux substitutes in YAML text, so the result has the type that its syntax gives it.
  if (
    substitutions.some((item) => item.text.value.includes('\n')) ||
    (substitutions[0]?.start === 0 && /^["'[{]/.test(text.value))
  )
    return createUnknown('a variable that holds YAML', value.locate);
  const kind = /^\d+$/.test(text.value) ? 'number' : /^(?:true|false)$/.test(text.value) ? 'boolean' : 'string';
  return { ...value, kind, text, replace: undefined };
}

/** A variable that another workload reads is not edited. */
const restrictEdits = (context: SourceContext, name: string, text: SourceText): SourceText => ({
  ...text,
  splice(start, end, replacement) {
    const isShared = searchDocuments(context, new RegExp(String.raw`\$\{${name}\b`)).some(
      ({ path, content }) => !path.endsWith('.tf') && ![path, content].some((part) => AUTOSCALER_NAME.test(part)),
    );
    return isShared ? [] : text.splice(start, end, replacement);
  },
});
