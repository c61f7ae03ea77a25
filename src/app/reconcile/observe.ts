import { decodeRolloutState, type DecodedRollout } from '../../codecs/rollout-state.ts';
import {
  type Autoscaler,
  createInactiveCondition,
  formatKubectlCommand,
  hasReplicas,
  type NamespacedName,
} from '../../domain/autoscaler/autoscaler.ts';
import type { ClusterInfo } from '../../domain/model/cluster.ts';
import { createCondition, type OutcomeDetails } from '../../domain/model/outcome.ts';
import type { Settings } from '../../domain/model/settings.ts';
import { findGitOpsBlocker } from '../../domain/reconcile/blockers.ts';
import type { Conclusion } from '../../domain/reconcile/conclusion.ts';
import type { Observation } from '../../domain/reconcile/observation.ts';
import { selectPausedRollout } from '../../domain/reconcile/pause.ts';
import { resumePendingUpdate } from '../../domain/reconcile/proposal-schedule.ts';
import type { ReconcileRequest } from '../../domain/reconcile/request.ts';
import type { DeploymentPatch } from '../../domain/reconcile/write.ts';
import { isActive, type RolloutState, STATE_ANNOTATION } from '../../domain/rollout/state.ts';
import type { ExternalError } from '../../util/errors.ts';
import type { Kubernetes, Ports } from './ports.ts';
import { createSignalReader, type SignalReader } from './signal-reader.ts';

/** What lasts throughout one reconciliation. */
export interface ReconcileContext {
  ports: Ports;
  kubernetes: Kubernetes;
  request: ReconcileRequest;
  cluster: ClusterInfo;
  settings: Settings;
  tagBlocker?: OutcomeDetails;
  /** The state that was last stored outside the cluster. */
  recordedRollout?: RolloutState;
}

/** One version of the Deployment, and the reads that belong to it. */
export interface ObservedCluster extends ReconcileContext, SignalReader {
  kind: 'observed';
  /** With the current time, and the signals that have been read so far. */
  getObservation: () => Observation;
  /** The same reads, for a changed observation. */
  extend: (changes: Partial<Observation>, contextChanges?: Partial<ReconcileContext>) => ObservedCluster;
}

interface AbsentAutoscaler {
  kind: 'absent';
  condition: OutcomeDetails;
}

/** The result of a pass or of a part of one. An observed cluster makes the reconciliation start over from it. */
export type Step =
  | Conclusion
  | ObservedCluster
  | AbsentAutoscaler
  /** The patch was sent, and may have been applied. */
  | { kind: 'interrupted'; result: ExternalError; pendingPatch: DeploymentPatch };

const getServerTimeMs = ({ ports, kubernetes }: ReconcileContext): number =>
  ports.getNowMs() + kubernetes.getClockOffsetMs();

/** Reads the Deployment at `deploymentRef`, or without it searches the cluster. `otherAutoscalers` is the result of an earlier search. */
export async function observeCluster(
  context: ReconcileContext,
  deploymentRef?: NamespacedName,
  otherAutoscalers?: Autoscaler[],
): Promise<ObservedCluster | AbsentAutoscaler> {
  const configuredRef = context.settings.deployment;
  const autoscalers = await context.kubernetes.listAutoscalers(configuredRef ?? deploymentRef);
  const isSearch = configuredRef !== undefined || deploymentRef === undefined;
  const running = autoscalers.filter(hasReplicas);
  // A second autoscaler must not keep the first one's rollout from completing.
  const autoscaler = running.length > 1 ? (running.find(hasActiveRollout) ?? running[0]) : running[0];
  if (!autoscaler)
    return isSearch ? { kind: 'absent', condition: createInactiveCondition(autoscalers) } : observeCluster(context);
  return observeDeployment(
    context,
    autoscaler,
    isSearch ? running.filter((other) => other !== autoscaler) : otherAutoscalers,
  );
}

