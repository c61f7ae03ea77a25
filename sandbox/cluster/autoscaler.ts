// Simulates the kubelet and Cluster Autoscaler's leader. It uses only the API, so it also runs on a real API server.
import { isDeepStrictEqual } from 'node:util';
import { type AdminClient, applyObjects, type Json, MERGE_PATCH, formatObjectPath } from './admin.ts';
import { type Behaviour, type Exit, LEASE_LOST_EXIT } from './behaviours.ts';
import {
  buildPodStatus,
  canStart,
  type Container,
  isRunning,
  rejectFlags,
  restartIfDue,
  terminateRun,
} from './kubelet.ts';
import { advanceLeader, getLeaderStatus } from './leader.ts';
import { formatUnknownFlagLines } from './log-lines.ts';
import { buildContainerLog, type LogQuery } from './log.ts';
import {
  formatTimestamp,
  formatGoTime,
  type AutoscalerStatus,
  formatTextStatus,
  formatYamlStatus,
} from './status-text.ts';

export interface Timings {
  /** From the old leader's exit until its lease has expired. No status exists meanwhile. */
  handoverMs: number;
  loopMs: number;
  leaseRenewalMs: number;
  /** Kubernetes truncates most timestamps to seconds, which would hide the loops of a faster autoscaler. */
  timestampResolutionMs: number;
}

/** Within the ranges of the real rollouts in test/fixtures/status. */
export const MEASURED_TIMINGS: Timings = {
  handoverMs: 17_000,
  loopMs: 10_000,
  leaseRenewalMs: 2000,
  timestampResolutionMs: 1000,
};
/** For a sandbox with `realTime`, in which idle time is not skipped. */
export const FAST_TIMINGS: Timings = { handoverMs: 200, loopMs: 200, leaseRenewalMs: 200, timestampResolutionMs: 1 };

/** Each new value of this pod annotation makes the autoscaler's container exit once. */
export const RESTART_ANNOTATION = 'sandbox/restart-request';

export interface AutoscalerOptions {
  /** The node groups that a working autoscaler lists in its status. */
  statusNodeGroups?: string[];
  listEmptyGroups?: () => string[];
  /** Autoscaler pods beyond this many stay Unschedulable. */
  schedulablePodCount?: number;
}

interface SimulatedPod extends Container {
  object: Json;
}

interface Leader {
  pod: SimulatedPod;
  acquiredAt: number;
  renewedAt?: number;
  status?: AutoscalerStatus;
}

export const findAutoscalerContainer = (pod: Json): Json | undefined =>
  pod.spec.containers.find((container: Json) =>
    JSON.stringify([container.command, container.args]).includes('--cloud-provider'),
  );

function getCommandLine(pod: Json): string {
  const { command, args } = findAutoscalerContainer(pod) ?? {};
  return [command, args].flat().join(' ');
}

const findFlagValue = (pod: Json, name: string): string | undefined =>
  new RegExp(`--${name}[= ]([\\w-]+)`).exec(getCommandLine(pod))?.[1];

function buildUnknownFlagExit(pod: Json): Exit {
  const flags = getCommandLine(pod).match(/(?<= )--[\w-]+/g);
  const flag = flags?.findLast((name) => name !== '--cloud-provider') ?? '--cloud-provider';
  return { exitCode: 2, logLines: formatUnknownFlagLines(flag) };
}

const canLead = ({ behaviour }: Container): boolean => behaviour !== 'never-leads' && behaviour !== 'unknown-flag';

function buildLeaderObjects(pod: Json) {
  const namespace = findFlagValue(pod, 'namespace') ?? 'kube-system';
  const status = { namespace, name: findFlagValue(pod, 'status-config-map-name') ?? 'cluster-autoscaler-status' };
  const lease = { namespace, name: findFlagValue(pod, 'leader-elect-resource-name') ?? 'cluster-autoscaler' };
  return {
    status: { apiVersion: 'v1', kind: 'ConfigMap', metadata: status },
    lease: { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: lease },
  };
}

const formatMicroTime = (time: number): string => new Date(time).toISOString().replace('Z', '000Z');

const summarizePodStatus = ({ phase, conditions, containerStatuses = [] }: Json): unknown[] => [
  phase,
  conditions?.length,
  containerStatuses.map(({ ready, restartCount, state }: Json) => [ready, restartCount, state?.waiting?.reason]),
];

export interface AutoscalerSimulation {
  /** Advances the simulation to the time `now`. */
  (now: number): Promise<void>;
  /** Undefined if the pod's container has had no such run. */
  getLog: (podUid: string, query: LogQuery) => string | undefined;
}

