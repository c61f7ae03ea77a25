// The constructs of an Application that are not evaluated, or that keep an edit from being deployed.
import picomatch from 'picomatch';
import { AUTOSCALER_NAME, type ResourceGroup, type SourceContext } from '../../context.ts';
import type { Resource } from '../../model/declaration.ts';
import { UNKNOWN } from '../../model/text.ts';
import {
  createUnknown,
  getEntries,
  getItems,
  getPath,
  getString,
  isAbsent,
  isUnknown,
  type UnknownValue,
  type Value,
} from '../../model/value.ts';
import { getName, hasKind, parseResources } from '../../resources.ts';
import { findUnknownKey } from '../unknown-keys.ts';

// One list serves every level, because the API server drops a key that is at the wrong one.
const KNOWN_KEYS = [
  'source sources sourceHydrator destination project syncPolicy ignoreDifferences info revisionHistoryLimit',
  'automated syncOptions retry',
  'repoURL path targetRevision chart ref name helm kustomize directory',
  'valueFiles values valuesObject parameters fileParameters ignoreMissingValueFiles releaseName namespace version',
  'passCredentials skipCrds skipTests skipSchemaValidation kubeVersion apiVersions',
  'images patches components ignoreMissingComponents namePrefix nameSuffix replicas commonLabels commonAnnotations',
  'forceCommonLabels forceCommonAnnotations commonAnnotationsEnvsubst labelWithoutSelector labelIncludeTemplates',
  'recurse include exclude jsonnet',
  'generators template templatePatch goTemplate goTemplateOptions strategy preservedFields applyNestedSelectors',
  'ignoreApplicationDifferences',
].join(' ');

export const createCause = (description: string, { locate }: Value, advice: string): UnknownValue => ({
  ...createUnknown(description, locate),
  advice,
});

export const RENDER_ADVICE =
  'Pipe the output of `argocd app manifests` into `check -`, and make the changes that it reports manually.';

/** A computed key is skipped, because each value that it could set is already unknown. */
export function findUnknownField(...maps: (Value | undefined)[]): UnknownValue | undefined {
  const cause = maps.map((map) => findUnknownKey(map, `${KNOWN_KEYS} ${UNKNOWN}`, 'an Argo CD object')).find(Boolean);
  return cause && { ...cause, advice: RENDER_ADVICE };
}

const listContainers = ({ value }: Resource): Value[] => getItems(value, 'spec', 'template', 'spec', 'containers');

export const isAutoscalerDeployment = (resource: Resource): boolean =>
  hasKind(resource, 'Deployment') &&
  (resource.chart !== undefined ||
    listContainers(resource).some((container) => AUTOSCALER_NAME.test(getString(container, 'image') ?? '')));

/** Also true for an object that installs the autoscaler in turn. */
export const hasAutoscaler = (groups: ResourceGroup[]): boolean =>
  groups
    .flatMap(({ resources }) => resources)
    .some(
      (resource) =>
        resource.isAutoscaler ||
        isAutoscalerDeployment(resource) ||
        (hasKind(resource, 'Deployment', 'Application', 'ApplicationSet', 'HelmRelease') &&
          AUTOSCALER_NAME.test(getName(resource))),
    );

