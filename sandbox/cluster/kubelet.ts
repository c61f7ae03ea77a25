// The autoscaler's container as a kubelet runs it: its runs, its restart back-off and its status.
import type { Json } from './admin.ts';
import type { Behaviour, Exit, LeaderProfile } from './behaviours.ts';

export type { Behaviour };

/** One execution of the container. */
export interface ContainerRun {
  startedAt: number;
  /** When this run began to act as the leader. */
  leadingSince?: number;
  /** The time of its last completed loop. */
  probedAt?: number;
  health?: { isClusterUnhealthy: boolean; changedAt: number };
  /** The profiles that it has had as the leader, each for a range of scan intervals since `leadingSince`. */
  spans?: { profile: LeaderProfile; firstIndex: number; lastIndex: number }[];
  hasRejectedFlags?: boolean;
  exit?: Exit & { finishedAt: number; restartAt: number };
}

export interface Container {
  behaviour: Behaviour;
  /** Undefined until the container has started. It has an `exit` during a back-off. */
  run?: ContainerRun;
  previousRun?: ContainerRun;
  restartCount: number;
  /** The delay before the next restart, in scan intervals. */
  backOff: number;
}

export interface Interval {
  /** The previous pass. A changed behaviour applies from then. */
  from: number;
  to: number;
  loopMs: number;
}

// The kubelet's 10 seconds, 5 minutes and 10 minutes, in scan intervals.
const BACK_OFF = { initial: 1, max: 30, resetAfter: 60 };

export const canStart = (behaviour: Behaviour): boolean =>
  !['unschedulable', 'unpullable', 'cannot-start'].includes(behaviour);

export const isRunning = ({ run }: Container): boolean => run !== undefined && !run.exit;

/** The first restart is immediate. Each later one waits twice as long as the one before. */
export function terminateRun(container: Container, exit: Exit, finishedAt: number, loopMs: number): void {
  const { run } = container;
  if (!run || run.exit) return;
  if (finishedAt - run.startedAt > BACK_OFF.resetAfter * loopMs) container.backOff = 0;
  run.exit = { ...exit, finishedAt, restartAt: finishedAt + container.backOff * loopMs };
  container.backOff = Math.min(BACK_OFF.max, container.backOff * 2 || BACK_OFF.initial);
}

/** Advances a container that exits with `exit` just after each start, from `from` to `to`. */
export function rejectFlags(container: Container, exit: Exit, { from, to, loopMs }: Interval): void {
  do {
    const { run } = container;
    if (!run || run.exit) continue;
    run.hasRejectedFlags = run.leadingSince === undefined;
    const exitAt = Math.max(from, run.startedAt + loopMs / 10);
    if (exitAt <= to) terminateRun(container, exit, exitAt, loopMs);
  } while (restartIfDue(container, to));
}

/** Starts the next run if the back-off has ended by `now`. Returns whether it did. */
export function restartIfDue(container: Container, now: number): boolean {
  const { run } = container;
  if (!run?.exit || run.exit.restartAt > now) return false;
  container.previousRun = run;
  container.run = { startedAt: run.exit.restartAt };
  container.restartCount++;
  return true;
}

export const getLastTerminatedRun = ({ run, previousRun }: Container): ContainerRun | undefined =>
  run?.exit ? run : previousRun;

function buildContainerState(container: Container, image: string, formatTime: (time: number) => string): Json {
  const { behaviour, run } = container;
  if (behaviour === 'unpullable') {
    return { waiting: { reason: 'ImagePullBackOff', message: `Back-off pulling image "${image}"` } };
  }
  if (!run) return { waiting: { reason: 'RunContainerError', message: 'exec: permission denied' } };
  if (run.exit) return { waiting: { reason: 'CrashLoopBackOff', message: 'back-off restarting failed container' } };
  return { running: { startedAt: formatTime(run.startedAt) } };
}

export function buildPodStatus(
  pod: Json,
  containerName: string,
  container: Container,
  formatTime: (time: number) => string,
): Json {
  if (container.behaviour === 'unschedulable') {
    const message = '0/3 nodes are available';
    const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }];
    return { phase: 'Pending', conditions, containerStatuses: [] };
  }

  const lastRun = getLastTerminatedRun(container);
  const terminated = lastRun?.exit && {
    startedAt: formatTime(lastRun.startedAt),
    finishedAt: formatTime(lastRun.exit.finishedAt),
    exitCode: lastRun.exit.exitCode,
    reason: lastRun.exit.reason ?? 'Error',
  };
  const sidecarState = { running: { startedAt: pod.metadata.creationTimestamp } };
  return {
    phase: container.behaviour === 'unpullable' ? 'Pending' : 'Running',
    conditions: [{ type: 'Ready', status: isRunning(container) ? 'True' : 'False' }],
    containerStatuses: pod.spec.containers.map(({ name, image }: Json) => ({
      name,
      image,
      imageID: image,
      ...(name === containerName
        ? {
            ready: isRunning(container),
            restartCount: container.restartCount,
            state: buildContainerState(container, image, formatTime),
            lastState: { terminated },
          }
        : { ready: true, restartCount: 0, state: sidecarState, lastState: {} }),
    })),
  };
}
