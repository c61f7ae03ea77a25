// The state machine of one cluster's rollout. docs/architecture.md has its diagram.
import {
  type Analysis,
  getRequestedImage,
  type ImageFailure,
  listImageFailures,
  type RolloutSpec,
  type RolloutState,
  wasRolledBack,
} from './state.ts';

export type RolloutEvent =
  /** A mutating webhook turned the last patch into `image`. */
  | { kind: 'imageMutated'; image: string }
  | { kind: 'analysisAdvanced'; analysis: Analysis }
  | { kind: 'verified'; conclusion: string; bakeMs: number }
  | { kind: 'bakeCompleted' }
  | { kind: 'healthChanged'; unhealthy: RolloutState['unhealthy'] }
  /** The image, the flags or the cluster's minor changed externally. */
  | { kind: 'superseded' }
  | { kind: 'rollbackStarted'; failure: ImageFailure; analysis: Analysis }
  | { kind: 'rollbackSkipped'; failure: ImageFailure; conclusion: string }
  | { kind: 'rollbackCompleted'; recovered: boolean; conclusion: string };

const MAX_FAILURE_COUNT = 10;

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
    case 'verified': {
      const bakeEndsAt = event.bakeMs > 0 ? nowMs + event.bakeMs : undefined;
      const verified: RolloutState = {
        ...inactive,
        phase: 'verified',
        completedAt: nowMs,
        conclusion: event.conclusion,
        bakeEndsAt,
      };
      return { ...verified, failures: listImageFailures(verified, state.image) };
    }
    case 'bakeCompleted':
      return inactive;
    case 'healthChanged':
      return { ...state, unhealthy: event.unhealthy };
    case 'superseded':
      return { ...inactive, phase: wasRolledBack(state) ? 'rolled-back' : 'superseded', completedAt: undefined };
    case 'rollbackStarted': {
      const { failure, analysis } = event;
      const cleared = { completedAt: undefined, conclusion: undefined, unhealthy: undefined };
      return { ...inactive, ...cleared, phase: 'rolling-back', failures: appendFailure(state, failure), analysis };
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
        failures: appendFailure(state, failure),
      };
    }
    case 'rollbackCompleted': {
      const { recovered, conclusion } = event;
      const failures = recovered ? state.failures : attributeToCluster(state.failures);
      return { ...inactive, phase: 'rolled-back', completedAt: nowMs, conclusion, recovered, failures };
    }
  }
}

const appendFailure = ({ failures }: RolloutState, failure: ImageFailure): ImageFailure[] =>
  [...failures.filter(({ image }) => image !== failure.image), failure].slice(-MAX_FAILURE_COUNT);

/** If the previous image fails too, the last failure is no evidence against the new one. */
function attributeToCluster(failures: ImageFailure[]): ImageFailure[] {
  const failure = failures.at(-1);
  return failure?.hold === 'quarantine' ? failures.with(failures.length - 1, { ...failure, hold: 'day' }) : failures;
}
