import { dump } from 'js-yaml';

/** Formats `objects` as a YAML stream, with the lists of each RBAC rule in flow style. */
export const formatManifests = (objects: object[]): string =>
  objects
    .map((object) => dump(object, { noRefs: true, lineWidth: -1, flowLevel: 'rules' in object ? 3 : -1 }))
    .join('---\n');
