// `mode: report` and `off` stop every write to a cluster, but not the observation of its rollout.
import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { DAY_MS, HOUR_MS } from '../../src/util/time.ts';
import {
  addUpdatedCluster,
  findFinding,
  getLabel,
  getLastOutcome,
  listLabelsAfter,
  listPatchedTags,
  OLD_TAG,
  reconcileAfter,
  setBehaviour,
  setMemoryLimit,
  stopAtStatus,
} from '../support/incidents.ts';
import { addOutdatedCluster, listImagePatches, NEW_TAG, OLD_IMAGE, stopAtPatch } from '../support/rollouts.ts';
import { getStatusLabels, listWriteCalls, test } from '../support/sandbox.ts';

const MODE_TAG = 'eks-autoscaler-sync:mode';
const BAKE = { bakeMinutes: 2 };
const formatRestoreCommand = ({ arn }) =>
  `kubectl set image --context ${arn} --namespace kube-system deployment/cluster-autoscaler cluster-autoscaler=${OLD_IMAGE}`;

const MODE_SETTERS = {
  'a tag': (_, cluster, mode) => Object.assign(cluster.tags, { [MODE_TAG]: mode }),
  'the configuration': (sandbox, _, mode) => sandbox.configure({ ...BAKE, mode }),
};

describe.for([
  ['report', 'a tag'],
  ['off', 'the configuration'],
])('`mode: %s` in %s', ([mode, origin]) => {
  /** Pauses a rollout at `drainOptions`. From then on its image has `behaviour`, and the job runs to its end. */
  async function pauseRollout(sandbox, cluster, drainOptions, behaviour) {
    await sandbox.configure(BAKE);
    await sandbox.runSweep(drainOptions);
    await MODE_SETTERS[origin](sandbox, cluster, mode);
    await setBehaviour(cluster, behaviour, [NEW_TAG]);
    const writeCount = listWriteCalls(sandbox).length;
    await sandbox.drainQueues();
    return {
      listLaterWrites: () => listWriteCalls(sandbox).slice(writeCount),
      resumeRollout: () => MODE_SETTERS[origin](sandbox, cluster, 'apply'),
    };
  }

  test.for([
    ['verification', 'hangs', 'not-looping', stopAtPatch],
    ['bake', 'panics', 'crash-loop', (sandbox) => stopAtStatus(sandbox, 'updated')],
  ])('reports a failure of the %s, and rolls back afterwards', async ([, behaviour, reason, stop], { sandbox }) => {
    const cluster = addOutdatedCluster(sandbox);
    const { listLaterWrites, resumeRollout } = await pauseRollout(sandbox, cluster, stop(sandbox), behaviour);
    const outcome = sandbox.aws.outcomes.at(-1);
    expect([getLabel(outcome), outcome.message]).toEqual([
      `unhealthy/${reason}`,
      expect.stringContaining(`mode: ${mode}`),
    ]);
    expect(findFinding(outcome, 'rollback-paused').fix).toBe(formatRestoreCommand(cluster));
    expect([await reconcileAfter(sandbox, cluster, HOUR_MS).then(getLabel), listLaterWrites()]).toEqual([
      `unhealthy/${reason}`,
      [],
    ]);

    await resumeRollout();
    expect(await listLabelsAfter(sandbox, cluster, HOUR_MS)).toEqual([`rolled-back/${reason}`]);
  });

  test('observes a good rollout to its end, and verifies it again afterwards', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox);
    const { listLaterWrites, resumeRollout } = await pauseRollout(sandbox, cluster, stopAtPatch(sandbox), 'works');
    expect(getStatusLabels(sandbox.aws.outcomes)[0]).toBe('updated');
    await reconcileAfter(sandbox, cluster, 3 * DAY_MS);
    expect(listLaterWrites()).toEqual([]);
    await resumeRollout();
    expect((await listLabelsAfter(sandbox, cluster, HOUR_MS, HOUR_MS))[1]).toBe('in-sync');
    expect(listPatchedTags(sandbox, cluster)).toEqual([NEW_TAG]);
  });

  test('observes a rollback to its end', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'panics');
    const stopAtRollback = { until: () => listImagePatches(sandbox).length === 2 };
    const { listLaterWrites, resumeRollout } = await pauseRollout(sandbox, cluster, stopAtRollback, 'panics');
    expect([getStatusLabels(sandbox.aws.outcomes), listLaterWrites()]).toEqual([['rolled-back/crash-loop'], []]);
    await resumeRollout();
    expect((await listLabelsAfter(sandbox, cluster, 2 * DAY_MS, HOUR_MS))[1]).toBe('blocked/quarantined');
    expect(listPatchedTags(sandbox, cluster)).toEqual([NEW_TAG, OLD_TAG]);
  });
});

