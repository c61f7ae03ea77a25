// Advances an existing rollout: its verification, its bake, its rollback, and the evidence that follows. It needs only the cluster.
import type { Pod } from '../../domain/autoscaler/pod.ts';
import { describeFailure, getHealth, getHealthSignals } from '../../domain/reconcile/health.ts';
import {
  evaluateMonitoring,
  findLiftableFailure,
  findRefutedRollout,
  hasContextChanged,
  hasRecovered,
} from '../../domain/reconcile/monitoring.ts';
import { canAdvanceRollout, hasImageChanged } from '../../domain/reconcile/observation.ts';
import { buildPassiveRevert, buildPassiveStart, findPassiveChange } from '../../domain/reconcile/passive.ts';
import type { Baseline } from '../../domain/reconcile/request.ts';
import {
  createResumedEvent,
  createVerificationWait,
  explainImageChange,
  findResumption,
  isAbandoned,
} from '../../domain/reconcile/resumption.ts';
import { decideRollback } from '../../domain/reconcile/rollback.ts';
import { evaluateRollout } from '../../domain/rollout/analysis.ts';
import { getAnalysisTimeouts } from '../../domain/rollout/deadline.ts';
import {
  isBaking,
  isInProgress,
  type RolloutFailure,
  type RolloutState,
  wasRolledBack,
} from '../../domain/rollout/state.ts';
import type { RolloutEvent } from '../../domain/rollout/transition.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { isAccessDenied } from './access-review.ts';
import { runBestEffort } from './best-effort.ts';
import type { ObservedCluster, Step } from './observe.ts';
import { readHealth, readLeaderLog, readPodLog } from './read-health.ts';
import { patchImage, storeRollout, storeTransition } from './write-rollout.ts';

/** Undefined if no rollout needs anything, so that image selection follows. */
export async function advanceRollout(cluster: ObservedCluster): Promise<Step | undefined> {
  const observation = cluster.getObservation();
  const { rollout, isPassive } = observation;
  if (!canAdvanceRollout(observation)) return rollout && waitForOtherJob(cluster, rollout);
  return (
    (isPassive ? await followController(cluster) : undefined) ??
    (rollout && (await advancePhase(cluster, rollout))) ??
    (await refuteFailure(cluster))
  );
}

/** A read-only caller leaves a recent rollout to the job that started it. */
async function waitForOtherJob(cluster: ObservedCluster, rollout: RolloutState): Promise<Step | undefined> {
  const observation = cluster.getObservation();
  if (!isInProgress(rollout) || hasImageChanged(observation, rollout) || isAbandoned(observation, rollout))
    return undefined;
  if (getHealth(await readHealth(cluster)).kind === 'degraded') return undefined;
  return createVerificationWait(observation, rollout, 'The service or `sync` completes the verification.');
}

async function followController(cluster: ObservedCluster): Promise<Step | undefined> {
  const change = findPassiveChange(cluster.getObservation());
  if (change?.kind !== 'revert') return change && startPassiveRollout(cluster, change.baseline);
  await cluster.getWorkload();
  return storeRollout(cluster, { rollout: buildPassiveRevert(cluster.getObservation(), change) });
}

export async function startPassiveRollout(cluster: ObservedCluster, baseline: Baseline): Promise<Step> {
  const [status] = await Promise.all([cluster.getStatus(), cluster.getWorkload()]);
  if (!status) await cluster.getStatusAccess();
  return storeRollout(cluster, { rollout: buildPassiveStart(cluster.getObservation(), baseline) });
}

export async function advancePhase(cluster: ObservedCluster, rollout: RolloutState): Promise<Step | undefined> {
  const observation = cluster.getObservation();
  const resumed = findResumption(observation, rollout);
  if (hasImageChanged(observation, rollout)) {
    if (resumed) return storeTransition(cluster, resumed, { kind: 'superseded' });
    if (observation.isPassive) return undefined;
    const event = explainImageChange(observation, rollout);
    return event ? storeTransition(cluster, rollout, event) : recordRecovery(cluster, rollout);
  }
  if (resumed) {
    await cluster.getWorkload();
    return storeTransition(cluster, resumed, createResumedEvent(cluster.getObservation()));
  }
  switch (rollout.phase) {
    case 'verifying':
    case 'rolling-back':
      return verifyRollout(cluster, rollout);
    case 'verified':
    case 'failed':
      return (await monitorRollout(cluster, rollout)) ?? (await recordRecovery(cluster, rollout));
    case 'rolled-back':
    case 'superseded':
      return recordRecovery(cluster, rollout);
  }
}

