// The state machine of one cluster's rollout. docs/architecture.md has its diagram.
import { parseImage } from '../model/image.ts';
import {
  appendFailure,
  findOwnFailure,
  hasSameTag,
  listImageFailures,
  refuteLastFailure,
  removeFailures,
} from './evidence.ts';
import {
  type Analysis,
  getRequestedImage,
  type ImageFailure,
  type RolloutSpec,
  type RolloutState,
  wasRolledBack,
} from './state.ts';

export type RolloutEvent =
  /** A mutating webhook turned the last patch into `image`. */
  | { kind: 'imageMutated'; image: string }
  | { kind: 'analysisAdvanced'; analysis: Analysis }
  /** The rollout was paused or abandoned, so its verification starts again. */
  | { kind: 'resumed'; analysis: Analysis }
  | { kind: 'verified'; conclusion: string; bakeMs: number; lacksLog?: boolean }
  | { kind: 'bakeCompleted' }
  | { kind: 'healthChanged'; unhealthy: RolloutState['unhealthy'] }
  /** The image, the container or the cluster's minor changed externally. */
  | { kind: 'superseded' }
  | { kind: 'rollbackStarted'; failure: ImageFailure; analysis: Analysis }
  | { kind: 'rollbackSkipped'; failure: ImageFailure; conclusion: string }
  | { kind: 'rollbackCompleted'; recovered: boolean; conclusion: string }
  /** The previous image, which is on the Deployment again, has failed too. */
  | { kind: 'failureRefuted'; image: string }
  /** `image`, which had failed, has since run healthily for long enough. */
  | { kind: 'failureLifted'; image: string };

const NO_RESULT = { completedAt: undefined, conclusion: undefined, unhealthy: undefined, recovered: undefined };

export const startRollout = (spec: RolloutSpec, analysis: Analysis, nowMs: number): RolloutState => ({
  ...spec,
  phase: 'verifying',
  startedAt: nowMs,
  updatedAt: nowMs,
  analysis,
});

export function transitionRollout(previous: RolloutState, event: RolloutEvent, nowMs: number): RolloutState {
  const state = { ...previous, updatedAt: nowMs };
  const inactive = { ...state, analysis: undefined, bakeEndsAt: undefined };

  switch (event.kind) {
    case 'imageMutated':
      return wasRolledBack(state)
        ? {
            ...state,
            previousImage: event.image,
            requestedPreviousImage: state.requestedPreviousImage ?? state.previousImage,
          }
        : { ...state, image: event.image, requestedImage: getRequestedImage(state) };
    case 'analysisAdvanced':
      return { ...state, analysis: event.analysis };
    case 'resumed': {
      const phase = wasRolledBack(state) ? 'rolling-back' : 'verifying';
      return { ...inactive, ...NO_RESULT, phase, analysis: event.analysis };
    }
    case 'verified': {
      const bakeEndsAt = event.bakeMs > 0 ? nowMs + event.bakeMs : undefined;
      const verified: RolloutState = {
        ...inactive,
        phase: 'verified',
        completedAt: nowMs,
        conclusion: event.conclusion,
        bakeEndsAt,
        lacksLog: event.lacksLog,
      };
      return bakeEndsAt === undefined ? completeBake(verified) : verified;
    }
    case 'bakeCompleted':
      return completeBake(inactive);
    case 'healthChanged':
      return { ...state, unhealthy: event.unhealthy };
    case 'superseded':
      return { ...inactive, phase: wasRolledBack(state) ? 'rolled-back' : 'superseded', completedAt: undefined };
    case 'rollbackStarted': {
      const { failure, analysis } = event;
      const failures = appendFailure(state.failures, failure);
      return { ...inactive, ...NO_RESULT, phase: 'rolling-back', failures, analysis };
    }
    case 'rollbackSkipped': {
      const { failure, conclusion } = event;
      const unhealthy = { reason: failure.reason, message: failure.message, failedAt: failure.failedAt };
      return {
        ...inactive,
        phase: 'failed',
        completedAt: nowMs,
        conclusion,
        unhealthy,
        failures: appendFailure(state.failures, failure),
      };
    }
    case 'rollbackCompleted': {
      const { recovered, conclusion } = event;
      const failures = recovered ? state.failures : refuteLastFailure(state.failures);
      return { ...inactive, phase: 'rolled-back', completedAt: nowMs, conclusion, recovered, failures };
    }
    case 'failureRefuted': {
      const failures = refuteLastFailure(listImageFailures(state, event.image));
      return { ...inactive, ...NO_RESULT, phase: 'rolled-back', previousImage: event.image, failures };
    }
    case 'failureLifted':
      return liftFailure(inactive, event.image);
  }
}

/** A failure that followed an earlier bake stays until the image has outlasted it. */
const completeBake = (state: RolloutState): RolloutState =>
  findOwnFailure(state)?.survivedMs === undefined
    ? { ...state, failures: removeFailures(state.failures, getRequestedImage(state)) }
    : state;

function liftFailure(state: RolloutState, image: string): RolloutState {
  if (state.phase === 'verified' && state.image === image)
    return { ...state, failures: removeFailures(state.failures, getRequestedImage(state)) };
  const requestedImage = state.image === image ? state.requestedImage : undefined;
  return {
    ...state,
    ...NO_RESULT,
    phase: 'verified',
    image,
    requestedImage,
    imageKey: hasSameTag(image, state.image) ? state.imageKey : (parseImage(image).tag ?? image),
    isAdopted: true,
    failures: removeFailures(listImageFailures(state, image), requestedImage ?? image),
  };
}
