// References to the cluster's own Kubernetes version, which is never edited.
import satisfies from 'semver/functions/satisfies.js';
import { formatMinor, getEffectiveVersion, type Minor, parseMinor } from '../../../domain/model/version.ts';
import { findMinimumChart } from '../../model/chart-version.ts';
import { createComputedText } from '../../model/text.ts';
import {
  createMissing,
  createString,
  getString,
  isUnknown,
  type MapValue,
  setPath,
  type Value,
} from '../../model/value.ts';
import { makeReadOnly } from './restrict.ts';
import { addTraits, type HclValue } from './traits.ts';

const CLUSTER_VERSION =
  /(?:(?<!autoscaler[\w-]*)(?:cluster|kubernetes|k8s|kube|eks)[_.-]version|aws_eks_cluster\..*\.version)$/;

export const isClusterVersion = (reference: string): boolean => CLUSTER_VERSION.test(reference);

export const isMinor = (text = ''): boolean => /^1\.\d\d$/.test(text);

/**
 * The reference stands for `minor` if `value` is unknown, or is a minor that is shared with something else, such as the
 * cluster. A minor that only the autoscaler reads does not follow an upgrade, and so stands for itself.
 */
export function resolveClusterVersion(value: Value | undefined, minor: Minor): Value {
  const target = formatMinor(minor);
  const followsCluster =
    !value || isUnknown(value) || (isMinor(getString(value)) && setPath(value, [], target).length === 0);
  return followsCluster ? createString(target) : makeReadOnly(value);
}

/** True for the image tag of another minor, and for a chart that is too old for `minor`. */
const isOutdated = (version: string, minor: Minor): boolean =>
  satisfies(version, `>=9.0.0 <${findMinimumChart(getEffectiveVersion(undefined, minor))}`) ||
  (/(?:^|:)v?1\.\d\d\.\d/.test(version) && !version.includes(`${formatMinor(minor)}.`));

/**
 * Another minor's entry is never edited. A missing entry for `minor` reads as the nearest one if that needs an edit,
 * which then adds the entry.
 */
export function getMinorElement(map: MapValue, key: string, minor: Minor, mapName: string): Value {
  const isTarget = key === formatMinor(minor);
  const element = map.get(key);
  if (element) return isTarget ? addTraits(element, { minorUse: 'exact' }) : makeReadOnly(element);
  const getDistance = (candidate: string): number => Math.abs((parseMinor(candidate) ?? 0) - minor);
  const [nearestKey = ''] = map
    .listKeys()
    .filter(isMinor)
    .toSorted((a, b) => getDistance(a) - getDistance(b));
  const nearest = map.get(nearestKey);
  if (!isTarget || nearest?.kind !== 'string' || !isOutdated(nearest.text.value, minor))
    return addTraits(
      {
        ...createMissing(`a missing entry for ${key} in ${mapName}`, map.locate),
        advice: `Add the entry for ${key} to that map, and leave those of the other minors as they are.`,
      },
      { minorUse: 'shared' },
    );
  const text = createComputedText(nearest.text.value, (newValue) => map.insert?.([key], newValue) ?? []);
  return addTraits(createString({ ...text, locate: nearest.locate }), { minorUse: 'assumed' });
}

/** `value`, which applies because of `cause`. It is not edited if it is a version that other minors select too. */
export function selectFallback(cause: HclValue, value: HclValue): Value {
  const isShared = cause.minorUse === 'shared' && !value.minorUse && value.kind === 'string';
  return isShared ? makeReadOnly(value) : value;
}
