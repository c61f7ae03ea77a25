// Applies the canary's state machine to a store, in which concurrent jobs agree through conditional writes.
import { isDeepStrictEqual } from 'node:util';
import { type CanaryBlocker, type CanaryRequest, findCanaryBlocker } from '../../domain/rollout/canary-admission.ts';
import {
  type CanaryEvent,
  type CanaryState,
  createCanaryState,
  transitionCanary,
} from '../../domain/rollout/canary.ts';
import { ConflictError } from '../../util/errors.ts';
import type { Canary, CanaryStore } from './ports.ts';

interface CanaryOptions {
  store: CanaryStore;
  getPriorityDelayMs: (request: CanaryRequest) => number;
  getNowMs: () => number;
}

interface ImageRef {
  tag: string;
  digest?: string;
}

const MAX_ATTEMPTS = 10;

/** Stores `update`'s result, unless it is undefined or unchanged, and returns the current state. */
async function updateWithRetry(
  store: CanaryStore,
  imageKey: string,
  applyUpdate: (state?: CanaryState) => CanaryState | undefined,
): Promise<CanaryState | undefined> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const { value, revision } = await store.getCanaryState(imageKey);
    const next = applyUpdate(value);
    if (!next || isDeepStrictEqual(next, value)) return value;
    if (await store.putCanaryState(imageKey, next, revision)) return next;
  }
  const message = `The record of ${imageKey} was modified during each of ${MAX_ATTEMPTS} attempts to update it.`;
  throw new ConflictError(message);
}

export function createCanary({ store, getPriorityDelayMs, getNowMs }: CanaryOptions): Canary {
  /** A registry outage hides the digest. The tag's record then leads to the same state, and so to any quarantine. */
  async function resolveImageKey({ tag, digest }: ImageRef): Promise<{ imageKey: string; initialState: CanaryState }> {
    const emptyState = createCanaryState(getNowMs());
    const tagState = await updateWithRetry(store, tag, (state) => {
      if (!digest || state?.digest === digest) return undefined;
      // Failures under the tag alone carry over. Successes do not, because the tag may have moved.
      const { results, quarantinedAt, slots, admittedClusters, idleSince } =
        state && !state.digest ? state : emptyState;
      return { ...emptyState, results, quarantinedAt, slots, admittedClusters, idleSince, digest };
    });
    return { imageKey: tagState?.digest ?? tag, initialState: { ...(tagState ?? emptyState), digest: undefined } };
  }

  async function updateState(image: ImageRef, applyUpdate: (state: CanaryState) => CanaryState): Promise<void> {
    const { imageKey, initialState } = await resolveImageKey(image);
    await updateWithRetry(store, imageKey, (state = initialState) => applyUpdate(state));
  }

  const applyEvent = (image: ImageRef, event: CanaryEvent): Promise<void> =>
    updateState(image, (state) => transitionCanary(state, event, getNowMs()));

  const findBlocker = (state: CanaryState, request: CanaryRequest): CanaryBlocker | undefined =>
    findCanaryBlocker(state, request, getPriorityDelayMs(request), getNowMs());

  async function getState(image: ImageRef): Promise<CanaryState> {
    const { imageKey, initialState } = await resolveImageKey(image);
    return (await store.getCanaryState(imageKey)).value ?? initialState;
  }

  return {
    getState: (tag) => getState({ tag }),
    findBlocker: async (request) => findBlocker(await getState(request), request),
    async acquireSlot(request) {
      let blocker: CanaryBlocker | undefined;
      await updateState(request, (state) => {
        blocker = findBlocker(state, request);
        return blocker
          ? state
          : transitionCanary(state, { kind: 'slotAcquired', clusterArn: request.clusterArn }, getNowMs());
      });
      return blocker;
    },
    releaseSlot: (request) => applyEvent(request, { kind: 'slotReleased', clusterArn: request.clusterArn }),
    async removeClusters(imageKey, clusterArns) {
      const removeCluster = (state: CanaryState, clusterArn: string): CanaryState =>
        transitionCanary(state, { kind: 'clusterDeleted', clusterArn }, getNowMs());
      await updateWithRetry(store, imageKey, (state) => state && clusterArns.reduce(removeCluster, state));
    },
    reportRollout: (clusterArn, rollout, { holdsSlot }) =>
      applyEvent({ tag: rollout.imageKey }, { kind: 'rolloutObserved', clusterArn, rollout, holdsSlot }),
    adoptRollout: (clusterArn, rollout, { holdsSlot, canLiftQuarantine }) =>
      updateState({ tag: rollout.imageKey }, (state) => {
        const isAdmitted = canLiftQuarantine || state.quarantinedAt === undefined;
        const next = isAdmitted ? transitionCanary(state, { kind: 'slotAcquired', clusterArn }, getNowMs()) : state;
        return transitionCanary(next, { kind: 'rolloutObserved', clusterArn, rollout, holdsSlot }, getNowMs());
      }),
  };
}
