import compare from 'semver/functions/compare.js';
import satisfies from 'semver/functions/satisfies.js';
import { type Autoscaler, getSignalRefs } from '../autoscaler/autoscaler.ts';
import { getBooleanFlag, usesPriorityExpander } from '../autoscaler/command-line.ts';
import { formatComment } from '../autoscaler/fixes/syntax.ts';
import { detectInstallMethod, isChartInstall } from '../autoscaler/install-method.ts';
import type { Finding } from '../model/outcome.ts';
import { type Access, buildRoleAndBinding, type Rule } from '../model/rbac.ts';
import { formatVersion, type Version } from '../model/version.ts';
import { OPTIONAL_APIS, type RbacRule, RBAC_RULES } from '../releases/releases.ts';
import { PRIORITY_CONFIG_MAP } from './priority-config.ts';
import { formatRbacFix } from './rbac-fix.ts';

export interface AccessRequirement extends Access {
  rule: RbacRule;
  /** True if the release hangs or stops scaling without it. */
  isCritical: boolean;
}

/** Lists every permission that `version` needs, not only the new ones: from 1.33 any missing informer rule hangs it. */
export function listRequirements(autoscaler: Autoscaler, version: Version): AccessRequirement[] {
  const { namespace, lease, status } = getSignalRefs(autoscaler);
  const priorities = usesPriorityExpander(autoscaler.flags) ? PRIORITY_CONFIG_MAP : undefined;
  const objectNameByFeature = { lease, status, 'priority-expander': priorities };

  return RBAC_RULES.filter(
    ({ releases = '*', flags, feature }) =>
      satisfies(version, releases) &&
      (flags?.some((flag) => getBooleanFlag(autoscaler.flags, flag)) ?? true) &&
      (!feature || objectNameByFeature[feature]),
  ).flatMap((rule) => {
    const { group, resources, verbs, feature, hasResourceName } = rule;
    const isCritical = rule.criticalReleases !== undefined && satisfies(version, rule.criticalReleases);
    const scope = feature && { namespace, name: hasResourceName ? objectNameByFeature[feature] : undefined };
    return resources.flatMap((resource) =>
      verbs.map((verb) => ({ verb, group, resource, ...scope, rule, isCritical })),
    );
  });
}

export interface RequiredApi {
  apiVersion: string;
  resource: string;
}

export const listRequiredApis = (autoscaler: Autoscaler, version: Version): RequiredApi[] =>
  OPTIONAL_APIS.filter(
    ({ releases, flags }) =>
      satisfies(version, releases) && flags.some((flag) => getBooleanFlag(autoscaler.flags, flag)),
  );

export const createMissingApiFinding = (
  { apiVersion, resource }: RequiredApi,
  version: Version,
  isAlreadyMissing: boolean,
): Finding => ({
  code: 'missing-api',
  severity: isAlreadyMissing ? 'warning' : 'error',
  message: `The cluster does not serve ${resource} in ${apiVersion}. With its flags, ${formatVersion(version)} does not scale without that API.`,
  fix: `Apply the CustomResourceDefinition of ${formatVersion(version)}, or drop the flag that enables ${resource}.`,
});

export function checkAccess(autoscaler: Autoscaler, version: Version, denied: AccessRequirement[]): Finding[] {
  // An informer that may list but not watch lists again, so it still works.
  const canList = ({ rule, resource }: AccessRequirement): boolean =>
    !denied.some((other) => other.rule === rule && other.resource === resource && other.verb === 'list');
  const stopsScaling = (requirement: AccessRequirement): boolean =>
    requirement.isCritical && !(requirement.verb === 'watch' && canList(requirement));
  return [...Map.groupBy(denied, stopsScaling)].map(([isCritical, requirements]) => {
    const effect = isCritical
      ? 'would appear healthy and not scale properly'
      : 'works, but logs errors or loses detail';
    const serviceAccount = `${autoscaler.namespace}/${autoscaler.serviceAccount}`;
    return {
      code: 'missing-rbac',
      severity: isCritical ? 'error' : 'warning',
      message: `The service account ${serviceAccount} may not ${formatRequirements(requirements)}. Without that, ${formatVersion(version)} ${effect}.`,
      fix: formatAccessFix(autoscaler, requirements),
    };
  });
}

export const buildRules = (requirements: AccessRequirement[]): Rule[] =>
  [...Map.groupBy(requirements, ({ rule }) => rule)].map(([{ group }, ruleRequirements]) => ({
    apiGroups: [group],
    resources: [...new Set(ruleRequirements.map(({ resource }) => resource))],
    ...(ruleRequirements[0]?.name && { resourceNames: [ruleRequirements[0].name] }),
    verbs: [...new Set(ruleRequirements.map(({ verb }) => verb))],
  }));

export const formatRequirements = (requirements: AccessRequirement[]): string =>
  buildRules(requirements)
    .map(
      ({ apiGroups: [group], resources, verbs }) =>
        `${verbs.join('/')} ${resources.join(', ')}${group ? ` (${group})` : ''}`,
    )
    .join('; ');

/** Grants `requirements` through a separate role, so that neither it nor the existing role overwrites the other. */
function formatAccessFix(autoscaler: Autoscaler, requirements: AccessRequirement[]): string {
  const subject = { kind: 'ServiceAccount', namespace: autoscaler.namespace, name: autoscaler.serviceAccount };
  const objects = [...Map.groupBy(requirements, ({ namespace }) => namespace)].flatMap(([namespace, scoped]) => {
    const name = `${subject.name}-${scoped[0]?.verb}-${scoped[0]?.resource.replace('/', '-')}`;
    return buildRoleAndBinding({ name, ...(namespace !== undefined && { namespace }) }, buildRules(scoped), subject);
  });
  const fix = formatRbacFix(autoscaler, objects);

  const chartVersions = requirements.flatMap(({ rule }) => rule.firstChartVersion ?? []).toSorted(compare);
  if (!isChartInstall(detectInstallMethod(autoscaler)) || chartVersions.length < requirements.length) return fix;
  const alternative = `Upgrading the Helm chart to ${chartVersions.at(-1)} or later also grants this. Set image.tag if you do.`;
  return `${formatComment(alternative)}\n${fix}`;
}
