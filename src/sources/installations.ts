// Finds the autoscalers in a group of objects.
import { deploymentSchema, findAutoscalers } from '../adapters/kubernetes/deployment.ts';
import { type Autoscaler, formatNamespacedName } from '../domain/autoscaler/autoscaler.ts';
import type { Binding } from '../domain/model/rbac.ts';
import { PRIORITY_CONFIG_MAP } from '../domain/preflight/priority-config.ts';
import { AUTOSCALER_NAME, type ResourceGroup } from './context.ts';
import { getTagText } from './edit/changes.ts';
import type { Declaration, Resource } from './model/declaration.ts';
import { type Location, UNKNOWN } from './model/text.ts';
import {
  createString,
  createUnknown,
  findUnknownPart,
  getItems,
  getPath,
  getString,
  getText,
  isUnknown,
  markUnknown,
  type Value,
} from './model/value.ts';
import { assertEqualDefinitions, createAccessReviewer, listBindings, parseResource } from './rbac.ts';
import { getName, hasKind } from './resources.ts';
import { isTemplated } from './syntax/template/template.ts';

const CONTAINERS_PATH = ['spec', 'template', 'spec', 'containers'];
// What envsubst, Flux, sed or a template engine would replace.
const PLACEHOLDER = /\$[{(\w]|\{\{|<\w|\}$/;

export interface InstallationOptions {
  /** For a Deployment that names no namespace. */
  namespace?: string;
  /** For a declaration that has no location of its own. */
  location: Location;
}

export function findDeclarations(
  { resources, listRelated }: ResourceGroup,
  options: InstallationOptions,
): Declaration[] {
  const createUnsupported = (cause: Value, owner = cause): Declaration => ({
    kind: 'unsupported',
    location: owner.locate() ?? options.location,
    cause: markUnknown(cause),
  });
  const unsupported = resources.filter(({ isAutoscaler }) => isAutoscaler).map(({ value }) => createUnsupported(value));
  const deployments = resources.filter((resource) => hasKind(resource, 'Deployment'));
  // What cannot be evaluated may also change the other objects.
  if (deployments.length === 0 || unsupported.length > 0) return unsupported;

  const allResources = [...resources, ...(listRelated?.() ?? [])];
  const bindings = listBindings(allResources);
  const priorityConfig = allResources.find(
    (resource) =>
      hasKind(resource, 'ConfigMap') &&
      getName(resource) === PRIORITY_CONFIG_MAP &&
      !isUnknown(getPath(resource.value, 'data')),
  );
  const definitions = deployments.flatMap((resource) => {
    const containers = getItems(resource.value, ...CONTAINERS_PATH);
    const unknownContainer = containers.find(
      (container) => isUnknown(container) || getPath(container, 'image')?.kind === 'unknown',
    );
    const autoscalers =
      containers.length > 0 && containers.every(isUnknown)
        ? []
        : listAutoscalers(resource, bindings, options.namespace);
    if (autoscalers.length === 0 && unknownContainer && AUTOSCALER_NAME.test(getName(resource)))
      unsupported.push(createUnsupported(getPath(unknownContainer, 'image') ?? unknownContainer, resource.value));
    return autoscalers.map((data) => ({
      ...resource,
      data,
      container: containers.find((container) => getString(container, 'name') === data.container),
    }));
  });

  const definitionsByName = Map.groupBy(definitions, ({ data }) => `${formatNamespacedName(data)} ${data.container}`);
  const installations = [...definitionsByName.values()].flatMap((equalDefinitions): Declaration[] => {
    assertEqualDefinitions(equalDefinitions);
    return equalDefinitions.slice(0, 1).map((definition): Declaration => {
      const { value, chart, unsupportedCause, deliveryRules, data: autoscaler, container } = definition;
      if (unsupportedCause) return createUnsupported(unsupportedCause, value);
      const imageValue =
        getPath(container, 'image') ??
        createUnknown(
          'a Deployment without an image, which may be a patch of one that is not in the repository',
          value.locate,
        );
      const image = getText(imageValue);
      const tagText = image && getTagText(image);
      if (
        !image ||
        !tagText ||
        image.value.endsWith(UNKNOWN) ||
        isTemplated(tagText.value) ||
        PLACEHOLDER.test(tagText.value || image.value)
      )
        return createUnsupported(
          image
            ? (findUnknownPart(createString(tagText ?? image)) ??
                createUnknown(`the image ${image.value}`, imageValue.locate))
            : imageValue,
          value,
        );
      return {
        kind: 'installation',
        location: value.locate() ?? options.location,
        autoscaler,
        image,
        argv: [...getItems(container, 'command'), ...getItems(container, 'args')],
        chart,
        deliveryRules,
        priorities: priorityConfig && (getString(priorityConfig.value, 'data', 'priorities') ?? ''),
        ...createAccessReviewer(autoscaler, bindings, allResources),
      };
    });
  });
  return [...unsupported, ...installations];
}

/** A Deployment with no namespace takes the one that a binding gives its service account. */
function listAutoscalers(resource: Resource, bindings: Binding[], namespace?: string): Autoscaler[] {
  const deployment = parseResource(deploymentSchema, resource);
  if (!deployment) return [];
  return findAutoscalers(deployment).flatMap(({ container, serviceAccount }) => {
    const subject = bindings
      .flatMap(({ subjects }) => subjects)
      .find(
        (candidate) => candidate.kind === 'ServiceAccount' && candidate.name === serviceAccount && candidate.namespace,
      );
    return findAutoscalers(deployment, namespace ?? subject?.namespace).filter(
      (autoscaler) => autoscaler.container === container,
    );
  });
}
