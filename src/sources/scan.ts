// Searches a repository's text once, so that only the few files that matter are parsed and kept in memory.
import { InputError } from '../util/errors.ts';
import { AUTOSCALER_NAME, type SourceContext } from './context.ts';
import type { FileTree } from './file-tree.ts';
import { CODE_PATH } from './forms/code/form.ts';
import { SCRIPT_PATH } from './forms/helm/command.ts';
import { isInsideAny, joinPath } from './paths.ts';

export const HCL_PATH = /\.(?:tf|tofu|tfvars|hcl)$/;
const YAML_PATH = /\.(?:ya?ml|gotmpl)$|(?:^|\/)Kustomization$/;
const CHART_VALUE_NAME = /autoDiscovery|autoscalingGroups/;
const CLUSTER_GENERATOR = /^[ \t-]*(?:clusters|clusterDecisionResource):/m;
const FLUX_OVERRIDE = /^ {1,4}(?:components|images|patches\w*|postBuild):/m;
const APPLIED_PATH = /^[ \t-]*path:[ \t]*["']?([\w./-]+)["']?[ \t\r]*(?:#|$)/gm;

export interface Scan extends Pick<SourceContext, 'candidatePaths' | 'matches'> {
  /** False if the selected paths hold no Kubernetes object and no HCL, as after a failed `helm template`. */
  hasObjects: boolean;
  /** The directories that Flux or Argo CD apply more than once, and the ApplicationSets that select clusters. */
  multiClusterPaths: Set<string>;
}

export const isConfigurationPath = (path: string): boolean => YAML_PATH.test(path) || HCL_PATH.test(path);

export const mentionsAutoscaler = (content: string): boolean =>
  AUTOSCALER_NAME.test(content) || CHART_VALUE_NAME.test(content);

export function scanTree({ paths, selectedPaths, readFile, isUnrelated }: FileTree): Scan {
  const candidatePaths = new Set<string>();
  const matches = {
    applicationSet: new Set<string>(),
    fluxOverride: new Set<string>(),
    role: new Set<string>(),
    moduleCall: new Set<string>(),
  };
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
      !path.endsWith('.json') &&
      !SCRIPT_PATH.test(path) &&
      !(isSelected && CODE_PATH.test(path))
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
    if (content.includes('ApplicationSet')) matches.applicationSet.add(path);
    if (content.includes('kustomize.toolkit.fluxcd.io') && FLUX_OVERRIDE.test(content)) matches.fluxOverride.add(path);
    if (content.includes('Role') && /kind["']?\s*:\s*["']?(?:Cluster)?Role/.test(content)) matches.role.add(path);
    if (HCL_PATH.test(path) && /\bsource\s*=\s*"[.$]/.test(content)) matches.moduleCall.add(path);
    if (/kustomize\.toolkit\.fluxcd\.io|argoproj\.io/.test(content)) {
      const directories = content
        .split(/^---/m)
        .flatMap((document) => [
          ...new Set(document.matchAll(APPLIED_PATH).map(([, directory = '']) => joinPath('.', directory))),
        ]);
      appliedPaths.push(...directories);
      if (CLUSTER_GENERATOR.test(content)) multiClusterPaths.push(path, ...directories);
    }
    hasObjects ||= isSelected && (HCL_PATH.test(path) || /kind["']?\s*:/.test(content));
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
