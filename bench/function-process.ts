// Runs a bundled handler in a separate process, to measure its start-up time and memory in isolation.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import pLimit from 'p-limit';
import { SERVICE_SCOPE } from '../sandbox/aws/principals.ts';
import type { Json } from '../sandbox/cluster/admin.ts';
import { getBundleUrl, type FunctionName } from '../sandbox/lambda.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { PROBE_ARGUMENTS } from './measure.ts';

// Plain JavaScript, because type stripping would increase both measurements.
const buildRuntimeSource = (name: FunctionName) => `
  const { handler } = await import('${getBundleUrl(name)}');
  const context = { awsRequestId: crypto.randomUUID(), invokedFunctionArn: 'arn:aws:lambda:${SERVICE_SCOPE.region}:${SERVICE_SCOPE.account}:function:f', getRemainingTimeInMillis: () => 120000 };
  process.on('message', async (event) => {
    const start = performance.now();
    const result = await handler(event, context);
    process.send({ result, milliseconds: performance.now() - start, ...getUsage() });
  });`;

export function startFunction(sandbox: Sandbox, name: FunctionName) {
  const child = spawn(
    process.execPath,
    [...PROBE_ARGUMENTS, '--input-type=module', '--eval', buildRuntimeSource(name)],
    {
      env: sandbox.buildFunctionEnvironment(name),
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    },
  );
  const usage = { milliseconds: 0, peakMebibytes: 0 };
  child.on('exit', (code) => code && child.emit('error', new Error(`${name} exited with ${code}.`)));

  async function invoke(event: Json): Promise<Json> {
    child.send(event);
    const [{ result, milliseconds, peakMebibytes }] = await once(child, 'message');
    Object.assign(usage, {
      milliseconds: usage.milliseconds + milliseconds,
      peakMebibytes,
    });
    return result;
  }

  // An execution environment takes one invocation at a time.
  const limitInvocations = pLimit(1);
  return { invoke: (event: Json) => limitInvocations(invoke, event), usage, [Symbol.dispose]: () => child.kill() };
}
