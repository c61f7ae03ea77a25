import type { CanaryBlocker, CanaryRequest } from '../../domain/rollout/canary-admission.ts';
import { isActive, type RolloutState } from '../../domain/rollout/state.ts';
import { runBestEffort } from './best-effort.ts';
import type { ReconcileContext } from './observe.ts';

/** A slot that is acquired is released on disposal, so that a cluster that did not patch keeps no other waiting. */
export interface CanarySlot extends AsyncDisposable {
  /** Undefined if the cluster now holds a slot, or needs none. `rollout` is the Deployment's at this time. */
  acquire: (request: CanaryRequest, rollout?: RolloutState) => Promise<CanaryBlocker | undefined>;
  /** `rollout` is the last one observed. After a failure, a patch may have been applied, or a retry may follow. */
  keepIfUsed: (rollout: RolloutState | undefined, options: { hasFailed: boolean }) => void;
}

export function createCanarySlot(context: ReconcileContext): CanarySlot {
  const { canary } = context.ports;
  let held: { request: CanaryRequest; previousStartedAt: number } | undefined;
  return {
    async acquire(request, rollout) {
      const blocker = await canary?.acquireSlot(request);
      if (!blocker) held = { request, previousStartedAt: rollout?.startedAt ?? -Infinity };
      return blocker;
    },
    keepIfUsed(rollout, { hasFailed }) {
      // A used slot is released by the write that stores the rollout's result, so that no cluster is admitted in between.
      const isUsed = held && rollout && (isActive(rollout) || rollout.startedAt > held.previousStartedAt);
      if (hasFailed || isUsed) held = undefined;
    },
    async [Symbol.asyncDispose]() {
      const request = held?.request;
      if (request) await runBestEffort(context, 'release the canary slot', async () => canary?.releaseSlot(request));
    },
  };
}
