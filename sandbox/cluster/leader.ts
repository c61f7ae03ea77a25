// What the container that holds the lease does over time: it loops, hangs or exits.
import { LEADER_PROFILES } from './behaviours.ts';
import { type Container, type ContainerRun, restartIfDue, terminateRun } from './kubelet.ts';
import type { AutoscalerStatus } from './status-text.ts';

interface Interval {
  /** The previous pass. A changed behaviour applies from then. */
  from: number;
  to: number;
  loopMs: number;
}

/** Advances the leader's container through `interval`, which may span many runs. */
export function advanceLeader(container: Container, acquiredAt: number, interval: Interval): void {
  const { from, to, loopMs } = interval;
  const { behaviour } = container;
  do {
    const { run } = container;
    if (!run || run.exit) continue;
    // A restarted container has the same identity, so it resumes the lease at once.
    run.leadingSince ??= Math.max(acquiredAt, run.startedAt);
    const { exit } =
      (behaviour !== 'restarts-once' || container.restartCount === 0 ? LEADER_PROFILES[behaviour] : {}) ?? {};
    const exitAt = exit ? Math.max(from, run.leadingSince + exit.after * loopMs) : Infinity;
    completeLoops(container, run, Math.min(to, exitAt), loopMs);
    if (exit && exitAt <= to) terminateRun(container, exit, exitAt, loopMs);
  } while (restartIfDue(container, to));
}

function completeLoops({ behaviour }: Container, run: ContainerRun, until: number, loopMs: number): void {
  const { firstLoopAfter = 1, lastLoopAfter = Infinity } = LEADER_PROFILES[behaviour] ?? {};
  const { leadingSince = until } = run;
  const elapsedIntervals = Math.min(Math.floor((until - leadingSince) / loopMs), lastLoopAfter);
  const probedAt = leadingSince + elapsedIntervals * loopMs;
  if (elapsedIntervals < firstLoopAfter || probedAt <= (run.probedAt ?? 0)) return;

  const isClusterUnhealthy = behaviour === 'reports-unhealthy-cluster';
  if (run.health?.isClusterUnhealthy !== isClusterUnhealthy) {
    const changedAt = run.probedAt === undefined ? leadingSince + firstLoopAfter * loopMs : run.probedAt + loopMs;
    run.health = { isClusterUnhealthy, changedAt };
  }
  run.probedAt = probedAt;
}

/** The last status that the leader's current run wrote, if it wrote one. */
export function getLeaderStatus(
  { behaviour, run }: Container,
  nodeGroups: string[],
  emptyGroups?: string[],
): AutoscalerStatus | undefined {
  if (run?.leadingSince === undefined || behaviour === 'hangs-without-status') return undefined;
  const groupCount = { 'finds-no-node-groups': 0, 'loses-most-node-groups': 1 }[behaviour as string];
  return {
    writtenAt: run.probedAt ?? run.leadingSince,
    firstLoopAt: run.health?.changedAt,
    isClusterUnhealthy: run.health?.isClusterUnhealthy,
    nodeGroups: nodeGroups.slice(0, groupCount),
    emptyGroups,
  };
}
