// What the container that holds the lease does over time: it loops, hangs or exits.
import { type Behaviour, LEADER_PROFILES, type LeaderProfile } from './behaviours.ts';
import { type Container, type ContainerRun, type Interval, restartIfDue, terminateRun } from './kubelet.ts';
import type { AutoscalerStatus } from './status-text.ts';

const WORKING_PROFILE: LeaderProfile = {};

function getProfile({ behaviour, restartCount }: Container, run: ContainerRun): LeaderProfile {
  if (behaviour === 'restarts-once' && restartCount > 0) return WORKING_PROFILE;
  const profile = LEADER_PROFILES[behaviour] ?? WORKING_PROFILE;
  return (run.probedAt !== undefined && profile.afterFirstLoop) || profile;
}

/** Advances the leader's container through `interval`, which may span many runs. */
export function advanceLeader(container: Container, acquiredAt: number, { from, to, loopMs }: Interval): void {
  do {
    const { run } = container;
    if (!run || run.exit) continue;
    // A restarted container has the same identity, so it resumes the lease at once.
    const leadingSince = (run.leadingSince ??= Math.max(acquiredAt, run.startedAt));
    const profile = getProfile(container, run);
    const { exit, freezesStatus } = profile;
    const exitTimerStartedAt = (freezesStatus && run.probedAt) || leadingSince;
    const exitAt = exit ? Math.max(from, exitTimerStartedAt + exit.after * loopMs) : Infinity;
    const lastIndex = Math.floor((Math.min(to, exitAt) - leadingSince) / loopMs);
    recordSpan(run, profile, lastIndex);
    if (!freezesStatus) completeLoops(container.behaviour, run, profile, lastIndex, loopMs);
    if (exit && exitAt <= to) terminateRun(container, exit, exitAt, loopMs);
  } while (restartIfDue(container, to));
}

function recordSpan(run: ContainerRun, profile: LeaderProfile, lastIndex: number): void {
  const spans = (run.spans ??= []);
  const lastSpan = spans.at(-1);
  if (lastSpan?.profile === profile) lastSpan.lastIndex = lastIndex;
  else spans.push({ profile, firstIndex: (lastSpan?.lastIndex ?? -1) + 1, lastIndex });
}

function completeLoops(
  behaviour: Behaviour,
  run: ContainerRun,
  profile: LeaderProfile,
  lastIndex: number,
  loopMs: number,
): void {
  const { firstLoopAfter = 1, lastLoopAfter = Infinity } = profile;
  const { leadingSince = run.startedAt } = run;
  const elapsedIntervals = Math.min(lastIndex, lastLoopAfter);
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
