// The product's parser and the sandbox's autoscaler, compared with captures of real autoscalers.
import { readdirSync, readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { parseStatus } from '../../src/domain/autoscaler/status.ts';
import { test } from '../support/sandbox.ts';

const DIRECTORY = 'test/fixtures/status';
const STATUS_PATH = '/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status';
const LEASE_PATH = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cluster-autoscaler';

const readCapture = (name) => JSON.parse(readFileSync(`${DIRECTORY}/${name}.json`, 'utf8'));
const listCaptures = (directory) => readdirSync(directory).flatMap((file) => /^(.*)\.json$/.exec(file)?.[1] ?? []);
const readStatusText = async (cluster) => (await cluster.admin('GET', STATUS_PATH)).body.data?.status;
const readLeaseSpec = async (cluster) => (await cluster.admin('GET', LEASE_PATH)).body.spec;

describe('parseStatus', () => {
  // The capture, then the times of its write, its probe and its last change of health, and its node group.
  const RUNNING_CAPTURES = [
    ['1.29.5-running', '18:57:58.421', '18:57:58.420', '18:57:48.395', 'general-1799089058'],
    ['1.31.5-running', '18:58:43.892', '18:58:43.892', '18:58:33.884', 'general'],
    ['1.32.7-running', '20:31:22.722', '20:31:22.722', '20:31:22.722', 'idle'],
    ['1.33.6-running', '20:18:45.763', '20:18:45.763', '20:18:45.763', 'idle'],
    ['1.34.5-running', '20:07:29.358', '20:07:29.358', '20:07:29.358', 'g2'],
    ['1.34.5-cluster-unhealthy', '20:41:47.875', '20:41:47.875', '20:41:37.858', 'g5'],
    ['1.34.5-group-backoff', '20:39:25.139', '20:39:25.139', '20:38:35.018', 'g4'],
    ['1.35.2-running', '20:40:25.122', '20:40:25', '20:39:05', 'idle'],
    ['1.36.1-running', '20:38:15.472', '20:38:15', '20:29:04', 'idle'],
    ['1.36.1-group-backoff', '20:42:06.767', '20:42:06', '20:40:58', 'g4'],
  ];
  const INITIALIZING_CAPTURES = [
    ['1.29.5-initializing', '18:57:38.371'],
    ['1.31.5-initializing', '18:58:23.866'],
    ['1.32.7-initializing', '20:31:12.663'],
    ['1.33.6-initializing', '20:18:33.887'],
    ['1.34.5-initializing', '20:07:24.403'],
    ['1.35.2-initializing', '20:38:52.581'],
    ['1.36.1-initializing', '20:28:52.085'],
  ];
  const parseCaptureTime = (name, time) => Date.parse(`2027-01-${name < '1.32' ? '04' : '06'}T${time}Z`);

  test.for(RUNNING_CAPTURES)('reads %s', ([name, writeTime, probeTime, healthChangeTime, nodeGroup]) => {
    expect(parseStatus(readCapture(name).data.status)).toMatchObject({
      phase: 'running',
      writtenAt: parseCaptureTime(name, writeTime),
      probedAt: parseCaptureTime(name, probeTime),
      healthChangedAt: parseCaptureTime(name, healthChangeTime),
      isClusterUnhealthy: name.endsWith('cluster-unhealthy'),
      nodeGroups: [nodeGroup],
    });
  });

  test.for(INITIALIZING_CAPTURES)('reads %s', ([name, writeTime]) => {
    expect(parseStatus(readCapture(name).data.status)).toMatchObject({
      phase: 'initializing',
      writtenAt: parseCaptureTime(name, writeTime),
      isClusterUnhealthy: false,
      nodeGroups: [],
    });
  });

  test('has a case for every capture', () => {
    const names = [...RUNNING_CAPTURES, ...INITIALIZING_CAPTURES].map(([name]) => name);
    expect(listCaptures(DIRECTORY).toSorted()).toEqual([...names, '1.31.5-lease'].toSorted());
  });
});

/** `text` with its values masked. Keys, their order and the precision of each probe time remain. */
function maskStatusValues(text) {
  const masked = text.startsWith('Cluster-autoscaler status') ? text : JSON.stringify(load(text), undefined, 1);
  return masked
    .replaceAll(/[\d-]{10} [\d:.]+ \+0000 UTC( m=\+[\d.]+)?/g, 'GO_TIME')
    .replaceAll(/[\d-]{10}T[\d:]{8}\.\d+Z/g, 'FRACTIONAL_TIME')
    .replaceAll(/[\d-]{10}T[\d:]{8}Z/g, 'WHOLE_SECOND_TIME')
    .replaceAll(/\d+/g, '0')
    .trim();
}

test.for([
  ['1.29.5-running', [expect.stringMatching(/^general/)], []],
  ['1.35.2-running', [], []],
  ['1.34.5-group-backoff', [], [{ name: 'g4', message: expect.stringContaining('AccessDenied') }]],
  ['1.36.1-group-backoff', [], [{ name: 'g4', message: expect.stringContaining('AccessDenied') }]],
])('parseStatus reads the empty groups and the backoffs of %s', ([name, emptyGroups, backoffs]) => {
  expect(parseStatus(readCapture(name).data.status)).toMatchObject({ emptyGroups, backoffs });
});

describe('the simulated autoscaler writes the fields', () => {
  const versions = ['1.29.5', '1.31.5', '1.32.7', '1.33.6', '1.34.5', '1.35.2', '1.36.1'];

  test.for([
    ...versions.map((version) => [`${version}-initializing`, 'hangs']),
    // 1.31.5 was captured without a node, so its node counts are omitted.
    ...versions.filter((version) => version !== '1.31.5').map((version) => [`${version}-running`, 'works']),
    ['1.34.5-cluster-unhealthy', 'reports-unhealthy-cluster'],
  ])('of %s', async ([name, behaviour], { sandbox }) => {
    const expected = readCapture(name).data.status;
    const tag = `v${name.split('-')[0]}`;
    const statusNodeGroups = parseStatus(expected).nodeGroups;
    const cluster = sandbox.addCluster({
      version: '1.34',
      autoscaler: tag,
      behaviours: { [tag]: behaviour },
      statusNodeGroups,
    });
    expect(maskStatusValues(await readStatusText(cluster))).toBe(maskStatusValues(expected));
  });

  test('of the lease', async ({ sandbox }) => {
    const { spec: expected } = readCapture('1.31.5-lease');
    const spec = await readLeaseSpec(sandbox.addCluster({ version: '1.31', autoscaler: 'v1.31.5' }));
    expect(Object.keys(spec).toSorted()).toEqual(Object.keys(expected).toSorted());
    expect(spec.leaseDurationSeconds).toBe(expected.leaseDurationSeconds);
  });
});

describe('the simulated autoscaler agrees with the AWS provider', () => {
  const readFixture = (name) => readFileSync(`test/fixtures/aws-provider/${name}`, 'utf8');

  /** Masks the digits of each klog header, and each request id. The widths of the header's fields remain. */
  const maskLog = (log) =>
    log
      .replaceAll(/^([IWEF])\d{4} \d\d:\d\d:\d\d\.\d{6} [ \d]{7} /gm, '$1 HEADER ')
      .replaceAll(/request id: \S+/g, 'request id: ID');

  async function addCluster(sandbox, behaviour, seconds) {
    const cluster = sandbox.addCluster({ version: '1.34', autoscaler: 'v1.34.2' });
    await cluster.getDeployment();
    cluster.behaviours['v1.34.2'] = behaviour;
    advanceClock(seconds * 1000);
    return cluster;
  }
  const readLog = async (cluster, query) =>
    maskLog(await cluster.readLog((await cluster.listPods())[0].metadata, query));

  test.for([
    ['log-crash-aws-503', 'aws-outage', 1000, 'previous=true'],
    ['log-crash-irsa-denied', 'crashes', 60, 'previous=true'],
    ['log-credentials-lost-while-running', 'loses-credentials', 60, ''],
    ['log-no-template-denied-launch-template-versions', 'no-node-template', 60, ''],
  ])('in %s, with the behaviour %s', async ([name, behaviour, seconds, query], { sandbox }) => {
    const expected = maskLog(readFixture(`${name}.log`));
    const tailLines = expected.split('\n').length - 1;
    const cluster = await addCluster(sandbox, behaviour, seconds);
    expect(await readLog(cluster, `${query}&tailLines=${tailLines}`)).toBe(expected);
  });

  test('in the 24 minutes of log-denied-describe-nodegroup', async ({ sandbox }) => {
    const cluster = await addCluster(sandbox, 'denied-describe-nodegroup', 3600);
    const log = await readLog(cluster, `sinceSeconds=${24 * 60}`);
    expect(log.replaceAll(/^I .*\n/gm, '')).toBe(maskLog(readFixture('log-denied-describe-nodegroup.log')));
  });

  test('in log-hang-missing-rbac, for another resource', async ({ sandbox }) => {
    const cluster = sandbox.addCluster({ version: '1.34', autoscaler: 'v1.34.2', behaviours: { 'v1.34.2': 'hangs' } });
    const expected = maskLog(readFixture('log-hang-missing-rbac.log'))
      .replaceAll('VolumeAttachment', 'ResourceSlice')
      .replaceAll('volumeattachments', 'resourceslices')
      .replaceAll('storage.k8s.io', 'resource.k8s.io')
      .replace('-aws-cluster-autoscaler', '');
    expect(await readLog(cluster)).toContain(expected);
  });

  test.for([
    ['status-healthy-while-no-scale-up-works', 'no-node-template', false],
    ['status-stale-credentials-lost', 'loses-credentials', true],
  ])('in %s, with the behaviour %s', async ([name, behaviour, isFrozen], { sandbox }) => {
    const { phase, isClusterUnhealthy, backoffs } = parseStatus(JSON.parse(readFixture(`${name}.json`)).data.status);
    const status = parseStatus(await readStatusText(await addCluster(sandbox, behaviour, 180)));
    expect(status).toMatchObject({ phase, isClusterUnhealthy, backoffs });
    expect(Date.now() - status.probedAt >= 180_000).toBe(isFrozen);
  });
});

const parseWriteTime = (status) => Date.parse(load(status).time.replace(' +0000 UTC', 'Z'));

/** Each event's name, and its delay in whole seconds after the one before. */
function listTransitions(events) {
  const states = events.map(({ kind, seenAt, spec, status }) => {
    if (kind === 'lease') return { name: `lease ${spec.leaseTransitions}`, at: Date.parse(spec.acquireTime) };
    if (kind === 'status') return { name: load(status).autoscalerStatus, at: parseWriteTime(status) };
    return { name: kind, at: Date.parse(seenAt) };
  });
  return states.slice(1).map(({ name, at }, index) => ({
    name: `${states[index].name} -> ${name}`,
    delaySeconds: Math.round((at - states[index].at) / 1000),
  }));
}

/** Sets the next of `tags` at each pod deletion of `captured`, and records the cluster's events in the same form. */
async function replayRollout(cluster, captured, tags) {
  const deletionTimes = captured.filter(({ kind }) => kind === 'pod-deleted').map(({ seenAt }) => Date.parse(seenAt));
  const events = [];
  let previous = { status: await readStatusText(cluster), spec: await readLeaseSpec(cluster) };
  for (const [index, tag] of tags.entries()) {
    await cluster.setImage(tag);
    const seenAt = new Date(Date.now()).toISOString();
    const endsAt = Date.now() + (index + 1 < tags.length ? deletionTimes[index + 1] - deletionTimes[index] : 60_000);
    events.push({ kind: 'pod-deleted', seenAt });
    while (Date.now() < endsAt) {
      const [spec, status] = [await readLeaseSpec(cluster), await readStatusText(cluster)];
      // The holder may have changed between the two reads.
      if ((await readLeaseSpec(cluster)).holderIdentity !== spec.holderIdentity) continue;
      if (spec.holderIdentity !== previous.spec.holderIdentity) events.push({ kind: 'lease', spec });
      if (status !== previous.status)
        events.push(status ? { kind: 'status', status } : { kind: 'status-deleted', seenAt });
      previous = { status, spec };
      advanceClock(1000);
    }
  }
  return events.slice(0, captured.length);
}

describe('the simulated autoscaler replays', () => {
  const allTransitions = listCaptures(`${DIRECTORY}/rollouts`).flatMap((name) =>
    listTransitions(readCapture(`rollouts/${name}`)),
  );
  const isWithinCapturedRange = ({ name, delaySeconds }) => {
    const delays = allTransitions.filter((captured) => captured.name === name).map((captured) => captured.delaySeconds);
    return delaySeconds >= Math.min(...delays) && delaySeconds <= Math.max(...delays);
  };

  test.for([
    ['sync-1.33.6-to-1.34.5', 'works'],
    ['sync-1.34.5-to-1.35.2', 'works'],
    ['sync-1.34.5-to-1.36.1', 'works'],
    ['hang-rollback-1.32.7-to-1.34.5', 'hangs'],
    ['hang-rollback-1.34.5-to-1.36.1', 'hangs'],
    ['hang-without-status-1.34.5-to-1.35.2', 'hangs-without-status'],
  ])('%s, with every delay in the captured range', async ([name, behaviour], { sandbox }) => {
    const captured = readCapture(`rollouts/${name}`);
    const [oldTag, newTag] = name.match(/1\.\d+\.\d+/g).map((version) => `v${version}`);
    const cluster = sandbox.addCluster({ version: '1.34', autoscaler: oldTag, behaviours: { [newTag]: behaviour } });
    const tags = behaviour === 'works' ? [newTag] : [newTag, oldTag];
    const transitions = listTransitions(await replayRollout(cluster, captured, tags));

    expect(transitions.map((transition) => transition.name)).toEqual(
      listTransitions(captured).map((transition) => transition.name),
    );
    // The time of a pod deletion is an input of the replay.
    const simulated = transitions.filter((transition) => !transition.name.endsWith('-> pod-deleted'));
    expect(simulated.filter((transition) => !isWithinCapturedRange(transition))).toEqual([]);
  });
});
