import { LRUCache } from 'lru-cache';
import { rejectOnAbort } from './abort.ts';

type AsyncCache<Value> = (key: string, loadValue: () => Promise<Value>) => Promise<Value>;

/**
 * Concurrent callers share one load, whose value is cached for `getTtlMs(value)`. A rejection is not cached, and an abort
 * rejects the load, so a later invocation neither joins it nor reads its result.
 */
export function createAsyncCache<Value extends {}>(
  getTtlMs: (value: Value) => number,
  { maxEntryCount = 500 } = {},
): AsyncCache<Value> {
  const cache = new LRUCache<string, Value, () => Promise<Value>>({
    max: maxEntryCount,
    ttl: 1,
    ttlResolution: 0,
    // The wall clock, because the monotonic clock may stop while Lambda freezes the process.
    perf: { now: () => Date.now() },
    ignoreFetchAbort: true,
    async fetchMethod(_key, _stale, { context: loadValue, options }) {
      const value = await rejectOnAbort(loadValue);
      options.ttl = getTtlMs(value);
      return value;
    },
  });
  return (key, loadValue) => cache.forceFetch(key, { context: loadValue });
}
