// An autoscaler that does not scale is `unhealthy`, whatever its pod and its status show, and whatever else is true.
import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { FLUX_METADATA } from '../../sandbox/git/gitops.ts';
import { HOUR_MS, MINUTE_MS } from '../../src/util/time.ts';
import { TOPIC_ARN } from '../support/fleet.ts';
import {
  addCurrentCluster,
  findFinding,
  getLabel,
  listLabelsAfter,
  listPatchedTags,
  OLD_TAG,
  reconcileAfter,
  setBehaviour,
} from '../support/incidents.ts';
import { addOutdatedCluster, NEW_TAG } from '../support/rollouts.ts';
import { getFindingCodes, getStatusLabels, runDryRun, test } from '../support/sandbox.ts';

const LOG_CALL = { action: 'GET pods/log' };
const LOG_DENIAL = { status: 403, body: { message: 'pods "x" is forbidden: cannot get resource "pods/log"' } };

const listAlertLabels = (sandbox) =>
  sandbox.aws.alerts.flatMap(({ Subject }) => {
    const [, status, reason] = /^Cluster Autoscaler on .*: (\S+)(?: \((.*)\))?$/.exec(Subject) ?? [];
    return status ? getLabel({ status, reason }) : [];
  });

describe('a crash loop', () => {
  test.for([
    ['in-sync', 'oom', { install: { image: NEW_TAG } }],
    ['drifted/gitops-managed', 'crashes-late', { install: { metadata: FLUX_METADATA } }],
    ['drifted/plan', 'oom', { tags: { 'eks-autoscaler-sync:mode': 'report' } }],
    ['blocked/missing-rbac', 'panics', { install: { omittedResources: ['volumeattachments'] } }],
  ])('on a cluster that is %s (%s) has one alert at each end', async ([label, behaviour, options], { sandbox }) => {
    await sandbox.configure({ alertTopicArn: TOPIC_ARN });
    const cluster = addOutdatedCluster(sandbox, 'works', options);
    expect(await listLabelsAfter(sandbox, cluster, 0, HOUR_MS)).toEqual([label, label]);
    const earlierAlertCount = listAlertLabels(sandbox).length;

    await setBehaviour(cluster, behaviour);
    await cluster.evictPods();
    // The delays sample each part of the 7-minute cycle of a run and its back-off.
    const labels = await listLabelsAfter(sandbox, cluster, ...Array(7).fill(36 * MINUTE_MS));
    expect(new Set(labels)).toEqual(new Set(['unhealthy/crash-loop']));
    const findingCodes = sandbox.aws.outcomes.at(-1).findings.map(({ code }) => code);
    expect(findingCodes).toEqual(expect.arrayContaining(label.split('/').slice(1)));

    await setBehaviour(cluster, 'works');
    expect(await listLabelsAfter(sandbox, cluster, 7 * MINUTE_MS, 9 * MINUTE_MS, HOUR_MS)).toEqual([
      'unhealthy/crash-loop',
      label,
      label,
    ]);
    expect(listAlertLabels(sandbox).slice(earlierAlertCount)).toEqual(['unhealthy/crash-loop', label]);
  });

  test('is not ended by a replacement pod that has no restarts yet', async ({ sandbox }) => {
    const cluster = addCurrentCluster(sandbox, { behaviours: { [NEW_TAG]: 'oom' } });
    expect((await reconcileAfter(sandbox, cluster, 0)).message).toContain('OOMKilled');
    await cluster.evictPods();
    expect(await listLabelsAfter(sandbox, cluster, MINUTE_MS)).toEqual(['unhealthy/crash-loop']);
  });

  test('does not begin with one lost lease', async ({ sandbox }) => {
    const cluster = addCurrentCluster(sandbox);
    await sandbox.runSweep();
    await cluster.restartContainers();
    expect(await listLabelsAfter(sandbox, cluster, MINUTE_MS)).toEqual(['in-sync']);
  });
});

describe.for([
  ['finds-no-node-groups', 'no-node-groups'],
  ['reports-unhealthy-cluster', 'cluster-unhealthy'],
  ['no-node-template', 'loop-failing'],
  ['loop-ends-early', 'loop-failing'],
])('an autoscaler that %s', ([behaviour, reason]) => {
  test(`is ${reason} within a day, with one alert at each end`, async ({ sandbox }) => {
    await sandbox.configure({ alertTopicArn: TOPIC_ARN });
    const cluster = addCurrentCluster(sandbox);
    await sandbox.runSweep();
    await setBehaviour(cluster, behaviour);
    const label = `unhealthy/${reason}`;
    expect(await listLabelsAfter(sandbox, cluster, 23 * HOUR_MS, HOUR_MS)).toEqual([label, label]);
    await setBehaviour(cluster, 'works');
    expect(await listLabelsAfter(sandbox, cluster, HOUR_MS, HOUR_MS)).toEqual(['in-sync', 'in-sync']);
    expect(listAlertLabels(sandbox)).toEqual([label, 'in-sync']);
  });

  test('is updated and in sync if `ignoreFindings` names it', async ({ sandbox }) => {
    await sandbox.configure({ ignoreFindings: [reason], bakeMinutes: 1 });
    const cluster = addOutdatedCluster(sandbox, behaviour);
    cluster.behaviours[OLD_TAG] = behaviour;
    expect(await listLabelsAfter(sandbox, cluster, 0)).toEqual(['updated']);
    const outcome = await reconcileAfter(sandbox, cluster, 24 * HOUR_MS);
    expect([getLabel(outcome), getFindingCodes(outcome)]).toEqual(['in-sync', []]);
  });

  test('waits for the maintenance window', async ({ sandbox }) => {
    const [start, end] = [5, 6].map((hours) => new Date(Date.now() + hours * HOUR_MS).toISOString().slice(11, 16));
    await sandbox.configure({ maintenanceWindows: [{ start, end }] });
    const cluster = addOutdatedCluster(sandbox, 'works', { behaviours: { [OLD_TAG]: behaviour } });
    const outcome = await reconcileAfter(sandbox, cluster, 0);
    expect([getLabel(outcome), listPatchedTags(sandbox, cluster)]).toEqual([`unhealthy/${reason}`, []]);
    expect(findFinding(outcome, 'outside-window')).toBeDefined();
  });
});

