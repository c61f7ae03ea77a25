// The state machine of one image's rollout across the fleet: a slow start, and a quarantine after repeated failures.
import { MINUTE_MS } from '../../util/time.ts';
import { findOwnFailure, isCounted } from './evidence.ts';
import { isActive, type RolloutState } from './state.ts';

/** How the image ended on one cluster. */
export type CanaryResult =
  | { kind: 'passed'; clusterArn: string }
  | { kind: 'failed'; clusterArn: string; message: string; hadStatus: boolean };

export interface CanaryState {
  /** In a tag's record, once the digest is known. The digest's record then holds the state. */
  digest?: string;
  isSlowStartComplete: boolean;
  /** During slow start, the clusters that have finished their bake with a status to verify. */
  bakedClusters: string[];
  /** The same, for autoscalers that write no status. They count only for others like them. */
  partiallyVerifiedClusters: string[];
  /** The latest results, one for each cluster, oldest first. */
  results: CanaryResult[];
  quarantinedAt?: number;
  /** During a quarantine, whether it began after slow start. It selects the failure limit that keeps it in force. */
  wasSlowStartComplete?: boolean;
  /** The latest clusters to get a slot. A cluster can forge its own state, so only their successes count. */
  admittedClusters: string[];
  /** A slot expires unless it is renewed, so an unreachable cluster does not stall the fleet. */
  slots: { clusterArn: string; expiresAt: number }[];
  /** When the last slot was released, or will expire. */
  idleSince: number;
}

export type CanaryEvent =
  | { kind: 'slotAcquired'; clusterArn: string }
  | { kind: 'slotReleased'; clusterArn: string }
  | { kind: 'clusterDeleted'; clusterArn: string }
  /** A rollout that is paused, or whose bake no job watches, is active without `holdsSlot`. */
  | { kind: 'rolloutObserved'; clusterArn: string; rollout: RolloutState; holdsSlot?: boolean };

export const SLOW_START_CLUSTER_COUNT = 16;
const MAX_ADMITTED_COUNT = 64;
const RESULT_WINDOW_SIZE = 10;
const SLOW_START_FAILURE_LIMIT = 2;
const WINDOW_FAILURE_LIMIT = 3;
// Four times the visibility timeout, after which a killed worker's job is redelivered.
const SLOT_TTL_MS = 10 * MINUTE_MS;

export const createCanaryState = (nowMs: number): CanaryState => ({
  isSlowStartComplete: false,
  bakedClusters: [],
  partiallyVerifiedClusters: [],
  results: [],
  admittedClusters: [],
  slots: [],
  idleSince: nowMs,
});

/** Idempotent: a repeated event changes nothing but the expiry of a slot. */
export function transitionCanary(state: CanaryState, event: CanaryEvent, nowMs: number): CanaryState {
  const { clusterArn } = event;
  switch (event.kind) {
    case 'slotAcquired': {
      if (state.isSlowStartComplete) return state;
      const admittedClusters = appendUnique(state.admittedClusters, clusterArn).slice(-MAX_ADMITTED_COUNT);
      return renewSlot({ ...state, admittedClusters }, clusterArn, nowMs);
    }
    case 'slotReleased':
      return releaseSlot(state, clusterArn, nowMs);
    case 'clusterDeleted':
      return removeFailure(releaseSlot(state, clusterArn, nowMs), clusterArn);
    case 'rolloutObserved': {
      const { rollout, holdsSlot = true } = event;
      if (!isActive(rollout)) return applyResult(releaseSlot(state, clusterArn, nowMs), clusterArn, rollout);
      if (!holdsSlot) return releaseSlot(state, clusterArn, nowMs);
      return state.admittedClusters.includes(clusterArn) ? renewSlot(state, clusterArn, nowMs) : state;
    }
  }
}

const appendUnique = (items: string[], item: string): string[] => (items.includes(item) ? items : [...items, item]);

export const listOtherSlots = ({ slots }: CanaryState, clusterArn: string, nowMs: number): CanaryState['slots'] =>
  slots.filter((slot) => slot.clusterArn !== clusterArn && nowMs < slot.expiresAt);

export const listFailures = ({ results }: CanaryState): Extract<CanaryResult, { kind: 'failed' }>[] =>
  results.filter((result) => result.kind === 'failed');

function renewSlot(state: CanaryState, clusterArn: string, nowMs: number): CanaryState {
  const expiresAt = nowMs + SLOT_TTL_MS;
  return {
    ...state,
    slots: [...listOtherSlots(state, clusterArn, nowMs), { clusterArn, expiresAt }],
    idleSince: expiresAt,
  };
}

function releaseSlot(state: CanaryState, clusterArn: string, nowMs: number): CanaryState {
  if (!state.slots.some((slot) => slot.clusterArn === clusterArn)) return state;
  return { ...state, slots: listOtherSlots(state, clusterArn, nowMs), idleSince: nowMs };
}

