import { decodeRolloutState, type DecodedRollout } from '../../codecs/rollout-state.ts';
import {
  type Autoscaler,
  createInactiveCondition,
  formatKubectlCommand,
  hasReplicas,
  type NamespacedName,
} from '../../domain/autoscaler/autoscaler.ts';
import type { ClusterInfo } from '../../domain/model/cluster.ts';
import { createCondition, type SyncCondition } from '../../domain/model/outcome.ts';
import type { Settings } from '../../domain/model/settings.ts';
import { createFinishAction, type FinishAction } from '../../domain/plan/action.ts';
import { checkGitOpsOwner } from '../../domain/plan/blockers.ts';
import type { Observation } from '../../domain/plan/observation.ts';
import { selectPausedRollout } from '../../domain/plan/pause.ts';
import type { ReconcileRequest } from '../../domain/plan/request.ts';
import { isActive, type RolloutState, STATE_ANNOTATION } from '../../domain/rollout/state.ts';
import type { Kubernetes, Ports } from './ports.ts';

/** What lasts throughout one reconciliation. */
export interface ReconcileContext {
  ports: Ports;
  kubernetes: Kubernetes;
  request: ReconcileRequest;
  cluster: ClusterInfo;
  settings: Settings;
  tagBlocker?: SyncCondition;
  /** The state that `recordRollout` last stored. */
  recordedRollout?: RolloutState;
}

export const getServerTimeMs = ({ ports, kubernetes }: ReconcileContext): number =>
  ports.getNowMs() + kubernetes.getClockOffsetMs();

/**
 * Reads the Deployment at `deploymentRef`, or without it searches the cluster. `otherAutoscalers` is the result of an
 * earlier search. Finishes if there is no autoscaler to reconcile.
 */
export async function observeCluster(
  context: ReconcileContext,
  deploymentRef?: NamespacedName,
  otherAutoscalers?: Autoscaler[],
): Promise<Observation | FinishAction> {
  const configuredRef = context.settings.deployment;
  const autoscalers = await context.kubernetes.listAutoscalers(configuredRef ?? deploymentRef);
  const isSearch = configuredRef !== undefined || deploymentRef === undefined;
  const running = autoscalers.filter(hasReplicas);
  // A second autoscaler must not keep the first one's rollout from completing.
  const autoscaler = running.length > 1 ? (running.find(hasActiveRollout) ?? running[0]) : running[0];
  if (!autoscaler) return isSearch ? createFinishAction(createInactiveCondition(autoscalers)) : observeCluster(context);
  return buildObservation(
    context,
    autoscaler,
    isSearch ? running.filter((other) => other !== autoscaler) : otherAutoscalers,
  );
}

function decodeAnnotation({ annotations }: Autoscaler): DecodedRollout | undefined {
  const annotation = annotations[STATE_ANNOTATION];
  return annotation === undefined ? undefined : decodeRolloutState(annotation);
}

function hasActiveRollout(autoscaler: Autoscaler): boolean {
  const decoded = decodeAnnotation(autoscaler);
  return decoded?.kind === 'decoded' && isActive(decoded.rollout);
}

export function buildObservation(
  context: ReconcileContext,
  autoscaler: Autoscaler,
  otherAutoscalers?: Autoscaler[],
): Observation {
  const { request, cluster, settings, tagBlocker, kubernetes, recordedRollout } = context;
  const { passiveRollout, pausedRollout, activeRollout } = request.history;
  const isControlled = checkGitOpsOwner(autoscaler, settings) !== undefined;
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
    kind: 'observation',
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
    inputs: {},
  };
}

function createUnreadableCondition(autoscaler: Autoscaler, message: string): SyncCondition {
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
