import * as fc from 'fast-check';
import { expect } from 'vitest';
import { buildMutantWorker } from '../support/mutation.ts';
import { test } from '../support/sandbox.ts';
import { randomHistory } from '../support/simulation-history.ts';
import { runHistory } from '../support/simulation.ts';

const seed = Number(process.env.SIMULATION_SEED ?? 1);
const numRuns = Number(process.env.SIMULATION_RUNS ?? 16);

test('random histories keep every invariant', { timeout: numRuns * 120_000 }, async () => {
  const property = fc.asyncProperty(randomHistory, (history) => runHistory(history));
  // Without `unbiased`, the first histories would all be short.
  await expect(
    fc.assert(property, { seed, numRuns, plugins: [fc.unbiased()], endOnFailure: true }),
  ).resolves.toBeUndefined();
});

/** A history of clusters on Kubernetes 1.34 that need v1.34.5, which has one of `behaviours` on each. */
const buildHistory = (behaviours, ...actions) => ({
  behaviours: { 'v1.34.5': behaviours },
  clusters: behaviours.map(() => ({ minor: 34 })),
  actions,
});

// Each row has a function's name, its mutated body, a history that needs the function, and the expected violation.
const MUTATIONS = [
  ['listMinorReleases', 'return original(args[0], args[1] + 1);', buildHistory(['works']), /minor above/],
  ['checkOverrideVersion', '', buildHistory(['works'], { kind: 'overrideWithTooNewTag' }), /minor above/],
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
    'checkLoop',
    "return { kind: 'passed', message: '' };",
    buildHistory(['hangs']),
    /reported the failing v1.34.5 as updated/,
  ],
  ['findRollbackBlocker', "return 'mutated';", buildHistory(['crashes']), /left the failing/],
  ['isCrashOrHang', 'return false;', buildHistory(['crashes-late']), /left the failing/],
  [
    'getRetryDelayMs',
    '',
    buildHistory(['crashes'], { kind: 'startApiOutageAfterPatch', seconds: 400 }),
    /abandoned a rollout/,
  ],
  ['checkPastFailures', '', buildHistory(['crashes']), /again after it failed/],
  ['selectHold', "return 'quarantine';", buildHistory(['unpullable']), /quarantined the working/],
  ['checkSlotLimit', '', buildHistory(['works', 'works', 'works', 'works']), /exceeded slow start/],
  ['isBaking', 'return false;', buildHistory(['crashes-late', 'works']), /exceeded slow start/],
  ['checkFleetQuarantine', '', buildHistory(['crashes', 'crashes', 'crashes']), /after 2 consecutive failures/],
].map(([functionName, body, history, violation]) => ({ functionName, body, history, violation }));

test.for(MUTATIONS)(
  'a mutation of $functionName causes the violation $violation',
  async ({ functionName, body, history, violation }, { sandbox }) => {
    await expect(runHistory(history)).resolves.toBeUndefined();
    const worker = await buildMutantWorker(sandbox.directory, functionName, body);
    await expect(runHistory(history, worker)).rejects.toThrow(violation);
  },
);

test('a mutation of a function that does not exist is an error', async ({ sandbox }) => {
  await expect(buildMutantWorker(sandbox.directory, 'noSuchFunction', '')).rejects.toThrow(
    /named noSuchFunction in the worker, found 0/,
  );
});
