// An Argo CD source that is a kustomization or a directory of manifests.
import { posix } from 'node:path';
import picomatch from 'picomatch';
import { AUTOSCALER_NAME, createUnsupportedGroup, type ResourceGroup, type SourceContext } from '../../context.ts';
import { sliceText } from '../../model/text.ts';
import {
  createList,
  createRecord,
  createString,
  getItems,
  getPath,
  getString,
  getText,
  isUnknown,
  type Value,
} from '../../model/value.ts';
import { parseIfValid } from '../../resources.ts';
import { parseYamlValue } from '../../syntax/yaml/values.ts';
import { findKustomization } from '../kustomize/build.ts';
import { readAppliedDirectory } from '../kustomize/directory.ts';
import { hasAutoscaler } from './restrictions.ts';

export function readDirectorySource(
  context: SourceContext,
  source: Value,
  directory: string,
  locate: Value['locate'],
): ResourceGroup[] {
  const overrides = convertKustomizeOptions(getPath(source, 'kustomize'));
  const isRecursive = getString(source, 'directory', 'recurse') === 'true';
  const groups = readAppliedDirectory(context, { path: directory, overrides, isRecursive, locate }).map((group) => ({
    ...group,
    resources: group.resources.filter(
      ({ value, isAutoscaler }) =>
        isAutoscaler || isIncluded(source, posix.relative(directory, value.locate()?.path ?? directory)),
    ),
  }));
  const conflict = hasAutoscaler(groups) && findImageConflict(context, directory, overrides);
  return conflict
    ? [
        createUnsupportedGroup(
          "Kustomize options that Argo CD merges into the kustomization's own images",
          conflict.locate,
          'Set the image in one place: either in these options or in the kustomization.',
        ),
      ]
    : groups;
}

/** In `include` and `exclude`, `*` also matches `/`. */
function isIncluded(source: Value, path: string): boolean {
  const [isMatch, isExcluded] = ['include', 'exclude'].map((field) => {
    const value = getPath(source, 'directory', field);
    const pattern = getString(value);
    return pattern && !isUnknown(value) ? picomatch.isMatch(path, pattern, { bash: true, dot: true }) : undefined;
  });
  return isMatch !== false && isExcluded !== true;
}

/** An image may keep or drop the `newName` and the tag of the kustomization's entry that it replaces. */
function findImageConflict(context: SourceContext, directory: string, overrides: Value): Value | undefined {
  const path = findKustomization(context, directory);
  const text = path === undefined ? undefined : context.peekFile(path);
  const getNames = (entry: Value): string[] => ['name', 'newName'].flatMap((field) => getString(entry, field) ?? []);
  const entries = getItems(text && parseIfValid(text, parseYamlValue), 'images').filter((entry) =>
    getNames(entry).some((name) => AUTOSCALER_NAME.test(name)),
  );
  if (entries.length === 0) return undefined;
  const isConflicting = (image: Value): boolean =>
    entries.some(
      (entry) =>
        getNames(entry).includes(getString(image, 'name') ?? '') &&
        (getNames(entry).some((name) => name !== getString(image, 'name')) ||
          !(getPath(image, 'newTag') ?? getPath(image, 'digest'))),
    );
  return getItems(overrides, 'images').find(isConflicting);
}

/** Argo CD writes an entry of `images` as `name=newName:newTag@digest`, in which `*` keeps the name. */
function convertKustomizeOptions(options: Value | undefined): Value {
  const images = getItems(options, 'images').map((item) => {
    const text = getText(item);
    const groups =
      /^(?:(?<name>[^=]+)=)?(?<newName>[^@]+?)(?::(?<newTag>[^:/@]+))?(?:@(?<digest>.+))?$/d.exec(text?.value ?? '')
        ?.indices?.groups ?? {};
    const getField = (field: string): Value | undefined =>
      text && groups[field] && createString(sliceText(text, ...groups[field]));
    return createRecord(
      {
        name: getField('name') ?? getField('newName'),
        newName: groups.name && getString(getField('newName')) !== '*' ? getField('newName') : undefined,
        newTag: getField('newTag'),
        digest: getField('digest'),
      },
      item.locate,
    );
  });
  return createRecord({
    images: createList(images),
    patches: getPath(options, 'patches'),
    components: getPath(options, 'components'),
  });
}
