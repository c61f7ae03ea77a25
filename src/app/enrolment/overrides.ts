import { type Autoscaler, getSignalRefs } from '../../domain/autoscaler/autoscaler.ts';
import { parseImage } from '../../domain/model/image.ts';
import { buildRoleAndBinding } from '../../domain/model/rbac.ts';
import { PRODUCT, type Settings } from '../../domain/model/settings.ts';
import { NEWEST_VERSION } from '../../domain/model/version.ts';
import { listRequirements, buildRules } from '../../domain/preflight/access.ts';
import { getDesiredRepository } from '../../domain/releases/selection.ts';
import { type Enrolment, DEFAULT_ENROLMENT } from './rbac.ts';

/** Builds the fields of `DEFAULT_ENROLMENT` that differ for `autoscaler`, which is undefined if none is installed. */
export function buildEnrolmentOverrides(autoscaler: Autoscaler | undefined, settings: Settings): Partial<Enrolment> {
  const currentRepositories = autoscaler ? [parseImage(autoscaler.image).repository] : DEFAULT_ENROLMENT.repositories;
  // The current and the desired repository are both listed, so that a rollback is admitted.
  const repositories = [
    ...new Set(currentRepositories.flatMap((repository) => [repository, getDesiredRepository(settings, repository)])),
  ];
  if (!autoscaler) return { repositories };
  const {
    namespace,
    status = DEFAULT_ENROLMENT.signalRefs.status,
    lease = DEFAULT_ENROLMENT.signalRefs.lease,
  } = getSignalRefs(autoscaler);
  return {
    namespace: autoscaler.namespace,
    deployments: [autoscaler.name],
    containers: [autoscaler.container],
    repositories,
    signalRefs: { namespace, status, lease },
  };
}

/**
 * Grants every cluster-wide `list` and `watch` that the newest release needs. Permissions that the service account
 * already has are included, because otherwise a second `onboard` would revoke what the first one granted.
 */
export function buildAutoscalerReadRole(autoscaler: Autoscaler): object[] {
  const readRequirements = listRequirements(autoscaler, NEWEST_VERSION).filter(
    ({ verb, namespace }) => !namespace && (verb === 'list' || verb === 'watch'),
  );
  const subject = { kind: 'ServiceAccount', namespace: autoscaler.namespace, name: autoscaler.serviceAccount };
  return buildRoleAndBinding({ name: `${PRODUCT}-autoscaler-reads` }, buildRules(readRequirements), subject);
}
