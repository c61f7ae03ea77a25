// YAML and JSON files of Kubernetes objects that no kustomization lists.
import { posix } from 'node:path';
import type { EntryPointFinder, SourceContext } from '../../context.ts';
import type { Resource } from '../../model/declaration.ts';
import { getString } from '../../model/value.ts';
import { HCL_PATH, isInsideAny, listAncestors, SCRIPT_PATH } from '../../paths.ts';
import { getName, hasKind, parseResources } from '../../resources.ts';
import { renderIfTemplate } from '../../syntax/template/go-template.ts';
import { isHelmfile } from '../helm/helmfile.ts';
import { isChartTemplate, listChartDirectories } from '../helm/values.ts';
import { isKustomization } from '../kustomize/build.ts';
import { MISPLACED_OBJECT, refuseMisplacedObject } from './misplaced-objects.ts';

const OBJECT_KIND = /kind["']?\s*:\s*["']?(?:Deployment|HelmRelease|Application|Kustomization)/;
const DIRECTORY_OWNER_KIND = /^kind: ["']?(?:Application|Kustomization)/m;
const RELATED_KINDS = [
  'Role',
  'ClusterRole',
  'RoleBinding',
  'ClusterRoleBinding',
  'ConfigMap',
  'Secret',
  'OCIRepository',
  'HelmChart',
];
const RELATED_KIND = new RegExp(String.raw`kind["']?\s*:\s*["']?(?:${RELATED_KINDS.join('|')})`);
const DEPLOYMENT_KIND = /kind["']?\s*:\s*["']?Deployment/;
const AUTOSCALER_CONTAINER = /--cloud-provider|\/cluster-autoscaler(?:-(?:amd64|arm64|s390x|fips))?(?![\w/-])/;

/** Another Deployment, or a reference to one as in a VerticalPodAutoscaler, does not make a file's roles its own. */
const hasAutoscalerDeployment = (content: string): boolean =>
  content
    .split(/^---/m)
    .some(
      (document) =>
        DEPLOYMENT_KIND.test(document) && document.includes('containers') && AUTOSCALER_CONTAINER.test(document),
    );

export const findManifestEntryPoints: EntryPointFinder = (context) => {
  const { candidatePaths, selectedPaths, peekFile } = context;
  const chartDirectories = listChartDirectories(context);
  const isManifest = (path: string): boolean =>
    (selectedPaths.has(path) && !HCL_PATH.test(path)) ||
    (/\.(?:ya?ml|json)$/.test(path) && !isChartTemplate(chartDirectories, path) && !SCRIPT_PATH.test(path));

  // An ApplicationSet's generator, or a selected object that applies a directory, can reach the autoscaler without naming it.
  const hasUnselectedCandidate = candidatePaths.values().some((path) => !isInsideAny(selectedPaths, path));
  const paths = context.paths.filter((path) => {
    const isCandidate = candidatePaths.has(path) || context.matches.controller.has(path);
    const mayApplyCandidate = hasUnselectedCandidate && /\.ya?ml$/.test(path) && isInsideAny(selectedPaths, path);
    if (!(isCandidate || mayApplyCandidate) || !isManifest(path) || isKustomization(path)) return false;
    const content = peekFile(path)?.value ?? '';
    const hasObject = isCandidate
      ? OBJECT_KIND.test(content) || (/kind["']?\s*:/.test(content) && MISPLACED_OBJECT.test(content))
      : DIRECTORY_OWNER_KIND.test(content);
    return hasObject && !isHelmfile(content);
  });
  const hasContent = (path: string, pattern: RegExp): boolean => pattern.test(peekFile(path)?.value ?? '');
  const deploymentPaths = new Set(paths.filter((path) => hasAutoscalerDeployment(peekFile(path)?.value ?? '')));
  const relatedPaths = [...candidatePaths.union(context.matches.role)].filter(
    (path) => isManifest(path) && hasContent(path, RELATED_KIND),
  );
  // A file is related only to the Deployments below its nearest ancestor that has any.
  const deploymentDirectories = new Set(deploymentPaths.values().flatMap(listAncestors));
  const relatedPathsByDirectory = Map.groupBy(
    relatedPaths.filter((path) => !deploymentPaths.has(path)),
    (path) => listAncestors(path).find((directory) => deploymentDirectories.has(directory)),
  );
  const listRelatedPaths = (path: string): string[] =>
    (deploymentPaths.has(path)
      ? listAncestors(path).flatMap((directory) => relatedPathsByDirectory.get(directory) ?? [])
      : relatedPaths
    ).filter(
      (other) => other !== path && (isInsideAny(selectedPaths, other) || posix.dirname(other) === posix.dirname(path)),
    );

  return paths.map((path) => ({
    path,
    read(current) {
      const text = current.readFile(path);
      const resources = text ? parseResources(renderIfTemplate(text)).map(refuseMisplacedObject) : [];
      return [{ resources, listRelated: () => listRelated(current, path, resources, listRelatedPaths(path)) }];
    },
  }));
};

/** The number of directories that two paths share. */
function getProximity(path: string, otherPath: string): number {
  const [parts, otherParts] = [path.split('/'), otherPath.split('/')];
  return parts.findIndex((part, index) => part !== otherParts[index]);
}

/** Each object is taken from the files nearest to `path`, so that one directory's roles do not serve another's autoscaler. */
function listRelated(
  context: SourceContext,
  path: string,
  ownResources: Resource[],
  relatedPaths: string[],
): Resource[] {
  const getKey = (resource: Resource): string =>
    `${getString(resource.value, 'kind')} ${getString(resource.value, 'metadata', 'namespace')} ${getName(resource)}`;
  const ownKeys = new Set(ownResources.map(getKey));
  const definitions = relatedPaths.flatMap((relatedPath) => {
    const text = context.peekFile(relatedPath);
    return (text ? parseResources(text) : [])
      .filter((resource) => hasKind(resource, ...RELATED_KINDS) && !ownKeys.has(getKey(resource)))
      .map((resource) => ({ resource, proximity: getProximity(path, relatedPath) }));
  });
  return [...Map.groupBy(definitions, ({ resource }) => getKey(resource)).values()].flatMap((sameObjects) => {
    const maxProximity = Math.max(...sameObjects.map(({ proximity }) => proximity));
    return sameObjects.filter(({ proximity }) => proximity === maxProximity).map(({ resource }) => resource);
  });
}
