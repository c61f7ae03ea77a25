// An object that holds the autoscaler, and that no form reads because of its kind or its lack of a name.
import { formatExcerpt } from '../../../util/text.ts';
import type { Resource } from '../../model/declaration.ts';
import { createUnknown, getItems, getString } from '../../model/value.ts';
import { getName, hasKind } from '../../resources.ts';

const AUTOSCALER_IMAGE = /(?:^|\/)cluster-autoscaler:/;
/** Matches the text of a file that may hold such an object. */
export const MISPLACED_OBJECT = /image["']?\s*:.*cluster-autoscaler:|helm\.toolkit\.fluxcd\.io\/v/;

function isMisplaced(resource: Resource): boolean {
  const { value } = resource;
  if (getString(value, 'spec', 'chart', 'spec', 'chart') === 'cluster-autoscaler')
    return getString(value, 'apiVersion')?.startsWith('helm.toolkit.') === true && !hasKind(resource, 'HelmRelease');
  const containers = getItems(value, 'spec', 'template', 'spec', 'containers');
  const isNamedDeployment = hasKind(resource, 'Deployment') && getName(resource) !== '';
  return (
    !isNamedDeployment && containers.some((container) => AUTOSCALER_IMAGE.test(getString(container, 'image') ?? ''))
  );
}

export function refuseMisplacedObject(resource: Resource): Resource {
  if (!isMisplaced(resource)) return resource;
  const kind = formatExcerpt(getString(resource.value, 'kind') ?? '', 50);
  const description = hasKind(resource, 'Deployment')
    ? 'a Deployment without a name'
    : `an object of the kind "${kind}"`;
  const advice = 'Correct the object if it is mistyped. Otherwise set its image manually.';
  return { value: { ...createUnknown(description, resource.value.locate), advice }, isAutoscaler: true };
}
