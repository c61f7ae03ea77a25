// Runs a history of a small fleet through the bundled handlers, and checks the invariants at every patch and at the end.
import assert from 'node:assert/strict';
import { advanceClock } from '../../sandbox/clock.ts';
import { startSandbox } from '../../sandbox/sandbox.ts';
import { ACTIONS, WEBHOOKS } from './simulation-history.ts';
import {
  BAKE_MINUTES,
  checkFinalState,
  checkFleetRule,
  checkIdleCluster,
  checkOutcomes,
  checkPatch,
  getDeploymentTag,
  getRolloutState,
} from './simulation-invariants.ts';

const HOUR_SECONDS = 3600;
// SQS may deliver a message late. Here it always does, which cuts the polls of a verification to a third.
const MIN_VISIBILITY_SECONDS = 15;

function addCluster(sandbox, behavioursByTag, { minor, webhook = 'none', tag = 'v1.33.10' }, index) {
  const cluster = sandbox.addCluster({
    name: `cluster-${index}`,
    version: `1.${minor}`,
    tags: {},
    autoscaler: {
      image: tag,
      sidecars: [{ name: 'logs', image: 'example.com/logs:1' }],
      metadata: { annotations: { owner: 'platform' } },
    },
    behaviours: Object.fromEntries(
      Object.entries(behavioursByTag).map(([key, behaviours]) => [key, behaviours[index]]),
    ),
  });
  return Object.assign(cluster, { mutateImage: WEBHOOKS[webhook], faults: {}, rollouts: [], disturbanceTimes: [] });
}

/** Adds what a patch did to `cluster.rollouts`, from which the fleet rule is checked. */
function recordPatch(state, cluster, before, after) {
  const [previousTag, tag] = [before, after].map(getDeploymentTag);
  const { phase } = getRolloutState(after);
  const rollout = cluster.rollouts.at(-1) ?? {};
  const now = Date.now();
  if (tag !== previousTag) state.imagePatchCount++;
  if (tag !== previousTag && phase !== 'rolling-back') {
    rollout.supersededAt ??= now;
    cluster.rollouts.push({ cluster, tag, previousTag, patchedAt: now });
    checkFleetRule(state.clusters, cluster, tag);
  }
  if (phase === 'verified') rollout.verifiedAt ??= now;
  if (phase === 'rolling-back' || phase === 'failed') rollout.rollbackStartedAt ??= now;
  if (phase === 'rolled-back') rollout.rolledBackAt ??= now;
}

function startApiOutage(cluster, seconds) {
  cluster.faults.outageEndsAt = Date.now() + seconds * 1000;
  cluster.disturbanceTimes.push(Date.now(), cluster.faults.outageEndsAt);
}

async function applyPatch(state, cluster, call, proceed) {
  const { faults } = cluster;
  const isImagePatch = call.request.body.includes('"spec"');
  if (isImagePatch && faults.racingTag) {
    await ACTIONS.setImage(state, cluster, { tag: faults.racingTag });
    delete faults.racingTag;
  }
  const before = await cluster.getDeployment();
  const response = await proceed();
  const after = await cluster.getDeployment();
  try {
    checkPatch(cluster, before, after);
    recordPatch(state, cluster, before, after);
  } catch (error) {
    state.violations.push(error);
  }
  if (isImagePatch && faults.outageAfterPatchSeconds) {
    startApiOutage(cluster, faults.outageAfterPatchSeconds);
    delete faults.outageAfterPatchSeconds;
  }
  return response;
}

function delayRedelivery(request) {
  const input = JSON.parse(request.body);
  const VisibilityTimeout = Math.max(input.VisibilityTimeout, MIN_VISIBILITY_SECONDS);
  request.body = JSON.stringify({ ...input, VisibilityTimeout });
}

function interceptCalls(state) {
  let lastPatch = Promise.resolve();
  state.sandbox.traffic.intercept((call, proceed) => {
    if (call.service === 'registry' && state.isRegistryDown) return { status: 503 };
    if (call.action === 'ChangeMessageVisibility') delayRedelivery(call.request);
    if (call.service !== 'kubernetes') return proceed();

    const cluster = state.clusters.find(({ arn }) => arn === call.cluster);
    const { outageAfterCalls } = cluster.faults;
    if (outageAfterCalls && outageAfterCalls.callCount-- === 0) startApiOutage(cluster, outageAfterCalls.seconds);
    if (Date.now() < cluster.faults.outageEndsAt) return { status: 503 };
    if (call.action !== 'PATCH deployments' || call.request.url.searchParams.has('dryRun')) return proceed();
    // Patches are serialized, so that each difference belongs to one patch.
    lastPatch = lastPatch.then(() => applyPatch(state, cluster, call, proceed));
    return lastPatch;
  });
}

async function runWorkers({ sandbox, clusters, violations }, seconds) {
  const endsAt = Date.now() + seconds * 1000;
  await sandbox.drainQueues({ seconds, concurrency: 2, until: () => violations.length > 0 });
  if (violations.length > 0) throw violations[0];
  const areQueuesEmpty = Date.now() < endsAt;
  if (areQueuesEmpty) for (const cluster of clusters) await checkIdleCluster(cluster);
  advanceClock(endsAt - Date.now());
}

async function runSweep(state) {
  await ACTIONS.sweep(state);
  await runWorkers(state, 2 * HOUR_SECONDS);
}

/** Throws at the first violated invariant. `workerBundleUrl` replaces the built worker. */
export async function runHistory({ behaviours = {}, clusters: clusterOptions, actions }, workerBundleUrl) {
  await using sandbox = await startSandbox({ workerBundleUrl, config: { bakeMinutes: BAKE_MINUTES } });
  sandbox.functionVariables.SANDBOX_SKIP_BACKOFF_DELAYS = 'true';
  const clusters = clusterOptions.map((options, index) => addCluster(sandbox, behaviours, options, index));
  const state = { sandbox, clusters, lateEvents: [], violations: [], imagePatchCount: 0, isRegistryDown: false };
  interceptCalls(state);

  for (const action of actions) {
    await ACTIONS[action.kind](state, clusters[action.clusterIndex ?? 0], action);
    await runWorkers(state, action.waitSeconds ?? 0);
  }

  // Pending outages still happen, so that one can follow the last patch.
  state.isRegistryDown = false;
  for (const { faults } of clusters) delete faults.racingTag;
  await ACTIONS.deliverLateEvents(state);
  await runSweep(state);
  for (const cluster of clusters) cluster.faults = {};
  // A hang after the bake is found by the next sweep. After 25 hours, retries and external changes are due.
  for (const hours of [0, 25, 0]) {
    advanceClock(hours * HOUR_SECONDS * 1000);
    await runSweep(state);
  }
  const { imagePatchCount } = state;
  await runSweep(state);

  assert.equal(state.imagePatchCount, imagePatchCount, 'did not stop patching');
  // A rollout and its rollback, on each cluster, for each action and for each day.
  assert.ok(imagePatchCount <= 2 * clusters.length * (actions.length + 2), 'did not stop patching');
  assert.deepEqual(sandbox.workerErrors, [], sandbox.workerErrors[0]);
  const outcomes = sandbox.listLogEvents('outcome');
  checkOutcomes(clusters, outcomes);
  for (const cluster of clusters) {
    await checkFinalState(
      cluster,
      outcomes.findLast((outcome) => outcome.cluster === cluster.arn),
    );
  }
}
