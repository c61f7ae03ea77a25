// The findings that the preflight would have given, from what a failure's log names. They need no data about the release.
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import type { Diagnosis } from '../autoscaler/log-diagnosis.ts';
import type { Finding } from '../model/outcome.ts';
import type { Access } from '../model/rbac.ts';
import type { Version } from '../model/version.ts';
import { type AccessRequirement, checkAccess, listRequirements } from './access.ts';
import { createRejectedFlagFinding, findFlagRejection } from './flags.ts';

export function checkDiagnosis(autoscaler: Autoscaler, version: Version, diagnosis: Diagnosis = {}): Finding[] {
  const { unknownFlag, deniedAccess = [], deniedAction } = diagnosis;
  const flag = autoscaler.flags.find(({ name }) => name === unknownFlag);
  const dropFlag = { argument: `--${unknownFlag}`, advice: 'Drop the flag.', shouldDrop: true };
  const requirements = deniedAccess.flatMap((access) => listImpliedRequirements(autoscaler, version, access));
  return [
    ...(flag
      ? [createRejectedFlagFinding(autoscaler, version, flag, findFlagRejection(flag, version) ?? dropFlag)]
      : []),
    ...checkAccess(autoscaler, version, requirements),
    ...(deniedAction ? [createDeniedActionFinding(deniedAction)] : []),
  ];
}

/** The whole rule behind a denied call, if one is known. Otherwise the call, and for an informer also its `watch`. */
function listImpliedRequirements(autoscaler: Autoscaler, version: Version, access: Access): AccessRequirement[] {
  const { verb, group, resource } = access;
  const known = listRequirements(autoscaler, version).filter(
    (requirement) => requirement.group === group && requirement.resource === resource,
  );
  const knownRule = known.find((requirement) => requirement.verb === verb)?.rule;
  const rule = { group, resources: [resource], verbs: verb === 'list' ? ['list', 'watch'] : [verb] };
  const requirements = knownRule
    ? known.filter((requirement) => requirement.rule === knownRule)
    : rule.verbs.map((ruleVerb) => ({ ...access, verb: ruleVerb, rule }));
  return requirements.map((requirement) => ({ ...requirement, isCritical: true }));
}

const createDeniedActionFinding = (action: string): Finding => ({
  code: 'aws-denied',
  severity: 'error',
  message: `AWS denies the autoscaler ${action}.`,
  fix: action.startsWith('sts:')
    ? "Let the autoscaler's service account assume its IAM role, in the role's trust policy."
    : `Allow ${action} in the policy of the autoscaler's IAM role.`,
});