export function observeAgain(cluster: ObservedCluster): Promise<ObservedCluster | AbsentAutoscaler> {
  const { autoscaler, otherAutoscalers } = cluster.getObservation();
  return observeCluster(cluster, autoscaler, otherAutoscalers);
}

export function observeDeployment(
  context: ReconcileContext,
  autoscaler: Autoscaler,
  otherAutoscalers?: Autoscaler[],
): ObservedCluster {
  return createObservedCluster(context, resumePendingUpdate(buildObservation(context, autoscaler, otherAutoscalers)));
}

export function createObservedCluster(
  context: ReconcileContext,
  observation: Observation,
  reader = createSignalReader(context, observation.autoscaler, () => getServerTimeMs(context)),
): ObservedCluster {
  return {
    ...context,
    ...reader,
    kind: 'observed',
    getObservation: () => ({ ...observation, nowMs: getServerTimeMs(context), signals: reader.getSignals() }),
    extend: (changes, contextChanges) =>
      createObservedCluster({ ...context, ...contextChanges }, { ...observation, ...changes }, reader),
  };
}

function decodeAnnotation({ annotations }: Autoscaler): DecodedRollout | undefined {
  const annotation = annotations[STATE_ANNOTATION];
  return annotation === undefined ? undefined : decodeRolloutState(annotation);
}

function hasActiveRollout(autoscaler: Autoscaler): boolean {
  const decoded = decodeAnnotation(autoscaler);
  return decoded?.kind === 'decoded' && isActive(decoded.rollout);
}

function buildObservation(
  context: ReconcileContext,
  autoscaler: Autoscaler,
  otherAutoscalers?: Autoscaler[],
): Observation {
  const { request, cluster, settings, tagBlocker, kubernetes, recordedRollout } = context;
  const { passiveRollout, pausedRollout, activeRollout } = request.history;
  const isControlled = findGitOpsBlocker(autoscaler, settings) !== undefined;
  const isFollowed = !!settings.source && (settings.mode === 'apply' || passiveRollout !== undefined);
  const isPassive = request.verifiesOnly === true || (isControlled && isFollowed);
  const decoded = isPassive ? undefined : decodeAnnotation(autoscaler);
  const annotated = decoded?.kind === 'decoded' ? decoded.rollout : undefined;
  const stateBlocker =
    decoded?.kind === 'unreadable' ? createUnreadableCondition(autoscaler, decoded.message) : undefined;

  const isOwnRollout = !request.dryRun && !isPassive && !isControlled && !stateBlocker;
  const paused =
    isOwnRollout && settings.mode !== 'apply'
      ? selectPausedRollout(annotated, recordedRollout ?? pausedRollout)
      : undefined;
  return {
    request: convertToServerTime(request, kubernetes.getClockOffsetMs()),
    cluster,
    settings,
    blocker: tagBlocker ?? stateBlocker,
    nowMs: getServerTimeMs(context),
    autoscaler,
    otherAutoscalers,
    rollout: isPassive ? (recordedRollout ?? passiveRollout) : (paused ?? annotated),
    // An invalid tag may be a mistyped pause, so it allows only the writes that complete a rollout.
    canWrite: isOwnRollout && settings.mode === 'apply' && (!tagBlocker || activeRollout !== undefined),
    isPassive,
    isPaused: paused !== undefined,
    signals: {},
  };
}

function createUnreadableCondition(autoscaler: Autoscaler, message: string): OutcomeDetails {
  const command = formatKubectlCommand(autoscaler, 'annotate', `${STATE_ANNOTATION}-`);
  return createCondition('blocked', 'unreadable-state', `${message} To discard it: ${command}`);
}

function convertToServerTime({ history, ...request }: ReconcileRequest, offsetMs: number): ReconcileRequest {
  const { lastUnreachableAt, progressingSince } = history;
  return {
    ...request,
    requestedAt: request.requestedAt + offsetMs,
    history: {
      ...history,
      lastUnreachableAt: lastUnreachableAt && lastUnreachableAt + offsetMs,
      progressingSince: progressingSince && progressingSince + offsetMs,
    },
  };
}
