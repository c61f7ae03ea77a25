// Flux's image automation writes an ImagePolicy's tag back to each line that a comment marks.
import satisfies from 'semver/functions/satisfies.js';
import valid from 'semver/functions/valid.js';
import intersects from 'semver/ranges/intersects.js';
import validRange from 'semver/ranges/valid.js';
import { parseImage } from '../../../domain/model/image.ts';
import type { SourceContext } from '../../context.ts';
import { type Change, getTagText } from '../../edit/changes.ts';
import type { Declaration, DeliveryRule } from '../../model/declaration.ts';
import type { Location } from '../../model/text.ts';
import { getPath, getString, getText, setPath, type Value } from '../../model/value.ts';
import { parseIfValid } from '../../resources.ts';
import { parseYamlValues, splitDocuments } from '../../syntax/yaml/values.ts';
import { matchPattern } from '../kustomize/selectors.ts';
import { searchDocuments } from './objects.ts';

const MARKER = /#\s*\{\s*"\$imagepolicy"\s*:\s*"[^":]*:(?<name>[^":]+)(?::(?<field>\w+))?"/;

interface Marker {
  name: string;
  /** `name`, `tag` or `digest`. Undefined for the whole image. */
  field: string | undefined;
  location: Location;
  /** The `spec` of the ImagePolicy, if the repository has exactly one of that name. */
  spec: Value | undefined;
}

export function addImagePolicyRules(context: SourceContext, declaration: Declaration): Declaration {
  if (declaration.kind !== 'installation') return declaration;
  const { image, chart, deliveryRules = [] } = declaration;
  const { repository } = parseImage(image.value);
  const [tagMarker, repositoryMarker, versionMarker] = [getTagText(image), image, getText(chart?.version)].map((text) =>
    findMarker(context, text?.locate(0)),
  );
  const version = getString(chart?.version) ?? '';
  const rules: (DeliveryRule | undefined)[] = [
    tagMarker && ((target) => findRangeChange(context, tagMarker, target.image.tag, true)),
    versionMarker && (() => findRangeChange(context, versionMarker, version, false)),
    repositoryMarker && (() => findRepositoryChange(context, repositoryMarker, repository)),
  ];
  return { ...declaration, deliveryRules: [...rules.filter((rule) => rule !== undefined), ...deliveryRules] };
}

/** A location has a line of the unedited file. */
function findMarker(context: SourceContext, location: Location | undefined): Marker | undefined {
  if (!location || !context.peekFile(location.path)?.value.includes('$imagepolicy')) return undefined;
  const line = context.readOriginal(location.path)?.value.split('\n')[location.line - 1] ?? '';
  const { name, field } = MARKER.exec(line)?.groups ?? {};
  return name === undefined ? undefined : { name, field, location, spec: findSpec(context, 'ImagePolicy', name) };
}

/** A patch of the object counts as a second definition. */
function findSpec(context: SourceContext, kind: string, name: string): Value | undefined {
  const documents = searchDocuments(context, new RegExp(String.raw`kind["']?:\s*["']?${kind}\b`));
  const namePattern = new RegExp(String.raw`name["']?:\s*["']?${RegExp.escape(name)}(?![\w.-])`);
  const [document, otherDocument] = documents.filter(({ content }) => namePattern.test(content));
  const text = document && !otherDocument ? context.peekFile(document.path) : undefined;
  if (!document || !text) return undefined;
  // The declarations that share the object must agree on an edit of it.
  context.addReference(document.path);
  const object = splitDocuments(text)
    .flatMap((part) => parseIfValid(part, parseYamlValues) ?? [])
    .find((value) => getString(value, 'kind') === kind && getString(value, 'metadata', 'name') === name);
  return getPath(object, 'spec');
}

const isFileEdited = ({ peekFile, readOriginal }: SourceContext, { location: { path } }: Marker): boolean =>
  peekFile(path)?.value !== readOriginal(path)?.value;

/** Flux selects the highest version in the range. With `isMinorFixed`, the range must therefore end with `version`'s minor. */
function findRangeChange(
  context: SourceContext,
  marker: Marker,
  version: string,
  isMinorFixed: boolean,
): Change | undefined {
  const { name, spec, location } = marker;
  const rangeValue = getPath(spec, 'policy', 'semver', 'range');
  const range = rangeValue && validRange(getString(rangeValue)?.replaceAll(',', ' '));
  const [major = '', minor = '', patch = ''] = valid(version)?.split('.') ?? [];
  const filter = getString(spec, 'filterTags', 'pattern');
  const reason = `Flux writes the version that the ImagePolicy selects back to ${location.path}:${location.line}`;
  if (
    !rangeValue ||
    !range ||
    !patch ||
    getString(spec, 'filterTags', 'extract') ||
    (filter && !matchPattern(filter, version, '', ''))
  )
    return isFileEdited(context, marker)
      ? {
          action: `make the ImagePolicy ${name} select ${version}`,
          reason,
          location: spec?.locate() ?? location,
          options: [],
        }
      : undefined;
  if (satisfies(version, range) && !(isMinorFixed && intersects(range, `>=${major}.${Number(minor) + 1}.0`)))
    return undefined;
  const newRange = valid(getString(rangeValue)) ? version : `${major}.${minor}.x`;
  return {
    action: `set the range of the ImagePolicy ${name} to ${newRange}`,
    reason,
    location: rangeValue.locate(),
    options: setPath(rangeValue, [], newRange),
  };
}

/** A marker of the whole image, or of its name, also gets the ImageRepository's image. */
function findRepositoryChange(context: SourceContext, marker: Marker, repository: string): Change | undefined {
  const { field = 'name', spec, location } = marker;
  const name = getString(spec, 'imageRepositoryRef', 'name');
  const isUnchanged = context.readOriginal(location.path)?.value.split('\n')[location.line - 1]?.includes(repository);
  if (field !== 'name' || isUnchanged) return undefined;
  if (name !== undefined && getString(findSpec(context, 'ImageRepository', name), 'image') === repository)
    return undefined;
  return {
    action: `make the ImagePolicy ${marker.name} read ${repository}`,
    reason: "Flux writes its ImageRepository's image back to the marked line",
    location,
    options: [],
  };
}
