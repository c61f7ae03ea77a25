// Flux and Argo CD write their options into the directory's kustomization before they build it.
import {
  appendItem,
  createList,
  createMap,
  createUnknown,
  getEntries,
  getItems,
  getPath,
  getString,
  setPath,
  type Value,
} from '../../model/value.ts';

const LIST_FIELDS = ['components', 'images', 'patches', 'patchesStrategicMerge', 'patchesJson6902', 'replicas'];
const OTHER_FIELDS = ['namespace', 'namePrefix', 'nameSuffix', 'commonLabels', 'commonAnnotations'];

/** A name or a label alone cannot change an image. */
export const hasOverrides = (overrides: Value): boolean =>
  LIST_FIELDS.some((field) => getItems(overrides, field).length > 0);

/** An entry of `images` replaces the one with its name. Whether that one's tag is kept depends on the controller's version. */
function mergeImages(entries: Value[], overrides: Value[]): Value[] {
  const hasTag = (entry: Value): boolean => ['newTag', 'digest'].some((field) => getString(entry, field));
  return overrides.reduce((merged, override) => {
    const index = merged.findIndex((entry) => getString(entry, 'name') === getString(override, 'name'));
    const replaced = merged[index];
    if (!replaced) return [...merged, override];
    const tag = createUnknown("an image override without a tag, which replaces the kustomization's", override.locate);
    const isAmbiguous = hasTag(replaced) && !hasTag(override);
    return merged.with(index, isAmbiguous ? createMap([...getEntries(override), ['newTag', tag]]) : override);
  }, entries);
}

/** A new item is added to the kustomization if it may be, and otherwise to `overrides`. */
export function mergeOverrides(kustomization: Value | undefined, overrides: Value): Value {
  const owners = kustomization ? [kustomization, overrides] : [overrides];
  const lists = LIST_FIELDS.map((field): [string, Value] => {
    const [items, moreItems] = [getItems(kustomization, field), getItems(overrides, field)];
    return [
      field,
      {
        ...createList(field === 'images' ? mergeImages(items, moreItems) : [...items, ...moreItems]),
        append: (literal) =>
          (moreItems.length > 0 ? [overrides] : owners).flatMap((owner) => appendItem(owner, [field], literal)),
      },
    ];
  });
  const others = OTHER_FIELDS.map((field): [string, Value | undefined] => {
    const values = owners.flatMap((owner) => getPath(owner, field) ?? []);
    return [field, field.startsWith('common') ? createMap(values.flatMap(getEntries)) : values.at(-1)];
  });
  return {
    ...createMap([...getEntries(kustomization), ...lists, ...others], (kustomization ?? overrides).locate),
    insert: (path, literal) => (kustomization ? setPath(kustomization, path, literal) : []),
  };
}
