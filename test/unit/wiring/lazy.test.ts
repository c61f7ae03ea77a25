import { expect, test, vi } from 'vitest';
import { ExternalError } from '../../../src/util/errors.ts';
import { loadOnFirstCall } from '../../../src/wiring/lazy.ts';

test.for([
  ['retries a load after a retryable error', true, 'fulfilled', 2],
  ['caches a permanent error', false, 'rejected', 1],
])('loadOnFirstCall %s', async ([, retryable, expectedStatus, expectedLoadCount]) => {
  const loadFunction = vi
    .fn<() => Promise<() => Promise<string>>>(async () => async () => 'result')
    .mockRejectedValueOnce(new ExternalError('api-error', 'The load failed.', { retryable }));
  const callFunction = loadOnFirstCall(loadFunction);
  await expect(callFunction()).rejects.toThrow('The load failed.');
  const results = await Promise.allSettled([callFunction(), callFunction()]);
  expect(results.map(({ status }) => status)).toEqual([expectedStatus, expectedStatus]);
  expect(loadFunction).toHaveBeenCalledTimes(expectedLoadCount);
});
