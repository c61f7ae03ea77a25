// Finds the root modules and Terragrunt units that lead to the autoscaler. Each tfvars file is one cluster's.
import { posix } from 'node:path';
import {
  createUnsupportedGroup,
  type EntryPoint,
  type EntryPointFinder,
  type ResourceGroup,
  type SourceContext,
} from '../../context.ts';
import { findDeclarations } from '../../installations.ts';
import { HCL_PATH, isInsideAny, joinPath } from '../../paths.ts';
import { expandControllers } from '../controllers.ts';
import { listModulePaths, MODULE_FILE, readModule } from './module.ts';
import { blankComments } from './references.ts';
import { readTerragruntUnit } from './terragrunt.ts';
import { listAutomaticPaths, readVariables, VARIABLES_FILE } from './tfvars.ts';

const DECLARATION = new RegExp(
  [
    /autoscaling\/cluster-autoscaler:/,
    /chart(?:_name)?"?\s*[=:]\s*"?(?:[\w/:.-]*\/)?cluster-autoscaler(?:-[\d.]+tgz)?(?![\w-])/,
    /cluster-autoscaler-autodiscover/,
    /helm (?:upgrade|install) .*cluster-autoscaler/,
    /"helm_release"\s+"cluster[-_]autoscaler"/,
  ]
    .map(({ source }) => source)
    .join('|'),
);
const EXAMPLE_PATH = /(?:^|\/)(?:examples?|tests?)\//;

function listRelevantDirectories({ candidatePaths, matches, peekFile }: SourceContext): Set<string> {
  const directories = new Set(
    [...candidatePaths].filter((path) => HCL_PATH.test(path)).map((path) => posix.dirname(path)),
  );
  const callers = new Map<string, string[]>();
  for (const path of matches.moduleCall) {
    // Terragrunt's functions that return a directory are most often used for the repository's root.
    for (const [, prefix, source = ''] of peekFile(path)?.value.matchAll(
      /\bsource\s*=\s*"(\$\{[^}]*\}|(?=\.))([^"]*)"/g,
    ) ?? []) {
      for (const base of prefix ? ['.', posix.dirname(path)] : [posix.dirname(path)])
        callers.getOrInsert(joinPath(base, source), []).push(posix.dirname(path));
    }
  }
  for (const directory of directories) for (const caller of callers.get(directory) ?? []) directories.add(caller);
  return directories;
}

export const findTerraformEntryPoints: EntryPointFinder = (context) => {
  const relevantDirectories = listRelevantDirectories(context);
  const moduleDirectories = new Set(
    context.paths.filter((path) => MODULE_FILE.test(path)).map((path) => posix.dirname(path)),
  );
  const findModuleDirectory = (path: string): string =>
    path === '.' || moduleDirectories.has(path) ? path : findModuleDirectory(posix.dirname(path));
  const variablesPaths = Map.groupBy(
    context.paths.filter((path) => VARIABLES_FILE.test(path)),
    findModuleDirectory,
  );
  const createWalk = (current: SourceContext, rootDirectory: string) => ({
    context: current,
    rootDirectory,
    relevantDirectories,
    moduleCount: 0,
  });

  const roots = [...relevantDirectories].flatMap((directory): EntryPoint[] => {
    const modulePaths = listModulePaths(context, directory);
    const mainPath = modulePaths.find((path) => context.candidatePaths.has(path)) ?? modulePaths[0];
    if (mainPath === undefined) return [];
    const automaticPaths = listAutomaticPaths(context, directory);
    const namedPaths = (variablesPaths.get(directory) ?? []).filter(
      (path) => !automaticPaths.includes(path) && !/example|sample|backend/.test(posix.basename(path)),
    );
    return (namedPaths.length > 0 ? namedPaths : [mainPath]).map((path) => ({
      path,
      read(current) {
        const paths = path === mainPath ? automaticPaths : [...automaticPaths, path];
        const groups = readModule(createWalk(current, directory), [directory], readVariables(current, paths));
        return replaceUnrecognizedGroups(current, groups, [...modulePaths, ...paths]);
      },
    }));
  });

  // A unit can reach the autoscaler through an include, so each is evaluated.
  const units = context.paths
    .filter((path) => posix.basename(path) === 'terragrunt.hcl')
    .map((path): EntryPoint => ({
      path,
      read: (current) =>
        replaceUnrecognizedGroups(current, readTerragruntUnit(createWalk(current, posix.dirname(path)), path), [path]),
    }));

  // An example is not a cluster, unless it was named.
  const selectedExamples = new Set(context.selectedPaths.values().filter((path) => EXAMPLE_PATH.test(`${path}/`)));
  return [...roots, ...units].filter(({ path }) => !EXAMPLE_PATH.test(path) || isInsideAny(selectedExamples, path));
};

/** If `groups` hold no autoscaler although one of `paths` declares it, such as for a provisioner, that is reported. */
function replaceUnrecognizedGroups(context: SourceContext, groups: ResourceGroup[], paths: string[]): ResourceGroup[] {
  for (const path of paths) {
    const text = context.candidatePaths.has(path) ? context.peekFile(path) : undefined;
    const offset = blankComments(text?.value ?? '').search(DECLARATION);
    if (offset < 0) continue;
    const isRecognized = groups
      .flatMap((group) => expandControllers(context, group))
      .some((group) => findDeclarations(group, { location: { path, line: 1 } }).length > 0);
    const description = 'a declaration that no supported resource is known to apply';
    return isRecognized ? groups : [createUnsupportedGroup(description, () => text?.locate(offset))];
  }
  return groups;
}