function applyResult(previous: CanaryState, clusterArn: string, rollout: RolloutState): CanaryState {
  if (isCounted(findOwnFailure(rollout))) return recordFailure(previous, clusterArn, rollout);
  let state = removeFailure(previous, clusterArn);
  if (rollout.phase !== 'verified') return state;

  const isAdmitted = previous.admittedClusters.includes(clusterArn);
  // Only a retry and a forced rollout start during a quarantine. A retry removes no failure but its own.
  const isForced = rollout.retry?.isForced !== false && rollout.startedAt >= (previous.quarantinedAt ?? Infinity);
  if (isAdmitted && isForced) state = liftQuarantine(state);
  const countsSuccess =
    state.isSlowStartComplete || (state.quarantinedAt === undefined && (isAdmitted || hasFailed(previous, clusterArn)));
  return countsSuccess ? recordSuccess(state, clusterArn, rollout) : state;
}

export const hasFailed = (state: CanaryState, clusterArn: string): boolean =>
  listFailures(state).some((failure) => failure.clusterArn === clusterArn);

const liftQuarantine = (state: CanaryState): CanaryState => ({
  ...state,
  quarantinedAt: undefined,
  wasSlowStartComplete: undefined,
});

/** A quarantine lasts only while the failures that still count would have caused it. */
function removeFailure(state: CanaryState, clusterArn: string): CanaryState {
  if (!hasFailed(state, clusterArn)) return state;
  const results = state.results.filter((result) => result.clusterArn !== clusterArn);
  const isSlowStartComplete = state.wasSlowStartComplete === true;
  const reachesLimit = results.some((_, index) =>
    hasReachedFailureLimit({ ...state, isSlowStartComplete, results: results.slice(0, index + 1) }),
  );
  return reachesLimit ? { ...state, results } : liftQuarantine({ ...state, results });
}

function appendResult({ results }: CanaryState, result: CanaryResult): CanaryResult[] {
  const isRecorded = results.some(({ clusterArn, kind }) => clusterArn === result.clusterArn && kind === result.kind);
  if (isRecorded) return results;
  return [...results.filter(({ clusterArn }) => clusterArn !== result.clusterArn), result].slice(-RESULT_WINDOW_SIZE);
}

function recordSuccess(state: CanaryState, clusterArn: string, { expectsStatus }: RolloutState): CanaryState {
  // A success without a status does not refute a failure that a status revealed.
  const isConclusive = expectsStatus || !listFailures(state).some(({ hadStatus }) => hadStatus);
  const results = isConclusive ? appendResult(state, { kind: 'passed', clusterArn }) : state.results;
  if (state.isSlowStartComplete) return { ...state, results };

  const key = expectsStatus ? 'bakedClusters' : 'partiallyVerifiedClusters';
  const next = { ...state, results, [key]: appendUnique(state[key], clusterArn).slice(-SLOW_START_CLUSTER_COUNT) };
  const isComplete = next.bakedClusters.length >= SLOW_START_CLUSTER_COUNT;
  return isComplete ? { ...createCanaryState(state.idleSince), isSlowStartComplete: true } : next;
}

function recordFailure(state: CanaryState, clusterArn: string, rollout: RolloutState): CanaryState {
  const failure = findOwnFailure(rollout);
  if (!failure || (rollout.phase !== 'failed' && !rollout.recovered)) return state;

  const { message, failedAt } = failure;
  const results = appendResult(state, { kind: 'failed', clusterArn, message, hadStatus: rollout.expectsStatus });
  const isOtherCluster = (arn: string): boolean => arn !== clusterArn;
  const next = {
    ...state,
    results,
    bakedClusters: state.bakedClusters.filter(isOtherCluster),
    partiallyVerifiedClusters: state.partiallyVerifiedClusters.filter(isOtherCluster),
  };
  if (state.quarantinedAt !== undefined || !hasReachedFailureLimit(next)) return next;
  // When the quarantine lifts, slow start begins again.
  return {
    ...next,
    quarantinedAt: rollout.completedAt ?? failedAt,
    wasSlowStartComplete: state.isSlowStartComplete,
    admittedClusters: [],
    isSlowStartComplete: false,
    bakedClusters: [],
    partiallyVerifiedClusters: [],
  };
}

function hasReachedFailureLimit(state: CanaryState): boolean {
  if (state.isSlowStartComplete) return listFailures(state).length >= WINDOW_FAILURE_LIMIT;
  const consecutiveCount = state.results.length - 1 - state.results.findLastIndex(({ kind }) => kind === 'passed');
  return consecutiveCount >= SLOW_START_FAILURE_LIMIT;
}

/** How many clusters may be in rollout or bake at once, as it applies to an autoscaler with or without a status. */
export function getConcurrencyLimit(state: CanaryState, expectsStatus: boolean): number {
  const bakedCount = state.bakedClusters.length + (expectsStatus ? 0 : state.partiallyVerifiedClusters.length);
  return state.isSlowStartComplete || bakedCount >= SLOW_START_CLUSTER_COUNT ? Infinity : Math.max(1, bakedCount);
}
