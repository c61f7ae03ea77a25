// One Lambda execution environment: it loads a bundled handler and runs the invocations that it is sent.
import { randomUUID } from 'node:crypto';
import { parentPort, workerData } from 'node:worker_threads';
import './clock.ts';
import { skipBackoffDelays, emitSocketTimeout } from './fast-timers.ts';
import { expireDeadline, REMAINING_TIME_MS } from './lambda-deadline.ts';
import './loopback-only.ts';

const { bundleUrl, functionArn } = workerData;
const postToParent = (message: object) => parentPort?.postMessage(message, []);

// Logs use the message port, so that every line arrives before the result.
for (const stream of [process.stdout, process.stderr])
  stream.write = (text) => (postToParent({ log: String(text) }), true);

if (process.env.SANDBOX_SKIP_BACKOFF_DELAYS) skipBackoffDelays();
const { handler } = await import(bundleUrl);

parentPort?.on('message', ({ event, timedOutPort, expiresDeadline }) => {
  if (expiresDeadline) return expireDeadline();
  if (timedOutPort) return emitSocketTimeout(timedOutPort);
  const context = {
    awsRequestId: randomUUID(),
    functionName: functionArn.split(':').at(-1),
    invokedFunctionArn: functionArn,
    getRemainingTimeInMillis: () => REMAINING_TIME_MS,
  };
  handler(event, context).then(
    (result: unknown) => postToParent({ result: JSON.stringify(result) }),
    (error: Error) => postToParent({ error: `${error.name}: ${error.message}` }),
  );
});
