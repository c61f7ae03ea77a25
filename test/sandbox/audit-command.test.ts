import { describe, expect } from 'vitest';
import { buildAwsError, buildQueryError } from '../../sandbox/aws/responses.ts';
import { buildNode, buildPod } from '../../sandbox/cluster/workloads.ts';
import { addAuditedCluster, buildSpotScenario, PAUSE_CONTAINER, STORAGE_KEY } from '../support/audit.ts';
import { listWriteCalls, test } from '../support/sandbox.ts';

describe('audit', () => {
  const faultyScenario = buildSpotScenario(
    { [STORAGE_KEY]: '1GB' },
    {},
    { objects: [buildNode('b'), buildPod('spare', { priority: -11, container: PAUSE_CONTAINER })] },
  );

  test('makes no writes, and sets the exit code from the findings', async ({ sandbox }) => {
    await addAuditedCluster(sandbox, { name: 'healthy', objects: [buildNode('a'), buildPod('app')] });
    await addAuditedCluster(sandbox, faultyScenario);
    expect(await sandbox.runCli(['audit', 'healthy'])).toMatchObject({ code: 0 });
    expect(await sandbox.runCli(['audit', 'prod'])).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/^error expendable-workload[^]*\n3 findings: 1 error, 2 warning\n$/),
    });
    expect(listWriteCalls(sandbox)).toEqual([]);
  });

  test.for([
    [{ service: 'autoscaling' }, buildQueryError(403, 'AccessDenied'), ['expendable-workload']],
    [
      { action: 'ListNodegroups' },
      buildAwsError(403, 'AccessDeniedException'),
      ['expendable-workload', 'invalid-tag-value', 'unmanaged-node'],
    ],
    [{ action: 'GET nodes' }, { status: 403 }, ['expendable-workload', 'invalid-tag-value']],
    [{ action: 'GET configmaps' }, { status: 403 }, ['expendable-workload']],
  ])('reports %j as not checked, and runs the other checks', async ([call, response, remainingCodes], { sandbox }) => {
    await addAuditedCluster(sandbox, faultyScenario);
    sandbox.traffic.injectFault(call, response);
    const { code, json } = await sandbox.runCli(['audit', 'prod', '--json']);
    expect([code, json().map((finding) => finding.code)]).toEqual([1, [...remainingCodes, 'not-checked']]);
  });

  test.for([
    [['prod', 'staging'], 2],
    [['arn:aws:eks:eu-west-1:111111111111:cluster/prod', 'stag*'], 1],
    [['--all'], 0],
    [['!staging'], 0],
  ])('%j audits %i clusters that have `mode: off`', async ([selectors, expectedCount], { sandbox }) => {
    for (const name of ['prod', 'staging']) await addAuditedCluster(sandbox, { name });
    await sandbox.configure({ mode: 'off' });
    const { stdout } = await sandbox.runCli(['audit', ...selectors]);
    expect(stdout).toMatch(new RegExp(`^${expectedCount} autoscalers? audited`, 'm'));
  });

  test('lists the Auto Scaling groups of a scope once for all its clusters', async ({ sandbox }) => {
    for (const name of ['prod', 'staging']) await addAuditedCluster(sandbox, { name });
    expect((await sandbox.runCli(['audit', '--all'])).stdout).toContain('2 autoscalers audited');
    expect(sandbox.traffic.listCalls({ service: 'autoscaling' })).toHaveLength(1);
  });

  test('reads every page', async ({ sandbox }) => {
    const groups = [
      ...Array.from({ length: 120 }, (_, index) => ({ name: `other-${index}` })),
      { name: 'spot', tags: { [STORAGE_KEY]: 'x' } },
    ];
    const objects = [...Array.from({ length: 260 }, (_, index) => buildNode(`fargate-${index}`)), buildNode('last')];
    await addAuditedCluster(sandbox, { groups, objects });
    expect((await sandbox.runCli(['audit', 'prod', '--json'])).json().map(({ code }) => code)).toEqual([
      'invalid-tag-value',
      'unmanaged-node',
    ]);
  });
});
