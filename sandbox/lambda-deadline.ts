// Runs in a Lambda thread, and lets a test trigger the handler's early timeout without waiting for it.
import timers from 'node:timers';

/** Lambda's maximum. It is constant, so that neither the sandbox's clock nor a loaded CPU times out an invocation. */
export const REMAINING_TIME_MS = 900_000;
// Of the handlers' timers, only the early timeout is longer.
const MIN_DEADLINE_DELAY_MS = REMAINING_TIME_MS - 60_000;

let deadlineCallback: (() => void) | undefined;

// Middy imports `setTimeout` from this module instead of using the global.
timers.setTimeout = new Proxy(timers.setTimeout, {
  apply(target, self, [callback, delay, ...rest]) {
    if (delay > MIN_DEADLINE_DELAY_MS) deadlineCallback = callback;
    return Reflect.apply(target, self, [callback, delay, ...rest]);
  },
});

export const expireDeadline = (): void => deadlineCallback?.();
