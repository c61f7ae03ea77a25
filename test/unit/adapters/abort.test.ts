import { once } from 'node:events';
import { createServer } from 'node:http';
import { ListQueuesCommand, SQSClient } from '@aws-sdk/client-sqs';
import { expect, test } from 'vitest';
import { callAws, getBaseOptions } from '../../../src/adapters/aws/client.ts';
import { runWithAbortSignal } from '../../../src/adapters/http/abort.ts';
import { createAsyncCache } from '../../../src/adapters/http/cache.ts';
import { sendRequest } from '../../../src/adapters/http/http.ts';

function sendAwsRequest(endpoint) {
  const credentials = { accessKeyId: 'key', secretAccessKey: 'secret' };
  return new SQSClient({ ...getBaseOptions(), endpoint, region: 'eu-west-1', credentials }).send(
    new ListQueuesCommand(),
  );
}

test.for([
  { name: 'sendRequest', sendCall: (url) => sendRequest(new URL(url), {}) },
  { name: 'an SDK client', sendCall: sendAwsRequest },
  { name: 'callAws', sendCall: (url) => callAws('sqs:ListQueues', () => sendAwsRequest(url)) },
])('an abort closes the connection of $name, and prevents its next request', async ({ sendCall }) => {
  const controller = new AbortController();
  const closeEvents = [];
  await using server = createServer(({ socket }) => {
    closeEvents.push(new Promise((resolve) => socket.on('close', resolve)));
    controller.abort();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${Reflect.get(Object(server.address()), 'port')}`;

  await runWithAbortSignal(controller.signal, async () => {
    await expect(sendCall(url)).rejects.toMatchObject({ name: 'AbortError' });
    await expect(sendCall(url)).rejects.toMatchObject({ name: 'AbortError' });
  });
  expect(await Promise.all(closeEvents)).toHaveLength(1);
});

test('a later invocation neither joins an aborted load nor reads its result', async () => {
  const getCached = createAsyncCache(() => 60_000);
  const controller = new AbortController();
  const { promise, resolve } = Promise.withResolvers<string>();
  const abortedLoad = runWithAbortSignal(controller.signal, () => getCached('key', () => promise));
  controller.abort();
  await expect(abortedLoad).rejects.toMatchObject({ name: 'AbortError' });
  expect(await getCached('key', async () => 'second')).toBe('second');
  resolve('first');
  expect(await getCached('key', async () => 'third')).toBe('second');
});
