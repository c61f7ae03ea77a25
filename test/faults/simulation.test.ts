import * as fc from 'fast-check';
import { expect } from 'vitest';
import { buildMutantWorker } from '../support/mutation.ts';
import { test } from '../support/sandbox.ts';
import { RANDOM_HISTORIES } from '../support/simulation-history.ts';
import { runHistory } from '../support/simulation.ts';

const seed = Number(process.env.SIMULATION_SEED ?? 1);
const numRuns = Number(process.env.SIMULATION_RUNS ?? 6);

test.for(Object.keys(RANDOM_HISTORIES).map((name, index) => ({ name, index })))(
  'random histories with $name keep every invariant',
  { timeout: numRuns * 120_000 },
  async ({ name, index }) => {
    const property = fc.asyncProperty(RANDOM_HISTORIES[name], (history) => runHistory(history));
    // Without `unbiased`, the first histories would all be short.
    await expect(
      fc.assert(property, { seed: seed * 10 + index, numRuns, plugins: [fc.unbiased()], endOnFailure: true }),
    ).resolves.toBeUndefined();
  },
);

/** A history of clusters on Kubernetes 1.34 that need v1.34.5, which has one of `behaviours` on each. */
const buildHistory = (behaviours, ...actions) => ({
  behaviours: { 'v1.34.5': behaviours },
  clusters: behaviours.map(() => ({ minor: 34 })),
  actions,
});

/** As `buildHistory`, with a last cluster that is upgraded to 1.34 after `actions`. */
const buildLateUpgradeHistory = (behaviours, ...actions) => ({
  behaviours: { 'v1.34.5': behaviours },
  clusters: behaviours.map((_, index) => ({ minor: index < behaviours.length - 1 ? 34 : 33 })),
  actions: [
    ...actions,
    { kind: 'changeVersion', clusterIndex: behaviours.length - 1, minorDelta: 1, delivery: 'prompt', seconds: 0 },
  ],
});

const buildCause = (cause, delaySeconds, seconds) => ({ kind: 'startCauseAfterPatch', cause, delaySeconds, seconds });

/** A history of a cluster that needs no update, with a sweep `waitSeconds` after the start of `cause`. */
const buildHealthHistory = (cause, waitSeconds) => ({
  clusters: [{ minor: 33 }],
  actions: [
    { kind: 'sweep', waitSeconds: 20 },
    { kind: 'startCause', cause, seconds: 1200, waitSeconds },
  ],
});

