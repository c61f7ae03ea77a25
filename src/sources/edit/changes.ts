// The next change that a declaration needs for a target image. The caller makes it, evaluates the source again and
// repeats, so each change is planned on what the previous one really produced.
import compare from 'semver/functions/compare.js';
import { type Image, parseImage } from '../../domain/model/image.ts';
import { formatVersion, type Version } from '../../domain/model/version.ts';
import {
  type AccessRequirement,
  buildRules,
  formatRequirements,
  listRequirements,
} from '../../domain/preflight/access.ts';
import { findFlagRejection } from '../../domain/preflight/flags.ts';
import { findRequiredChart, raiseConstraint } from '../model/chart-version.ts';
import type { Installation } from '../model/declaration.ts';
import { getValue, setValue } from '../model/layers.ts';
import { describeUnknownTag, getChartVersion } from '../model/render-chart.ts';
import {
  combineOptions,
  type EditOptions,
  type Location,
  replaceText,
  sliceText,
  type SourceText,
} from '../model/text.ts';
import { appendItem, getString, getText, setPath, type Value } from '../model/value.ts';
import { findAnnotationChange, findRaiseChange } from './chart-raise.ts';

export interface Change {
  /** An imperative phrase, such as "set the image tag to v1.35.2". */
  action: string;
  /** A clause that follows "because". */
  reason: string;
  /** The preflight finding that the change fixes. */
  fixes?: 'missing-rbac' | 'removed-flag';
  location?: Location;
  options: EditOptions;
}

export interface ChangeTarget {
  image: Image & { tag: string };
  version: Version;
}

/** Undefined if no edit is needed, or if none can fix what remains. */
export const findNextChange = (installation: Installation, target: ChangeTarget): Change | undefined =>
  findFlagChange(installation, target) ??
  findAccessChange(installation, target) ??
  (installation.chart && findAnnotationChange(installation.chart)) ??
  findImageChange(installation, target) ??
  findDeliveryChange(installation, target);

export const findDeliveryChange = ({ deliveryRules }: Installation, target: ChangeTarget): Change | undefined =>
  deliveryRules?.map((findChange) => findChange(target)).find(Boolean);

// A value in a shell script, with its quotes and substitutions.
const SHELL_WORD = /(?:"[^"]*"|'[^']*'|\$\([^)]*\)|[^\s"'\\;&|<>)])+/.source;

function findFlagChange({ autoscaler, argv }: Installation, { version }: ChangeTarget): Change | undefined {
  for (const flag of autoscaler.flags) {
    const { argument, replacement, shouldDrop } = findFlagRejection(flag, version) ?? {};
    if (!replacement && !shouldDrop) continue;

    const hasSeparateValue = flag.inlineValue === undefined && flag.nextArgument?.startsWith('-') === false;
    // In a shell script, a flag is a part of one argument, and follows spaces or a line continuation.
    const pattern = new RegExp(
      String.raw`(?:(?:[ \t]*\\\r?\n)?[ \t]+|^)(--(${flag.name.replaceAll('-', '[-_]')})(?![\w-])(?:${hasSeparateValue ? ' +' : '='}(${SHELL_WORD}))?)`,
      'dm',
    );
    const index = argv.findIndex((item) => pattern.test(getString(item) ?? ''));
    const [item, text] = [argv[index], getText(argv[index])];
    const [paddedRange, flagRange, nameRange, valueRange] = pattern.exec(text?.value ?? '')?.indices ?? [];
    const isWholeItem = flagRange?.[0] === 0;
    const valueItem = hasSeparateValue && isWholeItem ? argv[index + 1] : undefined;
    const spliceRange = (range: [number, number] | undefined, newValue: string): EditOptions =>
      (range && text?.splice(...range, newValue)) ?? [];

    const common = {
      fixes: 'removed-flag' as const,
      reason: `${formatVersion(version)} exits on ${argument}`,
      location: item?.locate(),
    };
    if (replacement?.value !== undefined) {
      const options = valueItem
        ? setPath(valueItem, [], replacement.value)
        : spliceRange(valueRange, replacement.value);
      return { ...common, action: `set --${flag.name} to ${replacement.value}`, options };
    }
    if (replacement && !autoscaler.flags.some(({ name }) => name === replacement.name))
      return {
        ...common,
        action: `rename --${flag.name} to --${replacement.name}`,
        options: spliceRange(nameRange, replacement.name),
      };
    const options = isWholeItem ? removeItems(item, valueItem) : spliceRange(paddedRange, '');
    return { ...common, action: `remove --${flag.name}`, options };
  }
  return undefined;
}