describe('the log', () => {
  test.for([
    ['loses-credentials', 'caused by: InvalidIdentityToken: No OpenIDConnect provider'],
    ['aws-outage', 'ServiceUnavailable'],
  ])('shows within a minute that an autoscaler has %s', async ([behaviour, expectedQuote], { sandbox }) => {
    const cluster = addCurrentCluster(sandbox);
    await sandbox.runSweep();
    await setBehaviour(cluster, behaviour);
    const outcome = await reconcileAfter(sandbox, cluster, 45_000);
    expect([getLabel(outcome), outcome.message]).toEqual([
      'unhealthy/loop-failing',
      expect.stringContaining(expectedQuote),
    ]);
    expect(getLabel(await runDryRun(sandbox))).toBe('unhealthy/loop-failing');
    await setBehaviour(cluster, 'works');
    expect(await listLabelsAfter(sandbox, cluster, 30_000)).toEqual(['in-sync']);
  });

  test('is read once a day, and any other sweep costs one EKS and two Kubernetes calls', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'denied-describe-nodegroup');
    await sandbox.runSweep();
    const sweeps = [];
    for (const hours of [1, 11, 11, 1, 11, 11, 1]) {
      const callCount = sandbox.traffic.calls.length;
      expect(await listLabelsAfter(sandbox, cluster, hours * HOUR_MS)).toEqual(['in-sync']);
      const actions = sandbox.traffic.calls
        .slice(callCount)
        .filter(({ service, action }) => ['eks', 'kubernetes'].includes(service) && action !== 'ListClusters')
        .map(({ action }) => action);
      sweeps.push(actions.includes(LOG_CALL.action) ? 'daily' : actions.join());
    }
    const routine = 'DescribeCluster,GET deployments,GET configmaps';
    expect(sweeps).toEqual([routine, routine, 'daily', routine, routine, 'daily', routine]);
  });

  test.for([
    ['denied', LOG_DENIAL],
    ['behind an unreachable kubelet', { status: 500, body: { message: 'dial tcp: i/o timeout' } }],
  ])('that is %s makes a verification partial', async ([, response], { sandbox }) => {
    sandbox.traffic.injectFault(LOG_CALL, response);
    const cluster = addOutdatedCluster(sandbox);
    const outcome = await reconcileAfter(sandbox, cluster, 0);
    expect([outcome.status, getFindingCodes(outcome, 'warning')]).toEqual(['updated', ['partial-proof']]);
    expect(findFinding(await reconcileAfter(sandbox, cluster, 24 * HOUR_MS), 'not-checked').message).toContain('log');
  });

  test('that can no longer be read does not end `loop-failing`', async ({ sandbox }) => {
    const cluster = addCurrentCluster(sandbox, { behaviours: { [NEW_TAG]: 'no-node-template' } });
    await sandbox.runSweep();
    sandbox.traffic.injectFault(LOG_CALL, LOG_DENIAL);
    const outcome = await reconcileAfter(sandbox, cluster, HOUR_MS);
    expect(getLabel(outcome)).toBe('unhealthy/loop-failing');
    expect(findFinding(outcome, 'not-checked').message).toContain('pods/log');
  });

  test('is read at the end of the bake', async ({ sandbox }) => {
    await sandbox.configure({ bakeMinutes: 3 });
    const cluster = addOutdatedCluster(sandbox);
    await sandbox.runSweep({ until: () => sandbox.aws.outcomes.length > 0 });
    await setBehaviour(cluster, 'loop-ends-early', [NEW_TAG]);
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['updated', 'rolled-back/loop-failing']);
  });

  test.for([['verify'], ['sync']])(
    'makes `%s` fail, and name the denied action',
    async ([command], { realTimeSandbox }) => {
      addCurrentCluster(realTimeSandbox, { behaviours: { [NEW_TAG]: 'no-node-template' } });
      const { code, json } = await realTimeSandbox.runCli([command, 'prod', '--json']);
      const [outcome] = json();
      expect([code, getLabel(outcome)]).toEqual([2, 'unhealthy/loop-failing']);
      expect(findFinding(outcome, 'aws-denied').fix).toContain('Allow ec2:DescribeLaunchTemplateVersions');
    },
  );

  test('reveals a denial that only a restart exposes, and the rollback does not hide it', async ({ sandbox }) => {
    const cluster = addOutdatedCluster(sandbox, 'no-node-template');
    await sandbox.runSweep({ until: () => listPatchedTags(sandbox, cluster).length > 0 });
    await setBehaviour(cluster, 'no-node-template');
    await sandbox.drainQueues();
    advanceClock(2 * HOUR_MS);
    await sandbox.runSweep();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['unhealthy/loop-failing']);
    expect(getLabel(await runDryRun(sandbox))).toBe('unhealthy/loop-failing');

    await setBehaviour(cluster, 'works');
    expect(await listLabelsAfter(sandbox, cluster, HOUR_MS)).toEqual(['updated']);
  });
});
