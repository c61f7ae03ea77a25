import satisfies from 'semver/functions/satisfies.js';
import { type Autoscaler, type ContainerEnvironment } from '../autoscaler/autoscaler.ts';
import { getBooleanFlag, usesAws } from '../autoscaler/command-line.ts';
import { formatDeploymentFix } from '../autoscaler/fixes/deployment-fix.ts';
import {
  type Finding,
  isErrorFinding,
  createCondition,
  createNotCheckedFinding,
  type OutcomeDetails,
} from '../model/outcome.ts';
import { PRODUCT } from '../model/settings.ts';
import { formatMinor, formatVersion, type Minor, parseMinor, type Version } from '../model/version.ts';
import { KNOWN_BAD, NEWEST_KNOWN_MINOR, TRAITS } from '../releases/releases.ts';
import { checkAccess, type AccessRequirement } from './access.ts';
import { checkFlagValues } from './flag-values.ts';
import { checkRejectedFlags } from './flags.ts';
import { checkSharedDiscovery } from './shared-discovery.ts';

export interface PreflightInput {
  autoscaler: Autoscaler;
  version: Version;
  /** Set if `version` would replace it. A fault that it has too does not block the update. */
  runningVersion?: Version;
  denied: AccessRequirement[];
  /** The cluster's name and region, and its pods' variables, including those that webhooks inject. Undefined for a manifest. */
  live?: { name?: string; region: string; podEnvironments: ContainerEnvironment[] };
}

/** Checks whether `version` would work with this Deployment's RBAC, flags and environment. */
export const checkCompatibility = (input: PreflightInput): Finding[] => [
  ...checkAccess(input.autoscaler, input.version, input.denied),
  ...checkRejectedFlags(input.autoscaler, input.version),
  ...checkFlagValues(input.autoscaler, input.version, input.runningVersion),
  ...checkSharedDiscovery(input.autoscaler, input.live?.name),
  ...checkRegion(input),
  ...checkPartition(input),
  ...checkKnownFaults(input),
  ...checkKnownMinor(parseMinor(input.version) ?? 0),
];

/** It blocks nothing, because the verification protects an update to such a minor. */
export function checkKnownMinor(minor: Minor): Finding[] {
  const newest = formatMinor(NEWEST_KNOWN_MINOR);
  const message = `Cluster Autoscaler ${formatMinor(minor)} is newer than ${newest}, the newest minor that ${PRODUCT} knows, so its RBAC and flags were checked only against the rules of ${newest}.`;
  return minor > NEWEST_KNOWN_MINOR ? [createNotCheckedFinding(message)] : [];
}

const hasVariable = ({ autoscaler, live }: PreflightInput, namePattern: RegExp): boolean =>
  [autoscaler.environment, ...(live?.podEnvironments ?? [])].some(({ names }) =>
    names.some((name) => namePattern.test(name)),
  );

function checkRegion(input: PreflightInput): Finding[] {
  const { autoscaler, version, live } = input;
  if (
    !usesAws(autoscaler.flags) ||
    !satisfies(version, TRAITS.needsRegion) ||
    hasVariable(input, /^AWS_(?:DEFAULT_)?REGION$/)
  )
    return [];
  const hasUnreadSource = autoscaler.environment.hasEnvFrom || hasVariable(input, /^AWS_CONFIG_FILE$/);
  const caveat =
    (hasUnreadSource && ' It may come from envFrom or AWS_CONFIG_FILE, which are not read.') ||
    (!live && ' A webhook may inject it.');
  return [
    {
      code: 'missing-region',
      severity: caveat ? 'warning' : 'error',
      message: `${formatVersion(version)} exits without AWS_REGION, and the container has none.${caveat || ''}${live ? '' : " In the fix, replace REGION with the cluster's region."}`,
      fix: formatDeploymentFix(autoscaler, { region: live?.region ?? 'REGION' }),
    },
  ];
}

function checkPartition({ version, runningVersion, live }: PreflightInput): Finding[] {
  const lacksPartition = (candidate = ''): boolean => satisfies(candidate, TRAITS.lacksSovereignPartition);
  if (!live?.region.startsWith('eusc-') || !lacksPartition(version)) return [];
  return [
    {
      code: 'known-fault',
      severity: lacksPartition(runningVersion) ? 'warning' : 'error',
      message: `${formatVersion(version)} does not know the domains of ${live.region}, so it cannot reach STS or Auto Scaling there.`,
      fix: 'Upgrade the cluster and the autoscaler to 1.35 or later.',
    },
  ];
}

export function checkKnownFaults(input: PreflightInput): Finding[] {
  const { autoscaler, version } = input;
  const faults = [
    { severity: 'warning', description: KNOWN_BAD.get(`v${version}`) },
    {
      severity: 'warning',
      description:
        satisfies(version, TRAITS.panicsOnResourceClaims) &&
        !getBooleanFlag(autoscaler.flags, 'enable-dynamic-resource-allocation') &&
        'panics on a pending pod that names a ResourceClaim',
    },
    {
      severity: 'error',
      description:
        satisfies(version, TRAITS.lacksPodIdentity) &&
        hasVariable(input, /^AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE$/) &&
        'does not support EKS Pod Identity, which this pod uses',
    },
  ] as const;
  const fix = 'Use a later patch of this minor.';
  return faults.flatMap(({ severity, description }) =>
    description ? { code: 'known-fault', severity, message: `${formatVersion(version)} ${description}.`, fix } : [],
  );
}

/** The service's permission to read an image does not imply that the nodes can pull it. */
export function checkStrategy(autoscaler: Autoscaler): Finding[] {
  if (autoscaler.keepsOldPod || autoscaler.replicas === 0) return [];
  return [
    {
      code: 'unsafe-strategy',
      severity: 'error',
      message: 'The rollout removes the only working pod first. If the nodes cannot pull the new image, scaling stops.',
      fix: formatDeploymentFix(autoscaler, { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }),
    },
  ];
}

const BLOCKING_CODES = [
  'missing-rbac',
  'missing-api',
  'removed-flag',
  'invalid-flag',
  'invalid-chart-value',
  'missing-region',
  'known-fault',
  'unsafe-strategy',
  'admission-denied',
] as const;

/** The reason is the first of `BLOCKING_CODES` that has an error finding. */
export function findPreflightBlocker(findings: Finding[]): OutcomeDetails | undefined {
  const reason = BLOCKING_CODES.find((code) =>
    findings.some((finding) => finding.code === code && isErrorFinding(finding)),
  );
  return reason && createBlockedCondition(reason);
}

export const createBlockedCondition = (reason: (typeof BLOCKING_CODES)[number]): OutcomeDetails =>
  createCondition('blocked', reason, 'The new image is not written until the errors found are fixed.');