const removeItems = (item?: Value, valueItem?: Value): EditOptions =>
  combineOptions(item?.remove?.() ?? [], valueItem ? (valueItem.remove?.() ?? []) : [[]]);

/** The rules without which the target fails, and those that newer releases introduced. An older optional rule may be omitted on purpose. */
const listMissingAccess = ({ autoscaler, reviewAccess }: Installation, version: Version): AccessRequirement[] =>
  listRequirements(autoscaler, version).filter(
    (requirement) =>
      (requirement.isCritical || requirement.rule.releases !== undefined) &&
      reviewAccess(requirement).kind === 'denied',
  );

function findAccessChange(installation: Installation, target: ChangeTarget): Change | undefined {
  const { chart, listRoles } = installation;
  const missing = listMissingAccess(installation, target.version);
  const formatReason = (requirements: AccessRequirement[]): string =>
    `${formatVersion(target.version)} must ${formatRequirements(requirements)}`;

  if (chart && getString(getValue(chart.layers, 'rbac', 'create')) !== 'false') {
    const [currentVersion, requiredVersion] = [getChartVersion(chart), findRequiredChart(missing)];
    if (!chart.version || !currentVersion || !requiredVersion || compare(currentVersion, requiredVersion) >= 0)
      return undefined;
    const raise: Change = {
      fixes: 'missing-rbac',
      action: `raise the chart to ${requiredVersion}`,
      reason: `${formatReason(missing.filter(({ rule }) => rule.firstChartVersion))}, which chart ${currentVersion} does not allow`,
      location: chart.version.locate(),
      options: setPath(chart.version, [], raiseConstraint(getString(chart.version) ?? '', requiredVersion)),
    };
    return (
      findTagChange(installation, target, true) ??
      findRaiseChange({ chart, fromVersion: currentVersion, toVersion: requiredVersion }) ??
      raise
    );
  }

  const requirements = missing.filter(({ rule }) => rule === missing[0]?.rule);
  const [[requirement], [rule]] = [requirements, buildRules(requirements)];
  if (!requirement || !rule) return undefined;
  const roles = listRoles(requirement);
  return {
    fixes: 'missing-rbac',
    action: `grant ${rule.resources.join(', ')}`,
    reason: formatReason(requirements),
    location: roles[0]?.locate(),
    options: roles.flatMap((role) => appendItem(role, ['rules'], { ...rule })),
  };
}

/** The part of `image` that holds its tag. It is empty if the image has none. */
export function getTagText(image: SourceText): SourceText {
  const { repository, tag } = parseImage(image.value);
  return tag === undefined
    ? sliceText(image, repository.length, repository.length)
    : sliceText(image, repository.length + 1, repository.length + 1 + tag.length);
}

/** With `mustPin`, a tag that is only the chart's default is written even if it is the target's. */
function findTagChange({ image, chart }: Installation, target: ChangeTarget, mustPin = false): Change | undefined {
  const { tag } = parseImage(image.value);
  const tagText = getTagText(image);
  const isDefault = chart !== undefined && !getValue(chart.layers, 'image', 'tag') && !tagText.locate(0);
  if (tag === target.image.tag && !(mustPin && isDefault)) return undefined;
  const unknownTag = describeUnknownTag({ image, chart });
  const mismatch = tag
    ? `${isDefault ? "the chart's default " : ''}${tag} is not the selected release`
    : unknownTag
      ? `${unknownTag} is not known to be the selected release`
      : 'the image has no tag';
  return {
    action: `set the image tag to ${target.image.tag}`,
    reason: tag === target.image.tag ? 'raising the chart changes its default' : mismatch,
    location: tagText.locate(0),
    options:
      chart && tag === ''
        ? setValue(chart.layers, ['image', 'tag'], target.image.tag)
        : replaceText(tagText, tag === undefined ? `:${target.image.tag}` : target.image.tag),
  };
}

function findImageChange(installation: Installation, target: ChangeTarget): Change | undefined {
  const { image } = installation;
  const { repository, digest = '' } = parseImage(image.value);
  const tagChange = findTagChange(installation, target);
  if (tagChange) return tagChange;
  if (repository !== target.image.repository) {
    return {
      action: `set the image repository to ${target.image.repository}`,
      reason: `${repository} is frozen, or is not the configured one`,
      location: image.locate(0),
      options: image.splice(0, repository.length, target.image.repository),
    };
  }
  if (target.image.digest === undefined || digest === target.image.digest) return undefined;
  const digestText = sliceText(image, image.value.length - digest.length);
  return {
    action: `set the image digest to ${target.image.digest}`,
    reason: 'the image is pinned by digest',
    location: digestText.locate(0),
    options: replaceText(digestText, target.image.digest),
  };
}