async function addPausedCluster(sandbox, behaviour, mode) {
  const cluster = addOutdatedCluster(sandbox, behaviour);
  await sandbox.runSweep(stopAtPatch(sandbox));
  cluster.tags[MODE_TAG] = mode;
  await sandbox.drainQueues();
  return cluster;
}

test('nothing is rolled back more than 24 hours after the patch', async ({ sandbox }) => {
  const cluster = await addPausedCluster(sandbox, 'panics', 'off');
  advanceClock(DAY_MS);
  delete cluster.tags[MODE_TAG];
  const outcome = await reconcileAfter(sandbox, cluster, 0);
  expect([getLabel(outcome), outcome.message]).toEqual(['unhealthy/crash-loop', expect.stringContaining('24 hours')]);
  expect(listPatchedTags(sandbox, cluster)).toEqual([NEW_TAG]);
});

test.for([
  ['off', 'skipped/off'],
  ['report', 'blocked/quarantined'],
])(
  'the printed command ends a failure in `mode: %s`, and the image stays quarantined',
  async ([mode, label], { sandbox }) => {
    const cluster = await addPausedCluster(sandbox, 'panics', mode);
    const { fix } = findFinding(getLastOutcome(sandbox, cluster), 'rollback-paused');
    await cluster.setImage(fix.split('=').at(-1));
    expect((await listLabelsAfter(sandbox, cluster, 0, HOUR_MS))[1]).toBe(label);
    delete cluster.tags[MODE_TAG];
    expect(await listLabelsAfter(sandbox, cluster, 2 * DAY_MS)).toEqual(['blocked/quarantined']);
  },
);

test('a failure whose cause ends during the pause is not rolled back', async ({ sandbox }) => {
  const cluster = await addPausedCluster(sandbox, 'aws-outage', 'report');
  await setBehaviour(cluster, 'works');
  expect(await listLabelsAfter(sandbox, cluster, HOUR_MS)).toEqual(['in-sync']);
  delete cluster.tags[MODE_TAG];
  expect((await listLabelsAfter(sandbox, cluster, HOUR_MS, HOUR_MS))[1]).toBe('in-sync');
  expect(listPatchedTags(sandbox, cluster)).toEqual([NEW_TAG]);
});

test.for([
  ['panics', undefined, true],
  ['panics', '64Mi', false],
  ['aws-outage', undefined, false],
  ['reports-unhealthy-cluster', undefined, false],
])(
  'after the bake, %s with the memory limit %s has the command: %s',
  async ([behaviour, memory, hasCommand], { sandbox }) => {
    const cluster = await addUpdatedCluster(sandbox);
    cluster.tags[MODE_TAG] = 'report';
    await setBehaviour(cluster, behaviour);
    if (memory) await setMemoryLimit(cluster, memory);
    const outcome = await reconcileAfter(sandbox, cluster, HOUR_MS);
    expect([outcome.status, findFinding(outcome, 'rollback-paused')?.fix, listPatchedTags(sandbox, cluster)]).toEqual([
      'unhealthy',
      hasCommand ? formatRestoreCommand(cluster) : undefined,
      [NEW_TAG],
    ]);
  },
);
