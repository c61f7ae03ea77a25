// Expands the objects through which a controller installs others.
import type { ResourceGroup, SourceContext } from '../context.ts';
import type { Resource } from '../model/declaration.ts';
import { getString } from '../model/value.ts';
import { createReferenceError } from '../references.ts';

const MAX_DEPTH = 8;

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
    const readController = context.controllers.get(getString(resource.value, 'kind') ?? '');
    return (readController?.(context, resource, listRelated) ?? []).flatMap(({ resources, partition }) =>
      expandControllers(
        context,
        { resources: resources.map(inheritFromOwner), listRelated, partition: group.partition ?? partition },
        [...owners, owner],
      ),
    );
  });
  return [group, ...installed];
}
