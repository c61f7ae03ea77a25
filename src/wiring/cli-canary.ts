import type { Identity } from '../adapters/aws/identity.ts';
import { createCanary } from '../app/reconcile/canary.ts';
import type { Canary } from '../app/reconcile/ports.ts';
import { createMemoryCanaryStore } from '../app/sync/memory-canary-store.ts';
import { InputError } from '../util/errors.ts';

/** A canary that starts from the table of the service in the caller's account and `region`, if the caller may read it. */
export function createCliCanary(identity: Identity, region: string): Canary {
  const store = createMemoryCanaryStore(async (imageKey) => {
    // Loaded on demand: a fleet that is in sync never reads the table.
    const { readServiceCanaryState } = await import('../adapters/aws/table.ts');
    // With `profiles`, the caller need not have credentials of its own.
    return readServiceCanaryState({ ...identity.getClientOptions(), region }, imageKey).catch((error: unknown) =>
      error instanceof InputError ? undefined : Promise.reject(error),
    );
  });
  // `sync` orders its clusters itself, so none needs a delay.
  return createCanary({ store, getPriorityDelayMs: () => 0, getNowMs: () => Date.now() });
}
