// What `createHandler` adds to every function. test/faults/crash-*.test.ts times out the worker at each side effect.
import { expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { NO_RESPONSE } from '../../sandbox/traffic.ts';
import { TIMEOUT_ERROR } from '../support/faults.ts';
import { OUTDATED_CLUSTER } from '../support/fleet.ts';
import { listPatchedImages, readSampleEvent, test, UPSTREAM } from '../support/sandbox.ts';

/** Times out `functionName` at its first call to `service`. */
function injectTimeout({ traffic, lambda }, functionName, service) {
  const removeInterceptor = traffic.intercept((call, proceed) => {
    if (call.service !== service) return proceed();
    removeInterceptor();
    lambda.expireDeadline(functionName);
    return NO_RESPONSE;
  });
}

test.for(['dynamodb', 'sts', 'eks', 'kubernetes', 'registry'])(
  'a worker that times out at a call to %s logs it and requeues the job, which the same environment completes',
  async (service, { sandbox }) => {
    const cluster = sandbox.addCluster(OUTDATED_CLUSTER);
    await sandbox.lambda.invoke('backfill', { clusters: ['prod'] });
    injectTimeout(sandbox, 'worker', service);
    await sandbox.drainQueues({ until: () => sandbox.workerErrors.length > 0 });
    const requeueCalls = sandbox.traffic.listCalls({ action: 'ChangeMessageVisibility' });
    expect(requeueCalls.map(({ request }) => JSON.parse(request.body).VisibilityTimeout)).toEqual([5]);
    expect(sandbox.traffic.listCalls({ action: 'PutItem' })).toEqual([]);

    await sandbox.drainQueues({ isSerial: true });
    expect(sandbox.workerErrors).toEqual([TIMEOUT_ERROR]);
    expect(sandbox.lambda.logs.filter(({ level }) => level !== 'INFO')).toMatchObject([
      { event: 'invocation_timed_out', cluster: cluster.arn, function_name: 'worker', cold_start: true },
    ]);
    // A cached abort of the registry's listing would select the older, bundled release.
    expect(listPatchedImages(sandbox)).toEqual([`${UPSTREAM}:v1.34.5`]);
    expect(sandbox.aws.outcomes).toMatchObject([{ status: 'updated' }]);
    expect(sandbox.lambda.metrics.filter((line) => line.ColdStart).map((line) => line.function_name)).toEqual([
      'backfill',
      'worker',
    ]);
  },
);

const TRIGGER_CASES = [
  ['on-eks-event', readSampleEvent('update-cluster-version'), expect.stringMatching(/^arn:aws:eks:.*:cluster\/\w/)],
  ['backfill', { clusters: ['prod'] }, 'prod'],
  ['drift-check', {}, undefined],
];

test.for(TRIGGER_CASES)('%s logs a timeout, and fails', async ([name, event, cluster], { sandbox }) => {
  sandbox.addCluster(OUTDATED_CLUSTER);
  injectTimeout(sandbox, name, 'sqs');
  await expect(sandbox.lambda.invoke(name, event)).rejects.toThrow(TIMEOUT_ERROR);
  expect(sandbox.listLogEvents('invocation_timed_out').map((line) => line.cluster)).toEqual([cluster]);
});

test.for(TRIGGER_CASES)('%s logs a thrown error', async ([name, event, cluster], { sandbox }) => {
  sandbox.addCluster(OUTDATED_CLUSTER);
  sandbox.traffic.injectFault({ service: 'sqs' }, buildAwsError(403, 'AccessDenied'));
  await expect(sandbox.lambda.invoke(name, event)).rejects.toThrow(/AWS denied sqs:SendMessage/);
  const lines = sandbox.listLogEvents('invocation_failed');
  expect(lines).toMatchObject([
    { level: 'ERROR', errorName: 'ExternalError', message: expect.stringContaining('AWS denied'), function_name: name },
  ]);
  expect(lines[0].cluster).toEqual(cluster);
});

test('the log of a thrown error is redacted', async ({ sandbox }) => {
  const payload = { clusters: ['https://robot:InventedPassword@proxy.invalid'] };
  await expect(sandbox.lambda.invoke('backfill', { ...payload, [payload.clusters[0]]: true })).rejects.toThrow(
    /unknown key/,
  );
  const redactedText = expect.stringContaining('[redacted]');
  expect(sandbox.listLogEvents('invocation_failed')).toMatchObject([
    { cluster: redactedText, message: redactedText, stack: redactedText },
  ]);
  expect(JSON.stringify(sandbox.lambda.logs)).not.toContain('InventedPassword');
});
