// The table must reflect a rollout despite a concurrent job, a failed write or a killed worker.
import { expect } from 'vitest';
import { buildAwsError } from '../../sandbox/aws/responses.ts';
import { advanceClock } from '../../sandbox/clock.ts';
import { NO_RESPONSE } from '../../sandbox/traffic.ts';
import { addClusters, countByStatus } from '../support/fleet.ts';
import {
  addOutdatedCluster,
  getStoredState,
  injectOutageAfterPatch,
  listImagePatches,
  NEW_TAG,
  OLD_IMAGE,
} from '../support/rollouts.ts';
import { getStatusLabels, test } from '../support/sandbox.ts';

const isClusterRecordCall = ({ service, request }) =>
  service === 'dynamodb' && request.body.includes('"sk":{"S":"prod"}');

/** Stores `item` as the next revision, as a job from the other queue does if it read the Deployment before the patch. */
async function overwriteRecord({ aws: { table } }, item) {
  const { Item } = await table.callAction('GetItem', { Key: { pk: item.pk, sk: item.sk } });
  await table.callAction('PutItem', { Item: { ...item, revision: { N: String(Number(Item.revision.N) + 1) } } });
}

const failCall = () => buildAwsError(503, 'ServiceUnavailable');

// Each row has the faulty action, the number of image patches that precede it, and the fault.
test.for([
  ['another job writes the record before the patch', 'PutItem', 0, overwriteRecord],
  ['another job writes the record after the patch', 'PutItem', 1, overwriteRecord],
  ['the record cannot be read before the patch', 'GetItem', 0, failCall],
  ['the record cannot be written before the patch', 'PutItem', 0, failCall],
  ['the record cannot be written after the patch', 'PutItem', 1, failCall],
])('a rollback follows an API server outage if %s', async ([, action, patchCount, injectFault], { sandbox }) => {
  sandbox.functionVariables.SANDBOX_SKIP_BACKOFF_DELAYS = 'true';
  const cluster = addOutdatedCluster(sandbox, 'crashes');
  await sandbox.configure({ mode: 'report' });
  await sandbox.runSweep();
  const { Item } = JSON.parse(sandbox.traffic.calls.findLast(isClusterRecordCall).request.body);
  await sandbox.configure();

  injectOutageAfterPatch(sandbox, cluster, 100, { status: 503 });
  let faultyInvocation;
  sandbox.traffic.intercept(async (call, proceed) => {
    if (!isClusterRecordCall(call) || call.action !== action || listImagePatches(sandbox).length < Number(patchCount))
      return proceed();
    // An overwrite happens once. An error lasts for the invocation, so that the client's retries do not hide it.
    const invocation = sandbox.lambda.getInvocationCount();
    const isFaulty = faultyInvocation === undefined || (faultyInvocation === invocation && injectFault === failCall);
    faultyInvocation ??= invocation;
    return (isFaulty && (await injectFault(sandbox, Item))) || proceed();
  });

  const outcomes = await sandbox.runBackfill({ clusters: ['prod'] });
  expect(faultyInvocation).toBeDefined();
  expect([getStatusLabels(outcomes), await cluster.getImage()]).toEqual([['rolled-back/crash-loop'], OLD_IMAGE]);
});

test('a rollout that fails within one reconciliation holds its slot until the failure is stored', async ({
  sandbox,
}) => {
  sandbox.behaviours[NEW_TAG] = 'cannot-start';
  const clusters = addClusters(sandbox, 3);
  let wasKilled = false;
  sandbox.traffic.intercept(async (call, proceed) => {
    const response = await proceed();
    // With this latency, the update and its rollback complete without a requeue.
    if (call.service === 'kubernetes') advanceClock(5000);
    const isImageRecordWrite = call.action === 'PutItem' && call.request.body.includes('"pk":{"S":"image"}');
    if (wasKilled || !isImageRecordWrite || listImagePatches(sandbox).length === 0) return response;
    wasKilled = true;
    expect.soft(await getStoredState(clusters[0])).toMatchObject({ phase: 'rolled-back' });
    await sandbox.lambda.kill('worker');
    return NO_RESPONSE;
  });
  const outcomes = await sandbox.runBackfill({ clusters: clusters.map(({ name }) => name) });
  expect(sandbox.workerErrors).toEqual(['The function was killed.']);
  expect(countByStatus(outcomes)).toEqual({ 'rolled-back/crash-loop': 2, 'blocked/quarantined': 1 });
});
