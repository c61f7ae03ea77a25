import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { getStatusLabels, listWriteCalls, test, UPSTREAM } from '../support/sandbox.ts';

const addCluster = (sandbox, install = {}, options = {}) =>
  sandbox.addCluster({ version: '1.34', autoscaler: { image: 'v1.33.4', ...install }, ...options });

describe('an access denial', () => {
  test.for([
    [
      'the role',
      /sts:AssumeRole on the role arn:aws:iam::111111111111:role\/eks-autoscaler-sync/,
      (sandbox) => (sandbox.aws.sts.deniedAccounts.add('111111111111'), addCluster(sandbox)),
    ],
    ['the access entry', /no access entry/, (sandbox) => (addCluster(sandbox).hasAccessEntry = false)],
    ['RBAC', /RBAC denied the request: .*cannot list/, (sandbox) => addCluster(sandbox, {}, { enrolment: [] })],
  ])('names %s, and is not retried', async ([, message, setUpDenial], { sandbox }) => {
    setUpDenial(sandbox);
    expect(await sandbox.runBackfill({ clusters: ['prod'] })).toMatchObject([
      { status: 'failed', reason: 'access-denied', message: expect.stringMatching(message) },
    ]);
    expect(sandbox.traffic.listCalls({ action: 'ChangeMessageVisibility' })).toEqual([]);
  });
});

describe('the patch', () => {
  test("changes the autoscaler container's image and nothing else in the spec", async ({ sandbox }) => {
    const cluster = addCluster(sandbox, { sidecars: [{ name: 'logs', image: 'example.com/logs:v1.33.4' }] });
    const { spec } = structuredClone(await cluster.getDeployment());
    await sandbox.runSweep();
    spec.template.spec.containers[1].image = `${UPSTREAM}:v1.34.5`;
    expect((await cluster.getDeployment()).spec).toEqual(spec);
  });

  test('is planned again after a conflicting write', async ({ sandbox }) => {
    const cluster = addCluster(sandbox);
    const removeInterceptor = sandbox.traffic.intercept(async (call, proceed) => {
      if (listWriteCalls(sandbox).length > 0) await (removeInterceptor(), cluster.setImage('hotfix'));
      return proceed();
    });
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['blocked/custom-image']);
    expect(await cluster.getImage()).toBe(`${UPSTREAM}:hotfix`);
  });

  test('is not reported as updated while the rollout is incomplete', async ({ sandbox }) => {
    addCluster(sandbox);
    sandbox.behaviours['v1.34.5'] = 'unschedulable';
    expect(await sandbox.runSweep({ seconds: 120 })).toEqual([]);
    delete sandbox.behaviours['v1.34.5'];
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['updated']);
  });
});

describe('an unverified rollout', () => {
  test('is resumed after the API server rejects the token for 60 s', async ({ sandbox }) => {
    const cluster = addCluster(sandbox, {}, { behaviours: { 'v1.34.5': 'hangs' } });
    await sandbox.runSweep({ seconds: 30 });
    cluster.hasAccessEntry = false;
    await sandbox.drainQueues({ seconds: 60 });
    cluster.hasAccessEntry = true;
    await sandbox.drainQueues();
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['rolled-back/not-looping']);
  });

  test('whose process was killed is reported by `plan` and completed by `sync`', async ({ realTimeSandbox }) => {
    addCluster(realTimeSandbox, {}, { behaviours: { 'v1.34.5': 'cannot-start' } });
    const syncProcess = realTimeSandbox.runCli(['sync', 'prod']);
    const removeInterceptor = realTimeSandbox.traffic.intercept(async (_call, proceed) => {
      const response = await proceed();
      if (listWriteCalls(realTimeSandbox).length > 0) syncProcess.child.kill('SIGKILL');
      return response;
    });
    await syncProcess;
    removeInterceptor();
    advanceClock(86_400_000);
    const { code, json } = await realTimeSandbox.runCli(['plan', '--json']);
    expect([code, getStatusLabels(json()), json()[0].findings[0].code]).toEqual([
      2,
      ['unhealthy/crash-loop'],
      'unverified',
    ]);
    expect(getStatusLabels((await realTimeSandbox.runCli(['sync', 'prod', '--json'])).json())).toEqual([
      'rolled-back/crash-loop',
    ]);
  });
});
