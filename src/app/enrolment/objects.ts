import { buildAdmissionPolicy } from './policy.ts';
import { type Enrolment, buildEnrolmentRbac } from './rbac.ts';

/** The policy comes last, so that the RBAC is still applied on a cluster that does not serve the policy's API. */
export const buildEnrolmentObjects = (enrolment: Enrolment): object[] => [
  ...buildEnrolmentRbac(enrolment),
  ...(enrolment.admissionPolicy && !enrolment.readOnly ? buildAdmissionPolicy(enrolment) : []),
];
