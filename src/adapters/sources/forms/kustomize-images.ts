// Kustomize's `images` transformer. An image that a lower layer sets can be overridden by an entry in this one.
import { parseImage } from '../../../domain/model/image.ts';
import {
  addTextOverride,
  combineOptions,
  createComputedText,
  type EditOptions,
  joinTexts,
  sliceText,
  type SourceText,
  UNKNOWN,
} from '../../../domain/sources/text.ts';
import {
  appendItem,
  createString,
  getItems,
  getPath,
  getString,
  getText,
  setPath,
  transformChildren,
  type Value,
} from '../../../domain/sources/value.ts';

const IMAGE_PATH = ['spec', 'template', 'spec', 'containers', '*', 'image'];

export function applyImages(deployment: Value, kustomization: Value, [key, ...rest] = IMAGE_PATH): Value {
  if (key !== undefined)
    return transformChildren(deployment, (child, name) =>
      key === '*' || key === name ? applyImages(child, kustomization, rest) : child,
    );
  const text = getText(deployment);
  return text ? createString(transformImage(text, kustomization)) : deployment;
}

function transformImage(image: SourceText, kustomization: Value): SourceText {
  const entries = getItems(kustomization, 'images');
  let lastEntry: Value | undefined;
  let result = image;
  for (const entry of entries) {
    // A name with a tag selects only that tag.
    const names = [parseImage(result.value).repository, result.value.replace(/@.*/, ''), result.value];
    if (!names.includes(getString(entry, 'name') ?? '')) continue;
    result = applyEntry(result, entry);
    lastEntry = entry;
  }

  const { repository: name } = parseImage(result.value);
  return addTextOverride(result, (newImage): EditOptions => {
    const { repository, tag, digest } = parseImage(newImage);
    if (name.includes(UNKNOWN)) return [];
    // `newTag` alone would drop the digest, and `digest` alone the tag.
    const fields: Record<string, string> =
      repository === name ? { ...(tag && { newTag: tag }), ...(digest && { digest }) } : { newName: repository };
    if (!lastEntry) return appendItem(kustomization, ['images'], { name, ...fields });
    const entry = lastEntry;
    const changedFields = Object.entries(fields).filter(([field, value]) => getString(entry, field) !== value);
    return changedFields.map(([field, value]) => setPath(entry, [field], value)).reduce(combineOptions, [[]]);
  });
}

function applyEntry(image: SourceText, entry: Value): SourceText {
  const { repository } = parseImage(image.value);
  const [newName, newTag, digest] = ['newName', 'newTag', 'digest'].map((field) => {
    const value = getPath(entry, field);
    return value?.kind === 'unknown' ? createComputedText(UNKNOWN) : getText(value);
  });
  // The entry selects the image by its name, so that name must not change below it.
  const name = newName ?? repository;
  if (getPath(entry, 'tagSuffix')) return joinTexts(name, ':', UNKNOWN);
  if (!newTag && !digest) return joinTexts(name, sliceText(image, repository.length));
  return joinTexts(name, ...(newTag ? [':', newTag] : []), ...(digest ? ['@', digest] : []));
}
