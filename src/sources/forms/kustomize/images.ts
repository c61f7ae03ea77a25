// Kustomize's `images` transformer. An image that a lower layer sets can be overridden by an entry in this one.
import { parseImage } from '../../../domain/model/image.ts';
import { formatExcerpt } from '../../../util/text.ts';
import { hasAutoscalerName } from '../../context.ts';
import type { Resource } from '../../model/declaration.ts';
import {
  addTextOverride,
  combineOptions,
  createComputedText,
  type EditOptions,
  joinTexts,
  sliceText,
  type SourceText,
  UNKNOWN,
} from '../../model/text.ts';
import {
  createString,
  createUnknown,
  getPath,
  getString,
  getText,
  type Literal,
  setPath,
  type UnknownValue,
  type Value,
} from '../../model/value.ts';
import { hasKind } from '../../resources.ts';
import { findUnknownKey } from '../unknown-keys.ts';
import { splitSpecPath, updateFields, updateSpecifiedFields } from './fields.ts';
import { type Match, matchPattern, replaceValue } from './selectors.ts';

const IMAGE_PATH = ['spec', 'template', 'spec', 'containers', '*', 'image'];
// Kustomize appends this to `name` without a group, so it binds to the last alternative only.
const TAG_AND_DIGEST = String.raw`(:[\w.{}-]*)?(@sha256:[\w.{}-]*)?$`;

type AppendEntry = (entry: Literal) => EditOptions;

/** `specs` name further fields that hold an image. */
export function applyImages(resource: Resource, entries: Value[], specs: Value[], appendEntry?: AppendEntry): Resource {
  const isDeployment = hasKind(resource, 'Deployment');
  const customSpecs = specs.filter((spec) => !isDeployment || splitSpecPath(spec).at(-1) !== 'image');
  const { value } = updateSpecifiedFields(resource, entries.length > 0 ? customSpecs : [], (field) => {
    const entry = entries.find((candidate) => matchEntry(candidate, getString(field) ?? '') !== false);
    return entry
      ? createUnknown('an image transformer with a custom field spec', entry.locate)
      : (field ?? createString(''));
  });
  const transformField = (field: Value = createString('')): Value => {
    const text = getText(field);
    return text ? transformImage(text, entries, appendEntry) : field;
  };
  return replaceValue(resource, isDeployment ? updateFields(value, IMAGE_PATH, transformField, false) : value);
}

function matchEntry(entry: Value, image: string): Match {
  const name = getString(entry, 'name');
  return name === undefined ? undefined : matchPattern(name, image, '^', TAG_AND_DIGEST);
}

/** A pattern may also select the images of other workloads, which must keep their tag. */
function isDedicatedEntry(entry: Value): boolean {
  const name = getString(entry, 'name') ?? '';
  return !/[|*+?[]/.test(name) || (hasAutoscalerName(name) && !name.includes('|'));
}

function findUnsupportedCause(entry: Value, match: Match): UnknownValue | undefined {
  const fields = ['newName', 'newTag', 'digest'].map((field) => getPath(entry, field));
  // How often the suffix is appended depends on Kustomize's version.
  const hasSuffix = getString(entry, 'tagSuffix') && !getString(entry, 'newTag') && !getString(entry, 'digest');
  return (
    findUnknownKey(entry, 'name newName newTag digest tagSuffix', 'an images entry') ??
    (match
      ? undefined
      : createUnknown(`the image pattern ${formatExcerpt(getString(entry, 'name') ?? '')}`, entry.locate)) ??
    (hasSuffix ? createUnknown('a tagSuffix', entry.locate) : fields.find((field) => field?.kind === 'unknown'))
  );
}

function transformImage(image: SourceText, entries: Value[], appendEntry?: AppendEntry): Value {
  let lastEntry: Value | undefined;
  let result = image;
  for (const entry of entries) {
    const match = matchEntry(entry, result.value);
    if (match === false) continue;
    const cause = findUnsupportedCause(entry, match);
    if (cause) return cause;
    result = applyEntry(result, entry);
    lastEntry = isDedicatedEntry(entry) ? entry : undefined;
  }

  const { repository: name } = parseImage(result.value);
  return createString(
    addTextOverride(result, (newImage): EditOptions => {
      const { repository, tag, digest } = parseImage(newImage);
      if (name.includes(UNKNOWN)) return [];
      // `newTag` alone would drop the digest, and `digest` alone the tag.
      const fields: Record<string, string> =
        repository === name ? { ...(tag && { newTag: tag }), ...(digest && { digest }) } : { newName: repository };
      const entry = lastEntry;
      const changedFields = Object.entries(fields).filter(([field, value]) => getString(entry, field) !== value);
      const options = entry
        ? changedFields.map(([field, value]) => setPath(entry, [field], value)).reduce(combineOptions, [[]])
        : [];
      return [...options, ...(appendEntry?.({ name, ...fields }) ?? [])];
    }),
  );
}

function applyEntry(image: SourceText, entry: Value): SourceText {
  const { repository } = parseImage(image.value);
  const [newName, newTag, digest] = ['newName', 'newTag', 'digest'].map((field) => {
    const text = getText(getPath(entry, field));
    if (!text?.value) return undefined;
    return isDedicatedEntry(entry) ? text : { ...createComputedText(text.value), locate: text.locate };
  });
  // The entry selects the image by its name, so that name must not change below it.
  const name = newName ?? repository;
  if (!newTag && !digest) return joinTexts(name, sliceText(image, repository.length));
  return joinTexts(name, ...(newTag ? [':', newTag] : []), ...(digest ? ['@', digest] : []));
}
