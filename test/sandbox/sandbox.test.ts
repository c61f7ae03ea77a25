import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { STRATEGIC_MERGE_PATCH } from '../../sandbox/cluster/admin.ts';
import { isLoopbackHost } from '../../sandbox/loopback-only.ts';
import { buildGeneratedFiles } from '../../scripts/generated.ts';
import { parseStatus } from '../../src/domain/autoscaler/status.ts';
import { defineClusterContractTests } from '../support/cluster-contract.ts';
import { OUTDATED_CLUSTER } from '../support/fleet.ts';
import { runDryRun, test } from '../support/sandbox.ts';

describe('the fake cluster', () => {
  defineClusterContractTests(async (sandbox, options) =>
    Object.assign(sandbox.addCluster(options), { [Symbol.asyncDispose]: async () => {} }),
  );
});

describe('the simulated autoscaler', () => {
  /** The container's state and restart count, whether it renews the lease, and the state of its status. */
  async function describeAutoscaler(cluster) {
    const [{ metadata, status: podStatus }] = await cluster.listPods();
    const { state, restartCount } = podStatus.containerStatuses[0];
    const { spec } = (
      await cluster.admin('GET', '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cluster-autoscaler')
    ).body;
    const { data } = (await cluster.admin('GET', '/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status'))
      .body;
    const isLeading = spec.holderIdentity === metadata.name && Date.now() - Date.parse(spec.renewTime) < 5000;
    const { probedAt, nodeGroups } = data ? parseStatus(data.status) : {};
    const loopState = Date.now() - probedAt > 15_000 ? 'stale' : `looping over ${nodeGroups?.length}`;
    const statusState = probedAt ? loopState : 'initializing';
    return [
      state.waiting?.reason ?? 'running',
      restartCount,
      isLeading ? 'leader' : 'no lease',
      data ? statusState : 'no status',
    ].join(', ');
  }

  test.for([
    ['starts-slowly', 370, 'running, 0, leader, initializing'],
    ['starts-slowly', 380, 'running, 0, leader, looping over 2'],
    ['hangs-silently', 3600, 'running, 0, leader, initializing'],
    ['hangs-late', 140, 'running, 0, leader, looping over 2'],
    ['hangs-late', 160, 'running, 0, leader, stale'],
    ['never-leads', 3600, 'running, 0, no lease, no status'],
    ['loses-most-node-groups', 40, 'running, 0, leader, looping over 1'],
    ['crashes', 90, 'CrashLoopBackOff, 3, no lease, initializing'],
    ['panics', 90, 'CrashLoopBackOff, 3, no lease, initializing'],
    ['aws-outage', 90, 'CrashLoopBackOff, 3, no lease, initializing'],
    ['loses-lease', 90, 'CrashLoopBackOff, 3, no lease, initializing'],
    ['unknown-flag', 90, 'CrashLoopBackOff, 4, no lease, no status'],
    ['no-node-template', 3600, 'running, 0, leader, looping over 2'],
    ['loop-ends-early', 3600, 'running, 0, leader, looping over 2'],
    ['denied-describe-nodegroup', 3600, 'running, 0, leader, looping over 2'],
    ['oom', 160, 'running, 1, leader, looping over 2'],
    ['crashes-late', 130, 'running, 0, leader, looping over 2'],
    ['crashes-late', 142, 'running, 1, leader, initializing'],
    ['crashes-late', 160, 'running, 1, leader, looping over 2'],
    ['crashes-late', 268, 'CrashLoopBackOff, 1, no lease, looping over 2'],
    ['crashes-late', 412, 'CrashLoopBackOff, 2, no lease, stale'],
  ])('with the behaviour %s, %i s after the patch: %s', async ([behaviour, seconds, expected], { sandbox }) => {
    const cluster = sandbox.addCluster({ ...OUTDATED_CLUSTER, behaviours: { 'v1.34.5': behaviour } });
    await cluster.setImage('v1.34.5');
    advanceClock(seconds * 1000);
    expect(await describeAutoscaler(cluster)).toBe(expected);
  });

  /** A cluster whose running autoscaler has had `behaviour` for `seconds`. */
  async function addAffectedCluster(sandbox, behaviour, seconds) {
    const cluster = sandbox.addCluster({
      version: '1.34',
      autoscaler: { image: 'v1.34.5', flags: ['--a=1', '--b=2'] },
    });
    await cluster.getDeployment();
    cluster.behaviours['v1.34.5'] = behaviour;
    advanceClock(seconds * 1000);
    const [{ metadata, status }] = await cluster.listPods();
    const readLines = async (query) => (await cluster.readLog(metadata, query)).split('\n').slice(0, -1);
    return { cluster, readLines, lastExit: status.containerStatuses[0].lastState.terminated };
  }

  test.for([
    [880, 'running, 0, leader, stale'],
    [1100, 'CrashLoopBackOff, 5, no lease, initializing'],
  ])('after %i s of an AWS outage: %s, and it recovers', async ([seconds, expected], { sandbox }) => {
    const { cluster } = await addAffectedCluster(sandbox, 'aws-outage', seconds);
    expect(await describeAutoscaler(cluster)).toBe(expected);
    delete cluster.behaviours['v1.34.5'];
    advanceClock(320_000);
    expect(await describeAutoscaler(cluster)).toMatch(/^running, \d+, leader, looping over 2$/);
  });

  test.for([
    ['oom', 1, 137, 'OOMKilled', /Starting main loop$/],
    ['panics', 20, 2, 'Error', /^panic: runtime error/],
    ['unknown-flag', 20, 2, 'Error', /^unknown flag: --b$/],
    ['loses-lease', 20, 255, 'Error', /^F.* lost master$/],
    ['loses-credentials', 1000, 255, 'Error', /^F.* Failed to create AWS Manager: WebIdentityErr/],
  ])(
    'with the behaviour %s has exited after %i s with %i',
    async ([behaviour, seconds, exitCode, reason, line], { sandbox }) => {
      const { readLines, lastExit } = await addAffectedCluster(sandbox, behaviour, seconds);
      expect(lastExit).toMatchObject({ exitCode, reason });
      expect(await readLines('previous=true&tailLines=6')).toContainEqual(expect.stringMatching(line));
    },
  );

  test('logs each loop with its time and the errors of its behaviour at that time', async ({ sandbox }) => {
    const { readLines } = await addAffectedCluster(sandbox, 'loop-ends-early', 30);
    const lines = await readLines('sinceSeconds=60');
    expect(lines.map((line) => line[0]).join('')).toBe('IIIIEIEIE');
    expect(await readLines('tailLines=3')).toEqual(lines.slice(-3));
    const [, month, day, time] = /^E(\d\d)(\d\d) ([\d:.]{15}) {7}1 /.exec(lines.at(-1));
    const loggedAt = Date.parse(`${new Date(Date.now()).getUTCFullYear()}-${month}-${day}T${time}Z`);
    expect(Date.now() - loggedAt).toSatisfy((ageMs) => ageMs >= 0 && ageMs < 20_000);
  });

  test('starts its container only when the image can be pulled', async ({ sandbox }) => {
    const cluster = sandbox.addCluster({ ...OUTDATED_CLUSTER, behaviours: { 'v1.34.5': 'unpullable' } });
    await cluster.setImage('v1.34.5');
    advanceClock(100_000);
    delete cluster.behaviours['v1.34.5'];
    const [{ metadata, status }] = await cluster.listPods();
    const { startedAt } = status.containerStatuses[0].state.running;
    expect(Date.parse(startedAt) - Date.parse(metadata.creationTimestamp)).toBeGreaterThanOrEqual(99_000);
  });

  test.for([
    [0, 'v1.33.4'],
    [1, 'v1.34.5'],
  ])(
    'with 2 schedulable pods, 2 replicas and maxUnavailable %i runs %s',
    async ([maxUnavailable, expectedTag], { sandbox }) => {
      const spec = { replicas: 2, strategy: { rollingUpdate: { maxUnavailable } } };
      const cluster = sandbox.addCluster({
        ...OUTDATED_CLUSTER,
        autoscaler: { image: 'v1.33.4', spec },
        schedulablePodCount: 2,
      });
      await cluster.setImage('v1.34.5');
      const runningPods = (await cluster.listPods()).filter(({ status }) => status.phase === 'Running');
      expect(runningPods.map((pod) => pod.spec.containers[0].image.split(':')[1])).toEqual([expectedTag, expectedTag]);
    },
  );

  test('has its image mutated on an update and on a dry run', async ({ sandbox }) => {
    const cluster = sandbox.addCluster(OUTDATED_CLUSTER);
    const originalImage = await cluster.getImage();
    cluster.mutateImage = (image) => image.replace('registry.k8s.io', 'mirror.example.com');
    const { body } = await cluster.admin('PATCH', `${cluster.path}?dryRun=All`, {}, STRATEGIC_MERGE_PATCH);
    expect(body.spec.template.spec.containers[0].image).toBe(cluster.mutateImage(originalImage));
    expect(await cluster.getImage()).toBe(originalImage);
    await cluster.setImage('v1.34.5');
    expect(await cluster.getImage()).toBe('mirror.example.com/autoscaling/cluster-autoscaler:v1.34.5');
  });
});

test.for([
  ['127.0.0.1', true],
  ['localhost', true],
  ['169.254.169.254', false],
  ['registry.k8s.io', false],
  ['127.0.0.1.example.com', false],
])('isLoopbackHost(%s) is %s', ([host, expected]) => {
  expect(isLoopbackHost(host)).toBe(expected);
});

test('the loopback guard records a blocked connection whose error the product catches', async ({ sandbox }) => {
  // A name under .localhost resolves to loopback, but is not in the guard's allowlist.
  await sandbox.configure({ discoveryRegistryURL: 'http://registry.localhost:1' });
  sandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.2' });
  await runDryRun(sandbox);
  expect(readFileSync(process.env.SANDBOX_BLOCKED_HOSTS_FILE, 'utf8')).toContain('registry.localhost');
  writeFileSync(process.env.SANDBOX_BLOCKED_HOSTS_FILE, '');
});

test.for(Object.entries(buildGeneratedFiles()))('%s equals the output of `npm run generate`', ([file, text]) => {
  expect(readFileSync(file, 'utf8')).toBe(text);
});
