// Runs a history of a small fleet through the bundled handlers, and checks the invariants at every patch and at the end.
import assert from 'node:assert/strict';
import { advanceClock } from '../../sandbox/clock.ts';
import { startSandbox } from '../../sandbox/sandbox.ts';
import { DAY_MS, HOUR_MS, SECOND_MS } from '../../src/util/time.ts';
import { isBroken, isDetectablyBroken, isPaused, recordImage, startCause } from './simulation-cluster.ts';
import { ACTIONS, WEBHOOKS } from './simulation-history.ts';
import {
  checkFinalState,
  checkFleetRule,
  checkIdleCluster,
  checkOutcome,
  checkPatch,
  checkRetry,
  checkWrite,
  getDeploymentTag,
  getRolloutState,
  MAX_SWEEP_INTERVAL_MS,
} from './simulation-invariants.ts';
import { BAKE_MINUTES } from './simulation-rollouts.ts';

const INITIAL_TAG = 'v1.33.10';
const RECOVERY_TIMEOUT_MS = 3 * DAY_MS;
// SQS may deliver a message late. Here it always does, which cuts the polls of a verification to a third.
const MIN_VISIBILITY_SECONDS = 15;

function addCluster(sandbox, behavioursByTag, { minor, webhook = 'none' }, index) {
  const cluster = sandbox.addCluster({
    name: `cluster-${index}`,
    version: `1.${minor}`,
    tags: {},
    autoscaler: {
      image: INITIAL_TAG,
      sidecars: [{ name: 'logs', image: 'example.com/logs:1' }],
      metadata: { annotations: { owner: 'platform' } },
    },
  });
  return Object.assign(cluster, {
    mutateImage: WEBHOOKS[webhook],
    releaseBehaviours: Object.fromEntries(
      Object.entries(behavioursByTag).map(([tag, behaviours]) => [tag, behaviours[index]]),
    ),
    faults: {},
    rollouts: [],
    causes: [],
    pendingCauses: [],
    disturbanceTimes: [],
    restartTimes: [],
    editTimes: [],
    observedFailures: [],
  });
}

function createState(sandbox, clusters) {
  const [timers, timeline, startedAt] = [[], [], Date.now()];
  return {
    sandbox,
    clusters,
    timers,
    setTimer(delayMs, callback) {
      timers.push({ dueAt: Date.now() + delayMs, callback });
      timers.sort((first, second) => first.dueAt - second.dueAt);
    },
    /** The patches, the changes of outcome and the inputs, for the message of a violation. */
    timeline,
    addToTimeline: (cluster, text) =>
      timeline.push(`${Math.round((Date.now() - startedAt) / SECOND_MS)} s ${cluster.name}: ${text}`),
    startedAt,
    lateEvents: [],
    violations: [],
    imagePatchCount: 0,
    readLogCount: 0,
    isRegistryDown: false,
    lastSweepAt: Date.now(),
    /** The time of the last action or timer. */
    lastInputAt: Date.now(),
  };
}

function recordViolation({ violations }, check) {
  try {
    check();
  } catch (error) {
    violations.push(error);
  }
}

function startRollout(state, cluster, tag, previousTag) {
  checkRetry(cluster, tag);
  checkFleetRule(state.clusters, cluster, tag);
  const previousRollout = cluster.rollouts.at(-1);
  if (previousRollout) previousRollout.supersededAt ??= Date.now();
  cluster.rollouts.push({ cluster, tag, previousTag, patchedAt: Date.now() });
  const { cause, delaySeconds, seconds } = cluster.pendingCauses.shift() ?? {};
  if (cause) state.setTimer(delaySeconds * SECOND_MS, () => startCause(state, cluster, cause, seconds));
}

