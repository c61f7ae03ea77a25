// Two writers with different configurations do not undo each other at every sweep.
import { expect } from 'vitest';
import { HOUR_MS } from '../../src/util/time.ts';
import { addUpdatedCluster, getLabel, listLabelsAfter, reconcileAfter } from '../support/incidents.ts';
import { addOutdatedCluster } from '../support/rollouts.ts';
import { getStatusLabels, test } from '../support/sandbox.ts';

const CONFLICTS = [
  ['autoscalerRegistryURL', 'eu.example.com', 'us.example.com'],
  ['autoscalerImageTagOverride', 'v1.34.5', 'v1.34.2'],
];

test.for(CONFLICTS)(
  'the service leaves the image of a `sync` with another %s for a day',
  async ([key, own, other], { realTimeSandbox }) => {
    await realTimeSandbox.configure({ [key]: own });
    const cluster = await addUpdatedCluster(realTimeSandbox);
    const ownImage = await cluster.getImage();
    await realTimeSandbox.configure({ [key]: other });
    expect(getStatusLabels((await realTimeSandbox.runCli(['sync', 'prod', '--json'])).json())).toEqual(['updated']);
    await realTimeSandbox.configure({ [key]: own });
    const outcome = await reconcileAfter(realTimeSandbox, cluster, HOUR_MS);
    expect([getLabel(outcome), outcome.message]).toEqual(['blocked/reverted', expect.stringContaining('`sync`')]);
    expect(await listLabelsAfter(realTimeSandbox, cluster, 22 * HOUR_MS, 2 * HOUR_MS)).toEqual([
      'blocked/reverted',
      'updated',
    ]);
    expect(await cluster.getImage()).toBe(ownImage);
  },
);

test.for(CONFLICTS)('one hub that changes its %s back is not delayed', async ([key, first, second], { sandbox }) => {
  const cluster = addOutdatedCluster(sandbox);
  for (const value of [first, second, first, second]) {
    await sandbox.configure({ [key]: value });
    expect([await listLabelsAfter(sandbox, cluster, HOUR_MS), await cluster.getImage()]).toEqual([
      ['updated'],
      expect.stringContaining(value),
    ]);
  }
});
