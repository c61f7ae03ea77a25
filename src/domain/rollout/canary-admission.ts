// Whether a cluster may start to roll out an image now.
import { formatCount } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { createCondition, type OutcomeDetails } from '../model/outcome.ts';
import { type CanaryState, getConcurrencyLimit, listFailures, listOtherSlots } from './canary.ts';

export interface CanaryRequest {
  clusterArn: string;
  tag: string;
  digest?: string;
  /** The configuration sets `canary: true` for the cluster. */
  isPreferredCanary: boolean;
  expectsStatus: boolean;
  force?: boolean;
  /** The cluster tries again after its own failure, which only such an attempt can refute. */
  isRetry?: boolean;
  /** Since when the cluster has been ready to patch. Undefined if that is now. */
  waitingSince?: number;
}

export interface CanaryBlocker {
  kind: 'quarantined' | 'waiting';
  condition: OutcomeDetails;
}

// Better candidates get a period in which to request the first slot. They may never do so: they can be blocked.
const PREFERRED_CANARY_DELAY_MS = 5 * MINUTE_MS;
const NO_STATUS_DELAY_MS = 2 * MINUTE_MS;

/** By digest if it is known, so that regional mirrors share one state. */
export const getImageKey = ({ digest, tag }: Pick<CanaryRequest, 'tag' | 'digest'>): string => digest ?? tag;

export function getPriorityDelayMs(
  { isPreferredCanary, expectsStatus, force }: CanaryRequest,
  hasPreferredCanaries: boolean,
): number {
  if (isPreferredCanary || force) return 0;
  return (hasPreferredCanaries ? PREFERRED_CANARY_DELAY_MS : 0) + (expectsStatus ? 0 : NO_STATUS_DELAY_MS);
}

export const findCanaryBlocker = (
  state: CanaryState,
  request: CanaryRequest,
  priorityDelayMs: number,
  nowMs: number,
): CanaryBlocker | undefined =>
  findFleetQuarantine(state, request) ??
  findSlotLimitWait(state, request, nowMs) ??
  findPriorityWait(state, request, priorityDelayMs, nowMs);

const hasFullVerification = (state: CanaryState): boolean =>
  state.isSlowStartComplete || state.bakedClusters.length > 0;

export function findFleetQuarantine(
  state: CanaryState,
  { tag, expectsStatus, force, isRetry }: Pick<CanaryRequest, 'tag' | 'expectsStatus' | 'force' | 'isRetry'>,
): CanaryBlocker | undefined {
  const failures = listFailures(state);
  const isFleetWide = state.quarantinedAt !== undefined;
  const couldFailUndetected =
    !expectsStatus && !hasFullVerification(state) && failures.some(({ hadStatus }) => hadStatus);
  if (force || isRetry || (!isFleetWide && !couldFailUndetected)) return undefined;

  const scope = isFleetWide ? 'fleet-wide' : 'for autoscalers that write no status';
  const clusters = failures.map(({ clusterArn }) => clusterArn).join(' and ');
  const message = `${tag} is quarantined ${scope} until its failures stop counting, or a forced update has baked it. It failed on ${clusters}: ${failures.at(-1)?.message}`;
  return { kind: 'quarantined', condition: createCondition('blocked', 'quarantined', message) };
}

const createWaitingBlocker = (message: string): CanaryBlocker => ({
  kind: 'waiting',
  condition: createCondition('waiting', 'canary', message),
});

function findSlotLimitWait(
  state: CanaryState,
  { clusterArn, tag, expectsStatus }: CanaryRequest,
  nowMs: number,
): CanaryBlocker | undefined {
  const slots = listOtherSlots(state, clusterArn, nowMs);
  if (slots.length < getConcurrencyLimit(state, expectsStatus)) return undefined;
  const holders = slots.length === 1 ? slots[0]?.clusterArn : formatCount(slots.length, 'other cluster');
  return createWaitingBlocker(`${tag} is in slow start, and is being verified or baked on ${holders}.`);
}

function findPriorityWait(
  state: CanaryState,
  { clusterArn, tag, waitingSince }: CanaryRequest,
  delayMs: number,
  nowMs: number,
): CanaryBlocker | undefined {
  const isFirstSlot = !hasFullVerification(state) && state.partiallyVerifiedClusters.length === 0;
  const holdsSlot = state.slots.some((slot) => slot.clusterArn === clusterArn);
  // The image's record can be hours older than the first chance to patch, such as the opening of a window.
  const offeredAt = Math.max(state.idleSince, waitingSince ?? nowMs);
  return isFirstSlot && !holdsSlot && delayMs > 0 && nowMs < offeredAt + delayMs
    ? createWaitingBlocker(`${tag} is offered first to preferred canaries, and to autoscalers that write a status.`)
    : undefined;
}
