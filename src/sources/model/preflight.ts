// The preflight of a declaration, without cluster access.
import { getSignalRefs } from '../../domain/autoscaler/autoscaler.ts';
import { usesAws, usesPriorityExpander } from '../../domain/autoscaler/command-line.ts';
import { parseImage } from '../../domain/model/image.ts';
import { createNotCheckedFinding, type Finding } from '../../domain/model/outcome.ts';
import { formatVersion, type Version } from '../../domain/model/version.ts';
import { listRequirements } from '../../domain/preflight/access.ts';
import { checkCompatibility, checkStrategy } from '../../domain/preflight/preflight.ts';
import { checkPriorityConfig } from '../../domain/preflight/priority-config.ts';
import { checkChart } from './chart-findings.ts';
import { findRequiredChart } from './chart-version.ts';
import type { Installation } from './declaration.ts';
import { getValue } from './layers.ts';
import { formatLocation, UNKNOWN } from './text.ts';
import { getString, isAbsent } from './value.ts';

/** A finding that also applies to `runningVersion` is a warning, because the image change does not cause it. */
export function checkInstallation(installation: Installation, version: Version, runningVersion?: Version): Finding[] {
  const { autoscaler, chart, priorities, reviewAccess } = installation;
  const requirements = listRequirements(autoscaler, version);
  const decisions = requirements.map(reviewAccess);
  const denied = requirements.filter((_, index) => decisions[index]?.kind === 'denied');
  const unknownReasons = new Set(decisions.flatMap((decision) => (decision.kind === 'unknown' ? decision.reason : [])));
  const reasons =
    chart && !chart.version && unknownReasons.size > 0
      ? [
          `the repository does not show the chart's version. ${formatVersion(version)} needs chart ${findRequiredChart(requirements)} or later`,
        ]
      : [...unknownReasons];
  const unbound = decisions.find((decision) => decision.kind === 'unbound');
  const readsPriorities =
    usesPriorityExpander(autoscaler.flags) &&
    priorities !== undefined &&
    !/\{\{|\$\{/.test(priorities) &&
    !priorities.includes(UNKNOWN);
  return [
    ...(unbound ? [createUnboundFinding(unbound.reason, runningVersion ? 'warning' : 'error')] : []),
    ...checkCompatibility({ autoscaler, version, runningVersion, denied }),
    ...checkChart(installation),
    ...(readsPriorities ? checkPriorityConfig(priorities, getSignalRefs(autoscaler).namespace, version) : []),
    ...reasons.map((reason) => createNotCheckedFinding(`The autoscaler's RBAC was not fully checked: ${reason}.`)),
  ];
}

const createUnboundFinding = (reason: string, severity: Finding['severity']): Finding => ({
  code: 'missing-rbac',
  severity,
  message: `The autoscaler cannot list nodes or pods, because ${reason}.`,
  fix: "Bind the autoscaler's ClusterRole to the pod's service account with a ClusterRoleBinding. If other files do, pass them too.",
});

/** Only a warning, because a command or a controller may add the value. */
export function checkChartDiscovery({ chart, autoscaler: { flags } }: Installation): Finding[] {
  if (
    !chart?.version ||
    !usesAws(flags) ||
    GROUP_VALUE_PATHS.some((path) => !isAbsent(getValue(chart.layers, ...path)))
  )
    return [];
  return [{ code: 'no-deployment', severity: 'warning', message: NO_DEPLOYMENT_MESSAGE }];
}

const GROUP_VALUE_PATHS = [['autoDiscovery', 'clusterName'], ['autoscalingGroups']];

export const NO_DEPLOYMENT_MESSAGE =
  'The chart renders no Deployment unless autoDiscovery.clusterName or autoscalingGroups is set, so applying it removes the autoscaler.';

/** The strategy matters only if the image changes, which the source alone does not show. */
export const listStrategyWarnings = ({ autoscaler }: Installation): Finding[] =>
  checkStrategy(autoscaler).map((finding) => ({ ...finding, severity: 'warning' }));

export const hasUnknownRepository = ({ autoscaler }: Installation): boolean =>
  parseImage(autoscaler.image).repository.includes(UNKNOWN);

/** Reports arguments that cannot be evaluated far enough to tell which flag they set. */
export function checkUnknownFlags({ argv, location }: Installation): Finding[] {
  const argument = argv.find((item) => new RegExp(`^[\\w-]*${UNKNOWN}`).test(getString(item) ?? ''));
  return argument
    ? [
        createNotCheckedFinding(
          `The flags at ${formatLocation(argument.locate() ?? location)} cannot be evaluated, so they were not checked.`,
        ),
      ]
    : [];
}
