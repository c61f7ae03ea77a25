import satisfies from 'semver/functions/satisfies.js';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { type Flag, getArgumentValue, hasFlag } from '../autoscaler/command-line.ts';
import { formatDeploymentFix } from '../autoscaler/fixes/deployment-fix.ts';
import { formatComment } from '../autoscaler/fixes/syntax.ts';
import { parseImage } from '../model/image.ts';
import type { Finding } from '../model/outcome.ts';
import { formatVersion, parseRelease, type Version } from '../model/version.ts';
import {
  CHANGED_DEFAULTS,
  type FlagReplacement,
  FLAGS_BY_FIRST_RELEASE,
  FLAG_TYPES,
  REJECTED_FLAGS,
} from '../releases/flags.ts';
import { OPTIONAL_APIS } from '../releases/releases.ts';

export const KNOWN_FLAGS = new Map(
  Object.entries(FLAGS_BY_FIRST_RELEASE).flatMap(([firstVersion, namesByType]) =>
    FLAG_TYPES.flatMap(
      (type) => namesByType[type]?.split(/\s+/).map((name) => [name, { firstVersion, type }] as const) ?? [],
    ),
  ),
);

interface FlagRejection {
  /** The flag as written, with its value if only that value is rejected. */
  argument: string;
  advice: string;
  replacement?: FlagReplacement;
  /** True if removing the flag is the whole fix. False if it has a replacement, or a later patch accepts it. */
  shouldDrop: boolean;
}

export function checkRejectedFlags(autoscaler: Autoscaler, version: Version): Finding[] {
  const findings = autoscaler.flags.flatMap((flag): Finding[] => {
    const rejection = findFlagRejection(flag, version);
    return rejection ? [createRejectedFlagFinding(autoscaler, version, flag, rejection)] : [];
  });
  return [...new Map(findings.map((finding) => [finding.message, finding])).values()];
}

export const createRejectedFlagFinding = (
  autoscaler: Autoscaler,
  version: Version,
  flag: Flag,
  rejection: FlagRejection,
): Finding => ({
  code: 'removed-flag',
  severity: 'error',
  message: `${formatVersion(version)} exits at start-up on ${rejection.argument}.`,
  fix: formatFlagFix(autoscaler, flag, rejection),
});

/** Returns why `version` exits on a flag and how to fix it, or undefined if `version` accepts the flag. */
export function findFlagRejection(passedFlag: Flag, version: Version): FlagRejection | undefined {
  const { name } = passedFlag;
  const flagValue = getArgumentValue(passedFlag) ?? '';
  const rule = REJECTED_FLAGS.find(
    ({ flag, releases, value }) => flag.test(name) && (value?.test(flagValue) ?? true) && satisfies(version, releases),
  );
  if (rule) {
    const { replacement, isFixedInLaterPatch } = rule;
    const dropAdvice = isFixedInLaterPatch ? 'Use a later patch of this minor, or drop the flag.' : 'Drop the flag.';
    return {
      argument: formatFlag({ name, value: rule.value && flagValue }),
      advice: rule.advice ?? (replacement ? `Use ${formatFlag(replacement)}.` : dropAdvice),
      replacement,
      shouldDrop: !replacement && !isFixedInLaterPatch,
    };
  }

  const firstVersion = KNOWN_FLAGS.get(name)?.firstVersion;
  if (firstVersion === undefined || satisfies(version, `>=${firstVersion}`)) return undefined;
  return { argument: `--${name}`, advice: `Drop the flag: it was added in v${firstVersion}.`, shouldDrop: true };
}

const formatFlag = ({ name, value }: FlagReplacement): string => (value ? `--${name}=${value}` : `--${name}`);

function formatFlagFix(autoscaler: Autoscaler, flag: Flag, { advice, replacement }: FlagRejection): string {
  const fix = formatDeploymentFix(autoscaler, {
    removedFlag: replacement?.name === flag.name ? undefined : flag.name,
    assignedFlag: replacement && {
      name: replacement.name,
      value: replacement.value ?? getArgumentValue(flag) ?? '',
    },
  });
  const runningTag = parseRelease(parseImage(autoscaler.image).tag)?.tag;
  const warning =
    replacement &&
    runningTag &&
    findFlagRejection({ name: replacement.name, inlineValue: replacement.value }, runningTag.slice(1))
      ? ` The running ${runningTag} exits on it, so change the image in the same edit.`
      : '';
  return `${formatComment(advice + warning)}\n${fix}`;
}

export const checkChangedDefaults = (flags: Flag[], fromVersion: Version, toVersion: Version): Finding[] =>
  CHANGED_DEFAULTS.filter(
    ({ releases, flag }) =>
      satisfies(fromVersion, releases) !== satisfies(toVersion, releases) && !hasFlag(flags, flag),
  ).map(({ releases, flag, oldDefault, newDefault }) => {
    const [fromValue, toValue] = satisfies(toVersion, releases) ? [oldDefault, newDefault] : [newDefault, oldDefault];
    // A flag that makes the release wait for an optional API would hang it where that API is not served.
    const needsApi = fromValue === 'true' && OPTIONAL_APIS.some((api) => api.flags.includes(flag));
    const canKeepValue = !needsApi && !findFlagRejection({ name: flag, inlineValue: fromValue }, toVersion);
    return {
      code: 'changed-default',
      severity: 'info',
      message: `--${flag} changes from ${fromValue} to ${toValue}.`,
      fix: canKeepValue ? `To keep it, pass --${flag}=${fromValue}.` : undefined,
    };
  });