export function simulateAutoscaler(
  admin: AdminClient,
  timings: Timings,
  getBehaviour: (image: string) => Behaviour,
  options: AutoscalerOptions = {},
): AutoscalerSimulation {
  const { statusNodeGroups = ['general', 'spot'], schedulablePodCount = Infinity } = options;
  let pods = new Map<string, SimulatedPod>();
  let leader: Leader | undefined;
  let leaseExpiresAt = 0;
  let leaseTransitions = 0;
  let previousPassAt = 0;

  async function readPods(now: number): Promise<void> {
    const objects: Json[] = (await admin('GET', '/api/v1/pods')).body.items.filter(findAutoscalerContainer);
    const isScheduled = ({ metadata }: Json): boolean =>
      (pods.get(metadata.uid)?.behaviour ?? 'unschedulable') !== 'unschedulable';
    let freeSlotCount = schedulablePodCount - objects.filter(isScheduled).length;

    pods = new Map(
      objects.map((object) => {
        const imageBehaviour = getBehaviour(findAutoscalerContainer(object)?.image);
        const hasNode = imageBehaviour !== 'unschedulable' && (isScheduled(object) || freeSlotCount-- > 0);
        const behaviour = hasNode ? imageBehaviour : 'unschedulable';
        const pod = pods.get(object.metadata.uid) ?? { object, behaviour, restartCount: 0, backOff: 0 };
        const [oldRequest, newRequest] = [pod.object, object].map(
          ({ metadata }) => metadata.annotations?.[RESTART_ANNOTATION],
        );
        if (newRequest !== oldRequest) terminateRun(pod, LEASE_LOST_EXIT, now, timings.loopMs);
        const run = canStart(behaviour) ? (pod.run ?? { startedAt: now }) : undefined;
        return [object.metadata.uid, Object.assign(pod, { object, behaviour, run })];
      }),
    );
  }

  async function electLeader(now: number): Promise<void> {
    if (leader && !pods.has(leader.pod.object.metadata.uid)) {
      // Only a process that has finished initializing deletes the status on SIGTERM.
      if (isRunning(leader.pod) && leader.pod.run?.probedAt !== undefined) {
        await admin('DELETE', formatObjectPath(buildLeaderObjects(leader.pod.object).status));
      }
      [leader, leaseExpiresAt] = [undefined, now + timings.handoverMs];
    }
    const pod = pods.values().find((candidate) => isRunning(candidate) && canLead(candidate));
    if (!pod?.run) return;

    // A standby takes over from a leader whose back-off outlasts the lease.
    const exit = leader?.pod.run?.exit;
    const expiresAt = exit ? Math.max(exit.finishedAt, pod.run.startedAt) + timings.handoverMs : Infinity;
    if (exit && expiresAt < exit.restartAt && expiresAt <= now) [leader, leaseExpiresAt] = [undefined, expiresAt];
    if (leader || now < leaseExpiresAt) return;
    leader = { pod, acquiredAt: Math.max(leaseExpiresAt, pod.run.startedAt) };
  }

  async function writePodStatus(pod: SimulatedPod): Promise<void> {
    const { object } = pod;
    const status = buildPodStatus(object, findAutoscalerContainer(object)?.name, pod, (time) =>
      formatTimestamp(time, timings.timestampResolutionMs),
    );
    if (isDeepStrictEqual(summarizePodStatus(status), summarizePodStatus(object.status))) return;
    const { namespace, name } = object.metadata;
    await admin('PATCH', `/api/v1/namespaces/${namespace}/pods/${name}/status`, { status }, MERGE_PATCH);
  }

  async function writeLease(holder: Leader, now: number): Promise<void> {
    const { object, run } = holder.pod;
    if (run?.leadingSince === undefined || findFlagValue(object, 'leader-elect') === 'false') return;
    const lastRunningAt = run.exit?.finishedAt ?? now;
    const renewedAt = lastRunningAt - ((lastRunningAt - run.leadingSince) % timings.leaseRenewalMs);
    if (renewedAt === holder.renewedAt) return;

    const { lease } = buildLeaderObjects(object);
    const renewTime = formatMicroTime(renewedAt);
    if (holder.renewedAt === undefined) {
      const acquireTime = formatMicroTime(holder.acquiredAt);
      const spec = {
        holderIdentity: object.metadata.name,
        leaseDurationSeconds: 15,
        acquireTime,
        renewTime,
        leaseTransitions,
      };
      await applyObjects(admin, [{ ...lease, spec }]);
      leaseTransitions++;
    } else {
      await admin('PATCH', formatObjectPath(lease), { spec: { renewTime } }, MERGE_PATCH);
    }
    holder.renewedAt = renewedAt;
  }

  async function writeStatus(holder: Leader): Promise<void> {
    const { object } = holder.pod;
    const status = getLeaderStatus(holder.pod, statusNodeGroups, options.listEmptyGroups?.());
    if (
      !status ||
      isDeepStrictEqual(status, holder.status) ||
      findFlagValue(object, 'write-status-configmap') === 'false'
    )
      return;

    const minor = Number(/:v1\.(\d+)\./.exec(findAutoscalerContainer(object)?.image)?.[1] ?? 34);
    const text = minor < 30 ? formatTextStatus(status) : formatYamlStatus(status, minor, timings.timestampResolutionMs);
    const configMap = buildLeaderObjects(object).status;
    const annotations = { 'cluster-autoscaler.kubernetes.io/last-updated': formatGoTime(status.writtenAt) };
    await applyObjects(admin, [
      { ...configMap, metadata: { ...configMap.metadata, annotations }, data: { status: text } },
    ]);
    holder.status = status;
  }

  async function advance(now: number): Promise<void> {
    await readPods(now);
    await electLeader(now);
    const interval = { from: previousPassAt, to: now, loopMs: timings.loopMs };
    previousPassAt = now;
    for (const pod of pods.values()) {
      if (pod.behaviour === 'unknown-flag') rejectFlags(pod, buildUnknownFlagExit(pod.object), interval);
      else if (pod === leader?.pod) advanceLeader(pod, leader.acquiredAt, interval);
      restartIfDue(pod, now);
      await writePodStatus(pod);
    }
    if (!leader) return;
    await writeLease(leader, now);
    await writeStatus(leader);
  }

  function getLog(podUid: string, query: LogQuery): string | undefined {
    const pod = pods.get(podUid);
    return pod && buildContainerLog(pod, query, timings.loopMs);
  }

  return Object.assign(advance, { getLog });
}