/** Adds what a patch did to `cluster.rollouts`. */
function recordPatch(state, cluster, before, after) {
  const [previousTag, tag] = [before, after].map(getDeploymentTag);
  const { phase } = getRolloutState(after);
  if (tag !== previousTag) state.imagePatchCount++;
  if (tag !== previousTag && phase !== 'rolling-back') startRollout(state, cluster, tag, previousTag);
  const rollout = cluster.rollouts.at(-1);
  if (phase === 'verified') rollout.verifiedAt ??= Date.now();
  if (phase === 'rolling-back') rollout.rollbackStartedAt ??= Date.now();
  if (phase === 'failed') rollout.failedAt ??= Date.now();
  if (phase === 'rolled-back') rollout.rolledBackAt ??= Date.now();
}

/** Checks the outcomes that were logged since the last call. The clock is not advanced between two calls. */
function recordOutcomes(state) {
  const { sandbox, clusters } = state;
  const outcomes = sandbox.lambda.logs.slice(state.readLogCount).filter(({ event }) => event === 'outcome');
  state.readLogCount = sandbox.lambda.logs.length;
  for (const outcome of outcomes) {
    const cluster = clusters.find(({ arn }) => arn === outcome.cluster);
    recordViolation(state, () => checkOutcome(clusters, cluster, outcome));
    const { status, reason, message = '' } = outcome;
    if (status !== cluster.lastOutcome?.status || reason !== cluster.lastOutcome.reason) {
      state.addToTimeline(cluster, `${status}/${reason}: ${message.slice(0, 160)}`);
    }
    cluster.lastOutcome = outcome;
    if (outcome.status === 'unhealthy') cluster.lastUnhealthyAt = Date.now();
    const hasReadCluster = !['failed', 'waiting'].includes(outcome.status) && !isPaused(cluster);
    const isFailureVisible = outcome.status === 'unhealthy' ? isBroken(cluster) : isDetectablyBroken(cluster);
    if (hasReadCluster && isFailureVisible) cluster.observedFailures.push({ tag: cluster.image.tag, time: Date.now() });
  }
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
  if (isImagePatch) state.addToTimeline(cluster, `patch to ${getDeploymentTag(after)}`);
  recordViolation(state, () => {
    checkPatch(cluster, before, after);
    recordPatch(state, cluster, before, after);
  });
  await recordImage(state, cluster, getDeploymentTag(after));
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
    if (/^GET |accessreviews$/.test(call.action) || call.request.url.searchParams.has('dryRun')) return proceed();
    recordViolation(state, () => checkWrite(cluster, call.action));
    if (call.action !== 'PATCH deployments') return proceed();
    // Patches are serialized, so that each difference belongs to one patch.
    lastPatch = lastPatch.then(() => applyPatch(state, cluster, call, proceed));
    return lastPatch;
  });
}

/** Delivers jobs until `endsAt`, or until a job sets a timer that is due before then. */
async function runWorkers(state, endsAt) {
  const { sandbox, clusters, violations, timers } = state;
  const shouldStop = () => {
    recordOutcomes(state);
    return violations.length > 0 || timers[0]?.dueAt < endsAt;
  };
  await sandbox.drainQueues({ seconds: (endsAt - Date.now()) / SECOND_MS, concurrency: 2, until: shouldStop });
  const hasStoppedEarly = shouldStop();
  if (violations.length > 0) throw violations[0];
  if (hasStoppedEarly) return;
  const areQueuesEmpty = Date.now() < endsAt;
  if (areQueuesEmpty) for (const cluster of clusters) await checkIdleCluster(cluster, state.lastSweepAt);
  advanceClock(endsAt - Date.now());
}

async function startSweep(state) {
  state.lastSweepAt = Date.now();
  await ACTIONS.sweep(state);
}

const isSteady = ({ lastOutcome }) =>
  lastOutcome?.status === 'in-sync' || ['custom-image', 'too-new'].includes(lastOutcome?.reason);

/** The schedule is hourly after an input. It then slows down, which shortens the run and only delays a recovery. */
function getNextSweepTime({ clusters, lastSweepAt, lastInputAt }) {
  const quietMs = Math.max(lastSweepAt - lastInputAt, HOUR_MS);
  return lastSweepAt + Math.min(quietMs, clusters.every(isSteady) ? DAY_MS : MAX_SWEEP_INTERVAL_MS);
}

