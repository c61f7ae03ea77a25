// Flags that no release accepts, and values that a release rejects or misreads.
import satisfies from 'semver/functions/satisfies.js';
import { formatExcerpt } from '../../util/text.ts';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { type Flag, getArgumentValue, usesAws } from '../autoscaler/command-line.ts';
import { DISCOVERY_FLAG, findDiscoveryError } from '../autoscaler/discovery.ts';
import { parseImage } from '../model/image.ts';
import { MARKER_PREFIX } from '../model/markers.ts';
import type { Finding } from '../model/outcome.ts';
import { formatVersion, type Version } from '../model/version.ts';
import {
  EXPANDERS,
  type FlagType,
  LIBRARY_FLAG_PATTERN,
  LOCKED_FEATURE_GATES,
  FLAG_MINIMUMS,
} from '../releases/flags.ts';
import { NEWEST_KNOWN_MINOR, OLDEST_KNOWN_MINOR } from '../releases/releases.ts';
import { findFlagRejection, KNOWN_FLAGS } from './flags.ts';

interface FlagError {
  /** A clause. */
  cause: string;
  /** True if the autoscaler certainly exits, or finds no group. */
  isFatal: boolean;
}

/** Go's syntax for each type, and an example. */
const VALUE_FORMATS: Record<Exclude<FlagType, 'string'>, [pattern: RegExp, description: string]> = {
  boolean: [/^(?:[01tfTF]|true|True|TRUE|false|False|FALSE)$/, 'true or false'],
  integer: [/^[+-]?(?:\d[\d_]*|0[xob][\da-f_]+)$/i, 'an integer'],
  number: [/^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i, 'a number'],
  duration: [/^[+-]?(?:0|(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[nuµμm]?s|m|h))+)$/, 'a duration with a unit, such as 10m'],
};

const createFatalError = (cause: string | false | undefined): FlagError | undefined =>
  cause ? { cause, isFatal: true } : undefined;

/** A shell or the kubelet expands `$NAME` and `$(NAME)`. In a source, a template engine may expand the other forms, and `MARKER_PREFIX` marks a part that cannot be evaluated. */
const isUnexpanded = (value: string, { kubeContext }: Autoscaler): boolean =>
  kubeContext === undefined ? /\$|\{\{/.test(value) || value.includes(MARKER_PREFIX) : /\$[(\w]/.test(value);

function findExpanderError(value: string, version: Version, isAws: boolean): string | undefined {
  const names = value.split(',');
  if (isAws && names.includes('price')) return 'the AWS provider has no prices for that expander';
  const unknownName = names.find((name) => name !== 'price' && !satisfies(version, EXPANDERS.get(name) ?? '<0.0.0'));
  if (unknownName !== undefined) return `it has no expander "${formatExcerpt(unknownName)}"`;
  if (new Set(names).size < names.length) return 'an expander is repeated';
  return names.slice(0, -1).includes('random') ? 'no expander may follow random' : undefined;
}

function findValueError(name: string, value: string, { flags }: Autoscaler, version: Version): string | undefined {
  if (/\s(?:- )?--[a-z]/.test(value)) return 'its value holds another flag, which needs an argument of its own';
  switch (name) {
    case 'expander':
      return findExpanderError(value, version, usesAws(flags));
    case DISCOVERY_FLAG:
      return usesAws(flags) ? findDiscoveryError(value) : undefined;
    case 'nodes':
      return /^\d+:\d+:./.test(value) ? undefined : 'the value is not MIN:MAX:NAME';
    case 'feature-gates': {
      const gate = LOCKED_FEATURE_GATES.find(
        ({ name: gateName, releases }) =>
          satisfies(version, releases) && new RegExp(`(?:^|,) *${gateName} *= *(?:0|f)`, 'i').test(value),
      );
      return gate && `the gate ${gate.name} is locked to true`;
    }
    default: {
      const minimum = FLAG_MINIMUMS.get(name) ?? -Infinity;
      if (Number(value) < minimum) return `the value is below ${minimum}`;
      const { type = 'string' } = KNOWN_FLAGS.get(name) ?? {};
      return type === 'string' || VALUE_FORMATS[type][0].test(value)
        ? undefined
        : `the value is not ${VALUE_FORMATS[type][1]}`;
    }
  }
}

function findFlagError(flag: Flag, autoscaler: Autoscaler, version: Version): FlagError | undefined {
  const { name, inlineValue, nextArgument } = flag;
  const type = KNOWN_FLAGS.get(name)?.type;
  if (findFlagRejection(flag, version)) return undefined;
  if (/\s/.test(name)) return createFatalError('the name and the value are one argument, with no = between them');
  if (!type && !LIBRARY_FLAG_PATTERN.test(name)) {
    // A build with another name, or a minor that is newer than the table, may have more flags.
    const isFatal =
      satisfies(version, `1.${OLDEST_KNOWN_MINOR} - 1.${NEWEST_KNOWN_MINOR}`) &&
      parseImage(autoscaler.image).repository.endsWith('autoscaling/cluster-autoscaler');
    return { cause: 'no known release has that flag, and the autoscaler exits on an unknown one', isFatal };
  }
  if (type === 'boolean' && inlineValue === undefined) {
    const cause = 'a boolean flag takes its value only after =, so it is true';
    return /^false$/i.test(nextArgument ?? '') ? { cause, isFatal: false } : undefined;
  }
  const value = getArgumentValue(flag);
  if (value === undefined) return createFatalError(type && 'it has no value');
  return isUnexpanded(value, autoscaler)
    ? undefined
    : createFatalError(findValueError(name, value, autoscaler, version));
}

/** An error that `runningVersion` has too is a warning, because the update does not make it worse. */
export const checkFlagValues = (autoscaler: Autoscaler, version: Version, runningVersion?: Version): Finding[] =>
  autoscaler.flags.flatMap((flag) => {
    const error = findFlagError(flag, autoscaler, version);
    if (!error) return [];
    const isNew = runningVersion === undefined || !findFlagError(flag, autoscaler, runningVersion)?.isFatal;
    // The value of an unknown flag may be a secret, and is not the fault.
    const showsValue = flag.inlineValue !== undefined && KNOWN_FLAGS.has(flag.name);
    const argument = formatExcerpt(`--${flag.name}${showsValue ? `=${flag.inlineValue}` : ''}`, 300);
    return {
      code: 'invalid-flag',
      severity: error.isFatal && isNew ? 'error' : 'warning',
      message: `${argument} is not valid for ${formatVersion(version)}: ${error.cause}.`,
      fix: `Correct or delete the flag in the container ${autoscaler.container}, or in the chart's values.`,
    };
  });
