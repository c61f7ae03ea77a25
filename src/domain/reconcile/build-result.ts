// Assembles a reconciliation's result from how it ended and what it had observed by then.
import { ExternalError } from '../../util/errors.ts';
import { HOUR_MS } from '../../util/time.ts';
import { type ClusterInfo, formatArn } from '../model/cluster.ts';
import { applyIgnoredFindings, buildOutcome, createCondition, createFailedCondition } from '../model/outcome.ts';
import { getReasonDetails } from '../model/reasons.ts';
import { formatMinor } from '../model/version.ts';
import { getPatchedAt, getRequestedImage, isActive, type RolloutState } from '../rollout/state.ts';
import { createConclusion, type Conclusion } from './conclusion.ts';
import { hasImageChanged, type Observation } from './observation.ts';
import { advanceBaseline } from './passive.ts';
import type { ActiveRollout, ReconcileRequest } from './request.ts';
import type { ReconcileResult } from './result.ts';
import type { DeploymentPatch } from './write.ts';

/** How a reconciliation ended, and how far it got. */
export interface ReconcileEnding {
  result: Conclusion | ExternalError;
  cluster?: ClusterInfo;
  observation?: Observation;
  /** An image patch that was sent, and whose response has not arrived. */
  pendingPatch?: DeploymentPatch;
}

const NEW_CLUSTER_PERIOD_MS = 2 * HOUR_MS;

export function buildResult(request: ReconcileRequest, ending: ReconcileEnding, nowMs: number): ReconcileResult {
  const { cluster, observation, result } = ending;
  const externalError = result instanceof ExternalError ? result : undefined;
  const activeRollout = findActiveRollout(request, ending, externalError);
  const conclusion = result instanceof ExternalError ? createConclusion(createFailedCondition(result)) : result;
  const newClusterWait = activeRollout ? undefined : findNewClusterWait(request, conclusion, nowMs, cluster);
  const { condition, waitingFor, health, pendingUpdate, hasPendingRollback, proposalRecord, deferral } =
    newClusterWait ?? conclusion;

  // From the patch on, each outcome of the job names both images. An autoscaler that is in sync has no other.
  const namedRollout =
    condition.status === 'in-sync' || pendingUpdate ? undefined : (activeRollout ?? findJobRollout(request));
  const images = namedRollout && {
    desiredImage: condition.desiredImage ?? namedRollout.desiredImage,
    previousImage: condition.previousImage ?? namedRollout.previousImage,
  };
  const subject = {
    cluster: formatArn(request.cluster),
    kubernetesVersion: cluster?.minor ? formatMinor(cluster.minor) : undefined,
    image: observation?.autoscaler.image,
  };
  const findings = observation
    ? applyIgnoredFindings(observation.settings, condition.findings ?? [])
    : condition.findings;
  return {
    outcome: buildOutcome(subject, { ...condition, ...images, findings }),
    error: newClusterWait ? undefined : externalError,
    waitingFor,
    health,
    pendingUpdate,
    hasPendingRollback,
    proposalRecord,
    deferral,
    activeRollout,
    autoscaler: observation?.autoscaler,
    rollout: observation?.rollout,
    baseline: observation?.isPassive ? advanceBaseline(observation, health) : undefined,
    mode: observation?.settings.mode,
    hasSearched: observation?.otherAutoscalers !== undefined,
    hasReadLog: observation?.signals.leaderLog !== undefined,
    isPaused: observation?.isPaused,
  };
}

const findJobRollout = ({ history: { activeRollout }, requestedAt }: ReconcileRequest): ActiveRollout | undefined =>
  activeRollout && activeRollout.patchedAt >= requestedAt ? activeRollout : undefined;

const summarizeRollout = (rollout: RolloutState): ActiveRollout => ({
  desiredImage: getRequestedImage(rollout),
  previousImage: rollout.previousImage,
  patchedAt: getPatchedAt(rollout),
});

function findActiveRollout(
  request: ReconcileRequest,
  { observation, pendingPatch }: ReconcileEnding,
  error?: ExternalError,
): ActiveRollout | undefined {
  if (error?.reason === 'cluster-not-found') return undefined;
  // A patch that ended in a retryable error may have been applied. Repeating it does not restart the job's timeout.
  if (pendingPatch && error?.retryable !== false)
    return findJobRollout(request) ?? summarizeRollout(pendingPatch.rollout);
  if (!observation) return error && request.history.activeRollout;
  const { rollout } = observation;
  if (!rollout || !isActive(rollout)) return undefined;
  // After an error, a changed image can still be a webhook's version of the patch.
  return error || !hasImageChanged(observation, rollout) ? summarizeRollout(rollout) : undefined;
}

/** Only a manual request reports immediately that a new cluster is not set up. */
function findNewClusterWait(
  { trigger, requestedAt }: ReconcileRequest,
  { condition }: Conclusion,
  nowMs: number,
  cluster?: ClusterInfo,
): Conclusion | undefined {
  if (!cluster || trigger === 'manual' || !getReasonDetails(condition.reason)?.isExpectedOnNewCluster) return undefined;
  const createdAt = trigger === 'creation' ? requestedAt : cluster.createdAt;
  if (nowMs - createdAt >= NEW_CLUSTER_PERIOD_MS) return undefined;
  return createConclusion(
    createCondition('waiting', 'cluster-new', `The cluster is new. ${condition.message}`),
    'new-cluster',
  );
}
