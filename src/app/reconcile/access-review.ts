import type { Autoscaler } from '../../domain/autoscaler/autoscaler.ts';
import { createNotCheckedFinding, type Finding } from '../../domain/model/outcome.ts';
import type { Access } from '../../domain/model/rbac.ts';
import type { Version } from '../../domain/model/version.ts';
import type { AccessReview } from '../../domain/preflight/access-review.ts';
import { type AccessRequirement, listRequiredApis, listRequirements } from '../../domain/preflight/access.ts';
import { ExternalError } from '../../util/errors.ts';
import { runBestEffort } from './best-effort.ts';
import type { ReconcileContext } from './observe.ts';
import type { Kubernetes } from './ports.ts';

/** Without `canWrite`, a denial becomes a `not-checked` finding. Any other `error` is rethrown. */
export function convertDenialToFinding(error: unknown, subject: string, canWrite: boolean): Finding {
  if (canWrite || !(error instanceof ExternalError) || error.reason !== 'access-denied') throw error;
  return createNotCheckedFinding(`${subject} could not be checked. ${error.message}`);
}

/** Queries the API server for those of `requirements` that the autoscaler's service account lacks. */
export async function reviewAccess(
  kubernetes: Kubernetes,
  autoscaler: Autoscaler,
  requirements: AccessRequirement[],
  { canWrite }: { canWrite: boolean },
): Promise<AccessReview> {
  try {
    return { denied: await kubernetes.listDeniedAccess(autoscaler, requirements), findings: [] };
  } catch (error) {
    return { denied: [], findings: [convertDenialToFinding(error, "The autoscaler's RBAC", canWrite)] };
  }
}

/** Checks every permission and every optional API that `version` needs. */
export async function reviewRelease(
  kubernetes: Kubernetes,
  autoscaler: Autoscaler,
  version: Version,
  options: { canWrite: boolean },
): Promise<AccessReview> {
  const [review, ...unservedApis] = await Promise.all([
    reviewAccess(kubernetes, autoscaler, listRequirements(autoscaler, version), options),
    ...listRequiredApis(autoscaler, version).map(async (api) => ((await kubernetes.isApiServed(api)) ? [] : [api])),
  ]);
  return { ...review, unservedApis: unservedApis.flat() };
}

/** Whether the autoscaler's service account lacks any of `accesses`. Undefined if the review fails. */
export async function isAccessDenied(
  context: ReconcileContext,
  autoscaler: Autoscaler,
  accesses: Access[],
): Promise<boolean | undefined> {
  const denied = await runBestEffort(context, 'review the denied access', () =>
    context.kubernetes.listDeniedAccess(autoscaler, accesses),
  );
  return denied && denied.length > 0;
}
