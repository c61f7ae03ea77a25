import { expect, onTestFinished, test, vi } from 'vitest';
import { guardExistingNodes } from '../../../src/app/drill/guards.ts';
import { computeTimeouts } from '../../../src/app/drill/timeouts.ts';

test('heartbeats continue while the guard pods of a large cluster are created', async () => {
  let nowMs = 0;
  const nowSpy = vi.spyOn(Date, 'now').mockImplementation(() => nowMs);
  onTestFinished(() => nowSpy.mockRestore());
  const nodes = Array.from({ length: 1000 }, (_, index) => ({ name: `node-${index}`, labels: {} }));
  const timeouts = computeTimeouts({ flags: [] });
  const heartbeatTimes = [0];

  await guardExistingNodes({
    cluster: { listNodes: async () => nodes, readProbeTime: async () => nowMs },
    workspace: {
      createPod: async () => void (nowMs += 100),
      sendHeartbeat: async () => void heartbeatTimes.push(nowMs),
      listGuardPods: async () => nodes.map(({ name }) => ({ nodeName: name })),
      listScaleUpEvents: async () => [],
    },
    signal: new AbortController().signal,
    timeouts,
    guardedNodes: [],
    addedNodes: new Map(),
  });
  const intervalsMs = heartbeatTimes.slice(1).map((time, index) => time - heartbeatTimes[index]);
  expect(Math.max(...intervalsMs)).toBeLessThan(timeouts.heartbeatMs);
});
