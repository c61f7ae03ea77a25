// The label selectors of an ApplicationSet's generators, and the Kubernetes minors that they select.
import type { Minor } from '../../../domain/model/version.ts';
import { UNKNOWN } from '../../model/text.ts';
import { getEntries, getItems, getPath, getString, type Value } from '../../model/value.ts';

export interface Requirement {
  key: string;
  operator: string;
  values: string[];
}

export const listSelectorRequirements = (selector: Value | undefined): Requirement[] => [
  ...getEntries(getPath(selector, 'matchLabels')).map(([key, value]) => ({
    key,
    operator: 'In',
    values: [getString(value) ?? ''],
  })),
  ...getItems(selector, 'matchExpressions').map((item) => ({
    key: getString(item, 'key') ?? UNKNOWN,
    operator: getString(item, 'operator') ?? UNKNOWN,
    values: getItems(item, 'values').map((value) => getString(value) ?? ''),
  })),
];

/** `actual` is undefined for an absent label. The result is undefined if the requirement cannot be evaluated. */
export function matchRequirement({ key, operator, values }: Requirement, actual?: string): boolean | undefined {
  if ([key, actual, ...values].some((text) => text?.includes(UNKNOWN))) return undefined;
  const isListed = actual !== undefined && values.includes(actual);
  return { In: isListed, NotIn: !isListed, Exists: actual !== undefined, DoesNotExist: actual === undefined }[operator];
}

/** True for a label or a parameter such as `kubernetes_version`, `k8sMinor` or `eks`. */
export const isVersionKey = (key: string): boolean =>
  /(?:^|[./_-])(?:(?:kubernetes|k8s|kube|eks|cluster)[_.-]?(?:version|minor)|minor|kubernetes|k8s|eks)$/i.test(key);

/** Reads `1.33`, `v1.33`, `1-33` and `v1.33.4-eks-1`. */
export function parseVersionLabel(text = ''): Minor | undefined {
  const digits = /^v?1[.-](\d\d)(?!\d)/.exec(text)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** The minors that a requirement on a cluster's version lists. Empty for any other requirement. */
export function listMinors({ key, values }: Requirement): Minor[] {
  const minors = values.flatMap((value) => parseVersionLabel(value) ?? []);
  const isVersion = isVersionKey(key) || /(?:^|[./])version$/.test(key);
  return isVersion && minors.length === values.length ? minors : [];
}
