import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { parseManifests } from '../../sandbox/cluster/handle.ts';
import { buildNode } from '../../sandbox/cluster/workloads.ts';
import { HOUR_MS } from '../../src/util/time.ts';
import { addAuditedCluster, DISABLED } from '../support/audit.ts';
import { getStatusLabels, test } from '../support/sandbox.ts';

describe('with `audit: true`', () => {
  async function createEnrolledCluster(sandbox, scenario) {
    await sandbox.configure({ audit: true });
    const cluster = await addAuditedCluster(sandbox, scenario);
    await cluster.apply(parseManifests((await sandbox.runCli(['onboard', 'prod'])).stdout));
  }
  const getLoggedCodes = (sandbox) =>
    sandbox
      .listLogEvents('outcome')
      .at(-1)
      .findings.filter(({ severity }) => severity !== 'info')
      .map(({ code }) => code);

  test('each outcome carries the findings of an audit that runs once a day', async ({ sandbox }) => {
    await createEnrolledCluster(sandbox, { objects: [buildNode('b')] });
    const observations = [];
    for (const hours of [0, 1, 22, 2]) {
      advanceClock(hours * HOUR_MS);
      await sandbox.runSweep();
      observations.push([sandbox.traffic.listCalls({ action: 'GET nodes' }).length, ...getLoggedCodes(sandbox)]);
    }
    expect(observations).toEqual([1, 1, 1, 2].map((auditCount) => [auditCount, 'unmanaged-node']));
    expect(getStatusLabels(sandbox.aws.outcomes)).toEqual(['in-sync']);
  });

  test('an error finding does not block an update', async ({ sandbox }) => {
    await createEnrolledCluster(sandbox, { objects: [buildNode('a', { annotations: DISABLED })] });
    await sandbox.runSweep();
    sandbox.registry.tags.push('v1.35.3');
    advanceClock(HOUR_MS);
    expect([getStatusLabels(await sandbox.runBackfill({ clusters: ['prod'] })), getLoggedCodes(sandbox)]).toEqual([
      ['updated'],
      ['misplaced-annotation'],
    ]);
  });

  test('reports pods as not checked when listing them exceeds the deadline', async ({ sandbox }) => {
    await createEnrolledCluster(sandbox, {});
    sandbox.traffic.intercept((call, proceed) => {
      if (!call.request.url.search.includes('status.phase')) return proceed();
      advanceClock(20_000);
      return { status: 200, body: { metadata: { continue: 'more' }, items: [] } };
    });
    expect(await sandbox.runSweep()).toMatchObject([
      {
        status: 'in-sync',
        findings: expect.arrayContaining([
          expect.objectContaining({ message: expect.stringMatching(/^Not checked: pods.*too many/) }),
        ]),
      },
    ]);
  });
});
