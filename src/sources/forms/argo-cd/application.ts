// Argo CD's Application, with one source, several, or a source hydrator.
import { posix } from 'node:path';
import { AUTOSCALER_NAME, type EntryPointFinder, type ResourceGroup, type SourceContext } from '../../context.ts';
import type { Resource } from '../../model/declaration.ts';
import { UNKNOWN } from '../../model/text.ts';
import {
  createRecord,
  createString,
  getItems,
  getPath,
  getString,
  isAbsent,
  type UnknownValue,
  type Value,
} from '../../model/value.ts';
import { matchPaths } from '../../references.ts';
import { parseYamlValue } from '../../syntax/yaml/values.ts';
import { getVersionConstraint, hasCandidate, isAutoscalerChart, renderRelease } from '../helm/chart.ts';
import { resolveRootPath } from '../kustomize/directory.ts';
import { readDirectorySource } from './directory.ts';
import { listHelmLayerSets } from './helm.ts';
import { mergeValues } from './merge.ts';
import { findCheckoutMismatch, matchRemote } from './repository.ts';
import { findRestriction, hasAutoscaler } from './restrictions.ts';

const OVERRIDE_PATH = /(?:^|\/)\.argocd-source(?:-([^/]+))?\.yaml$/;

/** An override file whose application is not in the repository stands for that application. */
export const findArgoOverrideEntryPoints: EntryPointFinder = (context) =>
  context.paths
    .filter((path) => OVERRIDE_PATH.test(path) && hasCandidate(context, posix.dirname(path)))
    .map((path) => ({
      path,
      read(current) {
        const directory = posix.dirname(path);
        const name = OVERRIDE_PATH.exec(path)?.[1] ?? posix.basename(directory);
        const application = createRecord(
          {
            metadata: createRecord({ name: createString(name) }),
            spec: createRecord({ source: createRecord({ path: createString(directory) }) }),
          },
          () => ({ path, line: 1 }),
        );
        return readApplication(current, { value: application });
      },
    }));

export const createRefusal = (cause: UnknownValue): ResourceGroup => ({
  resources: [{ value: cause, isAutoscaler: true }],
});

/** With it, a selected directory is read instead of being left to its own entry points, so that a refusal covers its files. */
const withoutSelection = (context: SourceContext): SourceContext => ({ ...context, selectedPaths: new Set() });

function listSources(application: Value): Value[] {
  const drySource = getPath(application, 'spec', 'sourceHydrator', 'drySource');
  if (drySource?.kind === 'map') return [drySource];
  const sources = getItems(application, 'spec', 'sources');
  return sources.length > 0 ? sources : [getPath(application, 'spec', 'source') ?? []].flat();
}

/** `template` is the application before its generator's parameters were substituted. */
export function readApplication(
  context: SourceContext,
  { value: application }: Resource,
  template: Value = application,
): ResourceGroup[] {
  return listSources(application).flatMap((declared, index) => {
    const [path, url] = [getPath(declared, 'path'), getString(declared, 'repoURL')];
    const chart =
      getString(declared, 'chart') || (url?.startsWith('oci://') && isAutoscalerChart(url) ? url : undefined);
    const directory = path && !chart ? resolveRootPath(path) : undefined;
    const name = getString(application, 'metadata', 'name') ?? UNKNOWN;
    const isNamed = directory !== undefined && AUTOSCALER_NAME.test(`${name} ${directory}`);
    if (directory !== undefined && !isNamed && matchRemote(context, declared) === false) return [];

    return listOverriddenSources(context, application, declared, directory).flatMap((source) => {
      function readSource(current: SourceContext): ResourceGroup[] {
        const groups = renderRelease(current, chart, directory, {
          name: getString(source, 'helm', 'releaseName') || name,
          namespace:
            getString(source, 'helm', 'namespace') || getString(application, 'spec', 'destination', 'namespace'),
          version: getVersionConstraint(getPath(declared, 'targetRevision')),
          locate: application.locate,
          listLayerSets: () =>
            listHelmLayerSets(current, { application, source, template: listSources(template)[index], directory }),
        });
        if (directory === undefined || groups.length > 0) return groups;
        return readDirectorySource(current, source, directory, application.locate);
      }

      const mismatch = directory === undefined ? undefined : findCheckoutMismatch(context, declared);
      const groups = readSource(context);
      // The objects of a selected directory are inspected without making their files dependencies.
      const inspectedGroups =
        groups.length === 0 && directory !== undefined && (mismatch || mayBeRestricted(application, source, isNamed))
          ? readSource({ ...withoutSelection(context), readFile: context.peekFile })
          : groups;
      const isPlugin = isNamed && getPath(source, 'plugin')?.kind === 'map';
      if (!isPlugin && !hasAutoscaler(inspectedGroups)) return groups;
      const cause = mismatch ?? findRestriction(context, application, source, inspectedGroups);
      if (!cause) return groups;
      if (groups.length === 0) readSource(withoutSelection(context));
      return createRefusal(cause);
    });
  });
}

/** False for the many applications that need no inspection, because nothing in them names or restricts the autoscaler. */
const mayBeRestricted = (application: Value, source: Value, isNamed: boolean): boolean =>
  isNamed ||
  [
    getPath(source, 'plugin'),
    getPath(application, 'spec', 'ignoreDifferences'),
    getPath(application, 'metadata', 'annotations'),
  ].some((value) => !isAbsent(value));

/**
 * Applies `.argocd-source.yaml`, then the application's own file. If the application's name is computed, the result has
 * one source for each file that may be its own, and one for none.
 */
function listOverriddenSources(
  context: SourceContext,
  application: Value,
  source: Value,
  directory: string | undefined,
): Value[] {
  if (directory === undefined) return [source];
  const paths = context.listDirectory(directory).filter((path) => OVERRIDE_PATH.test(path));
  if (paths.length === 0) return [source];
  function applyFile(base: Value, path: string): Value {
    const text = context.readFile(path);
    return text ? mergeValues(base, parseYamlValue(text)) : base;
  }
  const shared = applyFile(source, posix.join(directory, '.argocd-source.yaml'));
  const [name = UNKNOWN, namespace] = ['name', 'namespace'].map((key) => getString(application, 'metadata', key));
  // Outside Argo CD's own namespace, an application's name has its namespace as a prefix.
  const ownNames = matchPaths(
    paths.map((path) => posix.basename(path)),
    `.argocd-source-{${namespace ?? '*'}_,}${name}.yaml`,
  );
  const sources = ownNames.map((fileName) => applyFile(shared, posix.join(directory, fileName)));
  return sources.length > 0 && !name.includes(UNKNOWN) ? sources : [shared, ...sources];
}