/** True if a rule of `ignoreDifferences` may ignore `fieldPath` or a part of it. List indexes and filters match anything. */
export function mayIgnoreField(rule: Value, fieldPath: string[]): boolean {
  const paths = [
    ...getItems(rule, 'jsonPointers').map((pointer) => (getString(pointer) ?? '').replaceAll('/', '.')),
    ...getItems(rule, 'jqPathExpressions').map((expression) =>
      (getString(expression) ?? '')
        .replace(/select\((?:[^()]|\([^()]*\))*\)/g, '')
        .replace(/\["([^"]*)"\]/g, (_, key: string) => `.${key.replace(/\W/g, '')}`)
        .replace(/\[\d*\]|[\s|?"]/g, ''),
    ),
  ];
  return paths.some((path) => {
    const keys = path.split('.').filter((key) => !/^\d*$/.test(key));
    return /[^\w.~/-]/.test(path) || fieldPath.every((key, index) => key === (keys[index] ?? key));
  });
}

const matchName = (pattern: string | undefined, name: string): boolean =>
  !pattern || `${pattern}${name}`.includes(UNKNOWN) || picomatch.isMatch(name, pattern);

/** An ignored difference starts no automated sync, and with `RespectIgnoreDifferences` no sync applies it. */
function findIgnoredImage(application: Value, deployment: Resource): UnknownValue | undefined {
  const policy = getPath(application, 'spec', 'syncPolicy');
  const isRespected = getItems(policy, 'syncOptions').some(
    (option) => getString(option) === 'RespectIgnoreDifferences=true',
  );
  const isAutomated = !isAbsent(getPath(policy, 'automated')) && getString(policy, 'automated', 'enabled') !== 'false';
  if (!isRespected && !isAutomated) return undefined;
  const rule = getItems(application, 'spec', 'ignoreDifferences').find(
    (item) =>
      !isUnknown(item) &&
      matchName(getString(item, 'kind'), 'Deployment') &&
      matchName(getString(item, 'name'), getName(deployment)) &&
      (mayIgnoreField(item, ['spec', 'template', 'spec', 'containers', 'image']) ||
        getItems(item, 'managedFieldsManagers').some((manager) =>
          /^(?:kubectl|eks-autoscaler-sync)/.test(getString(manager) ?? ''),
        )),
  );
  return (
    rule &&
    createCause(
      'the live Deployment, whose image is in ignoreDifferences',
      rule,
      'Argo CD would not deploy a new tag. Remove the image from this rule, or update the cluster with `sync`.',
    )
  );
}

const updaterPathsByScan = new WeakMap<ReadonlySet<string>, string[]>();

/** Argo CD Image Updater is configured by an annotation or, from its version 1, by an `ImageUpdater`. */
function findImageUpdater({ candidatePaths, peekFile }: SourceContext, application: Value): UnknownValue | undefined {
  const annotation = getEntries(getPath(application, 'metadata', 'annotations')).find(
    ([key]) => key === 'argocd-image-updater.argoproj.io/image-list',
  )?.[1];
  const configuredImages = updaterPathsByScan
    .getOrInsertComputed(candidatePaths, () =>
      [...candidatePaths].filter((path) => /^kind: ["']?ImageUpdater/m.test(peekFile(path)?.value ?? '')),
    )
    .flatMap((path) => peekFile(path) ?? [])
    .flatMap((text) => parseResources(text))
    .flatMap(({ value }) => getItems(value, 'spec', 'applicationRefs'))
    .filter((item) => matchName(getString(item, 'namePattern'), getString(application, 'metadata', 'name') ?? UNKNOWN))
    .flatMap((item) => getItems(item, 'images').map((image) => getPath(image, 'imageName')));
  const image = [annotation, ...configuredImages].find(
    (value) => isUnknown(value) || AUTOSCALER_NAME.test(getString(value) ?? ''),
  );
  return (
    image &&
    createCause(
      'Argo CD Image Updater, which would write its own tag back',
      image,
      "Remove the autoscaler from its images, or change its version constraint together with the cluster's minor.",
    )
  );
}

/** Why the autoscaler in `groups`, which `source` of `application` yields, must not be edited. */
export function findRestriction(
  context: SourceContext,
  application: Value,
  source: Value,
  groups: ResourceGroup[],
): UnknownValue | undefined {
  const options = ['helm', 'kustomize', 'directory'].map((tool) => getPath(source, tool));
  const deployment = groups.flatMap(({ resources }) => resources).find(isAutoscalerDeployment);
  return (
    findUnknownField(getPath(application, 'spec'), source, ...options) ??
    (deployment && (findImageUpdater(context, application) ?? findIgnoredImage(application, deployment)))
  );
}
