// Reads the tags from which the autoscaler builds a node template.
import satisfies from 'semver/functions/satisfies.js';
import { TEMPLATE_PREFIX } from '../autoscaler/discovery.ts';
import { isQuantity, parseQuantity } from '../model/quantity.ts';
import { TRAITS } from '../releases/releases.ts';
import type { ManagedGroup, Tags } from './resources.ts';
import type { AuditContext } from './rule.ts';

export const RESOURCE_PREFIX = `${TEMPLATE_PREFIX}resources/`;

/** Returns the tags whose keys start with `prefix`, with `prefix` removed from each key. */
export const getTagsByPrefix = (prefix: string, tags: Tags = {}): Map<string, string> =>
  new Map(
    Object.entries(tags).flatMap(([key, value]) => (key.startsWith(prefix) ? [[key.slice(prefix.length), value]] : [])),
  );

export const getLabelTags = (tags?: Tags): Map<string, string> => getTagsByPrefix(`${TEMPLATE_PREFIX}label/`, tags);

export const getTaintTags = (tags?: Tags): Map<string, string> => getTagsByPrefix(`${TEMPLATE_PREFIX}taint/`, tags);

export const readsManagedTags = ({ version }: AuditContext): boolean => satisfies(version, TRAITS.readsNodeGroupTags);

/** The resources that valid tags add to the node template. */
export const getTemplateResources = (
  context: AuditContext,
  tags: Tags | undefined,
  managedGroup?: ManagedGroup,
): Map<string, number> =>
  new Map(
    [tags, readsManagedTags(context) ? managedGroup?.tags : undefined]
      .flatMap((resourceTags) => [...getTagsByPrefix(RESOURCE_PREFIX, resourceTags)])
      .flatMap(([name, value]) => (isQuantity(value) ? [[name, parseQuantity(value) ?? 0] as const] : [])),
  );
