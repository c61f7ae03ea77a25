import type { CanaryState } from '../../domain/rollout/canary.ts';
import type { CanaryStore, Versioned } from '../reconcile/ports.ts';

/**
 * The canary store of one CLI run. It starts from the service's state of each image and never writes to the service.
 * The service's slots are left out, because the CLI would not see them being released.
 */
export function createMemoryCanaryStore(
  readServiceState: (imageKey: string) => Promise<CanaryState | undefined>,
): CanaryStore {
  const states = new Map<string, Versioned<CanaryState>>();
  const initialReads = new Map<string, Promise<CanaryState | undefined>>();
  return {
    async getCanaryState(imageKey) {
      const initial = await initialReads.getOrInsertComputed(imageKey, readServiceState);
      return states.get(imageKey) ?? { value: initial && { ...initial, slots: [] }, revision: 0 };
    },
    async putCanaryState(imageKey, value, expectedRevision) {
      if ((states.get(imageKey)?.revision ?? 0) !== expectedRevision) return false;
      states.set(imageKey, { value, revision: expectedRevision + 1 });
      return true;
    },
  };
}