// Each row has a function's name, its mutated body, a history that needs the function, and the expected violation.
const MUTATIONS = [
  ['listMinorReleases', 'return original(args[0], args[1] + 1);', buildHistory(['works']), /minor above/],
  ['findOverrideBlocker', '', buildHistory(['works'], { kind: 'overrideWithTooNewTag' }), /minor above/],
  [
    'shouldUseBundledTarget',
    'return true;',
    { clusters: [{ minor: 33 }], actions: [{ kind: 'toggleRegistryOutage' }, { kind: 'backfill', waitSeconds: 20 }] },
    /downgraded/,
  ],
  [
    'selectImage',
    'return original({ ...args[0], isManaged: true });',
    buildHistory(['works'], { kind: 'setImage', tag: 'hotfix' }),
    /replaced a custom image/,
  ],
  [
    'isControlPlaneReady',
    'return true;',
    buildHistory(['works'], { kind: 'changeVersion', minorDelta: 1, delivery: 'lost', seconds: 40 }),
    /during a control plane update/,
  ],
  [
    'buildContainerPatches',
    "return [...original(...args), { name: 'logs', image: 'other' }];",
    buildHistory(['works']),
    /more than the image/,
  ],
  [
    'buildPrecondition',
    'return {};',
    buildHistory(['works'], { kind: 'setImageBeforePatch', tag: 'hotfix' }, { kind: 'sweep', waitSeconds: 20 }),
    /replaced a custom image/,
  ],
  [
    'hasImageChanged',
    'return false;',
    buildHistory(['works'], { kind: 'sweep', waitSeconds: 10 }, { kind: 'setImage', tag: 'hotfix' }),
    /verified an external change/,
  ],
  [
    'evaluateLoops',
    "return { kind: 'passed', message: '' };",
    buildHistory(['hangs']),
    /reported the failing v1.34.5 as updated/,
  ],
  ['findRollbackBlocker', "return 'mutated';", buildHistory(['panics']), /left the failing/],
  ['isRollbackDue', 'return false;', buildHistory(['crashes-late']), /left the failing/],
  [
    'getRetryDelayMs',
    '',
    buildHistory(['panics'], { kind: 'startApiOutageAfterPatch', seconds: 400 }),
    /abandoned a rollout/,
  ],
  ['findFailureBlocker', '', buildHistory(['panics']), /again after it failed/],
  ['selectHold', "return { hold: 'quarantine' };", buildHistory(['unpullable']), /quarantined the working/],
  ['findSlotLimitWait', '', buildHistory(['works', 'works', 'works', 'works']), /exceeded slow start/],
  ['isBaking', 'return false;', buildHistory(['crashes-late', 'works']), /exceeded slow start/],
  ['findFleetQuarantine', '', buildHistory(['panics', 'panics', 'panics']), /after 2 consecutive failures/],
  ['findLoopError', '', buildHistory(['loop-ends-early']), /reported the failing v1.34.5 as updated/],
  ['isStatusStale', 'return false;', buildHealthHistory('lostCredentials', 150), /reported a broken autoscaler/],
  ['couldBeCrashing', 'return false;', buildHealthHistory('loadPeak', 330), /reported a broken autoscaler/],
  [
    'hasExternalCause',
    'return false;',
    buildHistory(['works'], buildCause('awsOutage', 900, 7200)),
    /for a failed AWS call/,
  ],
  [
    'hasContainerChanged',
    'return false;',
    buildHistory(['works'], buildCause('wrongEnvironment', 900, 7200)),
    /after an operator's edit/,
  ],
  [
    'buildObservation',
    'return { ...original(...args), canWrite: true };',
    buildHistory(['panics'], buildCause('offMode', 0, 1200)),
    /wrote to the paused/,
  ],
  [
    'isObservedWhileOff',
    'return false;',
    buildHistory(['panics'], buildCause('offMode', 0, 1200)),
    /did not report the failing/,
  ],
  ['getBackoffEnd', 'return 0;', buildHistory(['crashes'], { kind: 'sweep', waitSeconds: 400 }), /within an hour/],
  ['inheritFailures', 'return { failures: args[0] };', buildHistory(['crashes-late']), /a third time/],
  [
    'findRefutedRollout',
    '',
    buildHistory(['works'], buildCause('loadPeak', 100, 7200), buildCause('loadPeak', 100, 7200)),
    /invalid reason blocked\/quarantined/,
  ],
  [
    'removeFailure',
    'return args[0];',
    buildLateUpgradeHistory(['works', 'works', 'works'], buildCause('loadPeak', 1800, 7200), {
      kind: 'sweep',
      hours: 2,
    }),
    /invalid reason blocked\/quarantined/,
  ],
  [
    'completeBake',
    'return { ...args[0], failures: [] };',
    buildLateUpgradeHistory(['hangs-after-bake', 'hangs-after-bake', 'works'], { kind: 'sweep', hours: 5 }),
    /after 2 consecutive failures/,
  ],
].map(([functionName, body, history, violation]) => ({ functionName, body, history, violation }));

/** Several mutations share a history, which the built worker then runs once. */
const baselineRuns = new Map();

test.for(MUTATIONS)(
  'a mutation of $functionName causes the violation $violation',
  async ({ functionName, body, history, violation }, { sandbox }) => {
    const baselineRun = baselineRuns.getOrInsertComputed(JSON.stringify(history), () => runHistory(history));
    await expect(baselineRun).resolves.toBeUndefined();
    const worker = await buildMutantWorker(sandbox.directory, functionName, body);
    await expect(runHistory(history, worker)).rejects.toThrow(violation);
  },
);

test('a mutation of a function that does not exist is an error', async ({ sandbox }) => {
  await expect(buildMutantWorker(sandbox.directory, 'noSuchFunction', '')).rejects.toThrow(
    /named noSuchFunction in the worker, found 0/,
  );
});