/** Runs the workers, the timers and the schedule for `durationMs`. */
async function advanceSimulation(state, durationMs) {
  const { timers } = state;
  const endsAt = Date.now() + durationMs;
  do {
    while (timers[0]?.dueAt <= Date.now()) {
      state.lastInputAt = Date.now();
      await timers.shift().callback();
    }
    if (getNextSweepTime(state) <= Date.now()) await startSweep(state);
    await runWorkers(state, Math.min(endsAt, getNextSweepTime(state), timers[0]?.dueAt ?? Infinity));
  } while (Date.now() < endsAt);
}

/** Runs until three days after the actions and the last cause, and until a sweep has followed the last timer. */
async function runRecovery(state) {
  const startedAt = Date.now();
  const getEndTime = () => {
    const causeEndTimes = state.clusters.flatMap(({ causes }) => causes.map(({ endedAt = 0 }) => endedAt));
    const lastTimerAt = state.timers.at(-1)?.dueAt ?? state.lastInputAt;
    return Math.max(Math.max(startedAt, ...causeEndTimes) + RECOVERY_TIMEOUT_MS, lastTimerAt + 3 * HOUR_MS);
  };
  while (Date.now() < getEndTime()) await advanceSimulation(state, getEndTime() - Date.now());
  for (const cluster of state.clusters) cluster.pendingCauses = [];
  await startSweep(state);
  await runWorkers(state, Date.now() + 2 * HOUR_MS);
}

async function runActions(state, actions) {
  const { clusters } = state;
  for (const action of actions) {
    const { kind, clusterIndex = 0, waitSeconds = 0, hours = 0 } = action;
    state.lastInputAt = Date.now();
    state.addToTimeline(clusters[clusterIndex], JSON.stringify(action));
    await ACTIONS[kind](state, clusters[clusterIndex], action);
    await advanceSimulation(state, waitSeconds * SECOND_MS + hours * HOUR_MS);
  }

  // Pending outages still happen, so that one can follow the last patch.
  state.isRegistryDown = false;
  for (const { faults } of clusters) delete faults.racingTag;
  await ACTIONS.deliverLateEvents(state);
  await startSweep(state);
  await advanceSimulation(state, 2 * HOUR_MS);
  for (const cluster of clusters) cluster.faults = {};
}

function checkEndOfHistory({ sandbox, clusters, imagePatchCount, startedAt }, actionCount) {
  // A rollout and its rollback, on each cluster, for each action and for each day.
  const maxPatchCount = 2 * clusters.length * (actionCount + (Date.now() - startedAt) / DAY_MS);
  assert.ok(imagePatchCount <= maxPatchCount, 'did not stop patching');
  assert.deepEqual(sandbox.workerErrors, [], sandbox.workerErrors[0]);
  for (const cluster of clusters) checkFinalState(clusters, cluster);
}

/** Throws at the first violated invariant. `workerBundleUrl` replaces the built worker. */
export async function runHistory({ behaviours = {}, clusters: clusterOptions, actions }, workerBundleUrl) {
  await using sandbox = await startSandbox({ workerBundleUrl, config: { bakeMinutes: BAKE_MINUTES } });
  sandbox.functionVariables.SANDBOX_SKIP_BACKOFF_DELAYS = 'true';
  const clusters = clusterOptions.map((options, index) => addCluster(sandbox, behaviours, options, index));
  const state = createState(sandbox, clusters);
  for (const cluster of clusters) await recordImage(state, cluster, INITIAL_TAG);
  interceptCalls(state);
  try {
    await runActions(state, actions);
    await runRecovery(state);
    checkEndOfHistory(state, actions.length);
  } catch (error) {
    throw new Error([error.message, ...state.timeline].join('\n'), { cause: error });
  }
}
