import type { ResourceGroup, SourceContext } from '../context.ts';
// Expands the objects through which a controller installs others.
import type { Resource } from '../model/declaration.ts';
import { getString } from '../model/value.ts';
import { createReferenceError } from '../references.ts';
import { readApplicationSet } from './argo-cd/application-set.ts';
import { readApplication } from './argo-cd/application.ts';
import { readHelmRelease } from './flux/helm-release.ts';
import { readFluxKustomization } from './flux/kustomization.ts';

const MAX_DEPTH = 8;

function readController(context: SourceContext, resource: Resource, listResources: () => Resource[]): ResourceGroup[] {
  switch (getString(resource.value, 'kind') ?? '') {
    case 'HelmRelease':
      return readHelmRelease(context, resource, listResources());
    case 'Kustomization':
      return readFluxKustomization(context, resource, listResources);
    case 'Application':
      return readApplication(context, resource);
    case 'ApplicationSet':
      return readApplicationSet(context, resource);
    default:
      return [];
  }
}

/** `group`, and the groups that its objects install. Those may refer to any object of `group`. */
export function expandControllers(
  context: SourceContext,
  group: ResourceGroup,
  owners: string[] = [],
): ResourceGroup[] {
  let allResources: Resource[] | undefined;
  const listRelated = (): Resource[] => (allResources ??= [...(group.listRelated?.() ?? []), ...group.resources]);
  const installed = group.resources.flatMap((resource) => {
    const owner = `${getString(resource.value, 'kind')} ${getString(resource.value, 'metadata', 'name')}`;
    // An application may install the directory that defines it.
    if (owners.includes(owner)) return [];
    if (owners.length > MAX_DEPTH)
      throw createReferenceError(resource.value, `applications are nested more than ${MAX_DEPTH} levels deep`);
    const inheritFromOwner = (child: Resource): Resource => ({
      ...child,
      unsupportedCause: resource.unsupportedCause ?? child.unsupportedCause,
      deliveryRules: [...(child.deliveryRules ?? []), ...(resource.deliveryRules ?? [])],
    });
    return readController(context, resource, listRelated).flatMap(({ resources, partition }) =>
      expandControllers(
        context,
        { resources: resources.map(inheritFromOwner), listRelated, partition: group.partition ?? partition },
        [...owners, owner],
      ),
    );
  });
  return [group, ...installed];
}
