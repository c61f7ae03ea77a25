import compare from 'semver/functions/compare.js';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { createSourceChangeFinding, detectOwner } from '../autoscaler/owner.ts';
import { parseImage } from '../model/image.ts';
import type { Finding } from '../model/outcome.ts';
import { getEffectiveVersion, type Minor, parseRelease } from '../model/version.ts';
import { formatReleaseNotesUrl } from '../releases/releases.ts';
import { checkChangedDefaults } from './flags.ts';

const MAX_LINK_COUNT = 12;

/** Lists the informational findings for a change from `fromImage` to `toImage`. None of them blocks the update. */
export function listUpgradeNotes(autoscaler: Autoscaler, minor: Minor, fromImage: string, toImage: string): Finding[] {
  const [fromTag, toTag] = [parseImage(fromImage).tag, parseImage(toImage).tag];
  return [
    ...checkChangedDefaults(autoscaler.flags, getEffectiveVersion(fromTag, minor), getEffectiveVersion(toTag, minor)),
    ...(detectOwner(autoscaler) ? [createSourceChangeFinding(autoscaler, toImage)] : []),
    ...listReleaseNotes(fromTag, toTag),
  ];
}

/** Links the `.0` release of each minor between `tags`, which lists that minor's changes, and the last minor's patches. */
function listReleaseNotes(...tags: (string | undefined)[]): Finding[] {
  const [older, newer] = tags.flatMap((tag) => parseRelease(tag) ?? []).toSorted((a, b) => compare(a.tag, b.tag));
  if (!older || !newer || older.tag === newer.tag) return [];
  const patches =
    older.minor === newer.minor ? createRange(older.patch + 1, newer.patch) : [newer.patch].filter(Boolean);
  const versions = [
    ...createRange(older.minor + 1, newer.minor).map((minor) => `1.${minor}.0`),
    ...patches.map((patch) => `1.${newer.minor}.${patch}`),
  ];
  const fix = versions.slice(-MAX_LINK_COUNT).map(formatReleaseNotesUrl).join('\n');
  return [{ code: 'release-notes', severity: 'info', message: `Between ${older.tag} and ${newer.tag}:`, fix }];
}

const createRange = (first: number, last: number): number[] =>
  Array.from({ length: last - first + 1 }, (_, index) => first + index);
