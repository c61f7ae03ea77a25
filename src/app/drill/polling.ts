import { setTimeout as sleep } from 'node:timers/promises';
import { ExternalError, catchExternalError } from '../../util/errors.ts';
import { formatCount } from '../../util/text.ts';
import { formatDuration, MINUTE_MS } from '../../util/time.ts';
import type { DrillContext } from './context.ts';
import type { ScaleUpEvent } from './ports.ts';
import { recordUserPods } from './side-effects.ts';
import { createFailedError, createInconclusiveError } from './step-error.ts';

// One loop for the action, one for its events to arrive, and one as a margin.
const REQUIRED_LOOP_COUNT = 3;

/**
 * Polls until `findValue` returns a value. Returns undefined, a conclusive negative, once the autoscaler has looped for
 * `delayMs` by its own clock and has then completed `REQUIRED_LOOP_COUNT` loops.
 */
export async function pollUntil<Value>(
  context: DrillContext,
  delayMs: number,
  findValue: (events: ScaleUpEvent[]) => Promise<Value | undefined>,
): Promise<Value | undefined> {
  const { cluster, workspace, timeouts, signal } = context;
  let probeTimes: number[] = [];
  let loopObservedAt = Date.now();

  async function pollOnce(): Promise<{ probedAt?: number; value?: Value }> {
    await workspace.sendHeartbeat();
    // Read first, so that `findValue` observes every effect of this loop.
    const probedAt = await cluster.readProbeTime();
    const events = await workspace.listScaleUpEvents();
    await recordUserPods(context);
    assertWithinLimits(context, events);
    await assertGuardsActive(context);
    return { probedAt, value: await findValue(events) };
  }

  for (; ; await sleep(timeouts.pollIntervalMs, undefined, { signal })) {
    const observation = await catchExternalError(pollOnce);
    const isStalled = Date.now() - loopObservedAt > timeouts.stallMs;
    if (observation instanceof ExternalError) {
      if (observation.retryable && !isStalled) continue;
      throw observation;
    }
    const { probedAt, value } = observation;
    if (value !== undefined) return value;

    if (probedAt !== undefined && probedAt !== probeTimes.at(-1)) {
      probeTimes.push(probedAt);
      loopObservedAt = Date.now();
    } else if (isStalled) {
      throw createInconclusiveError(`The autoscaler completed no loop for ${formatDuration(timeouts.stallMs)}.`);
    } else if (probedAt === undefined) {
      // A restart resets the autoscaler's timers.
      probeTimes = [];
    }

    // The first loop ended before polling began, and the second may have been in progress.
    const [, , baselineTime = Infinity] = probeTimes;
    if (probeTimes.filter((time) => time >= baselineTime + delayMs).length >= REQUIRED_LOOP_COUNT) return undefined;
  }
}

function assertWithinLimits({ maxNodes, maxMinutes, startedAt }: DrillContext, events: ScaleUpEvent[]): void {
  const nodeCount = events.reduce((sum, { requestedNodeCount }) => sum + requestedNodeCount, 0);
  if (nodeCount > maxNodes) {
    throw createFailedError(
      `The autoscaler requested ${formatCount(nodeCount, 'node')} for the drill, but --max-nodes is ${maxNodes}.`,
    );
  }
  if (Date.now() - startedAt > maxMinutes * MINUTE_MS) {
    throw createInconclusiveError(
      `The drill timed out after ${formatCount(maxMinutes, 'minute')}.`,
      'Increase --max-minutes.',
    );
  }
}

async function assertGuardsActive({ workspace, guardedNodes }: DrillContext): Promise<void> {
  const nodesWithGuard = new Set((await workspace.listGuardPods()).map(({ nodeName }) => nodeName));
  const unguardedNode = guardedNodes.find((name) => !nodesWithGuard.has(name));
  if (unguardedNode) throw createInconclusiveError(`The guard pod on node ${unguardedNode} was terminated.`);
}
