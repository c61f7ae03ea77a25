// Searches a repository's text once, so that only the few files that matter are parsed and kept in memory.
import { InputError } from '../util/errors.ts';
import { AUTOSCALER_NAME, MATCH_KINDS, type SourceContext } from './context.ts';
import type { FileTree } from './file-tree.ts';
import type { Form } from './forms/form.ts';
import { FORMS } from './forms/registry.ts';
import { isInsideAny, joinPath } from './paths.ts';

const CHART_VALUE_NAME = /autoDiscovery|autoscalingGroups/;
const APPLIED_PATH = /^[ \t-]*path:[ \t]*["']?([\w./-]+)["']?[ \t\r]*(?:#|$)/gm;

export interface Scan extends Pick<SourceContext, 'candidatePaths' | 'matches'> {
  /** False if the selected paths hold no Kubernetes object, as after a failed `helm template`. */
  hasObjects: boolean;
  /** The directories that controllers apply more than once or to a selection of clusters, and the files that select those. */
  multiClusterPaths: Set<string>;
}

const matchesPath = (kind: keyof NonNullable<Form['paths']>, path: string): boolean =>
  FORMS.some(({ paths }) => paths?.[kind]?.test(path));

export const isConfigurationPath = (path: string): boolean => matchesPath('configuration', path);

export const mentionsAutoscaler = (content: string): boolean =>
  AUTOSCALER_NAME.test(content) || CHART_VALUE_NAME.test(content);

export function scanTree({ paths, selectedPaths, readFile, isUnrelated }: FileTree): Scan {
  const candidatePaths = new Set<string>();
  const matches = { controller: new Set<string>(), role: new Set<string>(), moduleCall: new Set<string>() };
  const appliedPaths: string[] = [];
  const multiClusterPaths: string[] = [];
  let hasObjects = false;

  for (const path of paths) {
    if (isUnrelated?.(path) && !selectedPaths.has(path)) continue;
    const isConfiguration = isConfigurationPath(path) || selectedPaths.has(path);
    const isSelected = isInsideAny(selectedPaths, path);
    const isAutoscalerPath = !isConfiguration && isSelected && AUTOSCALER_NAME.test(path);
    if (
      !isConfiguration &&
      !isAutoscalerPath &&
      !matchesPath('auxiliary', path) &&
      !(isSelected && matchesPath('program', path))
    )
      continue;
    let content: string;
    try {
      content = readFile(path)?.value ?? '';
    } catch (error) {
      // A file that cannot be read could hold anything, but large data and code are common and harmless.
      if (!(error instanceof InputError) || (isSelected && (isConfiguration || isAutoscalerPath))) throw error;
      continue;
    }
    if (mentionsAutoscaler(content) || (isConfiguration && AUTOSCALER_NAME.test(path))) candidatePaths.add(path);
    for (const kind of MATCH_KINDS)
      if (FORMS.some((form) => form.contentMatchers?.[kind]?.(content, path))) matches[kind].add(path);
    if (FORMS.some((form) => form.appliesDirectories?.(content))) {
      const directories = content
        .split(/^---/m)
        .flatMap((document) => [
          ...new Set(document.matchAll(APPLIED_PATH).map(([, directory = '']) => joinPath('.', directory))),
        ]);
      appliedPaths.push(...directories);
      if (FORMS.some((form) => form.selectsClusters?.(content))) multiClusterPaths.push(path, ...directories);
    }
    hasObjects ||= isSelected && FORMS.some((form) => form.hasObjects?.(content, path));
  }
  for (const [directory, { length }] of Map.groupBy(appliedPaths, String))
    if (length > 1) multiClusterPaths.push(directory);
  return {
    candidatePaths,
    matches,
    hasObjects,
    multiClusterPaths: new Set(multiClusterPaths.filter((path) => path !== '.')),
  };
}