async function verifyRollout(cluster: ObservedCluster, rollout: RolloutState): Promise<Step> {
  await Promise.all([cluster.getWorkload(), cluster.getLease(), cluster.getStatus()]);
  const observation = cluster.getObservation();
  const { autoscaler, settings, request } = observation;
  const result = evaluateRollout({
    ...getHealthSignals(observation),
    rollout,
    timeouts: getAnalysisTimeouts(autoscaler, settings),
    wasUnreachable: (request.history.lastUnreachableAt ?? 0) > rollout.updatedAt,
    ignoresLoopErrors: settings.ignoreFindings.includes('loop-failing'),
  });
  switch (result.kind) {
    case 'pending':
      return createVerificationWait(observation, rollout, result.message);
    case 'logRequired':
    case 'leaderLogRequired':
      await (result.kind === 'logRequired' ? readPodLog(cluster, result.pod) : readLeaderLog(cluster));
      return verifyRollout(cluster, rollout);
    case 'advanced':
      return storeTransition(cluster, rollout, { kind: 'analysisAdvanced', analysis: result.analysis });
    case 'passed': {
      const conclusion = wasRolledBack(rollout) ? `${rollout.previousImage} is restored and works.` : result.message;
      const event: RolloutEvent = wasRolledBack(rollout)
        ? { kind: 'rollbackCompleted', recovered: true, conclusion }
        : {
            kind: 'verified',
            conclusion,
            bakeMs: Math.ceil(settings.bakeMinutes * MINUTE_MS),
            lacksLog: result.lacksLog,
          };
      return storeTransition(cluster, rollout, event, { type: 'Normal', reason: 'Verified', message: conclusion });
    }
    case 'failed':
      return (wasRolledBack(rollout) ? failRollback : rollBack)(cluster, rollout, result.failure, result.pod);
  }
}

async function monitorRollout(cluster: ObservedCluster, rollout: RolloutState): Promise<Step | undefined> {
  const readsPods = isBaking(rollout);
  if (readsPods && hasContextChanged(cluster.getObservation(), rollout))
    return storeTransition(cluster, rollout, { kind: 'superseded' });
  const first = evaluateMonitoring(await readHealth(cluster, { readsPods }), rollout);
  // A bake ends only with a clean log.
  const result =
    first?.kind === 'bakeCompleted'
      ? evaluateMonitoring(await readHealth(cluster, { readsLog: true }), rollout)
      : first;
  if (result?.kind !== 'rollbackDue') return result && storeTransition(cluster, rollout, result);
  return rollBack(cluster, rollout, result.failure, result.pod);
}

async function rollBack(
  cluster: ObservedCluster,
  rollout: RolloutState,
  failure: RolloutFailure,
  pod?: Pod,
): Promise<Step> {
  const { ports, getObservation } = cluster;
  await readPodLog(cluster, pod, failure);
  // EKS must not delay a rollback.
  const versionUpdates = await runBestEffort(cluster, 'list the EKS updates', () =>
    ports.eks.listVersionUpdates(cluster.cluster),
  );
  const described = describeFailure(getObservation(), failure, pod);
  const { deniedAccess } = described.diagnosis;
  const isDenialConfirmed = deniedAccess && (await isAccessDenied(cluster, getObservation().autoscaler, deniedAccess));
  const evidence = { ...failure, ...described, isDenialConfirmed, versionUpdates };

  const write = decideRollback(getObservation(), rollout, evidence);
  if (write.image === undefined) return storeRollout(cluster, write);
  const step = await patchImage(cluster, write);
  if (step.kind !== 'denied') return step;
  return storeRollout(cluster, decideRollback(getObservation(), rollout, { ...evidence, patchDenial: step.message }));
}

async function failRollback(
  cluster: ObservedCluster,
  rollout: RolloutState,
  failure: RolloutFailure,
  pod?: Pod,
): Promise<Step> {
  await readPodLog(cluster, pod, failure);
  const conclusion = `${rollout.previousImage} is restored but did not recover. ${describeFailure(cluster.getObservation(), failure, pod).message}`;
  const message = `${rollout.failures.at(-1)?.message} ${conclusion}`;
  const event: RolloutEvent = { kind: 'rollbackCompleted', recovered: false, conclusion };
  return storeTransition(cluster, rollout, event, { type: 'Warning', reason: 'NotWorking', message });
}

async function refuteFailure(cluster: ObservedCluster): Promise<Step | undefined> {
  const observation = await readHealth(cluster);
  const rollout = findRefutedRollout(observation);
  return rollout && storeTransition(cluster, rollout, { kind: 'failureRefuted', image: observation.autoscaler.image });
}

async function recordRecovery(cluster: ObservedCluster, rollout: RolloutState): Promise<Step | undefined> {
  const failure = findLiftableFailure(cluster.getObservation(), rollout);
  if (!failure) return undefined;
  const observation = await readHealth(cluster, { readsLog: true });
  const event = { kind: 'failureLifted', image: observation.autoscaler.image } as const;
  return hasRecovered(observation, rollout, failure) ? storeTransition(cluster, rollout, event) : undefined;
}
