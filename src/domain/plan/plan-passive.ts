// A passive rollout is one whose image a controller applied. It is verified like any other, but never patched.
import { hashFlags } from '../autoscaler/command-line.ts';
import type { Health } from '../autoscaler/health.ts';
import { listImagePods } from '../autoscaler/pod.ts';
import { parseImage } from '../model/image.ts';
import { inheritFailures, listImageFailures } from '../rollout/evidence.ts';
import { getLastAppliedImage, isActive } from '../rollout/state.ts';
import { startRollout, transitionRollout } from '../rollout/transition.ts';
import { type Action, loadMissingInputs } from './action.ts';
import { expectsStatus, getHealthSignals, startImageAnalysis } from './health-check.ts';
import type { Observation } from './observation.ts';
import { isRestorableImage } from './plan-rollback.ts';
import { type Baseline, isForced } from './request.ts';

/** Undefined unless the image has changed since the last reconciliation, or has recovered from its failure. */
export function planPassiveChange(observation: Observation): Action | undefined {
  const { autoscaler, rollout, request, nowMs } = observation;
  const { baseline } = request.history;
  const lastImage = rollout ? getLastAppliedImage(rollout) : baseline?.image;
  if (lastImage === undefined) return undefined;
  if (lastImage === autoscaler.image) {
    // At most once in a job, because the verification can fail where the health check passes.
    const hasRecovered =
      rollout?.phase === 'failed' && !rollout.unhealthy && (rollout.completedAt ?? 0) < request.requestedAt;
    return hasRecovered
      ? planPassiveStart(observation, { ...rollout.previous, image: rollout.previousImage })
      : undefined;
  }

  const failure = rollout?.phase === 'failed' ? rollout.failures.at(-1) : undefined;
  if (!rollout || !failure || rollout.previousImage !== autoscaler.image) {
    const unknownBaseline = { image: lastImage, wasHealthy: false, nodeGroupCount: 0 };
    return planPassiveStart(observation, baseline && baseline.image !== autoscaler.image ? baseline : unknownBaseline);
  }

  const read = loadMissingInputs(observation, 'workload');
  if (read) return read;
  const analysis = startImageAnalysis(observation, autoscaler.image);
  // The timeouts of a rollback count from its failure, and a revert can be merged hours after that.
  const event = { kind: 'rollbackStarted', failure: { ...failure, failedAt: nowMs }, analysis } as const;
  return { kind: 'recordRollout', rollout: transitionRollout(rollout, event, nowMs) };
}

export function planPassiveStart(observation: Observation, baseline: Baseline): Action {
  const read =
    loadMissingInputs(observation, 'workload', 'status') ??
    (observation.inputs.status ? undefined : loadMissingInputs(observation, 'canWriteStatus'));
  if (read) return read;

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
  return { kind: 'recordRollout', rollout: { ...startRollout(spec, analysis, nowMs), startedAt } };
}

/** An image that has not finished its bake, or that does not work, does not replace the one to revert to. */
export function advanceBaseline(
  { autoscaler, rollout, request, inputs }: Observation,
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
  return { image, wasHealthy, nodeGroupCount: inputs.status?.nodeGroups.length ?? 0 };
}
