// A passive rollout is one whose image a controller applied. It is verified like any other, but never patched.
import { hashFlags } from '../autoscaler/command-line.ts';
import type { Health } from '../autoscaler/health.ts';
import { listImagePods } from '../autoscaler/pod.ts';
import { parseImage } from '../model/image.ts';
import { inheritFailures, listImageFailures } from '../rollout/evidence.ts';
import { getLastAppliedImage, type ImageFailure, isActive, type RolloutState } from '../rollout/state.ts';
import { startRollout, transitionRollout } from '../rollout/transition.ts';
import { expectsStatus, getHealthSignals, startImageAnalysis } from './health.ts';
import type { Observation } from './observation.ts';
import { type Baseline, isForced } from './request.ts';
import { isRestorableImage } from './rollback.ts';

interface PassiveRevert {
  kind: 'revert';
  rollout: RolloutState;
  failure: ImageFailure;
}

/** Undefined unless the image has changed since the last reconciliation, or has recovered from its failure. */
export function findPassiveChange(
  observation: Observation,
): { kind: 'start'; baseline: Baseline } | PassiveRevert | undefined {
  const { autoscaler, rollout, request } = observation;
  const { baseline } = request.history;
  const lastImage = rollout ? getLastAppliedImage(rollout) : baseline?.image;
  if (lastImage === undefined) return undefined;
  if (lastImage === autoscaler.image) {
    // At most once in a job, because the verification can fail where the health check passes.
    const hasRecovered =
      rollout?.phase === 'failed' && !rollout.unhealthy && (rollout.completedAt ?? 0) < request.requestedAt;
    return hasRecovered
      ? { kind: 'start', baseline: { ...rollout.previous, image: rollout.previousImage } }
      : undefined;
  }

  const failure = rollout?.phase === 'failed' ? rollout.failures.at(-1) : undefined;
  if (!rollout || !failure || rollout.previousImage !== autoscaler.image) {
    const unknownBaseline = { image: lastImage, wasHealthy: false, nodeGroupCount: 0 };
    return { kind: 'start', baseline: baseline && baseline.image !== autoscaler.image ? baseline : unknownBaseline };
  }

  return { kind: 'revert', rollout, failure };
}

export function buildPassiveRevert(observation: Observation, { rollout, failure }: PassiveRevert): RolloutState {
  const { autoscaler, nowMs } = observation;
  const analysis = startImageAnalysis(observation, autoscaler.image);
  // The timeouts of a rollback count from its failure, and a revert can be merged hours after that.
  return transitionRollout(
    rollout,
    { kind: 'rollbackStarted', failure: { ...failure, failedAt: nowMs }, analysis },
    nowMs,
  );
}

export function buildPassiveStart(observation: Observation, baseline: Baseline): RolloutState {
  const { autoscaler, cluster, settings, request, rollout, nowMs } = observation;
  const { image } = autoscaler;
  const { wasHealthy, nodeGroupCount } = baseline;
  const spec = {
    image,
    previousImage: baseline.image,
    minor: cluster.minor,
    isOverride: parseImage(image).tag === settings.autoscalerImageTagOverride,
    imageKey: parseImage(image).tag ?? image,
    flagsHash: hashFlags(autoscaler.flags),
    containerHash: autoscaler.containerHash,
    expectsStatus: expectsStatus(observation),
    previous: {
      wasHealthy,
      wasRestorable: wasHealthy || isRestorableImage(baseline.image, cluster.minor),
      wasManaged: false,
      nodeGroupCount,
    },
    ...inheritFailures(
      rollout ? listImageFailures(rollout, image) : [],
      image,
      isForced(request, parseImage(image).tag ?? ''),
    ),
  };
  const analysis = startImageAnalysis(observation, image);
  // The change is noticed after it happened, so the timeouts count from the latest start of a pod.
  const startTimes = listImagePods(getHealthSignals(observation).pods, image).map(({ startedAt }) => startedAt);
  const startedAt = startTimes.length > 0 ? Math.min(nowMs, Math.max(...startTimes)) : nowMs;
  return { ...startRollout(spec, analysis, nowMs), startedAt };
}

/** An image that has not finished its bake, or that does not work, does not replace the one to revert to. */
export function advanceBaseline(
  { autoscaler, rollout, request, signals }: Observation,
  health?: Health,
): Baseline | undefined {
  const { baseline } = request.history;
  const { image } = autoscaler;
  const wasHealthy =
    health?.kind === 'healthy' ||
    (health?.kind === 'degraded' && health.isRunning === true && health.failure.reason !== 'crash-loop');
  const isUnverified = rollout !== undefined && (isActive(rollout) || rollout.phase === 'failed');
  const isReplaced = wasHealthy || (health?.kind === 'degraded' && baseline?.image === image);
  if (baseline && (isUnverified || !isReplaced)) return baseline;
  return { image, wasHealthy, nodeGroupCount: signals.status?.nodeGroups.length ?? 0 };
}
