// Which version of the chart a constraint selects, which one a release needs, and how to raise it.
import SemVer from 'semver/classes/semver.js';
import compare from 'semver/functions/compare.js';
import satisfies from 'semver/functions/satisfies.js';
import valid from 'semver/functions/valid.js';
import minVersion from 'semver/ranges/min-version.js';
import validRange from 'semver/ranges/valid.js';
import type { Version } from '../../domain/model/version.ts';
import type { AccessRequirement } from '../../domain/preflight/access.ts';
import { LAST_CHART_PATCHES, NEWEST_CHART } from '../../domain/releases/charts.ts';
import { RBAC_RULES } from '../../domain/releases/releases.ts';

const NEWEST = new SemVer(NEWEST_CHART);

/** Every published version, newest first. */
const listChartVersions = (): string[] =>
  Array.from({ length: NEWEST.minor + 1 }, (_, minor) => `${NEWEST.major}.${minor}.`)
    .flatMap((prefix) => {
      const lastPatch = Number(
        LAST_CHART_PATCHES.find((version) => version.startsWith(prefix))?.slice(prefix.length) ?? 0,
      );
      return Array.from({ length: lastPatch + 1 }, (_, patch) => `${prefix}${patch}`);
    })
    .toReversed();

/** The highest version, up to the newest known, that `constraint` allows. Helm and Terraform separate ranges by commas. */
export function resolveVersion(constraint: string): string | undefined {
  const range = validRange(constraint.replaceAll(',', ' '));
  const lowest = range && minVersion(range);
  if (!range || !lowest) return undefined;
  if (valid(constraint)) return lowest.version;
  return listChartVersions().find((version) => satisfies(version, range)) ?? lowest.version;
}

/** True if `constraint` selects one known version, so that the chart's defaults are known. */
export const isKnownVersion = (constraint: string): boolean => satisfies(valid(constraint) ?? '', `<=${NEWEST_CHART}`);

/** `constraint` raised to `version`. A range that follows patches still does. */
export function raiseConstraint(constraint: string, version: string): string {
  if (/^\d+\.\d+\.[x*]$/i.test(constraint)) return version.replace(/\d+$/, constraint.slice(-1));
  return `${/^(?:~>? *|v)/.exec(constraint)?.[0] ?? ''}${version}`;
}

/** The first chart version that grants all of `requirements` that any version does. */
export const findRequiredChart = (requirements: Pick<AccessRequirement, 'rule'>[]): string | undefined =>
  requirements
    .flatMap(({ rule }) => rule.firstChartVersion ?? [])
    .toSorted(compare)
    .at(-1);

/** The first chart that grants what every install of `version` needs. */
export const findMinimumChart = (version: Version): string | undefined =>
  findRequiredChart(
    RBAC_RULES.filter(({ releases = '*', flags }) => !flags && satisfies(version, releases)).map((rule) => ({ rule })),
  );
